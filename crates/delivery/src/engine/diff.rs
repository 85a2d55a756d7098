//! How a cluster differs from a set of objects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::cluster_client::{ClusterClient, join_bounded};
use super::compare::{self, DriftCheck, annotation};
use super::error::Error;
use super::handover::Intent;
use super::request::{Adopt, Cluster, Options, Owner, SyncRequest};
use super::shared::Engine;
use super::{offer, prepare, transition};
use crate::revision::Digests;
use tidegate_api::{ObjectKey, keys};

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Synced,
    /// It has never been delivered.
    New,
    /// The source has changed.
    Changed,
    /// It is in the inventory, and not in the cluster.
    Deleted,
    /// Someone else has changed it. This merge patch would undo that; a Secret's has no values.
    Drifted(Value),
    /// It has left the source.
    Extra,
    /// It has left the source, but is never deleted, is wanted by another owner, or may no longer be read.
    Kept,
}

pub struct Item {
    pub key: ObjectKey,
    pub state: State,
    pub desired: Option<Value>,
    pub live: Option<Value>,
}

pub struct Diff {
    /// Of the whole set, as `sha256:…`.
    pub hash: String,
    /// The set in the order in which it is applied, then what has left it.
    pub items: Vec<Item>,
    pub(super) digests: Digests,
    pub(super) owner: Owner,
    pub(super) cluster: Cluster,
    pub(super) options: Options,
    pub(super) client: Arc<ClusterClient>,
}

impl Diff {
    /// The inventory while nothing is applied.
    pub fn inventory(&self) -> Vec<ObjectKey> {
        self.keys(|item| item.state != State::New)
    }

    pub(super) fn keys(&self, wanted: impl Fn(&Item) -> bool) -> Vec<ObjectKey> {
        let items = self.items.iter().filter(|item| wanted(item));
        let mut keys: Vec<_> = items.map(|item| item.key.clone()).collect();
        keys.sort();
        keys
    }
}

impl Engine {
    /// Compares the requested set with its cluster, and watches its objects from now on.
    pub async fn diff(&self, request: SyncRequest) -> Result<Diff, Error> {
        let SyncRequest {
            owner,
            cluster,
            objects,
            inventory,
            options,
        } = request;
        let client = self.cluster_client(&cluster);
        let placed = place_all(&client, objects, &options).await?;
        let (digests, mut desired) = prepare::mark_and_order(placed, &options.hooks, &owner)?;
        let hash = digests.hash().to_owned();
        if options.stamp_user {
            // Our keys on a Namespace need the verb `assign`, and admission reads no author there.
            for (_, object) in desired
                .iter_mut()
                .filter(|(key, _)| key.kind != "Namespace")
            {
                prepare::stamp_user(object, cluster.user.as_ref());
            }
        }
        let wanted: HashSet<_> = desired.iter().map(|(key, _)| key.identity()).collect();
        let left = inventory
            .iter()
            .filter(|key| !wanted.contains(&key.identity()));
        let left: Vec<_> = left.collect();
        let keys = desired
            .iter()
            .map(|(key, _)| key)
            .chain(left.iter().copied());
        self.watch_objects(&owner, &client, keys.collect()).await?;
        let live_objects =
            join_bounded(desired.iter().map(|(key, _)| client.get(key)).collect()).await?;
        // The right to read what has left the source often goes with its namespace.
        let remains = left.iter().map(|key| async {
            match client.get(key).await {
                Err(Error::Refused { code: 403, .. }) => Ok(None),
                found => found.map(Some),
            }
        });
        let remains = join_bounded(remains.collect()).await?;

        if options.has_left.is_some() {
            let uid = |live: &Value| compare::uid(live).to_owned();
            let intent = Intent {
                wanted: live_objects.iter().flatten().map(uid).collect(),
                dropped: remains.iter().flatten().flatten().map(uid).collect(),
            };
            self.declare(&owner, intent);
        }
        if options.may_patch {
            // Releases of one chart share its CRDs.
            let wanted = (live_objects.iter().flatten()).filter(|live| {
                live["kind"] != "CustomResourceDefinition"
                    || !options
                        .shared_definitions
                        .contains(&ObjectKey::of(live).name)
            });
            let dropped = remains.iter().flatten().flatten();
            offer::exchange(&client, &owner, wanted.collect(), dropped.collect()).await?;
        }
        if desired.is_empty() {
            return Err(Error::Empty);
        }

        let listed: HashSet<_> = inventory.iter().map(ObjectKey::identity).collect();
        let mut items = Vec::new();
        for ((key, desired), live) in desired.into_iter().zip(live_objects) {
            let is_listed = listed.contains(&key.identity());
            let state = match &live {
                None if is_listed => State::Deleted,
                None => State::New,
                Some(live) => {
                    let adopt = match options.adopt {
                        // A Namespace is usually there first, and is never deleted unasked.
                        Adopt::Nothing if is_listed || key.kind == "Namespace" => Adopt::Unclaimed,
                        adopt => adopt,
                    };
                    let is_shared = key.kind == "CustomResourceDefinition"
                        && options.shared_definitions.contains(&key.name);
                    let is_taken = match compare::may_write(&key, &desired, live, &owner, adopt) {
                        Ok(()) => false,
                        Err(_) if self.is_released(&owner, live, &options) => true,
                        Err(_)
                            if adopt == Adopt::Claimed && offer::is_orphan(&client, live).await =>
                        {
                            true
                        }
                        Err(_) if is_shared => continue,
                        Err(error) => return Err(error),
                    };
                    let differs = |key| annotation(live, key) != annotation(&desired, key);
                    match is_taken
                        || hash != options.applied
                            && (differs(keys::CONTENT_HASH) || differs(keys::OWNER))
                    {
                        true => State::Changed,
                        false => State::Synced,
                    }
                }
            };
            let desired = Some(desired);
            items.push(Item {
                key,
                state,
                desired,
                live,
            });
        }
        let leftover = |(key, live): (&ObjectKey, Option<Option<Value>>)| {
            let Some(live) = live else {
                return Some(Item {
                    key: key.clone(),
                    state: State::Kept,
                    desired: None,
                    live: None,
                });
            };
            let live = live.filter(|live| compare::is_held_by(live, &owner))?;
            let holds = |item: &Item| {
                prepare::defines(&live, &item.key)
                    || key.kind == "Namespace" && item.key.namespace == key.name
            };
            let is_kept = compare::is_kept(&live, &options)
                || items.iter().any(holds)
                || self.is_wanted_by_another(&owner, &live);
            (!compare::is_terminating(&live)).then(|| Item {
                key: key.clone(),
                state: if is_kept { State::Kept } else { State::Extra },
                desired: None,
                live: Some(live),
            })
        };
        let left: Vec<_> = left.into_iter().zip(remains).filter_map(leftover).collect();
        items.extend(left);
        let mut diff = Diff {
            hash,
            items,
            digests,
            owner,
            cluster,
            options,
            client,
        };
        diff.track_jobs().await;
        self.find_drift(&mut diff).await?;
        diff.complete_expired_jobs();
        Ok(diff)
    }

    /// The live objects of an inventory, for when there is no set to compare them with.
    pub async fn observe(
        &self,
        owner: &Owner,
        cluster: &Cluster,
        inventory: &[ObjectKey],
    ) -> Result<Vec<(ObjectKey, Option<Value>)>, Error> {
        let client = self.cluster_client(cluster);
        self.watch_objects(owner, &client, inventory.iter().collect())
            .await?;
        let live_objects =
            join_bounded(inventory.iter().map(|key| client.get(key)).collect()).await?;
        Ok(inventory.iter().cloned().zip(live_objects).collect())
    }

    /// Marks the items that someone else has changed.
    ///
    /// A live object can differ from its manifest only in spelling, as `500m` does from `0.5`, or
    /// by a mutating webhook's doing. A dry run tells, and is needed once for each version.
    async fn find_drift(&self, diff: &mut Diff) -> Result<(), Error> {
        let mut known =
            self.with_cache(&diff.owner, |cache| std::mem::take(&mut cache.drift_checks));
        let mut drift_checks = HashMap::new();
        for item in diff
            .items
            .iter_mut()
            .filter(|item| item.state == State::Synced)
        {
            let (key, Some(desired), Some(live)) = (&item.key, &item.desired, &item.live) else {
                continue;
            };
            let drift = |wanted: &Value| {
                let [mut wanted, mut live] = [wanted, live].map(compare::content);
                let ignore = diff.options.ignore.as_ref();
                let counts =
                    ignore.is_none_or(|edit| edit(key, &mut wanted) && edit(key, &mut live));
                let mut patch = compare::drift_patch(&wanted, &live).filter(|_| counts)?;
                if key.kind == "Secret" {
                    compare::conceal(&mut patch);
                }
                Some(patch)
            };
            let Some(apparent) = drift(desired) else {
                continue;
            };
            let version = &live["metadata"]["resourceVersion"];
            let check = match known.remove(key) {
                Some(cached)
                    if cached.resource_version == *version && cached.apparent == apparent =>
                {
                    cached
                }
                _ => DriftCheck {
                    resource_version: version.clone(),
                    drift: match diff.client.write(key, desired, live, true).await {
                        Ok(outcome) => outcome.and_then(|mut stored| {
                            transition::drop_added_containers(&mut stored, desired, live);
                            drift(&stored)
                        }),
                        // Only a write that changes something is held or refused for it.
                        Err(Error::Held(_)) => Some(apparent.clone()),
                        Err(error) if error.is_transient() => return Err(error),
                        Err(_) => Some(apparent.clone()),
                    },
                    apparent,
                },
            };
            if let Some(patch) = &check.drift {
                item.state = State::Drifted(patch.clone());
            }
            drift_checks.insert(key.clone(), check);
        }
        self.with_cache(&diff.owner, |cache| cache.drift_checks = drift_checks);
        Ok(())
    }
}

/// Checks the objects and gives each its namespace.
/// A kind that the cluster does not serve yet takes its scope from its definition in the set.
pub(super) async fn place_all(
    client: &ClusterClient,
    mut objects: Vec<Value>,
    options: &Options,
) -> Result<Vec<Value>, Error> {
    prepare::check(&objects)?;
    let mut scopes = Vec::new();
    for object in &objects {
        let key = ObjectKey::of(object);
        let defined = || {
            let definition = objects
                .iter()
                .find(|candidate| prepare::defines(candidate, &key))?;
            Some(definition["spec"]["scope"] == "Namespaced")
        };
        let served = client.kind(&key).await?.map(|served| served.is_namespaced);
        scopes.push(served.or_else(defined).ok_or_else(|| unserved(&key))?);
    }
    for (object, is_namespaced) in objects.iter_mut().zip(scopes) {
        prepare::set_namespace(object, is_namespaced, options)?;
    }
    Ok(objects)
}

pub(super) fn unserved(key: &ObjectKey) -> Error {
    let (version, kind) = (&key.api_version, &key.kind);
    Error::Invalid(format!(
        "{key}: the cluster serves no kind {kind} in {version}"
    ))
}
