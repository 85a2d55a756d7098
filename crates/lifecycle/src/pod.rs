//! What the controller does to one pod: frees it, replaces it, or flags it.

use std::time::Duration;

use kube::api::ObjectMeta;
use serde_json::json;

use super::key::{Key, Kind};
use super::notice::{Notice, Subject, Verb};
use super::objects::Pod;
use super::planner::{Planner, Write, created};
use super::workload;
use tidegate_api::keptn::pod::{CHECKS_SKIPPED, GATE, GATE_REMOVED};
use tidegate_api::keptn::*;

/// A pod can be seen before its StatefulSet's status shows its template.
const STATUS_LAG: Duration = Duration::from_secs(3);

pub(crate) fn reconcile(planner: &mut Planner, name: &str) -> Option<()> {
    let pod = planner.get::<Pod>(Kind::Pod, name)?;
    let key = Key::object(Kind::Pod, planner.namespace, name);
    if !pod.is_gated {
        return flag(planner, key, pod);
    }
    if !workload::has_passed(planner, pod) {
        return replace(planner, key, pod);
    }
    let patch = json!({
        // A StatefulSet gives a pod of another version the same name.
        "metadata": {"uid": pod.uid, "annotations": {GATE_REMOVED: "true"}},
        "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]},
    });
    planner.plan.writes.push(Write::Patch(key, patch));
    Some(())
}

/// Deletes a held pod whose StatefulSet has gone on to another template. The StatefulSet would wait
/// for that pod to be ready first, which it never will be.
fn replace(planner: &mut Planner, key: Key, pod: &Pod) -> Option<()> {
    let reference = &pod.member.spec.resource_reference;
    let set = workload::set(planner, reference).filter(|_| reference.kind == "StatefulSet")?;
    let ordinal: u64 = key.name.rsplit_once('-')?.1.parse().ok()?;
    // Below the partition it would come back as it is.
    let is_outdated = !workload::is_current(planner, pod) && ordinal >= set.first_updated;
    (is_outdated && planner.has_passed(STATUS_LAG, pod.created?)).then_some(())?;
    (planner.plan.writes).push(Write::Delete(key, Some(pod.uid.clone())));
    Some(())
}

/// Marks a pod that the mutator never saw, if it would have held it.
fn flag(planner: &mut Planner, key: Key, pod: &Pod) -> Option<()> {
    (!pod.is_handled && !pod.is_flagged && planner.own_namespace()?.is_enabled).then_some(())?;
    // A pod that is older than its workload's first run may be older than the lifecycle.
    let first = planner.get::<KeptnWorkload>(Kind::KeptnWorkload, &pod.member.workload)?;
    (pod.created? >= created(&first.metadata) && workload::is_current(planner, pod))
        .then_some(())?;
    let set = workload::set(planner, &pod.member.spec.resource_reference)?;
    let has_passed = workload::version_of(planner, pod).is_some_and(|version| {
        let is_unhashed = version.spec.workload.template_hash.is_empty();
        version.has_passed(if is_unhashed { "" } else { &set.template_hash })
    });
    (!has_passed).then_some(())?;

    let metadata = ObjectMeta {
        name: Some(key.name.clone()),
        uid: Some(pod.uid.clone()),
        ..ObjectMeta::default()
    };
    let subject = Subject {
        kind: Kind::Pod,
        metadata: &metadata,
        version: &pod.member.spec.version,
    };
    let detail =
        "the pod started without its pre-deployment checks, as the mutator did not hold it";
    subject.emit_event(
        planner,
        Notice::reconcile("Pod", Verb::Failed, detail.into()),
    );
    let patch = json!({"metadata": {"uid": pod.uid, "annotations": {CHECKS_SKIPPED: "true"}}});
    planner.plan.writes.push(Write::Patch(key, patch));
    Some(())
}

/// Whether any pod of the version's own template has skipped its checks.
pub(crate) fn has_skipped_checks(planner: &Planner, version: &KeptnWorkloadVersionSpec) -> bool {
    let pods = planner.linked::<Pod>(Kind::Pod, &version.workload_name);
    pods.into_iter().any(|pod| {
        let spec = &pod.member.spec;
        pod.is_flagged
            && spec.version == version.workload.version
            && spec.resource_reference == version.workload.resource_reference
            && workload::is_current(planner, pod)
    })
}
