//! Lets objects move between Bundles: nothing is deleted from a cluster while another Bundle that may
//! want it is still on its way there.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::{Resource, ResourceExt};
use serde_json::json;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, Candidate, Cluster, GitRepo, RemovalOrder, labels,
};
use tidegate_clients::cluster::Objects;

use super::state::Rollouts;
use super::targets::{self, Targets};
use crate::cache::key_of;

/// How long a removal waits for a Bundle of another source that is new on the cluster.
const ARRIVAL_TIME: SignedDuration = SignedDuration::from_secs(30);

/// For the deployments of one Bundle, by their namespace: a Bundle of the same source that their
/// cluster has yet to apply.
pub(super) async fn awaited(
    rollouts: &Rollouts,
    deployments: &[Arc<BundleDeployment>],
) -> anyhow::Result<HashMap<String, String>> {
    let manager = &rollouts.manager;
    let mut awaited = HashMap::new();
    let source = deployments.iter().find_map(|deployment| {
        Some((
            deployment.bundle().0,
            deployment.labels().get(labels::REPO_NAME)?,
        ))
    });
    let Some((namespace, source)) = source else {
        return Ok(awaited);
    };
    let snapshot = manager.context.snapshots.ready().await;
    let mappings = rollouts.mappings.in_namespace(namespace);
    for sibling in manager.bundles.indexed(namespace, source) {
        let visible = targets::visible_namespaces(&sibling, &mappings, &snapshot);
        let clusters = deployments.iter().map(|deployment| deployment.cluster());
        let clusters =
            clusters.filter(|(namespace, _)| visible.iter().any(|seen| seen == namespace));
        let clusters = Vec::from_iter(
            clusters.filter_map(|(namespace, name)| manager.clusters.get(namespace, name)),
        );
        let groups = Vec::from_iter(
            visible
                .iter()
                .flat_map(|namespace| manager.groups.in_namespace(namespace)),
        );
        let (name, is_partial) = (
            sibling.name_any(),
            sibling.annotations().contains_key(labels::SOURCE_UPDATING),
        );
        let targets =
            tokio::task::spawn_blocking(move || Targets::new(&sibling, clusters, &groups)).await?;
        let behind: Vec<String> = match targets {
            Ok(targets) if !is_partial => (targets.destinations.into_iter())
                .filter(|destination| {
                    let found = manager.deployments.get(&destination.namespace, &name);
                    let status = found
                        .as_ref()
                        .and_then(|deployment| deployment.status.as_ref());
                    status.is_none_or(|status| status.applied_deployment_id != destination.id)
                })
                .map(|destination| destination.namespace)
                .collect(),
            _ => deployments
                .iter()
                .map(|deployment| key_of(&**deployment).0)
                .collect(),
        };
        awaited.extend(
            behind
                .into_iter()
                .map(|namespace| (namespace, name.clone())),
        );
    }
    Ok(awaited)
}

/// Whether the deployment's agent waits for the word to prune.
pub(super) fn asks_to_prune(deployment: &BundleDeployment) -> bool {
    let status = deployment.status.as_ref();
    status.is_some_and(|status| {
        status.awaits_prune && status.applied_deployment_id == deployment.spec.deployment_id
    }) && !may_prune(deployment)
}

pub(crate) fn may_prune(deployment: &BundleDeployment) -> bool {
    let granted = deployment.annotations().get(labels::MAY_PRUNE);
    granted.is_some_and(|generation| generation.parse().ok() == deployment.metadata.generation)
}

/// Gives that word to each agent that may have it. Tells whether any has to wait.
pub(super) async fn allow_prunes(rollouts: &Rollouts) -> anyhow::Result<bool> {
    let (manager, mut is_waiting) = (&rollouts.manager, false);
    for (namespace, name) in manager.deployments.index_keys() {
        let mut asking = manager.deployments.indexed(&namespace, &name);
        asking.retain(|deployment| asks_to_prune(deployment));
        let awaited = awaited(rollouts, &asking).await?;
        is_waiting |= !awaited.is_empty();
        for deployment in asking
            .iter()
            .filter(|deployment| !awaited.contains_key(&key_of(&***deployment).0))
        {
            let generation = deployment.metadata.generation.unwrap_or_default();
            annotate(
                rollouts,
                deployment,
                labels::MAY_PRUNE,
                &generation.to_string(),
            )
            .await?;
        }
    }
    Ok(is_waiting)
}

/// Whether the Bundle, as it is now, asks that the objects of a deployment that goes stay.
pub(super) fn keeps_resources(bundle: &Bundle) -> bool {
    bundle.spec.options.keep_resources
        || (bundle.spec.targets.iter())
            .any(|target| target.do_not_deploy && target.options.keep_resources)
}

/// Whether the GitRepo asks that, which it cannot pass on to a Bundle that the same change deletes.
pub(super) async fn source_keeps_resources(
    rollouts: &Rollouts,
    deployment: &BundleDeployment,
) -> kube::Result<bool> {
    let Some(name) = deployment.labels().get(labels::REPO_NAME) else {
        return Ok(false);
    };
    let repos = Objects::of::<GitRepo>(&rollouts.manager.context.client, deployment.bundle().0);
    Ok(repos
        .get(name)
        .await?
        .is_some_and(|repo| repo["spec"]["keepResources"] == true))
}

/// Orders the agent to remove the deployment, and deletes it. If another Bundle may want its objects,
/// it only offers them, and tells that the removal has to wait.
pub(super) async fn remove(
    rollouts: &Rollouts,
    deployment: &BundleDeployment,
    keeps_resources: bool,
    awaited: &HashMap<String, String>,
) -> anyhow::Result<bool> {
    let (context, spec) = (&rollouts.manager.context, &deployment.spec);
    let ((namespace, name), (cluster_namespace, cluster_name)) =
        (key_of(deployment), deployment.cluster());
    let cluster = rollouts
        .manager
        .clusters
        .get(cluster_namespace, cluster_name);
    if let Some(cluster) = cluster.filter(|_| !spec.deployment_id.is_empty()) {
        let keep_resources =
            keeps_resources || spec.options.keep_resources || spec.staged_options.keep_resources;
        let leaving = deployment.annotations().get(labels::LEAVING);
        let since = leaving.and_then(|since| since.parse::<Timestamp>().ok());
        let is_early =
            since.is_none_or(|since| Timestamp::now().duration_since(since) < ARRIVAL_TIME);
        let successor = (awaited.get(&namespace).cloned())
            .or_else(|| is_early.then(|| newcomer(rollouts, &cluster))?);
        if let Some(successor) = successor.filter(|_| !keep_resources) {
            if since.is_none() {
                annotate(
                    rollouts,
                    deployment,
                    labels::LEAVING,
                    &Timestamp::now().to_string(),
                )
                .await?;
                let note = format!(
                    "the Bundle {name} stays on it until it has applied the Bundle {successor}, which may take objects over"
                );
                context
                    .events
                    .normal(&cluster.object_ref(&()), "RemovalWaits", &note)
                    .await;
            }
            return Ok(true);
        }
        let created_at = deployment.creation_timestamp().map(|time| time.0);
        let order = json!({"removals": {&name: RemovalOrder { created_at, keep_resources }}});
        Objects::of::<Cluster>(&context.client, cluster_namespace)
            .merge_status(cluster_name, &order)
            .await?;
    }
    Objects::of::<BundleDeployment>(&context.client, &namespace)
        .delete(&name, deployment.uid())
        .await?;
    Ok(false)
}

/// A Bundle that targets the cluster, and of which its agent has said nothing yet. That is how the
/// successor looks when a cluster's labels change.
fn newcomer(rollouts: &Rollouts, cluster: &Cluster) -> Option<String> {
    let (manager, namespace) = (&rollouts.manager, key_of(cluster).0);
    let groups = manager.groups.in_namespace(&namespace);
    let (candidate, home) = (
        Candidate::new(cluster, &groups),
        cluster.deployment_namespace(),
    );
    let is_new = |bundle: &&Arc<Bundle>| {
        let found = manager.deployments.get(&home, &bundle.name_any());
        found.is_none_or(|deployment| deployment.status.is_none())
            && bundle.spec.options_for(&candidate).is_some()
    };
    let bundles = manager.bundles.in_namespace(&namespace);
    bundles.iter().find(is_new).map(|bundle| bundle.name_any())
}

async fn annotate(
    rollouts: &Rollouts,
    deployment: &BundleDeployment,
    key: &str,
    value: &str,
) -> kube::Result<()> {
    let (namespace, name) = key_of(deployment);
    let deployments = Objects::of::<BundleDeployment>(&rollouts.manager.context.client, &namespace);
    deployments
        .merge(&name, &json!({"metadata": {"annotations": {key: value}}}))
        .await
        .map(drop)
}
