//! "Opens at": the first instant at which waiting alone lets a denied change pass.
//!
//! Every evaluation reports when something that it read next changes. Until then its result
//! stands, so the search jumps from change to change and misses no opening. Metrics keep today's
//! values: nobody knows tomorrow's.

use std::collections::HashSet;

use jiff::Timestamp;
use tidegate_api::kardinal::Mode;

use crate::decision::{GateResult, Outcome, Waiver};
use crate::evaluator::{Evaluator, Purpose};
use crate::gate::Gate;
use crate::input::Input;
use crate::input_set::InputSet;
use crate::{clock, overrides, waiver};

/// Enough for a week minute by minute, or a year hour by hour.
pub(crate) const MAX_STEPS: usize = 11_000;

/// Whether a gate lets a change through at some instant, and when that may change.
pub(crate) struct GateForecast {
    pub open: bool,
    pub next_change: Option<Timestamp>,
}

/// A gate that must be open for one input at the opening time.
pub(crate) struct Condition<'s, 'a> {
    input: &'s Input<'a>,
    gate: &'s Gate,
    denies_now: bool,
    /// Without its inputs, only an override opens a gate.
    is_evaluable: bool,
}

impl<'s, 'a> Condition<'s, 'a> {
    /// The condition behind `result`, unless waiting cannot make it deny. A gate that passes now
    /// counts too, since it may close in the meantime.
    pub(crate) fn of(
        input: &'s Input<'a>,
        gate: &'s Gate,
        result: &GateResult,
        is_evaluable: bool,
    ) -> Option<Self> {
        let matters = match (result.outcome, &result.waiver) {
            _ if result.mode != Mode::Enforce => false,
            (_, Some(Waiver::Rollback | Waiver::NothingNew)) => false,
            (Outcome::Pass, _) => gate.inputs().contains(InputSet::CLOCK),
            (Outcome::Fail | Outcome::Error | Outcome::Overridden | Outcome::Excepted, _) => true,
            (Outcome::Deferred | Outcome::Unknown | Outcome::NotApplicable, _) => false,
        };
        matters.then(|| Self {
            input,
            gate,
            denies_now: result.denies(),
            is_evaluable,
        })
    }

    fn forecast(&self, evaluator: &mut Evaluator, at: Timestamp) -> Option<GateForecast> {
        let (input, gate) = (self.input, self.gate);
        let rolls_back = waiver::passes_as_rollback(input, gate);
        if rolls_back
            || !self.is_evaluable
                && overrides::opening(input, gate, at).is_none()
                && input.exception(gate, at).is_none()
        {
            return Some(GateForecast {
                open: rolls_back,
                next_change: None,
            });
        }
        forecast(evaluator, input, gate, at)
    }
}

/// The state of one gate at `at`. `None` when the budget is spent, or a fact cannot be read.
pub(crate) fn forecast(
    evaluator: &mut Evaluator,
    input: &Input,
    gate: &Gate,
    at: Timestamp,
) -> Option<GateForecast> {
    if let Some(exception) = input.exception(gate, at) {
        return Some(GateForecast {
            open: true,
            next_change: exception.expires_at,
        });
    }
    if let Some(opening) = overrides::opening(input, gate, at) {
        return Some(GateForecast {
            open: true,
            next_change: Some(opening.until),
        });
    }
    let evaluation = evaluator.evaluate(input, gate, at, Purpose::Forecast);
    let is_spent = (evaluation.passed.as_ref()).is_err_and(|error| error.is_limit());
    if is_spent || evaluation.unreadable.is_some() {
        return None;
    }
    Some(GateForecast {
        open: evaluation.passed == Ok(true)
            || waiver::is_ignored(gate, evaluation.failure)
            || waiver::already_failed(evaluator, input, gate, at, evaluation.failure),
        next_change: evaluation.next_change,
    })
}

/// A change at `at` itself, the start of a blackout, is in force a moment later.
pub(crate) fn step_past(at: Timestamp, change: Timestamp) -> Timestamp {
    if change > at {
        change
    } else {
        clock::after(at, 1)
    }
}

/// The first instant from `now` at which all `conditions` hold.
///
/// A delivery has a condition for each gate and workload. So that thousands of them cost no more
/// than they must, the search follows one input for each closed gate, and looks at the others only
/// once those are open.
pub(crate) fn opens_at(
    evaluator: &mut Evaluator,
    conditions: Vec<Condition>,
    now: Timestamp,
) -> Option<Timestamp> {
    let mut seen = HashSet::new();
    let (mut followed, mut others): (Vec<_>, Vec<_>) =
        (conditions.into_iter()).partition(|condition| {
            condition.denies_now && seen.insert(std::ptr::from_ref(condition.gate))
        });
    let mut at = now;
    for _ in 0..MAX_STEPS {
        let mut latest = latest_closed(evaluator, &mut followed, at)?;
        if latest.is_none() {
            latest = latest_closed(evaluator, &mut others, at)?;
            followed.extend(latest.map(|(_, index)| others.swap_remove(index)));
        }
        match latest {
            Some((next, _)) => at = next,
            None => return Some(at),
        }
    }
    None
}

/// Among the `conditions` that are closed at `at`, the one that stays so for longest: when it next
/// changes, and its index. Drops those that are open for good. The outer `None` means that waiting
/// is not known to help.
fn latest_closed(
    evaluator: &mut Evaluator,
    conditions: &mut Vec<Condition>,
    at: Timestamp,
) -> Option<Option<(Timestamp, usize)>> {
    let mut latest = None;
    for condition in std::mem::take(conditions) {
        let forecast = condition.forecast(evaluator, at)?;
        match forecast.next_change {
            None if forecast.open => continue,
            None => return None,
            // An opening that lasts no time is none.
            Some(change) if forecast.open && change > at => {}
            Some(change) => latest = latest.max(Some((step_past(at, change), conditions.len()))),
        }
        conditions.push(condition);
    }
    Some(latest)
}
