//! How a task stands to the release that it checks, which decides the gates that its Job meets.
//!
//! Teams write tasks, their owners and their definitions. So this rests on what only the controller
//! and the API server write: versions, histories, statuses and times of creation.

use jiff::Timestamp;
use kube::ResourceExt;

use super::key::Kind;
use super::objects::{AppVersion, PodOwner};
use super::planner::{Planner, created, name, uid};
use super::releases::Releases;
use super::workload::{self, AWAITED_TASKS, TASK_PHASES};
use tidegate_api::keptn::*;

/// The value of [`TASK_ORIGIN`] for the Job that runs `definitions`. `None` unless a version that
/// is under way asks for the task.
pub(crate) fn of(
    planner: &Planner,
    task: &KeptnTask,
    definitions: &[&KeptnTaskDefinition],
) -> Option<&'static str> {
    let owner = (task.owner_references().iter()).find(|owner| owner.controller == Some(true))?;
    let wanted = &task.spec.task_definition;
    let asks = |checks: &Checks| {
        TASK_PHASES
            .iter()
            .any(|&phase| checks.of(phase).contains(wanted))
    };
    let is_running = |progress: &Option<Progress>| {
        (progress.as_ref()).is_none_or(|progress| !progress.status.is_final())
    };
    let predates = |releases: &Releases, definition: &KeptnTaskDefinition| {
        changed_at(definition).is_some_and(|at| Some(at) <= releases.admitted_at)
    };
    let is_of_release = match Kind::named(&owner.kind)? {
        kind @ Kind::KeptnWorkloadVersion => {
            let version = planner.get::<KeptnWorkloadVersion>(kind, &owner.name)?;
            let is_owner = uid(&version.metadata) == owner.uid && is_running(&version.status);
            (is_owner && asks(&version.spec.workload.checks)).then_some(())?;
            // A Deployment's annotations, or a pod's, can name a task with no release.
            let set = workload::set(planner, &version.spec.workload.resource_reference);
            let is_in_template = set.is_some_and(|set| asks(&set.checks));
            let all = planner.linked::<KeptnWorkloadVersion>(kind, &version.spec.workload_name);
            releases(planner, version).is_some_and(|releases| {
                let was_asked = |other: &&KeptnWorkloadVersion| {
                    releases.was_under_way(created(&other.metadata))
                        && asks(&other.spec.workload.checks)
                };
                (is_in_template || all.iter().any(was_asked))
                    && (definitions.iter()).all(|definition| {
                        predates(releases, definition) || is_awaited(version, releases, definition)
                    })
            })
        }
        kind @ Kind::KeptnAppVersion => {
            let AppVersion { object, members } = planner.get::<AppVersion>(kind, &owner.name)?;
            let is_owner = uid(&object.metadata) == owner.uid && is_running(&object.status);
            let is_asked = |version: &KeptnAppVersion| {
                let context = &version.spec.context;
                asks(&context.checks) || context.promotion_tasks.contains(wanted)
            };
            // Anyone can write a KeptnApp. One that lists nothing which exists is no release.
            let members = members.iter().filter_map(|member| {
                planner.get::<KeptnWorkloadVersion>(Kind::KeptnWorkloadVersion, member)
            });
            let members = Vec::from_iter(members);
            (is_owner && is_asked(object) && !members.is_empty()).then_some(())?;
            // A version that starts after the rollout may have other tasks than the release had.
            // A rollback passes closed gates, so it brings only tasks that an admitted release had.
            let versions = planner.linked::<AppVersion>(kind, &object.spec.app_name);
            let mut all = (members.into_iter()).filter_map(|member| releases(planner, member));
            all.any(|releases| {
                let was_asked = |version: &KeptnAppVersion| {
                    releases.was_under_way(created(&version.metadata)) && is_asked(version)
                };
                (was_asked(object)
                    || releases.is_rollback
                        && versions.iter().any(|other| was_asked(&other.object)))
                    && (definitions.iter()).all(|definition| predates(releases, definition))
            })
        }
        _ => return None,
    };
    Some(if is_of_release {
        OF_RELEASE
    } else {
        AFTER_RELEASE
    })
}

/// Whether the release has waited for this definition from its start, and it is still as created.
fn is_awaited(
    version: &KeptnWorkloadVersion,
    releases: &Releases,
    definition: &KeptnTaskDefinition,
) -> bool {
    let awaited = version.annotations().get(AWAITED_TASKS);
    let mut awaited = awaited.into_iter().flat_map(|list| list.split(','));
    !is_edited(definition)
        && !releases.is_rollback
        && releases.was_under_way(created(&version.metadata))
        && awaited.any(|awaited| awaited == name(&definition.metadata))
}

pub(crate) fn is_edited(definition: &KeptnTaskDefinition) -> bool {
    definition.metadata.generation > Some(1)
}

/// Since when the definition has had its spec. `None` while an edit has yet to be recorded.
fn changed_at(definition: &KeptnTaskDefinition) -> Option<Timestamp> {
    if !is_edited(definition) {
        return Some(created(&definition.metadata));
    }
    let status = definition.status.as_ref()?;
    (status.changed_at).filter(|_| status.observed_generation == definition.metadata.generation)
}

fn releases<'a>(planner: &Planner<'a>, version: &KeptnWorkloadVersion) -> Option<&'a Releases> {
    let set = workload::set(planner, &version.spec.workload.resource_reference)?;
    let top: &PodOwner = match &set.owner {
        Some(owner) if owner.kind == "Rollout" => workload::set(planner, owner)?,
        _ => set,
    };
    planner.linked(Kind::ReleaseHistory, &top.history).pop()
}
