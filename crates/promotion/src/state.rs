//! The caches that the module's reconcilers share, and who is woken when they change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::mpsc::UnboundedSender;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use crate::children::namespace_of;
use crate::index::Index;
use crate::notify::Outbox;
use crate::{lineage, plan};
use tidegate_api::kardinal::{Bundle, Pipeline, PromotionStep, StepState};
use tidegate_clients::scm;
use tidegate_controller::Context;

/// Changing this annotation of a step makes it look at its pull request at once.
pub(crate) const REFRESH: &str = "tidegate.io/refreshed-at";
/// Held steps look at their gates again no more often than this.
const GATE_RECHECK_DELAY: Duration = Duration::from_millis(500);

/// What the module's reconcilers share.
pub(crate) struct Promotion {
    pub context: Arc<Context>,
    pub pipelines: Store<Pipeline>,
    pub bundles: Index<Bundle>,
    pub steps: Index<PromotionStep>,
    pub wake_pipeline: UnboundedSender<ObjectRef<Pipeline>>,
    pub wake_step: UnboundedSender<ObjectRef<PromotionStep>>,
    /// For the objects that have events to post.
    pub notify_of_bundle: UnboundedSender<ObjectRef<Bundle>>,
    pub notify_of_step: UnboundedSender<ObjectRef<PromotionStep>>,
    pub git_hosts: scm::Cache,
    /// By a step's uid: when it next asks about its pull request, and what it knew when it last did.
    pub polls: Mutex<HashMap<String, (Instant, String)>>,
}

pub(crate) enum Change {
    Pipeline(Arc<Pipeline>),
    Bundle(Arc<Bundle>),
    Step(Arc<PromotionStep>),
}

impl Promotion {
    /// Wakes whatever depends on the object. A step's own progress reports do not wake it.
    pub(crate) fn on_change(&self, change: Change) {
        let (namespace, pipeline, concerns_steps) = match &change {
            Change::Pipeline(pipeline) => (namespace_of(&**pipeline), pipeline.name_any(), true),
            Change::Bundle(bundle) => {
                if !bundle.unsent().is_empty() && self.context.shard.is_none() {
                    _ = self
                        .notify_of_bundle
                        .unbounded_send(ObjectRef::from_obj(&**bundle));
                }
                let stages = lineage::entries(bundle)
                    .iter()
                    .map(|entry| entry.phase == plan::WAITING);
                let fingerprint = format!("{:?}", (lineage::phase(bundle), Vec::from_iter(stages)));
                let has_changed =
                    self.bundles
                        .on_change(bundle, &bundle.spec.pipeline, fingerprint);
                (
                    namespace_of(&**bundle),
                    bundle.spec.pipeline.clone(),
                    has_changed,
                )
            }
            Change::Step(step) => {
                let shard = self.context.shard.as_deref().unwrap_or_default();
                if !step.unsent().is_empty() && step.spec.shard == shard {
                    _ = self
                        .notify_of_step
                        .unbounded_send(ObjectRef::from_obj(&**step));
                }
                let fingerprint = format!(
                    "{:?}",
                    (step.uid(), step.state(), step.annotations().get(REFRESH))
                );
                if self.steps.on_change(step, &step.spec.pipeline, fingerprint) {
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

    /// Wakes the steps that follow the gates whenever a fact changes, since any may open or close one.
    pub(crate) async fn follow_gates(self: Arc<Self>) {
        let mut snapshots = self.context.snapshots.clone();
        loop {
            snapshots.changed().await;
            let held = self.steps.store.state_filter(|step| {
                let mut conditions = step.status.iter().flat_map(|status| &status.conditions);
                step.state() == StepState::Pending
                    || conditions.any(|ready| ready.reason == StepState::WaitingForMerge.as_str())
            });
            held.iter().for_each(|step| self.wake(step));
            tokio::time::sleep(GATE_RECHECK_DELAY).await;
        }
    }

    pub(crate) fn pipeline(&self, namespace: &str, name: &str) -> Option<Arc<Pipeline>> {
        self.pipelines.get(&ObjectRef::new(name).within(namespace))
    }
}
