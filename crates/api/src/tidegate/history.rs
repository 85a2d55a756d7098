//! ReleaseHistory: what ran in one workload, as the controller saw it.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

/// How many releases a history keeps.
pub const HISTORY_LENGTH: usize = 20;

/// The recent releases of one workload. Only Tidegate's controller writes it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "ReleaseHistory",
    plural = "releasehistories",
    shortname = "rh",
    namespaced,
    derive = "PartialEq",
    doc = "The recent releases of one workload. Only Tidegate's controller writes it.",
    printcolumn = r#"{"name":"App","type":"string","jsonPath":".spec.app"}"#,
    printcolumn = r#"{"name":"Environment","type":"string","jsonPath":".spec.environment"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.releases[0].version"}"#,
    printcolumn = r#"{"name":"Healthy","type":"date","jsonPath":".spec.releases[0].healthySince"}"#,
    printcolumn = r#"{"name":"Outcome","type":"string","jsonPath":".spec.releases[0].outcome"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseHistorySpec {
    /// The workload that these releases belong to.
    pub workload: WorkloadRef,
    /// The app that the workload is part of.
    pub app: String,
    /// The environment that the workload runs in.
    pub environment: String,
    /// When the workload was found deleted. The history is removed once its soak has expired, and
    /// no sooner than a week later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_at: Option<Timestamp>,
    /// The last 20 releases, newest first.
    #[serde(default)]
    pub releases: Vec<ReleaseRecord>,
    /// What the releases before those showed of each image, until its soak expires.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_runs: Vec<ImageRun>,
    /// Set on one history in the controller's namespace, which has no releases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Heartbeat>,
    /// Set on a history that has no releases: digests of a ConfigMap's last contents, newest first, or of
    /// the rollback and delete hooks in a Secret that stores a Helm release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<String>,
}

/// When a controller was watching. Only that time counts as soak.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Heartbeat {
    /// When the leader last said that it was watching.
    pub at: Timestamp,
    /// The times in which none was, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

/// A time in which no controller watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gap {
    /// The last heartbeat before it.
    pub from: Timestamp,
    /// The first heartbeat after it.
    pub to: Timestamp,
}

/// The latest run of one image, which may span several releases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImageRun {
    /// The image.
    pub image: String,
    /// The environment of the run, if the Namespace has moved since.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub environment: String,
    /// How it fared.
    pub result: RunResult,
    /// When the run began, or failed.
    pub since: Timestamp,
    /// When it stopped adding to its soak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Seconds of the run in which it was not healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded_seconds: Option<i64>,
    /// When its last release ended. Its soak expires some time after this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    /// When it last became healthy, in this run or an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_at: Option<Timestamp>,
    /// When it was rolled back from, unless it has been healthy since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_back_at: Option<Timestamp>,
}

/// How a run of an image fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum RunResult {
    #[default]
    Unproven,
    Healthy,
    Unavailable,
    Succeeded,
    Failed,
}

/// Names a workload within its namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WorkloadRef {
    /// The workload's kind, or for an operator's Pods their owner's.
    pub kind: String,
    /// The workload's name, or the name that one-off Jobs or Pods share.
    pub name: String,
}

/// One pod template and how it fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ReleaseRecord {
    /// The ID of its entry in the record.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// A digest of the pod template, by which a rollback is recognised.
    #[serde(default)]
    pub template_hash: String,
    /// The digest that all spellings of the template share, if `templateHash` is of one spelling.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub canonical_hash: String,
    /// Digests of the template as written, for each set of Reloader's variables that it has had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reloaded_hashes: Vec<String>,
    /// A digest of the rest of the object, by which it is recognised if it is deleted and put back.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object_hash: String,
    /// The workload's generation when the release was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// The environment of the release, if the Namespace has moved since.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub environment: String,
    /// The images of its containers and init containers.
    pub images: Vec<String>,
    /// The declared version, else the first container's tag or short digest.
    #[serde(default)]
    pub version: String,
    /// The user who released it. Empty when that is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub released_by: String,
    /// When it was released.
    pub released_at: Timestamp,
    /// The start of its latest healthy run. Absent if it never became healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Timestamp>,
    /// True for an old revision that was found at install, whose health nobody saw.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seeded: bool,
    /// True while the workload's spec has kept the template from every pod, as a pause does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub staged: bool,
    /// True if a pod had the template before the release was healthy. It is never staged after that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reached_pod: bool,
    /// True if the next release went back to an earlier one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// Set while it is scaled to zero, which neither ends the run nor adds to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<Timestamp>,
    /// Seconds of the run that were spent at zero replicas, before `idleSince`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<i64>,
    /// Set while it is below minimum availability. Five minutes of that fail the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable_since: Option<Timestamp>,
    /// Seconds of the run that were spent below minimum availability, before `unavailableSince`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable_seconds: Option<i64>,
    /// Set while it crash-loops or has failed a check. If it is replaced then, it has failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failing: String,
    /// The last failures that it recovered from, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<PastFailure>,
    /// When it ended. Absent while it is current.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    /// How it ended. Absent while it is current.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<ReleaseOutcome>,
    /// The cause of a failure.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The gates that it passed only by an override.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<OverrideUse>,
}

/// A failure that healed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PastFailure {
    /// When the release failed.
    pub at: Timestamp,
    /// When it was healthy again.
    pub recovered_at: Timestamp,
    /// The cause.
    #[serde(default)]
    pub message: String,
}

/// How a release ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum ReleaseOutcome {
    Superseded,
    Succeeded,
    Failed,
    Deleted,
}

/// One closed gate that an override opened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OverrideUse {
    /// The gate's name.
    pub gate: String,
    /// The GateOverride's name. Empty for an entry of the gate's own `spec.overrides`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The authenticated user who wrote the override.
    #[serde(default)]
    pub created_by: String,
    /// Why it was written.
    pub reason: String,
}

impl WorkloadRef {
    /// The name of its ReleaseHistory.
    pub fn history_name(&self) -> String {
        crate::names::child(&[&self.kind.to_lowercase(), &self.name])
    }
}

impl ReleaseRecord {
    /// The digest by which its template is recognised.
    pub fn template(&self) -> &str {
        match self.canonical_hash.as_str() {
            "" => &self.template_hash,
            canonical => canonical,
        }
    }

    pub fn failed(&self) -> bool {
        self.outcome == Some(ReleaseOutcome::Failed)
    }

    /// Whether it is failing, has failed, or once did.
    pub fn ever_failed(&self) -> bool {
        self.failed() || !self.failing.is_empty() || !self.failures.is_empty()
    }

    /// When its latest run became healthy or succeeded. A file may give a success no such time.
    pub fn proven_at(&self) -> Option<Timestamp> {
        let succeeded = self.outcome == Some(ReleaseOutcome::Succeeded);
        let finished = succeeded.then(|| self.ended_at.unwrap_or(self.released_at));
        self.healthy_since.or(finished)
    }
}
