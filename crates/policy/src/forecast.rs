//! "Opens at": the first instant at which waiting alone lets a denied write pass.
//!
//! Every evaluation reports when something that it read next changes. Until
//! then its result stands, so the search jumps from change to change and misses
//! no opening. Metrics keep today's values: nobody knows tomorrow's.

use jiff::Timestamp;

use super::case::Case;
use super::decide::{TooCostly, already_failed, rolls_back_through};
use super::judge::{Judge, Purpose};
use super::{Gate, GateResult, clock, overrides};
use tidegate_api::kardinal::Mode;

/// Enough for a week minute by minute, or a year hour by hour.
pub const MAX_STEPS: usize = 11_000;

/// Whether a gate lets a write through at some instant, and when that may change.
pub struct Outlook {
    pub open: bool,
    pub next_change: Option<Timestamp>,
}

/// `None` when the budget is spent, and nothing more can be known.
pub fn outlook(
    judge: &mut Judge,
    case: &Case,
    gate: &Gate,
    at: Timestamp,
) -> Result<Option<Outlook>, TooCostly> {
    if let Some(opening) = overrides::opening(case, gate, at) {
        return Ok(Some(Outlook {
            open: true,
            next_change: Some(opening.until),
        }));
    }
    let evaluation = judge.evaluate(case, gate, at, Purpose::Forecast)?;
    if evaluation
        .passed
        .as_ref()
        .is_err_and(|error| error.is_limit())
    {
        return Ok(None);
    }
    Ok(Some(Outlook {
        open: evaluation.passed == Ok(true) || already_failed(judge, case, gate, at)?,
        next_change: evaluation.next_change,
    }))
}

/// A change at `at` itself, the start of a blackout, is in force a moment later.
pub fn step_past(at: Timestamp, change: Timestamp) -> Timestamp {
    if change > at {
        change
    } else {
        clock::after(at, 1)
    }
}

/// Gates that pass now count too, since they may close in the meantime.
pub fn opens_at(
    judge: &mut Judge,
    case: &Case,
    results: &[GateResult],
) -> Result<Option<Timestamp>, TooCostly> {
    // The closed gates come first, so that a hopeless one ends the search at once.
    let mut enforced: Vec<_> = results
        .iter()
        .filter(|it| it.mode == Mode::Enforce)
        .collect();
    enforced.sort_by_key(|result| !result.denies());
    let mut gates: Vec<&Gate> = enforced.iter().map(|result| &*result.gate).collect();
    gates.retain(|gate| !rolls_back_through(case, gate));

    let mut at = case.now;
    for _ in 0..MAX_STEPS {
        let mut resume = None;
        let mut changing = Vec::with_capacity(gates.len());
        for gate in gates {
            let Some(outlook) = outlook(judge, case, gate, at)? else {
                return Ok(None);
            };
            match outlook.next_change {
                None if outlook.open => continue,
                None => return Ok(None),
                // An opening that lasts no time is none.
                Some(change) if outlook.open && change > at => {}
                Some(change) => resume = resume.max(Some(step_past(at, change))),
            }
            changing.push(gate);
        }
        match resume {
            Some(next) => (at, gates) = (next, changing),
            None => return Ok(Some(at)),
        }
    }
    Ok(None)
}
