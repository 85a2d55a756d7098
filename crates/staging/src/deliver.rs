//! What both reconcilers do around the engine: deliver, look at the result, and report.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;
use kube::runtime::controller::Action;
use serde_json::{Value, json};

use super::Staging;
use super::problem::Problem;
use super::render::Data;
use tidegate_api::kindling::DATA_OF;
use tidegate_api::{ObjectKey, keys};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;
use tidegate_controller::frame::status::{self, Finding};
use tidegate_controller::frame::{self, Kind};
use tidegate_delivery::engine::{Cluster, Options, Owner, Planned, Scope, State, SyncRequest};
use tidegate_delivery::health::{self, Health};

/// The controller may not watch Secrets, so it sees a change in one only when it looks again.
const RESYNC: Duration = Duration::from_secs(300);
/// For a problem that someone can cure without touching anything that is watched.
const RETRY: Duration = Duration::from_secs(10);

/// The order of `parent`'s own objects. All but its data are deleted with it.
pub fn own_order<K: Kind>(
    staging: &Staging,
    parent: &K,
    mut objects: Vec<Value>,
    inventory: &[ObjectKey],
) -> SyncRequest {
    for object in objects.iter_mut().filter(|it| !is_data(it)) {
        object["metadata"]["ownerReferences"] = json!(parent.controller_owner_ref(&()).as_slice());
    }
    SyncRequest {
        inventory: inventory.to_vec(),
        ..staging.order(Owner::of(parent), objects)
    }
}

fn is_data(object: &Value) -> bool {
    !object["metadata"]["labels"][DATA_OF].is_null()
}

/// What a pass leaves for the status.
pub struct Delivered {
    pub inventory: Vec<ObjectKey>,
    pub kept_claims: Vec<String>,
}

impl Staging {
    pub fn order(&self, owner: Owner, objects: Vec<Value>) -> SyncRequest {
        SyncRequest {
            cluster: Cluster {
                client: self.context.client.clone(),
                id: "controller".into(),
                user: Some(tidegate_policy::User::new(
                    self.context.settings.controller_user.clone(),
                    Vec::new(),
                )),
                is_remote: false,
            },
            options: Options {
                namespace: owner.namespace.clone(),
                confine: true,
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
        let (engine, mut surveys) = (&self.engine, Vec::new());
        let own = engine.diff(own).await?;
        let kept = own.items.iter().filter(|it| it.state == State::Kept);
        let kept = kept.filter(|it| it.key.kind == "PersistentVolumeClaim");
        delivered.kept_claims = kept.map(|it| it.key.name.clone()).collect();
        let stored = std::mem::replace(&mut delivered.inventory, own.inventory());
        for order in shared {
            surveys.push(engine.diff(order).await?);
        }

        let clear = |diff| async move {
            let scope = Scope {
                prune: true,
                heal: true,
            };
            match engine.plan(diff, scope).await? {
                Planned::Nothing => Ok(None),
                Planned::Held(hold) => Err(Problem::Held(hold)),
                Planned::Ready(plan) => Ok(Some(plan)),
            }
        };
        let (own_plan, mut plans) = (clear(&own).await?, Vec::new());
        for diff in &surveys {
            plans.extend(clear(diff).await?);
        }
        if let Some(plan) = &own_plan {
            delivered.inventory = plan.inventory();
            if delivered.inventory.iter().any(|it| !stored.contains(it)) {
                return Err(Problem::Unrecorded);
            }
        }
        for plan in plans {
            engine.apply(plan).await?;
        }
        if let Some(plan) = own_plan {
            delivered.inventory = engine.apply(plan).await?;
        }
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
        let value = value.filter(|it| !it.is_empty());
        value.ok_or_else(|| Problem::SecretNotFound(name.into(), key.into()))
    }

    /// Null unless it exists and is the owner's.
    pub async fn live<K: Resource<DynamicType = ()>>(
        &self,
        owner: &Owner,
        name: &str,
    ) -> kube::Result<Value> {
        let objects = Objects::of::<K>(&self.context.client, &owner.namespace);
        let is_ours = |it: &Value| it["metadata"]["annotations"][keys::OWNER] == owner.to_string();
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
    count.and_then(|it| it.try_into().ok()).unwrap_or(0)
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
