//! How an agent shows its manager what it would apply, when only the agent can render that.

use serde::{Deserialize, Serialize};

use crate::defaults::is_default;

/// What the agent is asked to show.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum PreviewRequest {
    Staged,
    Removal,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// The deployment that was rendered. Absent for a removal.
    #[serde(rename = "deploymentID", default, skip_serializing_if = "is_default")]
    pub deployment_id: String,
    /// The spec's deploymentID at the time.
    #[serde(rename = "baseID", default, skip_serializing_if = "is_default")]
    pub base_id: String,
    /// Names the rendered objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: String,
    /// The objects that would change, without the values of Secrets: JSON, compressed with gzip, in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: String,
    /// Why the changes cannot be shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: String,
}
