//! The reasons why a closed gate does not deny.

use jiff::Timestamp;
use tidegate_api::kardinal::{FailurePolicy, Mode, Rollbacks};

use crate::decision::{GateResult, Outcome, Waiver};
use crate::evaluator::{Evaluator, Failure, Purpose};
use crate::gate::Gate;
use crate::input::Input;
use crate::overrides;
use crate::release::{Change, Workload, WorkloadKind};

/// Gives a failed `result` its waiver, if it has one.
pub(crate) fn apply(
    evaluator: &mut Evaluator,
    input: &Input,
    result: &mut GateResult,
    is_evaluable: bool,
) {
    let (gate, failure) = (&result.gate, result.failure);
    if passes_as_rollback(input, gate) {
        (result.outcome, result.waiver) = (Outcome::Pass, Some(Waiver::Rollback));
    } else if input.exception(gate, input.now).is_some() {
        except(input, result);
    } else if failure.lacks_answer && brings_nothing_new(input, gate) {
        (result.outcome, result.waiver) = (Outcome::Pass, Some(Waiver::NothingNew));
        result.message.clear();
    } else if is_evaluable && already_failed(evaluator, input, gate, input.now, failure) {
        result.waiver = Some(Waiver::AlreadyFailing);
    } else if is_ignored(gate, failure) {
        result.waiver = Some(Waiver::IgnoredError);
    } else if result.mode == Mode::Enforce
        && let Some(opening) = overrides::opening(input, gate, input.now)
    {
        result.outcome = Outcome::Overridden;
        result.waiver = Some(Waiver::Override(opening.record.into(), opening.until));
    } else if result.mode == Mode::Enforce && !gate.spec.overridable {
        (result.notes).push("this gate cannot be overridden".to_owned());
    }
}

/// Gives a failed `result` its exception, if it has one. That is the one waiver which an audit takes.
pub(crate) fn except(input: &Input, result: &mut GateResult) {
    if let Some(exception) = input.exception(&result.gate, input.now) {
        result.waiver = Some(Waiver::Exception(
            exception.record(&result.gate).into(),
            exception.expires_at,
        ));
        result.outcome = Outcome::Excepted;
    }
}

pub(crate) fn is_ignored(gate: &Gate, failure: Failure) -> bool {
    failure.is_ignorable && gate.spec.failure_policy == Some(FailurePolicy::Ignore)
}

/// Whether a rule may pass without a registry's answer. Scaling, rolling back and replacing a Pod
/// must work while the registry is down.
fn brings_nothing_new(input: &Input, gate: &Gate) -> bool {
    let is_known = || match input.change {
        Change::Incidental => true,
        Change::Content => false,
        Change::Start | Change::Template => {
            // A bare Pod or Job is new, even with an image that runs already.
            let is_replaced = |workload: Workload| {
                workload.controller().is_some()
                    || !matches!(workload.kind, WorkloadKind::Pod | WorkloadKind::Job)
                    || input.runs_cron_job()
            };
            input.release.workload.is_some_and(is_replaced)
                && !input.is_release()
                && !input.is_task()
                || gate.spec.rollbacks == Rollbacks::Allow && input.is_rollback()
        }
    };
    gate.is_rule() && input.release.workload.is_some() && is_known()
}

pub(crate) fn passes_as_rollback(input: &Input, gate: &Gate) -> bool {
    lets_rollbacks_pass(gate) && input.is_rollback()
}

pub(crate) fn lets_rollbacks_pass(gate: &Gate) -> bool {
    !gate.is_rule() && gate.spec.rollbacks == Rollbacks::Allow
}

/// Whether the old object broke this rule too, and the write leaves its template alone or rolls it
/// back. A rule that is added later must not stop the scaling or the recovery of what already runs.
pub(crate) fn already_failed(
    evaluator: &mut Evaluator,
    input: &Input,
    gate: &Gate,
    at: Timestamp,
    failure: Failure,
) -> bool {
    if !gate.is_rule() {
        return false;
    }
    if input.release.request.old.is_null() {
        return input.puts_back_whole();
    }
    if failure.checks & gate.checks_of_the_write() != 0 {
        return false;
    }
    let outside_template = matches!(input.change, Change::Incidental | Change::Start)
        && !(gate.spec.holds_violations_still() && changes_what_is_read(input, gate));
    let rolls_back = || gate.spec.rollbacks == Rollbacks::Allow && input.is_rollback();
    if !outside_template && !rolls_back() {
        return false;
    }
    let before = input.before();
    // An object that the rule did not select cannot have broken it.
    if !before.is_selected_by(gate) {
        return false;
    }
    // The new object may have drained the budget, which says nothing of the old.
    let had_whole_budget = evaluator.has_whole_budget(gate);
    let old = evaluator.evaluate(&before, gate, at, Purpose::Verdict);
    let failed = match &old.passed {
        Ok(passed) => !passed,
        Err(error) => !old.failure.lacks_answer && (had_whole_budget || !error.is_limit()),
    };
    // One broken validation is no licence to break another.
    failed && failure.checks & !old.failure.checks == 0
}

/// For a write that leaves the template alone.
fn changes_what_is_read(input: &Input, gate: &Gate) -> bool {
    let request = &input.release.request;
    let differs = |path: &[String]| {
        let [new, old] = [request.object, request.old]
            .map(|root| path.iter().fold(root, |value, key| value.get(key)));
        new != old
    };
    let is_changed = |path: &[String]| match (&*path[0], path.get(1).map(String::as_str)) {
        ("object", _) => differs(&path[1..]),
        ("request", None | Some("object")) => true,
        // A Pod's resources can change while its images stay.
        ("release", Some("podSpec" | "containers")) => {
            request.is("", "Pod") && differs(&["spec".to_owned()])
        }
        _ => false,
    };
    !input.is_seen_as_pod_by(gate) && gate.paths().any(is_changed)
}
