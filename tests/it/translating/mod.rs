//! Imports, exports and the Pod Security gates against the API server's own admission, and exceptions.

mod exceptions;
mod generate;
mod native;
mod pod_security;

use std::fs;
use std::process::Command;

use reqwest::Method;
use serde_json::Value;

use crate::support::{self, Output, Run, Sandbox, Tenant, scratch, tidegate};

/// Runs a command whose last argument is a file of these objects.
fn with_file(mut command: Command, objects: &[Value]) -> Output {
    let folder = scratch();
    let path = folder.path().join("objects.yaml");
    fs::write(
        &path,
        String::from_iter(objects.iter().map(|it| format!("---\n{it}\n"))),
    )
    .unwrap();
    command.arg(path).run()
}

/// What `tidegate LINE FILE` prints, as objects.
fn printed(line: &str, objects: &[Value]) -> Vec<Value> {
    let mut command = tidegate();
    command.args(line.split(' '));
    serde_saphyr::from_multiple(&with_file(command, objects).ok().stdout).unwrap()
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn collection(object: &Value, namespace: &str) -> String {
    let (version, kind) = (
        object["apiVersion"].as_str().unwrap(),
        object["kind"].as_str().unwrap(),
    );
    let root = if version == "v1" { "api" } else { "apis" };
    let plural = format!("{}s", kind.to_lowercase()).replace("policys", "policies");
    match namespace {
        "" => format!("/{root}/{version}/{plural}"),
        _ => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
    }
}

/// A dry run of creating `object`, or of replacing what has its name. Gives the refusal.
fn dry_run(tenant: &Tenant, method: Method, object: &Value) -> Option<String> {
    let mut path = collection(object, &tenant.namespace);
    if method == Method::PUT {
        path = format!("{path}/{}", object["metadata"]["name"].as_str().unwrap());
    }
    let request = support::shared().request(method, &format!("{path}?dryRun=All"));
    let response = request.json(object).send().unwrap();
    let is_refused = !response.status().is_success();
    let body: Value = response.json().unwrap();
    is_refused.then(|| body["message"].as_str().unwrap().to_owned())
}

/// Cluster-scoped objects, which go when this is dropped.
struct Applied(&'static Sandbox, Vec<Value>);

impl Applied {
    fn new(objects: Vec<Value>) -> Self {
        let applied = Self(support::shared(), objects);
        for object in &applied.1 {
            applied.0.post(&collection(object, ""), object).unwrap();
        }
        applied
    }
}

impl Drop for Applied {
    fn drop(&mut self) {
        for object in &self.1 {
            let path = format!(
                "{}/{}",
                collection(object, ""),
                object["metadata"]["name"].as_str().unwrap()
            );
            _ = self.0.request(Method::DELETE, &path).send();
        }
    }
}

/// Requires that both verdicts were common, so that agreement means something.
#[track_caller]
fn assert_mixed(verdicts: &[bool]) {
    let denied = verdicts.iter().filter(|it| **it).count();
    assert!(
        denied.min(verdicts.len() - denied) * 10 >= verdicts.len(),
        "{denied} of {} denied",
        verdicts.len()
    );
}
