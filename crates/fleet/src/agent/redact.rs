//! Takes the values of Secrets out of objects that leave the cluster. No I/O.
//!
//! A chart can put such a value anywhere, and can encode or hash it first, so searching for it is
//! not enough. Instead a value is shown only if a rendering without the Secret's values has it too.

use aws_lc_rs::hmac;
use serde_json::{Value, json};
use tidegate_api::ObjectKey;
use tidegate_policy::is_workload;

/// Longer text, such as a dashboard in a ConfigMap, is hidden to keep the preview small.
const MAX_TEXT_BYTES: usize = 4096;

pub(super) struct Redactor(hmac::Key);

/// Where a value is in its object.
struct Location<'a> {
    object: &'a ObjectKey,
    is_workload: bool,
    /// The keys that lead to it, without the indices of lists.
    fields: Vec<&'a str>,
    indices: Vec<usize>,
}

impl Redactor {
    pub(super) fn new(key: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()))
    }

    fn digest(&self, value: &Value) -> String {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        hex::encode(&hmac::sign(&self.0, sorted.to_string().as_bytes()).as_ref()[..12])
    }

    /// An object with the same identity, which is equal for equal objects and tells nothing else.
    pub(super) fn fingerprint(&self, object: &Value) -> Value {
        let key = ObjectKey::of(object);
        json!({
            "apiVersion": key.api_version,
            "kind": key.kind,
            "metadata": {"namespace": key.namespace, "name": key.name},
            "digest": self.digest(object),
        })
    }

    /// `object`, with a marker for each value that `public` does not have in the same place. A
    /// marker changes when its value does, so gates still see what an update changes.
    pub(super) fn redact(&self, object: &Value, public: &Value) -> Value {
        let mut location = Location {
            object: &ObjectKey::of(object),
            is_workload: is_workload(object),
            fields: Vec::new(),
            indices: Vec::new(),
        };
        self.redact_at(object, public, &mut location)
    }

    fn redact_at<'a>(&self, value: &'a Value, public: &Value, at: &mut Location<'a>) -> Value {
        match value {
            _ if at.is_crd_schema() => json!({"description": self.marker(value, at)}),
            Value::Object(fields) => Value::from_iter(fields.iter().map(|(name, field)| {
                at.fields.push(name);
                let field = self.redact_at(field, &public[name], at);
                at.fields.pop();
                (name, field)
            })),
            Value::Array(items) => {
                Value::from_iter(items.iter().enumerate().map(|(index, item)| {
                    at.indices.push(index);
                    let item = self.redact_at(item, &public[index], at);
                    at.indices.pop();
                    item
                }))
            }
            Value::Null | Value::Bool(_) => value.clone(),
            // Replicas, ports and user IDs. A workload has no free-form field that takes a number.
            Value::Number(_) if at.is_workload => value.clone(),
            Value::String(text) if text.len() > MAX_TEXT_BYTES => self.marker(value, at),
            _ if at.is_always_shown() || value == public && !at.is_secret_data() => value.clone(),
            _ => self.marker(value, at),
        }
    }

    /// It covers the location, so that a known value elsewhere does not give away an equal one.
    fn marker(&self, value: &Value, at: &Location) -> Value {
        let located = json!([at.object.identity(), at.fields, at.indices, value]);
        format!("(hidden {})", self.digest(&located)).into()
    }
}

impl Location<'_> {
    /// Names, labels, versions and images: what selectors and release gates go by.
    fn is_always_shown(&self) -> bool {
        match self.fields[..] {
            ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"] => true,
            ["metadata", "labels", _] => true,
            [.., "metadata", "labels", _] | [.., "containers" | "initContainers", "image"] => {
                self.is_workload
            }
            [.., "metadata", "annotations", key] if self.is_workload => {
                matches!(
                    key,
                    "keptn.sh/app" | "keptn.sh/workload" | "keptn.sh/version"
                ) || key.starts_with("app.kubernetes.io/")
            }
            _ => false,
        }
    }

    fn is_secret_data(&self) -> bool {
        self.object.kind == "Secret" && matches!(self.fields[..], ["data" | "stringData", ..])
    }

    /// A chart's CRDs can take megabytes.
    fn is_crd_schema(&self) -> bool {
        self.object.kind == "CustomResourceDefinition"
            && self.fields == ["spec", "versions", "schema", "openAPIV3Schema"]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(image: &str, password: &str) -> Value {
        let container = json!({"image": image, "args": [format!("--password={password}")],
            "env": [{"name": "USER", "value": "postgres"}, {"name": "PASSWORD", "value": password}]});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {"dsn": password}},
            "spec": {"replicas": 2, "template": {"spec": {"containers": [container]}}}})
    }

    #[test]
    fn only_what_renders_alike_without_the_secret_is_shown_and_the_image() {
        let (redactor, public) = (Redactor::new("key"), deployment("masked", "masked"));
        let shown = |password| redactor.redact(&deployment("web:1", password), &public);
        assert!(!shown("hunter2").to_string().contains("hunter2"));
        assert_eq!(shown("hunter2"), shown("hunter2"));
        assert_ne!(shown("hunter2"), shown("hunter3"));

        let shown = shown("postgres");
        let container = &shown["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["image"], "web:1");
        assert_eq!(container["env"][0]["value"], "postgres");
        let hidden = container["env"][1]["value"].as_str().unwrap();
        assert!(hidden.starts_with("(hidden "), "{hidden}");
        assert_ne!(shown["metadata"]["annotations"]["dsn"], hidden);
        assert_eq!(shown["spec"]["replicas"], 2);
    }

    #[test]
    fn a_secrets_data_and_numbers_outside_workloads_are_hidden() {
        let redactor = Redactor::new("key");
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"a": "hunter2"}});
        assert!(
            !redactor
                .redact(&secret, &secret)
                .to_string()
                .contains("hunter2")
        );

        let lock = json!({"apiVersion": "a/v1", "kind": "Lock", "metadata": {"name": "door"}, "spec": {"pin": 1234}});
        let shown = redactor.redact(&lock, &Value::Null);
        assert!(shown["spec"]["pin"].is_string(), "{shown}");
        assert_eq!(ObjectKey::of(&shown), ObjectKey::of(&lock));
    }

    #[test]
    fn a_fingerprint_cannot_be_guessed_without_the_key() {
        let object = deployment("web:1", "hunter2");
        let [ours, guess] = ["key", "other"].map(|key| Redactor::new(key).fingerprint(&object));
        assert_ne!(ours, guess);
        assert_eq!(ObjectKey::of(&ours), ObjectKey::of(&object));
    }
}
