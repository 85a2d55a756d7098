//! One pass over a namespace: reads workloads, judges them, and brings the Report up to date.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::draft::Draft;
use super::ledger::{Done, Job, Key, Reading, Readings};
use super::pages::{Page, Pages};
use super::store;
use tidegate_policy::audit::Auditor;
use tidegate_policy::release::WorkloadKind;

pub const REQUEST_LIMIT: Duration = Duration::from_secs(60);

/// Asking for one workload by name costs about as much as listing this many.
const COST_OF_A_REQUEST: usize = 20;

pub struct Pass {
    pub client: Client,
    pub auditor: Arc<Auditor>,
    pub namespace: String,
    /// Taken for each page, so that namespaces with costly rules take turns with the rest.
    pub threads: Arc<Semaphore>,
}

struct Tally {
    readings: Readings,
    draft: Draft,
}

impl Pass {
    pub async fn run(&self, job: Job) -> Result<Done> {
        // Most changes to a workload leave its violations as they were.
        if !job.must_file {
            let stale = job.stale.keys().cloned().collect();
            let Tally { readings, .. } = self.read(stale, job.population).await?;
            let mut pairs = readings.values().zip(job.stale.values());
            if pairs.all(|(new, old)| new.violations == old.violations) {
                return Ok(Done {
                    readings,
                    filed: None,
                });
            }
        }
        let wanted = job.stale.into_keys().chain(job.violators).collect();
        let Tally { readings, draft } = self.read(wanted, job.population).await?;
        let mut version = None;
        if draft.total() > 0 {
            let write = store::write(&self.client, &self.namespace, draft);
            version = timeout(REQUEST_LIMIT, write).await??;
        } else if job.has_report {
            timeout(REQUEST_LIMIT, store::delete(&self.client, &self.namespace)).await??;
        }
        Ok(Done {
            readings,
            filed: Some(version),
        })
    }

    /// Goes by kind and then by name, so that a Report is always cut in the same place.
    async fn read(&self, mut wanted: Vec<Key>, population: usize) -> Result<Tally> {
        wanted.sort_unstable();
        let unread = |key: &Key| (key.clone(), Reading::default());
        let mut tally = Tally {
            readings: wanted.iter().map(unread).collect(),
            draft: Draft::default(),
        };
        for keys in wanted.chunk_by(same_kind) {
            let kind = keys[0].0;
            let mut names = vec![None];
            if keys.len() * COST_OF_A_REQUEST <= population {
                names = keys.iter().map(|key| Some(&*key.1)).collect();
            }
            for name in names {
                let mut pages = Pages::new(&self.client, kind, Some(&self.namespace), name);
                while let Some(page) = timeout(REQUEST_LIMIT, pages.fetch()).await?? {
                    let (_turn, auditor) = (self.threads.acquire().await?, self.auditor.clone());
                    let judge = move || tally.add(&auditor, kind, page);
                    tally = tokio::task::spawn_blocking(judge).await?;
                }
            }
        }
        Ok(tally)
    }
}

fn same_kind(a: &Key, b: &Key) -> bool {
    a.0 == b.0
}

impl Tally {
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
            if let Some(reading) = self.readings.get_mut(&key)
                && let Some(audit) = auditor.judge(kind, object, now)
            {
                *reading = Reading::new(&audit, now);
                self.draft.add(&audit);
            }
        }
        self
    }
}
