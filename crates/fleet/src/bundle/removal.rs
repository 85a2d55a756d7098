//! Taking a deployment away changes its cluster, so it waits as an update does. Otherwise a folder
//! that is renamed during a freeze would lose its objects, and get the new ones only afterwards.

use std::collections::HashSet;
use std::sync::Arc;

use kube::{Resource, ResourceExt};
use serde_json::json;
use tidegate_api::fleet::{Bundle, BundleDeployment, Cluster, PreviewRequest, labels};
use tidegate_clients::cluster::Objects;
use tidegate_controller::Context;
use tidegate_policy::Snapshot;

use super::change::Change;
use super::gates::{self, Evaluator};
use super::rollback;
use super::state::{HeldRemovals, Rollouts};
use super::verdict::Verdict;
use crate::cache::{Key, key_of};

/// Leaves those of one Bundle's `deployments` that may go now, and tells whether any has to wait.
/// `bundle` is `None` if the Bundle is deleted.
pub(super) async fn retain_allowed(
    rollouts: &Rollouts,
    key: &Key,
    bundle: Option<&Bundle>,
    deployments: &mut Vec<Arc<BundleDeployment>>,
) -> anyhow::Result<bool> {
    let (manager, context) = (&rollouts.manager, &rollouts.manager.context);
    let HeldRemovals {
        mut renders,
        mut announced,
    } = rollouts.removals.lock().remove(key).unwrap_or_default();
    let mut gated = Vec::new();
    deployments.retain(|deployment| {
        let (namespace, name) = deployment.cluster();
        let cluster = manager.clusters.get(namespace, name);
        // Nothing leaves a cluster that is out of the fleet, or was never given anything.
        let cluster = cluster.filter(|_| !deployment.spec.deployment_id.is_empty());
        cluster
            .map(|cluster| gated.push((deployment.clone(), cluster)))
            .is_none()
    });
    if gated.is_empty() {
        return Ok(false);
    }
    renders.forget_old_failures();
    // Rendering can take minutes, in which a gate may close, so the last round renders nothing.
    let (snapshot, verdicts) = loop {
        let (snapshot, known) = (context.snapshots.confirmed().await, renders.len());
        let evaluator = Evaluator::new(&context.client, &snapshot, key, bundle, &mut renders)
            .reporting_requests(&context.record);
        let verdicts = verdicts(evaluator, &snapshot, &gated).await?;
        if renders.len() == known {
            break (snapshot, verdicts);
        }
    };
    renders.keep_only(
        gated
            .iter()
            .flat_map(|(deployment, _)| rollback::known_ids(deployment)),
    );

    let (mut any_waits, mut outcome) = (false, Ok(()));
    for ((deployment, cluster), verdict) in gated.into_iter().zip(verdicts) {
        if matches!(verdict, Verdict::Allowed { .. }) && !cluster.spec.paused {
            deployments.push(deployment);
        } else {
            any_waits = true;
            let environment = snapshot.cluster_environment(&cluster);
            let marked = mark_waiting(
                context,
                &deployment,
                &cluster,
                environment,
                &verdict,
                &mut announced,
            );
            outcome = outcome.and(marked.await);
        }
    }
    (rollouts.removals.lock()).insert(key.clone(), HeldRemovals { renders, announced });
    outcome?;
    Ok(any_waits)
}

async fn verdicts(
    mut evaluator: Evaluator<'_>,
    snapshot: &Snapshot,
    gated: &[(Arc<BundleDeployment>, Arc<Cluster>)],
) -> Result<Vec<Verdict>, gates::Error> {
    let mut verdicts = Vec::new();
    for (deployment, cluster) in gated {
        let removal = Change {
            environment: snapshot.cluster_environment(cluster),
            deployment: Some(deployment),
            wanted: None,
        };
        verdicts.push(evaluator.verdict(removal).await?);
    }
    Ok(verdicts)
}

/// Asks the agent for a preview if the gates need one, and says once why the deployment stays.
async fn mark_waiting(
    context: &Context,
    deployment: &BundleDeployment,
    cluster: &Cluster,
    environment: &str,
    verdict: &Verdict,
    announced: &mut HashSet<String>,
) -> kube::Result<()> {
    let cause = match verdict {
        Verdict::Held(hold) => Some(hold.to_string()),
        _ => cluster
            .spec
            .paused
            .then(|| "the Cluster is paused".to_owned()),
    };
    let held_in = cause.as_ref().map(|_| environment);
    let preview = verdict.needs_preview().then_some(PreviewRequest::Removal);
    if deployment.held_in() != held_in || deployment.spec.preview != preview {
        let patch = json!({"metadata": {"annotations": {labels::HELD_IN: held_in}}, "spec": {"preview": preview}});
        let api = Objects::of::<BundleDeployment>(&context.client, &key_of(deployment).0);
        api.merge(&deployment.name_any(), &patch).await?;
    }
    if let Some(cause) = cause.filter(|_| announced.insert(key_of(deployment).0)) {
        let (namespace, name) = deployment.bundle();
        let note = format!("the Bundle {namespace}/{name} stays on it for now: {cause}");
        (context.events)
            .warning(&cluster.object_ref(&()), "RemovalHeld", &note)
            .await;
    }
    Ok(())
}
