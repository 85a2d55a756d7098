//! GateOverride: break glass.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::shape::{Invalid, Shape, Warnings, not_blank};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "GateOverride",
    shortname = "gov",
    category = "tidegate",
    namespaced,
    derive = "PartialEq",
    doc = "Lets releases in its namespace through closed gates until it expires. It cannot be edited.",
    printcolumn = r#"{"name":"App","type":"string","jsonPath":".spec.app"}"#,
    printcolumn = r#"{"name":"Gates","type":"string","jsonPath":".spec.gates"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expiresAt"}"#,
    printcolumn = r#"{"name":"By","type":"string","jsonPath":".metadata.annotations.tidegate\\.io/created-by"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct GateOverrideSpec {
    /// Why the gates must open. It is shown and recorded with each use.
    pub reason: String,
    /// When it stops working.
    pub expires_at: Timestamp,
    /// The one app that it is for. Every app in the namespace when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    /// The names of the gates that it opens. Every overridable gate when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<String>,
}

impl Shape for GateOverride {
    const IMMUTABLE: Option<&'static str> = Some("delete this GateOverride and create another");

    fn check(&self) -> Result<Warnings, Invalid> {
        not_blank(&self.spec.reason, "spec.reason")?;
        if let Some(app) = &self.spec.app {
            not_blank(app, "spec.app")?;
        }
        for (index, gate) in self.spec.gates.iter().enumerate() {
            not_blank(gate, &format!("spec.gates[{index}]"))?;
        }
        Ok(Warnings::new())
    }
}
