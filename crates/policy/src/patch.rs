//! What the mutator changes. Each patch is the difference between the object as
//! it came and as it should be, so it always applies, and is empty the second time.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use json_patch::Patch;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use tidegate_api::{fleet, kardinal, keys, names, tidegate};

use crate::release::{WorkloadKind, image};
use crate::user::{User, records_author};

const LABELS: &str = "labels";
const ANNOTATIONS: &str = "annotations";
const AUTHORSHIP: [&str; 2] = ["createdBy", "createdAt"];
/// The API server may call the mutator again, within its longest time-out.
const REINVOCATION: SignedDuration = SignedDuration::from_secs(30);

/// Applies the evaluator's stamps to a workload, reading only its annotations.
pub fn workload(object: &str, stamps: &[(String, Option<String>)]) -> serde_json::Result<Patch> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Option<Metadata>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        annotations: Option<Map<String, Value>>,
    }
    let metadata = serde_json::from_str::<Object>(object)?.metadata;
    let before = match metadata.map(|metadata| metadata.annotations) {
        None => json!({}),
        Some(None) => json!({"metadata": {}}),
        Some(Some(mut annotations)) => {
            annotations.retain(|key, _| key.starts_with(keys::PREFIX));
            json!({"metadata": {"annotations": annotations}})
        }
    };
    let mut after = before.clone();
    for (key, value) in stamps {
        set(&mut after, ANNOTATIONS, key, value.as_deref());
    }
    Ok(json_patch::diff(&before, &after))
}

/// Gives a workload its pins: in the annotation of its template, or for a Pod in its images.
pub fn pins(kind: WorkloadKind, object: &Value, pins: &str) -> Patch {
    let mut after = object.clone();
    let path = String::from_iter(kind.template_path().iter().map(|step| format!("/{step}")));
    if kind == WorkloadKind::Pod {
        rewrite_images(&mut after, |text| {
            Some(format!("{text}@{}", image::pin_in(pins, text)?))
        });
    } else if let Some(template) = after.pointer_mut(&path) {
        set(
            template,
            ANNOTATIONS,
            keys::DIGESTS,
            Some(pins).filter(|pins| !pins.is_empty()),
        );
    }
    json_patch::diff(object, &after)
}

/// Replaces each image of a Pod or a pod template for which `rewritten` gives another.
pub(crate) fn rewrite_images(pod: &mut Value, mut rewritten: impl FnMut(&str) -> Option<String>) {
    for list in ["/spec/containers", "/spec/initContainers"] {
        let containers = pod.pointer_mut(list).and_then(Value::as_array_mut);
        let containers = containers.into_iter().flatten();
        for image in containers.filter_map(|container| container.get_mut("image")) {
            if let Some(text) = image.as_str().and_then(&mut rewritten) {
                *image = text.into();
            }
        }
    }
}

/// A write of one of our own kinds.
pub struct Write<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub object: &'a Value,
    pub old: Option<&'a Value>,
    pub user: &'a User,
}

impl Write<'_> {
    /// The patch, and warnings about what it does.
    pub fn stamp(&self, now: Timestamp) -> (Patch, Vec<String>) {
        let mut after = self.object.clone();
        let mut warnings = Vec::new();
        match (self.group, self.kind) {
            (kardinal::GROUP, "Bundle") => {
                let pipeline = self.object["spec"]["pipeline"].as_str();
                let label = pipeline.map(names::label_value);
                set(&mut after, LABELS, keys::PIPELINE, label.as_deref());
                self.set_author(&mut after);
            }
            (kardinal::GROUP, "PolicyGate") => {
                warnings.extend(move_applies_to(&mut after));
                self.sign_overrides(&mut after, now);
            }
            (tidegate::GROUP, "GateOverride") | (fleet::GROUP, "Bundle") => {
                self.set_author(&mut after)
            }
            (tidegate::GROUP, "GateException") => {
                let old = self.old.filter(|old| old["spec"] == self.object["spec"]);
                Write { old, ..*self }.set_author(&mut after);
            }
            (tidegate::GROUP, "Approval") if after["spec"].is_object() => {
                let author = json!({"user": self.user.name, "groups": self.user.groups});
                let author = self.old.map_or(&author, |old| &old["spec"]);
                let signed = json!({"user": author["user"], "groups": author["groups"]});
                json_patch::merge(&mut after["spec"], &signed);
            }
            _ => {}
        }
        if records_author(self.group, self.kind) {
            let writer = self.user.stamp();
            let author = match self.old.filter(|old| old["spec"] == self.object["spec"]) {
                Some(old) => get(old, ANNOTATIONS, keys::CHANGED_BY),
                None => Some(writer.as_str()),
            };
            set(&mut after, ANNOTATIONS, keys::CHANGED_BY, author);
        }
        (json_patch::diff(self.object, &after), warnings)
    }

    fn set_author(&self, object: &mut Value) {
        let author = match self.old {
            Some(old) => get(old, ANNOTATIONS, keys::CREATED_BY),
            None => Some(self.user.name.as_str()),
        };
        set(object, ANNOTATIONS, keys::CREATED_BY, author);
    }

    /// An entry that is already stored keeps its author, even when it is applied
    /// again from a file that names none. Any other is the writer's.
    fn sign_overrides(&self, gate: &mut Value, now: Timestamp) {
        const OVERRIDES: &str = "/spec/overrides";
        let stored = self.old.and_then(|old| old.pointer(OVERRIDES)?.as_array());
        let stored = stored.map_or(&[][..], Vec::as_slice);
        let by_terms: HashMap<_, _> =
            (stored.iter().rev().map(|entry| (terms(entry), entry))).collect();
        let untouched: HashSet<_> = stored.iter().collect();
        let entries = gate.pointer_mut(OVERRIDES).and_then(Value::as_array_mut);
        for entry in entries.into_iter().flatten() {
            if untouched.contains(entry) {
                continue;
            }
            let signature = match by_terms.get(&terms(entry)) {
                Some(stored) => AUTHORSHIP.map(|field| stored.get(field).cloned()),
                None if self.has_just_signed(entry, now) => continue,
                None => [json!(self.user.name), json!(format!("{now:.0}"))].map(Some),
            };
            let Some(entry) = entry.as_object_mut() else {
                continue;
            };
            for (field, value) in AUTHORSHIP.into_iter().zip(signature) {
                match value {
                    Some(value) => entry.insert(field.to_owned(), value),
                    None => entry.remove(field),
                };
            }
        }
    }

    fn has_just_signed(&self, entry: &Value, now: Timestamp) -> bool {
        let signed = entry["createdAt"].as_str().and_then(|at| at.parse().ok());
        let age = signed.map(|at| now.duration_since(at));
        entry["createdBy"] == self.user.name
            && age.is_some_and(|age| (SignedDuration::ZERO..REINVOCATION).contains(&age))
    }
}

/// What an inline override grants, and why.
fn terms(entry: &Value) -> [String; 3] {
    ["reason", "expiresAt", "stage"].map(|field| entry[field].as_str().unwrap_or("").to_owned())
}

/// No label may hold a list or `*`, so the annotation of the same name does.
fn move_applies_to(gate: &mut Value) -> Option<String> {
    const KEY: &str = keys::APPLIES_TO;
    let label = get(gate, LABELS, KEY).filter(|label| !label.is_empty())?;
    let label = label.to_owned();
    if label.contains([',', '*']) {
        set(gate, LABELS, KEY, None);
        set(gate, ANNOTATIONS, KEY, Some(&label));
        return Some(format!(
            "moved {KEY} to an annotation, as no label may hold {label:?}; \
             write the annotation in Git, or GitOps tools will report drift"
        ));
    }
    let annotation = get(gate, ANNOTATIONS, KEY)?.to_owned();
    set(gate, ANNOTATIONS, KEY, None);
    Some(format!(
        "removed the annotation {KEY}={annotation:?}: the label {label:?} takes its place"
    ))
}

fn get<'a>(object: &'a Value, map: &str, key: &str) -> Option<&'a str> {
    object["metadata"][map][key].as_str()
}

/// Sets or removes a label or annotation, and makes its map only to set one.
fn set(object: &mut Value, map: &str, key: &str, value: Option<&str>) {
    if object.is_object() && (value.is_some() || get(object, map, key).is_some()) {
        json_patch::merge(object, &json!({"metadata": {map: {key: value}}}));
    }
}

#[cfg(test)]
mod tests;
