//! An app in one environment: what runs there, and what holds the next release.

use serde_json::{Value as Json, json};

use super::capped;
use super::forecast::Outlook;
use super::grouping::{Cell, Workload};

/// Shows up to `limit` each of its workloads and flows. Only these cost an evaluation.
pub fn show(environment: &str, cell: &Cell, outlook: &Outlook, limit: usize) -> Json {
    json!({
        "environment": environment,
        "workloads": capped(&cell.workloads, limit, |it| workload(it, outlook)),
        "flows": capped(&cell.flows, limit, |it| json!(**it)),
    })
}

fn workload(workload: &Workload, outlook: &Outlook) -> Json {
    let (release, (tone, state)) = (workload.release, workload.health());
    let is_soaking = state == "Healthy";
    let exists = workload.history.deleted_at.is_none();
    json!({
        "namespace": workload.namespace,
        "kind": workload.history.workload.kind,
        "name": workload.history.workload.name,
        "version": release.version,
        "tone": tone,
        "state": state,
        "message": release.message,
        "soakMinutes": is_soaking.then(|| outlook.soak_minutes(workload)),
        "ahead": workload.ahead.map(|(from, it)| json!({"from": from, "version": it.version})),
        "next": exists.then(|| outlook.verdict(workload)),
    })
}
