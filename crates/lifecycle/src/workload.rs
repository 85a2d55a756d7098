//! From pods to a KeptnWorkload and its version, and back to the pods' scheduling gate.

use serde_json::json;

use super::key::{Key, Kind};
use super::objects::{Pod, PodOwner};
use super::planner::{Planner, Write, owned_by};
use tidegate_api::keptn::pod::{APP_TYPE, GATE, GATE_REMOVED, SINGLE_SERVICE, WORKLOAD};
use tidegate_api::keptn::*;

/// On the first run of a workload's version: the definitions that it named before they existed.
pub(crate) const AWAITED_TASKS: &str = "tidegate.io/awaited-tasks";

pub(crate) const TASK_PHASES: [Phase; 2] = [Phase::PreTasks, Phase::PostTasks];

/// Removes a pod's scheduling gate once its version's pre-deployment checks have passed.
pub(crate) fn ungate_pod(planner: &mut Planner, name: &str) -> Option<()> {
    let pod = planner
        .get::<Pod>(Kind::Pod, name)
        .filter(|pod| pod.is_gated)?;
    progress(planner, &pod.member.version_name()).filter(|progress| progress.is_released())?;
    let patch = json!({
        // A StatefulSet gives a pod of another version the same name.
        "metadata": {"uid": pod.uid, "annotations": {GATE_REMOVED: "true"}},
        "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]},
    });
    let key = Key::object(Kind::Pod, planner.namespace, name);
    planner.plan.writes.push(Write::Patch(key, patch));
    Some(())
}

pub(crate) fn progress<'a>(planner: &Planner<'a>, version: &str) -> Option<&'a Progress> {
    planner
        .get::<KeptnWorkloadVersion>(Kind::KeptnWorkloadVersion, version)?
        .status
        .as_ref()
}

/// Makes the KeptnWorkload say what the pods of the newest template do.
pub(crate) fn discover(planner: &mut Planner, name: &str) -> Option<()> {
    let existing = planner.get::<KeptnWorkload>(Kind::KeptnWorkload, name);
    let mut pods = planner.linked::<Pod>(Kind::Pod, name);
    pods.sort_by_key(|pod| pod.created);
    pods.dedup_by_key(|pod| (&pod.member, &pod.template, pod.is_gated));
    pods.retain(|pod| is_current(planner, pod));

    // Two Deployments may share a workload's name. Each version gets its turn, and none flips back.
    let waits = |pod: &&&Pod| {
        pod.is_gated
            && !progress(planner, &pod.member.version_name()).is_some_and(Progress::has_started)
    };
    let is_known = |pod: &&&Pod| existing.is_some_and(|workload| workload.spec == pod.member.spec);
    let pod = pods
        .iter()
        .find(waits)
        .or_else(|| pods.iter().find(is_known))
        .or(pods.last())?;

    let (spec, set) = (&pod.member.spec, &pod.member.spec.resource_reference);
    let mut metadata = json!({
        "name": name,
        "annotations": {WORKLOAD: pod.member.declared_name},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": set.kind, "name": set.name, "uid": set.uid, "controller": true}],
    });
    if pod.member.single_service {
        metadata["annotations"][APP_TYPE] = SINGLE_SERVICE.into();
    }
    match existing {
        // Pods that already run are no reason to run their checks.
        None if !pod.is_gated => {}
        None => planner.create(Kind::KeptnWorkload, metadata, spec),
        Some(old) if old.spec == *spec => {}
        Some(old) => planner.replace_spec(
            Kind::KeptnWorkload,
            &old.metadata,
            metadata,
            json!(old.spec),
            json!(spec),
        ),
    }
    Some(())
}

/// A pod of an older template says nothing of what is being released, however new the pod is.
fn is_current(planner: &Planner, pod: &Pod) -> bool {
    let set = set(planner, &pod.member.spec.resource_reference);
    set.is_some_and(|set| {
        is_newest(planner, set) && (set.template == pod.template || set.template.is_empty())
    })
}

pub(crate) fn set<'a>(
    planner: &Planner<'a>,
    reference: &ResourceReference,
) -> Option<&'a PodOwner> {
    let set = planner.get::<PodOwner>(Kind::named(&reference.kind)?, &reference.name)?;
    (set.uid == reference.uid).then_some(set)
}

fn is_newest(planner: &Planner, set: &PodOwner) -> bool {
    let siblings = set
        .owner
        .iter()
        .flat_map(|owner| planner.linked::<PodOwner>(Kind::ReplicaSet, &owner.uid));
    siblings
        .map(|sibling| sibling.revision)
        .all(|revision| revision <= set.revision)
}

/// Whether the version's pods are all available.
pub(crate) fn is_deployed(planner: &Planner, version: &KeptnWorkloadVersionSpec) -> bool {
    let Some(found) = set(planner, &version.workload.resource_reference) else {
        return false;
    };
    match &found.owner {
        Some(owner) if owner.kind == "Rollout" => {
            is_newest(planner, found)
                && set(planner, owner).is_some_and(|rollout| rollout.is_deployed)
        }
        _ if found.template.is_empty() => found.is_deployed,
        // A StatefulSet or DaemonSet may have gone on to the next version.
        _ => {
            let is_its = |pod: &&Pod| {
                pod.template == found.template
                    && pod.member.spec.version == version.workload.version
            };
            found.is_deployed
                && planner
                    .linked::<Pod>(Kind::Pod, &version.workload_name)
                    .iter()
                    .any(is_its)
        }
    }
}

/// Gives the KeptnWorkload's version its KeptnWorkloadVersion.
pub(crate) fn start_version(planner: &mut Planner, name: &str) -> Option<()> {
    let kind = Kind::KeptnWorkloadVersion;
    let workload = planner.get::<KeptnWorkload>(Kind::KeptnWorkload, name)?;
    let version = &workload.spec.version;
    let version_name = names::workload_version(name, version);
    match planner.get::<KeptnWorkloadVersion>(kind, &version_name) {
        None => {
            let spec = KeptnWorkloadVersionSpec {
                workload: workload.spec.clone(),
                workload_name: name.into(),
                previous_version: previous(workload.status.as_ref(), version),
                trace_id: Strings::new(),
            };
            let owners = owned_by(Kind::KeptnWorkload, &workload.metadata);
            let mut metadata = json!({"name": version_name, "ownerReferences": owners});
            let is_retry =
                (workload.status.as_ref()).is_some_and(|status| status.current_version == *version);
            let awaited = awaited_tasks(planner, &workload.spec.checks);
            if !is_retry && !awaited.is_empty() {
                metadata["annotations"][AWAITED_TASKS] = awaited.into();
            }
            planner.create(kind, metadata, &spec);
        }
        Some(old) if old.spec.workload == workload.spec => {}
        Some(old) => planner.replace_spec(
            kind,
            &old.metadata,
            json!({}),
            json!(old.spec.workload),
            json!(workload.spec),
        ),
    }
    let status = CurrentVersion {
        current_version: version.clone(),
    };
    planner.set_status(
        Kind::KeptnWorkload,
        &workload.metadata,
        workload.status.as_ref(),
        &status,
    );
    Some(())
}

/// The value of [`AWAITED_TASKS`] for a version with these checks. Empty if none is missing.
fn awaited_tasks(planner: &Planner, checks: &Checks) -> String {
    let is_missing = |name: &&str| {
        (planner.resolve::<KeptnTaskDefinition>(Kind::KeptnTaskDefinition, name)).is_none()
    };
    let named = TASK_PHASES.iter().flat_map(|&phase| checks.of(phase));
    Vec::from_iter(named.map(String::as_str).filter(is_missing)).join(",")
}

pub(crate) fn previous(status: Option<&CurrentVersion>, version: &str) -> String {
    (status
        .map(|status| status.current_version.clone())
        .filter(|current| current != version))
    .unwrap_or_default()
}
