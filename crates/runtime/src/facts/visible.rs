//! Reads the facts once, as far as the caller's rights go.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use jiff::Timestamp;
use kube::api::{ApiResource, GetParams, ListParams};
use kube::core::{DynamicObject, Request};
use kube::{Client, Resource};
use serde_json::Value as Json;

use super::store::{FetchError, Upstream, link_upstreams, list_into};
use super::watch::WatchError;
use tidegate_api::tidegate::published::{CLUSTER_FACTS_NAME, ClusterFacts, NamespaceFacts};
use tidegate_api::{json, keys, names};
use tidegate_policy::{Fact, FactKind, Namespace, Settings, Snapshot, Visibility};

const PAGE_SIZE: u32 = 250;
const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;

/// Like [`fetch`](super::fetch), but a kind that may not be listed everywhere is read in
/// `namespaces` and in those whose objects bear on them. The published copies stand in for the rest,
/// and what is still missing makes a decision unknown.
pub async fn fetch_visible(
    client: &Client,
    upstreams: &[Upstream],
    settings: &Arc<Settings>,
    namespaces: &BTreeSet<String>,
) -> Result<Snapshot, FetchError> {
    let (mut snapshot, mut limited) = (Snapshot::new(settings.clone()), BTreeSet::new());
    snapshot.mark_taken(Timestamp::now());
    for kind in FactKind::ALL {
        // The caller may not know which modules are on, so their kinds are read where they can be.
        let is_required = FactKind::enabled(settings).any(|enabled| enabled == kind);
        let Err(error) = list_into(&mut snapshot, client, kind, "", settings).await else {
            continue;
        };
        match code(&error.cause) {
            Some(FORBIDDEN | NOT_FOUND) if !is_required => {}
            // An older install has no such kind.
            Some(NOT_FOUND) if kind.is_recent() => {}
            Some(FORBIDDEN) => _ = limited.insert(kind),
            _ => return Err(error),
        }
    }
    link_upstreams(&mut snapshot, upstreams, settings).await?;
    if limited.is_empty() {
        return Ok(snapshot);
    }

    // A name becomes part of a URL.
    let mut homes = namespaces.clone();
    homes.retain(|name| names::is_dns_label(name));
    let (mut visibility, mut trusted) = (Visibility::default(), BTreeSet::new());
    let mut readable = Vec::new();
    for name in &homes {
        let found = match get(client, &FactKind::Namespace.resource(), name).await {
            Err(error) if code(&error.cause) == Some(FORBIDDEN) => continue,
            found => found?,
        };
        readable.push(name.clone());
        if let Some(object) = found {
            let namespace = Namespace::new(&object);
            let listed = namespace.list(keys::TRUSTED_PIPELINES).into_iter();
            trusted.extend((listed.filter(|name| names::is_dns_label(name))).map(str::to_owned));
            insert(&mut snapshot, FactKind::Namespace, &object);
        }
    }
    if limited.remove(&FactKind::Namespace) {
        visibility.limit(FactKind::Namespace, readable);
    }
    for kind in limited {
        let mut places = homes.clone();
        match kind {
            FactKind::Window => places.clear(),
            FactKind::History | FactKind::Override => {}
            _ => places.extend(settings.policy_namespaces.iter().chain(&trusted).cloned()),
        }
        let (resource, mut readable) = (kind.resource(), Vec::new());
        let lists = try_join_all(places.iter().map(|place| list(client, &resource, place)));
        for (place, objects) in places.iter().zip(lists.await?) {
            readable.extend(objects.is_some().then(|| place.clone()));
            (objects.iter().flatten()).for_each(|object| insert(&mut snapshot, kind, object));
        }
        visibility.limit(kind, readable);
    }
    // It vouches for the others, so it is read before them.
    let mut published = Vec::from_iter(cluster_facts(client).await?);
    let resource = ApiResource::erase::<NamespaceFacts>(&());
    for home in &homes {
        published.extend(list(client, &resource, home).await?.unwrap_or_default());
    }
    for object in &published {
        // Without one of its copies, an app would seem never to have run.
        if visibility.add_published(object).is_err() {
            visibility.remove_published("", CLUSTER_FACTS_NAME);
        }
    }
    Ok(visibility.apply(&snapshot, Timestamp::now()))
}

/// The ClusterFacts, unless there is none or it may not be read.
pub async fn cluster_facts(client: &Client) -> Result<Option<Json>, FetchError> {
    let resource = ApiResource::erase::<ClusterFacts>(&());
    match get(client, &resource, CLUSTER_FACTS_NAME).await {
        Err(error) if code(&error.cause) == Some(FORBIDDEN) => Ok(None),
        found => found,
    }
}

/// Admission leaves out an unreadable object in the same way.
fn insert(snapshot: &mut Snapshot, kind: FactKind, object: &Json) {
    if let Ok(fact) = Fact::new(kind, object, snapshot.settings()) {
        snapshot.insert(fact);
    }
}

fn code(error: &WatchError) -> Option<u16> {
    match error {
        WatchError::Api(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

/// One cluster-scoped object.
async fn get(
    client: &Client,
    resource: &ApiResource,
    name: &str,
) -> Result<Option<Json>, FetchError> {
    let collection = Request::new(DynamicObject::url_path(resource, None));
    let read = async {
        let request = collection.get(name, &GetParams::default())?;
        Ok::<Json, WatchError>(client.request(request).await?)
    };
    match read.await {
        Ok(object) => Ok(Some(object)),
        Err(cause) if code(&cause) == Some(NOT_FOUND) => Ok(None),
        Err(cause) => Err(FetchError {
            what: resource.plural.clone(),
            cause,
        }),
    }
}

/// The objects in one namespace. `None` if they may not be read, or their kind is not installed.
async fn list(
    client: &Client,
    resource: &ApiResource,
    namespace: &str,
) -> Result<Option<Vec<Json>>, FetchError> {
    let collection = Request::new(DynamicObject::url_path(resource, Some(namespace)));
    let read = async {
        let (mut params, mut objects) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
        loop {
            let page: Json = client.request(collection.list(&params)?).await?;
            objects.extend_from_slice(json::items(&page["items"]));
            match json::text(&page["metadata"]["continue"]) {
                "" => return Ok::<_, WatchError>(objects),
                token => params.continue_token = Some(token.to_owned()),
            }
        }
    };
    match read.await {
        Ok(objects) => Ok(Some(objects)),
        Err(cause) if matches!(code(&cause), Some(FORBIDDEN | NOT_FOUND)) => Ok(None),
        Err(cause) => Err(FetchError {
            what: format!("{} in {namespace}", resource.plural),
            cause,
        }),
    }
}
