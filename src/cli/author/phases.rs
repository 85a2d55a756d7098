//! Where a live workload and its app stand in the lifecycle, for `explain`.

use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use tidegate_api::keptn::{
    KeptnApp, KeptnAppVersion, KeptnWorkload, KeptnWorkloadVersion, Level, Progress, State, names,
};
use tidegate_cli::cluster::explained;
use tidegate_cli::terminal::plain;

#[derive(Serialize)]
pub struct Version {
    kind: String,
    name: String,
    status: State,
    message: String,
    phases: Vec<PhaseEntry>,
}

#[derive(Serialize)]
struct PhaseEntry {
    name: String,
    status: State,
}

/// The current versions of the app and of the workload. None if the lifecycle does not drive it.
pub async fn of(
    client: &Client,
    namespace: &str,
    kind: &str,
    name: &str,
) -> anyhow::Result<Vec<Version>> {
    let workloads = Api::<KeptnWorkload>::namespaced(client.clone(), namespace);
    let workloads = match workloads.list(&ListParams::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
        listed => listed.map_err(explained)?.items,
    };
    let is_its = |workload: &&KeptnWorkload| {
        let set = &workload.spec.resource_reference;
        match kind {
            "Deployment" | "Rollout" => {
                set.kind == "ReplicaSet"
                    && set
                        .name
                        .rsplit_once('-')
                        .is_some_and(|(stem, _)| stem == name)
            }
            _ => set.kind == kind && set.name == name,
        }
    };
    let Some(workload) = workloads.iter().find(is_its) else {
        return Ok(Vec::new());
    };
    let mut versions = Vec::new();
    let apps = Api::<KeptnApp>::namespaced(client.clone(), namespace);
    if let Some(app) = apps.get_opt(&workload.spec.app).await.map_err(explained)? {
        let name = app.version_name();
        let api = Api::<KeptnAppVersion>::namespaced(client.clone(), namespace);
        let stored = api.get_opt(&name).await.map_err(explained)?;
        versions.push(Version::new(
            Level::App,
            name,
            stored.and_then(|it| it.status),
        ));
    }
    let name = names::workload_version(&workload.name_any(), &workload.spec.version);
    let api = Api::<KeptnWorkloadVersion>::namespaced(client.clone(), namespace);
    let stored = api.get_opt(&name).await.map_err(explained)?;
    versions.push(Version::new(
        Level::Workload,
        name,
        stored.and_then(|it| it.status),
    ));
    Ok(versions)
}

impl Version {
    fn new(level: Level, name: String, progress: Option<Progress>) -> Self {
        let progress = progress.unwrap_or_default();
        let phases = level.phases().iter().map(|&phase| PhaseEntry {
            name: phase.name(level),
            status: progress.state(phase),
        });
        Self {
            kind: format!("Keptn{}Version", level.name()),
            name,
            status: progress.status,
            message: progress
                .conditions
                .first()
                .map(|it| it.message.clone())
                .unwrap_or_default(),
            phases: phases.collect(),
        }
    }

    pub fn text(&self) -> String {
        let mut lines = vec![format!("{} {}: {}", self.kind, self.name, self.status)];
        lines.extend(
            self.phases
                .iter()
                .filter(|it| !it.status.was_left_out_of(self.status))
                .map(|it| format!("  {:<31}{}", it.name, it.status)),
        );
        lines.extend((!self.message.is_empty()).then(|| format!("  {}", plain(&self.message))));
        lines.join("\n") + "\n"
    }
}
