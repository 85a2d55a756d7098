//! What gates are asked about a Bundle on its way to an environment.

use std::sync::Arc;

use tidegate_api::kardinal::Rollbacks;

use super::gates::Subject;
use crate::change_set::ChangeSet;
use crate::fact::FactKind;
use crate::gate::{Environments, Gate, Role};
use crate::input::{Input, Rollback};
use crate::input_set::InputSet;

/// A promotion step. Another cluster's Namespace is in an environment of its own, whose gates hold
/// as well, since no admission of ours will ask them.
pub(super) fn step<'a>(set: &ChangeSet<'a>, bundle: Input<'a>) -> Vec<Subject<'a>> {
    let mut environments = vec![bundle.environment];
    if set.target.remote_home.is_some() && !set.target.namespace.is_empty() {
        environments.push(bundle.environment_of(set.target.namespace));
        environments.dedup();
    }
    let subject = |environment| {
        let mut input = bundle.bound_for(environment);
        input.namespace_name = set.target.namespace;
        if set.restores_earlier_set {
            input.rollback = Rollback::Yes;
        }
        let gates = step_gates(&input);
        Subject::new(input, gates, set.known)
    };
    environments.into_iter().map(subject).collect()
}

/// The steps that a new Bundle will take, so that its author hears where it will wait.
pub(super) fn route<'a>(input: &Input<'a>) -> Vec<Subject<'a>> {
    let spec = input.bundle().map(|bundle| &bundle.spec);
    let skipped = spec.and_then(|spec| spec.intent.as_ref());
    let skipped = skipped.map_or(&[][..], |intent| &intent.skip_environments);
    let intent = input.release.request.object.at(&["spec", "intent"]);
    let last = intent.get("targetEnvironment").as_str().unwrap_or_default();
    let mut route = match input.pipeline() {
        Some(pipeline) => pipeline.route(last),
        None => vec![input.target.environment.unwrap_or(last)],
    };
    route.retain(|name| !name.is_empty() && !skipped.iter().any(|skip| skip == name));
    let provenance = spec.and_then(|spec| spec.provenance.as_ref());
    let claims_rollback = provenance.is_some_and(|provenance| !provenance.rollback_of.is_empty());
    let subject = |environment| {
        let input = input.bound_for(environment);
        let mut gates = step_gates(&input);
        // Whether a rollback is a true one, and so passes, is for its step to say.
        gates.retain(|gate| !claims_rollback || gate.spec.rollbacks != Rollbacks::Allow);
        // Only the step knows its namespace.
        gates.retain(|gate| gate.spec.namespace_selector.is_none());
        Subject {
            is_preview: true,
            ..Subject::new(input, gates, InputSet::OF_BUNDLE)
        }
    };
    route.into_iter().map(subject).collect()
}

/// The environment's release gates, then those that the Pipeline adds. A gate that it names holds
/// everywhere unless it lists environments, and fails if it is missing.
fn step_gates(input: &Input) -> Vec<Arc<Gate>> {
    let mut gates: Vec<_> = input.gates(InputSet::OF_BUNDLE).cloned().collect();
    let snapshot = input.snapshot;
    if let Some(pipeline) = input.pipeline() {
        let borrowed = (pipeline.policy_namespaces.iter())
            .flat_map(|namespace| snapshot.gate_sets(namespace))
            .flat_map(|set| set.candidates(input.environment, ""))
            .cloned();
        let named = pipeline.policy_gates.iter().filter_map(|reference| {
            let namespace = match reference.namespace.as_str() {
                "" => input.release.request.namespace,
                namespace => namespace,
            };
            if !snapshot.can_read(FactKind::Gate, namespace) {
                return None;
            }
            let Some(gate) = snapshot.gate(namespace, &reference.name) else {
                let message = "the Pipeline names this gate, but it does not exist";
                return Gate::closed(namespace, &reference.name, message, snapshot.settings())
                    .map(Arc::new);
            };
            let lists_none = gate.environments == Environments::Listed(Vec::new());
            (lists_none || gate.covers(input.environment)).then(|| gate.clone())
        });
        for gate in borrowed.chain(named) {
            if input.is_selected_by(&gate) && !gates.iter().any(|seen| Arc::ptr_eq(seen, &gate)) {
                gates.push(gate);
            }
        }
    }
    gates.retain(|gate| gate.role == Role::Release);
    gates
}
