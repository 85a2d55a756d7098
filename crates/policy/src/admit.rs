//! Everything that the validator asks about a write, once its shape is known to be good.

use jiff::{SignedDuration, Timestamp};

use super::case::Case;
use super::decide::{Effort, TooCostly, decide_case, subject};
use super::settings::KindPattern;
use super::{Decision, Settings, Snapshot, authors, review_gate};
use crate::release::{Change, Release, Request};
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
    /// Set when the write stands only if the user has the verb `assign` on the
    /// Namespace that it names. This is the denial to give if not.
    pub unless_assigner: Option<String>,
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
    Stale(String),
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
    release: &Release,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Admission, TooCostly> {
    let (request, settings) = (&release.request, snapshot.settings());
    let case = Case::new(*release, snapshot, now);
    let denied = |reason: String| format!("tidegate denied {}: {reason}", subject(&case));
    let mut admission = Admission::default();
    if request.is("", "Namespace") && !request.object.is_null() {
        admission.unless_assigner = changed_key(request).map(|key| {
            let (verb, user) = (keys::ASSIGN_VERB, request.user);
            denied(format!(
                "changing {key} needs the verb {verb} on this Namespace, which {user:?} lacks"
            ))
        });
        // Unless it is registered, rules would see only some writes of a Namespace.
        if !settings.registers(&KindPattern::parse("Namespace")) {
            return Ok(admission);
        }
    }
    if is_exempt(request, settings) {
        return Ok(admission);
    }
    if let Some(reason) = authors::forgery(&case) {
        return Ok(Refusal::Forged(denied(reason)).into());
    }
    match review_own_kind(&case, effort)? {
        Ok(warnings) => admission.warnings = warnings,
        Err(invalid) => return Ok(Refusal::Invalid(denied(invalid.to_string())).into()),
    }
    if let Some(reason) = snapshot.staleness(now)
        && (case.is_release() || case.is_bundle() && request.old.is_null())
    {
        return Ok(Refusal::Stale(reason).into());
    }
    admission.decision = decide_case(&case, effort)?;
    admission.refusal = admission.decision.denial().map(Refusal::Gates);
    admission.warnings.extend(admission.decision.warnings());
    Ok(admission)
}

fn is_own(request: &Request) -> bool {
    matches!(request.group, kardinal::GROUP | tidegate::GROUP)
}

/// The writes that the webhook configurations keep from us. They pass here too,
/// so that a configuration that sends more cannot stop the cluster's recovery.
pub(super) fn is_exempt(request: &Request, settings: &Settings) -> bool {
    !matches!(request.operation, "CREATE" | "UPDATE")
        || !matches!(request.subresource, "" | "ephemeralcontainers" | "resize")
        || is_housekeeping(request, settings)
        || !is_own(request) && (request.is_being_deleted() || settings.is_exempt(request.user))
}

/// Our controller lifts scheduling gates from Pods and sets the expiry of its
/// Jobs. A rule that refused either would leave an admitted release stuck.
fn is_housekeeping(request: &Request, settings: &Settings) -> bool {
    request.user == settings.controller_user
        && (request.is("", "Pod") || request.is("batch", "Job"))
        && Release::new(*request).change == Change::Incidental
}

/// A label or annotation of ours that the write sets, changes or removes.
fn changed_key<'a>(request: &Request<'a>) -> Option<&'a str> {
    ["labels", "annotations"].into_iter().find_map(|map| {
        let [new, old] = [request.object, request.old].map(|it| it.at(&["metadata", map]));
        let names = new.entries().iter().chain(old.entries());
        names
            .filter_map(|(key, _)| key.as_str())
            .find(|key| key.starts_with(keys::PREFIX) && new.get(key) != old.get(key))
    })
}

/// The checks of our own kinds that need the settings, the clock or other objects.
fn review_own_kind(case: &Case, effort: Effort) -> Result<Result<Vec<String>, Invalid>, TooCostly> {
    let request = &case.release.request;
    let created = request.old.is_null();
    Ok(if request.is(kardinal::GROUP, "PolicyGate") {
        if effort == Effort::Quick {
            return Err(TooCostly);
        }
        gate(case)
    } else if created && request.is(tidegate::GROUP, "GateOverride") {
        gate_override(case)
    } else if created && case.is_bundle() {
        Ok(bundle_warnings(case))
    } else {
        Ok(Vec::new())
    })
}

fn gate(case: &Case) -> Result<Vec<String>, Invalid> {
    let (request, settings) = (&case.release.request, case.snapshot.settings());
    let namespace = request.namespace;
    if request.old.is_null() {
        let is_org = settings.is_policy_namespace(namespace);
        let limit = if is_org {
            MAX_ORG_GATES
        } else {
            MAX_TEAM_GATES
        };
        let sets = case.snapshot.gate_sets(namespace);
        let stored = sets.flat_map(|set| set.iter());
        if stored
            .filter(|it| it.namespace == namespace && it.name != request.name)
            .count()
            >= limit
        {
            let reason = format!("{namespace} already holds its limit of {limit} PolicyGates");
            return Err(Invalid::new("metadata.namespace", reason));
        }
    }
    let mut object =
        serde_json::to_value(request.object).map_err(|it| Invalid::new("object", it))?;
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

fn gate_override(case: &Case) -> Result<Vec<String>, Invalid> {
    let request = &case.release.request;
    let spec = request.object.get("spec");
    let expires: Timestamp = (spec.get("expiresAt").as_str().unwrap_or_default().parse())
        .map_err(|error| Invalid::new("spec.expiresAt", error))?;
    let longest = case.snapshot.settings().max_override;
    if expires.duration_since(case.now) > longest.saturating_add(CLOCK_SKEW) {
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
        let sets = case.snapshot.gate_sets(request.namespace);
        match sets.flat_map(|set| set.iter()).find(|it| it.name == name) {
            None => Some(format!(
                "spec.gates: no gate named {name:?} applies to this namespace"
            )),
            Some(gate) if !gate.spec.overridable => {
                Some(format!("spec.gates: {name} is not overridable"))
            }
            Some(_) => None,
        }
    });
    Ok((expires <= case.now)
        .then_some(expired)
        .into_iter()
        .chain(unopened)
        .collect())
}

/// A Pipeline applied a moment ago may not have been seen, so these only warn.
fn bundle_warnings(case: &Case) -> Vec<String> {
    let Some(spec) = case.bundle().map(|it| &it.spec) else {
        return Vec::new();
    };
    let name = &spec.pipeline;
    let Some(pipeline) = case.pipeline() else {
        return vec![format!(
            "spec.pipeline: this namespace has no Pipeline {name:?} yet"
        )];
    };
    (spec.intent.iter())
        .flat_map(|it| it.skip_environments.iter().chain([&it.target_environment]))
        .filter(|it| !it.is_empty() && !pipeline.has(it))
        .map(|it| format!("spec.intent: Pipeline {name} has no environment {it:?}"))
        .collect()
}
