//! Reconciles one namespace: reads workloads, evaluates the rules, and brings the Report up to date.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::pages::{Page, Pages};
use super::report::ReportBuilder;
use super::state::{Key, Reconciled, ResultDigest, ResultDigests, Work};
use super::store;
use tidegate_policy::audit::Auditor;
use tidegate_policy::release::WorkloadKind;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Asking for one workload by name costs about as much as listing this many.
const COST_OF_A_REQUEST: usize = 20;

pub(super) struct Reconcile {
    pub client: Client,
    pub auditor: Arc<Auditor>,
    pub namespace: String,
    /// Taken for each page, so that namespaces with costly rules take turns with the rest.
    pub threads: Arc<Semaphore>,
}

struct Audited {
    results: ResultDigests,
    builder: ReportBuilder,
}

impl Reconcile {
    pub(super) async fn run(&self, work: Work) -> Result<Reconciled> {
        // Most changes to a workload leave its violations as they were.
        if !work.must_write {
            let stale = work.stale.keys().cloned().collect();
            let Audited { results, .. } = self.read(stale, work.workload_count).await?;
            let mut pairs = results.values().zip(work.stale.values());
            if pairs.all(|(new, old)| new.violations == old.violations) {
                return Ok(Reconciled {
                    results,
                    written: None,
                });
            }
        }
        let wanted = work.stale.into_keys().chain(work.violators).collect();
        let Audited { results, builder } = self.read(wanted, work.workload_count).await?;
        let mut version = None;
        if builder.total() > 0 {
            let write = store::write(&self.client, &self.namespace, builder);
            version = timeout(REQUEST_TIMEOUT, write).await??;
        } else if work.has_report {
            timeout(
                REQUEST_TIMEOUT,
                store::delete(&self.client, &self.namespace),
            )
            .await??;
        }
        Ok(Reconciled {
            results,
            written: Some(version),
        })
    }

    /// Audits the `wanted` workloads. It goes by kind and then by name, so
    /// that a Report is always cut in the same place.
    async fn read(&self, mut wanted: Vec<Key>, workload_count: usize) -> Result<Audited> {
        wanted.sort_unstable();
        let unread = |key: &Key| (key.clone(), ResultDigest::default());
        let mut audited = Audited {
            results: wanted.iter().map(unread).collect(),
            builder: ReportBuilder::default(),
        };
        for keys in wanted.chunk_by(same_kind) {
            let kind = keys[0].0;
            let mut names = vec![None];
            if keys.len() * COST_OF_A_REQUEST <= workload_count {
                names = keys.iter().map(|key| Some(&*key.1)).collect();
            }
            for name in names {
                let mut pages = Pages::new(&self.client, kind, Some(&self.namespace), name);
                while let Some(page) = timeout(REQUEST_TIMEOUT, pages.fetch()).await?? {
                    let (_permit, auditor) = (self.threads.acquire().await?, self.auditor.clone());
                    let evaluate = move || audited.add(&auditor, kind, page);
                    audited = tokio::task::spawn_blocking(evaluate).await?;
                }
            }
        }
        Ok(audited)
    }
}

fn same_kind(a: &Key, b: &Key) -> bool {
    a.0 == b.0
}

impl Audited {
    fn add(mut self, auditor: &Auditor, kind: WorkloadKind, page: Page) -> Self {
        let now = crate::now();
        for object in page.objects() {
            let key: Key = (
                kind,
                object["metadata"]["name"]
                    .as_str()
                    .unwrap_or_default()
                    .into(),
            );
            if let Some(result) = self.results.get_mut(&key)
                && let Some(audit) = auditor.judge(kind, object, now)
            {
                *result = ResultDigest::new(&audit, now);
                self.builder.add(&audit);
            }
        }
        self
    }
}
