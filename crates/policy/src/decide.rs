//! The decision: which gates apply to a write, and what each makes of it.

use std::sync::Arc;

use jiff::Timestamp;

use super::case::Case;
use super::decision::one_line;
use super::gate::Role;
use super::judge::{Judge, Purpose};
use super::{
    Decision, Excuse, Gate, GateResult, Outcome, Snapshot, bundle, forecast, overrides, promotion,
    soak,
};
use crate::release::{Change, Release};
use tidegate_api::kardinal::{self, Mode, Rollbacks};
use tidegate_api::tidegate;

/// How much work a call may do where it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Little enough for an I/O thread. Anything more is [`TooCostly`].
    Quick,
    /// Up to the budgets, which is never [`TooCostly`].
    Full,
}

/// The work needs [`Effort::Full`].
#[derive(Debug, thiserror::Error)]
#[error("the decision needs more than a quick evaluation")]
pub struct TooCostly;

/// The kinds that must stay writable whatever the gates say: the ways to lift
/// a freeze, and the controller's record.
pub(super) fn is_beyond_gates(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        (kardinal::GROUP, "PolicyGate" | "ChangeWindow")
            | (tidegate::GROUP, "GateOverride" | "ReleaseHistory")
    )
}

pub fn decide(
    release: &Release,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Decision, TooCostly> {
    decide_case(&Case::new(*release, snapshot, now), effort)
}

pub(super) fn decide_case(case: &Case, effort: Effort) -> Result<Decision, TooCostly> {
    let request = &case.release.request;
    let mut decision = Decision::default();
    if is_beyond_gates(request.group, request.kind) {
        return Ok(decision);
    }
    let mut judge = Judge::new(effort);
    let mut is_release = None;
    for gate in case.gates() {
        let applies = match gate.role {
            Role::Rule(_) => true,
            Role::Release => *is_release.get_or_insert_with(|| case.is_release()),
            Role::SkipPermission => false,
        };
        if applies {
            let result = hear(&mut judge, case, gate)?;
            decision.results.push(excuse(&mut judge, case, result)?);
        }
    }
    let direct = decision.results.len();
    if request.old.is_null() && case.is_bundle() {
        decision
            .results
            .extend(promotion::creation(&mut judge, case)?);
    }
    if !decision.allowed() {
        decision.subject = subject(case);
        let (direct, skips) = decision.results.split_at(direct);
        if !skips.iter().any(GateResult::denies) {
            decision.opens_at = forecast::opens_at(&mut judge, case, direct)?;
        }
    }
    Ok(decision)
}

/// What one gate says, before any excuse.
pub(super) fn hear(
    judge: &mut Judge,
    case: &Case,
    gate: &Arc<Gate>,
) -> Result<GateResult, TooCostly> {
    let evaluation = judge.evaluate(case, gate, case.now, Purpose::Verdict)?;
    let (outcome, message) = match evaluation.passed {
        Ok(true) => return Ok(GateResult::pass(gate)),
        Ok(false) => (Outcome::Fail, judge.message(case, gate)?),
        Err(error) => match gate.spec.message.trim() {
            "" => (Outcome::Error, format!("error: {error}")),
            message => (
                Outcome::Error,
                format!("{} (error: {error})", one_line(message)),
            ),
        },
    };
    let mut notes = evaluation.notes;
    if gate.reads(|root, _| matches!(root, "bundle" | "upstream" | "previousBundle")) {
        notes.extend(soak::unknown_environments(case, gate));
        notes.extend(bundle::trust_hint(case));
    }
    Ok(GateResult {
        outcome,
        message: one_line(&message),
        notes: notes.iter().map(|it| one_line(it)).collect(),
        ..GateResult::pass(gate)
    })
}

/// Finds the reason, if there is one, why a closed gate does not deny.
pub(super) fn excuse(
    judge: &mut Judge,
    case: &Case,
    mut result: GateResult,
) -> Result<GateResult, TooCostly> {
    if !result.failed() {
        return Ok(result);
    }
    if rolls_back_through(case, &result.gate) {
        (result.outcome, result.excuse) = (Outcome::Pass, Some(Excuse::Rollback));
    } else if already_failed(judge, case, &result.gate, case.now)? {
        result.excuse = Some(Excuse::AlreadyFailing);
    } else if result.mode == Mode::Enforce
        && let Some(opening) = overrides::opening(case, &result.gate, case.now)
    {
        result.outcome = Outcome::Overridden;
        result.excuse = Some(Excuse::Override(opening.record, opening.until));
    } else if result.mode == Mode::Enforce && !result.gate.spec.overridable {
        result
            .notes
            .push("this gate cannot be overridden".to_owned());
    }
    Ok(result)
}

pub(super) fn rolls_back_through(case: &Case, gate: &Gate) -> bool {
    !gate.is_rule() && gate.spec.rollbacks == Rollbacks::Allow && case.is_rollback()
}

/// A rule added later must not stop the scaling or relabelling of what broke it.
pub(super) fn already_failed(
    judge: &mut Judge,
    case: &Case,
    gate: &Gate,
    at: Timestamp,
) -> Result<bool, TooCostly> {
    let outside_template = matches!(case.release.change, Change::Incidental | Change::Resume);
    if !gate.is_rule() || !outside_template {
        return Ok(false);
    }
    let mut unchanged = case.release.request;
    unchanged.object = unchanged.old;
    let mut release = Release::new(unchanged);
    release.environment = case.release.environment;
    let mut before = Case::new(release, case.snapshot, case.now);
    before.remote = case.remote;
    // An object that the rule did not select cannot have broken it.
    if !before.is_selected_by(gate) {
        return Ok(false);
    }
    // The new object may have drained the budget, which says nothing of the old.
    let had_whole_budget = judge.has_whole_budget(gate);
    Ok(
        match judge.evaluate(&before, gate, at, Purpose::Verdict)?.passed {
            Ok(passed) => !passed,
            Err(error) => had_whole_budget || !error.is_limit(),
        },
    )
}

pub(super) fn subject(case: &Case) -> String {
    let request = &case.release.request;
    let mut words = vec![request.kind.to_owned()];
    words.push(match request.namespace {
        "" => request.name.to_owned(),
        namespace => format!("{namespace}/{}", request.name),
    });
    words.push(case.version());
    if !case.environment.is_empty() && !case.is_bundle() {
        words.push(format!("in {}", case.environment));
    }
    words.retain(|word| !word.is_empty());
    one_line(&words.join(" "))
}
