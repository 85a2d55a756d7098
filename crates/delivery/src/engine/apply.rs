//! The only writes of a delivery.

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster_client::{ClusterClient, join_bounded};
use super::diff::{Diff, Item, State, unserved};
use super::error::Error;
use super::plan::Plan;
use super::request::{Adopt, Cluster, Options, Owner};
use super::shared::Engine;
use super::{compare, offer, owned, prepare, transition};
use tidegate_api::{ObjectKey, keys};

/// How often, and how long apart, to look for a kind whose definition was just applied.
const KIND_ATTEMPTS: u32 = 40;
const KIND_PAUSE: Duration = Duration::from_millis(250);

/// How often to edit an object's `managedFields` while its controller keeps writing to it.
const OWNERSHIP_ATTEMPTS: u32 = 5;

impl Diff {
    /// The item's manifest, without the ignored fields that someone else has changed.
    fn manifest(&self, item: &Item) -> Value {
        let mut desired = item.desired.clone().unwrap_or_default();
        if let Some((live, ignored)) = item.live.as_ref().zip(self.options.ignored_fields.as_ref())
        {
            for pointer in ignored(&item.key) {
                owned::leave_alone(&mut desired, live, &pointer);
            }
        }
        desired
    }

    /// The object as a write would store it. `None` when its kind is not served.
    pub(super) async fn try_write(&self, item: &Item) -> Result<Option<Value>, Error> {
        let (desired, live) = (
            self.manifest(item),
            item.live.as_ref().unwrap_or(&Value::Null),
        );
        let mut stored = self
            .client
            .write(&item.key, &transition::trial(&desired, live), live, true)
            .await?;
        if let Some(stored) = &mut stored {
            transition::complete_trial(stored, &desired, live);
        }
        Ok(stored)
    }

    /// The Namespaces and CRDs that do not exist yet, which a chart's first hooks may need.
    pub fn prerequisites(&self) -> impl Iterator<Item = &Item> {
        let kinds = ["Namespace", "CustomResourceDefinition"];
        self.items.iter().filter(move |item| {
            item.live.is_none() && item.desired.is_some() && kinds.contains(&item.key.kind.as_str())
        })
    }

    /// Call it once the set's dry run has shown no hold, and its inventory lists them.
    pub async fn create_prerequisites(&self) -> Result<(), Error> {
        for item in self.prerequisites() {
            write(&self.client, &item.key, &self.manifest(item), &Value::Null).await?;
        }
        Ok(())
    }

    async fn update(&self, item: &Item, live: &Value) -> Result<(), Error> {
        let (key, desired) = (&item.key, self.manifest(item));
        remove_claims(self, key, &desired, live).await?;
        let drift = match &item.state {
            State::Drifted(patch) => Some(patch),
            _ => None,
        };
        let mut live = live.clone();
        for attempt in 1..=OWNERSHIP_ATTEMPTS {
            let Some(fields) = transition::managed_fields(&desired, &live, drift) else {
                break;
            };
            let version = &live["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version, "managedFields": fields}});
            match self.client.merge(key, &patch).await {
                Err(Error::Refused { code: 409, .. }) if attempt < OWNERSHIP_ATTEMPTS => {
                    live = self.client.get(key).await?.unwrap_or_default();
                }
                Err(error) => return Err(error),
                Ok(()) => break,
            }
        }
        write(&self.client, key, &desired, &live).await
    }
}

impl Engine {
    /// Applies in order and gives the new inventory. It prunes only once every write has gone in.
    pub(super) async fn apply(&self, plan: Plan<'_>) -> Result<Vec<ObjectKey>, Error> {
        let diff = plan.diff;
        for (item, is_replaced) in plan.writes {
            if let Some(live) = item.live.as_ref().filter(|_| is_replaced) {
                diff.client.delete(&item.key, live, false).await?;
            }
            match (&item.desired, item.live.as_ref().filter(|_| !is_replaced)) {
                (Some(_), Some(live)) => diff.update(item, live).await?,
                (Some(desired), None) => {
                    write(&diff.client, &item.key, desired, &Value::Null).await?
                }
                (None, _) => {}
            }
        }
        let has_pruned = !plan.prunes.is_empty();
        let prunes = plan
            .prunes
            .iter()
            .filter_map(|item| Some((&item.key, item.live.as_ref()?)))
            .filter(|(_, live)| !self.is_wanted_by_another(&diff.owner, live));
        delete(&diff.client, prunes.collect()).await?;
        let inventory = diff.keys(|item| !(has_pruned && item.state == State::Extra));
        // A kind that this apply defined could not be watched before.
        self.watch_objects(&diff.owner, &diff.client, inventory.iter().collect())
            .await?;
        Ok(inventory)
    }

    /// Deletes the objects of `inventory` that `owner` still holds, and gives those that are kept.
    pub async fn remove(
        &self,
        owner: &Owner,
        cluster: &Cluster,
        inventory: &[ObjectKey],
        options: &Options,
    ) -> Result<Vec<ObjectKey>, Error> {
        let client = self.cluster_client(cluster);
        let live_objects =
            join_bounded(inventory.iter().map(|key| client.get(key)).collect()).await?;
        let found = inventory.iter().zip(&live_objects);
        let found = found.filter_map(|(key, live)| Some((key, live.as_ref()?)));
        let (kept, removals): (Vec<_>, Vec<_>) = found
            .filter(|(_, live)| compare::is_held_by(live, owner))
            .partition(|(_, live)| {
                compare::is_kept(live, options) || self.is_wanted_by_another(owner, live)
            });
        offer::leave(&client, owner, kept.iter().map(|(_, live)| *live).collect()).await?;
        delete(&client, removals).await?;
        Ok(kept.into_iter().map(|(key, _)| key.clone()).collect())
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

async fn write(
    client: &ClusterClient,
    key: &ObjectKey,
    object: &Value,
    live: &Value,
) -> Result<(), Error> {
    for _ in 0..KIND_ATTEMPTS {
        if client.write(key, object, live, false).await?.is_some() {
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
