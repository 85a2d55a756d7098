//! Runs a KeptnEvaluationDefinition's objectives on the stored KeptnMetrics.

use jiff::Timestamp;

use super::Snapshot;
use super::metric_scope::check_metric_namespace;
use crate::fact::FactKind;
use crate::visibility::Unreadable;
use tidegate_api::keptn::Objective;

/// For the definition called `name` in the first of `namespaces` that has one:
/// how many objectives it has, and what is wrong with each that is not met.
pub(crate) fn failures(
    snapshot: &Snapshot,
    namespaces: &[&str],
    name: &str,
    now: Timestamp,
) -> Option<(usize, Vec<String>)> {
    let find = |&namespace| Some((namespace, snapshot.evaluations.get(namespace, name)?));
    let (home, objectives) = match namespaces.iter().find_map(find)? {
        (home, Ok(objectives)) => (home, objectives),
        (_, Err(invalid)) => {
            return Some((0, vec![format!("the definition is invalid: {invalid}")]));
        }
    };
    let failure = |objective: &Objective| {
        let metric = &objective.keptn_metric_ref;
        let namespace = if metric.namespace.is_empty() {
            home
        } else {
            &metric.namespace
        };
        if let Err(refusal) = check_metric_namespace(snapshot.settings(), home, namespace) {
            return Some(format!("{}: {refusal}", metric.name));
        }
        let outcome = objective.judge(snapshot.keptn_metrics.get(namespace, &metric.name), now);
        (!outcome.met).then(|| format!("{}: {}", metric.name, outcome.message))
    };
    Some((
        objectives.len(),
        objectives.iter().filter_map(failure).collect(),
    ))
}

/// Fails if [`failures`] would need a definition or a metric that could not be read.
pub(crate) fn require(
    snapshot: &Snapshot,
    namespaces: &[&str],
    name: &str,
) -> Result<(), Unreadable> {
    if snapshot.partial.is_none() {
        return Ok(());
    }
    for &home in namespaces {
        snapshot.require(FactKind::Evaluation, home)?;
        let Some(definition) = snapshot.evaluations.get(home, name) else {
            continue;
        };
        let named = (definition.iter().flatten()).map(|objective| &objective.keptn_metric_ref);
        return named
            .map(|metric| match metric.namespace.as_str() {
                "" => home,
                namespace => namespace,
            })
            .filter(|place| check_metric_namespace(snapshot.settings(), home, place).is_ok())
            .try_for_each(|place| snapshot.require(FactKind::KeptnMetric, place));
    }
    Ok(())
}
