//! The decision. Every caller comes through [`decide`], which has the only loop over gates.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use tidegate_api::kardinal::Mode;
use tidegate_cel::Arena;

use crate::change_set::{Caller, ChangeSet, WhenMissing};
use crate::decision::{Decision, GateResult, Outcome, Waiver};
use crate::evaluator::{Effort, Evaluator, Purpose, TooCostly};
use crate::fact::FactKind;
use crate::forecast::{self, Condition};
use crate::gate::{Gate, Scope};
use crate::input_set::InputSet;
use crate::remedy::{Need, Remedies};
use crate::snapshot::Snapshot;
use crate::subject::{Subject, subjects};
use crate::{approval, images, overrides, skip, waiver};

/// Whether `set` may go ahead at `now`, what each gate says of it, and if not now, then when.
pub fn decide(set: &ChangeSet, snapshot: &Snapshot, now: Timestamp) -> Decision {
    decide_with(&mut Evaluator::new(Effort::Full), set, snapshot, now)
}

/// [`decide`], for a caller that may be on an I/O thread.
pub(crate) fn decide_within(
    effort: Effort,
    set: &ChangeSet,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Result<Decision, TooCostly> {
    let mut evaluator = Evaluator::new(effort);
    let decision = decide_with(&mut evaluator, set, snapshot, now);
    evaluator.within_effort().map(|()| decision)
}

fn decide_with(
    evaluator: &mut Evaluator,
    set: &ChangeSet,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Decision {
    let mut decision = Decision::default();
    let arena = Arena::new();
    let subjects = match subjects(set, snapshot, now, &arena) {
        Ok(subjects) => subjects,
        Err(exemption) => {
            decision.exemption = Some(exemption);
            return decision;
        }
    };
    if subjects.iter().any(|subject| subject.needs_current_facts) {
        decision.stale = snapshot.staleness(now);
        if decision.stale.is_some() {
            return decision;
        }
    }
    let is_delivery = matches!(set.caller, Caller::Delivery { .. });
    let is_helm = matches!(set.caller, Caller::Helm { .. });
    let (mut conditions, mut can_wait) = (Vec::new(), true);
    let (mut remedies, mut denials) = (Remedies::default(), Vec::new());
    approval::group(evaluator, set, &subjects);
    for subject in &subjects {
        let input = &subject.input;
        if snapshot.partial.is_some() {
            if let Err(cause) = input.require_home() {
                decision.unknown.push(cause.to_string());
                continue;
            }
            let unreadable = input.unreadable_gates();
            (decision.unknown).extend(unreadable.iter().map(ToString::to_string));
        }
        if is_delivery || is_helm {
            // Each object gets what admission would give it.
            evaluator.refill();
        }
        evaluator.is_preview = subject.is_preview;
        decision.results.reserve(subject.gates.len());
        for gate in &subject.gates {
            let unevaluated = without_inputs(evaluator, set, subject, gate);
            let is_evaluable = unevaluated.is_none();
            let evaluated = || evaluator.evaluate_gate(input, gate, Purpose::Verdict);
            let Some(mut result) = unevaluated.or_else(evaluated) else {
                continue;
            };
            if result.failed() && matches!(set.caller, Caller::Audit) {
                waiver::except(input, &mut result);
            } else if result.failed() {
                result.subject = input.title();
                waiver::apply(evaluator, input, &mut result, is_evaluable);
            }
            if matches!(result.waiver, None | Some(Waiver::IgnoredError)) && !subject.is_preview {
                decision.lookups.append(&mut result.lookups);
            }
            if result.denies() && !snapshot.can_read(FactKind::Exception, &gate.namespace) {
                (result.notes)
                    .push("its GateExceptions cannot be read, and one may spare this".to_owned());
            }
            if !subject.is_preview {
                conditions.extend(Condition::of(input, gate, &result, is_evaluable));
            } else if result.failed() && result.mode == Mode::Enforce {
                result.waiver = Some(Waiver::Waits(input.environment.to_owned()));
            }
            if result.is_unreadable
                && result.mode == Mode::Enforce
                && !subject.is_preview
                && !waiver::passes_as_rollback(input, gate)
            {
                // An override may end before the other gates open.
                can_wait = false;
                if overrides::opening(input, gate, now).is_none() {
                    decision.unknown.push(result.message.clone());
                }
            }
            if result.denies() && !matches!(set.caller, Caller::Audit) {
                remedies.add(input, gate, &result);
                denials.push((input, gate, result.needs.contains(&Need::Approval)));
            }
            if result.denies() && decision.subject.is_empty() {
                decision.subject = input.title();
            }
            if result.denies() && (is_helm || is_delivery && gate.is_rule() && is_evaluable) {
                result.notes.insert(0, input.title());
            }
            if result.denies() && waiver::lets_rollbacks_pass(gate) {
                result.notes.extend(subject.rollback_note.clone());
            }
            if result.denies() && !gate.is_rule() && matches!(set.caller, Caller::Admission) {
                result.notes.extend(input.way_back().map(str::to_owned));
            }
            decision.results.push(result);
        }
        if (is_helm || matches!(set.caller, Caller::Admission))
            && !(decision.results.iter())
                .filter(|result| result.denies() || result.outcome == Outcome::Overridden)
                .any(|result| result.failure.lacks_answer)
            && let Some(mut result) = images::unpinned(input)
        {
            if result.denies() {
                can_wait = false;
                decision.subject = input.title();
                decision.lookups.append(&mut result.lookups);
            }
            decision.results.push(result);
        }
        if matches!(set.caller, Caller::Admission) && !subject.is_preview && input.creates_bundle()
        {
            let permissions = skip::permissions(evaluator, input);
            if permissions.iter().any(GateResult::denies) {
                (decision.subject, can_wait) = (input.title(), false);
                remedies = Remedies::default();
                (decision.remedies).push("no override can permit a skip".to_owned());
            }
            let unreadable = permissions.iter().filter(|result| result.is_unreadable);
            (decision.unknown).extend(unreadable.map(|result| result.message.clone()));
            let named = |result| GateResult {
                subject: input.title(),
                ..result
            };
            decision.results.extend(permissions.into_iter().map(named));
        }
    }
    evaluator.is_preview = false;
    decision.unknown.sort_unstable();
    decision.unknown.dedup();
    can_wait &= decision.unknown.is_empty();
    if can_wait && decision.is_denied() && !matches!(set.caller, Caller::Audit) {
        if is_delivery || is_helm {
            evaluator.refill();
        }
        decision.opens_at = forecast::opens_at(evaluator, conditions, now);
    }
    if is_delivery || is_helm {
        evaluator.refill();
    }
    approval::conclude(evaluator, &subjects, &denials, &mut decision);
    if decision.is_denied() {
        let lines = remedies.lines(evaluator, decision.opens_at.is_some());
        decision.remedies.extend(lines);
    }
    if subjects.len() > 1 && !matches!(set.caller, Caller::Admission) {
        decision.results = one_for_each_gate(decision.results);
    }
    decision
}

/// The result of a gate that reads an input which the change lacks or the caller does not know.
fn without_inputs(
    evaluator: &mut Evaluator,
    set: &ChangeSet,
    subject: &Subject,
    gate: &Arc<Gate>,
) -> Option<GateResult> {
    let unknown = !subject.known;
    if (unknown | subject.absent).is_empty() || !evaluator.may_compile(gate) {
        return None;
    }
    if let Some(input) = gate.first_input_in(subject.absent) {
        let message = format!("it reads {input}, which this change does not have");
        return Some(GateResult::new(gate, Outcome::NotApplicable, message));
    }
    let input = gate.first_input_in(unknown)?;
    let (outcome, message) = match set.caller.when_missing() {
        _ if subject.is_preview => (
            Outcome::Deferred,
            format!("it reads {input}, so it is judged later"),
        ),
        WhenMissing::Unknown => (Outcome::Unknown, format!("it reads {input}")),
        WhenMissing::Defer if admission_will_ask(subject, gate) => (
            Outcome::Deferred,
            format!("it reads {input}, so admission will judge it"),
        ),
        WhenMissing::Defer | WhenMissing::Fail => {
            let reason = match set.caller {
                Caller::Promotion if set.target.remote_home.is_some() => {
                    "a remote target does not show"
                }
                Caller::Promotion => {
                    "a step does not show, and admission will not ask this gate at the step's target"
                }
                _ if unknown.contains(InputSet::OBJECT) => {
                    "is unknown while the objects are not rendered"
                }
                _ => "is unknown until someone changes the spec: no author is on record",
            };
            (
                Outcome::Error,
                format!("error: the gate reads {input}, which {reason}"),
            )
        }
    };
    Some(GateResult::new(gate, outcome, message))
}

/// Whether this install's admission is certain to put a step's workloads to `gate`.
fn admission_will_ask(subject: &Subject, gate: &Gate) -> bool {
    let input = &subject.input;
    let environment = match input.target.namespace {
        "" => input.environment,
        namespace => input.environment_of(namespace),
    };
    input.target.remote_home.is_none()
        && (gate.scope == Scope::Org || gate.namespace == input.target.namespace)
        && gate.covers(environment)
}

/// Keeps each gate's worst result, the first of equals, with org gates first and then by name.
fn one_for_each_gate(results: Vec<GateResult>) -> Vec<GateResult> {
    let severity = |result: &GateResult| {
        let is_closed = result.failed() || result.waiver.is_some();
        (
            result.denies(),
            result.is_unreadable,
            is_closed,
            result.outcome != Outcome::NotApplicable,
        )
    };
    let mut worst = HashMap::<_, GateResult>::new();
    for result in results {
        let gate = &result.gate;
        let key = (gate.scope, gate.name.clone(), gate.namespace.clone());
        if (worst.get(&key)).is_none_or(|kept| severity(kept) < severity(&result)) {
            worst.insert(key, result);
        }
    }
    let mut worst = Vec::from_iter(worst);
    worst.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    worst.into_iter().map(|(_, result)| result).collect()
}
