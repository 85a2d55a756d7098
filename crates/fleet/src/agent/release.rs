//! A Content and its options, rendered for this cluster.

use std::collections::BTreeSet;

use anyhow::Context as _;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};
use tidegate_api::fleet::{BundleResource, Options, shortened};
use tidegate_clients::cluster::Objects;
use tidegate_delivery::engine::Cluster;

use super::manager::with_timeout;
use super::record::Release;
use crate::bundle_format as bundle;

/// A release on its way in.
pub(super) struct Pending {
    pub release: Release,
    /// Whether the hooks before it have run. From then on, every attempt uses this rendering.
    pub has_begun: bool,
    /// Whether its objects are being written. Finishing that is no new release.
    pub is_writing: bool,
}

impl Release {
    /// Whether the cluster has changed in what its chart read there.
    pub(super) async fn is_stale(&self, cluster: &Cluster) -> bool {
        self.depends_on_cluster
            && (self.lookups.are_stale(&cluster.client).await
                || (cluster.capabilities().await).is_ok_and(|(version, apis)| {
                    capabilities_digest(&version, &apis) != self.capabilities
                }))
    }
}

fn capabilities_digest(kube_version: &str, api_versions: &[String]) -> String {
    let sorted = BTreeSet::from_iter(api_versions);
    hex::encode(digest(
        &SHA256,
        json!([kube_version, sorted]).to_string().as_bytes(),
    ))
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
        depends_on_cluster: rendered.depends_on_cluster,
        capabilities: capabilities_digest(&kube_version, &api_versions),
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
