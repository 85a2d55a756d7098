//! Runs a KeptnEvaluation on the values that its KeptnMetrics hold.

use std::collections::BTreeMap;

use super::key::Kind;
use super::notice::{Notice, Subject, Verb};
use super::planner::Planner;
use super::report::{Completion, Report};
use tidegate_api::keptn::*;
use tidegate_policy::check_metric_namespace;

const DEFINITION: Kind = Kind::KeptnEvaluationDefinition;

pub(crate) fn run(planner: &mut Planner, name: &str) -> Option<()> {
    let kind = Kind::KeptnEvaluation;
    let evaluation = planner.get::<KeptnEvaluation>(kind, name)?;
    let (spec, stored) = (&evaluation.spec, evaluation.status.as_ref());
    let mut status = stored.cloned().unwrap_or_default();
    (!status.overall_status.is_final()).then_some(())?;
    let version = std::cmp::max(&spec.workload_version, &spec.app_version);
    let subject = Subject {
        kind,
        metadata: &evaluation.metadata,
        version,
    };

    let Some(definition) =
        planner.resolve::<KeptnEvaluationDefinition>(DEFINITION, &spec.evaluation_definition)
    else {
        let detail = planner
            .not_found(DEFINITION, &spec.evaluation_definition)
            .to_string();
        if std::mem::replace(&mut status.message, detail.clone()) != detail {
            subject.emit_event(
                planner,
                Notice::reconcile("Evaluation", Verb::NotFound, detail),
            );
        }
        planner.set_status(kind, &evaluation.metadata, stored, &status);
        return None;
    };
    let results = evaluate_objectives(planner, &definition.spec.objectives);
    let passed = results
        .values()
        .all(|result| result.status == State::Succeeded);
    // A new value may pass it early, but only time uses up an attempt.
    let interval = spec.retry_interval.parse("").unwrap_or_default();
    (passed
        || status
            .last_attempt_time
            .is_none_or(|last| planner.has_passed(interval, last)))
    .then_some(())?;

    let now = planner.second();
    let start = *status.start_time.get_or_insert(now);
    status.message.clear();
    status.evaluation_status = results;
    status.retry_count += 1;
    status.last_attempt_time = Some(planner.now);
    status.overall_status = match (passed, status.retry_count < spec.retries) {
        (true, _) => State::Succeeded,
        (false, true) => State::Progressing,
        (false, false) => State::Failed,
    };
    if status.overall_status.is_final() {
        status.end_time = Some(now);
        let (definition, took) = (&spec.evaluation_definition, start.duration_until(now));
        let completion = Completion::check(
            "evaluation",
            definition,
            &spec.check_type,
            status.overall_status,
            took,
        );
        planner.plan.reports.push(Report::Completion(completion));
    }
    if status.overall_status == State::Failed {
        subject.emit_event(
            planner,
            Notice::reconcile("Evaluation", Verb::Failed, unmet_objectives(&status)),
        );
    }
    planner.set_status(kind, &evaluation.metadata, stored, &status);
    Some(())
}

/// The result of each objective, as its metric stands now.
fn evaluate_objectives(
    planner: &Planner,
    objectives: &[Objective],
) -> BTreeMap<String, ObjectiveStatus> {
    let mut uses = BTreeMap::<&str, usize>::new();
    let mut results = BTreeMap::new();
    for objective in objectives {
        let name = &objective.keptn_metric_ref.name;
        let key = match *uses.entry(name).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name.clone(),
            later => format!("{name}#{later}"),
        };
        let Outcome {
            met,
            value,
            message,
        } = judge(planner, objective);
        let status = if met { State::Succeeded } else { State::Failed };
        let result = ObjectiveStatus {
            value,
            status,
            message,
        };
        results.insert(key, result);
    }
    results
}

fn judge(planner: &Planner, objective: &Objective) -> Outcome {
    let MetricRef { name, namespace } = &objective.keptn_metric_ref;
    let metric = if namespace.is_empty() {
        planner.resolve(Kind::KeptnMetric, name)
    } else if let Err(refusal) =
        check_metric_namespace(&planner.settings.install, planner.namespace, namespace)
    {
        return Outcome {
            met: false,
            value: String::new(),
            message: refusal.to_string(),
        };
    } else {
        planner.view.get(Kind::KeptnMetric, namespace, name)
    };
    objective.judge(metric.map(KeptnMetric::reading).as_ref(), planner.now)
}

/// Why an evaluation has not passed.
pub(crate) fn unmet_objectives(status: &EvaluationStatus) -> String {
    let unmet = status
        .evaluation_status
        .iter()
        .filter(|(_, result)| result.status != State::Succeeded);
    let unmet = unmet.map(|(metric, result)| format!("{metric}: {}", result.message));
    let held = Some(status.message.clone()).filter(|message| !message.is_empty());
    held.into_iter().chain(unmet).collect::<Vec<_>>().join("; ")
}
