//! One piece of a change. Its hash and its diff are both made from it, so neither can hold what
//! the other lacks.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use tidegate_api::keys;
use tidegate_api::tidegate::approval::part_hash;

/// How the annotations start that controllers and clients keep on an object for themselves.
const BOOKKEEPING: [&str; 4] = [
    "delivery.tidegate.io/",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Aspect {
    /// A workload's pod template.
    Template,
    /// A ConfigMap's data.
    Data,
    /// All else that an author writes in an object, but for a Secret's values.
    Object,
    Removal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Set where the namespace does not tell: for a Bundle, and for another cluster.
    pub environment: String,
    pub aspect: Aspect,
    /// What is there now, or null. It is shown, but no part of the hash.
    pub old: Value,
    pub new: Value,
}

impl Part {
    pub fn hash(&self) -> String {
        let place = [&self.environment, &self.namespace];
        let name = [&self.group, &self.kind, &self.name];
        let mut content = json!([place, name, self.aspect, self.new]);
        content.sort_all_objects();
        part_hash(&content.to_string())
    }

    /// A ConfigMap's data. Null for no object.
    pub fn data_of(object: &Value) -> Value {
        if object.is_null() {
            return Value::Null;
        }
        let fields = ["data", "binaryData"].into_iter();
        let filled =
            fields.filter(|field| object[field].as_object().is_some_and(|map| !map.is_empty()));
        filled.map(|field| (field, object[field].clone())).collect()
    }

    /// What an author writes in `object`, less the fields at the JSON pointers `elsewhere`.
    pub fn authored(mut object: Value, is_secret: bool, elsewhere: &[&str]) -> Value {
        let Some(fields) = object.as_object_mut() else {
            return Value::Null;
        };
        let metadata = fields.remove("metadata").unwrap_or_default();
        fields.retain(|field, _| !matches!(field.as_str(), "apiVersion" | "kind" | "status"));
        if is_secret {
            // Even a hash of the values would let its reader test guesses, and annotations can
            // hold a copy of them.
            return json!({"type": fields.get("type").unwrap_or(&json!("Opaque"))});
        }
        for map in ["labels", "annotations"] {
            let mut entries = metadata[map].as_object().cloned().unwrap_or_default();
            entries.retain(|key, _| {
                !keys::STAMPS.contains(&key.as_str())
                    && !BOOKKEEPING.iter().any(|start| key.starts_with(start))
            });
            if !entries.is_empty() {
                object["metadata"][map] = entries.into();
            }
        }
        for (parent, field) in elsewhere.iter().filter_map(|path| path.rsplit_once('/')) {
            if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
                fields.remove(field);
            }
        }
        object
    }
}
