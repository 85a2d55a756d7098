//! What an override does to each gate, and the refusal of a new one that could open nothing.

use jiff::{SignedDuration, Timestamp};
use tidegate_api::Invalid;
use tidegate_api::kardinal::Mode;

use crate::gate::Gate;
use crate::input::Input;
use crate::snapshot::Snapshot;

/// How far a client's clock may run ahead when it asks for the longest override.
/// The override ends at the cap all the same.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// What an override does to a gate. Each message follows the gate's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OverrideEffect<'a> {
    #[error("is opened")]
    Opens,
    #[error(
        "does not apply to this namespace in {0}, so it is opened only for what goes from here to where it does"
    )]
    OpensDeliveries(&'a str),
    #[error("does not apply to this namespace, which is in {0}")]
    Elsewhere(&'a str),
    #[error("is in {0} mode, so it denies nothing")]
    NotEnforced(Mode),
    #[error("is not overridable")]
    NotOverridable,
}

/// What an override in `namespace` that takes in `gate` does to it.
pub fn override_effect<'a>(
    gate: &Gate,
    (namespace, environment): (&str, &'a str),
    snapshot: &Snapshot,
) -> OverrideEffect<'a> {
    let is_selected = !snapshot.has_namespace(namespace) || snapshot.is_selected(namespace, gate);
    let applies = gate.covers(environment) && is_selected;
    if !applies && !may_deliver_elsewhere(snapshot, namespace) {
        OverrideEffect::Elsewhere(environment)
    } else if gate.mode != Mode::Enforce {
        OverrideEffect::NotEnforced(gate.mode)
    } else if !gate.spec.overridable {
        OverrideEffect::NotOverridable
    } else if applies {
        OverrideEffect::Opens
    } else {
        OverrideEffect::OpensDeliveries(environment)
    }
}

/// The warnings about the GateOverride that `input` creates, or why it is refused.
pub(crate) fn review_override(input: &Input) -> Result<Vec<String>, Invalid> {
    let spec = input.release.request.object.get("spec");
    check_expiry(input, spec.get("expiresAt").as_str().unwrap_or_default())?;
    if (spec.get("app").as_str()).is_some_and(|app| app.contains(',') || app.trim() != app) {
        let reason = "must be the name of one app; write a GateOverride for each";
        return Err(Invalid::new("spec.app", reason));
    }
    let names = spec.get("gates").items().iter();
    let names = Vec::from_iter(names.filter_map(|name| name.as_str()));
    if names.is_empty() {
        return review_blanket(input);
    }
    let unopened = Vec::from_iter(names.iter().filter_map(|name| unopened(input, name)));
    if unopened.len() == names.len() {
        return Err(opens_nothing("spec.gates", &unopened.join("; ")));
    }
    // A freeze of another team's namespace is far more likely named by mistake than for a delivery.
    let place = (input.release.request.namespace, input.environment);
    let named = gates(input)
        .filter(|gate| gate.spec.namespaces().is_some() && names.contains(&&*gate.name));
    let elsewhere = named.filter_map(|gate| match override_effect(gate, place, input.snapshot) {
        effect @ OverrideEffect::OpensDeliveries(_) => Some(format!("{} {effect}", gate.name)),
        _ => None,
    });
    let warnings =
        (unopened.into_iter().chain(elsewhere)).map(|cause| format!("spec.gates: {cause}"));
    Ok(warnings.collect())
}

fn check_expiry(input: &Input, text: &str) -> Result<(), Invalid> {
    const FIELD: &str = "spec.expiresAt";
    let expires: Timestamp = text.parse().map_err(|error| Invalid::new(FIELD, error))?;
    let longest = input.snapshot.settings().max_override;
    if expires.duration_since(input.now) > longest.saturating_add(CLOCK_SKEW) {
        let reason = format!("an override lasts at most {longest:#} (--max-override)");
        return Err(Invalid::new(FIELD, reason));
    }
    if expires <= input.now {
        return Err(opens_nothing(FIELD, &format!("{expires} has passed")));
    }
    Ok(())
}

/// An override that names no gate is refused if gates deny here and it opens none of them. Where
/// none does yet, it is for those to come.
fn review_blanket(input: &Input) -> Result<Vec<String>, Invalid> {
    let mut closed = Vec::new();
    for gate in gates(input) {
        match no_effect(input, gate) {
            None => return Ok(Vec::new()),
            Some(cause @ OverrideEffect::NotOverridable) => {
                closed.push(format!("{} {cause}", gate.name))
            }
            Some(_) => {}
        }
    }
    match closed.is_empty() {
        true => Ok(vec!["no gate is enforced in this namespace yet".to_owned()]),
        false => Err(opens_nothing("spec", &closed.join("; "))),
    }
}

/// Why no gate of this name is opened, if none is. An org gate and a team's may share a name.
fn unopened(input: &Input, name: &str) -> Option<String> {
    let mut reason = format!("no gate named {name:?} applies to this namespace");
    for gate in gates(input).filter(|gate| gate.name == name) {
        reason = format!("{name} {}", no_effect(input, gate)?);
    }
    Some(reason)
}

fn gates<'a>(input: &Input<'a>) -> impl Iterator<Item = &'a Gate> + use<'a> {
    let sets = input.snapshot.gate_sets(input.release.request.namespace);
    sets.flat_map(|set| set.iter()).map(AsRef::as_ref)
}

fn no_effect<'a>(input: &Input<'a>, gate: &Gate) -> Option<OverrideEffect<'a>> {
    let place = (input.release.request.namespace, input.environment);
    match override_effect(gate, place, input.snapshot) {
        OverrideEffect::Opens | OverrideEffect::OpensDeliveries(_) => None,
        cause => Some(cause),
    }
}

/// Whether this namespace's overrides may count in other environments than its own, as they do for
/// a Pipeline's steps and for deliveries to other clusters.
fn may_deliver_elsewhere(snapshot: &Snapshot, namespace: &str) -> bool {
    let is_on = |module| snapshot.settings().has_module(module);
    is_on("apps") || is_on("fleet") || snapshot.pipelines.count(namespace) > 0
}

fn opens_nothing(field: &str, cause: &str) -> Invalid {
    Invalid::new(field, format!("{cause}, so this override opens nothing"))
}
