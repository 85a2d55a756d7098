//! A deployment's way into the cluster: its rights, its requests to the engine, and its record.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use serde_json::Value;
use tidegate_api::fleet::{HelmOptions, Options, labels};
use tidegate_api::{ObjectKey, keys, names};
use tidegate_clients::cluster::{self, Objects};
use tidegate_delivery::engine::{
    self, Adopt, Diff, HasLeft, Owner, Scope, SyncOutcome, SyncRequest,
};
use tidegate_policy::User;

use super::compare::ComparePatches;
use super::context::Agent;
use super::manager::with_timeout;
use super::record::{Record, Release};
use crate::bundle_format as bundle;

/// Used by a deployment that names no ServiceAccount, if it exists.
pub(super) const DEFAULT_ACCOUNT: &str = "fleet-default";
/// What has left a Bundle may be on its way to another, so it is pruned apart, on the manager's word.
pub(super) const WRITES: Scope = Scope {
    prune: false,
    heal: true,
};
pub(super) const PRUNES: Scope = Scope {
    prune: true,
    heal: false,
};
/// Hooks have an owner of their own, so that they are never taken for drift.
pub(super) const HOOK_OWNER: &str = "BundleDeploymentHook";

/// This cluster's own gates are closed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Held(pub tidegate_policy::Hold);

/// The owner that a deployment's objects are marked with. It names the agent's namespace, so they
/// stay the deployment's under a new manager.
pub(super) fn owner(agent: &Agent, name: &str) -> Owner {
    Owner {
        kind: "BundleDeployment",
        namespace: agent.agent_namespace.clone(),
        name: name.into(),
    }
}

pub(super) struct Deployer<'a> {
    pub agent: &'a Agent,
    pub owner: Owner,
    pub options: &'a Options,
    pub cluster: engine::Cluster,
}

impl<'a> Deployer<'a> {
    pub(super) async fn new(
        agent: &'a Agent,
        name: &str,
        options: &'a Options,
    ) -> anyhow::Result<Self> {
        let (agent_namespace, named) = (&agent.agent_namespace, options.service_account.as_str());
        let account = if named.is_empty() {
            DEFAULT_ACCOUNT
        } else {
            named
        };
        let accounts = Objects::of::<ServiceAccount>(&agent.client, agent_namespace);
        ensure!(
            names::is_dns_subdomain(account),
            "serviceAccount: {account:?} is not a valid name"
        );
        let (client, user) = if with_timeout(accounts.get(account)).await?.is_some() {
            let choice = BTreeMap::from([(keys::SERVICE_ACCOUNT.into(), account.into())]);
            let client = cluster::deployer(&agent.client, agent_namespace, &choice)?;
            (
                client,
                format!("system:serviceaccount:{agent_namespace}:{account}"),
            )
        } else {
            ensure!(
                named.is_empty(),
                "serviceAccount: this cluster has no ServiceAccount {agent_namespace}/{named}"
            );
            (agent.client.clone(), String::new())
        };
        let cluster = engine::Cluster {
            client,
            id: user,
            user: None,
            author: None,
            is_remote: false,
        };
        Ok(Self {
            agent,
            owner: owner(agent, name),
            options,
            cluster,
        })
    }

    /// Names `author` on what it writes.
    pub(super) fn on_behalf_of(mut self, author: Option<User>) -> Self {
        self.cluster.user = author;
        self
    }

    pub(super) fn sync_request(&self, objects: Vec<Value>, inventory: &[ObjectKey]) -> SyncRequest {
        SyncRequest {
            owner: self.owner.clone(),
            cluster: self.cluster.clone(),
            objects,
            inventory: inventory.to_vec(),
            options: engine::Options {
                namespace: bundle::namespace(self.options).into(),
                confine: !self.options.namespace.is_empty(),
                adopt: match self.options.helm.take_ownership {
                    true => Adopt::Claimed,
                    false => Adopt::Nothing,
                },
                replace: self.options.helm.force,
                delete_definitions: self.options.delete_crd_resources,
                has_left: Some(self.has_left()),
                ignored_fields: Some(ComparePatches::new(self.options).into_fields()),
                may_patch: true,
                stamp_user: true,
                ignore: Some(ComparePatches::new(self.options).into_edit()),
                ..engine::Options::default()
            },
        }
    }

    pub(super) fn release_request(
        &self,
        release: &Release,
        inventory: &[ObjectKey],
    ) -> SyncRequest {
        let mut request = self.sync_request(release.objects.clone(), inventory);
        request
            .options
            .shared_definitions
            .clone_from(&release.definitions);
        request
    }

    /// Another deployment of this agent has left when it is gone, or the manager is removing it.
    fn has_left(&self) -> HasLeft {
        let (deployments, own) = (self.agent.deployments.clone(), self.owner.clone());
        Arc::new(move |holder| match Vec::from_iter(holder.split('/'))[..] {
            // A hook of its own has become an ordinary object.
            [HOOK_OWNER, namespace, name] if namespace == own.namespace && name == own.name => true,
            [kind, namespace, name]
                if [own.kind, HOOK_OWNER].contains(&kind) && namespace == own.namespace =>
            {
                (deployments.lock().get(name))
                    .is_none_or(|other| other.annotations().contains_key(labels::LEAVING))
            }
            _ => false,
        })
    }

    /// Applies `diff`, and gives the new inventory. Closed gates are the error [`Held`].
    pub(super) async fn sync<Stored: Future<Output = anyhow::Result<()>>>(
        &self,
        diff: &Diff,
        scope: Scope,
        store_inventory: impl FnOnce(Vec<ObjectKey>) -> Stored,
    ) -> anyhow::Result<Vec<ObjectKey>> {
        match self
            .agent
            .engine
            .sync(diff, &[], scope, store_inventory)
            .await?
        {
            SyncOutcome::Unchanged => Ok(diff.inventory()),
            SyncOutcome::Held(hold) => Err(Held(hold).into()),
            SyncOutcome::Applied { inventory } => Ok(inventory),
        }
    }

    /// Stores an edited record, and changes `record` only if that worked.
    pub(super) async fn update_record(
        &self,
        record: &mut Record,
        edit: impl FnOnce(&mut Record),
    ) -> anyhow::Result<()> {
        let mut updated = record.clone();
        edit(&mut updated);
        updated.options = Options {
            helm: HelmOptions::default(),
            ..self.options.clone()
        };
        self.agent.records.store(&self.owner.name, &updated).await?;
        *record = updated;
        Ok(())
    }
}
