//! The status of Clusters and ClusterGroups: sums over their BundleDeployments.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use tidegate_api::fleet::{
    BundleDeployment, Cluster, ClusterDisplay, ClusterGroup, ClusterGroupDisplay,
    ClusterGroupStatus, ClusterStatus, MAX_LISTED, State, Summary, labels,
};
use tidegate_controller::status::{self, Finding, set_condition};
use tidegate_controller::{self as controller, Action, watch};
use tokio::sync::Notify;

use crate::cache::key;
use crate::manager::{Manager, run_debounced};

type Deployments = Vec<Arc<BundleDeployment>>;

pub(crate) async fn of_clusters(manager: Arc<Manager>) {
    let reports = manager.deployments.wake(watch::any_change, |deployment| {
        let (namespace, name) = deployment.cluster();
        Some(key(namespace, name))
    });
    let controller = manager.clusters.controller(watch::any_change);
    let (controller, context) = (controller.reconcile_on(reports), manager.context.clone());
    controller::drive(
        "fleet-cluster",
        controller,
        context,
        move |cluster, context| {
            let status = cluster_status(&cluster, &manager.deployments_on(&cluster));
            async move {
                status::write(&context.client, &*cluster, &status).await?;
                Ok(Action::await_change())
            }
        },
    )
    .await;
}

/// One report can concern every group, so they are all summed up together, after a pause.
pub(crate) async fn of_groups(manager: Arc<Manager>) {
    let due = Arc::new(Notify::new());
    let [a, b, c] = [(); 3].map(|()| due.clone());
    (manager.groups).listen(watch::any_change, move |_| a.notify_one());
    (manager.deployments).listen(watch::any_change, move |_| b.notify_one());
    (manager.clusters).listen(
        |old, new| old.labels() != new.labels(),
        move |_| c.notify_one(),
    );
    run_debounced("fleet-group", &manager.context, &due, &|| {
        update_groups(&manager).boxed()
    })
    .await;
}

async fn update_groups(manager: &Manager) -> anyhow::Result<()> {
    let mut outcome = Ok(());
    for group in manager.groups.all() {
        let mut members = Vec::new();
        for cluster in (manager.clusters).in_namespace(&group.namespace().unwrap_or_default()) {
            if group.contains(&cluster) {
                members.push((cluster.name_any(), manager.deployments_on(&cluster)));
            }
        }
        let status = group_status(&group, &members);
        outcome = outcome.and(status::write(&manager.context.client, &*group, &status).await);
        tokio::task::yield_now().await;
    }
    outcome
}

impl Manager {
    fn deployments_on(&self, cluster: &Cluster) -> Deployments {
        self.deployments
            .in_namespace(&cluster.deployment_namespace())
    }
}

/// Keeps what the agent and the registration wrote. None of the result follows `lastSeen`, so a
/// heartbeat leads to no write.
fn cluster_status(cluster: &Cluster, deployments: &Deployments) -> ClusterStatus {
    let mut status = cluster.status.clone().unwrap_or_default();
    (status.summary, status.resource_counts) = Default::default();
    for deployment in deployments {
        status.summary.add(deployment.state(), || {
            (deployment.name_any(), deployment.message())
        });
        status.resource_counts.add(&deployment.resource_counts());
    }
    (status.ready_git_repos, status.desired_ready_git_repos) =
        sources(deployments, labels::REPO_NAME);
    (status.ready_helm_ops, status.desired_ready_helm_ops) =
        sources(deployments, labels::HELM_NAME);
    status.display = ClusterDisplay {
        ready_bundles: status.summary.ratio(),
        state: match cluster.has_checked_in() {
            true => status.summary.state(),
            false => "WaitCheckIn".into(),
        },
    };
    let generation = cluster.metadata.generation;
    set_ready(
        &mut status.conditions,
        &status.summary,
        "Bundle",
        generation,
    );
    set_processed(&mut status.conditions, generation);
    status
}

/// Of the sources that `label` names, how many are ready here, and how many there are.
fn sources(deployments: &Deployments, label: &str) -> (i64, i64) {
    let mut is_ready = HashMap::new();
    for deployment in deployments {
        if let Some(source) = deployment.labels().get(label) {
            *is_ready
                .entry((deployment.bundle().0, source))
                .or_insert(true) &= deployment.state() == State::Ready;
        }
    }
    let ready = is_ready.values().filter(|&&ready| ready).count();
    (ready as i64, is_ready.len() as i64)
}

fn group_status(group: &ClusterGroup, members: &[(String, Deployments)]) -> ClusterGroupStatus {
    let mut status = ClusterGroupStatus {
        conditions: (group
            .status
            .as_ref()
            .map(|status| status.conditions.clone()))
        .unwrap_or_default(),
        cluster_count: members.len() as i64,
        ..ClusterGroupStatus::default()
    };
    for (cluster, deployments) in members {
        for deployment in deployments {
            let describe = || {
                (
                    format!("{} on {cluster}", deployment.name_any()),
                    deployment.message(),
                )
            };
            status.summary.add(deployment.state(), describe);
            status.resource_counts.add(&deployment.resource_counts());
        }
        if deployments
            .iter()
            .any(|deployment| deployment.state() != State::Ready)
        {
            status.non_ready_cluster_count += 1;
            if status.non_ready_clusters.len() < MAX_LISTED {
                status.non_ready_clusters.push(cluster.clone());
            }
        }
    }
    let ready = status.cluster_count - status.non_ready_cluster_count;
    status.display = ClusterGroupDisplay {
        ready_clusters: format!("{ready}/{}", status.cluster_count),
        ready_bundles: status.summary.ratio(),
        state: status.summary.state(),
    };
    let generation = group.metadata.generation;
    set_ready(
        &mut status.conditions,
        &status.summary,
        "Bundle",
        generation,
    );
    set_processed(&mut status.conditions, generation);
    status
}

/// `kind` is what the summary's names are names of.
pub(crate) fn set_ready(
    conditions: &mut Vec<Condition>,
    summary: &Summary,
    kind: &str,
    generation: Option<i64>,
) {
    let state = summary.state();
    let finding = Finding {
        type_: "Ready",
        holds: Some(summary.is_ready()),
        reason: if state.is_empty() { "Ready" } else { &state },
        message: &summary.message(kind),
    };
    set_condition(conditions, &finding, generation, controller::now());
}

fn set_processed(conditions: &mut Vec<Condition>, generation: Option<i64>) {
    let finding = Finding {
        type_: "Processed",
        holds: Some(true),
        reason: "Processed",
        message: "",
    };
    set_condition(conditions, &finding, generation, controller::now());
}
