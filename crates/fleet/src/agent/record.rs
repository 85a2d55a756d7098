//! What the agent remembers of a deployment, in a Secret on its own cluster.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context as _, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidegate_api::fleet::{BundleDeployment, BundleDeploymentSpec, Options};
use tidegate_api::json::text;
use tidegate_api::{ObjectKey, names};
use tidegate_clients::cluster::Objects;
use tidegate_delivery::render::Lookups;
use tidegate_delivery::revision::Revision;

use super::manager::with_timeout;

/// A label on a record.
const MARK: &str = "tidegate.io/fleet-record";
/// An annotation on a record: the deployment's name.
const DEPLOYMENT: &str = "tidegate.io/bundle-deployment";
const KEY: &str = "record.json.gz";
/// The most that a Secret holds, less room for the inventory to grow in.
const MAX_RELEASE_BYTES: usize = 900 << 10;

/// It has no `Debug`, since the objects may be Secrets.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    /// The Cluster under which the deployment was last seen. See
    /// [`super::manager::ManagerClient::cluster_uids`].
    #[serde(rename = "tenure")]
    pub cluster_uids: String,
    /// Whether the deployment, or an update staged for it, asks that its objects stay.
    pub keep_resources: bool,
    /// The options of the last write, without Helm's.
    pub options: Options,
    /// Every object that may have been written.
    pub inventory: Vec<ObjectKey>,
    pub hooks: Vec<ObjectKey>,
    /// The runs of hooks in the update that is under way.
    pub hook_runs: Vec<HookRun>,
    /// Whether any release was ever applied whole.
    pub is_installed: bool,
    /// What the cluster holds. `None` from the first write of an update to its last.
    pub release: Option<Release>,
    /// The release that an unfinished update is replacing.
    pub replaced: Option<Release>,
    /// The options that went with it.
    pub replaced_options: Option<Options>,
    /// The objects that an unfinished update has created.
    pub created: Vec<ObjectKey>,
    /// A release that `helm.atomic` undoes, and why. It is not tried again.
    pub failed: Option<FailedRelease>,
    /// The digests of the rollback targets, by deployment ID.
    pub earlier: BTreeMap<String, Revision>,
    /// The ID of the deployment that the last release reverted in part.
    pub reverted: String,
    /// The key of the digests that the manager is shown, so that they tell nothing of a Secret.
    /// Empty until one is needed.
    pub digest_key: String,
    /// That of the deployment whose release was last applied whole.
    pub version: Version,
}

/// Lets an agent that was killed carry on with an event's hooks, and not repeat them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HookRun {
    /// The release's ID and sync generation.
    pub release: String,
    /// Of the event and its hooks. Hooks that render anew in another way run anew.
    pub digest: String,
    pub id: String,
    pub is_done: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FailedRelease {
    pub id: String,
    pub cause: String,
}

/// Orders the states of a deployment. It goes back only when the manager is restored from a snapshot.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Version {
    pub created_at: Option<Timestamp>,
    generation: i64,
}

impl Version {
    pub(super) fn of(deployment: &BundleDeployment) -> Self {
        Self {
            created_at: deployment.creation_timestamp().map(|time| time.0),
            generation: deployment.metadata.generation.unwrap_or_default(),
        }
    }
}

impl Record {
    /// Notes that the cluster is about to hold no release whole.
    pub(super) fn begin_update(&mut self) {
        if let Some(release) = self.release.take() {
            (self.replaced, self.replaced_options) = (Some(release), Some(self.options.clone()));
        }
    }

    pub(super) fn finish_update(&mut self, release: Release, inventory: Vec<ObjectKey>) {
        if release.depends_on_cluster {
            self.ensure_digest_key();
        }
        (self.release, self.replaced, self.replaced_options) = (Some(release), None, None);
        self.created.clear();
        self.hook_runs.clear();
        (self.inventory, self.is_installed) = (inventory, true);
    }

    pub(super) fn ensure_digest_key(&mut self) {
        if self.digest_key.is_empty() {
            self.digest_key = hex::encode(rand::random::<[u8; 32]>());
        }
    }

    /// The release that was last applied whole.
    pub(super) fn last_release(&self) -> Option<&Release> {
        self.release.as_ref().or(self.replaced.as_ref())
    }
}

/// A rendering. It is kept because a chart may render differently each time, as one that makes up
/// a password does.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Release {
    pub id: String,
    pub sync_generation: i64,
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    /// The names of the CRDs from a chart's `crds/`.
    pub definitions: Vec<String>,
    pub lookups: Lookups,
    /// Whether the manager would render it otherwise.
    pub depends_on_cluster: bool,
    /// A digest of the `.Capabilities` that it was rendered with.
    pub capabilities: String,
    /// Whether it is known to have been rendered without values from a Secret.
    pub is_secret_free: bool,
}

impl Release {
    /// Whether it is the one that `spec` asks for.
    pub(super) fn matches(&self, spec: &BundleDeploymentSpec) -> bool {
        self.id == spec.deployment_id && self.sync_generation == spec.options.force_sync_generation
    }

    /// Refuses a release that is too large for the record.
    pub(super) fn check_size(&self) -> anyhow::Result<()> {
        ensure!(
            pack(self)?.len() <= MAX_RELEASE_BYTES,
            "the rendered objects compress to more than {} KiB; split the Bundle",
            MAX_RELEASE_BYTES >> 10
        );
        Ok(())
    }
}

pub(super) struct Records(Objects);

impl Records {
    pub(super) fn new(client: &Client, agent_namespace: &str) -> Self {
        Self(Objects::of::<Secret>(client, agent_namespace))
    }

    /// The deployments that have a record.
    pub(super) async fn names(&self) -> anyhow::Result<Vec<String>> {
        let name = |secret: &Value| text(&secret["metadata"]["annotations"][DEPLOYMENT]).to_owned();
        let names = with_timeout(self.0.list(MARK)).await?;
        Ok(names
            .iter()
            .map(name)
            .filter(|name| !name.is_empty())
            .collect())
    }

    pub(super) async fn load(&self, deployment: &str) -> anyhow::Result<Option<Record>> {
        let name = secret_name(deployment);
        let read = |secret: Value| {
            let packed = BASE64_STANDARD.decode(text(&secret["data"][KEY])).ok()?;
            serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(&*packed))).ok()
        };
        let damaged = || format!("the agent's Secret {name} is damaged; delete it to start afresh");
        let secret = with_timeout(self.0.get(&name)).await?;
        secret
            .map(|secret| read(secret).with_context(damaged))
            .transpose()
    }

    pub(super) async fn store(&self, deployment: &str, record: &Record) -> anyhow::Result<()> {
        let name = secret_name(deployment);
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "labels": {MARK: "true"}, "annotations": {DEPLOYMENT: deployment}},
            "data": {KEY: BASE64_STANDARD.encode(pack(record)?)},
        });
        let stored = with_timeout(self.0.apply(&name, &secret, false)).await;
        stored.map(drop).context("cannot store the inventory")
    }

    pub(super) async fn delete(&self, deployment: &str) -> anyhow::Result<()> {
        with_timeout(self.0.delete(&secret_name(deployment), None)).await
    }
}

fn secret_name(deployment: &str) -> String {
    format!("tidegate-record-{}", names::child(&[deployment]))
}

fn pack(value: &impl Serialize) -> anyhow::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serde_json::to_vec(value)?)?;
    Ok(encoder.finish()?)
}
