//! Reconciles one namespace: reads workloads, evaluates the rules, and brings the Report up to date.
//!
//! Only the workloads that may have changed are read. What the Report says of the others is taken
//! from the stored Report, where it matches the digests that are remembered.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tokio::time::timeout;

use super::pages::Pages;
use super::reader::{REQUEST_TIMEOUT, Reader};
use super::report::{self, Findings, ReportPlan, Violation};
use super::state::{Key, Reconciled, ResultDigest, ResultDigests, Work};
use super::store;
use tidegate_api::json::text;
use tidegate_policy::release::WorkloadKind;

/// Asking for one workload by name costs about as much as listing this many.
pub(super) const COST_OF_A_REQUEST: usize = 20;

/// The most findings that are kept before it is known which the Report will list.
const MAX_FRESH_FINDINGS: usize = 1000;

pub(super) struct Reconcile {
    pub reader: Reader,
    pub namespace: String,
}

#[derive(Default)]
struct Audited {
    results: ResultDigests,
    findings: Findings,
}

impl Reconcile {
    pub(super) async fn run(&self, work: Work) -> Result<Reconciled> {
        let mut audited = Audited::default();
        let stale = work.stale.keys().cloned().collect();
        let has_room = |_: &Key, _: &Violation, kept| kept < MAX_FRESH_FINDINGS;
        (self.read(&stale, &work.scans, &work, &mut audited, has_room)).await?;
        // Most changes to a workload leave its violations as they were.
        let is_unchanged = |(key, new): (&Key, &ResultDigest)| {
            new.violations()
                == work
                    .stale
                    .get(key)
                    .map_or(&[][..], ResultDigest::violations)
        };
        let (mut written, mut is_partial) = (None, false);
        if work.must_write || !audited.results.iter().all(is_unchanged) {
            let (version, is_whole) = self.write(&work, &mut audited).await?;
            (written, is_partial) = (Some(version), !is_whole);
        }
        Ok(Reconciled {
            results: audited.results,
            written,
            is_partial,
        })
    }

    /// Gives the Report's version, and whether it lists all that it should.
    async fn write(&self, work: &Work, audited: &mut Audited) -> Result<(Option<String>, bool)> {
        let (client, namespace) = (&self.reader.client, self.namespace.as_str());
        let plan_of = |audited: &Audited| {
            let mut all = work.violators.clone();
            all.extend(audited.results.clone());
            ReportPlan::new(&all)
        };
        let mut plan = plan_of(audited);
        if plan.total() == 0 {
            if work.has_report {
                timeout(REQUEST_TIMEOUT, store::delete(client, namespace)).await??;
            }
            return Ok((None, true));
        }
        let stored = timeout(REQUEST_TIMEOUT, store::read(client, namespace)).await??;
        for finding in &stored.results {
            let digest = Violation::of(finding).digest;
            audited.findings.insert(digest, finding.clone());
        }
        // These were cut from the Report and now have room, or someone has edited it.
        let missing = plan.missing(&audited.findings);
        if !missing.is_empty() {
            let listed = plan.listed.iter();
            let listed: HashSet<_> = listed
                .map(|(key, listed)| (key.clone(), listed.rule))
                .collect();
            let is_listed = |key: &Key, violation: &Violation, _| {
                listed.contains(&(key.clone(), violation.rule))
            };
            (self.read(&missing, &BTreeSet::new(), work, audited, is_listed)).await?;
            plan = plan_of(audited);
        }
        let is_whole = plan.total() > 0 && plan.missing(&audited.findings).is_empty();
        if !is_whole {
            return Ok((stored.metadata.resource_version, false));
        }
        let report = plan.report(std::mem::take(&mut audited.findings), &stored, crate::now());
        let write = store::write(client, namespace, report, stored);
        Ok((timeout(REQUEST_TIMEOUT, write).await??, true))
    }

    /// Audits the `wanted` workloads, and every copy of the kinds in `scans`. `keeps` says, given
    /// how many findings are kept already, whether to keep another.
    async fn read(
        &self,
        wanted: &BTreeSet<Key>,
        scans: &BTreeSet<WorkloadKind>,
        work: &Work,
        audited: &mut Audited,
        keeps: impl Fn(&Key, &Violation, usize) -> bool,
    ) -> Result<()> {
        // One that is not found again is gone, or needs no entry.
        let unread = |key: &Key| (key.clone(), ResultDigest::default());
        audited.results.extend(wanted.iter().map(unread));
        for kind in WorkloadKind::ALL {
            let of_kind = wanted.iter().filter(|key| key.0 == kind);
            let names: Arc<HashSet<Box<str>>> =
                Arc::new(of_kind.map(|key| key.1.clone()).collect());
            let is_scanned = scans.contains(&kind);
            let size = work.sizes.get(&kind).copied().unwrap_or_default();
            let requests = match is_scanned || names.len() * COST_OF_A_REQUEST > size {
                true => vec![None],
                false => Vec::from_iter(names.iter().cloned().map(Some)),
            };
            for name in requests {
                let (client, namespace) = (&self.reader.client, Some(self.namespace.as_str()));
                let mut pages = Pages::new(client, kind, namespace, name.as_deref());
                while let Some(page) = timeout(REQUEST_TIMEOUT, pages.fetch()).await?? {
                    let (chosen, now) = (names.clone(), crate::now());
                    let is_wanted = move |object: &Value| {
                        let metadata = &object["metadata"];
                        chosen.contains(text(&metadata["name"]))
                            || is_scanned && metadata["ownerReferences"].is_array()
                    };
                    for audit in self.reader.audit(kind, page, is_wanted).await? {
                        let key: Key = (kind, audit.subject.name.as_str().into());
                        if audit.owner.is_none() && !names.contains(&key.1) {
                            continue;
                        }
                        let findings = report::findings(&audit);
                        let result = ResultDigest::new(&findings, audit.next_change, now);
                        for (finding, violation) in findings.into_iter().zip(result.violations()) {
                            if keeps(&key, violation, audited.findings.len()) {
                                audited.findings.insert(violation.digest, finding);
                            }
                        }
                        audited.results.insert(key, result);
                    }
                }
            }
        }
        Ok(())
    }
}
