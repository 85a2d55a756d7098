//! Everything that the validator asks about a write, once its shape is known to be good.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::access::{self, AccessCheck};
use super::approval::review_approval;
use super::change_set::ChangeSet;
use super::decide::decide_within;
use super::evaluator::{Effort, TooCostly};
use super::exemption::Exemption;
use super::input::Input;
use super::reach::NoEffect;
use super::review_fact::{kind_to_review, review_fact};
use super::review_override::review_override;
use super::settings::KindPattern;
use super::snapshot::Staleness;
use super::{Decision, Gate, Snapshot, authors, record, review_exception, review_gate};
use crate::neighbours::argo_rollouts;
use crate::neighbours::platform::{self, ReservedName};
use crate::release::Request;
use tidegate_api::tidegate::record::Note;
use tidegate_api::{Invalid, kardinal, keys, tidegate};

const MAX_TEAM_GATES: usize = 100;
const MAX_ORG_GATES: usize = 2_000;

#[derive(Default)]
pub struct Admission {
    pub refusal: Option<Refusal>,
    pub warnings: Vec<String>,
    pub decision: Decision,
    /// The write stands only if its sender passes all of these.
    pub access_checks: Vec<AccessCheck>,
    /// For a gate, the groups and kinds whose schemas would check its fields better.
    pub schemas_wanted: BTreeSet<(String, String)>,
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
    /// The object is a gate that this install's modules, kinds and namespaces give no effect.
    #[error("{0}")]
    Unreachable(String),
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
    review(set, &input, effort)
}

/// [`admit`], with what the write adds to the record.
pub fn admit_for_record(
    set: &ChangeSet,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<(Admission, Option<Note>), TooCostly> {
    let input = Input::new(set.first_write(), set.target, snapshot, now);
    let mut admission = review(set, &input, effort)?;
    record::keep_requests(&input, &mut admission);
    let note = record::note(&input, &admission);
    Ok((admission, note))
}

fn review(set: &ChangeSet, input: &Input, effort: Effort) -> Result<Admission, TooCostly> {
    let (snapshot, now) = (input.snapshot, input.now);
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
    let is_namespace = request.is("", "Namespace") && !request.object.is_null();
    if is_namespace && platform::reserved_name(request, settings) == Some(ReservedName::Requested) {
        let reason = "the name is reserved, so it cannot be requested as a project; \
            an administrator can create the Namespace itself";
        return Ok(Refusal::Invalid(denied(reason.to_owned())).into());
    }
    // Unless it is registered, rules would see only some writes of a Namespace.
    if is_namespace && !settings.registers(&KindPattern::parse("Namespace")) {
        return Ok(admission);
    }
    if let Some(field) = argo_rollouts::forged_status(request)
        && Exemption::of_sender(request.namespace, request.user, settings).is_none()
    {
        let field = super::decision::one_line(field);
        let reason = format!("only the controller of Argo Rollouts may write status.{field}");
        return Ok(Refusal::Forged(denied(reason)).into());
    }
    admission.decision.exemption = Exemption::of(request, settings);
    if admission.decision.exemption.is_some() {
        return Ok(admission);
    }
    if let Some(reason) = authors::forgery(input) {
        return Ok(Refusal::Forged(denied(reason)).into());
    }
    match review_own_kind(input, effort)?
        .and_then(|warnings| check_fields(input, warnings, &mut admission))
    {
        Ok(warnings) => admission.warnings = warnings,
        Err(invalid) => {
            admission.refusal = Some(Refusal::Invalid(denied(invalid.to_string())));
            return Ok(admission);
        }
    }
    match ineffective_gate(input) {
        Some(NoEffect::InAnyInstall(cause)) => {
            return Ok(Refusal::Invalid(denied(cause.to_string())).into());
        }
        Some(NoEffect::InThisInstall(cause)) => {
            return Ok(Refusal::Unreachable(denied(cause.to_string())).into());
        }
        None => {}
    }
    admission.decision = decide_within(effort, set, snapshot, now)?;
    // Even a write that is no release must not pass by an override that may have been revoked, or by
    // an approval that may have been withdrawn.
    let decision = &admission.decision;
    if !decision.overrides_used().is_empty() || !decision.approvers.is_empty() {
        admission.decision.stale = snapshot.staleness(now);
    }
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
    } else if let Some(kind) = kind_to_review(request) {
        if effort == Effort::Quick {
            return Err(TooCostly);
        }
        in_its_namespace(request).and_then(|object| review_fact(kind, &object).map(|()| Vec::new()))
    } else if request.is(tidegate::GROUP, "GateException")
        && request.object.get("spec") != request.old.get("spec")
    {
        in_its_namespace(request)
            .and_then(|object| review_exception(&object, input.snapshot, Some(input.now)))
    } else if created && request.is(tidegate::GROUP, "GateOverride") {
        review_override(input)
    } else if created && request.is(tidegate::GROUP, "Approval") {
        review_approval(input).map(|()| Vec::new())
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
    let object = in_its_namespace(request)?;
    let same = |path: &[&str]| request.object.at(path) == request.old.at(path);
    let unchanged = same(&["spec"]) && same(&["metadata", "labels", keys::SCOPE]);
    match review_gate(&object, settings) {
        // However bad a stored gate is, its finalizers can be removed.
        Err(_) if unchanged => Ok(Vec::new()),
        verdict => verdict,
    }
}

/// Refuses a gate that newly reads a field which its kinds lack. One that is stored with it, or was
/// imported, only earns a warning.
fn check_fields(
    input: &Input,
    mut warnings: Vec<String>,
    admission: &mut Admission,
) -> Result<Vec<String>, Invalid> {
    let (request, snapshot) = (&input.release.request, input.snapshot);
    let read =
        |request: &Request| Gate::new(&in_its_namespace(request).ok()?, snapshot.settings()).ok();
    let Some(gate) = request
        .is(kardinal::GROUP, "PolicyGate")
        .then(|| read(request))
        .flatten()
    else {
        return Ok(warnings);
    };
    admission.schemas_wanted = gate.schemas_wanted(snapshot);
    let typos = gate.typos(snapshot);
    let stored = (!typos.is_empty() && !request.old.is_null())
        .then(|| read(&input.before().release.request));
    let stored = stored
        .flatten()
        .map(|old| old.typos(snapshot))
        .unwrap_or_default();
    for typo in typos {
        if !gate.is_imported && stored.iter().all(|old| old.name != typo.name) {
            return Err(typo.refusal());
        }
        warnings.push(typo.invalid.to_string());
    }
    Ok(warnings)
}

fn in_its_namespace(request: &Request) -> Result<serde_json::Value, Invalid> {
    let mut object =
        serde_json::to_value(request.object).map_err(|error| Invalid::new("object", error))?;
    let placed = serde_json::json!({"metadata": {"namespace": request.namespace}});
    json_patch::merge(&mut object, &placed);
    Ok(object)
}

/// Why the gate that is written could have no effect. One that is stored already can still be
/// applied again, relabelled and deleted.
fn ineffective_gate(input: &Input) -> Option<NoEffect> {
    let (request, settings) = (&input.release.request, input.snapshot.settings());
    let is_same = |path: &[&str]| request.object.at(path) == request.old.at(path);
    let has_same_reach = || {
        let keys = [keys::SCOPE, keys::GATE_TYPE, keys::APPLIES_TO];
        is_same(&["spec"])
            && is_same(&["metadata", "annotations", keys::APPLIES_TO])
            && keys.iter().all(|key| is_same(&["metadata", "labels", key]))
    };
    if !request.is(kardinal::GROUP, "PolicyGate") || has_same_reach() {
        return None;
    }
    // A stored gate that does not compile may be taken out of its environments.
    let gate = review_gate::read_valid(&in_its_namespace(request).ok()?, settings).ok()?;
    gate.reach(settings).err()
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
