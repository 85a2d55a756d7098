//! Everything that the validator asks about a write, once its shape is known to be good.

use jiff::{SignedDuration, Timestamp};

use super::access::{self, AccessCheck};
use super::change_set::ChangeSet;
use super::decide::decide_within;
use super::evaluator::{Effort, TooCostly};
use super::exemption::Exemption;
use super::input::Input;
use super::settings::KindPattern;
use super::snapshot::Staleness;
use super::{Decision, Snapshot, authors, review_gate};
use tidegate_api::{Invalid, kardinal, keys, tidegate};
use tidegate_cel::Value;

const MAX_TEAM_GATES: usize = 100;
const MAX_ORG_GATES: usize = 2_000;

/// How far a client's clock may run ahead when it asks for the longest override.
/// The override ends at the cap all the same.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct Admission {
    pub refusal: Option<Refusal>,
    pub warnings: Vec<String>,
    pub decision: Decision,
    /// The write stands only if its sender passes all of these.
    pub access_checks: Vec<AccessCheck>,
}

/// Why a write is denied. Each holds the whole message.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// A gate is closed.
    #[error("{0}")]
    Gates(String),
    /// The object is one of ours, and wrong.
    #[error("{0}")]
    Invalid(String),
    /// The write names someone else as its author.
    #[error("{0}")]
    Forged(String),
    /// Why the facts are too old to judge by.
    #[error("{0}; retry shortly")]
    Stale(Staleness),
}

impl From<Refusal> for Admission {
    fn from(refusal: Refusal) -> Self {
        Self {
            refusal: Some(refusal),
            ..Self::default()
        }
    }
}

pub fn admit(
    set: &ChangeSet,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Admission, TooCostly> {
    let input = Input::new(set.first_write(), set.target, snapshot, now);
    let (request, settings) = (&input.release.request, snapshot.settings());
    let denied = |reason: String| format!("tidegate denied {}: {reason}", input.title());
    // No user and no namespace is exempt from these, since the controller acts for them all.
    let mut admission = Admission {
        access_checks: access::checks(request, settings, denied),
        ..Admission::default()
    };
    if let Some(invalid) = access::forbidden_reference(request, settings) {
        return Ok(Refusal::Invalid(denied(invalid.to_string())).into());
    }
    // Unless it is registered, rules would see only some writes of a Namespace.
    let is_namespace = request.is("", "Namespace") && !request.object.is_null();
    if is_namespace && !settings.registers(&KindPattern::parse("Namespace")) {
        return Ok(admission);
    }
    admission.decision.exemption = Exemption::of(request, settings);
    if admission.decision.exemption.is_some() {
        return Ok(admission);
    }
    if let Some(reason) = authors::forgery(&input) {
        return Ok(Refusal::Forged(denied(reason)).into());
    }
    match review_own_kind(&input, effort)? {
        Ok(warnings) => admission.warnings = warnings,
        Err(invalid) => return Ok(Refusal::Invalid(denied(invalid.to_string())).into()),
    }
    admission.decision = decide_within(effort, set, snapshot, now)?;
    admission.refusal = match admission.decision.stale {
        Some(staleness) => Some(Refusal::Stale(staleness)),
        None => admission.decision.denial().map(Refusal::Gates),
    };
    admission.warnings.extend(admission.decision.warnings());
    Ok(admission)
}

/// The checks of our own kinds that need the settings, the clock or other objects.
fn review_own_kind(
    input: &Input,
    effort: Effort,
) -> Result<Result<Vec<String>, Invalid>, TooCostly> {
    let request = &input.release.request;
    let created = request.old.is_null();
    Ok(if request.is(kardinal::GROUP, "PolicyGate") {
        if effort == Effort::Quick {
            return Err(TooCostly);
        }
        gate(input)
    } else if created && request.is(tidegate::GROUP, "GateOverride") {
        gate_override(input)
    } else if created && input.is_bundle() {
        Ok(bundle_warnings(input))
    } else {
        Ok(Vec::new())
    })
}

fn gate(input: &Input) -> Result<Vec<String>, Invalid> {
    let (request, settings) = (&input.release.request, input.snapshot.settings());
    let namespace = request.namespace;
    if request.old.is_null() {
        let is_org = settings.is_policy_namespace(namespace);
        let limit = if is_org {
            MAX_ORG_GATES
        } else {
            MAX_TEAM_GATES
        };
        let sets = input.snapshot.gate_sets(namespace);
        let stored = sets.flat_map(|set| set.iter());
        if stored
            .filter(|gate| gate.namespace == namespace && gate.name != request.name)
            .count()
            >= limit
        {
            let reason = format!("{namespace} already holds its limit of {limit} PolicyGates");
            return Err(Invalid::new("metadata.namespace", reason));
        }
    }
    let mut object =
        serde_json::to_value(request.object).map_err(|error| Invalid::new("object", error))?;
    json_patch::merge(
        &mut object,
        &serde_json::json!({"metadata": {"namespace": namespace}}),
    );
    let same = |path: &[&str]| request.object.at(path) == request.old.at(path);
    let unchanged = same(&["spec"]) && same(&["metadata", "labels", keys::SCOPE]);
    match review_gate(&object, settings) {
        // However bad a stored gate is, its finalizers can be removed.
        Err(_) if unchanged => Ok(Vec::new()),
        verdict => verdict,
    }
}

fn gate_override(input: &Input) -> Result<Vec<String>, Invalid> {
    let request = &input.release.request;
    let spec = request.object.get("spec");
    let expires: Timestamp = (spec.get("expiresAt").as_str().unwrap_or_default().parse())
        .map_err(|error| Invalid::new("spec.expiresAt", error))?;
    let longest = input.snapshot.settings().max_override;
    if expires.duration_since(input.now) > longest.saturating_add(CLOCK_SKEW) {
        let reason = format!("an override lasts at most {longest:#} (--max-override)");
        return Err(Invalid::new("spec.expiresAt", reason));
    }
    let expired = "spec.expiresAt has passed, so this override opens nothing".to_owned();
    let names = spec
        .get("gates")
        .items()
        .iter()
        .copied()
        .filter_map(Value::as_str);
    let unopened = names.filter_map(|name| {
        let sets = input.snapshot.gate_sets(request.namespace);
        match sets
            .flat_map(|set| set.iter())
            .find(|gate| gate.name == name)
        {
            None => Some(format!(
                "spec.gates: no gate named {name:?} applies to this namespace"
            )),
            Some(gate) if !gate.spec.overridable => {
                Some(format!("spec.gates: {name} is not overridable"))
            }
            Some(_) => None,
        }
    });
    Ok((expires <= input.now)
        .then_some(expired)
        .into_iter()
        .chain(unopened)
        .collect())
}

/// A Pipeline applied a moment ago may not have been seen, so these only warn.
fn bundle_warnings(input: &Input) -> Vec<String> {
    let Some(spec) = input.bundle().map(|bundle| &bundle.spec) else {
        return Vec::new();
    };
    let name = &spec.pipeline;
    let Some(pipeline) = input.pipeline() else {
        return vec![format!(
            "spec.pipeline: this namespace has no Pipeline {name:?} yet"
        )];
    };
    (spec.intent.iter())
        .flat_map(|intent| {
            intent
                .skip_environments
                .iter()
                .chain([&intent.target_environment])
        })
        .filter(|name| !name.is_empty() && !pipeline.has(name))
        .map(|name| format!("spec.intent: Pipeline {name} has no environment {name:?}"))
        .collect()
}
