//! What both reconcilers do around the engine: deliver, look at the result, and report.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use tidegate_controller::Action;

use super::Staging;
use super::error::Problem;
use super::render::Data;
use tidegate_api::kindling::DATA_OF;
use tidegate_api::{ObjectKey, keys};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;
use tidegate_controller::frame::status::{self, Finding};
use tidegate_controller::frame::{self, Kind};
use tidegate_delivery::engine::{Cluster, Options, Owner, Scope, State, SyncOutcome, SyncRequest};
use tidegate_delivery::revision::HealthyRevisions;
use tidegate_health::{self as health, Health};
use tidegate_policy::User;

/// The controller may not watch Secrets, so it sees a change in one only when it looks again.
const RESYNC: Duration = Duration::from_secs(300);
/// For a problem that someone can cure without touching anything that is watched.
const RETRY: Duration = Duration::from_secs(10);

/// The request for `parent`'s own objects. All but its data are deleted with it.
pub fn own_order<K: Kind>(
    staging: &Staging,
    parent: &K,
    mut objects: Vec<Value>,
    delivered: &Delivered,
) -> SyncRequest {
    for object in objects.iter_mut().filter(|object| !is_data(object)) {
        object["metadata"]["ownerReferences"] = json!(parent.controller_owner_ref(&()).as_slice());
    }
    let author = User::author_of(parent.annotations());
    let mut request = staging.order(Owner::of(parent), author, objects);
    request.inventory.clone_from(&delivered.inventory);
    request.options.applied.clone_from(&delivered.synced_hash);
    request.options.healthy_revisions = delivered.healthy_revisions.clone();
    request
}

fn is_data(object: &Value) -> bool {
    !object["metadata"]["labels"][DATA_OF].is_null()
}

/// What a pass leaves for the status.
pub struct Delivered {
    pub inventory: Vec<ObjectKey>,
    pub synced_hash: String,
    pub healthy_revisions: HealthyRevisions,
    pub kept_claims: Vec<String>,
}

impl Staging {
    /// The controller writes the objects, and gates see `author` as their sender.
    pub fn order(&self, owner: Owner, author: Option<User>, objects: Vec<Value>) -> SyncRequest {
        SyncRequest {
            cluster: Cluster {
                client: self.context.client.clone(),
                id: "controller".into(),
                user: author,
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

    /// Writes nothing unless the gates clear every order.
    pub async fn deliver(
        &self,
        own: SyncRequest,
        shared: Vec<SyncRequest>,
        delivered: &mut Delivered,
    ) -> Result<(), Problem> {
        let own = self.engine.diff(own).await?;
        own.record_health(&delivered.synced_hash, &mut delivered.healthy_revisions);
        let kept = own.items.iter().filter(|item| item.state == State::Kept);
        let kept = kept.filter(|item| item.key.kind == "PersistentVolumeClaim");
        delivered.kept_claims = kept.map(|item| item.key.name.clone()).collect();
        let stored = std::mem::replace(&mut delivered.inventory, own.inventory());
        let mut shared_diffs = Vec::new();
        for request in shared {
            shared_diffs.push(self.engine.diff(request).await?);
        }

        let scope = Scope {
            prune: true,
            heal: true,
        };
        let store_inventory = |inventory: Vec<ObjectKey>| {
            if delivered.synced_hash != own.hash {
                delivered.synced_hash.clear();
            }
            let is_stored = inventory.iter().all(|key| stored.contains(key));
            delivered.inventory = inventory;
            std::future::ready(is_stored.then_some(()).ok_or(Problem::Unrecorded))
        };
        match self
            .engine
            .sync(&own, &shared_diffs, scope, store_inventory)
            .await?
        {
            SyncOutcome::Held(hold) => return Err(Problem::Held(hold)),
            SyncOutcome::Applied { inventory } => delivered.inventory = inventory,
            SyncOutcome::Unchanged => {}
        }
        delivered.synced_hash = own.hash;
        Ok(())
    }

    /// Empty when there is no such Secret.
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Data, Problem> {
        match login::secret(&self.context.client, namespace, name).await {
            Err(login::Error::Missing(_)) => Ok(Data::new()),
            other => Ok(other?),
        }
    }

    pub async fn secret_key(
        &self,
        namespace: &str,
        name: &str,
        key: &str,
    ) -> Result<String, Problem> {
        let value = self.secret(namespace, name).await?.remove(key);
        let value = value.filter(|value| !value.is_empty());
        value.ok_or_else(|| Problem::SecretNotFound(name.into(), key.into()))
    }

    /// Null unless it exists and is the owner's.
    pub async fn live<K: Resource<DynamicType = ()>>(
        &self,
        owner: &Owner,
        name: &str,
    ) -> kube::Result<Value> {
        let objects = Objects::of::<K>(&self.context.client, &owner.namespace);
        let is_ours = |live: &Value| live["metadata"]["annotations"][keys::OWNER] == owner.to_string();
        Ok(objects.get(name).await?.filter(is_ours).unwrap_or_default())
    }
}

/// Why the Deployment `live` is not ready, or `None` when it is.
pub fn lag(name: &str, live: &Value) -> Option<String> {
    match health::of(live) {
        _ if live.is_null() => Some(format!("{name} does not exist")),
        Health::Healthy => None,
        health => Some(format!("{name}: {}", health.cause())),
    }
}

pub fn available(deployment: &Value) -> i32 {
    let count = deployment["status"]["availableReplicas"].as_i64();
    count.and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// The Ready condition of one pass, and what follows from it.
pub struct Report {
    reason: &'static str,
    message: String,
    is_ready: bool,
    is_news: bool,
    problem: Option<Problem>,
}

impl Report {
    /// `lags` says what is not running yet. The reasons are for when nothing does, and otherwise.
    pub fn new(
        outcome: Result<(), Problem>,
        lags: &[String],
        [ready, not_ready]: [&'static str; 2],
    ) -> Self {
        let problem = outcome.err();
        let (reason, message) = match &problem {
            Some(problem) => (problem.reason().unwrap_or(not_ready), problem.to_string()),
            None if lags.is_empty() => (ready, "everything is running".into()),
            None => (not_ready, lags.join("; ")),
        };
        Self {
            is_ready: reason == ready,
            is_news: false,
            reason,
            message,
            problem,
        }
    }

    pub fn set(&mut self, conditions: &mut Vec<Condition>, generation: Option<i64>) {
        let finding = Finding {
            type_: "Ready",
            holds: Some(self.is_ready),
            reason: self.reason,
            message: &self.message,
        };
        self.is_news = status::set_condition(conditions, &finding, generation, frame::now());
    }

    /// Call it once the status is stored.
    pub async fn finish(
        self,
        staging: &Staging,
        about: &ObjectReference,
    ) -> anyhow::Result<Action> {
        let events = &staging.context.events;
        let wait = match self.problem {
            None | Some(Problem::Unrecorded) => {
                if self.is_news && self.is_ready {
                    events.normal(about, self.reason, &self.message).await;
                }
                return Ok(Action::requeue(RESYNC));
            }
            Some(problem) if problem.is_transient() => return Err(problem.into()),
            Some(Problem::Held(hold)) => hold.wait(jiff::Timestamp::now()),
            Some(_) => RETRY,
        };
        if self.is_news {
            events.warning(about, self.reason, &self.message).await;
        }
        Ok(frame::requeue(wait))
    }
}
