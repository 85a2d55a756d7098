//! Every write to the cluster on a deployment's behalf, made with that deployment's rights.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use kube::{Resource, ResourceExt};
use serde_json::Value;

use super::compare::Leniency;
use super::manager::timed;
use super::record::Record;
use super::release::{self, Pending};
use super::report::Findings;
use super::{Agent, hooks};
use crate::bundle_format as bundle;
use tidegate_api::failure;
use tidegate_api::fleet::{HelmOptions, Options, selects};
use tidegate_api::{ObjectKey, keys, names};
use tidegate_clients::cluster::{self, Objects};
use tidegate_clients::program::one_line;
use tidegate_delivery::engine::{
    self, Adopt, Diff, DryRun, Owner, Scope, State, SyncOutcome, SyncRequest,
};

/// Used by a deployment that names no ServiceAccount, if it exists.
const DEFAULT_ACCOUNT: &str = "fleet-default";
const EVERYTHING: Scope = Scope {
    prune: true,
    heal: true,
};

/// This cluster's own gates are closed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Held(pub tidegate_policy::Hold);

/// It names the agent's namespace, so objects stay the deployment's under a new manager.
pub fn owner(agent: &Agent, name: &str) -> Owner {
    Owner {
        kind: "BundleDeployment",
        namespace: agent.home.clone(),
        name: name.into(),
    }
}

pub struct Deployer<'a> {
    pub agent: &'a Agent,
    pub owner: Owner,
    pub options: &'a Options,
    pub cluster: engine::Cluster,
}

impl<'a> Deployer<'a> {
    pub async fn new(agent: &'a Agent, name: &str, options: &'a Options) -> anyhow::Result<Self> {
        let (home, named) = (&agent.home, options.service_account.as_str());
        let account = if named.is_empty() {
            DEFAULT_ACCOUNT
        } else {
            named
        };
        let accounts = Objects::of::<ServiceAccount>(&agent.client, home);
        ensure!(
            names::is_dns_subdomain(account),
            "serviceAccount: {account:?} is not a valid name"
        );
        let (client, user) = if timed(accounts.get(account)).await?.is_some() {
            let choice = BTreeMap::from([(keys::SERVICE_ACCOUNT.into(), account.into())]);
            let client = cluster::deployer(&agent.client, home, &choice)?;
            (client, format!("system:serviceaccount:{home}:{account}"))
        } else {
            ensure!(
                named.is_empty(),
                "serviceAccount: this cluster has no ServiceAccount {home}/{named}"
            );
            (agent.client.clone(), String::new())
        };
        let cluster = engine::Cluster {
            client,
            id: user,
            user: None,
            is_remote: false,
        };
        Ok(Self {
            agent,
            owner: owner(agent, name),
            options,
            cluster,
        })
    }

    pub fn order(&self, objects: Vec<Value>, inventory: &[ObjectKey]) -> SyncRequest {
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
                keep: self.keep(),
                ignore: Some(Leniency::new(self.options).into_edit()),
                ..engine::Options::default()
            },
        }
    }

    fn keep(&self) -> Option<fn(&Value) -> bool> {
        let is_definition: fn(&Value) -> bool = |it| it["kind"] == "CustomResourceDefinition";
        (!self.options.delete_crd_resources).then_some(is_definition)
    }

    /// Applies `diff`, and gives the new inventory. Closed gates are the error [`Held`].
    pub async fn sync<Stored: Future<Output = anyhow::Result<()>>>(
        &self,
        diff: &Diff,
        store_inventory: impl FnOnce(Vec<ObjectKey>) -> Stored,
    ) -> anyhow::Result<Vec<ObjectKey>> {
        match self
            .agent
            .engine
            .sync(diff, &[], EVERYTHING, store_inventory)
            .await?
        {
            SyncOutcome::Unchanged => Ok(diff.inventory()),
            SyncOutcome::Held(hold) => Err(Held(hold).into()),
            SyncOutcome::Applied { inventory } => Ok(inventory),
        }
    }

    /// Stores an edit, and makes it only if that worked.
    pub async fn amend(
        &self,
        record: &mut Record,
        edit: impl FnOnce(&mut Record),
    ) -> anyhow::Result<()> {
        let mut amended = record.clone();
        edit(&mut amended);
        amended.options = Options {
            helm: HelmOptions::default(),
            ..self.options.clone()
        };
        self.agent.records.store(&self.owner.name, &amended).await?;
        *record = amended;
        Ok(())
    }

    /// Applies a release whole, between its hooks.
    pub async fn deploy(&self, pending: &mut Pending, record: &mut Record) -> anyhow::Result<()> {
        let engine = &self.agent.engine;
        let relabelled = self
            .prepare_namespace(&mut pending.release.objects, &record.options)
            .await?;
        let objects = &pending.release.objects;
        if let Some(namespace) = relabelled {
            // The labels may move the namespace out of the environment whose gates are closed.
            match self.dry_run(objects, record).await {
                Err(error) if error.is::<Held>() => return Err(error),
                _ => self.write_namespace(namespace).await?,
            }
        }
        let phase = if record.is_installed {
            "upgrade"
        } else {
            "install"
        };
        let before = hooks::due(&pending.release.hooks, &format!("pre-{phase}"));
        if !before.is_empty() && !pending.has_begun {
            // No migration may run for a release that would be held or refused. A first release
            // may need what its hooks make, so there only a hold counts.
            match self.dry_run(objects, record).await {
                Err(error) if record.is_installed || error.is::<Held>() => return Err(error),
                _ => hooks::run(self, &before, record).await?,
            }
            pending.has_begun = true;
        }

        let mut inventory = Vec::new();
        // A chart may have nothing for this cluster. The engine refuses to empty a release.
        if !objects.is_empty() || !record.inventory.is_empty() {
            let diff = engine
                .diff(self.order(objects.clone(), &record.inventory))
                .await?;
            let (record, has_begun) = (&mut *record, &mut pending.has_begun);
            let store = |touched| async move {
                self.amend(record, |record| {
                    record.begin_update();
                    record.inventory = touched;
                })
                .await?;
                *has_begun = true;
                Ok(())
            };
            inventory = self.sync(&diff, store).await?;
        }
        let after = hooks::due(&pending.release.hooks, &format!("post-{phase}"));
        hooks::run(self, &after, record).await?;
        let release = pending.release.clone();
        self.amend(record, |record| record.finish_update(release, inventory))
            .await
    }

    async fn dry_run(&self, objects: &[Value], record: &Record) -> anyhow::Result<()> {
        let order = self.order(objects.to_vec(), &record.inventory);
        let diff = self.agent.engine.diff(order).await?;
        match self.agent.engine.dry_run(&diff, EVERYTHING).await? {
            DryRun::Held(hold) => Err(Held(hold).into()),
            DryRun::Unchanged | DryRun::Allowed => Ok(()),
        }
    }

    /// Creates the deployment's namespace if it is missing, or gives what to apply to the one that
    /// is there. It is no part of the inventory unless the Bundle holds it, so only
    /// `deleteNamespace` deletes it.
    async fn prepare_namespace(
        &self,
        objects: &mut [Value],
        earlier: &Options,
    ) -> anyhow::Result<Option<Value>> {
        let (options, name) = (self.options, bundle::namespace(self.options));
        let namespaces = Objects::of::<Namespace>(&self.agent.client, "");
        let stored = timed(namespaces.get(name)).await?;
        if let Some(allowed) = &options.allowed_target_namespace_selector {
            let labels = |it: &Value| tidegate_api::decode(it["metadata"]["labels"].clone()).ok();
            ensure!(
                stored
                    .as_ref()
                    .and_then(labels)
                    .is_some_and(|it| selects(Some(allowed), &it)),
                "allowedTargetNamespaceSelector: the namespace {name} must exist, with labels that it selects"
            );
        }
        let Some(wanted) = release::separate_namespace(objects, options) else {
            return Ok(None);
        };
        let is_bare =
            |it: &Options| it.namespace_labels.is_empty() && it.namespace_annotations.is_empty();
        if stored.is_some() {
            return Ok((!is_bare(options) || !is_bare(earlier)).then_some(wanted));
        }
        self.write_namespace(wanted).await.map(|()| None)
    }

    async fn write_namespace(&self, wanted: Value) -> anyhow::Result<()> {
        let name = bundle::namespace(self.options);
        // With a field manager of its own, a deployment takes away only the labels that it put there.
        let params =
            PatchParams::apply(&format!("tidegate-{}", names::child(&[&self.owner.name]))).force();
        let request = Request::new(Namespace::url_path(&(), None)).patch(
            name,
            &params,
            &Patch::Apply(wanted),
        )?;
        let applied = timed(self.cluster.client.request::<Value>(request)).await;
        applied
            .map(drop)
            .with_context(|| format!("cannot write the namespace {name}"))
    }

    /// Compares the cluster with the stored release. Also returns whether it corrected anything.
    pub async fn inspect(
        &self,
        record: &Record,
        corrects: bool,
    ) -> anyhow::Result<(Findings, bool)> {
        let release = record.release.as_ref().context("there is no release")?;
        if release.objects.is_empty() {
            return Ok((Findings::new(release, &[], self.options), false));
        }
        let leniency = Leniency::new(self.options);
        let diff = async || {
            let mut order = self.order(release.objects.clone(), &record.inventory);
            order.options.replace =
                (self.options.correct_drift.as_ref()).is_some_and(|it| it.force);
            let mut diff = self.agent.engine.diff(order).await?;
            for item in &mut diff.items {
                if item.state == State::Deleted && leniency.ignores(&item.key) {
                    item.state = State::Synced;
                }
            }
            anyhow::Ok(diff)
        };
        let found = diff().await?;
        let mut findings = Findings::new(release, &found.items, self.options);
        if !corrects || findings.modified.is_empty() {
            return Ok((findings, false));
        }
        let correction = async {
            if findings.modified.iter().any(|it| it.missing) {
                self.prepare_namespace(&mut release.objects.clone(), self.options)
                    .await?;
            }
            self.sync(&found, |_| async { Ok(()) }).await?;
            anyhow::Ok(())
        };
        if let Err(error) = correction.await {
            findings.uncorrected = Some(one_line(&failure::chain(&error)));
            return Ok((findings, false));
        }
        Ok((
            Findings::new(release, &diff().await?.items, self.options),
            true,
        ))
    }

    pub async fn remove(&self, record: &Record) -> anyhow::Result<()> {
        let (engine, cluster) = (&self.agent.engine, &self.cluster);
        engine
            .remove(&self.owner, cluster, &record.inventory, self.keep())
            .await?;
        hooks::remove(self, &record.hooks).await?;
        let name = bundle::namespace(self.options);
        if !self.options.delete_namespace {
            return Ok(());
        }
        if let Some(reason) = self.reason_to_spare(name) {
            tracing::warn!(
                name = self.owner.name,
                namespace = name,
                reason,
                "deleteNamespace is not heeded"
            );
            return Ok(());
        }
        timed(Objects::of::<Namespace>(&cluster.client, "").delete(name, None)).await
    }

    fn reason_to_spare(&self, namespace: &str) -> Option<String> {
        if namespace == "default" || namespace.starts_with("kube-") || namespace == self.agent.home
        {
            return Some("the cluster or the agent needs it".into());
        }
        let known = self.agent.deployments.lock();
        let user = known.values().find(|it| {
            let mut objects = it.status.iter().flat_map(|status| &status.resources);
            bundle::namespace(&it.spec.options) == namespace
                || objects.any(|key| key.namespace == namespace)
        });
        Some(format!("the Bundle {} uses it", user?.name_any()))
    }
}
