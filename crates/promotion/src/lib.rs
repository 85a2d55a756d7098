//! Carries Bundles through a Pipeline's environments.
//!
//! One reconciler plans all of a Pipeline's Bundles together, so that order and supersession never
//! race. Another carries out each step that it plans.

mod children;
pub mod cli;
mod index;
mod install;
pub mod intake;
pub mod lineage;
pub mod module;
mod notify;
mod pipeline;
mod plan;
mod step;
mod subscription;

use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedSender};
use futures::{StreamExt, stream};
use kube::ResourceExt;
use kube::runtime::Controller;
use kube::runtime::reflector::{ObjectRef, Store};
use tokio::task::JoinSet;

use index::Index;
use tidegate_api::kardinal::{Bundle, Pipeline, PromotionStep, StepState};
use tidegate_controller::frame::{self, Context, watch};

pub const MODULE: &str = "promotion";

/// Changing this annotation of a step makes it look at its pull request at once.
const REFRESH: &str = "tidegate.io/refreshed-at";
/// Held steps look at their gates again no more often than this.
const GATE_PAUSE: Duration = Duration::from_millis(500);

/// What the module's reconcilers share.
struct Promotion {
    context: Arc<Context>,
    pipelines: Store<Pipeline>,
    bundles: Index<Bundle>,
    steps: Index<PromotionStep>,
    wake_pipeline: UnboundedSender<ObjectRef<Pipeline>>,
    wake_step: UnboundedSender<ObjectRef<PromotionStep>>,
}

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
    let module = Arc::new(Promotion {
        context: context.clone(),
        pipelines: pipelines.clone(),
        bundles: Index::new(bundles.clone()),
        steps: Index::new(steps.clone()),
        wake_pipeline,
        wake_step,
    });

    let changes = stream::select_all([
        pipeline_changes
            .map(|it| it.map(|it| Change::Pipeline(it.into())))
            .boxed(),
        bundle_changes
            .map(|it| it.map(|it| Change::Bundle(it.into())))
            .boxed(),
        step_changes
            .map(|it| it.map(|it| Change::Step(it.into())))
            .boxed(),
    ]);
    let mut tasks = JoinSet::new();
    let listener = module.clone();
    tasks.spawn(changes.for_each(move |change| {
        change.into_iter().for_each(|it| listener.note(it));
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
        .for_each(|it| module.note(Change::Bundle(it)));
    steps
        .state()
        .into_iter()
        .for_each(|it| module.note(Change::Step(it)));

    tasks.spawn(module.clone().follow_gates());
    let (controller, shared) = (
        Controller::for_stream(stream::pending(), steps).reconcile_on(woken_steps),
        module.clone(),
    );
    tasks.spawn(frame::drive(
        "promotion-step",
        controller,
        context.clone(),
        move |it, _| step::reconcile(it, shared.clone()),
    ));
    if context.shard.is_some() {
        return tasks;
    }
    let (controller, shared) = (
        Controller::for_stream(stream::pending(), pipelines).reconcile_on(woken_pipelines),
        module.clone(),
    );
    tasks.spawn(frame::drive(
        "pipeline",
        controller,
        context.clone(),
        move |it, _| pipeline::reconcile(it, shared.clone()),
    ));
    let controller = watch::controller(client, watch::spec_change);
    tasks.spawn(frame::drive(
        "subscription",
        controller,
        context.clone(),
        move |it, _| subscription::reconcile(it, module.clone()),
    ));
    tasks
}

enum Change {
    Pipeline(Arc<Pipeline>),
    Bundle(Arc<Bundle>),
    Step(Arc<PromotionStep>),
}

impl Promotion {
    /// Wakes whatever depends on the object. A step's own progress reports do not wake it.
    fn note(&self, change: Change) {
        let (namespace, pipeline, concerns_steps) = match &change {
            Change::Pipeline(pipeline) => (namespace_of(&**pipeline), pipeline.name_any(), true),
            Change::Bundle(bundle) => {
                let stages = lineage::entries(bundle)
                    .iter()
                    .map(|it| it.phase == plan::WAITING);
                let gist = format!("{:?}", (lineage::phase(bundle), Vec::from_iter(stages)));
                let is_news = self.bundles.note(bundle, &bundle.spec.pipeline, gist);
                (
                    namespace_of(&**bundle),
                    bundle.spec.pipeline.clone(),
                    is_news,
                )
            }
            Change::Step(step) => {
                let gist = format!(
                    "{:?}",
                    (step.uid(), step.state(), step.annotations().get(REFRESH))
                );
                if self.steps.note(step, &step.spec.pipeline, gist) {
                    self.wake(step);
                }
                (namespace_of(&**step), step.spec.pipeline.clone(), false)
            }
        };
        if concerns_steps {
            self.steps
                .of(namespace, &pipeline)
                .iter()
                .for_each(|step| self.wake(step));
        }
        _ = self
            .wake_pipeline
            .unbounded_send(ObjectRef::new(&pipeline).within(namespace));
    }

    fn wake(&self, step: &PromotionStep) {
        if !step.state().is_final() {
            _ = self.wake_step.unbounded_send(ObjectRef::from_obj(step));
        }
    }

    /// Any fact may open a gate.
    async fn follow_gates(self: Arc<Self>) {
        let mut snapshots = self.context.snapshots.clone();
        loop {
            snapshots.changed().await;
            let held = self
                .steps
                .store
                .state_filter(|step| step.state() == StepState::Pending);
            held.iter().for_each(|step| self.wake(step));
            tokio::time::sleep(GATE_PAUSE).await;
        }
    }

    fn pipeline(&self, namespace: &str, name: &str) -> Option<Arc<Pipeline>> {
        self.pipelines.get(&ObjectRef::new(name).within(namespace))
    }
}

fn namespace_of(object: &impl kube::Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}
