//! Reduces live objects to the little that a history needs, and joins those that share one.

use jiff::Timestamp;

use super::plan::{Observation, Shape, Template};
use tidegate_api::tidegate::{HISTORY_LENGTH, WorkloadRef};
use tidegate_api::{keptn, keys};
use tidegate_cel::{Arena, Value};
use tidegate_health::{RunState, WorkloadStatus};
use tidegate_policy::release::{Workload, WorkloadKind, annotation, label, text};

/// One live object's part in a history.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    role: Role,
    app: String,
    created: Timestamp,
    template: Template,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// Holds the template that the history follows.
    Owner {
        kind: WorkloadKind,
        generation: i64,
    },
    /// A Rollout that runs a Deployment's template, and the generation of it that it has seen.
    Proxy {
        observed: Option<i64>,
    },
    Job,
    Pod,
}

/// Whose history the workload `json` belongs to, and what it adds. `None` if it adds nothing.
pub(super) fn member(
    kind: WorkloadKind,
    json: &serde_json::Value,
) -> Option<(WorkloadRef, Member)> {
    use WorkloadKind as Kind;
    let arena = Arena::new();
    let workload = Workload::new(kind, Value::from_json(json, &arena));
    let (object, metadata) = (workload.object, workload.object.get("metadata"));
    if !metadata.get("deletionTimestamp").is_null() {
        return None;
    }
    let generation = metadata.get("generation").as_i64();
    let mut key = workload.history_key();
    let borrowed = object.at(&["spec", "workloadRef"]);
    let role = match (workload.kind, workload.controller().map(|(kind, _)| kind)) {
        // A lifecycle task is a check on a release, not one itself.
        (Kind::Job, _) if label(object, keptn::TASK_LABEL).is_some() => return None,
        (Kind::Job, _) => Role::Job,
        (Kind::ReplicaSet, Some("Deployment" | "Rollout")) => return None,
        (Kind::Pod, Some("Job" | "Node")) => return None,
        (Kind::Pod, Some("StatefulSet" | "DaemonSet")) if is_owned_by_apps(workload) => {
            return None;
        }
        (Kind::Pod, Some(_)) => Role::Pod,
        (Kind::Rollout, _) if !borrowed.is_null() => {
            key.kind = text(borrowed.get("kind"))?.to_owned();
            key.name = text(borrowed.get("name"))?.to_owned();
            let observed = number(object.at(&["status", "workloadObservedGeneration"]));
            Role::Proxy { observed }
        }
        (kind, _) => Role::Owner {
            kind,
            generation: generation.unwrap_or(0),
        },
    };
    let created = time(metadata.get("creationTimestamp"))?;
    let is_original = generation == Some(1) || role == Role::Job;
    // A PodTemplate has no status: it is idle until a Rollout runs it.
    let status = WorkloadStatus::of(kind.group(), kind.name(), json);
    let (health, stalled) = status.map_or((RunState::Idle, None), |status| {
        (status.run, status.stalled)
    });
    let member = Member {
        role,
        app: workload.app().to_owned(),
        created,
        template: Template {
            released_at: is_original.then_some(created),
            health,
            stalled,
            ..template(workload)
        },
    };
    Some((key, member))
}

/// A workload's template and stamps, without its health.
pub(super) fn template(workload: Workload) -> Template {
    let stamp = |key| annotation(workload.object, key);
    let overrides = stamp(keys::OVERRIDES).and_then(|list| serde_json::from_str(list).ok());
    Template {
        hash: workload.template_hash(),
        images: workload.images().into_iter().map(str::to_owned).collect(),
        version: workload.version().to_owned(),
        released_by: stamp(keys::DEPLOYED_BY).unwrap_or_default().to_owned(),
        overrides: overrides.unwrap_or_default(),
        ..Template::default()
    }
}

/// Operators have kinds of the same names.
fn is_owned_by_apps(pod: Workload) -> bool {
    let mut owners = pod
        .object
        .at(&["metadata", "ownerReferences"])
        .items()
        .iter();
    owners.any(|owner| owner.get("apiVersion").as_str() == Some("apps/v1"))
}

/// The kind of the object that holds the template, if it can have had earlier ones.
pub(super) fn revised_kind<'a>(
    members: impl IntoIterator<Item = &'a Member>,
) -> Option<WorkloadKind> {
    members.into_iter().find_map(|member| match member.role {
        Role::Owner { kind, generation } if generation > 1 => Some(kind),
        _ => None,
    })
}

/// Joins the members of the history `key`.
pub(super) fn observe<'a>(
    key: &WorkloadRef,
    members: impl IntoIterator<Item = &'a Member>,
) -> Observation {
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by_key(|member| (member.created, &member.template.hash));
    for owner in &members {
        if let Role::Owner { kind, generation } = owner.role {
            return Observation {
                app: owner.app.clone(),
                templates: vec![owned(&owner.template, kind, generation, &members)],
                shape: Shape::Single,
            };
        }
    }
    let is_built_in = WorkloadKind::ALL.iter().any(|kind| kind.name() == key.kind);
    let (shape, role) = match key.kind.as_str() {
        "Job" => (Shape::Jobs, Role::Job),
        // Here these are an operator's kinds of the same names.
        "StatefulSet" | "DaemonSet" if !members.is_empty() => (Shape::Pods, Role::Pod),
        // Whatever is left has outlived its owner.
        _ if is_built_in => return Observation::default(),
        _ => (Shape::Pods, Role::Pod),
    };
    members.retain(|member| member.role == role);
    let mut templates: Vec<Template> = Vec::new();
    for member in members.iter().rev() {
        let hash = &member.template.hash;
        if templates.len() < HISTORY_LENGTH && !templates.iter().any(|seen| seen.hash == *hash) {
            templates.push(joined(&with_template(&members, role, hash)));
        }
    }
    templates.sort_by_key(|template| template.released_at);
    Observation {
        app: members
            .last()
            .map(|member| member.app.clone())
            .unwrap_or_default(),
        templates,
        shape,
    }
}

/// An owner's template, with its health corrected by what runs it.
fn owned(own: &Template, kind: WorkloadKind, generation: i64, members: &[&Member]) -> Template {
    let mut template = own.clone();
    let mut is_live = true;
    // Editing the template of one of these replaces none of its pods.
    let keeps_pods = matches!(
        kind,
        WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController
    );
    if kind == WorkloadKind::CronJob {
        let jobs = with_template(members, Role::Job, &own.hash);
        template.health = verdict(&jobs);
        template
            .overrides
            .extend(jobs.iter().flat_map(|job| job.overrides.clone()));
    }
    for member in members {
        match member.role {
            Role::Proxy { observed } => {
                is_live = observed >= Some(generation);
                template.health = member.template.health.clone();
                template.stalled = member.template.stalled.clone().filter(|_| is_live);
            }
            Role::Pod if keeps_pods && generation > 1 => {
                is_live &= own
                    .images
                    .iter()
                    .all(|image| member.template.images.contains(image));
            }
            _ => {}
        }
    }
    if !is_live && matches!(template.health, RunState::Healthy { .. }) {
        template.health = RunState::Progressing;
    }
    template
}

fn with_template<'a>(members: &[&'a Member], role: Role, hash: &str) -> Vec<&'a Template> {
    let with_template = members
        .iter()
        .filter(|member| member.role == role && member.template.hash == hash);
    with_template.map(|member| &member.template).collect()
}

/// Jobs or Pods of one template, oldest first, as one.
fn joined(all: &[&Template]) -> Template {
    let count = |is: fn(&RunState) -> bool| {
        all.iter().filter(|template| is(&template.health)).count() as i64
    };
    let available = count(|health| matches!(health, RunState::Healthy { .. }));
    let desired = available + count(|health| matches!(health, RunState::Unavailable { .. }));
    let health = match RunState::of_pods(desired, available) {
        RunState::Idle if count(|health| *health != RunState::Idle) > 0 => verdict(all),
        health => health,
    };
    Template {
        health,
        overrides: all
            .iter()
            .flat_map(|template| template.overrides.clone())
            .collect(),
        ..all.first().copied().cloned().unwrap_or_default()
    }
}

/// How the run that finished last ended. A failure wins a tie.
fn verdict(runs: &[&Template]) -> RunState {
    let finished = runs.iter().filter_map(|run| match run.health {
        RunState::Succeeded { at } => Some(((at, false), run)),
        RunState::Failed { at, .. } => Some(((at, true), run)),
        _ => None,
    });
    let last = finished.max_by_key(|(order, _)| *order);
    last.map(|(_, run)| run.health.clone()).unwrap_or_default()
}

/// An integer, or text that holds one, as a Rollout's generations and a ReplicaSet's revision do.
pub(super) fn number(value: Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub(super) fn time(value: Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests;
