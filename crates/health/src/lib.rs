//! What a live object's status says about its current spec. Histories, deliveries, promotion and
//! lifecycle checks all ask here. It does no I/O and reads no clock.

mod fields;
mod health;
mod resource;
mod workload;

use serde_json::Value;
use tidegate_api::json::text;

pub use health::Health;
pub use workload::{Pause, RunState, WorkloadStatus};

/// The health of any object that has its `apiVersion` and `kind`. A kind that reports nothing is
/// healthy.
pub fn of(object: &Value) -> Health {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Health::Progressing("being deleted".into());
    }
    let group = text(&object["apiVersion"])
        .rsplit_once('/')
        .map_or("", |(group, _)| group);
    let kind = text(&object["kind"]);
    match WorkloadStatus::of(group, kind, object) {
        Some(status) => status.health,
        None => resource::health(group, kind, object),
    }
}

/// The health of a Rollout that takes its template from `workload`. Its phase describes the
/// previous template until it has observed the workload's generation.
pub fn of_rollout(rollout: &Value, workload: &Value) -> Health {
    let observed = fields::number(&rollout["status"]["workloadObservedGeneration"]);
    if observed < fields::number(&workload["metadata"]["generation"]) {
        return Health::unobserved();
    }
    of(rollout)
}

#[cfg(test)]
mod tests;
