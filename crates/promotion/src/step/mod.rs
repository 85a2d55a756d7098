//! Carries out one step: gates, write, pull request, health.
//!
//! Each state is stored before its work begins, and the work first looks whether it was done
//! already. So a controller that dies at any point repeats nothing.

mod bake;
mod body;
mod configuration;
mod deferred;
mod destination;
mod error;
mod files;
mod gates;
mod gitops;
mod kustomization;
mod live;
mod probe;
mod query;
mod reconciler;
mod record;
mod review;
mod target;
mod values;
mod verify;
mod workloads;
mod write;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::{Resource, ResourceExt};

use crate::children::{is_owner, namespace_of};
use crate::lineage::{self, is_finished};
use crate::notify;
use crate::plan::{SUPERSEDED, WAITING};
use crate::state::Promotion;
use error::Error;
use reconciler::{GATE_CLOSED, IDLE, Requeue, StepReconciler};
pub(crate) use record::close_orphan;
use tidegate_api::kardinal::{BundlePhase, HookEvent, PromotionStep, StepState};
use tidegate_clients::cluster::Objects;
use tidegate_controller::{self as controller, Action, status};

const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) async fn reconcile(
    step: Arc<PromotionStep>,
    module: Arc<Promotion>,
) -> anyhow::Result<Action> {
    let (context, namespace, spec) = (&module.context, namespace_of(&*step), &step.spec);
    let is_ours =
        spec.shard == context.shard.as_deref().unwrap_or_default() && !step.state().is_final();
    let bundle = module
        .bundles
        .get(namespace, &spec.bundle)
        .filter(|bundle| is_owner(&**bundle, &*step));
    let (true, Some(bundle), Some(pipeline)) =
        (is_ours, bundle, module.pipeline(namespace, &spec.pipeline))
    else {
        return Ok(Action::await_change());
    };
    let environment = pipeline
        .spec
        .environments
        .iter()
        .find(|environment| environment.name == spec.environment);
    let mut reconciler = StepReconciler {
        module: &module,
        context,
        namespace,
        step: &step,
        bundle: &bundle,
        pipeline: &pipeline,
        environment: environment
            .map(|environment| environment.in_region(&spec.region))
            .unwrap_or_default(),
        status: step.status.clone().unwrap_or_default(),
    };
    let outcome = match environment {
        Some(_) => Box::pin(reconciler.advance()).await,
        None => {
            reconciler
                .abandon(SUPERSEDED, "the Pipeline no longer has this environment")
                .await
        }
    };
    let wait = outcome.unwrap_or_else(|error| reconciler.report_error(error));
    if let Some(event) = reconciler.hook_event() {
        let status = &mut reconciler.status;
        notify::queue(
            context,
            &bundle,
            event,
            &status.message,
            &mut status.unsent_events,
        )
        .await;
    }
    status::write(&context.client, &*step, &reconciler.status).await?;
    reconciler.emit_events().await;
    Ok(controller::requeue(wait))
}

impl StepReconciler<'_> {
    async fn advance(&mut self) -> Requeue {
        let state = self.state();
        if let Some(until) = self
            .status
            .rate_limited_until
            .take()
            .filter(|until| *until > Timestamp::now())
        {
            self.status.rate_limited_until = Some(until);
            return Ok(controller::until(until));
        }
        let phase = lineage::phase(self.bundle);
        if is_finished(phase) && state < StepState::HealthChecking {
            let ready = self
                .bundle
                .status
                .iter()
                .flat_map(|status| &status.conditions)
                .find(|condition| condition.type_ == "Ready");
            let cause = ready.map_or("the Bundle has ended", |condition| &condition.message);
            let prefix = if phase == Some(BundlePhase::Failed) {
                "the Bundle failed: "
            } else {
                ""
            };
            return self.abandon(SUPERSEDED, &format!("{prefix}{cause}")).await;
        }
        if self.pipeline.spec.paused {
            bake::stop_clock(&mut self.status, controller::now());
            let message = "the Pipeline is paused";
            if state == StepState::WaitingForMerge {
                Box::pin(self.mark_pull_request_held(message)).await?;
            }
            self.report(state, "Paused", message);
            return Ok(IDLE);
        }
        match state {
            StepState::Pending | StepState::Promoting => self.promote().await,
            StepState::WaitingForMerge => self.await_merge().await,
            _ => self.verify().await,
        }
    }

    async fn promote(&mut self) -> Requeue {
        self.status.clock_stopped_at = None;
        // Gates read the Bundle's status, which must have caught up with this step.
        if lineage::entry(self.bundle, &self.environment.name)
            .is_none_or(|entry| entry.phase == WAITING)
        {
            return Ok(Duration::from_secs(1));
        }
        if let Some(hold) = self.evaluate_gates().await? {
            self.report(StepState::Pending, GATE_CLOSED, &hold.to_string());
            return Ok(hold.wait(jiff::Timestamp::now()));
        }
        if self.state() == StepState::Pending {
            self.status.started_at.get_or_insert(controller::now());
            self.report(StepState::Promoting, "Promoting", "writing the new version");
            return Ok(IDLE);
        }
        // The cache may still show a state whose work is done.
        let stored = Objects::of::<PromotionStep>(&self.context.client, self.namespace)
            .get(&self.step.name_any())
            .await?;
        if stored.is_none_or(|stored| {
            stored["metadata"]["resourceVersion"].as_str()
                != self.step.metadata.resource_version.as_deref()
        }) {
            return Ok(Duration::ZERO);
        }
        let Some(seconds) = self.environment.step_timeout_seconds else {
            return Box::pin(self.write()).await;
        };
        let limit = Duration::from_secs(seconds.unsigned_abs().into());
        let written = tokio::time::timeout(limit, Box::pin(self.write())).await;
        match written {
            Ok(Err(error))
                if error.is_transient()
                    && error.rate_limited_until().is_none()
                    && self.age() >= limit =>
            {
                Err(Error::GaveUp(error.into()))
            }
            Ok(outcome) => outcome,
            Err(_) => Err(Error::WriteTimeout),
        }
    }

    /// Reports `error`, and returns when to try again. Only a write fails the step, so that an open
    /// pull request outlives a token that expired.
    fn report_error(&mut self, error: Error) -> Duration {
        let state = self.state();
        if let Some(until) = error.rate_limited_until() {
            self.status.rate_limited_until = Some(until);
            let message = format!("the git host limits requests until {until:.0}");
            self.report(state, "RateLimited", &message);
            return controller::until(until);
        }
        if state == StepState::Promoting && !error.is_transient() {
            self.report(StepState::Failed, "WriteFailed", &error.to_string());
        } else {
            self.report(state, "Retrying", &format!("retrying: {error}"));
        }
        self.poll_interval(MAX_RETRY_INTERVAL)
    }

    /// The reason of its condition, if this reconcile changed that.
    fn new_reason(&self) -> Option<&str> {
        let old = (self.step.status.as_ref()).and_then(|status| status.conditions.first());
        let new = &self.status.conditions.first()?.reason;
        old.is_none_or(|old| old.reason != *new).then_some(new)
    }

    fn hook_event(&self) -> Option<HookEvent> {
        match self.new_reason()? {
            GATE_CLOSED => Some(HookEvent::GateBlocked),
            SUPERSEDED => None,
            _ => (self.state().phase() == StepState::Failed).then_some(HookEvent::StepFailed),
        }
    }

    async fn emit_events(&self) {
        let Some(reason) = self.new_reason() else {
            return;
        };
        let (about, message) = (self.step.object_ref(&()), &self.status.message);
        match self.hook_event() {
            Some(_) => self.context.events.warning(&about, reason, message).await,
            None => self.context.events.normal(&about, reason, message).await,
        }
    }
}
