//! From pods to a KeptnWorkload and its version.

use serde_json::json;

use super::key::{Key, Kind};
use super::objects::{Pod, PodOwner};
use super::planner::{self, Planner, Write, owned_by};
use tidegate_api::keptn::pod::{APP_TYPE, SINGLE_SERVICE, WORKLOAD};
use tidegate_api::keptn::*;

/// On the first run of a workload's version: the definitions that it named before they existed.
pub(crate) const AWAITED_TASKS: &str = "tidegate.io/awaited-tasks";

pub(crate) const TASK_PHASES: [Phase; 2] = [Phase::PreTasks, Phase::PostTasks];

/// How many templates a version remembers as having passed.
const MAX_PASSED_TEMPLATES: usize = 10;
/// Stands for a template that passed before hashes were kept.
const UNKNOWN_TEMPLATE: &str = "unknown";

pub(crate) fn version_of<'a>(planner: &Planner<'a>, pod: &Pod) -> Option<&'a KeptnWorkloadVersion> {
    planner.get(Kind::KeptnWorkloadVersion, &pod.member.version_name())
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
    pods.retain(|pod| pod.is_handled);
    pods.sort_by_key(|pod| pod.created);
    pods.dedup_by_key(|pod| (&pod.member, &pod.template, pod.is_gated));
    pods.retain(|pod| is_current(planner, pod));

    // Two Deployments may share a workload's name. Each version gets its turn, and none flips back.
    let waits = |pod: &&&Pod| {
        let is_free = |version: &KeptnWorkloadVersion| match &version.status {
            Some(progress) if progress.has_started() => {
                progress.status.is_final()
                    && progress.is_released()
                    && !version.has_passed(&pod.member.spec.template_hash)
            }
            _ => true,
        };
        pod.is_gated && version_of(planner, pod).is_none_or(is_free)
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
pub(crate) fn is_current(planner: &Planner, pod: &Pod) -> bool {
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
        None => create_version(planner, workload, None),
        Some(old) if is_of_other_template(planner, old, workload) => {
            let key = Key::object(kind, planner.namespace, &version_name);
            (planner.plan.writes).push(Write::Delete(key, old.metadata.uid.clone()));
            create_version(planner, workload, Some(old));
        }
        Some(old) if old.spec.workload == workload.spec || lacks_only_hash(old, workload) => {}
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

/// Whether the workload has another template than the one that its version was run for.
fn is_of_other_template(
    planner: &Planner,
    version: &KeptnWorkloadVersion,
    workload: &KeptnWorkload,
) -> bool {
    let (old, new) = (
        &version.spec.workload.template_hash,
        &workload.spec.template_hash,
    );
    if new.is_empty() || old == new {
        return false;
    }
    // A version with no hash on record takes this one, unless the mutator has found that it differs.
    let is_held = |pod: &&Pod| pod.is_gated && pod.member.spec.template_hash == *new;
    let pods = || planner.linked::<Pod>(Kind::Pod, &version.spec.workload_name);
    let has_ended = (version.status.as_ref()).is_some_and(|progress| progress.status.is_final());
    let may_differ = may_differ(planner, version, &workload.spec.resource_reference);
    !old.is_empty()
        || (may_differ && (version.is_released() || has_ended) && pods().iter().any(is_held))
}

/// Whether `reference` may have another template than a version with no hash on record was run for.
fn may_differ(
    planner: &Planner,
    version: &KeptnWorkloadVersion,
    reference: &ResourceReference,
) -> bool {
    *reference != version.spec.workload.resource_reference
        || set(planner, reference).is_some_and(|set| set.is_updating)
}

/// Whether the pod's template has passed the checks of its version.
pub(crate) fn has_passed(planner: &Planner, pod: &Pod) -> bool {
    let spec = &pod.member.spec;
    version_of(planner, pod).is_some_and(|version| {
        version.has_passed(&spec.template_hash)
            || (version.spec.workload.template_hash.is_empty()
                && version.is_released()
                && is_current(planner, pod)
                && !may_differ(planner, version, &spec.resource_reference))
    })
}

/// Whether a finished version lacks only the hash, and can do without. A DaemonSet's cannot, since
/// nothing else shows that its template has changed.
fn lacks_only_hash(version: &KeptnWorkloadVersion, workload: &KeptnWorkload) -> bool {
    let unhashed = KeptnWorkloadSpec {
        template_hash: String::new(),
        ..workload.spec.clone()
    };
    version.spec.workload == unhashed
        && unhashed.resource_reference.kind != "DaemonSet"
        && (version.status.as_ref()).is_some_and(|progress| progress.status.is_final())
}

/// `replaced` is the run of the same version for an earlier template.
fn create_version(
    planner: &mut Planner,
    workload: &KeptnWorkload,
    replaced: Option<&KeptnWorkloadVersion>,
) {
    let (name, version) = (planner::name(&workload.metadata), &workload.spec.version);
    let spec = KeptnWorkloadVersionSpec {
        workload: workload.spec.clone(),
        workload_name: name.into(),
        previous_version: previous(workload.status.as_ref(), version),
        trace_id: Strings::new(),
    };
    let mut metadata = json!({
        "name": names::workload_version(name, version),
        "ownerReferences": owned_by(Kind::KeptnWorkload, &workload.metadata),
    });
    let is_retry = replaced.is_none()
        && (workload.status.as_ref()).is_some_and(|status| status.current_version == *version);
    let awaited = awaited_tasks(planner, &workload.spec.checks);
    if !is_retry && !awaited.is_empty() {
        metadata["annotations"][AWAITED_TASKS] = awaited.into();
    }
    let passed = replaced.map(passed_templates).unwrap_or_default();
    if !passed.is_empty() {
        metadata["annotations"][PASSED_TEMPLATES] = passed.into();
    }
    planner.create(Kind::KeptnWorkloadVersion, metadata, &spec);
}

/// The value of [`PASSED_TEMPLATES`] for the run after `version`, so that no rollback is held.
fn passed_templates(version: &KeptnWorkloadVersion) -> String {
    let mut hashes = Vec::from_iter(version.passed_templates());
    if version.is_released() {
        let own = match version.spec.workload.template_hash.as_str() {
            "" => UNKNOWN_TEMPLATE,
            hash => hash,
        };
        hashes.retain(|hash| *hash != own);
        hashes.push(own);
    }
    hashes[hashes.len().saturating_sub(MAX_PASSED_TEMPLATES)..].join(",")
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
