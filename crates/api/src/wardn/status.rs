//! What an App reports, and what its reconciler must remember across a restart.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::{Deserialize, Serialize};

use super::fields::OperationKind;
use crate::object_key::ObjectKey;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct AppStatus {
    /// Whether the cluster holds what the source gives.
    #[serde(default)]
    pub sync_status: SyncStatus,
    /// The worst health of the delivered objects.
    #[serde(default)]
    pub health_status: HealthStatus,
    /// The object that is to blame, and why.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub health_reason: String,
    /// When a delivery last finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sync_at: Option<Timestamp>,
    /// The commit or tag that the cluster holds.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// The newest commit or tag of the source.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub observed_revision: String,
    /// The last ten revisions that were replaced, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub previous_revisions: Vec<String>,
    /// The hash of the objects that the cluster should hold.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object_hash: String,
    /// The hash of the objects that were last delivered in full.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub synced_hash: String,
    /// Digests of the last three sets of objects that ran healthy. Gates see a return to one as a rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub healthy_revisions: Vec<String>,
    /// The hash that is approved and not delivered yet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub approved_hash: String,
    /// Each object of the source, and each that has left it and still exists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// The address that the first Ingress serves.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The latest operation, whether asked for or automatic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation_state: Option<OperationState>,
    /// The latest operation that spec.operation asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_request: Option<OperationState>,
    /// The ids of the twenty before it, which will not run again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_requests: Vec<String>,
    /// Set while a rollback keeps the newest revision out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackHold>,
    /// Set while a Deploy operation's tag replaces that of the spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployed_tag: Option<DeployedTag>,
    /// Those two as they were before an operation that has yet to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_aim: Option<FormerAim>,
    /// What needs attention, though it stops nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The objects that may be pruned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<ObjectKey>,
    /// Where the release of a Helm chart stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartStatus>,
    /// The spec.destination.cluster that they are in.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The value of the annotation tidegate.io/refreshed-at that was last acted on.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub observed_refresh: String,
    /// Ready and SyncError.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum SyncStatus {
    Synced,
    OutOfSync,
    Syncing,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum HealthStatus {
    Healthy,
    Degraded,
    Progressing,
    Missing,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    /// The object's API.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, unless it is cluster-scoped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether it is as the source gives it.
    pub sync_status: SyncStatus,
    /// Its health.
    pub health_status: HealthStatus,
    /// Why it is out of sync or not healthy.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What a sync would change, a field to a line. A Secret's values are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OperationState {
    /// What was to be done.
    pub kind: OperationKind,
    /// How far it got.
    pub phase: Phase,
    /// The id of spec.operation, or else its kind and time. An automatic operation has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// Who asked, or one of automation, self-heal and tag-poller.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub triggered_by: String,
    /// Whether it only reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// The revision that it delivers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// The content that it delivers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object_hash: String,
    /// The cause of its phase, in one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The same, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the controller took it up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When it ended. A held operation without this goes on by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Phase {
    #[default]
    Pending,
    Succeeded,
    Failed,
    Held,
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FormerAim {
    /// The rollback to return to, if the operation is given up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackHold>,
    /// The tag to return to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployed_tag: Option<DeployedTag>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RollbackHold {
    /// The revision to stay at.
    pub revision: String,
    /// The newest revision that is known to bring nothing new.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instead_of: String,
    /// The hash of what the source rendered when it was rolled back.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rejected_hash: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DeployedTag {
    /// The operation's tag.
    pub tag: String,
    /// The spec's tag at the time. When that changes, it counts again.
    pub instead_of: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ChartStatus {
    /// Whether a release was ever delivered whole, so that the next one is an upgrade.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub installed: bool,
    /// The Secrets that hold the latest delivered renderings of a chart that may never render the same twice, oldest first. Each name ends in a digest of its content.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renderings: Vec<ObjectKey>,
    /// The Secret of the rendering that is being delivered, or whose delivery failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempted_rendering: Option<ObjectKey>,
    /// The objects that hooks may have left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<ObjectKey>,
    /// Set while a delivery with hooks is under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<HookAttempt>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct HookAttempt {
    /// What is being done: install, upgrade, rollback or delete, and the hash of the content.
    pub goal: String,
    /// Marks the hooks of this attempt, so that none runs twice in it.
    pub id: String,
    /// Whether the hooks that come before the objects have succeeded.
    pub prepared: bool,
}

/// The types of an App's conditions.
pub const READY: &str = "Ready";
pub const SYNC_ERROR: &str = "SyncError";

/// The reasons, of `Ready` and of an operation, that the commands act on.
pub const AWAITING_APPROVAL: &str = "AwaitingApproval";
pub const UP_TO_DATE: &str = "UpToDate";

impl AppStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }

    /// Why the last pass failed, if it did.
    pub fn error(&self) -> Option<&Condition> {
        self.condition(SYNC_ERROR)
            .filter(|condition| condition.status == "True")
    }

    pub fn awaits_approval(&self) -> bool {
        (self.condition(READY)).is_some_and(|ready| ready.reason == AWAITING_APPROVAL)
    }
}

impl ResourceStatus {
    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}
