//! From a spec to its objects. Nothing here does I/O.

pub(crate) mod app;
pub(crate) mod instance;
pub(crate) mod runner;
pub(crate) mod running;
mod security;
pub(crate) mod sharing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use tidegate_api::kindling::{Resources, quantity};
use tidegate_api::pod_security::PodSecurity;

const NAME: &str = "app.kubernetes.io/name";
const INSTANCE: &str = "app.kubernetes.io/instance";
const PART_OF: &str = "app.kubernetes.io/part-of";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// kindling's own tools select by this value.
const ENVIRONMENT_MANAGER: &str = "devstagingenvironment-operator";
/// On a pod template. A pod reads a Secret only when it starts, so a change must restart it.
const CHECKSUM: &str = "tidegate.io/credentials";

/// The container of a runner's pod that holds the repository's token.
const REGISTRAR: &str = "registrar";

/// What an environment's pods take from the install and from their Namespace.
#[derive(Clone, Copy, Default)]
pub(crate) struct PodSettings<'a> {
    /// An image with a shell and nc.
    pub wait_image: &'a str,
    pub security: PodSecurity,
}

/// A Secret's keys and values.
pub(crate) type Data = BTreeMap<String, String>;

/// What the objects of one app, server or pool have in common.
struct ObjectBuilder<'a> {
    name: &'a str,
    labels: Value,
}

impl ObjectBuilder<'_> {
    /// `body` holds the fields beside `metadata`. Those that are null or an empty list are left out.
    fn object(&self, api_version: &str, kind: &str, mut body: Value) -> Value {
        body["apiVersion"] = api_version.into();
        body["kind"] = kind.into();
        body["metadata"] = json!({"name": self.name, "labels": self.labels});
        drop_empty(&mut body);
        body
    }

    fn deployment(&self, replicas: i32, checksum: Option<String>, pod: Value) -> Value {
        let annotations = checksum.map(|checksum| json!({CHECKSUM: checksum}));
        let spec = json!({
            "replicas": replicas,
            "selector": {"matchLabels": self.labels},
            "template": {"metadata": {"labels": self.labels, "annotations": annotations}, "spec": pod},
        });
        self.object("apps/v1", "Deployment", json!({"spec": spec}))
    }

    fn service(&self, mut spec: Value) -> Value {
        spec["selector"] = self.labels.clone();
        self.object("v1", "Service", json!({"spec": spec}))
    }
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(fields) => {
            fields.retain(|_, field| {
                !field.is_null() && !field.as_array().is_some_and(Vec::is_empty)
            });
            fields.values_mut().for_each(drop_empty);
        }
        _ => {}
    }
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn resources(given: Option<&Resources>) -> Value {
    let Some(given) = given else {
        return Value::Null;
    };
    let mut all = Value::Null;
    for (bound, name, amount) in [
        ("requests", "cpu", &given.cpu_request),
        ("requests", "memory", &given.memory_request),
        ("limits", "cpu", &given.cpu_limit),
        ("limits", "memory", &given.memory_limit),
    ] {
        if let Some(amount) = amount {
            all[bound][name] = quantity(amount).into();
        }
    }
    all
}

/// For the containers that we add, so that a quota or a rule that demands resources admits them.
fn helper_resources(cpu_limit: &str, memory_limit: &str) -> Value {
    json!({
        "requests": {"cpu": "10m", "memory": "16Mi"},
        "limits": {"cpu": cpu_limit, "memory": memory_limit},
    })
}

/// The kubelet would take `$(NAME)` in a command for a variable of the container's.
fn escaped(script: &str) -> String {
    script.replace("$(", "$$(")
}

fn literal(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

fn from_secret(name: &str, secret: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// Ours and then the user's, which replace their namesakes: an apply refuses a name given twice.
fn variables(mut ours: Vec<Value>, theirs: Vec<Value>) -> Vec<Value> {
    ours.retain(|our| theirs.iter().all(|their| their["name"] != our["name"]));
    ours.extend(theirs);
    ours
}

fn digest(fields: Map<String, Value>) -> String {
    hex::encode(&Sha256::digest(Value::Object(fields).to_string())[..12])
}
