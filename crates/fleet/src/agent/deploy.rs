//! Applies and inspects a deployment's objects.

use anyhow::{Context as _, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::Resource;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::Value;
use tidegate_api::fleet::{BundleDeployment, Options, selects};
use tidegate_api::{ObjectKey, failure, names};
use tidegate_clients::cluster::Objects;
use tidegate_clients::program::one_line;
use tidegate_delivery::engine::{DryRun, Item, State, hooks};

use super::compare::ComparePatches;
use super::deployer::{Deployer, Held, PRUNES, WRITES};
use super::manager::with_timeout;
use super::record::{Record, Release, Version};
use super::release::{self, Pending};
use super::report::Observation;
use super::rollback::{self, Direction};
use crate::bundle_format as bundle;

impl Deployer<'_> {
    /// Applies a release whole, between its hooks.
    pub(super) async fn deploy(
        &self,
        pending: &mut Pending,
        deployment: &BundleDeployment,
        record: &mut Record,
    ) -> anyhow::Result<()> {
        let (engine, version) = (&self.agent.engine, Version::of(deployment));
        let direction = rollback::direction(&deployment.spec, record, &pending.release);
        let relabelled = self
            .prepare_namespace(&mut pending.release.objects, &record.options)
            .await?;
        let release = &pending.release;
        if let Some(namespace) = relabelled {
            // The labels may move the namespace out of the environment whose gates are closed.
            match self.dry_run(release, record).await {
                Err(error) if error.is::<Held>() => return Err(error),
                _ => self.write_namespace(namespace).await?,
            }
        }
        let phase = match direction {
            _ if !record.is_installed => "install",
            Direction::Rollback => "rollback",
            Direction::Forward | Direction::PartialRevert => "upgrade",
        };
        let before = format!("pre-{phase}");
        if !pending.has_begun && !hooks::due(&release.hooks, &before).is_empty() {
            if !release.objects.is_empty() {
                self.prepare_for_hooks(release, record).await?;
            }
            self.run_hooks(release, &before, record).await?;
            pending.has_begun = true;
        }

        let mut inventory = Vec::new();
        // A chart may have nothing for this cluster. The engine refuses to empty a release.
        if !release.objects.is_empty() || !record.inventory.is_empty() {
            let diff = engine
                .diff(self.release_request(release, &record.inventory))
                .await?;
            let is_restored = version < record.version;
            let is_new = |item: &&Item| item.state == State::New;
            let created = Vec::from_iter(
                diff.items
                    .iter()
                    .filter(is_new)
                    .map(|item| item.key.clone()),
            );
            let (record, has_begun, is_writing) = (
                &mut *record,
                &mut pending.has_begun,
                &mut pending.is_writing,
            );
            let store = |touched| async move {
                self.update_record(record, |record| {
                    record.begin_update();
                    record.inventory = touched;
                    record.created.extend(created);
                })
                .await?;
                (*has_begun, *is_writing) = (true, true);
                Ok(())
            };
            inventory = self.sync(&diff, WRITES, store).await?;
            if is_restored {
                tracing::warn!(
                    name = self.owner.name,
                    "the manager has gone back in time; leaving in place what was deployed since"
                );
                let wanted = diff.items.iter().filter(|item| item.desired.is_some());
                inventory = wanted.map(|item| item.key.clone()).collect();
            }
        }
        let (after, helm) = (format!("post-{phase}"), &self.options.helm);
        let waits =
            helm.atomic || helm.wait_for_jobs && !hooks::due(&release.hooks, &after).is_empty();
        if waits && !release.objects.is_empty() {
            Box::pin(self.await_ready(release, &inventory)).await?;
        }
        self.run_hooks(release, &after, record).await?;
        self.update_record(record, |record| {
            record.note_replacement(&deployment.spec, direction);
            record.finish_update(release.clone(), inventory);
            record.version = version;
        })
        .await
    }

    /// No migration may run for a release that would be held or refused. A first release may need
    /// what its hooks make, so there the API server's refusal does not count.
    async fn prepare_for_hooks(
        &self,
        release: &Release,
        record: &mut Record,
    ) -> anyhow::Result<()> {
        let engine = &self.agent.engine;
        let diff = engine
            .diff(self.release_request(release, &record.inventory))
            .await?;
        match engine.dry_run(&diff, WRITES).await {
            Ok(DryRun::Held(hold)) => return Err(Held(hold).into()),
            Err(error) if record.is_installed => return Err(error.into()),
            _ => {}
        }
        let keys = diff.prerequisites().map(|item| item.key.clone());
        let unlisted = Vec::from_iter(keys.filter(|key| !record.inventory.contains(key)));
        if !unlisted.is_empty() {
            self.update_record(record, |record| record.inventory.extend(unlisted))
                .await?;
        }
        Ok(diff.create_prerequisites().await?)
    }

    pub(super) async fn dry_run(&self, release: &Release, record: &Record) -> anyhow::Result<()> {
        let diff = self
            .agent
            .engine
            .diff(self.release_request(release, &record.inventory))
            .await?;
        match self.agent.engine.dry_run(&diff, WRITES).await? {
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

    /// Undoes drift in the release that runs, while the next one may not be applied.
    pub(super) async fn repair(
        &self,
        release: &Release,
        inventory: &[ObjectKey],
    ) -> anyhow::Result<bool> {
        let mut request = self.release_request(release, inventory);
        // What the deployment wants, and what it drops, is for its next release to say.
        (request.options.has_left, request.options.may_patch) = (None, false);
        request.options.is_applied = true;
        let mut diff = self.agent.engine.diff(request).await?;
        let patches = ComparePatches::new(self.options);
        (diff.items).retain(|item| item.state != State::Deleted || !patches.ignores(&item.key));
        let is_due = (diff.items.iter()).any(|item| {
            matches!(
                item.state,
                State::Deleted | State::Drifted(_) | State::Changed
            )
        });
        if is_due {
            self.sync(&diff, WRITES, |_| async { Ok(()) }).await?;
        }
        Ok(is_due)
    }

    /// Compares the cluster with the stored release. Also returns whether it corrected anything.
    pub(super) async fn inspect(
        &self,
        record: &Record,
        corrects: bool,
        may_prune: bool,
    ) -> anyhow::Result<(Observation, bool)> {
        let release = record.release.as_ref().context("there is no release")?;
        if release.objects.is_empty() {
            return Ok((Observation::new(release, &[], self.options), false));
        }
        let patches = ComparePatches::new(self.options);
        let diff = async || {
            let mut sync_request = self.release_request(release, &record.inventory);
            sync_request.options.is_applied = true;
            sync_request.options.replace =
                (self.options.correct_drift.as_ref()).is_some_and(|drift| drift.force);
            let mut diff = self.agent.engine.diff(sync_request).await?;
            for item in &mut diff.items {
                if item.state == State::Deleted && patches.ignores(&item.key) {
                    item.state = State::Synced;
                }
            }
            let mut leftovers = Vec::new();
            for item in diff
                .items
                .iter_mut()
                .filter(|item| !may_prune && item.state == State::Extra)
            {
                item.state = State::Kept;
                leftovers.push(item.key.clone());
            }
            let mut observation = Observation::new(release, &diff.items, self.options);
            observation.leftovers = leftovers;
            anyhow::Ok((diff, observation))
        };
        let (mut found, mut observation) = diff().await?;
        if found.items.iter().any(|item| item.state == State::Extra) {
            match self.sync(&found, PRUNES, |_| async { Ok(()) }).await {
                Ok(_) => (found, observation) = diff().await?,
                Err(error) => observation.uncorrected = Some(one_line(&failure::chain(&error))),
            }
        }
        if !corrects || observation.modified.is_empty() {
            return Ok((observation, false));
        }
        let correction = async {
            if observation.modified.iter().any(|entry| entry.missing) {
                self.prepare_namespace(&mut release.objects.clone(), self.options)
                    .await?;
            }
            self.sync(&found, WRITES, |_| async { Ok(()) }).await?;
            anyhow::Ok(())
        };
        if let Err(error) = correction.await {
            observation.uncorrected = Some(one_line(&failure::chain(&error)));
            return Ok((observation, false));
        }
        Ok((diff().await?.1, true))
    }
}
