//! An app: the workloads that are released together, and the checks around them.

use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::fields::{Strings, WorkloadRef};
use super::progress::{Checks, Progress, definitions};
use crate::shape::{Invalid, Shape, Warnings, not_blank, require};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnApp",
    namespaced,
    status = "CurrentVersion",
    doc = "Workloads that are released together. Each change of the spec starts a KeptnAppVersion.",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnAppSpec {
    /// The version of the app as a whole.
    pub version: String,
    /// Raise it to run the same version's phases again.
    #[serde(default = "first_revision")]
    pub revision: i64,
    /// The workloads, each at the version that belongs to this app version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadRef>,
    #[serde(flatten)]
    pub checks: Checks,
}

fn first_revision() -> i64 {
    1
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CurrentVersion {
    /// The version that was started last.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub current_version: String,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnAppContext",
    namespaced,
    doc = "The checks of the KeptnApp of the same name. An edit applies from the app's next version."
)]
#[serde(rename_all = "camelCase", default)]
pub struct KeptnAppContextSpec {
    #[serde(flatten)]
    pub checks: Checks,
    /// KeptnTaskDefinitions to run last, if the install has lifecycle.promotionTasks on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub promotion_tasks: Vec<String>,
    /// Given to every task in KEPTN_CONTEXT, and set on every span.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub metadata: Strings,
    /// Traceparents that the app version's span links to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub span_links: Vec<String>,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnAppCreationRequest",
    namespaced,
    doc = "Exists while the workloads of an app are being gathered."
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnAppCreationRequestSpec {
    /// The KeptnApp to create or update.
    pub app_name: String,
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnAppVersion",
    shortname = "kav",
    namespaced,
    status = "Progress",
    doc = "One run of an app's phases.",
    printcolumn = r#"{"name":"AppName","type":"string","jsonPath":".spec.appName"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.currentPhase"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[0].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnAppVersionSpec {
    /// The KeptnApp.
    pub app_name: String,
    /// The app's version.
    pub version: String,
    /// The app's revision.
    #[serde(default = "first_revision")]
    pub revision: i64,
    /// The workloads that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadRef>,
    #[serde(flatten)]
    pub context: KeptnAppContextSpec,
    /// The version that it follows.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub previous_version: String,
    /// The traceparent, if any, that the KeptnApp was annotated with.
    #[serde(default, skip_serializing_if = "Strings::is_empty")]
    pub trace_id: Strings,
}

impl KeptnApp {
    /// The KeptnAppVersion of this generation.
    pub fn version_name(&self) -> String {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        super::names::app_version(
            name,
            &self.spec.version,
            self.metadata.generation.unwrap_or(1),
        )
    }
}

impl Shape for KeptnApp {
    fn check(&self) -> Result<Warnings, Invalid> {
        not_blank(&self.spec.version, "spec.version")?;
        for (index, workload) in self.spec.workloads.iter().enumerate() {
            not_blank(&workload.name, &format!("spec.workloads[{index}].name"))?;
            not_blank(
                &workload.version,
                &format!("spec.workloads[{index}].version"),
            )?;
        }
        self.spec.checks.check()?;
        let obsolete = (self.spec.checks != Checks::default()).then(|| {
            "spec.{pre,post}Deployment{Tasks,Evaluations} are obsolete here; they run, \
             but belong in a KeptnAppContext"
                .into()
        });
        Ok(Warnings::from_iter(obsolete))
    }
}

impl Shape for KeptnAppContext {
    fn check(&self) -> Result<Warnings, Invalid> {
        self.spec.checks.check()?;
        definitions(&self.spec.promotion_tasks, "promotionTasks")?;
        for (index, link) in self.spec.span_links.iter().enumerate() {
            let field = format!("spec.spanLinks[{index}]");
            require(span_of(link).is_some(), &field, "must be a W3C traceparent")?;
        }
        Ok(Warnings::new())
    }
}

/// The trace's and the span's ID in a W3C traceparent.
pub fn span_of(traceparent: &str) -> Option<(&str, &str)> {
    let parts: Vec<_> = traceparent.split('-').collect();
    let is_hex = |part: &&str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let fits = parts.iter().map(|part| part.len()).eq([2, 32, 16, 2]) && parts.iter().all(is_hex);
    fits.then(|| (parts[1], parts[2]))
}
