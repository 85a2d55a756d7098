//! Whom gates see as the user of a Bundle.

use kube::core::{ApiResource, GroupVersionKind};
use kube::{Client, ResourceExt};
use tidegate_api::fleet::{API_VERSION, Bundle, GROUP};
use tidegate_api::keys;
use tidegate_clients::cluster::Objects;
use tidegate_policy::User;

/// The kinds that the controller makes Bundles of.
const SOURCES: [&str; 3] = ["GitRepo", "HelmOp", "HelmApp"];

/// Whoever last changed the Bundle's spec or, if that was the controller, its source's. It is never
/// the controller itself.
pub(super) async fn of(
    client: &Client,
    bundle: &Bundle,
    controller: &str,
) -> kube::Result<Option<User>> {
    let is_controllers = match User::author_of(bundle.annotations()) {
        Some(author) if author.name != controller => return Ok(Some(author)),
        Some(_) => true,
        // An edit of the spec would have left a stamp.
        None => (bundle.annotations().get(keys::CREATED_BY)).is_some_and(|name| name == controller),
    };
    let owner = bundle
        .owner_references()
        .iter()
        .find(|owner| owner.api_version == API_VERSION && SOURCES.contains(&owner.kind.as_str()));
    let Some(owner) = owner.filter(|_| is_controllers) else {
        return Ok(None);
    };
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1alpha1", &owner.kind));
    let sources = Objects::new(client, &resource, &bundle.namespace().unwrap_or_default());
    let source = sources.get(&owner.name).await?;
    let source = source.filter(|source| source["metadata"]["uid"] == owner.uid);
    // An edit that has not been read yet may replace the Bundle, so it cannot release the held one.
    let is_held = (bundle.status.as_ref()).is_some_and(|status| {
        !status.held.is_empty() && status.observed_generation == bundle.metadata.generation
    });
    let source = source.filter(|source| {
        !is_held || source["status"]["observedGeneration"] == source["metadata"]["generation"]
    });
    Ok(source.and_then(|mut source| {
        User::author_of(&tidegate_api::decode(source["metadata"]["annotations"].take()).ok()?)
    }))
}
