//! Whether a new Bundle may skip an environment.

use crate::decision::{GateResult, Outcome};
use crate::evaluator::{Evaluator, Purpose};
use crate::gate::{Role, Scope};
use crate::input::Input;
use crate::input_set::InputSet;

/// The verdict on each environment that the Bundle asks to skip.
pub(crate) fn permissions(evaluator: &mut Evaluator, input: &Input) -> Vec<GateResult> {
    let intent = input
        .bundle()
        .and_then(|bundle| bundle.spec.intent.as_ref());
    let skipped = intent
        .into_iter()
        .flat_map(|intent| &intent.skip_environments);
    skipped
        .flat_map(|environment| permission(evaluator, &input.bound_for(environment)))
        .collect()
}

/// Skipping is free unless an org gate guards the environment. Then an org skip-permission gate
/// must allow it.
fn permission(evaluator: &mut Evaluator, input: &Input) -> Vec<GateResult> {
    let org_gates = |role| {
        let gates = input.gates(InputSet::all());
        gates.filter(move |gate| gate.scope == Scope::Org && gate.role == role)
    };
    let strictest = org_gates(Role::Release).min_by_key(|gate| std::cmp::Reverse(gate.mode));
    let Some(guard) = strictest else {
        return Vec::new();
    };
    let refusal = format!("skipping {} is not permitted", input.environment);
    let mut refusals = Vec::new();
    let permissions = org_gates(Role::SkipPermission);
    for gate in permissions.filter(|gate| gate.spec.skip_permission != Some(false)) {
        let result = evaluator.evaluate_or_pass(input, gate, Purpose::Verdict);
        if !result.failed() {
            return vec![result];
        }
        refusals.push(GateResult {
            mode: guard.mode,
            message: format!("{refusal}: {}", result.message),
            ..result
        });
    }
    if refusals.is_empty() {
        let message =
            format!("{refusal}: this gate applies there, and no org gate grants skip permission");
        refusals.push(GateResult::new(guard, Outcome::Fail, message));
    }
    refusals
}
