//! Runs a KeptnEvaluation on the values that its KeptnMetrics hold.

use std::collections::BTreeMap;

use super::plan::Planner;
use super::report::{Ending, Notice, Report, Subject, Verb};
use super::world::Kind;
use tidegate_api::keptn::*;

const DEFINITION: Kind = Kind::KeptnEvaluationDefinition;

pub fn run(planner: &mut Planner, name: &str) -> Option<()> {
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
        let why = planner.not_found(DEFINITION, &spec.evaluation_definition);
        if std::mem::replace(&mut status.message, why.clone()) != why {
            subject.announce(
                planner,
                Notice::reconcile("Evaluation", Verb::NotFound, why),
            );
        }
        planner.set_status(kind, &evaluation.metadata, stored, &status);
        return None;
    };
    let results = judge(
        planner,
        &definition.spec.objectives,
        &status.evaluation_status,
    );
    let passed = results.values().all(|it| it.status == State::Succeeded);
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
        let ending = Ending::check(
            "evaluation",
            definition,
            &spec.check_type,
            status.overall_status,
            took,
        );
        planner.plan.reports.push(Report::Ending(ending));
    }
    if status.overall_status == State::Failed {
        subject.announce(
            planner,
            Notice::reconcile("Evaluation", Verb::Failed, shortfall(&status)),
        );
    }
    planner.set_status(kind, &evaluation.metadata, stored, &status);
    Some(())
}

/// An objective that has been met stays met.
fn judge(
    planner: &Planner,
    objectives: &[Objective],
    earlier: &BTreeMap<String, ObjectiveStatus>,
) -> BTreeMap<String, ObjectiveStatus> {
    let mut uses = BTreeMap::<&str, usize>::new();
    let mut results = BTreeMap::new();
    for objective in objectives {
        let MetricRef { name, namespace } = &objective.keptn_metric_ref;
        let key = match *uses.entry(name).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name.clone(),
            later => format!("{name}#{later}"),
        };
        let result = earlier
            .get(&key)
            .filter(|it| it.status == State::Succeeded)
            .cloned();
        let result = result.unwrap_or_else(|| {
            let metric = match namespace.as_str() {
                "" => planner.resolve(Kind::KeptnMetric, name),
                other => planner.view.get(Kind::KeptnMetric, other, name),
            };
            let Outcome {
                met,
                value,
                message,
            } = objective.judge(metric.map(KeptnMetric::reading).as_ref(), planner.now);
            let status = if met { State::Succeeded } else { State::Failed };
            ObjectiveStatus {
                value,
                status,
                message,
            }
        });
        results.insert(key, result);
    }
    results
}

/// Why an evaluation has not passed.
pub fn shortfall(status: &EvaluationStatus) -> String {
    let unmet = status
        .evaluation_status
        .iter()
        .filter(|(_, it)| it.status != State::Succeeded);
    let unmet = unmet.map(|(metric, it)| format!("{metric}: {}", it.message));
    let held = Some(status.message.clone()).filter(|it| !it.is_empty());
    held.into_iter().chain(unmet).collect::<Vec<_>>().join("; ")
}
