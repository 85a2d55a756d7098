//! Passes an object between an App and a Bundle.
//!
//! They are served by different processes, so they talk through annotations on the object. The one
//! that wants it says so, which keeps it from being pruned. Its owner offers it once it has dropped it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::cluster_client::{ClusterClient, join_bounded};
use super::compare::{annotation, is_held_by};
use super::error::Error;
use super::request::{Cluster, Owner};
use super::shared::Engine;
use tidegate_api::keys::{OWNER, RELEASED_BY, WANTED_BY};
use tidegate_api::{ObjectKey, wardn};

const APP: &str = "App";
const BUNDLE: &str = "BundleDeployment";
/// A wish that is not renewed lapses, so that a mistaken one does not stop pruning for good.
const WISH_LIFE: SignedDuration = SignedDuration::from_hours(24);
const WISH_RENEWAL: SignedDuration = SignedDuration::from_hours(1);

/// Whether one of the two is an App, and the other a Bundle.
fn is_across(owner: &Owner, other: &str) -> bool {
    let kind = other.split('/').next().unwrap_or_default();
    matches!((owner.kind, kind), (APP, BUNDLE) | (BUNDLE, APP))
}

/// Who has asked for the object, and how long ago.
fn wish(live: &Value) -> Option<(&str, SignedDuration)> {
    let (asker, since) = annotation(live, WANTED_BY).split_once(' ')?;
    Some((asker, Timestamp::now().duration_since(since.parse().ok()?)))
}

/// Whether the other side waits for an object of `owner`.
pub(super) fn is_wanted(live: &Value, owner: &Owner) -> bool {
    wish(live).is_some_and(|(asker, age)| is_across(owner, asker) && age < WISH_LIFE)
}

/// Whether its owner on the other side has let it go.
pub(super) fn is_offered(live: &Value, taker: &Owner) -> bool {
    let holder = annotation(live, OWNER);
    is_across(taker, holder) && annotation(live, RELEASED_BY) == holder
}

/// Whether it is marked with an App that this cluster does not have. A deleted App offers nothing.
pub(super) async fn is_orphan(client: &ClusterClient, live: &Value) -> bool {
    let [APP, namespace, name] = Vec::from_iter(annotation(live, OWNER).split('/'))[..] else {
        return false;
    };
    let key = ObjectKey {
        api_version: format!("{}/v1alpha1", wardn::GROUP),
        kind: APP.into(),
        namespace: namespace.into(),
        name: name.into(),
    };
    matches!(client.get(&key).await, Ok(None))
}

/// Asks for the `wanted` objects that the other side holds, and offers the `dropped` ones that it asks for.
pub(super) async fn exchange(
    client: &ClusterClient,
    owner: &Owner,
    wanted: Vec<&Value>,
    dropped: Vec<&Value>,
) -> Result<(), Error> {
    let mark = owner.to_string();
    let mut edits = Vec::new();
    for live in wanted {
        let holder = annotation(live, OWNER);
        let own_wish = wish(live).filter(|(asker, _)| *asker == mark);
        if holder == mark {
            edits.extend(own_wish.map(|_| (live, WANTED_BY, None)));
            if !annotation(live, RELEASED_BY).is_empty() {
                edits.push((live, RELEASED_BY, None));
            }
        } else if is_across(owner, holder)
            && !is_offered(live, owner)
            && own_wish.is_none_or(|(_, age)| age > WISH_RENEWAL)
        {
            edits.push((
                live,
                WANTED_BY,
                Some(format!("{mark} {:.0}", Timestamp::now())),
            ));
        }
    }
    for live in dropped {
        if is_held_by(live, owner)
            && is_wanted(live, owner)
            && annotation(live, RELEASED_BY) != mark
        {
            edits.push((live, RELEASED_BY, Some(mark.clone())));
        }
    }
    for (live, key, value) in edits {
        annotate(client, live, key, value).await?;
    }
    Ok(())
}

/// Offers objects that their owner leaves behind, since it will not be there when they are asked for.
pub(super) async fn leave(
    client: &ClusterClient,
    owner: &Owner,
    objects: Vec<&Value>,
) -> Result<(), Error> {
    for live in objects {
        if [APP, BUNDLE].contains(&owner.kind) && is_held_by(live, owner) {
            annotate(client, live, RELEASED_BY, Some(owner.to_string())).await?;
        }
    }
    Ok(())
}

/// A refusal only keeps the object where it is, and must not stop a delivery.
async fn annotate(
    client: &ClusterClient,
    live: &Value,
    key: &str,
    value: Option<String>,
) -> Result<(), Error> {
    let patch = json!({"metadata": {"annotations": {key: value}}});
    match client.merge(&ObjectKey::of(live), &patch).await {
        Err(error @ Error::Held(_)) => tracing::warn!(%error, key, "cannot annotate"),
        Err(error) if !error.is_transient() => tracing::warn!(%error, key, "cannot annotate"),
        other => other?,
    }
    Ok(())
}

impl Engine {
    /// Leaves the objects of `inventory` in place, for the other side to take.
    pub async fn abandon(
        &self,
        owner: &Owner,
        cluster: &Cluster,
        inventory: &[ObjectKey],
    ) -> Result<(), Error> {
        let client = self.cluster_client(cluster);
        let found = join_bounded(inventory.iter().map(|key| client.get(key)).collect()).await?;
        leave(&client, owner, found.iter().flatten().collect()).await
    }
}
