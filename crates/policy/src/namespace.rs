//! A Namespace, as gates see it.

use serde_json::{Value as Json, json};
use tidegate_api::keys;

#[derive(Debug)]
pub struct Namespace(Json);

impl Namespace {
    pub fn new(object: &Json) -> Self {
        let mut object = object.clone();
        let name = object["metadata"]["name"].clone();
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
                "managedFields": null,
                "labels": {"kubernetes.io/metadata.name": name},
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": null},
            }}),
        );
        Self(object)
    }

    /// What the API server makes of a name alone. It stands in offline.
    pub fn named(name: &str) -> Self {
        Self::new(&json!({"metadata": {"name": name}}))
    }

    /// A Namespace that cannot be seen, but is known to be in `environment`.
    pub fn in_environment(name: &str, environment: &str) -> Self {
        Self::new(&json!({"metadata": {"name": name, "labels": {keys::ENVIRONMENT: environment}}}))
    }

    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn object(&self) -> &Json {
        &self.0
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    /// The items of a comma list in an annotation.
    pub fn list(&self, key: &str) -> Vec<&str> {
        let items = self.annotation(key).unwrap_or_default().split(',');
        Vec::from_iter(items.map(str::trim).filter(|item| !item.is_empty()))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }
}
