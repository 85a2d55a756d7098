//! Applies, inspects and removes a deployment's objects.

use anyhow::{Context as _, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use kube::{Resource, ResourceExt};
use serde_json::Value;
use tidegate_api::fleet::{Options, selects};
use tidegate_api::{failure, names};
use tidegate_clients::cluster::Objects;
use tidegate_clients::program::one_line;
use tidegate_delivery::engine::{DryRun, State};

use super::compare::ComparePatches;
use super::deployer::{Deployer, EVERYTHING, Held};
use super::hooks;
use super::manager::with_timeout;
use super::record::Record;
use super::release::{self, Pending};
use super::report::Observation;
use crate::bundle_format as bundle;

impl Deployer<'_> {
    /// Applies a release whole, between its hooks.
    pub(super) async fn deploy(
        &self,
        pending: &mut Pending,
        record: &mut Record,
    ) -> anyhow::Result<()> {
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
                .diff(self.sync_request(objects.clone(), &record.inventory))
                .await?;
            let (record, has_begun) = (&mut *record, &mut pending.has_begun);
            let store = |touched| async move {
                self.update_record(record, |record| {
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
        self.update_record(record, |record| record.finish_update(release, inventory))
            .await
    }

    async fn dry_run(&self, objects: &[Value], record: &Record) -> anyhow::Result<()> {
        let sync_request = self.sync_request(objects.to_vec(), &record.inventory);
        let diff = self.agent.engine.diff(sync_request).await?;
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
        let stored = with_timeout(namespaces.get(name)).await?;
        if let Some(allowed) = &options.allowed_target_namespace_selector {
            let labels =
                |object: &Value| tidegate_api::decode(object["metadata"]["labels"].clone()).ok();
            ensure!(
                stored
                    .as_ref()
                    .and_then(labels)
                    .is_some_and(|labels| selects(Some(allowed), &labels)),
                "allowedTargetNamespaceSelector: the namespace {name} must exist, with labels that it selects"
            );
        }
        let Some(wanted) = release::separate_namespace(objects, options) else {
            return Ok(None);
        };
        let is_bare = |options: &Options| {
            options.namespace_labels.is_empty() && options.namespace_annotations.is_empty()
        };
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
        let applied = with_timeout(self.cluster.client.request::<Value>(request)).await;
        applied
            .map(drop)
            .with_context(|| format!("cannot write the namespace {name}"))
    }

    /// Compares the cluster with the stored release. Also returns whether it corrected anything.
    pub(super) async fn inspect(
        &self,
        record: &Record,
        corrects: bool,
    ) -> anyhow::Result<(Observation, bool)> {
        let release = record.release.as_ref().context("there is no release")?;
        if release.objects.is_empty() {
            return Ok((Observation::new(release, &[], self.options), false));
        }
        let patches = ComparePatches::new(self.options);
        let diff = async || {
            let mut sync_request = self.sync_request(release.objects.clone(), &record.inventory);
            sync_request.options.replace =
                (self.options.correct_drift.as_ref()).is_some_and(|drift| drift.force);
            let mut diff = self.agent.engine.diff(sync_request).await?;
            for item in &mut diff.items {
                if item.state == State::Deleted && patches.ignores(&item.key) {
                    item.state = State::Synced;
                }
            }
            anyhow::Ok(diff)
        };
        let found = diff().await?;
        let mut observation = Observation::new(release, &found.items, self.options);
        if !corrects || observation.modified.is_empty() {
            return Ok((observation, false));
        }
        let correction = async {
            if observation.modified.iter().any(|entry| entry.missing) {
                self.prepare_namespace(&mut release.objects.clone(), self.options)
                    .await?;
            }
            self.sync(&found, |_| async { Ok(()) }).await?;
            anyhow::Ok(())
        };
        if let Err(error) = correction.await {
            observation.uncorrected = Some(one_line(&failure::chain(&error)));
            return Ok((observation, false));
        }
        Ok((
            Observation::new(release, &diff().await?.items, self.options),
            true,
        ))
    }

    pub(super) async fn remove(&self, record: &Record) -> anyhow::Result<()> {
        let (engine, cluster) = (&self.agent.engine, &self.cluster);
        engine
            .remove(&self.owner, cluster, &record.inventory, self.keep())
            .await?;
        hooks::remove(self, &record.hooks).await?;
        let name = bundle::namespace(self.options);
        if !self.options.delete_namespace {
            return Ok(());
        }
        if let Some(reason) = self.reason_to_keep(name) {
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
