//! Whatever carries a version to an environment, in one shape: a promotion, a lifecycle,
//! an App, a staging environment or a Fleet deployment. Only the fields named here reach
//! the browser, since a spec may hold a secret.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use tidegate_api::ObjectKey;
use tidegate_api::fleet::{self, BundleDeployment};
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{Bundle, BundlePhase, Pipeline};
use tidegate_api::keptn::{Level, Progress, State};
use tidegate_policy::release::WorkloadKind;
use tidegate_promotion::lineage::{self, Lineage};

pub const PIPELINE: &str = "Pipeline";
const SHORT_COMMIT: usize = 8;

/// How a state is drawn. Later ones need a look sooner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Idle,
    Good,
    Busy,
    Held,
    Bad,
}

/// What tells a flow's environment.
#[derive(Clone, Default)]
pub enum Place {
    /// The namespace that its object is in.
    #[default]
    Home,
    Namespace(String),
    /// Another cluster, of which only the name is known.
    Remote,
    /// The Fleet Cluster in this namespace.
    Fleet(String),
}

#[derive(Clone, Default, Serialize)]
pub struct Flow {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// Empty for this one.
    pub cluster: String,
    pub version: String,
    pub tone: Tone,
    pub state: String,
    pub message: String,
    /// A pull request, or where the app is served.
    pub url: String,
    pub phases: Vec<Phase>,
    /// Its app, unless one of `workloads` has a history.
    #[serde(skip)]
    pub app: String,
    #[serde(skip)]
    pub workloads: Vec<ObjectKey>,
    #[serde(skip)]
    pub place: Place,
    #[serde(skip)]
    created: Option<Timestamp>,
}

#[derive(Clone, Serialize)]
pub struct Phase {
    title: String,
    state: State,
    tone: Tone,
}

impl Flow {
    fn of(kind: &'static str, object: &Json) -> Self {
        let metadata = |field: &str| text(&object["metadata"][field]);
        Self {
            kind,
            namespace: metadata("namespace").into(),
            name: metadata("name").into(),
            app: metadata("name").into(),
            created: metadata("creationTimestamp").parse().ok(),
            ..Self::default()
        }
    }

    /// Of a lifecycle's versions, the greatest is the current one.
    pub fn rank(&self) -> impl Ord {
        (self.tone != Tone::Idle, self.created)
    }

    /// Takes its state from the condition Ready. `calm` are the reasons that are no fault.
    fn by_readiness(self, object: &Json, calm: &[&str]) -> Self {
        let mut conditions = items(&object["status"]["conditions"]).iter();
        let ready = conditions
            .find(|it| it["type"] == "Ready")
            .unwrap_or(&Json::Null);
        let (tone, state) = match (text(&ready["status"]), text(&ready["reason"])) {
            ("True", _) => (Tone::Good, "Ready"),
            ("", _) => (Tone::Busy, "Pending"),
            (_, "HeldByGate") => (Tone::Held, "Held"),
            (_, reason @ ("AwaitingApproval" | "Frozen" | "OutOfSync")) => (Tone::Held, reason),
            (_, reason) if calm.contains(&reason) => (Tone::Busy, reason),
            (_, reason) => (Tone::Bad, reason),
        };
        Self {
            tone,
            state: state.into(),
            message: text(&ready["message"]).into(),
            url: text(&object["status"]["url"]).into(),
            ..self
        }
    }
}

fn workloads(keys: &Json) -> Vec<ObjectKey> {
    let is_workload = |key: &&Json| WorkloadKind::ALL.iter().any(|it| key["kind"] == it.name());
    let keys = items(keys).iter().filter(is_workload);
    keys.filter_map(|it| ObjectKey::deserialize(it).ok())
        .collect()
}

/// A commit's hash is cut short; any other revision stays whole.
fn short(revision: &str) -> String {
    match [40, 64].contains(&revision.len()) && revision.bytes().all(|it| it.is_ascii_hexdigit()) {
        true => revision.chars().take(SHORT_COMMIT).collect(),
        false => revision.to_owned(),
    }
}

pub fn of_app(app: &Json) -> Flow {
    let (destination, status) = (&app["spec"]["destination"], &app["status"]);
    let flow = Flow::of("App", app).by_readiness(app, &["Progressing", "Syncing", "Pending"]);
    let revision = match text(&status["observedRevision"]) {
        seen if flow.tone != Tone::Good && !seen.is_empty() => seen,
        _ => text(&status["revision"]),
    };
    Flow {
        cluster: text(&destination["cluster"]).into(),
        version: short(revision),
        workloads: workloads(&status["resources"]),
        place: match (
            text(&destination["cluster"]),
            text(&destination["namespace"]),
        ) {
            ("", "") => Place::Home,
            ("", namespace) => Place::Namespace(namespace.into()),
            _ => Place::Remote,
        },
        ..flow
    }
}

pub fn of_staging(environment: &Json) -> Flow {
    let image = text(&environment["spec"]["deployment"]["image"]);
    let flow = Flow::of("Staging environment", environment);
    let own = ObjectKey {
        api_version: "apps/v1".into(),
        kind: "Deployment".into(),
        namespace: flow.namespace.clone(),
        name: flow.name.clone(),
    };
    Flow {
        version: tidegate_policy::release::image::version(image).into(),
        workloads: vec![own],
        ..flow.by_readiness(environment, &["ResourcesNotReady"])
    }
}

pub fn of_fleet(object: &Json) -> serde_json::Result<Flow> {
    let deployment = BundleDeployment::deserialize(object)?;
    let ((namespace, name), (home, cluster)) = (deployment.bundle(), deployment.cluster());
    let state = deployment.state();
    let (tone, word) = match state {
        fleet::State::ErrApplied | fleet::State::Modified => (Tone::Bad, state.to_string()),
        _ if deployment.held_in().is_some() => (Tone::Held, "Held".to_owned()),
        fleet::State::Ready => (Tone::Good, state.to_string()),
        _ => (Tone::Busy, state.to_string()),
    };
    Ok(Flow {
        namespace: namespace.into(),
        name: name.into(),
        app: name.into(),
        cluster: cluster.into(),
        version: text(&object["metadata"]["labels"][fleet::labels::COMMIT])
            .chars()
            .take(SHORT_COMMIT)
            .collect(),
        tone,
        state: word,
        message: deployment.message(),
        workloads: workloads(&object["status"]["resources"]),
        place: Place::Fleet(home.into()),
        ..Flow::of("Fleet Bundle", object)
    })
}

/// A KeptnAppVersion or a KeptnWorkloadVersion.
pub fn of_version(level: Level, object: &Json) -> Flow {
    let spec = &object["spec"];
    let progress = Progress::deserialize(&object["status"]).unwrap_or_default();
    let tone = |state| match state {
        State::Succeeded | State::Warning => Tone::Good,
        State::Progressing => Tone::Busy,
        State::Failed => Tone::Bad,
        State::Pending | State::Deprecated | State::Unknown => Tone::Idle,
    };
    let phases = level.phases().iter();
    let phases = phases.filter(|&&it| !progress.state(it).was_left_out_of(progress.status));
    let phases = phases.map(|&phase| Phase {
        title: phase
            .title(level)
            .trim_start_matches(level.name())
            .trim()
            .into(),
        state: progress.state(phase),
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
        message: (progress.conditions.first())
            .map(|it| it.message.clone())
            .unwrap_or_default(),
        phases: phases.collect(),
        ..Flow::of(kind, object)
    }
}

/// The Bundle that concerns `environment` most. `bundles` are the Pipeline's, newest first.
pub fn of_promotion(
    pipeline: &Pipeline,
    bundles: &[Arc<Bundle>],
    environment: &str,
) -> Option<Flow> {
    let lineage = Lineage(bundles);
    let entries = lineage
        .all()
        .filter_map(|it| Some((it, lineage::entry(it, environment)?)));
    // A Bundle that has not got here, or was called off, says nothing of this environment.
    let mut reached = entries.filter(|(_, it)| !matches!(&*it.phase, "Waiting" | "Superseded"));
    let (bundle, entry) = reached.next()?;
    let is_held = entry.message.contains("held by") || pipeline.spec.paused;
    let (tone, state) = match entry.phase.as_str() {
        "Verified" => (Tone::Good, "Verified"),
        state @ ("Failed" | "AbortedByAlarm" | "RollingBack") => (Tone::Bad, state),
        _ if lineage::phase(bundle) == Some(BundlePhase::Superseded) => (Tone::Idle, "Superseded"),
        state @ "WaitingForMerge" => (Tone::Held, state),
        _ if is_held => (Tone::Held, "Held"),
        state => (Tone::Busy, state),
    };
    Some(Flow {
        kind: PIPELINE,
        namespace: pipeline.namespace().unwrap_or_default(),
        name: pipeline.name_any(),
        version: bundle.spec.version(),
        tone,
        state: state.into(),
        message: entry.message.clone(),
        url: entry.pr_url.clone(),
        ..Flow::default()
    })
}
