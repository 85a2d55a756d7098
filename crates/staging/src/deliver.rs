//! What both reconcilers do around the engine: deliver, look at the result, and report.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::error::Error;
use super::render::{Data, PodSettings};
use tidegate_api::kindling::DATA_OF;
use tidegate_api::pod_security::{ENFORCE, PodSecurity, UID_RANGE};
use tidegate_api::{ObjectKey, keys};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;
use tidegate_controller::status::{self, Finding};
use tidegate_controller::{self as controller, Action, Context, Kind};
use tidegate_delivery::engine::{
    Cluster, Engine, Options, Owner, Scope, State, SyncOutcome, SyncRequest,
};
use tidegate_delivery::revision::HealthyRevisions;
use tidegate_health::{self as health, Health};
use tidegate_policy::User;

/// The controller may not watch Secrets, so it sees a change in one only when it looks again.
const RESYNC: Duration = Duration::from_secs(300);
/// For an error that someone can cure without touching anything that is watched.
const RETRY: Duration = Duration::from_secs(10);

/// What the reconciler of one kind works with.
pub(crate) struct Staging {
    pub context: Arc<Context>,
    pub options: crate::options::Options,
    pub engine: Engine,
}

/// The request for `parent`'s own objects. All but its data are deleted with it.
pub(crate) fn own_request<K: Kind>(
    staging: &Staging,
    parent: &K,
    mut objects: Vec<Value>,
    state: &DeliveryState,
) -> SyncRequest {
    for object in objects.iter_mut().filter(|object| !is_data(object)) {
        object["metadata"]["ownerReferences"] = json!(parent.controller_owner_ref(&()).as_slice());
    }
    let author = User::author_of(parent.annotations());
    let mut request = staging.request(Owner::of(parent), author, objects);
    request.inventory.clone_from(&state.inventory);
    request.options.applied.clone_from(&state.synced_hash);
    request.options.healthy_revisions = state.healthy_revisions.clone();
    request
}

fn is_data(object: &Value) -> bool {
    !object["metadata"]["labels"][DATA_OF].is_null()
}

/// The part of the status that a delivery reads and updates.
pub(crate) struct DeliveryState {
    pub inventory: Vec<ObjectKey>,
    pub synced_hash: String,
    pub healthy_revisions: HealthyRevisions,
    pub kept_claims: Vec<String>,
}

impl Staging {
    /// The controller writes the objects, and gates see `author` as their sender.
    pub(crate) fn request(
        &self,
        owner: Owner,
        author: Option<User>,
        objects: Vec<Value>,
    ) -> SyncRequest {
        SyncRequest {
            cluster: Cluster {
                client: self.context.client.clone(),
                id: "controller".into(),
                user: author,
                author: None,
                is_remote: false,
            },
            options: Options {
                namespace: owner.namespace.clone(),
                confine: true,
                stamp_user: true,
                keep: Some(is_data),
                ..Options::default()
            },
            inventory: Vec::new(),
            owner,
            objects,
        }
    }

    /// Applies the owner's objects and the shared instances, or nothing unless the gates allow all.
    pub(crate) async fn deliver(
        &self,
        own: SyncRequest,
        shared: Vec<SyncRequest>,
        state: &mut DeliveryState,
    ) -> Result<(), Error> {
        let own = self.engine.diff(own).await?;
        own.record_health(&state.synced_hash, &mut state.healthy_revisions);
        let kept = own.items.iter().filter(|item| item.state == State::Kept);
        let kept = kept.filter(|item| item.key.kind == "PersistentVolumeClaim");
        state.kept_claims = kept.map(|item| item.key.name.clone()).collect();
        let stored = std::mem::replace(&mut state.inventory, own.inventory());
        let mut shared_diffs = Vec::new();
        for request in shared {
            shared_diffs.push(self.engine.diff(request).await?);
        }

        let scope = Scope {
            prune: true,
            heal: true,
        };
        let store_inventory = |inventory: Vec<ObjectKey>| {
            if state.synced_hash != own.hash {
                state.synced_hash.clear();
            }
            let is_stored = inventory.iter().all(|key| stored.contains(key));
            state.inventory = inventory;
            std::future::ready(is_stored.then_some(()).ok_or(Error::InventoryNotStored))
        };
        match self
            .engine
            .sync(&own, &shared_diffs, scope, store_inventory)
            .await?
        {
            SyncOutcome::Held(hold) => return Err(Error::Held(hold)),
            SyncOutcome::Applied { inventory } => state.inventory = inventory,
            SyncOutcome::Unchanged => {}
        }
        state.synced_hash = own.hash;
        Ok(())
    }

    /// A Secret's data, which is empty when there is no such Secret.
    pub(crate) async fn secret(&self, namespace: &str, name: &str) -> Result<Data, Error> {
        match login::secret(&self.context.client, namespace, name).await {
            Err(login::Error::Missing(_)) => Ok(Data::new()),
            other => Ok(other?),
        }
    }

    pub(crate) async fn secret_key(
        &self,
        namespace: &str,
        name: &str,
        key: &str,
    ) -> Result<String, Error> {
        let value = self.secret(namespace, name).await?.remove(key);
        let value = value.filter(|value| !value.is_empty());
        value.ok_or_else(|| Error::SecretNotFound(name.into(), key.into()))
    }

    /// What the pods of an environment in `namespace` are made with.
    pub(crate) async fn pod_settings(&self, namespace: &str) -> PodSettings<'_> {
        let snapshot = self.context.snapshots.ready().await;
        PodSettings {
            wait_image: &self.options.wait_image,
            security: PodSecurity::of(
                snapshot.namespace_label(namespace, ENFORCE),
                snapshot.namespace_annotation(namespace, UID_RANGE),
            ),
        }
    }

    /// [`Self::live`], for a delivery that depends on it.
    pub(crate) async fn current<K: Resource<DynamicType = ()>>(
        &self,
        owner: &Owner,
        name: &str,
    ) -> Result<Value, Error> {
        let live = self.live::<K>(owner, name).await;
        live.map_err(|error| Error::Unreadable(K::kind(&()).into(), name.into(), error.into()))
    }

    /// The live object, or null unless it exists and is the owner's.
    pub(crate) async fn live<K: Resource<DynamicType = ()>>(
        &self,
        owner: &Owner,
        name: &str,
    ) -> kube::Result<Value> {
        let objects = Objects::of::<K>(&self.context.client, &owner.namespace);
        let is_ours =
            |live: &Value| live["metadata"]["annotations"][keys::OWNER] == owner.to_string();
        Ok(objects.get(name).await?.filter(is_ours).unwrap_or_default())
    }
}

/// Why the Deployment `live` is not ready, or `None` when it is.
pub(crate) fn unready_reason(name: &str, live: &Value) -> Option<String> {
    match health::of(live) {
        _ if live.is_null() => Some(format!("{name} does not exist")),
        Health::Healthy => None,
        health => Some(format!("{name}: {}", health.cause())),
    }
}

pub(crate) fn available(deployment: &Value) -> i32 {
    let count = deployment["status"]["availableReplicas"].as_i64();
    count.and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// The Ready condition of one reconcile, and what follows from it.
pub(crate) struct Readiness {
    reason: &'static str,
    message: String,
    is_ready: bool,
    has_changed: bool,
    error: Option<Error>,
}

impl Readiness {
    /// `unready` says what is not running yet.
    /// The two reasons are for when all is running, and when not.
    pub(crate) fn new(
        outcome: Result<(), Error>,
        unready: &[String],
        [ready, not_ready]: [&'static str; 2],
    ) -> Self {
        let error = outcome.err();
        let (reason, message) = match &error {
            Some(error) => (error.reason().unwrap_or(not_ready), error.to_string()),
            None if unready.is_empty() => (ready, "everything is running".into()),
            None => (not_ready, unready.join("; ")),
        };
        Self {
            is_ready: reason == ready,
            has_changed: false,
            reason,
            message,
            error,
        }
    }

    pub(crate) fn set(&mut self, conditions: &mut Vec<Condition>, generation: Option<i64>) {
        let finding = Finding {
            type_: "Ready",
            holds: Some(self.is_ready),
            reason: self.reason,
            message: &self.message,
        };
        self.has_changed =
            status::set_condition(conditions, &finding, generation, controller::now());
    }

    /// Sends any Event, and says when to reconcile again. Call it once the status is stored.
    pub(crate) async fn finish(
        self,
        staging: &Staging,
        about: &ObjectReference,
    ) -> anyhow::Result<Action> {
        let events = &staging.context.events;
        let wait = match self.error {
            None | Some(Error::InventoryNotStored) => {
                if self.has_changed && self.is_ready {
                    events.normal(about, self.reason, &self.message).await;
                }
                return Ok(Action::requeue(RESYNC));
            }
            Some(error) if error.is_transient() => return Err(error.into()),
            Some(Error::Held(hold)) => hold.wait(jiff::Timestamp::now()),
            Some(_) => RETRY,
        };
        if self.has_changed {
            events.warning(about, self.reason, &self.message).await;
        }
        Ok(controller::requeue(wait))
    }
}
