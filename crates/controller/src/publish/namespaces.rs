//! Keeps each namespace's NamespaceFacts. An object is written only when its content changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::api::ListParams;
use kube::core::Request;
use kube::{Client, Resource};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::{PAUSE, in_time, object};
use crate::Context;
use tidegate_api::json::{items, text};
use tidegate_api::tidegate::published::{NAMESPACE_FACTS_NAME, NamespaceFacts};
use tidegate_clients::cluster::Objects;
use tidegate_policy::Snapshot;
use tidegate_policy::publish::{self, Publisher};

/// The annotation that holds a digest of the spec, so that no stored spec need be read.
const DIGEST: &str = "tidegate.io/digest";
const CONCURRENT_NAMESPACES: usize = 4;
const PAGE_SIZE: u32 = 500;
/// How soon an object that someone else deleted is written again.
const RELIST: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_secs(10);
/// The loop rests this many times as long as it took to find what changed.
const REST_FACTOR: u32 = 20;

/// The digests of one namespace's stored objects, by name.
type Digests = BTreeMap<String, String>;

#[derive(Default)]
struct State {
    stored: HashMap<String, Digests>,
    listed_at: Option<Instant>,
    /// The snapshot that `stored` was made from, but for the namespaces in `failed`.
    published: Option<Arc<Snapshot>>,
    /// When to try each again.
    failed: HashMap<String, Instant>,
}

/// Tells `current_at` each time at which every object that counts was current.
pub(super) async fn run(context: &Context, current_at: watch::Sender<Option<Timestamp>>) {
    let (mut state, mut snapshots) = (State::default(), context.snapshots.clone());
    loop {
        if let Err(error) = state.relist_if_due(&context.client).await {
            tracing::warn!(%error, "cannot list the NamespaceFacts");
            sleep(RETRY).await;
            continue;
        }
        let (snapshot, began) = (snapshots.ready().await, crate::now());
        let started = Instant::now();
        let changed = state.changed(&snapshot);
        let rest = (started.elapsed() * REST_FACTOR).min(PAUSE * 5);
        let rest = if changed.is_empty() {
            rest
        } else {
            rest.max(PAUSE)
        };
        state.publish(&context.client, snapshot, changed).await;
        let is_withdrawn = |namespace| {
            let stored = state.stored.get(namespace);
            stored.is_none_or(|digests| !digests.contains_key(NAMESPACE_FACTS_NAME))
        };
        if state.failed.keys().all(is_withdrawn) {
            current_at.send_replace(Some(began));
        }
        sleep(rest).await;
        _ = timeout(PAUSE, snapshots.changed()).await;
    }
}

impl State {
    async fn relist_if_due(&mut self, client: &Client) -> anyhow::Result<()> {
        if self.listed_at.is_some_and(|at| at.elapsed() < RELIST) {
            return Ok(());
        }
        let collection = Request::new(NamespaceFacts::url_path(&(), None));
        let mut params = ListParams::default().limit(PAGE_SIZE);
        let mut stored = HashMap::<_, Digests>::new();
        loop {
            let page: Value = in_time(client.request(collection.list_metadata(&params)?)).await?;
            for metadata in items(&page["items"]).iter().map(|item| &item["metadata"]) {
                let digests = stored.entry(text(&metadata["namespace"]).to_owned());
                let digest = text(&metadata["annotations"][DIGEST]).to_owned();
                (digests.or_default()).insert(text(&metadata["name"]).to_owned(), digest);
            }
            match text(&page["metadata"]["continue"]) {
                "" => break,
                token => params.continue_token = Some(token.to_owned()),
            }
        }
        if stored != self.stored {
            (self.stored, self.published) = (stored, None);
        }
        self.listed_at = Some(Instant::now());
        Ok(())
    }

    /// The namespaces whose objects may differ from what `snapshot` gives.
    fn changed(&self, snapshot: &Snapshot) -> BTreeSet<String> {
        let due = (self.failed.iter()).filter(|(_, at)| **at <= Instant::now());
        let mut changed = BTreeSet::from_iter(due.map(|(namespace, _)| namespace.clone()));
        let before = self.published.as_deref();
        if before.is_some_and(|before| publish::shares_sources(before, snapshot)) {
            return changed;
        }
        let (mut before, mut after) = (before.map(Publisher::new), Publisher::new(snapshot));
        let stored = self.stored.keys().map(String::as_str);
        for namespace in BTreeSet::from_iter(snapshot.namespace_names().chain(stored)) {
            let is_same = (before.as_mut())
                .is_some_and(|before| before.sources(namespace) == after.sources(namespace));
            if !is_same && !self.failed.contains_key(namespace) {
                changed.insert(namespace.to_owned());
            }
        }
        changed
    }

    async fn publish(
        &mut self,
        client: &Client,
        snapshot: Arc<Snapshot>,
        changed: BTreeSet<String>,
    ) {
        let mut writes = Vec::new();
        for namespace in changed {
            let digests = self.stored.remove(&namespace).unwrap_or_default();
            writes.push(write(client.clone(), snapshot.clone(), namespace, digests));
        }
        let mut writes = stream::iter(writes).buffer_unordered(CONCURRENT_NAMESPACES);
        while let Some((namespace, digests, result)) = writes.next().await {
            match result {
                Ok(()) => _ = self.failed.remove(&namespace),
                Err(error) => {
                    tracing::warn!(namespace, %error, "cannot publish the NamespaceFacts");
                    (self.failed).insert(namespace.clone(), Instant::now() + RETRY);
                }
            }
            if !digests.is_empty() {
                self.stored.insert(namespace, digests);
            }
        }
        self.published = Some(snapshot);
    }
}

/// Brings one namespace up to date. If that fails, it withdraws the object without which none counts.
async fn write(
    client: Client,
    snapshot: Arc<Snapshot>,
    namespace: String,
    mut stored: Digests,
) -> (String, Digests, anyhow::Result<()>) {
    let objects = Objects::of::<NamespaceFacts>(&client, &namespace);
    let wanted = Publisher::new(&snapshot).sources(&namespace).objects();
    let result = async {
        let names = BTreeSet::from_iter(wanted.iter().map(|(name, _)| name));
        let mut gone = Vec::from_iter(stored.keys().filter(|name| !names.contains(name)).cloned());
        gone.sort_by_key(|name| name != NAMESPACE_FACTS_NAME);
        for name in gone {
            in_time(objects.delete(&name, None)).await?;
            stored.remove(&name);
        }
        for (name, spec) in &wanted {
            let mut object = object::<NamespaceFacts>(name, spec);
            let digest = publish::digest(&object["spec"].to_string());
            if stored.get(name) != Some(&digest) {
                object["metadata"]["annotations"] = json!({DIGEST: digest});
                // A write that times out may still be stored.
                stored.insert(name.clone(), String::new());
                in_time(objects.apply(name, &object, false)).await?;
                stored.insert(name.clone(), digest);
            }
        }
        anyhow::Ok(())
    };
    let result = result.await;
    if result.is_err() && (in_time(objects.delete(NAMESPACE_FACTS_NAME, None)).await).is_ok() {
        stored.remove(NAMESPACE_FACTS_NAME);
    }
    tokio::task::yield_now().await;
    (namespace, stored, result)
}
