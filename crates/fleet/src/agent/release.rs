//! A Content and its options, rendered for this cluster.

use anyhow::Context as _;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};
use tidegate_api::fleet::{BundleResource, Options, shortened};
use tidegate_clients::cluster::Objects;
use tidegate_delivery::engine::Cluster;

use super::hooks;
use super::manager::with_timeout;
use super::record::Release;
use crate::bundle_format as bundle;

/// A release on its way in.
pub(super) struct Pending {
    pub release: Release,
    /// Whether the hooks before it have run. From then on, every attempt uses this rendering.
    pub has_begun: bool,
}

/// What is to be rendered: the released deployment, or the staged one.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    /// The Bundle's.
    pub name: &'a str,
    pub id: &'a str,
    pub options: &'a Options,
    pub is_upgrade: bool,
}

/// Reads the objects that `valuesFrom` names. `cluster` has the deployment's rights, so that reads
/// only what the deployment may.
pub(super) async fn read_sources(
    cluster: &Cluster,
    options: &Options,
) -> anyhow::Result<Vec<Value>> {
    let mut sources = Vec::new();
    for key in bundle::value_sources(options) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", &key.kind));
        let found =
            with_timeout(Objects::new(&cluster.client, &resource, &key.namespace).get(&key.name))
                .await;
        sources.extend(found.with_context(|| format!("helm.valuesFrom: cannot read {key}"))?);
    }
    Ok(sources)
}

/// Without `may_look_up`, a chart's `lookup` finds nothing.
pub(super) async fn render(
    cluster: &Cluster,
    Wanted {
        name,
        id,
        options,
        is_upgrade,
    }: Wanted<'_>,
    resources: &[BundleResource],
    sources: &[Value],
    may_look_up: bool,
) -> anyhow::Result<Release> {
    let (kube_version, api_versions) = cluster.capabilities().await?;
    let input = bundle::Input {
        name,
        resources,
        options,
        sources,
        kube_version: Some(&kube_version),
        api_versions: &api_versions,
        is_upgrade,
        cluster: may_look_up.then_some(&cluster.client),
    };
    let mut rendered = bundle::render(input).await?;
    let marks = marks(name);
    for object in rendered.objects.iter_mut().chain(&mut rendered.hooks) {
        json_patch::merge(object, &marks);
    }
    separate_namespace(&mut rendered.objects, options);
    let release = Release {
        id: id.into(),
        sync_generation: options.force_sync_generation,
        warnings: [unsupported(options), hooks::unsupported(&rendered.hooks)].concat(),
        objects: rendered.objects,
        hooks: rendered.hooks,
        is_secret_free: !options.has_secret_values() && !rendered.lookups.has_secrets(),
        definitions: rendered.definitions,
        lookups: rendered.lookups,
    };
    release.check_size()?;
    Ok(release)
}

/// The deployment's Namespace, with the labels and annotations of `options`. If `objects` hold that
/// Namespace, those are merged into it, and there is no separate one.
pub(super) fn separate_namespace(objects: &mut [Value], options: &Options) -> Option<Value> {
    let name = bundle::namespace(options);
    let wanted = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": name,
        "labels": options.namespace_labels,
        "annotations": options.namespace_annotations,
    }});
    let is_own =
        |object: &&mut Value| object["kind"] == "Namespace" && object["metadata"]["name"] == name;
    let Some(own) = objects.iter_mut().find(is_own) else {
        return Some(wanted);
    };
    json_patch::merge(own, &wanted);
    None
}

/// The keys by which Fleet, and the tools around it, know a Bundle's objects.
fn marks(bundle: &str) -> Value {
    let id = shortened(&format!("default-{bundle}"));
    let hash = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, id.as_bytes()));
    json!({"metadata": {
        "annotations": {"objectset.rio.cattle.io/id": id},
        "labels": {"objectset.rio.cattle.io/hash": hash},
    }})
}

fn unsupported(options: &Options) -> Vec<String> {
    let helm = &options.helm;
    let warnings = [
        (
            helm.atomic,
            "helm.atomic has no effect: a release that fails is not rolled back",
        ),
        (
            helm.max_history != 0,
            "helm.maxHistory has no effect: no Helm release is recorded",
        ),
        (
            (options.correct_drift.as_ref()).is_some_and(|drift| drift.keep_fail_history),
            "correctDrift.keepFailHistory has no effect: no Helm release is recorded",
        ),
        (
            !helm.values_files.is_empty(),
            "helm.valuesFiles has no effect outside a fleet.yaml",
        ),
    ];
    let due = warnings.into_iter().filter(|(is_set, _)| *is_set);
    due.map(|(_, warning)| warning.into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_label_is_the_sha1_of_the_id() {
        let metadata = &marks("shop")["metadata"];
        assert_eq!(
            metadata["annotations"]["objectset.rio.cattle.io/id"],
            "default-shop"
        );
        assert_eq!(
            metadata["labels"]["objectset.rio.cattle.io/hash"],
            "e3666daabb05e44dea1674e0e470cfd27d7a2f44"
        );
    }
}
