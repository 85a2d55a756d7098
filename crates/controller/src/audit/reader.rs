//! Audits a page of stored workloads, for the controller and the command line.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::Client;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::pages::{Page, Pages};
use tidegate_api::json::text;
use tidegate_policy::audit::{Audit, Auditor};
use tidegate_policy::release::WorkloadKind;
use tidegate_runtime::facts::{LOOKUP_ROUNDS, RECONCILE_WAIT, look_up};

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
    /// How long a page waits for registries.
    pub registry_wait: Duration,
}

impl Reader {
    pub fn new(client: Client, auditor: Arc<Auditor>, threads: Arc<Semaphore>) -> Self {
        Self {
            client,
            auditor,
            threads,
            registry_wait: RECONCILE_WAIT,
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
        let judge =
            move |auditor: &Auditor| Sorted::of(auditor, kind, page.objects().filter(wanted), now);
        let Sorted {
            mut audits,
            mut copies,
            mut waiting,
        } = self.evaluate(judge).await?;
        let deadline = Instant::now() + self.registry_wait;
        for _ in 0..LOOKUP_ROUNDS {
            if waiting.is_empty() {
                break;
            }
            let lookups =
                Vec::from_iter(waiting.iter().flat_map(|(audit, _)| audit.lookups.clone()));
            look_up(self.auditor.snapshot(), &lookups, deadline).await;
            let objects = waiting.into_iter().map(|(_, object)| object);
            let sorted = self
                .evaluate(move |auditor| Sorted::of(auditor, kind, objects, now))
                .await?;
            audits.extend(sorted.audits);
            copies.extend(sorted.copies);
            waiting = sorted.waiting;
        }
        // Their results say that the look-up has not finished, and are due again soon.
        for (audit, object) in waiting {
            match audit.owner {
                None => audits.push(audit),
                Some(_) => copies.push((audit, object)),
            }
        }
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

/// Audited objects, by what is left to do for each.
#[derive(Default)]
struct Sorted {
    audits: Vec<Audit>,
    /// Their owners may account for what they break.
    copies: Vec<(Audit, Value)>,
    /// A registry's answer may change their results.
    waiting: Vec<(Audit, Value)>,
}

impl Sorted {
    fn of(
        auditor: &Auditor,
        kind: WorkloadKind,
        objects: impl Iterator<Item = Value>,
        now: Timestamp,
    ) -> Self {
        let mut sorted = Self::default();
        for object in objects {
            match auditor.judge(kind, object.clone(), now) {
                Some(audit) if !audit.lookups.is_empty() => sorted.waiting.push((audit, object)),
                Some(audit) if audit.owner.is_none() => sorted.audits.push(audit),
                Some(audit) if has_violations(&audit) => sorted.copies.push((audit, object)),
                _ => {}
            }
        }
        sorted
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
