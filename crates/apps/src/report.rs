//! Turns what a reconcile found into the App's status.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::error::SyncError;
use super::plan::{Outcome, SUCCESSFUL, WRITING};
use tidegate_api::json::{items, text};
use tidegate_api::wardn::{AppStatus, HealthStatus, READY, ResourceStatus, SYNC_ERROR, SyncStatus};
use tidegate_api::{ObjectKey, keys};
use tidegate_controller::status::{Finding, set_condition};
use tidegate_delivery::engine::{Item, State};
use tidegate_health::{self as health, Health};

/// For this long after a delivery, a workload that has had no pod yet counts as starting.
const START_TIME: SignedDuration = SignedDuration::from_mins(5);
const MAX_RESOURCES: usize = 1000;

/// One object, and how it compares with the source if that could be rendered.
pub(crate) struct Observed<'a> {
    pub key: &'a ObjectKey,
    pub state: Option<&'a State>,
    pub live: Option<&'a Value>,
}

impl<'a> From<&'a Item> for Observed<'a> {
    fn from(item: &'a Item) -> Self {
        Self {
            key: &item.key,
            state: Some(&item.state),
            live: item.live.as_ref(),
        }
    }
}

/// Sets the resources, the sync status, the health and the URL.
pub(crate) fn describe(status: &mut AppStatus, observed: &[Observed], now: Timestamp) {
    let old = std::mem::take(&mut status.resources);
    let old: HashMap<_, _> = old
        .into_iter()
        .map(|resource| (resource.key(), resource))
        .collect();
    let is_recent = (status.last_sync_at).is_some_and(|at| now.duration_since(at) < START_TIME)
        || (status.operation_state.as_ref()).is_some_and(|operation| operation.reason == WRITING);
    status.resources = Vec::from_iter(observed.iter().map(|object| {
        let has_run = old
            .get(object.key)
            .is_some_and(|old| match old.health_status {
                HealthStatus::Healthy => old.sync_status != SyncStatus::OutOfSync,
                health => health == HealthStatus::Degraded,
            });
        resource(object, is_recent && !has_run)
    }));

    let differs = |object: &Observed| !matches!(object.state, Some(State::Synced | State::Kept));
    status.sync_status = match observed.first().and_then(|object| object.state) {
        None => SyncStatus::Unknown,
        Some(_) if observed.iter().any(differs) => SyncStatus::OutOfSync,
        Some(_) => SyncStatus::Synced,
    };

    // What has not been delivered yet, or has left the source, says nothing of what runs.
    let runs = |object: &Observed| match (object.state, object.live) {
        (Some(State::New | State::Extra | State::Kept), _) => false,
        (Some(State::Changed), Some(live)) => {
            live["metadata"]["annotations"][keys::OWNER].is_string()
        }
        _ => true,
    };
    let running = observed
        .iter()
        .zip(&status.resources)
        .filter(|pair| runs(pair.0));
    let worst = running
        .rev()
        .max_by_key(|(_, resource)| match resource.health_status {
            HealthStatus::Degraded | HealthStatus::Missing => 2,
            HealthStatus::Progressing => 1,
            HealthStatus::Healthy | HealthStatus::Unknown => 0,
        });
    (status.health_status, status.health_reason) = match worst {
        None if observed.is_empty() => (HealthStatus::Unknown, String::new()),
        None => (HealthStatus::Missing, "nothing has been delivered".into()),
        Some((observed, resource)) => match (resource.health_status, observed.live.map(health::of))
        {
            (HealthStatus::Healthy, _) => (HealthStatus::Healthy, String::new()),
            (worst, Some(health)) => (worst, format!("{}: {}", observed.key, health.cause())),
            (_, None) => (
                HealthStatus::Degraded,
                format!("{} is missing", observed.key),
            ),
        },
    };
    let ingresses = observed
        .iter()
        .filter(|object| runs(object) && object.key.kind == "Ingress");
    status.url = (ingresses.filter_map(|ingress| url(ingress.live?)).next()).unwrap_or_default();
}

fn resource(observed: &Observed, is_starting: bool) -> ResourceStatus {
    let health = observed.live.map(health::of);
    let difference = match observed.state {
        None | Some(State::Synced) => "",
        Some(State::New) => "to be created",
        Some(State::Changed) => "changed in the source",
        Some(State::Deleted) => "missing from the cluster",
        Some(State::Drifted(_)) => "changed in the cluster",
        Some(State::Extra) => "left the source",
        Some(State::Kept) => "left the source, and is not pruned",
    };
    ResourceStatus {
        api_version: observed.key.api_version.clone(),
        kind: observed.key.kind.clone(),
        namespace: observed.key.namespace.clone(),
        name: observed.key.name.clone(),
        sync_status: match observed.state {
            None => SyncStatus::Unknown,
            Some(State::Synced | State::Kept) => SyncStatus::Synced,
            Some(_) => SyncStatus::OutOfSync,
        },
        health_status: match &health {
            None => HealthStatus::Missing,
            Some(Health::Healthy | Health::Suspended(_)) => HealthStatus::Healthy,
            Some(Health::Progressing(_)) => HealthStatus::Progressing,
            Some(Health::Unavailable(_)) if is_starting => HealthStatus::Progressing,
            Some(Health::Unavailable(_) | Health::Degraded(_)) => HealthStatus::Degraded,
        },
        message: match difference {
            "" => health.as_ref().map_or("", Health::cause).into(),
            _ => difference.into(),
        },
        diff: Vec::new(),
    }
}

fn url(ingress: &Value) -> Option<String> {
    let rule = &ingress["spec"]["rules"][0];
    let address = &ingress["status"]["loadBalancer"]["ingress"][0];
    let hosts = [&rule["host"], &address["hostname"], &address["ip"]];
    let host = hosts.into_iter().find_map(Value::as_str)?;
    let covers = |name: &Value| {
        let suffix = text(name).strip_prefix('*');
        *name == host || suffix.is_some_and(|suffix| host.ends_with(suffix))
    };
    let is_secure = (items(&ingress["spec"]["tls"]).iter())
        .any(|tls| tls["hosts"].is_null() || items(&tls["hosts"]).iter().any(covers));
    let scheme = if is_secure { "https" } else { "http" };
    let path = text(&rule["http"]["paths"][0]["path"]).trim_end_matches('/');
    Some(format!("{scheme}://{host}{path}"))
}

/// Sets the conditions at the end of a reconcile, which may have left a change waiting or have
/// failed.
pub(crate) fn conclude(
    status: &mut AppStatus,
    result: Result<Option<&Outcome>, &SyncError>,
    generation: Option<i64>,
    now: Timestamp,
) {
    let revision = &status.revision;
    let (is_ready, reason, message) = match (result, status.health_status) {
        (Err(error), _) => (false, error.reason.as_str(), error.message.clone()),
        (Ok(Some(wait)), _) => (false, wait.reason, wait.message.clone()),
        _ if status.sync_status != SyncStatus::Synced => {
            let differing = (status.resources.iter())
                .filter(|resource| resource.sync_status != SyncStatus::Synced);
            let each =
                differing.map(|resource| format!("{} ({})", resource.key(), resource.message));
            (false, "OutOfSync", listed(each))
        }
        (_, HealthStatus::Healthy) if status.rollback.is_some() => {
            let message = format!("stays at {revision} until the source changes");
            (true, "RolledBack", message)
        }
        (_, HealthStatus::Healthy) => (true, SUCCESSFUL, format!("runs {revision}")),
        (_, HealthStatus::Progressing) => (false, "Progressing", status.health_reason.clone()),
        _ => (false, "Degraded", status.health_reason.clone()),
    };
    let error = result.err();
    let findings = [
        (READY, is_ready, reason, message.as_str()),
        error.map_or((SYNC_ERROR, false, "NoError", ""), |error| {
            (
                SYNC_ERROR,
                true,
                error.reason.as_str(),
                error.message.as_str(),
            )
        }),
    ];
    for (type_, holds, reason, message) in findings {
        let finding = Finding {
            type_,
            holds: Some(holds),
            reason,
            message,
        };
        set_condition(&mut status.conditions, &finding, generation, now);
    }
}

/// Says that a delivery is being written.
pub(crate) fn syncing(status: &mut AppStatus, generation: Option<i64>, now: Timestamp) {
    status.sync_status = SyncStatus::Syncing;
    let finding = Finding {
        type_: READY,
        holds: Some(false),
        reason: "Syncing",
        message: "a delivery is being written",
    };
    set_condition(&mut status.conditions, &finding, generation, now);
}

/// Keeps the status of a large App within what the API server stores. Troubled objects stay.
pub(crate) fn trim(status: &mut AppStatus) {
    if status.resources.len() > MAX_RESOURCES {
        status.resources.sort_by_key(|resource| {
            (
                resource.health_status == HealthStatus::Healthy,
                resource.sync_status == SyncStatus::Synced,
            )
        });
        status.resources.truncate(MAX_RESOURCES);
    }
}

/// The first few, and how many more there are.
pub(crate) fn listed(entries: impl Iterator<Item = String>) -> String {
    const MOST: usize = 10;
    let entries = Vec::from_iter(entries);
    match entries.split_at_checked(MOST) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => entries.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn health_with(status: &mut AppStatus, state: &State, available: Option<u32>) -> HealthStatus {
        let live = available.map(|count| {
            json!({"apiVersion": "v1", "kind": "ReplicationController", "spec": {"replicas": 1}, "status": {"availableReplicas": count}})
        });
        let observed = Observed {
            key: &ObjectKey::default(),
            state: Some(state),
            live: live.as_ref(),
        };
        describe(status, &[observed], NOW);
        status.health_status
    }

    #[test]
    fn a_long_list_keeps_its_troubled_objects() {
        let resource = |health_status| ResourceStatus {
            health_status,
            ..ResourceStatus::default()
        };
        let mut status = AppStatus {
            resources: vec![resource(HealthStatus::Healthy); MAX_RESOURCES],
            ..AppStatus::default()
        };
        status.resources.push(resource(HealthStatus::Degraded));
        trim(&mut status);
        assert_eq!(status.resources.len(), MAX_RESOURCES);
        assert_eq!(status.resources[0].health_status, HealthStatus::Degraded);
    }

    #[test]
    fn a_first_start_is_no_outage() {
        let mut status = AppStatus {
            last_sync_at: Some(NOW),
            ..AppStatus::default()
        };
        for (state, available, wanted) in [
            (State::New, None, HealthStatus::Missing),
            // It is there, and has yet to be taken over.
            (State::Changed, Some(1), HealthStatus::Missing),
            (State::Synced, Some(0), HealthStatus::Progressing),
            (State::Synced, Some(1), HealthStatus::Healthy),
            (State::Synced, Some(0), HealthStatus::Degraded),
            (State::Synced, Some(0), HealthStatus::Degraded),
            (State::Deleted, None, HealthStatus::Degraded),
        ] {
            assert_eq!(health_with(&mut status, &state, available), wanted);
        }
        status.last_sync_at = Some(NOW - START_TIME);
        let late = health_with(&mut status, &State::Synced, Some(0));
        assert_eq!(late, HealthStatus::Degraded);
    }
}
