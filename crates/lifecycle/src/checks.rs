//! The tasks or evaluations of one phase.

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::key::Kind;
use super::notice::Subject;
use super::phases::{PhaseStatus, explain};
use super::planner::{Planner, name, owned_by, uid};
use super::span::Span;
use tidegate_api::keptn::*;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The version and phase that checks belong to.
pub(crate) struct Parent<'a> {
    pub subject: &'a Subject<'a>,
    pub phase: Phase,
    pub context: TaskContext,
    pub span: Span,
}

/// A KeptnTask or a KeptnEvaluation.
struct Check<'a> {
    name: &'a str,
    definition: &'a str,
    check_type: &'a str,
    state: State,
    detail: String,
}

/// Starts what has not been started, and brings `items` up to date.
pub(crate) fn sync(
    planner: &mut Planner,
    parent: &Parent,
    definitions: &[String],
    items: &mut Vec<ItemStatus>,
) -> PhaseStatus {
    let (noun, definition_kind) = match parent.phase.evaluates() {
        true => ("evaluation", Kind::KeptnEvaluationDefinition),
        false => ("task", Kind::KeptnTaskDefinition),
    };
    let (children, earlier) = (children(planner, parent), std::mem::take(items));
    let (mut missing, mut described) = (Vec::new(), Vec::new());
    for definition in definitions {
        if items.iter().any(|item| item.definition_name == *definition) {
            continue;
        }
        let mut item = (earlier
            .iter()
            .find(|item| item.definition_name == *definition)
            .cloned())
        .unwrap_or_else(|| ItemStatus {
            definition_name: definition.clone(),
            ..ItemStatus::default()
        });
        // A child is known by its owner, so it is found even if its name was never recorded.
        let child = (children.iter())
            .filter(|child| {
                child.name == item.name
                    || (child.definition == definition
                        && child.check_type == parent.phase.check_type())
            })
            .max_by_key(|child| child.name == item.name);
        if !item.status.is_final() {
            (item.name, item.status) = match child {
                Some(child) => (child.name.into(), child.state),
                None => match start(planner, parent, definition) {
                    Some(name) => (name, State::Pending),
                    None => {
                        missing.push(planner.not_found(definition_kind, definition).to_string());
                        continue;
                    }
                },
            };
            let (now, since) = (
                planner.second(),
                *item.start_time.get_or_insert(planner.second()),
            );
            if item.status.is_final() {
                item.end_time = Some(now);
                let mut span = parent.span.child(&item.name);
                span.describe(
                    noun,
                    &[("name", &item.name), ("type", parent.phase.check_type())],
                );
                span.report(planner, since, now, item.status);
            }
        }
        let detail = child
            .filter(|child| !child.detail.is_empty())
            .map(|child| format!(" ({})", child.detail));
        described.push((
            format!("{definition}{}", detail.unwrap_or_default()),
            item.status,
        ));
        items.push(item);
    }
    let held = missing.iter().map(|_| State::Pending);
    let state = State::of_all(items.iter().map(|item| item.status).chain(held));
    if state == State::Failed || missing.is_empty() {
        return PhaseStatus::new(state, explain(state, noun, described.into_iter()));
    }
    PhaseStatus {
        state,
        detail: missing.join("; "),
        is_missing: true,
    }
}

fn children<'a>(planner: &Planner<'a>, parent: &Parent) -> Vec<Check<'a>> {
    let owner = uid(parent.subject.metadata);
    let task = |task: &'a KeptnTask| {
        let status = task.status.clone().unwrap_or_default();
        Check {
            name: name(&task.metadata),
            definition: &task.spec.task_definition,
            check_type: &task.spec.check_type,
            state: status.status,
            detail: status.message,
        }
    };
    let evaluation = |evaluation: &'a KeptnEvaluation| {
        let status = evaluation.status.clone().unwrap_or_default();
        Check {
            name: name(&evaluation.metadata),
            definition: &evaluation.spec.evaluation_definition,
            check_type: &evaluation.spec.check_type,
            state: status.overall_status,
            detail: super::evaluation::unmet_objectives(&status),
        }
    };
    match parent.phase.evaluates() {
        true => planner
            .linked(Kind::KeptnEvaluation, owner)
            .into_iter()
            .map(evaluation)
            .collect(),
        false => planner
            .linked(Kind::KeptnTask, owner)
            .into_iter()
            .map(task)
            .collect(),
    }
}

/// Creates a check and returns its name. `None` if there is no such definition.
fn start(planner: &mut Planner, parent: &Parent, definition: &str) -> Option<String> {
    let (context, check_type) = (parent.context.clone(), parent.phase.check_type());
    let (kind, mut metadata, spec) = if parent.phase.evaluates() {
        let found = planner
            .resolve::<KeptnEvaluationDefinition>(Kind::KeptnEvaluationDefinition, definition)?;
        let spec = KeptnEvaluationSpec {
            evaluation_definition: definition.into(),
            workload: context.workload_name,
            workload_version: context.workload_version,
            app_name: context.app_name,
            app_version: context.app_version,
            check_type: check_type.into(),
            retries: found.spec.retries,
            retry_interval: found.spec.retry_interval.clone(),
            fail_action: String::new(),
        };
        (Kind::KeptnEvaluation, json!({}), json!(spec))
    } else {
        let found =
            planner.resolve::<KeptnTaskDefinition>(Kind::KeptnTaskDefinition, definition)?;
        let spec = KeptnTaskSpec {
            task_definition: definition.into(),
            parameters: Parameters::default(),
            secure_parameters: SecureParameters::default(),
            check_type: check_type.into(),
            retries: found.spec.retries,
            timeout: found.spec.timeout.clone(),
            context,
        };
        (Kind::KeptnTask, inherited(&found.metadata), json!(spec))
    };
    let name = (0..)
        .map(|attempt| {
            names::check(
                check_type,
                definition,
                uid(parent.subject.metadata),
                attempt,
            )
        })
        .find(|name| !planner.view.has(kind, planner.namespace, name))?;
    metadata["name"] = name.as_str().into();
    metadata["ownerReferences"] = owned_by(parent.subject.kind, parent.subject.metadata);
    planner.create(kind, metadata, &spec);
    Some(name)
}

/// The labels and annotations that pass from a definition to its task, and on to its Job.
pub(crate) fn inherited(from: &ObjectMeta) -> Value {
    let mut annotations = from.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    // Admission takes the controller's word for this one.
    annotations.remove(TASK_ORIGIN);
    json!({"labels": from.labels.clone().unwrap_or_default(), "annotations": annotations})
}
