//! How this module plugs into the install, the commands, the controller and the dashboard.

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::install;
use tidegate_api::json::text;
use tidegate_api::keptn::{
    self, KeptnApp, KeptnAppVersion, KeptnWorkload, KeptnWorkloadVersion, Level, Progress, State,
    names,
};
use tidegate_cli::terminal::plain;
use tidegate_clients::cluster::Objects;
use tidegate_module::Module;
use tidegate_module::controller::{Reconcilers, Startup};
use tidegate_module::dashboard::{Dashboard, Flow, Phase, Tone, Watch};
use tidegate_module::explain::{Section, Workload};
use tidegate_module::install::Resources;
use tidegate_policy::FactKind;

pub struct Lifecycle;

impl Module for Lifecycle {
    fn name(&self) -> &'static str {
        keptn::MODULE
    }

    fn resources(&self) -> Resources {
        install::resources()
    }

    fn add_controller_flags(&self, command: clap::Command) -> clap::Command {
        <crate::Options as clap::Args>::augment_args(command)
    }

    fn reconcilers(&self, startup: Startup) -> Result<Reconcilers, clap::Error> {
        let options = startup.flags()?;
        Ok(Reconcilers::new(crate::prepare(
            options,
            startup.context,
            startup.registry,
        )))
    }

    fn dashboard(&self) -> Dashboard {
        Dashboard {
            facts: &[FactKind::Evaluation, FactKind::KeptnMetric],
            watches: vec![
                Watch::of::<KeptnAppVersion>(|version| Ok(flow(Level::App, version).into())),
                Watch::of::<KeptnWorkloadVersion>(|version| {
                    Ok(flow(Level::Workload, version).into())
                }),
            ],
            stage_flow: None,
        }
    }

    fn explain<'a>(&self, workload: Workload<'a>) -> BoxFuture<'a, kube::Result<Option<Section>>> {
        Box::pin(async move {
            let versions = current_versions(workload).await?;
            Ok((!versions.is_empty()).then(|| Section {
                text: Vec::from_iter(versions.iter().map(Version::text)).join("\n"),
                json: json!(versions),
            }))
        })
    }
}

fn progress(version: &Json) -> Progress {
    tidegate_api::decode::<Progress>(&version["status"]).unwrap_or_default()
}

fn message(progress: &Progress) -> String {
    let condition = progress.conditions.first();
    condition.map_or_else(String::new, |condition| condition.message.clone())
}

/// The flow of a KeptnAppVersion or a KeptnWorkloadVersion.
fn flow(level: Level, version: &Json) -> Flow {
    let (spec, progress) = (&version["spec"], progress(version));
    let tone = |state| match state {
        State::Succeeded | State::Warning => Tone::Good,
        State::Progressing => Tone::Busy,
        State::Failed => Tone::Bad,
        State::Pending | State::Deprecated | State::Unknown => Tone::Idle,
    };
    let phases = (level.phases().iter())
        .filter(|&&phase| !progress.state(phase).was_left_out_of(progress.status))
        .map(|&phase| Phase {
            title: (phase.title(level).trim_start_matches(level.name()).trim()).into(),
            state: progress.state(phase).to_string(),
            tone: tone(progress.state(phase)),
        });
    let (kind, name, app) = match level {
        Level::App => ("App lifecycle", "appName", "appName"),
        Level::Workload => ("Workload lifecycle", "workloadName", "app"),
    };
    Flow {
        name: text(&spec[name]).into(),
        app: text(&spec[app]).into(),
        version: text(&spec["version"]).into(),
        tone: match progress.status {
            State::Pending => Tone::Busy,
            state => tone(state),
        },
        state: progress.status.to_string(),
        message: message(&progress),
        phases: phases.collect(),
        ..Flow::new(kind, version)
    }
}

/// A KeptnAppVersion or a KeptnWorkloadVersion, as `explain` prints it.
#[derive(Serialize)]
struct Version {
    kind: String,
    name: String,
    status: State,
    message: String,
    phases: Vec<PhaseState>,
}

#[derive(Serialize)]
struct PhaseState {
    name: String,
    status: State,
}

/// The current versions of the workload's app and of the workload, if the lifecycle drives it.
async fn current_versions(target: Workload<'_>) -> kube::Result<Vec<Version>> {
    let (client, namespace) = (target.client, target.namespace);
    let workloads = match Objects::of::<KeptnWorkload>(client, namespace)
        .list("")
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
        listed => listed?,
    };
    let is_target = |workload: &&Json| {
        let set = &workload["spec"]["resourceReference"];
        match target.kind {
            "Deployment" | "Rollout" => {
                let stem = text(&set["name"]).rsplit_once('-').map(|(stem, _)| stem);
                set["kind"] == "ReplicaSet" && stem == Some(target.name)
            }
            kind => set["kind"] == kind && set["name"] == target.name,
        }
    };
    let Some(workload) = workloads.iter().find(is_target) else {
        return Ok(Vec::new());
    };
    let (spec, mut versions) = (&workload["spec"], Vec::new());
    let apps = Objects::of::<KeptnApp>(client, namespace);
    if let Some(app) = apps.get(text(&spec["app"])).await? {
        let app = tidegate_api::decode::<KeptnApp>(&app).map_err(kube::Error::SerdeError)?;
        let stored = Objects::of::<KeptnAppVersion>(client, namespace);
        versions.push(Version::read(Level::App, &stored, app.version_name()).await?);
    }
    let name = names::workload_version(text(&workload["metadata"]["name"]), text(&spec["version"]));
    let stored = Objects::of::<KeptnWorkloadVersion>(client, namespace);
    versions.push(Version::read(Level::Workload, &stored, name).await?);
    Ok(versions)
}

impl Version {
    async fn read(level: Level, stored: &Objects, name: String) -> kube::Result<Self> {
        let progress = progress(&stored.get(&name).await?.unwrap_or_default());
        let phases = level.phases().iter().map(|&phase| PhaseState {
            name: phase.name(level),
            status: progress.state(phase),
        });
        Ok(Self {
            kind: format!("Keptn{}Version", level.name()),
            name,
            status: progress.status,
            message: message(&progress),
            phases: phases.collect(),
        })
    }

    fn text(&self) -> String {
        let mut lines = vec![format!("{} {}: {}", self.kind, self.name, self.status)];
        lines.extend(
            (self.phases.iter())
                .filter(|phase| !phase.status.was_left_out_of(self.status))
                .map(|phase| format!("  {:<31}{}", phase.name, phase.status)),
        );
        lines.extend((!self.message.is_empty()).then(|| format!("  {}", plain(&self.message))));
        lines.join("\n") + "\n"
    }
}
