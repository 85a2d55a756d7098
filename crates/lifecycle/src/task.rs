//! Runs a KeptnTask as exactly one Job.
//!
//! A Job gets its time to live only once its result is in the task's status. So it cannot expire
//! unseen, and a task with neither a Job nor a Job's name has never had one.

use serde_json::json;

use super::job;
use super::key::{Key, Kind};
use super::notice::{Notice, Subject, Verb};
use super::objects::Job;
use super::origin;
use super::planner::{Planner, Write, uid};
use super::report::{Completion, Report};
use tidegate_api::keptn::*;

const REFUSED: &str = "JobRefused";

pub(crate) fn run(planner: &mut Planner, name: &str) -> Option<()> {
    let task = planner.get::<KeptnTask>(Kind::KeptnTask, name)?;
    let old = task.status.clone().unwrap_or_default();
    let jobs = planner.linked::<Job>(Kind::Job, uid(&task.metadata));
    let job = jobs.into_iter().max_by_key(|job| job.name == old.job_name);
    let namespace = planner.namespace;
    let job_key = |name: &str| Key::object(Kind::Job, namespace, name);
    if old.status.is_final() {
        let patch = json!({"spec": {"ttlSecondsAfterFinished": job?.withheld_ttl?}});
        planner
            .plan
            .writes
            .push(Write::Patch(job_key(&job?.name), patch));
        return None;
    }

    let (mut status, mut creation) = (old.clone(), Vec::new());
    let (state, reason, message) = if let Some(job) = job {
        status.job_name.clone_from(&job.name);
        (job.state, job.reason.as_str(), job.message.clone())
    } else if !old.job_name.is_empty() {
        planner
            .plan
            .writes
            .push(Write::ConfirmAbsent(job_key(&old.job_name)));
        let detail = format!(
            "Job {} was deleted before its result was seen",
            old.job_name
        );
        (State::Failed, "JobMissing", detail)
    } else {
        match job::writes(planner, task) {
            Err(job::Error::DefinitionNotFound(error)) => {
                (State::Pending, "DefinitionNotFound", error.to_string())
            }
            Err(error) => (State::Failed, "InvalidDefinition", error.to_string()),
            Ok(writes) => {
                let Some(last_error) = planner.last_error else {
                    planner.plan.writes = writes;
                    return None;
                };
                let since = *status.start_time.get_or_insert(planner.second());
                if planner.has_passed(task.spec.timeout().unwrap_or_default(), since) {
                    (State::Failed, REFUSED, last_error.into())
                } else if old.reason == REFUSED {
                    creation = writes;
                    // A message that differs each time must not become a write each time.
                    (State::Pending, REFUSED, old.message.clone())
                } else {
                    (State::Pending, REFUSED, last_error.into())
                }
            }
        }
    };
    (status.status, status.reason, status.message) = (state, reason.into(), message);

    let (now, context) = (planner.second(), &task.spec.context);
    if state != State::Pending {
        status.start_time.get_or_insert(now);
    }
    if let (true, Some(start)) = (state.is_final(), status.start_time) {
        status.end_time = Some(now);
        let spec = &task.spec;
        let completion = Completion::check(
            "task",
            &spec.task_definition,
            &spec.check_type,
            state,
            start.duration_until(now),
        );
        planner.plan.reports.push(Report::Completion(completion));
    }
    if !status.reason.is_empty() && (state, &status.reason) != (old.status, &old.reason) {
        let version = context.version();
        let verb = match (state, reason) {
            (State::Failed, _) => Verb::Failed,
            (_, REFUSED) => Verb::ReconcileError,
            _ => Verb::NotFound,
        };
        let subject = Subject {
            kind: Kind::KeptnTask,
            metadata: &task.metadata,
            version,
        };
        subject.emit_event(
            planner,
            Notice::reconcile("Task", verb, status.message.clone()),
        );
    }
    planner.set_status(
        Kind::KeptnTask,
        &task.metadata,
        task.status.as_ref(),
        &status,
    );
    planner.plan.writes.extend(creation);
    Some(())
}

/// Keeps a definition's inline code in a ConfigMap, and notes in its status where the code is
/// and when it was edited.
pub(crate) fn store_code(planner: &mut Planner, name: &str) -> Option<()> {
    let kind = Kind::KeptnTaskDefinition;
    let definition = planner.get::<KeptnTaskDefinition>(kind, name)?;
    let code = match definition.spec.runtime().ok()? {
        (_, Runtime::Script(_, script)) => script.code(),
        (_, Runtime::Container(_)) => None,
    };
    let config_map = match code {
        Some(Code::Inline(text)) => {
            planner.plan.writes.push(job::inline_code(definition, text));
            names::code(name)
        }
        Some(Code::ConfigMap(name)) => name.into(),
        _ => String::new(),
    };
    let old = definition.status.clone().unwrap_or_default();
    let mut new = TaskDefinitionStatus {
        function: FunctionStatus { config_map },
        ..old.clone()
    };
    let generation = definition.metadata.generation;
    if origin::is_edited(definition) && old.observed_generation != generation {
        (new.changed_at, new.observed_generation) = (Some(planner.second()), generation);
    }
    planner.set_status(kind, &definition.metadata, Some(&old), &new);
    Some(())
}
