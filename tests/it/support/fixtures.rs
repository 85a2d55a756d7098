//! The smallest valid objects. None names a namespace.

use serde_json::{Value, json};

/// Edits that chain.
pub trait With: Sized {
    /// Sets the value at a JSON pointer, making any objects that are missing on the way.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;

    fn labelled(self, key: &str, value: &str) -> Self {
        self.with(
            &format!("/metadata/labels/{}", key.replace('/', "~1")),
            value,
        )
    }

    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(
            &format!("/metadata/annotations/{}", key.replace('/', "~1")),
            value,
        )
    }
}

impl With for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let steps = pointer.split('/').skip(1);
        let place = steps.fold(&mut self, |place, step| match step.parse::<usize>() {
            Ok(index) if place.is_array() => &mut place[index],
            _ => &mut place[step.replace("~1", "/")],
        });
        *place = value.into();
        self
    }
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn namespace(name: &str, environment: &str) -> Value {
    object("v1", "Namespace", name, json!({})).labelled("tidegate.io/environment", environment)
}

pub const WORKLOAD_KINDS: [&str; 9] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "Pod",
    "Rollout",
];

/// One of [`WORKLOAD_KINDS`], with pods labelled `app=NAME` and one container, `app`.
pub fn workload(kind: &str, name: &str, image: &str) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "app", "image": image}]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let set = json!({"selector": {"matchLabels": labels}, "template": template});
    let job = json!({"template": template}).with("/template/spec/restartPolicy", "Never");
    let (api_version, spec) = match kind {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => ("apps/v1", set),
        "Rollout" => ("argoproj.io/v1alpha1", set),
        "ReplicationController" => ("v1", set.with("/selector", labels)),
        "Job" => ("batch/v1", job),
        "CronJob" => (
            "batch/v1",
            json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job}}),
        ),
        "Pod" => ("v1", pod),
        _ => panic!("{kind} is no workload"),
    };
    object(api_version, kind, name, spec)
}

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

pub fn deployment(name: &str, image: &str) -> Value {
    workload("Deployment", name, image)
}

/// A PolicyGate for one environment.
pub fn gate(name: &str, environment: &str, spec: Value) -> Value {
    rule(name, spec).labelled("kardinal.io/applies-to", environment)
}

/// A PolicyGate that lists no environment. With `match` it applies everywhere in its scope.
pub fn rule(name: &str, spec: Value) -> Value {
    object("kardinal.io/v1alpha1", "PolicyGate", name, spec)
}

pub fn window(name: &str, spec: Value) -> Value {
    object("kardinal.io/v1alpha1", "ChangeWindow", name, spec)
}

/// It is paused, so the controller never asks for its repository.
pub fn pipeline(name: &str, environments: &[&str]) -> Value {
    let environments: Vec<_> = environments
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    let spec = json!({"git": {"url": "https://git.invalid/shop.git"}, "paused": true, "environments": environments});
    object("kardinal.io/v1alpha1", "Pipeline", name, spec)
}

pub fn bundle(name: &str, pipeline: &str, repository: &str, tag: &str) -> Value {
    let images = json!([{"repository": repository, "tag": tag}]);
    let spec = json!({"type": "image", "pipeline": pipeline, "images": images});
    object("kardinal.io/v1alpha1", "Bundle", name, spec)
}

/// A schemaless, namespaced stand-in for another project's CRD, such as Argo's Rollout.
pub fn crd(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase()).replace("rys", "ries");
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{
            "name": version,
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {
                "type": "object",
                "x-kubernetes-preserve-unknown-fields": true,
            }},
        }],
    });
    let name = format!("{plural}.{group}");
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &name,
        spec,
    )
}
