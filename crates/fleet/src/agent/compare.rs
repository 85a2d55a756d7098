//! What a Bundle asks not to count as drift, or against readiness. No I/O.

use std::sync::Arc;

use regex::Regex;
use serde_json::{Value, json};
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{ComparePatch, Options};
use tidegate_delivery::engine::{Ignore, IgnoredFields};
use tidegate_health::{self as health, Health};

/// The compare patches, each with its name as a pattern if it is one.
pub(super) struct ComparePatches(Vec<(ComparePatch, Option<Regex>)>);

impl ComparePatches {
    pub(super) fn new(options: &Options) -> Self {
        // A pattern must match the whole name, or `web` would hide the drift of `web-admin`.
        let compiled = |patch: &ComparePatch| {
            (
                patch.clone(),
                Regex::new(&format!("^(?:{})$", patch.name)).ok(),
            )
        };
        Self(options.diff.compare_patches.iter().map(compiled).collect())
    }

    fn patches<'a>(&'a self, key: &'a ObjectKey) -> impl Iterator<Item = &'a ComparePatch> {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        let matching = self.0.iter().filter(move |(patch, pattern)| {
            fits(&patch.api_version, &key.api_version)
                && fits(&patch.kind, &key.kind)
                && fits(&patch.namespace, &key.namespace)
                && (fits(&patch.name, &key.name)
                    || pattern
                        .as_ref()
                        .is_some_and(|pattern| pattern.is_match(&key.name)))
        });
        matching.map(|(patch, _)| patch)
    }

    /// Whether the whole object is left out.
    pub(super) fn ignores(&self, key: &ObjectKey) -> bool {
        let mut operations = self.patches(key).flat_map(|patch| &patch.operations);
        operations.any(|operation| operation.op == "ignore")
    }

    /// Applies the patches. An operation that fails, such as the removal of what is absent, is skipped.
    fn edit(&self, key: &ObjectKey, object: &mut Value) {
        for patch in self.patches(key) {
            let removals =
                (patch.json_pointers.iter()).map(|path| json!({"op": "remove", "path": path}));
            let others = (patch.operations.iter())
                .map(|operation| json!({"op": operation.op, "path": operation.path, "value": operation.value}));
            for operation in removals.chain(others) {
                if let Ok(operation) =
                    serde_json::from_value::<json_patch::PatchOperation>(operation)
                {
                    _ = json_patch::patch(object, &[operation]);
                }
            }
        }
    }

    /// The fields that the patches remove or overwrite before a comparison.
    pub(super) fn into_fields(self) -> IgnoredFields {
        Arc::new(move |key| {
            let pointers = self.patches(key).flat_map(|patch| {
                let hiding = (patch.operations.iter())
                    .filter(|operation| matches!(operation.op.as_str(), "remove" | "replace"));
                patch
                    .json_pointers
                    .iter()
                    .chain(hiding.map(|operation| &operation.path))
            });
            pointers.cloned().collect()
        })
    }

    pub(super) fn into_edit(self) -> Ignore {
        Arc::new(move |key, object| {
            self.edit(key, object);
            !self.ignores(key)
        })
    }
}

/// The object's health, without the conditions that `options` hide.
pub(super) fn health(live: &Value, options: &Options) -> Health {
    let hidden = &options.ignore.conditions;
    if hidden.is_empty() {
        return health::of(live);
    }
    let mut live = live.clone();
    if let Some(Value::Array(conditions)) = live.pointer_mut("/status/conditions") {
        conditions.retain(|condition| {
            let mut entries = hidden.iter().filter(|fields| !fields.is_empty());
            !entries.any(|fields| fields.iter().all(|(key, value)| condition[key] == *value))
        });
    }
    health::of(&live)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(yaml: &str) -> Options {
        serde_saphyr::from_str(yaml).unwrap()
    }

    #[test]
    fn patches_edit_only_the_objects_that_they_name() {
        let edit = ComparePatches::new(&options(
            "diff: {comparePatches: [
               {kind: Deployment, name: web, jsonPointers: [/spec/absent, /spec/replicas]},
               {kind: Deployment, name: 'web-.*', operations: [{op: remove, path: /spec/paused}]},
               {kind: Job, namespace: shop, operations: [{op: ignore}]}]}",
        ))
        .into_edit();
        let compared = |kind: &str, namespace: &str, name: &str| {
            let metadata = json!({"namespace": namespace, "name": name});
            let mut object = json!({"kind": kind, "metadata": metadata, "spec": {"replicas": 1, "paused": true}});
            edit(&ObjectKey::of(&object), &mut object).then(|| object["spec"].to_string())
        };
        assert_eq!(
            compared("Deployment", "shop", "web").unwrap(),
            r#"{"paused":true}"#
        );
        assert_eq!(
            compared("Deployment", "shop", "web-admin").unwrap(),
            r#"{"replicas":1}"#
        );
        assert_eq!(compared("Job", "shop", "any"), None);
        assert!(compared("Job", "other", "any").is_some());
    }

    #[test]
    fn a_condition_is_hidden_only_if_every_field_matches() {
        let live = json!({"kind": "Widget", "status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Idle"}]}});
        let is_healthy = |list: &str| {
            health(&live, &options(&format!("ignore: {{conditions: {list}}}"))) == Health::Healthy
        };
        assert!(is_healthy("[{type: Other}, {type: Ready, reason: Idle}]"));
        assert!(!is_healthy("[{type: Ready, reason: Broken}]"));
        assert!(!is_healthy("[{}]"));
    }
}
