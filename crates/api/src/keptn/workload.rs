//! A workload, as its pods describe it.

use kube::{CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::app::CurrentVersion;
use super::fields::Strings;
use super::progress::{Checks, Progress};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnWorkload",
    namespaced,
    status = "CurrentVersion",
    doc = "A workload of an app. The controller writes it from the annotations of the newest pods.",
    printcolumn = r#"{"name":"AppName","type":"string","jsonPath":".spec.app"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnWorkloadSpec {
    /// The KeptnApp that it belongs to.
    pub app: String,
    /// The declared or computed version.
    pub version: String,
    /// A digest of what its containers run. A change runs the checks again, even under the same version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub template_hash: String,
    #[serde(flatten)]
    pub checks: Checks,
    /// What owns its pods.
    pub resource_reference: ResourceReference,
    /// Given to its tasks in KEPTN_CONTEXT, over the app's metadata.
    #[serde(default, skip_serializing_if = "Strings::is_empty")]
    pub metadata: Strings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ResourceReference {
    /// ReplicaSet, StatefulSet or DaemonSet.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnWorkloadVersion",
    shortname = "kwv",
    namespaced,
    status = "Progress",
    doc = "The one run of a workload's phases for one version.",
    printcolumn = r#"{"name":"AppName","type":"string","jsonPath":".spec.app"}"#,
    printcolumn = r#"{"name":"WorkloadName","type":"string","jsonPath":".spec.workloadName"}"#,
    printcolumn = r#"{"name":"WorkloadVersion","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.currentPhase"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[0].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnWorkloadVersionSpec {
    #[serde(flatten)]
    pub workload: KeptnWorkloadSpec,
    /// The KeptnWorkload.
    pub workload_name: String,
    /// The version that it follows.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub previous_version: String,
    /// Only Keptn wrote this. status.phaseTraceIDs has the spans.
    #[serde(default, skip_serializing_if = "Strings::is_empty")]
    pub trace_id: Strings,
}

/// On a KeptnWorkloadVersion: the hashes of the templates that passed in earlier runs of that
/// version, with commas.
pub const PASSED_TEMPLATES: &str = "tidegate.io/passed-templates";

impl KeptnWorkloadVersion {
    /// Whether this run's pre-deployment checks have passed.
    pub fn is_released(&self) -> bool {
        self.status.as_ref().is_some_and(Progress::is_released)
    }

    /// The hashes in [`PASSED_TEMPLATES`], oldest first.
    pub fn passed_templates(&self) -> impl Iterator<Item = &str> {
        let list = self.annotations().get(PASSED_TEMPLATES);
        list.into_iter().flat_map(|list| list.split(','))
    }

    /// Whether pods of the template with this hash may start. If the hash is not known, and so
    /// empty, any template that has passed counts.
    pub fn has_passed(&self, hash: &str) -> bool {
        let is_same = |passed: &str| hash.is_empty() || passed == hash;
        (self.is_released() && is_same(&self.spec.workload.template_hash))
            || self.passed_templates().any(is_same)
    }
}
