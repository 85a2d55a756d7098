//! Carries Bundles through a Pipeline's environments.
//!
//! One reconciler plans all of a Pipeline's Bundles together, so that order and supersession never
//! race. Another carries out each step that it plans.

mod children;
pub mod cli;
mod image;
mod index;
mod install;
pub mod intake;
pub mod lineage;
pub mod module;
mod notify;
mod pipeline;
mod plan;
mod state;
mod step;
mod subscription;

use std::sync::Arc;

use futures::channel::mpsc;
use futures::{StreamExt, stream};
use tokio::task::JoinSet;

use index::Index;
use state::{Change, Promotion};
use tidegate_api::kardinal::{Bundle, PRStatus, Pipeline, PromotionStep};
use tidegate_controller::{self as controller, Context, Controller, watch};

pub const MODULE: &str = tidegate_api::kardinal::MODULE;

pub async fn run(context: Arc<Context>) {
    start(context).await.join_next().await;
}

async fn start(context: Arc<Context>) -> JoinSet<()> {
    let client = &context.client;
    let (pipelines, pipeline_changes) = watch::cache::<Pipeline>(client, watch::spec_change);
    let (bundles, bundle_changes) = watch::cache::<Bundle>(client, watch::any_change);
    let (steps, step_changes) = watch::cache::<PromotionStep>(client, watch::any_change);
    let (wake_pipeline, woken_pipelines) = mpsc::unbounded();
    let (wake_step, woken_steps) = mpsc::unbounded();
    let (notify_of_bundle, bundles_with_events) = mpsc::unbounded();
    let (notify_of_step, steps_with_events) = mpsc::unbounded();
    let module = Arc::new(Promotion {
        context: context.clone(),
        pipelines: pipelines.clone(),
        bundles: Index::new(bundles.clone()),
        steps: Index::new(steps.clone()),
        wake_pipeline,
        wake_step,
        notify_of_bundle,
        notify_of_step,
        git_hosts: Default::default(),
        polls: Default::default(),
    });

    let changes = stream::select_all([
        pipeline_changes.map(Change::Pipeline).boxed(),
        bundle_changes.map(Change::Bundle).boxed(),
        step_changes.map(Change::Step).boxed(),
    ]);
    let mut tasks = JoinSet::new();
    let listener = module.clone();
    tasks.spawn(changes.for_each(move |change| {
        listener.on_change(change);
        std::future::ready(())
    }));
    _ = tokio::join!(
        pipelines.wait_until_ready(),
        bundles.wait_until_ready(),
        steps.wait_until_ready()
    );
    // A store is ready a moment before its objects have been noted.
    bundles
        .state()
        .into_iter()
        .for_each(|object| module.on_change(Change::Bundle(object)));
    steps
        .state()
        .into_iter()
        .for_each(|object| module.on_change(Change::Step(object)));

    tasks.spawn(module.clone().follow_gates());
    let senders = (
        Controller::new(bundles).reconcile_on(bundles_with_events),
        Controller::new(steps.clone()).reconcile_on(steps_with_events),
    );
    tasks.spawn(send_events(
        "bundle-notification",
        senders.0,
        module.clone(),
    ));
    tasks.spawn(send_events("step-notification", senders.1, module.clone()));
    let (controller, shared) = (
        Controller::new(steps).reconcile_on(woken_steps),
        module.clone(),
    );
    tasks.spawn(controller::drive(
        "promotion-step",
        controller,
        context.clone(),
        move |object, _| step::reconcile(object, shared.clone()),
    ));
    let (controller, shared) = (
        watch::controller::<PRStatus>(client, |old, new| {
            old.metadata.owner_references != new.metadata.owner_references
        }),
        module.clone(),
    );
    tasks.spawn(controller::drive(
        "pull-request",
        controller,
        context.clone(),
        move |object, _| step::close_orphan(object, shared.clone()),
    ));
    if context.shard.is_some() {
        return tasks;
    }
    let (controller, shared) = (
        Controller::new(pipelines).reconcile_on(woken_pipelines),
        module.clone(),
    );
    tasks.spawn(controller::drive(
        "pipeline",
        controller,
        context.clone(),
        move |object, _| pipeline::reconcile(object, shared.clone()),
    ));
    let controller = watch::controller(client, watch::spec_change);
    tasks.spawn(controller::drive(
        "subscription",
        controller,
        context.clone(),
        move |object, _| subscription::reconcile(object, module.clone()),
    ));
    tasks
}

async fn send_events<K: notify::Outbox>(
    name: &'static str,
    controller: Controller<K>,
    module: Arc<Promotion>,
) {
    let context = module.context.clone();
    controller::drive(name, controller, context, move |object, _| {
        notify::send(object, module.clone())
    })
    .await;
}
