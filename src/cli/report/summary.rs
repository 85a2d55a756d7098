//! One line about a gate's result, for every format but JSON.

use tidegate_api::kardinal::Mode;
use tidegate_policy::GateResult;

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
