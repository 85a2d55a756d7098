//! Deletes what is no longer wanted.
//!
//! An agent removes the objects of a BundleDeployment that is deleted here, and a cache may lag or lack what it
//! could not decode. So the caches only give candidates, which the API server must confirm.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Client, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, BundleNamespaceMapping, Candidate, Cluster, ClusterGroup, Content,
    content_name, labels,
};
use tidegate_clients::cluster::Objects;

use super::state::Rollouts;
use super::targets::{self, Targets};
use super::write::WRITES_AT_ONCE;
use super::{handover, removal, rollback};
use crate::cache::key_of;
use crate::manager::run_debounced;

/// How often a removal that has to wait is looked at again.
pub(super) const RECHECK: Duration = Duration::from_secs(5);

/// Deletes the deployments of deleted Bundles and the Contents that nothing uses, and lets agents prune.
pub(super) async fn run(rollouts: Arc<Rollouts>) {
    let (manager, due) = (rollouts.manager.clone(), rollouts.sweep_due.clone());
    let [a, b, c] = [(); 3].map(|()| due.clone());
    manager
        .bundles
        .listen(|_, _| false, move |_| a.notify_one());
    rollouts
        .contents
        .listen(|_, _| false, move |_| b.notify_one());
    manager.deployments.listen(
        |old, new| {
            rollback::known_ids(old).ne(rollback::known_ids(new)) || handover::asks_to_prune(new)
        },
        move |_| c.notify_one(),
    );
    let keeping = rollouts.keeping.clone();
    manager.bundles.listen(
        |old, new| handover::keeps_resources(old) != handover::keeps_resources(new),
        move |bundle| match handover::keeps_resources(bundle) {
            true => _ = keeping.lock().insert(key_of(bundle)),
            false => _ = keeping.lock().remove(&key_of(bundle)),
        },
    );
    let is_waiting = AtomicBool::new(false);
    let sweep = || {
        async {
            let pruned = handover::allow_prunes(&rollouts).await;
            is_waiting.fetch_or(matches!(pruned, Ok(true)), Ordering::Relaxed);
            orphans(&rollouts, &is_waiting)
                .await
                .and(contents(&rollouts).await)
                .and(pruned.map(drop))
        }
        .boxed()
    };
    let recheck = async {
        loop {
            tokio::time::sleep(RECHECK).await;
            if is_waiting.swap(false, Ordering::Relaxed) {
                due.notify_one();
            }
        }
    };
    tokio::join!(
        run_debounced("fleet-sweep", &manager.context, &due, &sweep),
        recheck
    );
}

/// Deletes the deployments whose Bundle is gone. Sets `is_waiting` if any has to wait.
async fn orphans(rollouts: &Rollouts, is_waiting: &AtomicBool) -> anyhow::Result<()> {
    let (manager, client) = (&rollouts.manager, &rollouts.manager.context.client);
    let bundles =
        HashSet::<_>::from_iter(manager.bundles.all().iter().map(|bundle| key_of(&**bundle)));
    rollouts
        .bundle_states
        .lock()
        .retain(|key, _| bundles.contains(key));
    rollouts
        .wanted
        .lock()
        .retain(|key, _| bundles.contains(key));
    let deployed = manager.deployments.index_keys();
    rollouts
        .removals
        .lock()
        .retain(|key, _| deployed.contains(key));
    (rollouts.keeping.lock()).retain(|key| bundles.contains(key) || deployed.contains(key));
    for key in deployed {
        if !bundles.contains(&key)
            && Objects::of::<Bundle>(client, &key.0)
                .get(&key.1)
                .await?
                .is_none()
        {
            let mut deployments = manager.deployments.indexed(&key.0, &key.1);
            let waits = removal::retain_allowed(rollouts, &key, None, &mut deployments).await?;
            is_waiting.fetch_or(waits, Ordering::Relaxed);
            let Some(first) = deployments.first() else {
                continue;
            };
            let was_keeping = rollouts.keeping.lock().contains(&key);
            let keeps = was_keeping || handover::source_keeps_resources(rollouts, first).await?;
            let awaited = handover::awaited(rollouts, &deployments).await?;
            let each = (deployments.iter())
                .map(|deployment| handover::remove(rollouts, deployment, keeps, &awaited).boxed());
            is_waiting.fetch_or(for_all(Vec::from_iter(each)).await?, Ordering::Relaxed);
        }
    }
    Ok(())
}

/// Deletes the Contents that no Bundle, deployment or rollback target names.
async fn contents(rollouts: &Rollouts) -> anyhow::Result<()> {
    let (manager, client) = (&rollouts.manager, &rollouts.manager.context.client);
    let mut unused = rollouts.contents.all();
    let (bundles, deployments) = (manager.bundles.all(), manager.deployments.all());
    {
        let wanted = rollouts.wanted.lock();
        // A Bundle that has had no pass yet may want any of them. Its pass calls for a sweep.
        if !bundles
            .iter()
            .all(|bundle| wanted.contains_key(&key_of(&**bundle)))
        {
            return Ok(());
        }
        // Gates compare an update with what is live, and with what it may be a rollback to.
        let live = (deployments.iter())
            .flat_map(|deployment| rollback::known_ids(deployment))
            .map(content_name);
        let used = HashSet::<&str>::from_iter(live.chain(wanted.values().map(String::as_str)));
        unused.retain(|content| !used.contains(content.name_any().as_str()));
    }
    for content in unused {
        let name = content.name_any();
        let users = format!("{}={name}", labels::CONTENT_NAME);
        if Objects::of::<BundleDeployment>(client, "")
            .list(&users)
            .await?
            .is_empty()
        {
            Objects::of::<Content>(client, "")
                .delete(&name, content.uid())
                .await?;
        }
    }
    Ok(())
}

/// Deletes the Bundle's deployments on clusters that it no longer targets. Tells whether any
/// has to wait.
pub(super) async fn untargeted(
    rollouts: &Rollouts,
    bundle: &Bundle,
    targets: &Targets,
) -> anyhow::Result<bool> {
    let (client, (bundle_namespace, name)) = (&rollouts.manager.context.client, key_of(bundle));
    let mut candidates = rollouts
        .manager
        .deployments
        .indexed(&bundle_namespace, &name);
    let targeted = HashSet::<&str>::from_iter(
        targets
            .destinations
            .iter()
            .map(|destination| destination.namespace.as_str()),
    );
    candidates.retain(|deployment| {
        !targeted.contains(deployment.metadata.namespace.as_deref().unwrap_or_default())
    });
    let is_waiting =
        removal::retain_allowed(rollouts, &key_of(bundle), Some(bundle), &mut candidates).await?;
    if candidates.is_empty() {
        return Ok(is_waiting);
    }
    let Some(stored) = Objects::of::<Bundle>(client, &bundle_namespace)
        .get(&name)
        .await?
    else {
        return Ok(is_waiting);
    };
    let groups = Objects::of::<ClusterGroup>(client, "").list("").await?;
    let mappings = Objects::of::<BundleNamespaceMapping>(client, &bundle_namespace)
        .list("")
        .await?;
    let stored = Stored {
        rollouts,
        client,
        awaited: handover::awaited(rollouts, &candidates).await?,
        bundle: read(stored)?,
        groups: groups.into_iter().map(read).collect::<Result<_, _>>()?,
        mappings: tidegate_api::decode(Value::from(mappings))?,
    };
    let hands_over =
        for_all(Vec::from_iter(candidates.iter().map(|deployment| {
            stored.delete_if_untargeted(deployment).boxed()
        })))
        .await?;
    Ok(is_waiting || hands_over)
}

/// What the API server holds now.
struct Stored<'a> {
    rollouts: &'a Rollouts,
    client: &'a Client,
    awaited: HashMap<String, String>,
    bundle: Bundle,
    groups: Vec<Arc<ClusterGroup>>,
    mappings: Vec<BundleNamespaceMapping>,
}

impl Stored<'_> {
    /// Tells whether it has to wait.
    async fn delete_if_untargeted(&self, deployment: &BundleDeployment) -> anyhow::Result<bool> {
        let (namespace, name) = deployment.cluster();
        if !name.is_empty()
            && let Some(cluster) = Objects::of::<Cluster>(self.client, namespace)
                .get(name)
                .await?
            && self.targets(&read(cluster)?)
            && self.sees(namespace).await?
        {
            return Ok(false);
        }
        let keeps = handover::keeps_resources(&self.bundle);
        handover::remove(self.rollouts, deployment, keeps, &self.awaited).await
    }

    fn targets(&self, cluster: &Cluster) -> bool {
        let candidate = Candidate::new(cluster, &self.groups);
        self.bundle.spec.options_for(&candidate).is_some()
    }

    async fn sees(&self, namespace: &str) -> anyhow::Result<bool> {
        if self.bundle.metadata.namespace.as_deref() == Some(namespace) {
            return Ok(true);
        }
        let stored = Objects::of::<Namespace>(self.client, "")
            .get(namespace)
            .await?;
        let stored = stored.unwrap_or_default();
        let label = |key: &str| stored["metadata"]["labels"][key].as_str();
        Ok((self.mappings.iter())
            .any(|mapping| targets::mapping_selects(mapping, self.bundle.labels(), label)))
    }
}

/// Decodes an object without its status, which is not needed and which an agent may have written.
fn read<K: DeserializeOwned>(mut object: Value) -> serde_json::Result<K> {
    object["status"].take();
    tidegate_api::decode(object)
}

/// Runs all of them, whichever fail, and tells whether any has to wait.
async fn for_all(
    jobs: Vec<futures::future::BoxFuture<'_, anyhow::Result<bool>>>,
) -> anyhow::Result<bool> {
    let (mut jobs, mut outcome) = (
        stream::iter(jobs).buffer_unordered(WRITES_AT_ONCE),
        Ok(false),
    );
    while let Some(result) = jobs.next().await {
        outcome = outcome.and_then(|any_waits| Ok(result? || any_waits));
    }
    outcome
}
