//! The controller, and gates that read what it writes.

mod calendars;
mod evidence;
mod history;
mod http_checks;
mod metrics;
mod outage;
mod overrides;
mod releases;
mod rollback;
mod soak;
mod status;
mod teams;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::fixtures::object;
use crate::support::{Kubectl, Run, Tenant, eventually};

/// So many seconds from now, in whole seconds.
fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + seconds).unwrap()
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

/// Waits until `holds` is true of the object, and returns it.
#[track_caller]
fn await_object(kubectl: &Kubectl, target: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(target, || {
        let object = kubectl.find(target);
        if holds(&object) {
            Ok(object)
        } else {
            Err(object)
        }
    })
}

/// Waits until `holds` is true of a history's newest release, and returns them all.
#[track_caller]
fn await_releases(kubectl: &Kubectl, name: &str, holds: impl Fn(&Value) -> bool) -> Vec<Value> {
    let target = format!("releasehistory/{name}");
    let history = await_object(kubectl, &target, |it| holds(&it["spec"]["releases"][0]));
    history["spec"]["releases"].as_array().unwrap().clone()
}

#[track_caller]
fn await_healthy(kubectl: &Kubectl, name: &str, image: &str) -> Vec<Value> {
    await_releases(kubectl, name, |it| {
        it["images"][0] == image && it["healthySince"].is_string() && it["outcome"].is_null()
    })
}

/// Deploys, and waits until the history has the release as healthy.
#[track_caller]
fn release(tenant: &Tenant, name: &str, image: &str) -> Vec<Value> {
    tenant
        .apply(&crate::support::fixtures::deployment(name, image))
        .ok();
    await_healthy(tenant, &format!("deployment-{name}"), image)
}

/// Edits a history as the cluster's administrator, in place of waiting.
#[track_caller]
fn backdate(kubectl: &Kubectl, name: &str, field: &str, ago: SignedDuration) -> Timestamp {
    let at = in_seconds(-ago.as_secs());
    let patch = json!([{"op": "replace", "path": format!("/spec/{field}"), "value": at}]);
    let mut command = kubectl.command(&format!("patch releasehistory/{name} --type=json --patch"));
    command.arg(patch.to_string()).run().ok();
    at
}

/// One text field of each release, newest first.
fn column<'a>(releases: &'a [Value], field: &str) -> Vec<&'a str> {
    releases
        .iter()
        .map(|it| it[field].as_str().unwrap_or_default())
        .collect()
}

/// Waits for an Event about the object `name`, and returns its note.
#[track_caller]
fn await_event(kubectl: &Kubectl, name: &str, reason: &str) -> String {
    let events = format!("events --field-selector=involvedObject.name={name},reason={reason}");
    let event = eventually(&events, || kubectl.list(&events).pop().ok_or("none"));
    event["message"].as_str().unwrap().to_owned()
}

/// Passes while the query gives less than 1.
fn metric_check(name: &str, url: &str, query: &str) -> Value {
    let spec = json!({
        "prometheusURL": url, "query": query, "interval": "1s",
        "threshold": {"value": 1, "operator": "lt"},
    });
    object("kardinal.io/v1alpha1", "MetricCheck", name, spec)
}

fn gate_override(name: &str, expires: Timestamp) -> Value {
    let spec = json!({"reason": "checkout is down", "expiresAt": expires});
    object("tidegate.io/v1alpha1", "GateOverride", name, spec)
}
