//! PRStatus: what the git host last said about a step's pull request.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "PRStatus",
    plural = "prstatuses",
    shortname = "prs",
    namespaced,
    category = "tidegate",
    status = "PRStatusStatus",
    doc = "The reviews and fate of a promotion's pull request. Only the controller writes it.",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Approved","type":"boolean","jsonPath":".status.approved"}"#,
    printcolumn = r#"{"name":"URL","type":"string","jsonPath":".spec.prURL"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PRStatusSpec {
    /// The pull request's number.
    #[serde(default)]
    pub pr_number: i64,
    /// Its page.
    #[serde(default, rename = "prURL", skip_serializing_if = "String::is_empty")]
    pub pr_url: String,
    /// Its repository, as owner/name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub repo: String,
    /// That repository's address.
    #[serde(default, rename = "repoURL", skip_serializing_if = "String::is_empty")]
    pub repo_url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PRStatusStatus {
    /// open, merged or closed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// Whether state is open.
    #[serde(default)]
    pub open: bool,
    /// Whether state is merged.
    #[serde(default)]
    pub merged: bool,
    /// When it was merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_at: Option<Timestamp>,
    /// Whether someone approves and nobody asks for changes.
    #[serde(default)]
    pub approved: bool,
    /// How many reviewers' last verdict is approval.
    #[serde(default)]
    pub approval_count: i64,
    /// When the git host first gave this answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_checked_at: Option<Timestamp>,
}
