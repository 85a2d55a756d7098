//! Reconciles a CIRunnerPool.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use kube::{Resource, ResourceExt};
use tidegate_controller::Action;

use super::Staging;
use super::deliver::{Delivered, Report, available, lag, own_order};
use super::error::Problem;
use super::render::runner;
use tidegate_api::Shape;
use tidegate_api::kindling::{CIRunnerPool, PoolStatus};
use tidegate_controller::frame::status;
use tidegate_delivery::engine::Owner;

pub async fn reconcile(pool: Arc<CIRunnerPool>, staging: Arc<Staging>) -> anyhow::Result<Action> {
    if pool.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let old = pool.status.clone().unwrap_or_default();
    let mut delivered = Delivered {
        inventory: old.inventory,
        synced_hash: old.synced_hash,
        healthy_revisions: old.healthy_revisions.into(),
        kept_claims: Vec::new(),
    };
    let outcome = deliver(&pool, &staging, &mut delivered).await;
    let (owner, name) = (Owner::of(&*pool), pool.spec.runner());
    let deployment = staging.live::<Deployment>(&owner, &name).await?;
    // A runner's pod is ready only once it has registered.
    let ready_runners = available(&deployment);
    let mut new = PoolStatus {
        replicas: pool.spec.replicas.unwrap_or(1),
        ready_runners,
        runner_registered: ready_runners > 0,
        inventory: delivered.inventory,
        synced_hash: delivered.synced_hash,
        healthy_revisions: delivered.healthy_revisions.into(),
        observed_generation: pool.metadata.generation,
        conditions: old.conditions,
    };
    let lag = lag(&name, &deployment);
    let mut report = Report::new(outcome, lag.as_slice(), ["RunnerReady", "RunnerNotReady"]);
    report.set(&mut new.conditions, new.observed_generation);
    status::write(&staging.context.client, &*pool, &new).await?;
    report.finish(&staging, &pool.object_ref(&())).await
}

/// A missing token is only reported. The kubelet starts the pods when it arrives, and meanwhile
/// the pool can still be changed.
async fn deliver(
    pool: &CIRunnerPool,
    staging: &Staging,
    delivered: &mut Delivered,
) -> Result<(), Problem> {
    pool.check()?;
    let objects = runner::objects(pool, &staging.options);
    let order = own_order(staging, pool, objects, delivered);
    staging.deliver(order, Vec::new(), delivered).await?;
    let (namespace, spec) = (pool.namespace().unwrap_or_default(), &pool.spec);
    let token = staging.secret_key(&namespace, &spec.token_secret_ref.name, spec.token_key());
    token.await.map(drop)
}
