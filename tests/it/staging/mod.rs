//! Staging environments and runner pools.

mod environments;
mod gates;
mod routes;
mod runners;
mod servers;
mod sharing;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::fixtures::object;
use crate::support::{Kubectl, Output, Run, Tenant, eventually};

const API_VERSION: &str = "apps.example.com/v1alpha1";
const READY: &str = "AllResourcesReady";

fn environment(name: &str, dependencies: Value) -> Value {
    let spec = json!({
        "deployment": {"image": "cart:1", "port": 8080},
        "service": {"port": 80},
        "dependencies": dependencies,
    });
    object(API_VERSION, "DevStagingEnvironment", name, spec)
}

/// Waits until the current spec is ready or not for `reason`, and gives the status.
#[track_caller]
fn await_reason(kubectl: &Kubectl, target: &str, reason: &str) -> Value {
    eventually(&format!("{target} to say {reason}"), || {
        let object = kubectl.get(target);
        let status = object["status"].clone();
        let is_current = status["observedGeneration"] == object["metadata"]["generation"];
        if is_current && status["conditions"][0]["reason"] == reason {
            Ok(status)
        } else {
            Err(status)
        }
    })
}

#[track_caller]
fn assert_says(status: &Value, text: &str) {
    let message = status["conditions"][0]["message"].as_str().unwrap();
    assert!(message.contains(text), "expected {text:?}: {message}");
}

/// Each object that the controller has written here, with its version.
fn delivered(kubectl: &Kubectl) -> BTreeMap<String, Value> {
    let kinds = "deployments,services,ingresses,secrets,pvc,serviceaccounts,rolebindings";
    let objects = kubectl.list(&format!("{kinds} -l delivery.tidegate.io/watched"));
    let entry = |it: Value| {
        let (kind, metadata) = (it["kind"].as_str().unwrap(), &it["metadata"]);
        let name = format!("{kind}/{}", metadata["name"].as_str().unwrap());
        (name, metadata["resourceVersion"].clone())
    };
    objects.into_iter().map(entry).collect()
}

fn names(kubectl: &Kubectl) -> String {
    Vec::from_iter(delivered(kubectl).into_keys()).join(" ")
}

fn pod(kubectl: &Kubectl, deployment: &str) -> Value {
    kubectl.get(&format!("deployment/{deployment}"))["spec"]["template"]["spec"].take()
}

/// A container's variables, as a kubelet would give them to the pod `pod-1`.
fn variables(kubectl: &Kubectl, container: &Value) -> BTreeMap<String, String> {
    let mut known = BTreeMap::<String, String>::new();
    for variable in container["env"].as_array().into_iter().flatten() {
        let source = &variable["valueFrom"]["secretKeyRef"];
        let value = if let Some(name) = source["name"].as_str() {
            let secret = kubectl.get(&format!("secret/{name}"));
            let encoded = &secret["data"][source["key"].as_str().unwrap()];
            if encoded.is_null() && source["optional"] == true {
                continue;
            }
            String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
        } else if variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name" {
            "pod-1".into()
        } else {
            expand(variable["value"].as_str().unwrap(), &known)
        };
        known.insert(variable["name"].as_str().unwrap().into(), value);
    }
    known
}

/// `$(NAME)` and `$$`, as a kubelet reads them.
fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let replace = |part: &str| {
        variables.iter().fold(part.into(), |text: String, it| {
            text.replace(&format!("$({})", it.0), it.1)
        })
    };
    Vec::from_iter(text.split("$$").map(replace)).join("$")
}

/// The variables of a Deployment's first container.
fn variables_of(kubectl: &Kubectl, deployment: &str) -> BTreeMap<String, String> {
    variables(kubectl, &pod(kubectl, deployment)["containers"][0])
}

fn tidegate(tenant: &Tenant, line: &str) -> Output {
    let line = format!("{line} -n {}", tenant.namespace);
    tenant.tidegate(&line).run()
}

/// Makes the controller look again at the environment of this name, and so at its Secrets.
fn poke(kubectl: &Kubectl, name: &str) {
    let mark = crate::support::unique("poke");
    let line = format!("annotate service/{name} {mark}=1");
    kubectl.kubectl(&line).ok();
}
