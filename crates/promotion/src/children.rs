//! Creates an object whose name derives from its parent, exactly once.

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use tidegate_api::names;
use tidegate_clients::cluster::Objects;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("{0} is being deleted")]
    BeingDeleted(String),
    #[error("every name for {0} is taken")]
    NamesTaken(String),
}

/// Creates `object`, or finds the one that `is_same`, and returns its name. The name is `parts`
/// joined by dashes. Where that is invalid or another object's, it gets a hash.
pub(crate) async fn ensure(
    objects: &Objects,
    parts: &[&str],
    mut object: Value,
    is_same: &(dyn Fn(&Value) -> bool + Sync),
) -> Result<String, Error> {
    let parts = Vec::from_iter(parts.iter().copied().filter(|part| !part.is_empty()));
    let plain = Some(parts.join("-")).filter(|name| names::is_dns_subdomain(name));
    let hashed = names::child(&[&parts[..], &[object["metadata"].to_string().as_str()]].concat());
    for name in plain.into_iter().chain([hashed]) {
        object["metadata"]["name"] = name.as_str().into();
        if objects.create(&object).await?.is_some() {
            return Ok(name);
        }
        let existing = objects.get(&name).await?;
        if is_same(&existing.ok_or_else(|| Error::BeingDeleted(name.clone()))?) {
            return Ok(name);
        }
    }
    Err(Error::NamesTaken(parts.join("-")))
}

/// The `ownerReferences` of an object that goes when `owner` does.
pub(crate) fn owned_by<K: Resource<DynamicType = ()>>(owner: &K) -> Value {
    json!([{"apiVersion": K::api_version(&()), "kind": K::kind(&()), "name": owner.name_any(),
        "uid": owner.uid(), "controller": true}])
}

/// Whether two objects have the same owner and labels.
pub(crate) fn same_owner_and_labels(one: &Value, other: &Value) -> bool {
    let (one, other) = (&one["metadata"], &other["metadata"]);
    let mut labels = one["labels"].as_object().into_iter().flatten();
    one["ownerReferences"][0]["uid"] == other["ownerReferences"][0]["uid"]
        && labels.all(|(key, value)| other["labels"][key] == *value)
}

pub(crate) fn is_owner(owner: &impl Resource, child: &impl Resource) -> bool {
    child
        .owner_references()
        .iter()
        .any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

pub(crate) fn namespace_of(object: &impl kube::Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}
