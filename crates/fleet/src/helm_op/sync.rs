//! Chooses versions, and writes a Bundle that holds the charts, so that agents fetch nothing.

use std::sync::Arc;

use anyhow::ensure;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::fleet::{
    API_VERSION, Bundle, BundleSpec, GitRepoRestriction, GitRepoSpec, HelmOpSpec, HelmOptions,
    Restriction, Target, is_archive, labels,
};
use tidegate_clients::cluster::Objects;
use tidegate_controller::Context;
use tidegate_delivery::chart::{self, Access, Source};
use tokio::sync::Semaphore;

use super::source::HelmSource;
use crate::bundle_format as bundle;
use crate::manager::Manager;

const MAX_CHARTS: usize = 20;

/// Limits how many Bundles are written at once, since each holds its charts in memory.
static WRITERS: Semaphore = Semaphore::const_new(3);

#[derive(Clone)]
pub(super) struct WrittenBundle {
    /// Of the chart of the whole Bundle.
    pub version: String,
    /// The Bundle's.
    pub generation: i64,
}

/// The Bundle, unless someone has edited or deleted it since it was made.
pub(super) async fn intact(
    helm_source: &HelmSource,
    written_bundle: &WrittenBundle,
    manager: &Manager,
) -> Option<Arc<Bundle>> {
    let is_intact = |bundle: &Arc<Bundle>| {
        helm_source.owns(bundle) && bundle.metadata.generation == Some(written_bundle.generation)
    };
    match manager
        .bundles
        .get(&helm_source.key.0, &helm_source.key.1)
        .filter(is_intact)
    {
        // The cache may only be behind.
        None => stored(helm_source, &manager.context)
            .await
            .ok()?
            .map(Arc::new)
            .filter(is_intact),
        cached => cached,
    }
}

/// Writes the Bundle if it must change. `intact` is the one that this same spec gave before.
pub(super) async fn make(
    helm_source: &HelmSource,
    intact: Option<&Bundle>,
    context: &Context,
) -> anyhow::Result<WrittenBundle> {
    let written_bundle = write(helm_source, intact, context).await;
    if written_bundle.is_err() && intact.is_none() {
        protect(helm_source, context).await?;
    }
    written_bundle
}

async fn write(
    helm_source: &HelmSource,
    intact: Option<&Bundle>,
    context: &Context,
) -> anyhow::Result<WrittenBundle> {
    let ((namespace, name), own) = (&helm_source.key, &helm_source.spec);
    own.check(&helm_source.metadata)?;
    let restrictions = Objects::of::<GitRepoRestriction>(&context.client, namespace);
    let restrictions = tidegate_api::decode(Value::from(restrictions.list("").await?))?;
    let admitted = Restriction::sum(restrictions).admit_chart(own)?;
    let secret = Some(own.helm_secret_name.as_str()).filter(|name| !name.is_empty());
    let mut access = Access::read(&context.client, namespace, secret).await?;
    access.login.is_insecure |= own.insecure_skip_tls_verify;

    let (mut spec, charts) = pin(&admitted, &access, context).await?;
    if let Some(old) = intact.filter(|bundle| versions(&bundle.spec).eq(versions(&spec))) {
        return Ok(WrittenBundle {
            version: spec.options.helm.version.clone(),
            generation: old.metadata.generation.unwrap_or_default(),
        });
    }
    // One that `kubectl delete --cascade=orphan` left is taken over.
    let is_free = |bundle: &Bundle| {
        helm_source.owns(bundle)
            || (bundle.owner_references().is_empty()
                && bundle.labels().get(labels::HELM_NAME) == Some(name))
    };
    let is_free = stored(helm_source, context)
        .await?
        .as_ref()
        .is_none_or(is_free);
    ensure!(
        is_free,
        "the Bundle {name} exists already, and has another source"
    );

    let _writing = WRITERS.acquire().await;
    let mut version = None;
    for helm in charts {
        let fetched = chart::fetch(&context.outbound, &source(&helm), &access).await?;
        version.get_or_insert(if is_archive(&helm) {
            fetched.version
        } else {
            helm.version.clone()
        });
        let folder = fetched.folder;
        let files =
            tokio::task::spawn_blocking(move || bundle::chart_resources(&helm, folder.path()));
        spec.resources.extend(files.await??);
    }
    let mut all_labels = helm_source.metadata.labels.clone().unwrap_or_default();
    all_labels.extend(own.labels.clone());
    // A GitRepo would count the Bundle among its own.
    all_labels.retain(|key, _| !key.starts_with(labels::PREFIX));
    all_labels.insert(labels::HELM_NAME.into(), name.clone());
    let mut wanted = json!({
        "apiVersion": API_VERSION,
        "kind": "Bundle",
        "metadata": {"name": name, "labels": all_labels, "ownerReferences": [helm_source.owner]},
        "spec": spec,
    });
    // Stated even when false, to undo what `protect` did.
    wanted["spec"]["paused"] = spec.paused.into();
    wanted["spec"]["keepResources"] = spec.options.keep_resources.into();
    let written = Objects::of::<Bundle>(&context.client, namespace)
        .apply(name, &wanted, false)
        .await;
    let written = written.map_err(|error| match error {
        kube::Error::Api(status) => anyhow::anyhow!("cannot write the Bundle: {}", status.message),
        other => other.into(),
    })?;
    Ok(WrittenBundle {
        version: version.unwrap_or_default(),
        generation: written["metadata"]["generation"]
            .as_i64()
            .unwrap_or_default(),
    })
}

/// The Bundle's spec with a version in place of each range, and the charts that it then names.
async fn pin(
    admitted: &HelmOpSpec,
    access: &Access,
    context: &Context,
) -> anyhow::Result<(BundleSpec, Vec<HelmOptions>)> {
    let mut spec = admitted.bundle.clone();
    let mut charts: Vec<(Source, HelmOptions)> = Vec::new();
    for (target, mut helm) in admitted.charts() {
        let asked = source(&helm);
        if let Some((_, known)) = charts.iter().find(|chart| chart.0 == asked) {
            helm.version.clone_from(&known.version);
        } else {
            ensure!(
                charts.len() < MAX_CHARTS,
                "the targets name more than {MAX_CHARTS} charts"
            );
            if !is_archive(&helm) {
                helm.version = chart::resolve(&context.outbound, &asked, access).await?;
            }
            charts.push((asked, helm.clone()));
        }
        let options = match target.and_then(|index| spec.targets.get_mut(index)) {
            Some(target) => &mut target.options.helm,
            None => &mut spec.options.helm,
        };
        (options.repo, options.chart, options.version) = (helm.repo, helm.chart, helm.version);
    }
    if spec.targets.is_empty() {
        let selection = GitRepoSpec::default_target().selection;
        spec.targets.push(Target {
            selection,
            ..Target::default()
        });
    }
    let mut distinct: Vec<HelmOptions> = Vec::new();
    for (_, helm) in charts {
        if distinct.iter().all(|known| source(known) != source(&helm)) {
            distinct.push(helm);
        }
    }
    Ok((spec, distinct))
}

fn versions(spec: &BundleSpec) -> impl Iterator<Item = &str> {
    let all = [&spec.options]
        .into_iter()
        .chain(spec.targets.iter().map(|target| &target.options));
    all.map(|options| options.helm.version.as_str())
}

fn source(helm: &HelmOptions) -> Source {
    Source {
        repo: helm.repo.clone(),
        chart: helm.chart.clone(),
        version: helm.version.clone(),
    }
}

async fn stored(helm_source: &HelmSource, context: &Context) -> anyhow::Result<Option<Bundle>> {
    let found = Objects::of::<Bundle>(&context.client, &helm_source.key.0)
        .get(&helm_source.key.1)
        .await?;
    Ok(found.map(tidegate_api::decode).transpose()?)
}

/// Passes `paused` and `keepResources` on while the repository fails, since they are set in emergencies.
async fn protect(helm_source: &HelmSource, context: &Context) -> anyhow::Result<()> {
    let wanted = &helm_source.spec.bundle;
    let (paused, keep) = (wanted.paused, wanted.options.keep_resources);
    if (paused || keep)
        && let Some(bundle) = stored(helm_source, context).await?
        && helm_source.owns(&bundle)
    {
        let patch = json!({"spec": {
            "paused": paused || bundle.spec.paused,
            "keepResources": keep || bundle.spec.options.keep_resources,
        }});
        Objects::of::<Bundle>(&context.client, &helm_source.key.0)
            .merge(&helm_source.key.1, &patch)
            .await?;
    }
    Ok(())
}
