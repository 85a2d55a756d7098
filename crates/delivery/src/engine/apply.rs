//! The only writes of a delivery.

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster_client::{ClusterClient, join_bounded};
use super::diff::{Diff, State, unserved};
use super::error::Error;
use super::plan::Plan;
use super::request::{Adopt, Cluster, Owner};
use super::shared::Engine;
use super::{compare, prepare};
use tidegate_api::{ObjectKey, keys};

/// How often, and how long apart, to look for a kind whose definition was just applied.
const KIND_ATTEMPTS: u32 = 40;
const KIND_PAUSE: Duration = Duration::from_millis(250);

impl Engine {
    /// Applies in order and gives the new inventory. It prunes only once every write has gone in.
    pub(super) async fn apply(&self, plan: Plan<'_>) -> Result<Vec<ObjectKey>, Error> {
        let diff = plan.diff;
        for (item, is_replaced) in plan.writes {
            if let Some(live) = item.live.as_ref().filter(|_| is_replaced) {
                diff.client.delete(&item.key, live, false).await?;
            }
            if let Some(desired) = &item.desired {
                if let Some(live) = item.live.as_ref().filter(|_| !is_replaced) {
                    remove_claims(diff, &item.key, desired, live).await?;
                }
                write(&diff.client, &item.key, desired).await?;
            }
        }
        let has_pruned = !plan.prunes.is_empty();
        let prunes = plan
            .prunes
            .iter()
            .filter_map(|item| Some((&item.key, item.live.as_ref()?)));
        delete(&diff.client, prunes.collect()).await?;
        let inventory = diff.keys(|item| !(has_pruned && item.state == State::Extra));
        // A kind that this apply defined could not be watched before.
        self.watch_objects(&diff.owner, &diff.client, inventory.iter().collect())
            .await?;
        Ok(inventory)
    }

    /// Deletes the objects of `inventory` that `owner` still holds, except those to `keep`.
    pub async fn remove(
        &self,
        owner: &Owner,
        cluster: &Cluster,
        inventory: &[ObjectKey],
        keep: Option<fn(&Value) -> bool>,
    ) -> Result<(), Error> {
        let client = self.cluster_client(cluster);
        let live_objects =
            join_bounded(inventory.iter().map(|key| client.get(key)).collect()).await?;
        let found = inventory.iter().zip(&live_objects);
        let found = found.filter_map(|(key, live)| Some((key, live.as_ref()?)));
        let removals = found
            .filter(|(_, live)| compare::is_held_by(live, owner) && !compare::is_kept(live, keep));
        delete(&client, removals.collect()).await
    }
}

/// Removes other tools' marks from an object that is taken over. With them it would never be pruned.
async fn remove_claims(
    diff: &Diff,
    key: &ObjectKey,
    desired: &Value,
    live: &Value,
) -> Result<(), Error> {
    if diff.options.adopt != Adopt::Claimed || !compare::annotation(live, keys::OWNER).is_empty() {
        return Ok(());
    }
    for (map, mark) in compare::claims(desired, live) {
        diff.client
            .merge(key, &json!({"metadata": {map: {mark: null}}}))
            .await?;
    }
    Ok(())
}

async fn write(client: &ClusterClient, key: &ObjectKey, object: &Value) -> Result<(), Error> {
    for _ in 0..KIND_ATTEMPTS {
        if client.apply(key, object, false).await?.is_some() {
            return Ok(());
        }
        tokio::time::sleep(KIND_PAUSE).await;
    }
    Err(unserved(key))
}

/// Deletes in the reverse of the apply order, so that what others depend on goes last.
async fn delete(
    client: &ClusterClient,
    mut objects: Vec<(&ObjectKey, &Value)>,
) -> Result<(), Error> {
    objects.sort_by_cached_key(|(key, _)| Reverse(prepare::rank(key)));
    for (key, live) in objects {
        client.delete(key, live, false).await?;
    }
    Ok(())
}
