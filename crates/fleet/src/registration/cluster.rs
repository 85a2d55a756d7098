//! Each Cluster's namespace, and the ClusterRole that names what its agent may read outside it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::runtime::reflector::ObjectRef;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::failure;
use tidegate_api::fleet::{
    BundleDeployment, Cluster, DEPLOYMENT_CRD, GROUP, PreviewRequest, content_name, labels,
};
use tidegate_api::json::text;
use tidegate_clients::cluster::Objects;
use tidegate_controller::{Action, Controller, requeue, watch};

use super::import;
use super::objects::{self, object, owned, role_name};
use super::registrar::Registrar;
use crate::cache::{key, key_of};
use crate::manager::Manager;

/// A label on a cluster's namespace. Fleet's own namespaces lack it, and are never deleted.
const CLUSTER_UID: &str = "fleet.cattle.io/cluster-uid";
const RECHECK: Duration = Duration::from_mins(30);
const PAUSE: Duration = Duration::from_secs(2);

pub(super) fn controller(manager: &Manager) -> Controller<Cluster> {
    let contents = manager.deployments.wake::<Cluster>(
        |old, new| readable_contents(old).ne(readable_contents(new)),
        |deployment| Some(deployment.cluster()).map(|(namespace, name)| key(namespace, name)),
    );
    let clusters = manager.clusters.controller(|old, new| {
        watch::spec_change(old, new)
            || old.uid() != new.uid()
            || status_namespace(old) != status_namespace(new)
    });
    clusters.reconcile_on(contents)
}

fn status_namespace(cluster: &Cluster) -> &str {
    cluster
        .status
        .as_ref()
        .map_or("", |status| &status.namespace)
}

pub(super) async fn reconcile(
    cluster: Arc<Cluster>,
    registrar: Arc<Registrar>,
) -> anyhow::Result<Action> {
    let client = &registrar.context.client;
    if cluster.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let Some(namespace) = namespace(client, &cluster).await? else {
        return Ok(requeue(PAUSE));
    };
    let name = cluster.deployment_namespace();
    let rules = json!({"rules": rules(&name, &registrar.manager.deployments.in_namespace(&name))});
    let role = owned(
        object("ClusterRole", "", &role_name(&name), rules),
        &namespace,
    );
    let stored = objects::ensure(client, &role).await?;
    let owner = |role: &Value| role["metadata"]["ownerReferences"].clone();
    if stored["rules"] != role["rules"] || owner(&stored) != owner(&role) {
        objects::put(client, &role).await?;
    }
    if status_namespace(&cluster) != name {
        let clusters = Objects::of::<Cluster>(client, &cluster.namespace().unwrap_or_default());
        let status = json!({"namespace": name});
        clusters.merge_status(&cluster.name_any(), &status).await?;
    }
    let next = import::reconcile(&registrar, &cluster, &namespace).await?;
    Ok(requeue(next.unwrap_or(RECHECK)))
}

/// The Cluster's stored namespace. `None` while an earlier one is still going.
pub(super) async fn namespace(client: &Client, cluster: &Cluster) -> anyhow::Result<Option<Value>> {
    let (cluster_namespace, name) = (cluster.namespace().unwrap_or_default(), cluster.name_any());
    let uid = cluster.uid().unwrap_or_default();
    let body = json!({"metadata": {
        "labels": {labels::MANAGED: "true", CLUSTER_UID: uid},
        "annotations": {labels::CLUSTER: name, labels::CLUSTER_NAMESPACE: cluster_namespace},
    }});
    let wanted = object("Namespace", "", &cluster.deployment_namespace(), body);
    let stored = objects::ensure(client, &wanted).await?;
    let metadata = &stored["metadata"];
    anyhow::ensure!(
        owning_cluster(&stored) == (cluster_namespace.as_str(), name.as_str()),
        "the namespace {} exists, and is not this Cluster's",
        text(&metadata["name"])
    );
    if !metadata["deletionTimestamp"].is_null() {
        return Ok(None);
    }
    // A Cluster of the same name is another cluster, which the old credentials must not reach.
    if (metadata["labels"][CLUSTER_UID].as_str()).is_some_and(|owner_uid| owner_uid != uid) {
        delete_if_abandoned(client, &stored).await?;
        return Ok(None);
    }
    Ok(Some(stored))
}

/// The namespace and name of the Cluster that a namespace says it belongs to.
fn owning_cluster(namespace: &Value) -> (&str, &str) {
    let note = |key| text(&namespace["metadata"]["annotations"][key]);
    (note(labels::CLUSTER_NAMESPACE), note(labels::CLUSTER))
}

/// The Contents that an agent has to render: the released one, and one that it is to preview.
fn readable_contents(deployment: &BundleDeployment) -> impl Iterator<Item = &str> {
    let spec = &deployment.spec;
    let previewed =
        (spec.preview == Some(PreviewRequest::Staged)).then_some(&spec.staged_deployment_id);
    let ids = [&spec.deployment_id].into_iter().chain(previewed);
    ids.map(|id| content_name(id))
        .filter(|name| !name.is_empty())
}

/// The rules of an agent's ClusterRole.
///
/// The namespace and the CRD let an agent tell a removed deployment from a dismantled manager.
fn rules(namespace: &str, deployments: &[Arc<BundleDeployment>]) -> Vec<Value> {
    let contents = (deployments.iter()).flat_map(|deployment| readable_contents(deployment));
    let readable: [(&str, &str, BTreeSet<&str>); 3] = [
        ("", "namespaces", [namespace].into()),
        (
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            [DEPLOYMENT_CRD].into(),
        ),
        (GROUP, "contents", contents.collect()),
    ];
    // A rule that names nothing would allow everything.
    let named = readable.into_iter().filter(|rule| !rule.2.is_empty());
    let rule = |(group, resource, names)| json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": ["get"]});
    named.map(rule).collect()
}

/// Deletes the namespaces of deleted Clusters, and with them their agents' credentials. A finalizer
/// would do it too, but would keep a Cluster from being deleted while the controller is down.
pub(super) async fn sweep(manager: Arc<Manager>) {
    let clusters = &manager.clusters;
    let mut changes = clusters.wake::<Cluster>(|_, _| false, |cluster| Some(key_of(cluster)));
    loop {
        let uids = BTreeSet::from_iter(clusters.all().iter().filter_map(|cluster| cluster.uid()));
        if let Err(error) = sweep_once(&manager.context.client, &uids).await {
            let error = failure::chain(&error);
            tracing::warn!(error, "cannot delete the namespaces of deleted Clusters");
            tokio::time::sleep(PAUSE * 15).await;
            continue;
        }
        let is_gone = |cluster: &ObjectRef<Cluster>| {
            let namespace = cluster.namespace.as_deref().unwrap_or_default();
            clusters.get(namespace, &cluster.name).is_none()
        };
        while !(changes.next().await).is_none_or(|cluster| is_gone(&cluster)) {}
        // One round serves all that go together.
        tokio::time::sleep(PAUSE).await;
        while changes.next().now_or_never().flatten().is_some() {}
    }
}

async fn sweep_once(client: &Client, uids: &BTreeSet<String>) -> anyhow::Result<()> {
    for namespace in Objects::of::<Namespace>(client, "")
        .list(CLUSTER_UID)
        .await?
    {
        let metadata = &namespace["metadata"];
        if !uids.contains(text(&metadata["labels"][CLUSTER_UID]))
            && metadata["deletionTimestamp"].is_null()
        {
            delete_if_abandoned(client, &namespace).await?;
        }
    }
    Ok(())
}

/// Deletes a namespace whose Cluster is gone. It asks the API server, since a cache may lag.
async fn delete_if_abandoned(client: &Client, namespace: &Value) -> anyhow::Result<()> {
    let ((cluster_namespace, name), metadata) = (owning_cluster(namespace), &namespace["metadata"]);
    let mut supposed = Cluster::new(name, Default::default());
    supposed.metadata.namespace = Some(cluster_namespace.into());
    if metadata["name"] != supposed.deployment_namespace() {
        return Ok(());
    }
    let cluster = Objects::of::<Cluster>(client, cluster_namespace)
        .get(name)
        .await?;
    if cluster.is_none_or(|cluster| cluster["metadata"]["uid"] != metadata["labels"][CLUSTER_UID]) {
        let uid = Some(text(&metadata["uid"]).to_owned());
        let namespaces = Objects::of::<Namespace>(client, "");
        namespaces.delete(text(&metadata["name"]), uid).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_contents_of_live_deployments_are_readable() {
        let deployment = |id: &str| {
            let mut deployment = BundleDeployment::new("a", Default::default());
            deployment.spec.deployment_id = id.into();
            deployment.spec.staged_deployment_id = "s-staged:1".into();
            Arc::new(deployment)
        };
        let contents = |ids: &[&str]| {
            let all = rules("it", &Vec::from_iter(ids.iter().map(|id| deployment(id))));
            let rule = all
                .into_iter()
                .find(|rule| rule["resources"][0] == "contents");
            rule.map(|rule| rule["resourceNames"].clone())
        };
        assert_eq!(contents(&[""]), None);
        assert_eq!(
            contents(&["s-b:1", "", "s-a:1", "s-b:2"]),
            Some(json!(["s-a", "s-b"]))
        );
    }
}
