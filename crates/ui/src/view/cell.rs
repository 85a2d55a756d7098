//! An app in one environment: what runs there, and what holds the next release.

use serde_json::{Value as Json, json};

use super::filter::truncated;
use super::forecast::Forecast;
use super::grouping::{Cell, Workload};

/// Shows up to `limit` each of its workloads and flows. Only these cost an evaluation.
pub(super) fn show(environment: &str, cell: &Cell, forecast: &Forecast, limit: usize) -> Json {
    json!({
        "environment": environment,
        "workloads": truncated(&cell.workloads, limit, |entry| workload(entry, forecast)),
        "flows": truncated(&cell.flows, limit, |flow| json!(**flow)),
    })
}

fn workload(workload: &Workload, forecast: &Forecast) -> Json {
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
        "soakMinutes": is_soaking.then(|| forecast.soak_minutes(workload)),
        "ahead": workload.ahead.map(|(from, record)| json!({"from": from, "version": record.version})),
        "next": exists.then(|| forecast.verdict(workload)),
    })
}
