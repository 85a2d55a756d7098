//! The record, and `tidegate log`.

mod entries;
mod outages;
mod receivers;
mod scale;
mod storms;
mod teams;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Kubectl, Run, Sandbox, eventually, fixtures, tidegate};

/// `tidegate log FLAGS` with the rights of `user`.
#[track_caller]
pub fn log(user: &Kubectl, flags: &str) -> Vec<Value> {
    let mut command = tidegate();
    command.env("KUBECONFIG", user.own_kubeconfig());
    command
        .args(["log", "-o", "json"])
        .args(flags.split_whitespace());
    let output = eventually("the record to begin", || {
        command.run().check(|output| output.succeeded())
    });
    output.json().as_array().unwrap().clone()
}

/// Waits until the log has `count` entries that `is_wanted`, and gives them.
#[track_caller]
pub fn await_entries(
    user: &Kubectl,
    flags: &str,
    count: usize,
    is_wanted: impl Fn(&Value) -> bool,
) -> Vec<Value> {
    eventually(&format!("{count} entries in log {flags}"), || {
        let all = log(user, flags);
        let wanted = Vec::from_iter(all.iter().filter(|entry| is_wanted(entry)).cloned());
        match wanted.len() == count {
            true => Ok(wanted),
            false => Err(json!(all[..all.len().min(60)])),
        }
    })
}

pub fn no_gap(entry: &Value) -> bool {
    entry["type"] != "gap"
}

/// These fields of each entry, oldest first.
fn columns(entries: &[Value], fields: &[&str]) -> Value {
    let row = |entry: &Value| Value::from_iter(fields.iter().map(|field| entry[field].clone()));
    entries.iter().rev().map(row).collect()
}

/// Applies a Deployment as `user`, far more cheaply than kubectl. The error is the denial.
pub fn release(
    sandbox: &Sandbox,
    namespace: &str,
    user: &str,
    name: &str,
    image: &str,
) -> Result<(), String> {
    let mut object = fixtures::deployment(name, image);
    object["metadata"]["annotations"] = json!({"tidegate.io/ticket": format!("CHG {image}")});
    let path = format!(
        "/apis/apps/v1/namespaces/{namespace}/deployments/{name}?fieldManager=test&force=true"
    );
    let request = (sandbox.request(Method::PATCH, &path))
        .header("Content-Type", "application/apply-patch+yaml")
        .header("Impersonate-User", user)
        .header("Impersonate-Group", "system:masters");
    let response = request.body(object.to_string()).send().unwrap();
    match response.status().is_success() {
        true => Ok(()),
        false => Err(response.text().unwrap()),
    }
}
