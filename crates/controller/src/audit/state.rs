//! What the audit remembers of one namespace. To save memory it keeps a few hashes for each
//! workload and violation, and never a result. It keeps nothing for a copy of another workload's
//! template, such as a ReplicaSet's Pod, unless that is in the Report or about to be read.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::reconcile::COST_OF_A_REQUEST;
use super::report::Violation;
use tidegate_api::openreports::Finding;
use tidegate_policy::Owner;
use tidegate_policy::audit::{AuditScope, is_audited};
use tidegate_policy::release::WorkloadKind;

/// The least time between two audits of a workload that only the clock asks for.
const CLOCK_PAUSE: SignedDuration = SignedDuration::from_secs(10);

/// Copies are not counted, so a namespace that has any is taken to have this many of that kind.
const ASSUMED_COPIES: usize = 20 * COST_OF_A_REQUEST;

/// Between this many and twice as many copies are remembered as read.
const RECENT_COPIES: usize = 8192;

/// How a watch showed a workload.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seen {
    Listed,
    Written,
    Deleted,
}

/// The fingerprints of the copies that were read last, in the whole cluster. They spare a read for
/// each change of a new Pod's status.
#[derive(Default)]
pub(super) struct RecentCopies {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl RecentCopies {
    /// Whether `fingerprint` is new.
    fn insert(&mut self, fingerprint: u64) -> bool {
        if self.newer.len() >= RECENT_COPIES {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(fingerprint) && !self.older.contains(&fingerprint)
    }
}

pub(super) type Key = (WorkloadKind, Box<str>);

#[derive(Default)]
pub(super) struct NamespaceState {
    workloads: BTreeMap<Key, WorkloadState>,
    /// The kinds of which the namespace has had copies.
    copy_kinds: BTreeSet<WorkloadKind>,
    /// Those whose copies must all be read again.
    scans: BTreeSet<WorkloadKind>,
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
    is_copy: bool,
    /// False from the start of a relist until it shows this workload.
    is_listed: bool,
}

/// What is kept of one audit. The default is that of a workload that is clean, or gone.
#[derive(Clone, Default)]
pub(super) struct ResultDigest {
    violations: Option<Arc<[Violation]>>,
    due: Option<Timestamp>,
}

pub(super) type ResultDigests = BTreeMap<Key, ResultDigest>;

/// The work that a namespace needs.
pub(super) struct Work {
    /// The workloads that may have changed, as they were last read.
    pub stale: ResultDigests,
    /// The others that belong in the Report.
    pub violators: ResultDigests,
    /// The kinds whose copies must all be read.
    pub scans: BTreeSet<WorkloadKind>,
    /// About how many objects of each kind the namespace has.
    pub sizes: BTreeMap<WorkloadKind, usize>,
    pub must_write: bool,
    pub has_report: bool,
}

/// What a reconcile found and wrote.
pub(super) struct Reconciled {
    pub results: ResultDigests,
    /// If the Report was brought up to date, its version. There is none without violations.
    pub written: Option<Option<String>>,
    /// Whether workloads changed while they were read, so that the Report is yet to be written.
    pub is_partial: bool,
}

impl ResultDigest {
    pub(super) fn new(
        findings: &[Finding],
        next_change: Option<Timestamp>,
        now: Timestamp,
    ) -> Self {
        let soonest = now.checked_add(CLOCK_PAUSE).unwrap_or(now);
        Self {
            violations: (!findings.is_empty())
                .then(|| findings.iter().map(Violation::of).collect()),
            due: next_change.map(|at| at.max(soonest)),
        }
    }

    pub(super) fn violations(&self) -> &[Violation] {
        self.violations.as_deref().unwrap_or_default()
    }

    /// Whether it passes a rule that `earlier` broke.
    fn mends(&self, earlier: &Self) -> bool {
        let is_broken = |rule| self.violations().iter().any(|now| now.rule == rule);
        (earlier.violations().iter()).any(|before| !is_broken(before.rule))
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
        self.scans.clone_from(&self.copy_kinds);
        self.must_write = true;
    }

    pub(super) fn observe(
        &mut self,
        kind: WorkloadKind,
        metadata: &ObjectMeta,
        seen: Seen,
        recent: &mut RecentCopies,
    ) {
        let key = (kind, metadata.name.as_deref().unwrap_or_default().into());
        if seen == Seen::Deleted || !is_audited(kind, metadata) {
            let gone = self.workloads.remove(&key);
            self.must_write |= gone.is_some_and(|workload| workload.result.violations.is_some());
            return;
        }
        let is_copy = Owner::claimed_by(kind, metadata).is_some();
        let known = self.workloads.get(&key);
        let (is_known, is_reported) = (
            known.is_some(),
            known.is_some_and(|workload| workload.result.violations.is_some()),
        );
        // Before Kubernetes 1.33 a Pod has no generation, so any write may be to its spec. And a
        // copy leaves the Report when its status says that it has finished.
        let version = (metadata.resource_version.as_ref())
            .filter(|_| metadata.generation.is_none() || is_copy && is_reported);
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
        if is_copy {
            self.copy_kinds.insert(kind);
        }
        if is_copy && !is_known {
            if !self.scope.covers(kind) {
                return;
            } else if seen == Seen::Listed {
                self.scans.insert(kind);
                return;
            } else if !recent.insert(fingerprint) {
                return;
            }
        }
        let workload = self.workloads.entry(key).or_default();
        (workload.is_listed, workload.is_copy) = (true, is_copy);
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
        let has_stale = self.has_stale || !self.scans.is_empty();
        self.must_write || has_stale || self.due.is_some_and(|at| at <= now)
    }

    /// Whether nothing would be lost with this state. Copies go with their Namespace.
    pub(super) fn is_empty(&self, has_namespace: bool) -> bool {
        let has_copies = has_namespace && !self.copy_kinds.is_empty();
        self.workloads.is_empty() && !has_copies && !self.has_report()
    }

    fn has_report(&self) -> bool {
        self.seen.is_some() || self.written.is_some()
    }

    /// Hands out the pending work. What changes from here on is left for the next reconcile.
    pub(super) fn take(&mut self, now: Timestamp) -> Work {
        let mut work = Work {
            stale: ResultDigests::new(),
            violators: ResultDigests::new(),
            scans: std::mem::take(&mut self.scans),
            sizes: (self.copy_kinds.iter())
                .map(|kind| (*kind, ASSUMED_COPIES))
                .collect(),
            must_write: std::mem::take(&mut self.must_write),
            has_report: self.has_report(),
        };
        self.has_stale = false;
        let mut covered = WorkloadKind::ALL.to_vec();
        covered.retain(|kind| self.scope.covers(*kind));
        work.scans.retain(|kind| covered.contains(kind));
        for (key, workload) in &mut self.workloads {
            *work.sizes.entry(key.0).or_default() += 1;
            let is_scanned = workload.is_copy && work.scans.contains(&key.0);
            let is_due = workload.result.due.is_some_and(|at| at <= now);
            let is_stale = std::mem::take(&mut workload.is_stale) || is_due || is_scanned;
            if !covered.contains(&key.0) {
                workload.result = ResultDigest::default();
            } else if is_stale {
                work.stale.insert(key.clone(), workload.result.clone());
            } else if workload.result.violations.is_some() {
                work.violators.insert(key.clone(), workload.result.clone());
            }
        }
        work
    }

    pub(super) fn record(&mut self, reconciled: Reconciled) {
        for (key, result) in reconciled.results {
            if let Some(workload) = self.workloads.get_mut(&key) {
                // Its copies may still run the old template, which it no longer accounts for.
                let made = Owner::kind_made_by(key.0).filter(|kind| self.copy_kinds.contains(kind));
                self.scans
                    .extend(made.filter(|_| result.mends(&workload.result)));
                workload.result = result;
            } else if result.violations.is_some() {
                // A scan found this copy, or it was deleted during the reconcile. Reading it once
                // more tells which, and takes it out of the Report if it is gone.
                let workload = WorkloadState {
                    result,
                    is_stale: true,
                    is_copy: true,
                    is_listed: true,
                    ..WorkloadState::default()
                };
                self.workloads.insert(key, workload);
                self.has_stale = true;
            }
        }
        self.workloads.retain(|_, workload| {
            !workload.is_copy || workload.is_stale || workload.result.violations.is_some()
        });
        self.must_write |= reconciled.is_partial;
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

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
