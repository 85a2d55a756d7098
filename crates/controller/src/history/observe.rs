//! Reduces live objects to the little that a history needs, and joins those that share one.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::observation::{Observation, Shape, Stamp, Template};
use tidegate_api::tidegate::{HISTORY_LENGTH, OverrideUse, WorkloadRef};
use tidegate_api::{keptn, keys};
use tidegate_cel::{Arena, Value};
use tidegate_health::{Health, RunState, WorkloadStatus};
use tidegate_policy::images::stray_digest;
use tidegate_policy::release::{Progress, Workload, WorkloadKind, annotation, label, number, text};
use tidegate_policy::stamped_generation;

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
    /// A Job, or a one-off Pod.
    Job,
    Pod,
    /// A crashing pod or a failed check, which says only what is wrong with a template.
    Trouble,
}

impl Member {
    /// Trouble with the template that has the hash of `template`, or if it has none, its version.
    pub(super) fn trouble(template: Template) -> Self {
        Self {
            role: Role::Trouble,
            app: String::new(),
            created: Timestamp::UNIX_EPOCH,
            template,
        }
    }
}

/// Whose history the workload `json` belongs to, and what it adds. `None` if it adds nothing.
/// `marks` are the install's restart annotations.
pub(super) fn member(
    kind: WorkloadKind,
    json: &serde_json::Value,
    marks: &[String],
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
        // Kueue makes one for each Job that waits for a node.
        (Kind::PodTemplate, Some("ProvisioningRequest" | "Workload")) => return None,
        (Kind::Pod, _) if workload.one_off_name().is_some() => Role::Job,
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
    let crash = status
        .as_ref()
        .filter(|_| kind == Kind::Pod)
        .and_then(crash)
        .or_else(|| (kind == Kind::Pod).then(|| stray_digest(object))?);
    let (health, stalled) = status.map_or((RunState::Idle, None), |status| {
        (status.run, status.stalled)
    });
    let has_pod = kind.pod_counts().is_some() && workload.progress() == Progress::Begun;
    let member = Member {
        role,
        app: workload.history_app().to_owned(),
        created,
        template: Template {
            has_pod,
            released_at: is_original.then_some(created),
            object_hash: workload.object_hash().unwrap_or_default(),
            stopped: workload.stop().map(|_| workload.progress()),
            crash,
            health,
            stalled,
            ..template(workload, marks)
        },
    };
    Some((key, member))
}

/// Why the Pod with this status cannot start, if it cannot.
pub(super) fn crash(pod: &WorkloadStatus) -> Option<String> {
    match (&pod.health, &pod.run) {
        (Health::Degraded(reason), RunState::Unavailable { .. }) => Some(reason.clone()),
        _ => None,
    }
}

/// A workload's template and stamps, without its health.
pub(super) fn template(workload: Workload, marks: &[String]) -> Template {
    let (object, hashes) = (workload.object, workload.template_hashes(marks));
    let generation = object.at(&["metadata", "generation"]).as_i64();
    // The validator has checked the author that an object was created with.
    let stamped = match generation {
        Some(1) => Some(1),
        _ => stamped_generation(object, &hashes),
    };
    let stamp = |stamped| Stamp {
        generation: stamped,
        user: annotation(object, keys::DEPLOYED_BY)
            .unwrap_or_default()
            .to_owned(),
        overrides: annotation(object, keys::OVERRIDES)
            .and_then(|list| serde_json::from_str(list).ok())
            .unwrap_or_default(),
    };
    Template {
        stamp: (stamped.filter(|stamped| generation.is_none_or(|now| *stamped <= now))).map(stamp),
        uid: (text(object.at(&["metadata", "uid"])).unwrap_or_default()).to_owned(),
        hashes,
        has_reloader_variables: workload.reloader_variables().next().is_some(),
        images: workload.pinned_images(),
        version: workload.version().to_owned(),
        generation,
        ..Template::default()
    }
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
    let (troubles, mut members): (Vec<_>, Vec<_>) =
        (members.into_iter()).partition(|member| member.role == Role::Trouble);
    members.sort_by_key(|member| (member.created, &member.template.hashes.canonical));
    for owner in &members {
        if let Role::Owner { kind, generation } = owner.role {
            let mut template = owned(&owner.template, kind, generation, &members);
            troubles
                .iter()
                .for_each(|trouble| add_trouble(&mut template, &trouble.template));
            return Observation {
                app: owner.app.clone(),
                templates: vec![template],
                shape: Shape::Single,
            };
        }
    }
    let is_built_in = WorkloadKind::ALL.iter().any(|kind| kind.name() == key.kind);
    let (shape, role) = match key.kind.as_str() {
        "Job" | "Pod" => (Shape::Jobs, Role::Job),
        // Here these are an operator's kinds of the same names.
        "StatefulSet" | "DaemonSet" if !members.is_empty() => (Shape::Pods, Role::Pod),
        // Whatever is left has outlived its owner.
        _ if is_built_in => return Observation::default(),
        _ => (Shape::Pods, Role::Pod),
    };
    members.retain(|member| member.role == role);
    let mut by_hash = BTreeMap::<_, Vec<_>>::new();
    for Member { template, .. } in &members {
        by_hash
            .entry(&template.hashes.canonical)
            .or_default()
            .push(template);
    }
    // Those in which something happened last, so that each Job is in view when it ends.
    let mut groups = Vec::from_iter(by_hash.into_values());
    let last_event = |template: &&Template| match template.health {
        RunState::Succeeded { at } | RunState::Failed { at, .. } => at.max(template.released_at),
        _ => template.released_at,
    };
    groups.sort_by_cached_key(|group| std::cmp::Reverse(group.iter().map(last_event).max()));
    let mut templates = Vec::from_iter(
        groups
            .iter()
            .take(HISTORY_LENGTH)
            .map(|group| joined(group)),
    );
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

fn add_trouble(template: &mut Template, trouble: &Template) {
    let is_its = match trouble.hashes.canonical.as_str() {
        "" => trouble.version == template.version,
        hash => hash == template.hashes.canonical,
    };
    if is_its {
        // The greatest, so that the order of the pods does not matter.
        template.crash = template.crash.take().max(trouble.crash.clone());
        template.failed_check = (template.failed_check.take()).max(trouble.failed_check.clone());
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
        let jobs = members.iter().filter(|member| member.role == Role::Job);
        let mut jobs = Vec::from_iter(jobs.map(|job| &job.template));
        jobs.retain(|job| job.hashes.canonical == own.hashes.canonical);
        template.health = verdict(&jobs);
        template.run_overrides = overrides(&jobs);
    }
    for member in members {
        match member.role {
            Role::Proxy { observed } => {
                is_live = observed >= Some(generation);
                // The Deployment has no replicas of its own, and the Rollout's status may be of an
                // earlier template.
                template.stopped = (member.template.stopped)
                    .map(|progress| if is_live { progress } else { Progress::Unknown });
                template.has_pod = member.template.has_pod && is_live;
                template.health = member.template.health.clone();
                template.stalled = member.template.stalled.clone().filter(|_| is_live);
            }
            Role::Pod if keeps_pods => {
                let pod = &member.template;
                if own.images.iter().all(|image| pod.images.contains(image)) {
                    template.stopped = None;
                    template.crash = template.crash.take().max(pod.crash.clone());
                } else {
                    is_live &= generation <= 1;
                }
            }
            _ => {}
        }
    }
    if !is_live && matches!(template.health, RunState::Healthy { .. }) {
        template.health = RunState::Progressing;
    }
    template
}

fn overrides(runs: &[&Template]) -> Vec<OverrideUse> {
    let stamps = runs.iter().filter_map(|run| run.stamp.as_ref());
    stamps.flat_map(|stamp| stamp.overrides.clone()).collect()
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
    let first = all.first().copied().cloned().unwrap_or_default();
    let last = all.last().copied().unwrap_or(&first);
    Template {
        health,
        run_overrides: overrides(all),
        object_hash: last.object_hash.clone(),
        stopped: first
            .stopped
            .filter(|_| all.iter().all(|run| run.stopped.is_some())),
        crash: all.iter().filter_map(|run| run.crash.clone()).max(),
        ..first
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

pub(super) fn time(value: Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests;
