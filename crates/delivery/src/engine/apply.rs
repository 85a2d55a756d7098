//! The only writes of a delivery.

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster_client::ClusterClient;
use super::diff::unserved;
use super::plan::Plan;
use super::{Adopt, Cluster, Diff, Engine, Error, Owner, State, all, compare, prepare};
use tidegate_api::{ObjectKey, keys};

/// How often, and how long apart, to look for a kind whose definition was just applied.
const KIND_LOOKS: u32 = 40;
const KIND_PAUSE: Duration = Duration::from_millis(250);

impl Engine {
    /// Applies in order and gives the new inventory. It prunes only once every write has gone in.
    pub(super) async fn apply(&self, plan: Plan<'_>) -> Result<Vec<ObjectKey>, Error> {
        let diff = plan.diff;
        for (item, is_replaced) in plan.writes {
            if let Some(live) = item.live.as_ref().filter(|_| is_replaced) {
                diff.site.delete(&item.key, live, false).await?;
            }
            if let Some(desired) = &item.desired {
                if let Some(live) = item.live.as_ref().filter(|_| !is_replaced) {
                    unclaim(diff, &item.key, desired, live).await?;
                }
                write(&diff.site, &item.key, desired).await?;
            }
        }
        let has_pruned = !plan.prunes.is_empty();
        let prunes = plan
            .prunes
            .iter()
            .filter_map(|item| Some((&item.key, item.live.as_ref()?)));
        delete(&diff.site, prunes.collect()).await?;
        let inventory = diff.keys(|item| !(has_pruned && item.state == State::Extra));
        // A kind that this apply defined could not be watched before.
        self.follow(&diff.owner, &diff.site, inventory.iter().collect())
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
        let site = self.site(cluster);
        let lives = all(inventory.iter().map(|key| site.get(key)).collect()).await?;
        let found = inventory.iter().zip(&lives);
        let found = found.filter_map(|(key, live)| Some((key, live.as_ref()?)));
        let doomed = found
            .filter(|(_, live)| compare::is_held_by(live, owner) && !compare::is_kept(live, keep));
        delete(&site, doomed.collect()).await
    }
}

/// With another tool's mark on it, an object that was taken over would never be pruned.
async fn unclaim(diff: &Diff, key: &ObjectKey, desired: &Value, live: &Value) -> Result<(), Error> {
    if diff.options.adopt != Adopt::Claimed || !compare::annotation(live, keys::OWNER).is_empty() {
        return Ok(());
    }
    for (map, mark) in compare::claims(desired, live) {
        diff.site
            .merge(key, &json!({"metadata": {map: {mark: null}}}))
            .await?;
    }
    Ok(())
}

async fn write(site: &ClusterClient, key: &ObjectKey, object: &Value) -> Result<(), Error> {
    for _ in 0..KIND_LOOKS {
        if site.apply(key, object, false).await?.is_some() {
            return Ok(());
        }
        tokio::time::sleep(KIND_PAUSE).await;
    }
    Err(unserved(key))
}

/// What others depend on goes last.
async fn delete(site: &ClusterClient, mut objects: Vec<(&ObjectKey, &Value)>) -> Result<(), Error> {
    objects.sort_by_cached_key(|(key, _)| Reverse(prepare::rank(key)));
    for (key, live) in objects {
        site.delete(key, live, false).await?;
    }
    Ok(())
}
