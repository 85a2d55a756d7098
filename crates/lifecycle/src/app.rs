//! From workloads to a KeptnApp, and from there to its version.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::json;

use super::key::{Key, Kind};
use super::objects::AppVersion;
use super::planner::{self, Planner, Write, created, owned_by};
use super::{phases, version, workload};
use tidegate_api::keptn::pod::{APP_TYPE, WORKLOAD};
use tidegate_api::keptn::*;

/// Marks a KeptnApp as discovered. One without it is its author's, and is never written.
const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "keptn");

/// Lists an app's workloads in its KeptnApp, once those of one release have had time to arrive.
pub(crate) fn discover_app(planner: &mut Planner, name: &str) -> Option<()> {
    let request_kind = Kind::KeptnAppCreationRequest;
    let app = planner.get::<KeptnApp>(Kind::KeptnApp, name);
    let requests = planner.linked::<KeptnAppCreationRequest>(request_kind, name);
    let workloads = planner.linked::<KeptnWorkload>(Kind::KeptnWorkload, name);
    let is_ours = |app: &KeptnApp| {
        app.labels()
            .get(MANAGED_BY.0)
            .is_some_and(|manager| manager == MANAGED_BY.1)
    };

    if app.is_none_or(is_ours) {
        let listed = app.iter().flat_map(|app| &app.spec.workloads);
        let listed: BTreeMap<_, _> = listed
            .map(|entry| (names::workload(name, &entry.name), &entry.version))
            .collect();
        // A workload that went, or an app that was deleted, is no release.
        let is_new_release =
            |workload: &&KeptnWorkload| match listed.get(planner::name(&workload.metadata)) {
                Some(&version) => *version != workload.spec.version,
                None => {
                    let version = names::workload_version(
                        planner::name(&workload.metadata),
                        &workload.spec.version,
                    );
                    !workload::progress(planner, &version).is_some_and(Progress::has_started)
                }
            };
        if requests.is_empty() && !workloads.iter().any(is_new_release) {
            return None;
        }
        let is_single = |annotations: &Strings| annotations.contains_key(APP_TYPE);
        let at_once = requests
            .iter()
            .any(|request| is_single(request.annotations()))
            || matches!(workloads[..], [only] if is_single(only.annotations()));
        if !at_once {
            let Some(request) = requests.first() else {
                let spec = KeptnAppCreationRequestSpec {
                    app_name: name.into(),
                };
                planner.create(request_kind, json!({"name": name}), &spec);
                return None;
            };
            planner
                .has_passed(
                    planner.config().app_discovery_timeout(),
                    created(&request.metadata),
                )
                .then_some(())?;
        }
        write_app(planner, name, app, &workloads);
    }
    for request in requests {
        let key = Key::object(
            request_kind,
            planner.namespace,
            planner::name(&request.metadata),
        );
        planner.plan.writes.push(Write::Delete(key, request.uid()));
    }
    Some(())
}

fn write_app(
    planner: &mut Planner,
    name: &str,
    old: Option<&KeptnApp>,
    workloads: &[&KeptnWorkload],
) {
    let version = match workloads {
        [] => return,
        [only] => only.spec.version.clone(),
        _ => {
            let each = workloads
                .iter()
                .map(|workload| format!("{}-{}", workload.name_any(), workload.spec.version));
            names::sha256(&each.collect::<String>())[..10].to_owned()
        }
    };
    let reference = |workload: &&KeptnWorkload| WorkloadRef {
        name: short_name(workload),
        version: workload.spec.version.clone(),
    };
    let mut references: Vec<_> = workloads.iter().map(reference).collect();
    let Some(old) = old else {
        let metadata = json!({"name": name, "labels": {MANAGED_BY.0: MANAGED_BY.1}});
        return planner.create(
            Kind::KeptnApp,
            metadata,
            &json!({"version": version, "workloads": references}),
        );
    };
    let places: BTreeMap<_, _> = old
        .spec
        .workloads
        .iter()
        .map(|entry| &entry.name)
        .zip(0..)
        .collect();
    references.sort_by_key(|entry| places.get(&entry.name).copied().unwrap_or(usize::MAX));
    if references != old.spec.workloads {
        let spec = json!({"version": version, "workloads": references});
        planner.replace_spec(Kind::KeptnApp, &old.metadata, json!({}), json!({}), spec);
    }
}

/// A workload's name without its app's. Only a name that had to be cut does not show it.
fn short_name(workload: &KeptnWorkload) -> String {
    let (app, full) = (&workload.spec.app, planner::name(&workload.metadata));
    let declared = workload.annotations().get(WORKLOAD).map(String::as_str);
    (full
        .strip_prefix(app)
        .and_then(|rest| rest.strip_prefix('-'))
        .or(declared))
    .unwrap_or(full)
    .into()
}

/// Gives this generation of a KeptnApp its KeptnAppVersion, and retires earlier revisions.
pub(crate) fn start_version(planner: &mut Planner, name: &str) -> Option<()> {
    let kind = Kind::KeptnAppVersion;
    let app = planner.get::<KeptnApp>(Kind::KeptnApp, name)?;
    let version_name = app.version_name();
    let versions = planner.linked::<AppVersion>(kind, name);
    let (current, earlier): (Vec<_>, Vec<_>) =
        (versions.into_iter().map(|version| &version.object))
            .partition(|version| planner::name(&version.metadata) == version_name);

    if current.is_empty() {
        let context = planner.get::<KeptnAppContext>(Kind::KeptnAppContext, name);
        let mut context = context.map(|found| found.spec.clone()).unwrap_or_default();
        context.checks =
            Checks::collect(|phase| [app.spec.checks.of(phase), context.checks.of(phase)].concat());
        let traceparent = app.annotations().get_key_value(version::TRACEPARENT);
        let spec = KeptnAppVersionSpec {
            app_name: name.into(),
            version: app.spec.version.clone(),
            revision: app.spec.revision,
            workloads: app.spec.workloads.clone(),
            previous_version: workload::previous(app.status.as_ref(), &app.spec.version),
            trace_id: traceparent
                .map(|(key, value)| (key.clone(), value.clone()))
                .into_iter()
                .collect(),
            context,
        };
        let owners = owned_by(Kind::KeptnApp, &app.metadata);
        planner.create(
            kind,
            json!({"name": version_name, "ownerReferences": owners}),
            &spec,
        );
    }
    for old in earlier
        .into_iter()
        .filter(|old| old.spec.version == app.spec.version)
    {
        let mut progress = old.status.clone().unwrap_or_default();
        if progress.status != State::Deprecated {
            phases::deprecate(&mut progress);
            let detail = format!("{version_name} has taken its place");
            version::set_ready_condition(
                planner,
                &old.metadata,
                &mut progress,
                "Deprecated",
                &detail,
            );
            planner.set_status(kind, &old.metadata, old.status.as_ref(), &progress);
        }
    }
    let status = CurrentVersion {
        current_version: app.spec.version.clone(),
    };
    planner.set_status(Kind::KeptnApp, &app.metadata, app.status.as_ref(), &status);
    Some(())
}
