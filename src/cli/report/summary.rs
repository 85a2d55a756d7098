//! One line about a gate's result, for every format but JSON.

use tidegate_api::kardinal::Mode;
use tidegate_policy::{Decision, GateResult};

/// What a closed gate says, whether or not it denies.
pub(super) fn finding(result: &GateResult) -> Option<String> {
    let (gate, message) = (&result.gate, &result.message);
    if result.denies() {
        Some(format!("{} ({}): {message}", gate.name, gate.scope))
    } else if result.mode == Mode::Audit && result.failed() {
        Some(format!(
            "{} ({}) fails, in audit mode: {message}",
            gate.name, gate.scope
        ))
    } else if let Some(exception) = result.exception() {
        Some(format!(
            "{} ({}) fails, but is {exception}",
            gate.name, gate.scope
        ))
    } else {
        result.warning()
    }
}

/// Why a gate that covers the object gave no answer, if it gave none.
pub(super) fn not_judged(result: &GateResult) -> Option<String> {
    let (gate, message) = (&result.gate, &result.message);
    (!result.was_judged())
        .then(|| format!("{} ({}) was not judged: {message}", gate.name, gate.scope))
}

/// What would open a denied change, and what could not be read that no gate's result names.
pub(super) fn advice(decision: &Decision) -> impl Iterator<Item = &String> {
    let is_named = |cause: &String| {
        decision
            .results
            .iter()
            .any(|result| result.message == *cause)
    };
    let unknown = (decision.unknown.iter()).filter(move |cause| !is_named(cause));
    decision.remedies.iter().chain(unknown)
}
