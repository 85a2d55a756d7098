//! Taking a deployment away changes its cluster, so it waits as an update does. Otherwise a folder
//! that is renamed during a freeze would lose its objects, and get the new ones only afterwards.

use std::collections::HashMap;
use std::sync::Arc;

use kube::{Resource, ResourceExt};
use serde_json::json;

use super::super::{Manager, key_of};
use super::gates;
use tidegate_api::fleet::{BundleDeployment, labels};
use tidegate_clients::cluster::Objects;
use tidegate_policy::ObjectChanges;

/// Leaves those of one Bundle's `deployments` that may go now, and tells whether any has to wait.
pub async fn keep_cleared(
    manager: &Manager,
    deployments: &mut Vec<Arc<BundleDeployment>>,
) -> anyhow::Result<bool> {
    let (context, count) = (&manager.context, deployments.len());
    let snapshot = context.snapshots.ready().await;
    let mut verdicts = HashMap::<String, Option<String>>::new();
    for deployment in std::mem::take(deployments) {
        let (namespace, name) = deployment.cluster();
        let Some(cluster) = manager.clusters.get(namespace, name) else {
            deployments.push(deployment);
            continue;
        };
        let environment = snapshot.cluster_environment(&cluster);
        let (home, bundle) = deployment.bundle();
        if !verdicts.contains_key(environment) {
            let (owner, snapshot) = (gates::owner(home, bundle), snapshot.clone());
            let place = environment.to_owned();
            let verdict = tokio::task::spawn_blocking(move || {
                let decision =
                    gates::decide(&owner, &place, Some(ObjectChanges::default()), &snapshot)?;
                anyhow::Ok(decision.hold().map(|hold| hold.to_string()))
            });
            verdicts.insert(environment.to_owned(), verdict.await??);
        }
        let cause = match verdicts.get(environment).and_then(Option::as_deref) {
            Some(cause) => cause,
            None if cluster.spec.paused => "the Cluster is paused",
            None => {
                deployments.push(deployment);
                continue;
            }
        };
        if deployment.held_in() != Some(environment) {
            let mark = json!({"metadata": {"annotations": {labels::HELD_IN: environment}}});
            let api = Objects::of::<BundleDeployment>(&context.client, &key_of(&*deployment).0);
            api.merge(&deployment.name_any(), &mark).await?;
            let note = format!("the Bundle {home}/{bundle} stays on it for now: {cause}");
            (context.events)
                .warning(&cluster.object_ref(&()), "RemovalHeld", &note)
                .await;
        }
    }
    Ok(deployments.len() < count)
}
