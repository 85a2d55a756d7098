//! Shows the manager's gates what a deployment would change, where only the agent can render it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{BundleDeploymentSpec, BundleResource, Options, Preview, content_name};
use tidegate_delivery::revision::{Digests, HealthyRevisions};
use tidegate_offline::with_defaults;
use tidegate_policy::ObjectChanges;

use super::context::Agent;
use super::deployer::Deployer;
use super::record::{Record, Release};
use super::redact::Redactor;
use super::release::{self, Wanted};
use crate::bundle_format as bundle;
use crate::preview::{self, Changes};

/// The manager grants a Content a moment after it names it, so at first a refusal is no failure.
const GRANT_WAIT: Duration = Duration::from_secs(60);
const FIRST_GRANT_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("the agent has no record of what the cluster runs")]
    UnknownRelease,
    #[error(transparent)]
    Pack(#[from] preview::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

/// The renderings that wait for the manager's gates, by deployment ID. They are kept because a
/// chart may render differently each time, and what is applied must be what was judged.
#[derive(Default)]
pub(super) struct Renderings {
    by_id: HashMap<String, Arc<Rendering>>,
    /// When each Content was first refused.
    refused: HashMap<String, Instant>,
}

pub(super) struct Rendering {
    pub release: Release,
    options: Options,
    /// The objects that `valuesFrom` names, as they were read.
    sources: Vec<Value>,
    /// The release, rendered without the values of Secrets. Empty if the chart refused that.
    masked: Release,
}

impl Renderings {
    pub(super) fn retain(&mut self, is_needed: impl Fn(&str) -> bool) {
        self.by_id.retain(|id, _| is_needed(id));
        self.refused.retain(|id, _| is_needed(id));
    }

    /// How long to wait before asking again for a Content that was refused.
    pub(super) fn grant_retry(&self) -> Duration {
        let waited = self.refused.values().map(Instant::elapsed).min();
        FIRST_GRANT_RETRY + waited.unwrap_or_default() / 4
    }

    /// Renders `wanted` and keeps nothing. `None` while its Content may not be read yet.
    pub(super) async fn fresh(
        &mut self,
        agent: &Agent,
        wanted: Wanted<'_>,
    ) -> anyhow::Result<Option<Release>> {
        let Some(resources) = self.content(agent, wanted.id).await? else {
            return Ok(None);
        };
        let cluster = Deployer::new(agent, wanted.name, wanted.options)
            .await?
            .cluster;
        let sources = release::read_sources(&cluster, wanted.options).await?;
        Ok(Some(
            release::render(&cluster, wanted, &resources, &sources, true).await?,
        ))
    }

    /// The kept rendering of `wanted`, made anew if its values have changed. `None` while its
    /// Content may not be read yet.
    pub(super) async fn current(
        &mut self,
        agent: &Agent,
        wanted: Wanted<'_>,
    ) -> anyhow::Result<Option<Arc<Rendering>>> {
        let cluster = Deployer::new(agent, wanted.name, wanted.options)
            .await?
            .cluster;
        let sources = release::read_sources(&cluster, wanted.options).await?;
        if let Some(kept) = self.by_id.get(wanted.id)
            && values(&kept.sources).eq(values(&sources))
            && !kept.release.is_stale(&cluster).await
        {
            return Ok(Some(kept.clone()));
        }
        let Some(resources) = self.content(agent, wanted.id).await? else {
            return Ok(None);
        };
        let release = release::render(&cluster, wanted, &resources, &sources, true).await?;
        let mut masked = Release::default();
        if !release.is_secret_free {
            let mut options = wanted.options.clone();
            options.helm.skip_schema_validation = true;
            let sources = bundle::mask_secrets(&options, &sources)?;
            let wanted = Wanted {
                options: &options,
                // An upgrade may insist on finding its Secret.
                is_upgrade: false,
                ..wanted
            };
            masked = (release::render(&cluster, wanted, &resources, &sources, false).await)
                .unwrap_or_default();
        }
        let rendering = Arc::new(Rendering {
            release,
            options: wanted.options.clone(),
            sources,
            masked,
        });
        self.by_id.insert(wanted.id.into(), rendering.clone());
        Ok(Some(rendering))
    }

    async fn content(
        &mut self,
        agent: &Agent,
        id: &str,
    ) -> anyhow::Result<Option<Vec<BundleResource>>> {
        let name = content_name(id);
        let resources = agent.manager.content(name).await?;
        if resources.is_some() {
            self.refused.remove(id);
        } else {
            let refused = self.refused.entry(id.into()).or_insert_with(Instant::now);
            anyhow::ensure!(
                refused.elapsed() < GRANT_WAIT,
                "the manager does not let the agent read the Content {name}"
            );
        }
        Ok(resources)
    }
}

fn values(sources: &[Value]) -> impl Iterator<Item = [&Value; 2]> {
    (sources.iter()).map(|source| [&source["data"], &source["binaryData"]])
}

/// Every object of a release, hooks too, each in its namespace.
fn objects(release: &Release, options: &Options) -> Vec<Value> {
    let mut objects = [&release.objects[..], &release.hooks].concat();
    bundle::set_namespaces(&mut objects, options);
    objects
}

fn fingerprints(record: &Record, release: &Release, options: &Options) -> Vec<Value> {
    let redactor = Redactor::new(&record.digest_key);
    (objects(release, options).iter())
        .map(|object| redactor.fingerprint(object))
        .collect()
}

/// What the manager approves a rendering by.
pub(super) fn digest(record: &Record, release: &Release, options: &Options) -> String {
    Digests::of(&fingerprints(record, release, options))
        .hash()
        .to_owned()
}

/// The stored release, as the manager keeps it in order to recognise a rollback.
pub(super) fn applied_revision(record: &Record) -> String {
    let mut revisions = HealthyRevisions::default();
    if let Some(release) = &record.release {
        revisions.record_healthy(
            Digests::of(&fingerprints(record, release, &record.options)).revision(),
        );
    }
    Vec::<String>::from(revisions).concat()
}

/// The change from the release that was last applied to `new`, which is `None` for a removal.
pub(super) async fn of_change(
    spec: &BundleDeploymentSpec,
    record: &Record,
    new: Option<Arc<Rendering>>,
) -> Preview {
    let mut preview = Preview {
        base_id: spec.deployment_id.clone(),
        ..Preview::default()
    };
    if let Some(new) = &new {
        preview.deployment_id.clone_from(&new.release.id);
        preview.digest = digest(record, &new.release, &new.options);
    }
    let record = record.clone();
    let packed = tokio::task::spawn_blocking(move || Ok(changes(&record, new.as_deref())?.pack()?));
    match packed.await.unwrap_or_else(|error| Err(Error::Task(error))) {
        Ok(changes) => preview.changes = changes,
        Err(error) => preview.error = error.to_string(),
    }
    preview
}

fn changes(record: &Record, new: Option<&Rendering>) -> Result<Changes, Error> {
    let as_stored =
        |release, options| Vec::from_iter(objects(release, options).into_iter().map(with_defaults));
    let old = match record.last_release() {
        None if record.is_installed => return Err(Error::UnknownRelease),
        old => old,
    };
    let old_objects = old
        .map(|old| as_stored(old, &record.options))
        .unwrap_or_default();
    let new_objects = new
        .map(|new| as_stored(&new.release, &new.options))
        .unwrap_or_default();
    let public = match new {
        Some(new) if !new.release.is_secret_free => as_stored(&new.masked, &new.options),
        _ => new_objects.clone(),
    };
    let public: HashMap<_, _> = public
        .iter()
        .map(|object| (ObjectKey::of(object).to_string(), object))
        .collect();
    let redactor = Redactor::new(&record.digest_key);
    let redact = |object: &Value| {
        let public = public.get(&ObjectKey::of(object).to_string());
        redactor.redact(object, public.copied().unwrap_or(&Value::Null))
    };
    let redact_old = |object: &Value| match old.is_some_and(|old| old.is_secret_free) {
        true => redactor.redact(object, object),
        false => redact(object),
    };
    let changes = ObjectChanges::between(&old_objects, &new_objects);
    Ok(Changes {
        writes: (changes.writes.iter())
            .map(|(new, old)| (redact(new), redact_old(old)))
            .collect(),
        removals: changes.removals.iter().map(redact_old).collect(),
        unchanged: changes.unchanged.iter().map(redact).collect(),
        fingerprints: (new.map(|new| fingerprints(record, &new.release, &new.options)))
            .unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_without_the_newer_fields_is_the_old_side_and_shows_no_values() {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db"}, "data": {"dsn": "hunter2"}});
        let stored = json!({"tenure": "a/b", "isInstalled": true, "options": {"defaultNamespace": "shop"},
            "release": {"id": "s-1:1", "syncGeneration": 0, "objects": [map], "warnings": []}});
        let mut record: Record = serde_json::from_value(stored).unwrap();
        // An update that fails half way does not lose it.
        record.begin_update();
        record.begin_update();
        let removed = changes(&record, None).unwrap().removals;
        assert_eq!(removed[0]["metadata"]["namespace"], "shop");
        assert!(!removed[0].to_string().contains("hunter2"));

        record.replaced = None;
        assert!(matches!(changes(&record, None), Err(Error::UnknownRelease)));
    }
}
