//! All that the agent asks of its manager.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ListParams;
use kube::core::Request;
use kube::{Client, Resource};
use serde_json::{Value, json};
use tidegate_api::fleet::{
    BundleDeployment, BundleDeploymentStatus, BundleResource, Cluster, Content, DEPLOYMENT_CRD,
    RemovalOrder,
};
use tidegate_api::json::{items, text};
use tidegate_clients::cluster::{Objects, within};
use tidegate_controller as controller;

const TIME_LIMIT: Duration = Duration::from_secs(45);

pub(super) struct ManagerClient {
    pub client: Client,
    /// Where the cluster's BundleDeployments are.
    pub namespace: String,
    clusters: Objects,
    cluster: String,
}

impl ManagerClient {
    pub(super) fn new(client: Client, cluster_namespace: &str, cluster: &str) -> Self {
        let mut own = Cluster::new(cluster, Default::default());
        own.metadata.namespace = Some(cluster_namespace.into());
        Self {
            namespace: own.deployment_namespace(),
            clusters: Objects::of::<Cluster>(&client, cluster_namespace),
            cluster: cluster.into(),
            client,
        }
    }

    /// Whether the manager answers, and does not know the credentials.
    pub(super) async fn is_unauthorized(&self) -> bool {
        let answer = with_timeout(self.clusters.get(&self.cluster)).await;
        answer.is_err_and(|error| code(&error) == Some(401))
    }

    /// The uids of the Cluster and its namespace, which change if either is created anew. It is an
    /// error if either is deleted or being deleted.
    pub(super) async fn cluster_uids(&self) -> anyhow::Result<String> {
        let namespaces = Objects::of::<Namespace>(&self.client, "");
        let cluster = live_uid(&self.clusters, "Cluster", &self.cluster).await?;
        let namespace = live_uid(&namespaces, "namespace", &self.namespace).await?;
        Ok(format!("{cluster}/{namespace}"))
    }

    pub(super) async fn check_in(&self, agent_namespace: &str) -> anyhow::Result<()> {
        let status =
            json!({"agent": {"lastSeen": controller::now(), "namespace": agent_namespace}});
        with_timeout(self.clusters.merge_status(&self.cluster, &status)).await
    }

    /// The deployments that the manager has ordered removed, by name.
    pub(super) async fn removals(&self) -> anyhow::Result<BTreeMap<String, RemovalOrder>> {
        let cluster = with_timeout(self.clusters.get(&self.cluster))
            .await?
            .unwrap_or_default();
        let orders: Option<_> = tidegate_api::decode(cluster["status"]["removals"].clone())?;
        Ok(orders.unwrap_or_default())
    }

    pub(super) async fn close_removal(&self, name: &str) -> anyhow::Result<()> {
        let status = json!({"removals": {name: null}});
        with_timeout(self.clusters.merge_status(&self.cluster, &status)).await
    }

    /// Writes the status if it differs. A conflict is no failure: a fresher copy is on its way.
    pub(super) async fn report(
        &self,
        deployment: &BundleDeployment,
        status: &BundleDeploymentStatus,
    ) -> anyhow::Result<()> {
        let written = controller::status::write(&self.client, deployment, status);
        match tokio::time::timeout(TIME_LIMIT, written).await? {
            Err(error) if code(&error) == Some(409) => Ok(()),
            other => other,
        }
    }

    /// The files of a Content, checked against its name. `None` when it may not be read yet.
    pub(super) async fn content(&self, name: &str) -> anyhow::Result<Option<Vec<BundleResource>>> {
        let contents = Objects::of::<Content>(&self.client, "");
        let found = with_timeout(async {
            match contents.get(name).await {
                Err(kube::Error::Api(status)) if status.code == 403 => Ok(None),
                other => other,
            }
        });
        let Some(found) = found.await? else {
            return Ok(None);
        };
        let mut content: Content = tidegate_api::decode(found)?;
        content.metadata.name = Some(name.into());
        Ok(Some(content.unpack()?))
    }

    /// The [`Self::cluster_uids`] if the manager has no such deployment, or `None` if it has one.
    ///
    /// Only a list that succeeds says so, since a proxy or a missing CRD answers 404 as well.
    /// Deployments also vanish with their Cluster, their namespace or their CRD, none of which is an
    /// order to remove workloads, so those are read afterwards and must still exist.
    pub(super) async fn confirm_gone(&self, name: &str) -> anyhow::Result<Option<String>> {
        let path = BundleDeployment::url_path(&(), Some(&self.namespace));
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        let list: Value =
            with_timeout(self.client.request(Request::new(path).list(&params)?)).await?;
        ensure!(
            list["kind"] == "BundleDeploymentList",
            "the manager's answer is no list"
        );
        if !items(&list["items"]).is_empty() {
            return Ok(None);
        }
        let definitions = Objects::of::<CustomResourceDefinition>(&self.client, "");
        live_uid(&definitions, "CustomResourceDefinition", DEPLOYMENT_CRD).await?;
        self.cluster_uids().await.map(Some)
    }
}

fn code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// The uid of an object that is not being deleted.
async fn live_uid(objects: &Objects, kind: &str, name: &str) -> anyhow::Result<String> {
    let found = with_timeout(objects.get(name)).await?;
    let found = found.filter(|object| object["metadata"]["deletionTimestamp"].is_null());
    let found = found.with_context(|| format!("the manager has no {kind} {name}"))?;
    Ok(text(&found["metadata"]["uid"]).into())
}

/// Limits the time of a request: a connection that has gone silent must not hold the agent up.
pub(super) async fn with_timeout<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> anyhow::Result<T> {
    Ok(within(TIME_LIMIT, request).await?)
}
