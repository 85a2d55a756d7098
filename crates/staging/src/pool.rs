//! Reconciles a CIRunnerPool.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use kube::{Resource, ResourceExt};
use serde_json::Value;

use super::deliver::{DeliveryState, Readiness, Staging, available, own_request, unready_reason};
use super::error::Error;
use super::render::{runner, running};
use tidegate_api::Shape;
use tidegate_api::kindling::{CIRunnerPool, PoolStatus};
use tidegate_controller::status::{self, Finding};
use tidegate_controller::{self as controller, Action};
use tidegate_delivery::engine::Owner;

const TOKEN_EXPOSED: Finding = Finding {
    type_: "TokenExposed",
    holds: Some(true),
    reason: "NoRegistrar",
    message: "jobs can read the repository's token; change the pool's spec or delete its Deployment \
              to get runners that hide it, and then replace the token",
};

pub(crate) async fn reconcile(
    pool: Arc<CIRunnerPool>,
    staging: Arc<Staging>,
) -> anyhow::Result<Action> {
    if pool.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let old = pool.status.clone().unwrap_or_default();
    let kept_generation = kept_generation(&old).or(pool.metadata.generation);
    let mut state = DeliveryState {
        inventory: old.inventory,
        synced_hash: old.synced_hash,
        healthy_revisions: old.healthy_revisions.into(),
        kept_claims: Vec::new(),
    };
    let keeps_runners = kept_generation == pool.metadata.generation;
    let outcome = deliver(&pool, &staging, keeps_runners, &mut state).await;
    let (owner, name) = (Owner::of(&*pool), pool.spec.runner());
    let deployment = staging.live::<Deployment>(&owner, &name).await?;
    // A runner's pod is ready only once it has registered.
    let ready_runners = available(&deployment);
    let mut new = PoolStatus {
        replicas: pool.spec.replicas.unwrap_or(1),
        ready_runners,
        runner_registered: ready_runners > 0,
        inventory: state.inventory,
        synced_hash: state.synced_hash,
        healthy_revisions: state.healthy_revisions.into(),
        observed_generation: pool.metadata.generation,
        conditions: old.conditions,
    };
    let unready = unready_reason(&name, &deployment);
    let mut readiness = Readiness::new(
        outcome,
        unready.as_slice(),
        ["RunnerReady", "RunnerNotReady"],
    );
    readiness.set(&mut new.conditions, new.observed_generation);
    let mut is_news = false;
    if running::self_registering(&deployment).is_some() {
        is_news = status::set_condition(
            &mut new.conditions,
            &TOKEN_EXPOSED,
            kept_generation,
            controller::now(),
        );
    } else {
        (new.conditions).retain(|condition| condition.type_ != TOKEN_EXPOSED.type_);
    }
    status::write(&staging.context.client, &*pool, &new).await?;
    if is_news {
        let (events, about) = (&staging.context.events, pool.object_ref(&()));
        events
            .warning(&about, TOKEN_EXPOSED.type_, TOKEN_EXPOSED.message)
            .await;
    }
    readiness.finish(&staging, &pool.object_ref(&())).await
}

/// The generation at which runners without a registrar were found. They stay while the pool does
/// not change, so that an upgrade aborts no job.
fn kept_generation(status: &PoolStatus) -> Option<i64> {
    let exposed =
        (status.conditions.iter()).find(|condition| condition.type_ == TOKEN_EXPOSED.type_);
    exposed.map_or(status.observed_generation, |condition| {
        condition.observed_generation
    })
}

/// Applies the pool's objects.
///
/// A missing token is only reported. The kubelet starts the pods when it arrives, and meanwhile
/// the pool can still be changed.
async fn deliver(
    pool: &CIRunnerPool,
    staging: &Staging,
    keeps_runners: bool,
    state: &mut DeliveryState,
) -> Result<(), Error> {
    pool.check()?;
    let (owner, name) = (Owner::of(pool), pool.spec.runner());
    let live = staging.current::<Deployment>(&owner, &name).await?;
    let kept = if keeps_runners { &live } else { &Value::Null };
    let objects = runner::objects(pool, &staging.options, kept);
    let request = own_request(staging, pool, objects, state);
    staging.deliver(request, Vec::new(), state).await?;
    let (namespace, spec) = (pool.namespace().unwrap_or_default(), &pool.spec);
    let token = staging.secret_key(&namespace, &spec.token_secret_ref.name, spec.token_key());
    token.await.map(drop)
}
