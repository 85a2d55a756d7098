//! Brings a cluster to a set of objects, if the gates allow.
//!
//! A front end renders the set, then calls [`Engine::diff`], which only reads, and
//! [`Engine::sync`]. The front end keeps the inventory, which is the
//! list of what may have been written and so of what may be pruned.

mod apply;
mod cluster_client;
mod compare;
mod diff;
mod error;
mod hold;
mod inspect;
mod owned;
mod plan;
mod prepare;
mod refusal;
mod rollback;
mod sync;
mod watch;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use kube::{Client, Resource};
use parking_lot::Mutex;
use serde_json::Value;

pub use compare::conceal;
pub use diff::{Diff, Item, State};
pub use error::Error;
pub use plan::Scope;
pub use refusal::Refusal;
pub use sync::{DryRun, SyncOutcome};

use crate::revision::HealthyRevisions;
use cluster_client::ClusterClient;
use tidegate_api::ObjectKey;
use tidegate_policy::User;
use tidegate_runtime::facts::SnapshotStore;

/// How many requests one delivery has open at once.
const CONCURRENCY: usize = 8;

/// The object on whose behalf a set is delivered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Owner {
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self {
            kind: match K::kind(&()) {
                std::borrow::Cow::Borrowed(kind) => kind,
                std::borrow::Cow::Owned(_) => "Object",
            },
            namespace: object.meta().namespace.clone().unwrap_or_default(),
            name: object.meta().name.clone().unwrap_or_default(),
        }
    }
}

/// As the owner annotation spells it.
impl fmt::Display for Owner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}

/// An API server, and the rights with which it is written to.
#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// Clusters with one id share watches and discovery, so it changes with the credentials.
    pub id: String,
    /// Who gates see as the sender. `None` fails the gates that ask.
    pub user: Option<User>,
    /// Whether the snapshot's Namespaces and histories are of another cluster.
    pub is_remote: bool,
}

pub struct SyncRequest {
    pub owner: Owner,
    pub cluster: Cluster,
    pub objects: Vec<Value>,
    pub inventory: Vec<ObjectKey>,
    pub options: Options,
}

/// Edits an object before it is compared for drift. False leaves the object out.
pub type Ignore = Arc<dyn Fn(&ObjectKey, &mut Value) -> bool + Send + Sync>;

/// Which existing objects are taken over. Never one that a controller or another owner holds.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Adopt {
    #[default]
    Nothing,
    Unclaimed,
    /// Also those of Helm, Argo CD or Flux, whose marks are removed.
    Claimed,
}

#[derive(Clone, Default)]
pub struct Options {
    /// For the objects that name none.
    pub namespace: String,
    /// Puts every object in `namespace`, and refuses a cluster-scoped one.
    pub confine: bool,
    pub adopt: Adopt,
    /// The hash of the set that was last applied whole. With that set again, an object whose marks
    /// differ has drifted, as after `kubectl rollout undo`.
    pub applied: String,
    /// The owner's earlier sets. Gates see a return to one of them as a rollback.
    pub healthy_revisions: HealthyRevisions,
    /// Names the cluster's `user` on each object that is written, for a client that writes as the
    /// controller. Admission then judges the write as that user's.
    pub stamp_user: bool,
    /// Deletes and creates again an object whose update is refused as immutable.
    pub replace: bool,
    /// Picks the objects that are never deleted.
    pub keep: Option<fn(&Value) -> bool>,
    pub ignore: Option<Ignore>,
}

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    /// `None` leaves the decision to the cluster's own admission.
    snapshots: Option<SnapshotStore>,
    wake: UnboundedSender<Owner>,
    unwatched: &'static [&'static str],
    sites: Mutex<HashMap<String, Weak<ClusterClient>>>,
    owners: Mutex<HashMap<Owner, Memory>>,
}

/// What spares an owner's next pass some requests. Nothing depends on it surviving.
#[derive(Default)]
struct Memory {
    site: Option<Arc<ClusterClient>>,
    subscriptions: Vec<watch::Subscription>,
    comparisons: HashMap<ObjectKey, diff::Comparison>,
    held: Option<Arc<hold::Held>>,
}

impl Engine {
    /// The stream names each owner whose objects have changed, or whose gates no longer say what
    /// they said when they held it.
    pub fn new(snapshots: Option<SnapshotStore>) -> (Self, UnboundedReceiver<Owner>) {
        Self::not_watching(&[], snapshots)
    }

    /// For a caller that has no right to watch these kinds, and would be refused for ever.
    pub fn not_watching(
        unwatched: &'static [&'static str],
        snapshots: Option<SnapshotStore>,
    ) -> (Self, UnboundedReceiver<Owner>) {
        let (wake, woken) = mpsc::unbounded();
        let shared = Arc::new(Shared {
            snapshots: snapshots.clone(),
            wake,
            unwatched,
            sites: Mutex::default(),
            owners: Mutex::default(),
        });
        if let Some(snapshots) = snapshots {
            tokio::spawn(hold::follow_gates(snapshots, Arc::downgrade(&shared)));
        }
        (Self(shared), woken)
    }

    /// Ends the owner's watches.
    pub fn forget(&self, owner: &Owner) {
        self.0.owners.lock().remove(owner);
    }

    fn remember<T>(&self, owner: &Owner, edit: impl FnOnce(&mut Memory) -> T) -> T {
        edit(self.0.owners.lock().entry(owner.clone()).or_default())
    }

    fn site(&self, cluster: &Cluster) -> Arc<ClusterClient> {
        let mut sites = self.0.sites.lock();
        if let Some(site) = sites.get(&cluster.id).and_then(Weak::upgrade) {
            return site;
        }
        let site = Arc::new(ClusterClient::new(cluster.client.clone()));
        sites.retain(|_, client| client.strong_count() > 0);
        sites.insert(cluster.id.clone(), Arc::downgrade(&site));
        site
    }
}

/// Runs `requests` a few at a time, and gives their results in order.
async fn all<T>(requests: Vec<impl Future<Output = Result<T, Error>>>) -> Result<Vec<T>, Error> {
    use futures::{StreamExt, TryStreamExt};
    let running = futures::stream::iter(requests).buffered(CONCURRENCY);
    running.try_collect().await
}
