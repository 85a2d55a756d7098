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
    /// When the workload was found deleted. The history is removed a week later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_at: Option<Timestamp>,
    /// The last 20 releases, newest first.
    #[serde(default)]
    pub releases: Vec<ReleaseRecord>,
}

/// Names a workload within its namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WorkloadRef {
    /// The workload's kind, or for an operator's Pods their owner's.
    pub kind: String,
    /// The workload's name, or for Jobs outside a CronJob their app's.
    pub name: String,
}

/// One pod template and how it fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ReleaseRecord {
    /// A digest of the pod template, by which a rollback is recognised.
    #[serde(default)]
    pub template_hash: String,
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
    /// Set while it is scaled to zero, which neither ends the run nor adds to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<Timestamp>,
    /// Seconds of the run that were spent at zero replicas, before `idleSince`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<i64>,
    /// Set while it is below minimum availability. Five minutes of that fail the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable_since: Option<Timestamp>,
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

impl ReleaseRecord {
    pub fn failed(&self) -> bool {
        self.outcome == Some(ReleaseOutcome::Failed)
    }
}
