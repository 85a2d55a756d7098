//! Works out what to do about one key, from the cache and the time alone.

use jiff::Timestamp;

use super::cache::Cache;
use super::key::{Key, Kind};
use super::planner::{Plan, Planner};
use super::settings::Settings;
use super::{app, evaluation, pod, task, version, workload};

/// The key to plan when `key` changes, apart from those whose last plans read it.
pub(crate) fn key_to_plan(key: &Key) -> Option<Key> {
    use Kind::*;
    match (key.kind, key.is_link) {
        (KeptnAppCreationRequest, true) => Some(Key {
            kind: KeptnWorkload,
            ..key.clone()
        }),
        (Pod | KeptnWorkload, _)
        | (KeptnApp | KeptnAppVersion | KeptnWorkloadVersion, false)
        | (KeptnTask | KeptnTaskDefinition | KeptnEvaluation, false) => Some(key.clone()),
        _ => None,
    }
}

/// The plan, and the keys that it was made from.
pub(crate) fn plan(
    key: &Key,
    cache: &Cache,
    settings: &Settings,
    last_error: Option<&str>,
    now: Timestamp,
) -> (Plan, Vec<Key>) {
    let mut planner = Planner {
        view: cache.view(),
        namespace: &key.namespace,
        plan: Plan::default(),
        settings,
        now,
        last_error,
    };
    let step: fn(&mut Planner, &str) -> Option<()> = match (key.kind, key.is_link) {
        (Kind::Pod, false) => pod::reconcile,
        (Kind::Pod, true) => workload::discover,
        (Kind::KeptnWorkload, false) => workload::start_version,
        (Kind::KeptnWorkload, true) => app::discover_app,
        (Kind::KeptnApp, _) => app::start_version,
        (Kind::KeptnAppVersion, _) => version::app,
        (Kind::KeptnWorkloadVersion, _) => version::workload,
        (Kind::KeptnTask, _) => task::run,
        (Kind::KeptnTaskDefinition, _) => task::store_code,
        (Kind::KeptnEvaluation, _) => evaluation::run,
        _ => |_, _| None,
    };
    // A step returns early with `None` when it has nothing more to do.
    step(&mut planner, &key.name);
    (planner.plan, planner.view.into_read())
}
