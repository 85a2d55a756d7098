//! What a front end asks the engine to deliver, where, and on whose behalf.

use std::fmt;
use std::sync::Arc;

use kube::{Client, Resource};
use serde_json::Value;

use crate::revision::HealthyRevisions;
use tidegate_api::ObjectKey;
use tidegate_policy::User;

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

/// `KIND/NAMESPACE/NAME`, the value of the owner annotation.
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
    /// Who ordered the delivery, if that is not `user`. They cannot approve it.
    pub author: Option<String>,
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

/// JSON pointers to the fields of an object that someone else may change.
pub type IgnoredFields = Arc<dyn Fn(&ObjectKey) -> Vec<String> + Send + Sync>;

/// Whether the owner that an object is marked with has gone, or is about to.
pub type HasLeft = Arc<dyn Fn(&str) -> bool + Send + Sync>;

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
    /// The namespace of the objects that name none.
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
    /// controller or as Fleet's agent. Admission then judges the write as that user's.
    pub stamp_user: bool,
    /// Deletes and creates again an object whose update is refused as immutable.
    pub replace: bool,
    /// Picks objects that are never deleted, besides claims, volumes, Namespaces and CRDs.
    pub keep: Option<fn(&Value) -> bool>,
    pub delete_definitions: bool,
    pub ignore: Option<Ignore>,
    /// A write leaves these as they are once someone else has changed them.
    pub ignored_fields: Option<IgnoredFields>,
    /// With this, the set takes an object from an owner that has dropped it or has left.
    pub has_left: Option<HasLeft>,
    /// The names of the CRDs from a chart's `crds/`. As under Helm, one that is another's is skipped.
    pub shared_definitions: Vec<String>,
    /// Lets a diff keep its books on the live objects: the marks of a handover between an App and a
    /// Bundle, and when a finished Job expires.
    pub may_patch: bool,
    /// The chart's hooks. They count in the set's hash, and are run apart.
    pub hooks: Vec<Value>,
    /// Says that this set was applied whole, for a caller that keeps no hash in `applied`.
    pub is_applied: bool,
    /// Says that these hooks belong to a set that ran healthy, so gates see them as a rollback.
    pub is_rollback: bool,
    /// See [`super::Diff::mark_as_trial`].
    pub is_trial: bool,
}
