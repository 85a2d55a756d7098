//! Judges a stored workload by the rules, as admission would if it were created now.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value as Json, json};

use super::change_set::{Caller, ChangeSet};
use super::decide::decide;
use super::evaluator::{Effort, Evaluator, Purpose};
use super::input::Input;
use super::input_set::InputSet;
use super::namespace::Namespace;
use super::{Gate, GateResult, Snapshot, Waiver, clock};
use crate::images::Lookup;
use crate::owner::{self, Owner};
use crate::release::{Request, WorkloadKind};
use tidegate_api::openreports::Subject;
use tidegate_cel::{Arena, IMAGE_TRUST, Value};

const MIRROR: &str = "kubernetes.io/config.mirror";

/// In seconds. Nothing announces that a registry is back, or that a signature has come or gone.
const REGISTRY_RETRY: i64 = 60;
const SIGNATURE_RECHECK: i64 = 3600;

/// Gates, exceptions, Namespaces and images, so that no other fact can change an audit.
pub struct Auditor {
    snapshot: Snapshot,
}

/// What the rules say of one workload.
pub struct Audit {
    pub subject: Subject,
    pub app: String,
    pub environment: String,
    /// Every rule that was judged. No override excuses one: it opens a gate, but mends nothing.
    pub results: Vec<GateResult>,
    /// When the clock alone may change a result.
    pub next_change: Option<Timestamp>,
    pub kind: WorkloadKind,
    /// The workload that it claims to be a copy of. See [`Auditor::leave_to_owner`].
    pub owner: Option<Owner>,
    /// What registries should be asked, before it is audited again.
    pub lookups: Vec<Lookup>,
}

/// All that the audits in one namespace depend on, but for the workloads.
#[derive(Default)]
pub struct AuditScope {
    rules: Vec<Arc<Gate>>,
    /// A digest of the Namespace, and of the exceptions and trusts that bear on it.
    namespace: u64,
}

impl Auditor {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            snapshot: snapshot.for_audit(),
        }
    }

    /// Whether none of those has been written between this and `snapshot`.
    pub fn is_current(&self, snapshot: &Snapshot) -> bool {
        self.snapshot.shares_policy(snapshot)
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The rules on any kind of workload.
    pub fn rules(&self) -> impl Iterator<Item = &Arc<Gate>> {
        self.snapshot.gates().filter(|gate| gate.judges_workloads())
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.snapshot.has_namespace(name)
    }

    /// The Namespace to audit, unless it is exempt, unknown or being deleted.
    fn namespace(&self, name: &str) -> Option<&Namespace> {
        let is_exempt = self.snapshot.settings().is_exempt_namespace(name);
        (self.snapshot.namespace(name)).filter(|namespace| {
            !is_exempt && namespace.object()["metadata"]["deletionTimestamp"].is_null()
        })
    }

    /// Compiles nothing, so it is safe on an I/O thread.
    pub fn scope(&self, name: &str) -> AuditScope {
        let Some(namespace) = self.namespace(name) else {
            return AuditScope::default();
        };
        let gates = self.snapshot.gate_sets(name).flat_map(|set| set.iter());
        let rules =
            gates.filter(|gate| gate.judges_workloads() && self.snapshot.is_under(name, gate));
        let mut digest = DefaultHasher::new();
        namespace.object().hash(&mut digest);
        let rules = Vec::from_iter(rules.cloned());
        let exceptions = rules
            .iter()
            .flat_map(|rule| self.snapshot.exceptions_to(rule));
        let mut exceptions =
            Vec::from_iter(exceptions.filter(|exception| exception.covers_namespace(name)));
        exceptions.sort_by_key(|exception| (&exception.namespace, &exception.name));
        exceptions.hash(&mut digest);
        for home in self
            .snapshot
            .settings()
            .policy_namespaces
            .iter()
            .map(String::as_str)
            .chain([name])
        {
            let trusts = self.snapshot.trusts.within(home);
            BTreeMap::from_iter(trusts.map(|(name, trust)| (name, &trust.spec))).hash(&mut digest);
        }
        AuditScope {
            rules,
            namespace: digest.finish(),
        }
    }

    /// Leaves in `audit` only the violations that `owner` does not account for. `object` is what was
    /// audited, and `owner` is what is stored under the name of the controller that it claims.
    ///
    /// A true owner accounts for each rule that the object would also break if it ran the owner's
    /// template, since the owner's own audit speaks for that template.
    pub fn leave_to_owner(&self, audit: &mut Audit, object: &Json, owner: &Json, now: Timestamp) {
        let claim = audit.owner.as_ref();
        let Some(claim) = claim.filter(|claim| claim.controls(object, owner)) else {
            return;
        };
        let kind = audit.kind;
        if owner::is_idle(kind, object) {
            return audit.results.clear();
        }
        let faithful = owner::faithful_copy(kind, object, claim.kind, owner);
        let expected = self.judge(kind, faithful, now);
        let expected = Vec::from_iter(expected.iter().flat_map(Audit::findings));
        audit.results.retain(|result| {
            !(expected.iter()).any(|other| Arc::ptr_eq(&other.gate, &result.gate))
        });
    }

    /// What the rules say of a stored workload by itself, if it is audited.
    pub fn judge(&self, kind: WorkloadKind, mut object: Json, now: Timestamp) -> Option<Audit> {
        // The items of a list name no kind, and a new object has none of the rest.
        let api_version = kind.resource().api_version;
        let as_new = json!({"apiVersion": api_version, "kind": kind.name(), "status": null,
            "metadata": {"managedFields": null, "resourceVersion": null}});
        json_patch::merge(&mut object, &as_new);
        object["status"] = json!({});
        let metadata = tidegate_api::decode::<ObjectMeta>(&object["metadata"]).ok()?;
        let namespace = metadata.namespace.as_deref()?;
        if !is_audited(kind, &metadata) || self.namespace(namespace).is_none() {
            return None;
        }
        let arena = Arena::new();
        let object = Value::from_json(&object, &arena);
        let request = Request::imagine(&arena, object, Value::Null, "", []).ok()?;
        let set = ChangeSet::of(Caller::Audit, request, InputSet::OF_STORED_OBJECT);
        let input = Input::new(set.first_write(), set.target, &self.snapshot, now);
        let decision = decide(&set, &self.snapshot, now);
        let mut audit = Audit {
            subject: Subject {
                namespace: namespace.to_owned(),
                kind: kind.name().to_owned(),
                name: request.name.to_owned(),
                api_version,
                uid: metadata.uid.clone().unwrap_or_default(),
            },
            app: input.app().to_owned(),
            environment: input.environment.to_owned(),
            results: decision.results,
            lookups: decision.lookups,
            next_change: None,
            kind,
            owner: Owner::claimed_by(kind, &metadata),
        };
        audit.results.retain(GateResult::was_judged);
        for result in &audit.results {
            let recheck = match &result.waiver {
                Some(Waiver::Exception(_, until)) => *until,
                _ if result.failure.lacks_answer => Some(clock::after(now, REGISTRY_RETRY)),
                _ => (result.gate.reads(|root, _| root == IMAGE_TRUST))
                    .then(|| clock::after(now, SIGNATURE_RECHECK)),
            };
            audit.next_change = clock::earlier(audit.next_change, recheck);
        }
        let mut evaluator = Evaluator::new(Effort::Full);
        let timed = audit.results.iter().map(|result| &result.gate);
        for gate in timed.filter(|gate| gate.inputs().contains(InputSet::CLOCK)) {
            let evaluation = evaluator.evaluate(&input, gate, now, Purpose::Forecast);
            audit.next_change = clock::earlier(audit.next_change, evaluation.next_change);
        }
        Some(audit)
    }
}

/// Whether a workload is audited. A Pod that is being deleted is stopped whatever its finalizers
/// say, and the kubelet runs a static Pod from a file, never from its mirror in the API.
pub fn is_audited(kind: WorkloadKind, metadata: &ObjectMeta) -> bool {
    let annotations = metadata.annotations.as_ref();
    let is_mirror = annotations.is_some_and(|annotations| annotations.contains_key(MIRROR));
    kind != WorkloadKind::Pod || !is_mirror && metadata.deletion_timestamp.is_none()
}

impl Audit {
    /// The violations, and those that an exception spares.
    pub fn findings(&self) -> impl Iterator<Item = &GateResult> {
        (self.results.iter()).filter(|result| result.is_finding())
    }

    pub fn violations(&self) -> impl Iterator<Item = &GateResult> {
        self.results.iter().filter(|result| result.failed())
    }
}

impl AuditScope {
    pub fn covers(&self, kind: WorkloadKind) -> bool {
        self.rules.iter().any(|rule| rule.judges(kind))
    }
}

/// A new status or label on a gate makes no difference.
impl PartialEq for AuditScope {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&Arc<Gate>, &Arc<Gate>)| {
            Arc::ptr_eq(a, b)
                || (&a.namespace, &a.name, a.scope, &a.spec)
                    == (&b.namespace, &b.name, b.scope, &b.spec)
        };
        self.rules.len() == other.rules.len()
            && (self.rules.is_empty() || self.namespace == other.namespace)
            && self.rules.iter().zip(&other.rules).all(same)
    }
}

impl Gate {
    /// Whether this is a rule on `kind`, or on the Pods of its template.
    pub fn judges(&self, kind: WorkloadKind) -> bool {
        self.lists_kind(kind.group(), kind.name()) || self.judges_template_of(kind)
    }

    pub fn judges_workloads(&self) -> bool {
        WorkloadKind::ALL.into_iter().any(|kind| self.judges(kind))
    }

    /// The first thing that the expression reads which tells who makes a change or when it may
    /// be made. A stored workload has no answer to that, so the audit skips the rule.
    pub fn unauditable(&self) -> Option<String> {
        self.first_input_in(!InputSet::OF_STORED_OBJECT)
    }
}
