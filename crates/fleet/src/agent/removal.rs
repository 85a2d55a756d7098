//! Removes a deployment from its cluster, on the manager's order.

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;
use tidegate_api::fleet::RemovalOrder;
use tidegate_api::json::text;
use tidegate_clients::cluster::Objects;
use tidegate_delivery::engine::is_claimed_beyond;

use super::context::Agent;
use super::deployer::{Deployer, HOOK_OWNER};
use super::manager::with_timeout;
use super::record::Record;
use crate::bundle_format as bundle;

/// Whoever deploys to a namespace has one of these there.
const DEPLOYED_KINDS: [(&str, &str); 7] = [
    ("", "PersistentVolumeClaim"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("batch", "CronJob"),
    ("", "ConfigMap"),
    ("", "Secret"),
];

/// Deals with a deployment that the manager no longer has. Its absence alone is no order: the manager
/// may have been restored from a snapshot.
pub(super) async fn run(agent: &Agent, name: &str, cluster_uids: &str) -> anyhow::Result<()> {
    let order = agent.manager.removals().await?.remove(name);
    if let Some(mut record) = agent.records.load(name).await? {
        let is_current = |order: &&RemovalOrder| {
            record.cluster_uids == cluster_uids && order.created_at >= record.version.created_at
        };
        let is_empty = record.inventory.is_empty()
            && record.hooks.is_empty()
            && record.last_release().is_none();
        match order.as_ref().filter(is_current) {
            _ if is_empty => agent.records.delete(name).await?,
            Some(order) => {
                let kept_resources = order.keep_resources || record.keep_resources;
                let options = record.options.clone();
                let deployer = Deployer::new(agent, name, &options).await;
                if !kept_resources {
                    deployer?.remove(&mut record).await?;
                } else if let Ok(Deployer { owner, cluster, .. }) = deployer
                    && let Err(error) = agent
                        .engine
                        .abandon(&owner, &cluster, &record.inventory)
                        .await
                {
                    tracing::warn!(name, %error, "cannot offer the kept objects to an App");
                }
                agent.records.delete(name).await?;
                tracing::info!(name, kept_resources, "removed");
            }
            None => tracing::warn!(
                name,
                "the deployment is gone, but its removal was not ordered; leaving its objects in place"
            ),
        }
    }
    match order {
        Some(_) => agent.manager.close_removal(name).await,
        None => Ok(()),
    }
}

impl Deployer<'_> {
    async fn remove(&self, record: &mut Record) -> anyhow::Result<()> {
        let (engine, cluster, name) = (
            &self.agent.engine,
            &self.cluster,
            bundle::namespace(self.options),
        );
        let mut release = record.last_release().cloned().unwrap_or_default();
        if !release.hooks.is_empty() {
            // Nothing can be created in a namespace that is gone or going.
            let namespace =
                with_timeout(Objects::of::<Namespace>(&self.agent.client, "").get(name)).await?;
            let is_usable = namespace
                .is_some_and(|namespace| namespace["metadata"]["deletionTimestamp"].is_null());
            if !is_usable
                || engine
                    .is_handing_over(&self.owner, cluster, &record.inventory)
                    .await?
            {
                release.hooks.clear();
            }
        }
        if !record.inventory.is_empty() {
            self.run_hooks(&release, "pre-delete", record).await?;
            let options = self.sync_request(Vec::new(), &[]).options;
            engine
                .remove(&self.owner, cluster, &record.inventory, &options)
                .await?;
            if !release.hooks.is_empty() {
                self.update_record(record, |record| record.inventory.clear())
                    .await?;
            }
        }
        self.run_hooks(&release, "post-delete", record).await?;
        self.remove_hooks(&record.hooks).await?;
        if !self.options.delete_namespace {
            return Ok(());
        }
        let reason = match self.reason_to_keep(name) {
            None => self.foreign_object(name).await?,
            reason => reason,
        };
        if let Some(reason) = reason {
            tracing::warn!(
                name = self.owner.name,
                namespace = name,
                reason,
                "deleteNamespace is not heeded"
            );
            return Ok(());
        }
        with_timeout(Objects::of::<Namespace>(&cluster.client, "").delete(name, None)).await
    }

    /// Names something in `namespace` that an App or another tool has deployed.
    async fn foreign_object(&self, namespace: &str) -> anyhow::Result<Option<String>> {
        for (group, kind) in DEPLOYED_KINDS {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
            let objects = Objects::new(&self.agent.client, &resource, namespace);
            let is_foreign = |live: &Value| is_claimed_beyond(live, &[self.owner.kind, HOOK_OWNER]);
            if let Some(live) = with_timeout(objects.list(""))
                .await?
                .into_iter()
                .find(is_foreign)
            {
                let name = text(&live["metadata"]["name"]);
                return Ok(Some(format!(
                    "the {kind} {name} was deployed by something else"
                )));
            }
        }
        Ok(None)
    }

    fn reason_to_keep(&self, namespace: &str) -> Option<String> {
        if namespace == "default"
            || namespace.starts_with("kube-")
            || namespace == self.agent.agent_namespace
        {
            return Some("the cluster or the agent needs it".into());
        }
        let known = self.agent.deployments.lock();
        let user = known.values().find(|deployment| {
            let mut objects = deployment
                .status
                .iter()
                .flat_map(|status| &status.resources);
            bundle::namespace(&deployment.spec.options) == namespace
                || objects.any(|key| key.namespace == namespace)
        });
        Some(format!("the Bundle {} uses it", user?.name_any()))
    }
}
