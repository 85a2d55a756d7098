//! Passes an object from the owner that has dropped it to the one that wants it, without deleting it.

use std::collections::HashSet;

use serde_json::Value;

use super::cluster_client::join_bounded;
use super::compare::{annotation, uid};
use super::error::Error;
use super::offer;
use super::request::{Cluster, Options, Owner};
use super::shared::Engine;
use tidegate_api::{ObjectKey, keys};

/// What an owner's latest set says of live objects. They are known by uid, which is the same under
/// every login, and which an owner learns only of what it may read.
#[derive(Default)]
pub(super) struct Intent {
    pub wanted: HashSet<String>,
    pub dropped: HashSet<String>,
}

impl Engine {
    /// Notes the owner's intent. It wakes those who wait to take what it has just dropped, or to prune
    /// what it no longer wants.
    pub(super) fn declare(&self, owner: &Owner, intent: Intent) {
        let (dropped, unwanted) = self.with_cache(owner, |cache| {
            let old = std::mem::replace(&mut cache.intent, intent);
            (
                &cache.intent.dropped - &old.dropped,
                &old.wanted - &cache.intent.wanted,
            )
        });
        if dropped.is_empty() && unwanted.is_empty() {
            return;
        }
        let waits = |other: &Owner, intent: &Intent| {
            other != owner
                && !(intent.wanted.is_disjoint(&dropped) && intent.dropped.is_disjoint(&unwanted))
        };
        for waiting in self.owners_where(waits) {
            self.wake(waiting);
        }
    }

    /// Whether the other owner that `live` is marked with has let it go.
    pub(super) fn is_released(&self, owner: &Owner, live: &Value, options: &Options) -> bool {
        let holder = annotation(live, keys::OWNER);
        let has_dropped = |owner: &Owner, intent: &Intent| {
            intent.dropped.contains(uid(live)) && owner.to_string() == holder
        };
        options.has_left.as_ref().is_some_and(|has_left| {
            !holder.is_empty()
                && (has_left(holder)
                    || offer::is_offered(live, owner)
                    || !self.owners_where(has_dropped).is_empty())
        })
    }

    pub(super) fn is_wanted_by_another(&self, owner: &Owner, live: &Value) -> bool {
        let wants =
            |other: &Owner, intent: &Intent| other != owner && intent.wanted.contains(uid(live));
        offer::is_wanted(live, owner) || !self.owners_where(wants).is_empty()
    }

    /// Whether another owner has taken, or waits to take, one of the objects. Then a removal is
    /// a move, and no occasion for a chart's delete hooks.
    pub async fn is_handing_over(
        &self,
        owner: &Owner,
        cluster: &Cluster,
        inventory: &[ObjectKey],
    ) -> Result<bool, Error> {
        let (client, mark) = (self.cluster_client(cluster), owner.to_string());
        let found = join_bounded(inventory.iter().map(|key| client.get(key)).collect()).await?;
        // Releases of one chart share its CRDs.
        let mut objects = found
            .iter()
            .flatten()
            .filter(|live| live["kind"] != "CustomResourceDefinition");
        Ok(objects.any(|live| {
            !["", mark.as_str()].contains(&annotation(live, keys::OWNER))
                || self.is_wanted_by_another(owner, live)
        }))
    }
}
