//! What the audit remembers of one namespace. To save memory it keeps a few hashes for each
//! workload, and never a result.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use tidegate_policy::audit::{Audit, AuditScope, is_audited};
use tidegate_policy::release::WorkloadKind;

/// The least time between two audits of a workload that only the clock asks for.
const CLOCK_PAUSE: SignedDuration = SignedDuration::from_secs(10);

pub(super) type Key = (WorkloadKind, Box<str>);

#[derive(Default)]
pub(super) struct NamespaceState {
    workloads: BTreeMap<Key, WorkloadState>,
    scope: AuditScope,
    has_stale: bool,
    /// Whether the Report may be wrong even if no stale workload's violations have changed.
    must_write: bool,
    /// The earliest time at which the clock may change a result.
    due: Option<Timestamp>,
    /// The Report's version as its watch last showed it.
    seen: Option<String>,
    /// The Report's version as our last reconcile left it.
    written: Option<String>,
    has_report_changed: bool,
}

#[derive(Default)]
struct WorkloadState {
    /// Changes with whatever a rule can read.
    fingerprint: u64,
    result: ResultDigest,
    is_stale: bool,
    /// False from the start of a relist until it shows this workload.
    is_listed: bool,
}

/// What is kept of one audit. The default is that of a workload that is clean, or gone.
#[derive(Clone, Copy, Default)]
pub(super) struct ResultDigest {
    /// A digest of the violations, if there are any.
    pub violations: Option<u64>,
    due: Option<Timestamp>,
}

pub(super) type ResultDigests = BTreeMap<Key, ResultDigest>;

/// The work that a namespace needs.
pub(super) struct Work {
    /// The workloads that may have changed, as they were last read.
    pub stale: ResultDigests,
    /// The others that belong in the Report.
    pub violators: Vec<Key>,
    /// How many workloads the namespace has.
    pub workload_count: usize,
    pub must_write: bool,
    pub has_report: bool,
}

/// What a reconcile found and wrote.
pub(super) struct Reconciled {
    pub results: ResultDigests,
    /// If the Report was brought up to date, its version. There is none without violations.
    pub written: Option<Option<String>>,
}

impl ResultDigest {
    pub(super) fn new(audit: &Audit, now: Timestamp) -> Self {
        let violations: Vec<_> = (audit.violations())
            .map(|result| {
                (
                    &result.gate.namespace,
                    &result.gate.name,
                    result.outcome as u8,
                    &result.message,
                )
            })
            .collect();
        let soonest = now.checked_add(CLOCK_PAUSE).unwrap_or(now);
        Self {
            violations: (!violations.is_empty())
                .then(|| digest((&audit.subject, &audit.app, &violations))),
            due: audit.next_change.map(|at| at.max(soonest)),
        }
    }
}

impl NamespaceState {
    pub(super) fn new(scope: AuditScope) -> Self {
        Self {
            scope,
            ..Self::default()
        }
    }

    pub(super) fn set_scope(&mut self, scope: AuditScope) {
        if std::mem::replace(&mut self.scope, scope) != self.scope {
            self.invalidate();
        }
    }

    /// Marks every workload stale, and the Report as due to be written.
    pub(super) fn invalidate(&mut self) {
        self.workloads
            .values_mut()
            .for_each(|workload| workload.is_stale = true);
        self.must_write = true;
    }

    pub(super) fn observe(&mut self, kind: WorkloadKind, metadata: &ObjectMeta, exists: bool) {
        let key = (kind, metadata.name.as_deref().unwrap_or_default().into());
        if !exists || !is_audited(kind, metadata) {
            let gone = self.workloads.remove(&key);
            self.must_write |= gone.is_some_and(|workload| workload.result.violations.is_some());
            return;
        }
        // Before Kubernetes 1.33 a Pod has no generation, so any write may be to its spec.
        let version =
            (metadata.resource_version.as_ref()).filter(|_| metadata.generation.is_none());
        let fingerprint = digest((
            (&metadata.uid, metadata.generation, version),
            (
                &metadata.labels,
                &metadata.annotations,
                &metadata.finalizers,
            ),
            Vec::from_iter(
                metadata
                    .owner_references
                    .iter()
                    .flatten()
                    .map(|owner| &owner.uid),
            ),
        ));
        let workload = self.workloads.entry(key).or_default();
        workload.is_listed = true;
        if std::mem::replace(&mut workload.fingerprint, fingerprint) != fingerprint
            && self.scope.covers(kind)
        {
            (workload.is_stale, self.has_stale) = (true, true);
        }
    }

    pub(super) fn begin_list(&mut self, kind: WorkloadKind) {
        let workloads = self.workloads.iter_mut().filter(|(key, _)| key.0 == kind);
        workloads.for_each(|(_, workload)| workload.is_listed = false);
    }

    pub(super) fn end_list(&mut self, kind: WorkloadKind) {
        self.workloads.retain(|key, workload| {
            let is_gone = key.0 == kind && !workload.is_listed;
            self.must_write |= is_gone && workload.result.violations.is_some();
            !is_gone
        });
    }

    /// Notes the Report's version, or that there is no Report.
    pub(super) fn observe_report(&mut self, version: Option<String>) {
        (self.seen, self.has_report_changed) = (version, true);
    }

    /// Whether a reconcile is due. Ask only while none of this namespace runs, or its own write
    /// may look like someone else's.
    pub(super) fn has_work(&mut self, now: Timestamp) -> bool {
        self.must_write |=
            std::mem::take(&mut self.has_report_changed) && self.seen != self.written;
        self.must_write || self.has_stale || self.due.is_some_and(|at| at <= now)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.workloads.is_empty() && !self.has_report()
    }

    fn has_report(&self) -> bool {
        self.seen.is_some() || self.written.is_some()
    }

    /// Hands out the pending work. What changes from here on is left for the next reconcile.
    pub(super) fn take(&mut self, now: Timestamp) -> Work {
        let mut work = Work {
            stale: ResultDigests::new(),
            violators: Vec::new(),
            workload_count: self.workloads.len(),
            must_write: std::mem::take(&mut self.must_write),
            has_report: self.has_report(),
        };
        self.has_stale = false;
        let mut covered = WorkloadKind::ALL.to_vec();
        covered.retain(|kind| self.scope.covers(*kind));
        for (key, workload) in &mut self.workloads {
            let is_due = workload.result.due.is_some_and(|at| at <= now);
            let is_stale = std::mem::take(&mut workload.is_stale) || is_due;
            if !covered.contains(&key.0) {
                workload.result = ResultDigest::default();
            } else if is_stale {
                work.stale.insert(key.clone(), workload.result);
            } else if workload.result.violations.is_some() {
                work.violators.push(key.clone());
            }
        }
        work
    }

    pub(super) fn record(&mut self, reconciled: Reconciled) {
        for (key, result) in reconciled.results {
            match self.workloads.get_mut(&key) {
                Some(workload) => workload.result = result,
                // It was deleted during the reconcile, perhaps after it was put in the Report.
                None => self.must_write |= result.violations.is_some(),
            }
        }
        if let Some(version) = reconciled.written {
            self.written = version;
        }
        self.due = self
            .workloads
            .values()
            .filter_map(|workload| workload.result.due)
            .min();
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
