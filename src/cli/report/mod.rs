//! Verdicts in each output format. Nothing here does I/O.

pub mod explanation;
pub mod junit;
pub mod sarif;
pub mod text;

use tidegate_api::kardinal::Mode;
use tidegate_offline::Verdict;
use tidegate_offline::explanation::{Entry, GateEntry};
use tidegate_policy::GateResult;

pub fn json(verdicts: &[Verdict]) -> Vec<Entry<'_, GateEntry<'_>>> {
    let entries = verdicts.iter().map(|verdict| {
        let results = verdict.decision.results.iter().map(GateEntry::new);
        Entry::new(verdict, results.collect())
    });
    entries.collect()
}

/// What a closed gate says, whether or not it denies. `None` for an open one.
fn finding(result: &GateResult) -> Option<String> {
    let (gate, message) = (&result.gate, &result.message);
    if result.denies() {
        Some(format!("{} ({}): {message}", gate.name, gate.scope))
    } else if result.mode == Mode::Audit && result.failed() {
        Some(format!(
            "{} ({}) fails, in audit mode: {message}",
            gate.name, gate.scope
        ))
    } else {
        result.warning()
    }
}

/// Why a gate that covers the object gave no answer, if it gave none.
fn not_judged(result: &GateResult) -> Option<String> {
    let (gate, message) = (&result.gate, &result.message);
    (!result.was_judged())
        .then(|| format!("{} ({}) was not judged: {message}", gate.name, gate.scope))
}
