//! What a module shows on the dashboard.

use std::sync::Arc;

use jiff::Timestamp;
use kube::Resource;
use kube::core::ApiResource;
use serde::Serialize;
use serde_json::Value as Json;

use tidegate_api::ObjectKey;
use tidegate_api::fleet::Cluster;
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{Bundle, Pipeline};
use tidegate_api::keys::HELD_BY_GATE;
use tidegate_api::tidegate::OverrideUse;
use tidegate_policy::FactKind;
use tidegate_policy::release::WorkloadKind;

/// The [`Flow::kind`] of a Pipeline's stage.
pub const PIPELINE: &str = "Pipeline";
const SHORT_COMMIT_CHARS: usize = 8;

/// The flow of a Pipeline into one environment, given the Pipeline's Bundles, newest first.
pub type StageFlow = fn(&Pipeline, &[Arc<Bundle>], &str) -> Option<Flow>;

#[derive(Default)]
pub struct Dashboard {
    /// The kinds that gates read, and that exist only with this module.
    pub facts: &'static [FactKind],
    pub watches: Vec<Watch>,
    /// Set by the module that drives Pipelines.
    pub stage_flow: Option<StageFlow>,
}

/// A namespaced kind to watch, and what to keep of each object.
pub struct Watch {
    pub resource: ApiResource,
    pub summarize: fn(&Json) -> serde_json::Result<Summary>,
}

impl Watch {
    pub fn of<K: Resource<DynamicType = ()>>(
        summarize: fn(&Json) -> serde_json::Result<Summary>,
    ) -> Self {
        Self {
            resource: ApiResource::erase::<K>(&()),
            summarize,
        }
    }
}

pub enum Summary {
    Flow(Box<Flow>),
    /// The metadata of a Cluster, for the flows whose destination it is.
    Cluster(Box<Cluster>),
    /// Why the flows to Clusters that have this object's namespace and name are held.
    Holds(Vec<HoldMessage>),
}

impl From<Flow> for Summary {
    fn from(flow: Flow) -> Self {
        Self::Flow(Box::new(flow))
    }
}

pub struct HoldMessage {
    pub environment: String,
    pub message: String,
}

/// The colour and shape of a state, from the least urgent to the most.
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

/// Where a flow goes, which decides its environment.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Destination {
    /// The namespace that its object is in.
    #[default]
    OwnNamespace,
    Namespace(String),
    /// Another cluster, of which only the name is known.
    Remote,
    /// The Cluster object that [`Flow::cluster`] names.
    Cluster {
        namespace: String,
    },
}

/// A version on its way to an environment: a promotion, a lifecycle or a delivery.
/// Only these fields reach the browser, since a spec may hold a secret.
#[derive(Clone, Default, Serialize)]
pub struct Flow {
    /// What the page calls it, such as `App`.
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// The cluster that it goes to. Empty for the local one.
    pub cluster: String,
    pub version: String,
    pub tone: Tone,
    pub state: String,
    pub message: String,
    /// A pull request, or where the app is served.
    pub url: String,
    pub phases: Vec<Phase>,
    /// The gates that what it last delivered passed only by an override.
    pub overrides: Vec<OverrideUse>,
    /// Whether a [`Destination::Cluster`] is this very cluster.
    #[serde(skip)]
    pub is_local: bool,
    /// The app to list it under, unless one of `workloads` has a history that names an app.
    #[serde(skip)]
    pub app: String,
    #[serde(skip)]
    pub workloads: Vec<ObjectKey>,
    #[serde(skip)]
    pub destination: Destination,
    #[serde(skip)]
    pub created: Option<Timestamp>,
}

#[derive(Clone, Serialize)]
pub struct Phase {
    pub title: String,
    pub state: String,
    pub tone: Tone,
}

impl Flow {
    /// An idle flow with the namespace, name and age of `object`.
    pub fn new(kind: &'static str, object: &Json) -> Self {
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

    /// Takes its state from the condition Ready of `object`. `busy` and `held` are the reasons
    /// that have those tones. Any other reason but `HeldByGate` is a failure.
    pub fn with_readiness(self, object: &Json, busy: &[&str], held: &[&str]) -> Self {
        let ready = (items(&object["status"]["conditions"]).iter())
            .find(|condition| condition["type"] == "Ready")
            .unwrap_or(&Json::Null);
        let (tone, state) = match (text(&ready["status"]), text(&ready["reason"])) {
            ("True", _) => (Tone::Good, "Ready"),
            ("", _) => (Tone::Busy, "Pending"),
            (_, HELD_BY_GATE) => (Tone::Held, "Held"),
            (_, reason) if held.contains(&reason) => (Tone::Held, reason),
            (_, reason) if busy.contains(&reason) => (Tone::Busy, reason),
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

/// The workloads in a status's list of object keys.
pub fn workloads(keys: &Json) -> Vec<ObjectKey> {
    let is_workload =
        |key: &&Json| (WorkloadKind::ALL.iter()).any(|kind| key["kind"] == kind.name());
    (items(keys).iter().filter(is_workload))
        .filter_map(|key| tidegate_api::decode::<ObjectKey>(key).ok())
        .collect()
}

/// Shortens a commit's hash, and leaves any other revision whole.
pub fn short_revision(revision: &str) -> String {
    let is_hex = revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    match is_hex && [40, 64].contains(&revision.len()) {
        true => revision.chars().take(SHORT_COMMIT_CHARS).collect(),
        false => revision.to_owned(),
    }
}
