//! What is remembered of one namespace: a few numbers for each workload, and never a result.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use tidegate_policy::audit::{Audit, Remit, is_audited};
use tidegate_policy::release::WorkloadKind;

/// However often a rule's reading of the clock changes, a workload is left alone this long.
const CLOCK_PAUSE: SignedDuration = SignedDuration::from_secs(10);

pub type Key = (WorkloadKind, Box<str>);

#[derive(Default)]
pub struct Ledger {
    members: BTreeMap<Key, Member>,
    remit: Remit,
    has_stale: bool,
    /// Whether the Report may be wrong even if no stale workload's violations have changed.
    must_file: bool,
    /// No member is due before this.
    due: Option<Timestamp>,
    /// The Report's version as its watch last showed it, and as our last pass left it.
    seen: Option<String>,
    filed: Option<String>,
    has_report_news: bool,
}

#[derive(Default)]
struct Member {
    /// Changes with whatever a rule can read.
    fingerprint: u64,
    reading: Reading,
    is_stale: bool,
    /// False from the start of a relist until it shows this workload.
    is_listed: bool,
}

/// The gist of an audit. The default is that of a workload that is clean, or gone.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// A digest of the violations, if there are any.
    pub violations: Option<u64>,
    due: Option<Timestamp>,
}

pub type Readings = BTreeMap<Key, Reading>;

/// The work that a namespace needs.
pub struct Job {
    /// The workloads that may have changed, as they were last read.
    pub stale: Readings,
    /// The others that belong in the Report.
    pub violators: Vec<Key>,
    pub population: usize,
    pub must_file: bool,
    pub has_report: bool,
}

pub struct Done {
    pub readings: Readings,
    /// If the Report was brought up to date, its version. There is none without violations.
    pub filed: Option<Option<String>>,
}

impl Reading {
    pub fn new(audit: &Audit, now: Timestamp) -> Self {
        let said: Vec<_> = (audit.violations())
            .map(|it| {
                (
                    &it.gate.namespace,
                    &it.gate.name,
                    it.outcome as u8,
                    &it.message,
                )
            })
            .collect();
        let soonest = now.checked_add(CLOCK_PAUSE).unwrap_or(now);
        Self {
            violations: (!said.is_empty()).then(|| digest((&audit.subject, &audit.app, &said))),
            due: audit.next_change.map(|at| at.max(soonest)),
        }
    }
}

impl Ledger {
    pub fn new(remit: Remit) -> Self {
        Self {
            remit,
            ..Self::default()
        }
    }

    pub fn set_remit(&mut self, remit: Remit) {
        if std::mem::replace(&mut self.remit, remit) != self.remit {
            self.doubt();
        }
    }

    /// Has everything read again.
    pub fn doubt(&mut self) {
        self.members.values_mut().for_each(|it| it.is_stale = true);
        self.must_file = true;
    }

    pub fn observe(&mut self, kind: WorkloadKind, metadata: &ObjectMeta, exists: bool) {
        let key = (kind, metadata.name.as_deref().unwrap_or_default().into());
        if !exists || !is_audited(kind, metadata) {
            let gone = self.members.remove(&key);
            self.must_file |= gone.is_some_and(|it| it.reading.violations.is_some());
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
            Vec::from_iter(metadata.owner_references.iter().flatten().map(|it| &it.uid)),
        ));
        let member = self.members.entry(key).or_default();
        member.is_listed = true;
        if std::mem::replace(&mut member.fingerprint, fingerprint) != fingerprint
            && self.remit.covers(kind)
        {
            (member.is_stale, self.has_stale) = (true, true);
        }
    }

    pub fn begin_list(&mut self, kind: WorkloadKind) {
        let members = self.members.iter_mut().filter(|(key, _)| key.0 == kind);
        members.for_each(|(_, it)| it.is_listed = false);
    }

    pub fn end_list(&mut self, kind: WorkloadKind) {
        self.members.retain(|key, it| {
            let is_gone = key.0 == kind && !it.is_listed;
            self.must_file |= is_gone && it.reading.violations.is_some();
            !is_gone
        });
    }

    /// Notes the Report's version, or that there is no Report.
    pub fn observe_report(&mut self, version: Option<String>) {
        (self.seen, self.has_report_news) = (version, true);
    }

    /// Ask only while no job of this namespace runs, or its own write may look like another's.
    pub fn has_work(&mut self, now: Timestamp) -> bool {
        self.must_file |= std::mem::take(&mut self.has_report_news) && self.seen != self.filed;
        self.must_file || self.has_stale || self.due.is_some_and(|at| at <= now)
    }

    pub fn is_blank(&self) -> bool {
        self.members.is_empty() && !self.has_report()
    }

    fn has_report(&self) -> bool {
        self.seen.is_some() || self.filed.is_some()
    }

    /// What changes from here on is left for the next job.
    pub fn take(&mut self, now: Timestamp) -> Job {
        let mut job = Job {
            stale: Readings::new(),
            violators: Vec::new(),
            population: self.members.len(),
            must_file: std::mem::take(&mut self.must_file),
            has_report: self.has_report(),
        };
        self.has_stale = false;
        let mut covered = WorkloadKind::ALL.to_vec();
        covered.retain(|kind| self.remit.covers(*kind));
        for (key, member) in &mut self.members {
            let is_due = member.reading.due.is_some_and(|at| at <= now);
            let is_stale = std::mem::take(&mut member.is_stale) || is_due;
            if !covered.contains(&key.0) {
                member.reading = Reading::default();
            } else if is_stale {
                job.stale.insert(key.clone(), member.reading);
            } else if member.reading.violations.is_some() {
                job.violators.push(key.clone());
            }
        }
        job
    }

    pub fn record(&mut self, done: Done) {
        for (key, reading) in done.readings {
            match self.members.get_mut(&key) {
                Some(member) => member.reading = reading,
                // It went while the job ran, perhaps after it was put in the Report.
                None => self.must_file |= reading.violations.is_some(),
            }
        }
        if let Some(version) = done.filed {
            self.filed = version;
        }
        self.due = self.members.values().filter_map(|it| it.reading.due).min();
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
