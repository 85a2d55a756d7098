//! Audits a page of stored workloads, for the controller and the command line.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::pages::{Page, Pages};
use tidegate_api::json::text;
use tidegate_policy::audit::{Audit, Auditor};
use tidegate_policy::release::WorkloadKind;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const CONCURRENT_READS: usize = 8;

/// An owner's kind, namespace and name.
type OwnerKey = (WorkloadKind, String, String);

#[derive(Clone)]
pub struct Reader {
    pub(super) client: Client,
    auditor: Arc<Auditor>,
    /// Taken for each page, so that namespaces with costly rules take turns with the rest.
    threads: Arc<Semaphore>,
}

impl Reader {
    pub fn new(client: Client, auditor: Arc<Auditor>, threads: Arc<Semaphore>) -> Self {
        Self {
            client,
            auditor,
            threads,
        }
    }

    /// Audits the objects of `page` that are `wanted`. A copy of another workload's template is
    /// left out unless it breaks a rule that its owner does not account for. Owners are read only
    /// for copies that break some rule, and are not kept.
    pub async fn audit(
        &self,
        kind: WorkloadKind,
        page: Page,
        wanted: impl Fn(&Value) -> bool + Send + 'static,
    ) -> Result<Vec<Audit>> {
        let now = crate::now();
        let judge = move |auditor: &Auditor| {
            let (mut audits, mut copies) = (Vec::new(), Vec::new());
            for object in page.objects().filter(wanted) {
                match auditor.judge(kind, object.clone(), now) {
                    Some(audit) if audit.owner.is_none() => audits.push(audit),
                    Some(audit) if has_violations(&audit) => copies.push((audit, object)),
                    _ => {}
                }
            }
            (audits, copies)
        };
        let (mut audits, copies) = self.evaluate(judge).await?;
        if copies.is_empty() {
            return Ok(audits);
        }
        let keys: HashSet<_> = (copies.iter())
            .filter_map(|(audit, _)| owner_key(audit))
            .collect();
        let reads = stream::iter(keys).map(|key| read_owner(self.client.clone(), key));
        let owners: HashMap<_, _> = reads
            .buffer_unordered(CONCURRENT_READS)
            .try_collect()
            .await?;
        let verify = move |auditor: &Auditor| {
            for (mut audit, object) in copies {
                if let Some(owner) = owner_key(&audit).and_then(|key| owners.get(&key)) {
                    auditor.leave_to_owner(&mut audit, &object, owner, now);
                }
                audits.extend(has_violations(&audit).then_some(audit));
            }
            audits
        };
        self.evaluate(verify).await
    }

    async fn evaluate<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Auditor) -> T + Send + 'static,
    ) -> Result<T> {
        let (_permit, auditor) = (self.threads.acquire().await?, self.auditor.clone());
        Ok(tokio::task::spawn_blocking(move || work(&auditor)).await?)
    }
}

fn has_violations(audit: &Audit) -> bool {
    audit.findings().next().is_some()
}

fn owner_key(audit: &Audit) -> Option<OwnerKey> {
    let owner = audit.owner.as_ref()?;
    Some((
        owner.kind,
        audit.subject.namespace.clone(),
        owner.name.clone(),
    ))
}

/// The owner as it is stored, or null. A Rollout gets the template and selector that it borrows.
async fn read_owner(client: Client, key: OwnerKey) -> Result<(OwnerKey, Value)> {
    let (kind, namespace, name) = &key;
    let mut owner = read(&client, *kind, namespace, name).await?;
    let reference = owner["spec"]["workloadRef"].clone();
    if let Some(kind) = WorkloadKind::of("apps", text(&reference["kind"])) {
        let lender = read(&client, kind, namespace, text(&reference["name"])).await?;
        for field in ["template", "selector"] {
            if owner["spec"][field].is_null() || field == "template" {
                owner["spec"][field] = lender["spec"][field].clone();
            }
        }
    }
    Ok((key, owner))
}

async fn read(client: &Client, kind: WorkloadKind, namespace: &str, name: &str) -> Result<Value> {
    // An author can write any text as an owner's name, which must not fail the whole request.
    if !tidegate_api::names::is_dns_subdomain(name) {
        return Ok(Value::Null);
    }
    let mut pages = Pages::new(client, kind, Some(namespace), Some(name));
    let page = (timeout(REQUEST_TIMEOUT, pages.fetch()).await?)
        .with_context(|| format!("cannot list {}", kind.resource().plural))?;
    Ok((page.and_then(|page| page.objects().next())).unwrap_or_default())
}
