//! Publishes what teams need for a verdict and may not read: the ClusterFacts, each namespace's
//! NamespaceFacts, and the bindings that open the org gates. Nothing that enforces a gate reads them.

mod bindings;
mod namespaces;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::Context;
use tidegate_api::tidegate::published::{CLUSTER_FACTS_NAME, ClusterFacts, ClusterFactsSpec};
use tidegate_clients::cluster::Objects;
use tidegate_policy::publish;

/// The least time between two writes of an object.
const PAUSE: Duration = Duration::from_secs(1);
/// A little longer than the heartbeat's interval, so that in a quiet cluster one write serves both.
const REFRESH: Duration = Duration::from_secs(12);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs for ever. `settings` are the install's, by the names of their flags.
pub async fn run(context: Arc<Context>, settings: BTreeMap<String, String>) {
    let (sender, namespaces_at) = watch::channel(None);
    tokio::join!(
        cluster(&context, settings, namespaces_at),
        namespaces::run(&context, sender),
        bindings::run(&context),
    );
}

async fn cluster(
    context: &Context,
    settings: BTreeMap<String, String>,
    namespaces_at: watch::Receiver<Option<Timestamp>>,
) {
    let objects = Objects::of::<ClusterFacts>(&context.client, "");
    let mut written: Option<(ClusterFactsSpec, bool, Instant)> = None;
    loop {
        let (snapshot, now) = (context.snapshots.ready().await, Timestamp::now());
        let (facts, namespaces_at) = (
            publish::cluster_facts(&snapshot, now),
            *namespaces_at.borrow(),
        );
        let has_namespaces = namespaces_at.is_some();
        let is_current = written.as_ref().is_some_and(|(last, had_namespaces, at)| {
            *last == facts && *had_namespaces == has_namespaces && at.elapsed() < REFRESH
        });
        if !is_current && snapshot.staleness(now).is_none() {
            let spec = ClusterFactsSpec {
                published_at: Some(crate::now()),
                namespaces_published_at: namespaces_at,
                settings: settings.clone(),
                ..facts.clone()
            };
            let object = object::<ClusterFacts>(CLUSTER_FACTS_NAME, &spec);
            match in_time(objects.apply(CLUSTER_FACTS_NAME, &object, false)).await {
                Ok(_) => written = Some((facts, has_namespaces, Instant::now())),
                Err(error) => {
                    tracing::warn!(%error, "cannot publish the ClusterFacts");
                    sleep(PAUSE * 4).await;
                }
            }
        }
        sleep(PAUSE).await;
    }
}

fn object<K: Resource<DynamicType = ()>>(name: &str, spec: &impl Serialize) -> Value {
    json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"name": name},
        "spec": spec,
    })
}

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
    let answer = timeout(REQUEST_TIMEOUT, request).await?;
    answer.map_err(|error| anyhow::Error::msg(tidegate_api::failure::api_message(&error)))
}
