//! The engine's state: clients, watches, and the deliveries that wait at a gate.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use kube::Api;
use parking_lot::Mutex;

use super::cluster_client::ClusterClient;
use super::compare::DriftCheck;
use super::error::Error;
use super::handover::Intent;
use super::hold::{Answer, Held, evaluate};
use super::request::{Cluster, Owner};
use super::watch::Subscription;
use tidegate_api::ObjectKey;
use tidegate_policy::Delivery;
use tidegate_record::Reporter;
use tidegate_runtime::facts::SnapshotStore;

/// Held deliveries are judged again no more often than this, and for at most a tenth of the time.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    /// `None` leaves the decision to the cluster's own admission.
    snapshots: Option<SnapshotStore>,
    reporter: Option<Reporter>,
    wake: UnboundedSender<Owner>,
    unwatched: &'static [&'static str],
    clients: Mutex<HashMap<String, Weak<ClusterClient>>>,
    owners: Mutex<HashMap<Owner, OwnerCache>>,
}

/// What an owner's last reconcile found. Its next one fills it again.
#[derive(Default)]
pub(super) struct OwnerCache {
    client: Option<Arc<ClusterClient>>,
    subscriptions: Vec<Subscription>,
    pub drift_checks: HashMap<ObjectKey, DriftCheck>,
    pub held: Option<Arc<Held>>,
    pub intent: Intent,
}

impl Engine {
    /// The stream names each owner whose objects have changed, or whose gates no longer say what
    /// they said when they held it.
    pub fn new(gates: Option<(SnapshotStore, Reporter)>) -> (Self, UnboundedReceiver<Owner>) {
        Self::not_watching(&[], gates)
    }

    /// Like [`Self::new`], for a caller that has no right to watch these kinds.
    pub fn not_watching(
        unwatched: &'static [&'static str],
        gates: Option<(SnapshotStore, Reporter)>,
    ) -> (Self, UnboundedReceiver<Owner>) {
        let (snapshots, reporter) = gates.unzip();
        let (wake, woken) = mpsc::unbounded();
        let shared = Arc::new(Shared {
            snapshots: snapshots.clone(),
            reporter,
            wake,
            unwatched,
            clients: Mutex::default(),
            owners: Mutex::default(),
        });
        if let Some(snapshots) = snapshots {
            tokio::spawn(recheck_held(snapshots, Arc::downgrade(&shared)));
        }
        (Self(shared), woken)
    }

    pub(super) fn reporter(&self) -> Option<&Reporter> {
        self.0.reporter.as_ref()
    }

    /// Whether it asks the gates itself, and does not leave that to admission.
    pub(super) fn has_gates(&self) -> bool {
        self.0.snapshots.is_some()
    }

    /// Ends the owner's watches, and its wish for any object.
    pub fn forget(&self, owner: &Owner) {
        self.declare(owner, Intent::default());
        self.0.owners.lock().remove(owner);
    }

    /// Names `owner` on the stream.
    pub fn wake(&self, owner: Owner) {
        _ = self.0.wake.unbounded_send(owner);
    }

    pub(super) fn owners_where(&self, holds: impl Fn(&Owner, &Intent) -> bool) -> Vec<Owner> {
        let owners = self.0.owners.lock();
        let found = owners
            .iter()
            .filter(|(owner, cache)| holds(owner, &cache.intent));
        found.map(|(owner, _)| owner.clone()).collect()
    }

    pub(super) fn with_cache<T>(
        &self,
        owner: &Owner,
        edit: impl FnOnce(&mut OwnerCache) -> T,
    ) -> T {
        edit(self.0.owners.lock().entry(owner.clone()).or_default())
    }

    pub(super) fn cluster_client(&self, cluster: &Cluster) -> Arc<ClusterClient> {
        let mut clients = self.0.clients.lock();
        if let Some(client) = clients.get(&cluster.id).and_then(Weak::upgrade) {
            return client;
        }
        let client = Arc::new(ClusterClient::new(cluster.client.clone()));
        clients.retain(|_, client| client.strong_count() > 0);
        clients.insert(cluster.id.clone(), Arc::downgrade(&client));
        client
    }

    /// Watches `objects` for `owner`, in place of what it watched before. Call it before reading
    /// them, so that no change falls in between.
    pub(super) async fn watch_objects(
        &self,
        owner: &Owner,
        client: &Arc<ClusterClient>,
        objects: Vec<&ObjectKey>,
    ) -> Result<(), Error> {
        let mut groups = BTreeMap::<ObjectKey, HashSet<String>>::new();
        let is_watched = |key: &&ObjectKey| !self.0.unwatched.contains(&key.kind.as_str());
        for key in objects.into_iter().filter(is_watched) {
            let mut group = key.clone();
            let name = std::mem::take(&mut group.name);
            groups.entry(group).or_default().insert(name);
        }
        let mut subscriptions = Vec::new();
        for (group, names) in groups {
            let Some(served) = client.kind(&group).await? else {
                continue;
            };
            let namespace = group.namespace.clone();
            let api = || match namespace.as_str() {
                "" => Api::all_with(client.client.clone(), &served.resource),
                name => Api::namespaced_with(client.client.clone(), name, &served.resource),
            };
            subscriptions.push((client.watches).subscribe(
                (group, names),
                api,
                owner,
                &self.0.wake,
            ));
        }
        self.with_cache(owner, |cache| {
            cache.client = Some(client.clone());
            cache.subscriptions = subscriptions;
        });
        Ok(())
    }

    /// What the gates say to `delivery`. If they hold it, `owner` is woken when that changes.
    pub(super) async fn ask_gates(
        &self,
        owner: &Owner,
        delivery: Delivery,
    ) -> Result<Option<Answer>, Error> {
        let Some(snapshots) = &self.0.snapshots else {
            return Ok(None);
        };
        let snapshot = snapshots.confirmed().await;
        let seen = snapshot.clone();
        let evaluated = tokio::task::spawn_blocking(move || (evaluate(&delivery, &seen), delivery));
        let (answer, delivery) = evaluated
            .await
            .map_err(|error| Error::Unjudged(error.to_string()))?;
        let mut answer = answer?;
        let Some(hold) = &mut answer.hold else {
            return Ok(Some(answer));
        };
        let held = Held {
            delivery,
            hold: hold.clone(),
        };
        self.with_cache(owner, |cache| cache.held = Some(Arc::new(held)));
        // A fact that changed meanwhile was announced before this owner counted as held.
        if snapshots
            .snapshot()
            .is_none_or(|latest| !Arc::ptr_eq(&latest, &snapshot))
        {
            hold.poll();
        }
        Ok(Some(answer))
    }
}

/// Judges each held delivery again when the facts change, and wakes its owner if the answer is new.
/// It runs until the engine is gone.
async fn recheck_held(mut snapshots: SnapshotStore, engine: Weak<Shared>) {
    loop {
        snapshots.changed().await;
        let Some(engine) = engine.upgrade() else {
            return;
        };
        let held: Vec<_> = (engine.owners.lock().iter())
            .filter_map(|(owner, cache)| Some((owner.clone(), cache.held.clone()?)))
            .collect();
        let started = Instant::now();
        if let Some(snapshot) = snapshots.snapshot().filter(|_| !held.is_empty()) {
            let recheck = move || {
                for (owner, held) in held {
                    let hold = super::hold::evaluate_again(&held.delivery, &snapshot)
                        .map(|answer| answer.hold);
                    if !matches!(hold, Ok(Some(hold)) if hold == held.hold) {
                        let mut owners = engine.owners.lock();
                        let slot = owners.get_mut(&owner).map(|cache| &mut cache.held);
                        slot.map(|slot| slot.take_if(|current| Arc::ptr_eq(current, &held)));
                        _ = engine.wake.unbounded_send(owner);
                    }
                }
            };
            _ = tokio::task::spawn_blocking(recheck).await;
        }
        tokio::time::sleep(PAUSE.max(started.elapsed() * 9)).await;
    }
}
