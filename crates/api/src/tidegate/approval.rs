//! Approval: a person's yes or no to one change. PendingChange: a change that waits for one.

use jiff::{SignedDuration, Timestamp};
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::history::WorkloadRef;
use crate::shape::{Invalid, Shape, Warnings, not_blank, require};

/// The longest that an approval or a rejection lasts.
pub const LONGEST_APPROVAL: SignedDuration = SignedDuration::from_hours(30 * 24);
const HASH_BYTES: usize = 20;
const MAX_PARTS: usize = 5_000;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "Approval",
    category = "tidegate",
    namespaced,
    doc = "One person's approval or rejection of exactly one change. It cannot be edited.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.subject.kind"}"#,
    printcolumn = r#"{"name":"Subject","type":"string","jsonPath":".spec.subject.name"}"#,
    printcolumn = r#"{"name":"By","type":"string","jsonPath":".spec.user"}"#,
    printcolumn = r#"{"name":"Rejected","type":"boolean","jsonPath":".spec.rejected"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expiresAt"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalSpec {
    /// The hash of the change, as its denial gives it.
    pub change: String,
    /// For a change of several parts, the hash of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// What the change is called in lists and in the record. Only the hashes decide what opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<WorkloadRef>,
    /// For the record, where the change goes, if not to this namespace's environment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub environment: String,
    pub reason: String,
    /// When it stops counting.
    pub expires_at: Timestamp,
    /// True for a rejection, which withdraws the change's approvals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejected: bool,
    /// Who wrote it. Admission sets this.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub user: String,
    /// That user's groups at the time. Admission sets this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "PendingChange",
    namespaced,
    doc = "A denied change that `tidegate approve` can show. Only Tidegate's controller writes it.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.subject.kind"}"#,
    printcolumn = r#"{"name":"Subject","type":"string","jsonPath":".spec.subject.name"}"#,
    printcolumn = r#"{"name":"By","type":"string","jsonPath":".spec.user"}"#,
    printcolumn = r#"{"name":"Denied","type":"date","jsonPath":".spec.at"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingChangeSpec {
    pub change: String,
    pub subject: WorkloadRef,
    pub environment: String,
    /// Who sent it last.
    pub user: String,
    /// When it was denied.
    pub at: Timestamp,
    /// The gates that want approval.
    pub gates: Vec<String>,
    pub images: Vec<String>,
    /// True for the dry run of one object of a delivery, whose own request usually covers it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub delivered: bool,
    /// Its parts as a JSON list, compressed with gzip, in base64. Empty if they are too large.
    pub parts: String,
}

/// The hash of one part of a change.
pub fn part_hash(content: &str) -> String {
    hex::encode(&Sha256::digest(content)[..HASH_BYTES])
}

/// The hash of a change, whatever the order of its parts. A single part keeps its own.
pub fn change_hash<'a>(parts: impl IntoIterator<Item = &'a String>) -> String {
    let parts = std::collections::BTreeSet::from_iter(parts.into_iter().map(String::as_str));
    match Vec::from_iter(parts).as_slice() {
        [only] => (*only).to_owned(),
        several => part_hash(&several.join(",")),
    }
}

pub fn is_change_hash(text: &str) -> bool {
    text.len() == 2 * HASH_BYTES
        && (text.bytes()).all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl Shape for Approval {
    const IMMUTABLE: Option<&'static str> = Some("reject the change, or approve it again");

    fn check(&self) -> Result<Warnings, Invalid> {
        let ApprovalSpec { change, parts, .. } = &self.spec;
        not_blank(&self.spec.reason, "spec.reason")?;
        let advice = "must be the 40 hexadecimal digits that a denial gives after --change";
        require(is_change_hash(change), "spec.change", advice)?;
        let is_list = parts.len() <= MAX_PARTS && parts.iter().all(|part| is_change_hash(part));
        let advice = format!("must be at most {MAX_PARTS} hashes");
        require(is_list, "spec.parts", advice)?;
        let is_whole = parts.is_empty() || change_hash(parts) == *change;
        require(is_whole, "spec.parts", "are not those of spec.change")?;
        Ok(Warnings::new())
    }
}
