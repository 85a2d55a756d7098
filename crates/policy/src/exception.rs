//! GateExceptions: which one spares a workload from a gate, and what admission says of a new one.

use std::hash::Hash;

use jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::tidegate::{GateException, OverrideUse};
use tidegate_api::{Invalid, keys};

use crate::decision::one_line;
use crate::gate::{Gate, Scope};
use crate::input::Input;
use crate::settings::is_listed;
use crate::snapshot::Snapshot;

#[derive(Hash, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    pub namespace: String,
    pub name: String,
    #[serde(skip)]
    gates: Vec<String>,
    pub namespaces: Vec<String>,
    pub workloads: Vec<String>,
    pub reason: String,
    pub created_by: String,
    pub expires_at: Option<Timestamp>,
}

impl Exception {
    pub(crate) fn new(mut object: GateException) -> Self {
        // A finalizer keeps the object, but it has been revoked.
        let revoked = (object.metadata.deletion_timestamp.as_ref()).map(|_| Timestamp::UNIX_EPOCH);
        Self {
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
            created_by: object
                .annotations_mut()
                .remove(keys::CREATED_BY)
                .unwrap_or_default(),
            gates: object.spec.gates,
            namespaces: object.spec.namespaces,
            workloads: object.spec.workloads,
            reason: object.spec.reason,
            expires_at: revoked.or(object.spec.expires_at),
        }
    }

    pub fn has_ended(&self, at: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= at)
    }

    pub fn covers_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || is_listed(&self.namespaces, namespace)
    }

    pub(crate) fn record(&self, gate: &Gate) -> OverrideUse {
        OverrideUse {
            gate: gate.name.clone(),
            name: self.name.clone(),
            created_by: self.created_by.clone(),
            reason: one_line(&self.reason),
        }
    }
}

impl Snapshot {
    /// The exceptions to `gate`, ended or not. Only whoever could change a gate can make one: they
    /// are in a policy namespace for an org gate, and beside a team's gate for that.
    pub fn exceptions_to<'s>(&'s self, gate: &'s Gate) -> impl Iterator<Item = &'s Exception> {
        let homes = match gate.scope {
            Scope::Org => &self.settings().policy_namespaces[..],
            Scope::Team => std::slice::from_ref(&gate.namespace),
        };
        let stored = homes.iter().flat_map(|home| self.exceptions.within(home));
        stored
            .map(|(_, exception)| exception)
            .filter(|exception| exception.gates.contains(&gate.name))
    }
}

impl<'a> Input<'a> {
    /// The longest-lasting exception that spares this input from `gate` at `at`.
    pub(crate) fn exception(&self, gate: &'a Gate, at: Timestamp) -> Option<&'a Exception> {
        if self.snapshot.exceptions.is_empty() {
            return None;
        }
        // A Bundle's own name is of one release.
        let name = match self.is_bundle() {
            true => self.app(),
            false => self.release.request.name,
        };
        // A Namespace is in no namespace, but an exception for it means it too.
        let namespace = match self.release.request.is("", "Namespace") {
            true => name,
            false => self.namespace_name,
        };
        let spares = |exception: &&Exception| {
            !exception.has_ended(at)
                && exception.covers_namespace(namespace)
                && (exception.workloads.is_empty() || is_listed(&exception.workloads, name))
        };
        let sparing = self.snapshot.exceptions_to(gate).filter(spares);
        sparing.max_by_key(|exception| {
            (
                exception.expires_at.unwrap_or(Timestamp::MAX),
                &exception.name,
            )
        })
    }
}

/// The warnings about an exception, or why it could spare nothing. Its gates may be yet to come, and
/// Git goes on applying one that has ended, so neither of those is refused.
pub fn review_exception(
    object: &serde_json::Value,
    snapshot: &Snapshot,
    now: Option<Timestamp>,
) -> Result<Vec<String>, Invalid> {
    let exception = Exception::new(crate::decode::read(object)?);
    let (home, mut warnings) = (exception.namespace.as_str(), Vec::new());
    let is_org = snapshot.settings().is_policy_namespace(home);
    if !is_org && !exception.covers_namespace(home) {
        let reason =
            format!("an exception in {home} counts only there, for that namespace's own gates");
        return Err(Invalid::new("spec.namespaces", reason));
    }
    if is_org && exception.namespaces.is_empty() && exception.workloads.is_empty() {
        let reason =
            "needs namespaces or workloads; to spare everything, set the gate's mode to audit";
        return Err(Invalid::new("spec", reason));
    }
    if is_org && exception.namespaces.is_empty() {
        warnings.push(
            "without spec.namespaces, any team is spared that gives a workload one of these names"
                .to_owned(),
        );
    }
    for (index, name) in exception.gates.iter().enumerate() {
        let gates = snapshot.gate_sets(home).flat_map(|set| set.iter());
        let named = Vec::from_iter(gates.filter(|gate| gate.name == *name));
        if named.is_empty() {
            warnings.push(format!("spec.gates: there is no gate {name} yet"));
        } else if !is_org && named.iter().all(|gate| gate.scope == Scope::Org) {
            let homes = snapshot.settings().policy_namespaces.join(", ");
            let reason = format!(
                "{name} is an org gate, so an exception to it counts only in a policy namespace ({homes})"
            );
            return Err(Invalid::new(format!("spec.gates[{index}]"), reason));
        }
    }
    if let Some(end) = exception.expires_at.filter(|end| now >= Some(*end)) {
        warnings.push(format!(
            "spec.expiresAt: {end} has passed, so it spares nothing"
        ));
    }
    Ok(warnings)
}
