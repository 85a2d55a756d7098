//! The record: its entries, and the two kinds that store them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::approval::PendingChangeSpec;
use super::history::{OverrideUse, WorkloadRef};
use crate::text::one_line;

/// The user of an entry when nobody saw who it was.
pub const UNKNOWN_USER: &str = "unknown";
/// The annotation that a release carries into the record, unless the install names others.
pub const TICKET: &str = "tidegate.io/ticket";

const MAX_MESSAGE_CHARS: usize = 1024;
const MAX_TEXT_CHARS: usize = 320;
const MAX_ITEMS: usize = 16;

/// A part of the record. Only Tidegate's controller writes it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "RecordPage",
    namespaced,
    doc = "A part of the record, which `tidegate log` reads. Only Tidegate's controller writes it."
)]
#[serde(default, rename_all = "camelCase")]
pub struct RecordPageSpec {
    /// A JSON list, compressed with gzip, in base64.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub entries: String,
    /// The RecordBatches that these entries count already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counted: Vec<String>,
    /// When the record began. Only the page `status` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began_at: Option<Timestamp>,
    /// Older entries may have expired. Only the page `status` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_from: Option<Timestamp>,
    /// Newer entries may not have been filed yet. Only the page `status` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filed_until: Option<Timestamp>,
}

/// What one of Tidegate's processes has seen, until the controller files it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "RecordBatch",
    plural = "recordbatches",
    namespaced,
    doc = "What one of Tidegate's processes has seen, until the controller files it in the record."
)]
#[serde(rename_all = "camelCase")]
pub struct RecordBatchSpec {
    /// Names one run of one process.
    pub reporter: String,
    /// Counts the reporter's batches.
    pub sequence: i64,
    /// The reporter has sent all that it saw before this time.
    pub complete_until: Timestamp,
    /// A JSON list, compressed with gzip, in base64. Empty if the reporter only says that it runs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
    /// True if the reporter has stopped, and has lost nothing by it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum EntryType {
    #[default]
    Release,
    Denial,
    Freeze,
    Lift,
    Override,
    Revoke,
    /// A step in the approval of a change.
    Approval,
    /// A change to a gate or a window.
    Gate,
    /// A time for which entries may be missing.
    Gap,
}

/// What an entry of the type `approval` tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Requested,
    Approved,
    Rejected,
    /// An approval or a rejection was deleted before it expired.
    Deleted,
}

/// One thing that happened. This is the form that `tidegate log -o json` prints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// For a denial its latest try, and for a gap its end.
    pub at: Timestamp,
    #[serde(rename = "type")]
    pub type_: EntryType,
    pub user: String,
    /// For a freeze or a gate, a comma list or `*`.
    pub environment: String,
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub images: Vec<String>,
    /// The gates that denied it, that it passed while they were closed, or that it overrides.
    pub gates: Vec<String>,
    pub message: String,
    /// For a denial its tries, and for a gap the entries that are known to be lost.
    pub count: u64,
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// For a freeze, the only namespaces that it covers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// For a freeze, the only apps that it covers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub apps: Vec<String>,
    /// A denial's first try, or the start of a gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_at: Option<Timestamp>,
    /// When a freeze or an override ends, or a denied change would pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<OverrideUse>,
    /// The closed gates that a GateException spared a release from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<OverrideUse>,
    /// Whose approvals the gates of a release read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The hash of the change that `action` is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub change: String,
    /// Whether it passed a closed gate as a rollback.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rollback: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<Timestamp>,
    /// When a failed release, or a later one, was healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_at: Option<Timestamp>,
    /// Whether admission allowed it, but no controller saw it stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    /// If the same thing has happened before, the ID of that first entry.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub repeats: String,
    /// Counts the changes to a gate that the controller has seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
}

/// What a process tells the controller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Note {
    pub entry: Entry,
    /// For a denial, the `apiVersion` and UID of the object, if it exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<(String, String)>,
    /// For a denial, the `resourceVersion` of the object. It stays in the process.
    #[serde(skip)]
    pub object_version: String,
    /// For an admitted release, the history that will show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<WorkloadRef>,
    /// For an admitted release, the generation that the write makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// A change that waits for approval or, if it names no gate, waits no longer. `entry` then has
    /// only its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<Box<PendingChangeSpec>>,
    /// What later decisions need to know of the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Keep>,
}

/// Digests for the controller to keep for as long as the object with this name and UID lasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Keep {
    /// The digests of a ConfigMap's content before and after the write.
    Content {
        name: String,
        uid: String,
        old: String,
        new: String,
    },
    /// The rollback and delete hooks in a Secret that stores a Helm release. This is no entry.
    Hooks {
        name: String,
        uid: String,
        digests: Vec<String>,
    },
}

/// An ID that every process works out alike from the same `parts`.
pub fn entry_id<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update(part);
        digest.update([0]);
    }
    hex::encode(&digest.finalize()[..8])
}

/// The ID of the write that gave the workload `uid` this generation and these images.
pub fn release_id(uid: &str, generation: Option<i64>, images: &[String]) -> String {
    let generation = generation.unwrap_or(1).to_string();
    let images = images.iter().map(String::as_str);
    entry_id([uid, &generation].into_iter().chain(images))
}

impl Entry {
    /// A time in which entries of `namespace`, or of all if that is empty, may be missing.
    pub fn gap(id: String, namespace: &str, [from, to]: [Timestamp; 2], message: &str) -> Self {
        Self {
            id,
            type_: EntryType::Gap,
            namespace: namespace.to_owned(),
            first_at: Some(from),
            at: to,
            message: message.to_owned(),
            ..Self::default()
        }
    }

    /// What all reports of the same thing share.
    pub fn key(&self) -> &str {
        match self.repeats.as_str() {
            "" => &self.id,
            first => first,
        }
    }

    pub fn start(&self) -> Timestamp {
        self.first_at.unwrap_or(self.at)
    }

    /// Takes in a further report of the same denial or gap.
    pub fn add(&mut self, other: Self) {
        let first = self.start().min(other.start());
        if other.at >= self.at {
            (self.at, self.message, self.until) = (other.at, other.message, other.until);
        }
        self.first_at = Some(first).filter(|first| *first < self.at);
        self.count = self.count.saturating_add(other.count);
        self.add_gates(other.gates);
    }

    pub fn add_gates(&mut self, gates: Vec<String>) {
        for gate in gates {
            if !self.gates.contains(&gate) && self.gates.len() < MAX_ITEMS {
                self.gates.push(gate);
            }
        }
    }

    /// With users' text on one line each, and within the size that an entry may have.
    pub fn bounded(mut self) -> Self {
        let cut = |text: &mut String, max_chars| {
            if text.len() > max_chars || text.contains(char::is_control) {
                *text = one_line(text, max_chars, "...");
            }
        };
        cut(&mut self.message, MAX_MESSAGE_CHARS);
        self.images.truncate(MAX_ITEMS);
        self.gates.truncate(MAX_ITEMS);
        self.overrides.truncate(MAX_ITEMS);
        self.exceptions.truncate(MAX_ITEMS);
        self.approvers.truncate(MAX_ITEMS);
        // Part of a list would hide the freeze from those that were cut.
        for names in [&mut self.namespaces, &mut self.apps] {
            if names.len() > MAX_ITEMS || names.iter().any(|name| name.len() > MAX_TEXT_CHARS) {
                names.clear();
            }
        }
        let overrides = self.overrides.iter_mut().chain(&mut self.exceptions);
        let texts = (self.images.iter_mut().chain(&mut self.gates))
            .chain(self.annotations.values_mut())
            .chain(&mut self.approvers)
            .chain(overrides.flat_map(|used| [&mut used.reason, &mut used.created_by]))
            .chain([&mut self.user, &mut self.environment, &mut self.kind])
            .chain([&mut self.name, &mut self.app, &mut self.version]);
        texts.for_each(|text| cut(text, MAX_TEXT_CHARS));
        self
    }
}
