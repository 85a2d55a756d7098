//! Carries out one step: gates, write, pull request, health.
//!
//! Each state is stored before its work begins, and the work first looks whether it was done
//! already. So a controller that dies at any point repeats nothing.

mod bake;
mod body;
mod fault;
mod files;
mod gates;
mod live;
mod probe;
mod review;
mod verify;
mod write;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Resource, ResourceExt};

use super::children::is_owner;
use super::lineage::{self, is_finished};
use super::notify::Notice;
use super::plan::{SUPERSEDED, WAITING};
use super::{Promotion, namespace_of};
use fault::Fault;
use tidegate_api::kardinal::{
    Bundle, BundlePhase, Environment, HookEvent, Pipeline, PromotionStep, PromotionStepStatus,
    StepState,
};
use tidegate_clients::cluster::Objects;
use tidegate_clients::program::one_line;
use tidegate_controller::frame::status::{self, Finding};
use tidegate_controller::frame::{self, Context};

const GATE_CLOSED: &str = "GateClosed";
/// For a step that only news can move. The news wakes it sooner.
const IDLE: Duration = Duration::from_secs(300);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// How long to wait before the next look.
type Outcome = Result<Duration, Fault>;

/// One look at a step.
struct Run<'a> {
    module: &'a Promotion,
    context: &'a Context,
    namespace: &'a str,
    step: &'a PromotionStep,
    bundle: &'a Bundle,
    pipeline: &'a Pipeline,
    /// With the step's region filled in.
    environment: Environment,
    /// What will be stored.
    status: PromotionStepStatus,
}

pub async fn reconcile(step: Arc<PromotionStep>, module: Arc<Promotion>) -> anyhow::Result<Action> {
    let (context, namespace, spec) = (&module.context, namespace_of(&*step), &step.spec);
    let is_ours =
        spec.shard == context.shard.as_deref().unwrap_or_default() && !step.state().is_final();
    let bundle = module
        .bundles
        .get(namespace, &spec.bundle)
        .filter(|it| is_owner(&**it, &*step));
    let (true, Some(bundle), Some(pipeline)) =
        (is_ours, bundle, module.pipeline(namespace, &spec.pipeline))
    else {
        return Ok(Action::await_change());
    };
    let environment = pipeline
        .spec
        .environments
        .iter()
        .find(|it| it.name == spec.environment);
    let mut run = Run {
        module: &module,
        context,
        namespace,
        step: &step,
        bundle: &bundle,
        pipeline: &pipeline,
        environment: environment
            .map(|it| it.in_region(&spec.region))
            .unwrap_or_default(),
        status: step.status.clone().unwrap_or_default(),
    };
    let outcome = match environment {
        Some(_) => Box::pin(run.advance()).await,
        None => {
            run.abandon(SUPERSEDED, "the Pipeline no longer has this environment")
                .await
        }
    };
    let wait = outcome.unwrap_or_else(|fault| run.suffer(fault));
    status::write(&context.client, &*step, &run.status).await?;
    run.announce().await;
    Ok(frame::requeue(wait))
}

impl Run<'_> {
    async fn advance(&mut self) -> Outcome {
        let state = self.state();
        if let Some(until) = self
            .status
            .rate_limited_until
            .take()
            .filter(|it| *it > Timestamp::now())
        {
            self.status.rate_limited_until = Some(until);
            return Ok(frame::until(until));
        }
        let phase = lineage::phase(self.bundle);
        if is_finished(phase) && state < StepState::HealthChecking {
            let ready = self
                .bundle
                .status
                .iter()
                .flat_map(|it| &it.conditions)
                .find(|it| it.type_ == "Ready");
            let cause = ready.map_or("the Bundle has ended", |it| &it.message);
            let prefix = if phase == Some(BundlePhase::Failed) {
                "the Bundle failed: "
            } else {
                ""
            };
            return self.abandon(SUPERSEDED, &format!("{prefix}{cause}")).await;
        }
        if self.pipeline.spec.paused {
            bake::stop_clock(&mut self.status, frame::now());
            self.report(state, "Paused", "the Pipeline is paused");
            return Ok(IDLE);
        }
        match state {
            StepState::Pending | StepState::Promoting => self.promote().await,
            StepState::WaitingForMerge => self.await_merge().await,
            _ => self.verify().await,
        }
    }

    async fn promote(&mut self) -> Outcome {
        self.status.clock_stopped_at = None;
        // Gates read the Bundle's status, which must have caught up with this step.
        if lineage::entry(self.bundle, &self.environment.name).is_none_or(|it| it.phase == WAITING)
        {
            return Ok(Duration::from_secs(1));
        }
        if let Some(hold) = self.hear_gates().await? {
            self.report(StepState::Pending, GATE_CLOSED, &hold.to_string());
            return Ok(hold.wait(jiff::Timestamp::now()));
        }
        if self.state() == StepState::Pending {
            self.status.started_at.get_or_insert(frame::now());
            self.report(StepState::Promoting, "Promoting", "writing the new version");
            return Ok(IDLE);
        }
        // The cache may still show a state whose work is done.
        let stored = Objects::of::<PromotionStep>(&self.context.client, self.namespace)
            .get(&self.step.name_any())
            .await?;
        if stored.is_none_or(|it| {
            it["metadata"]["resourceVersion"].as_str()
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
            Ok(Err(Fault::Passing(cause))) if self.age() >= limit => Err(Fault::Lasting(format!(
                "gave up after stepTimeoutSeconds: {cause}"
            ))),
            Ok(outcome) => outcome,
            Err(_) => Err(Fault::Lasting(
                "the write took longer than stepTimeoutSeconds".into(),
            )),
        }
    }

    /// Only a write fails for a lasting cause. An open pull request outlives a token that expired.
    fn suffer(&mut self, fault: Fault) -> Duration {
        let state = self.state();
        match fault {
            Fault::Lasting(cause) if state == StepState::Promoting => {
                self.report(StepState::Failed, "WriteFailed", &cause)
            }
            Fault::Lasting(cause) | Fault::Passing(cause) => {
                self.report(state, "Retrying", &format!("retrying: {cause}"))
            }
            Fault::RateLimited(until) => {
                self.status.rate_limited_until = Some(until);
                self.report(
                    state,
                    "RateLimited",
                    &format!("the git host limits requests until {until:.0}"),
                );
                return frame::until(until);
            }
        }
        self.pace(LONGEST_RETRY)
    }

    fn report(&mut self, state: StepState, reason: &str, message: &str) {
        let status = &mut self.status;
        if status.state != Some(state) {
            status.state_since = Some(Timestamp::now());
        }
        (status.state, status.phase, status.message) =
            (Some(state), Some(state.phase()), one_line(message));
        let holds = state.is_final().then_some(state == StepState::Verified);
        let finding = Finding {
            type_: "Ready",
            holds,
            reason,
            message: &status.message,
        };
        status::set_condition(
            &mut status.conditions,
            &finding,
            self.step.metadata.generation,
            frame::now(),
        );
    }

    /// The version is on the target branch, or in the Application.
    fn deployed(&mut self, commit: String) -> Outcome {
        self.status.outputs.commit_sha = commit;
        self.status.deployed_at = Some(Timestamp::now());
        self.status.wait_for_merge_expiry = None;
        self.report(
            StepState::HealthChecking,
            "HealthChecking",
            "waiting for the new version",
        );
        Ok(IDLE)
    }

    async fn announce(&self) {
        let reason =
            |status: &PromotionStepStatus| status.conditions.first().map(|it| it.reason.clone());
        let old = self.step.status.as_ref().and_then(reason);
        let Some(new) = reason(&self.status).filter(|it| Some(it) != old.as_ref()) else {
            return;
        };
        let (about, message) = (self.step.object_ref(&()), &self.status.message);
        let event = match new.as_str() {
            GATE_CLOSED => HookEvent::GateBlocked,
            reason if reason != SUPERSEDED && self.state().phase() == StepState::Failed => {
                HookEvent::StepFailed
            }
            reason => return self.context.events.normal(&about, reason, message).await,
        };
        Notice {
            event,
            bundle: self.bundle,
            environment: &self.step.spec.environment,
            message,
        }
        .send(&self.module.context);
        self.context.events.warning(&about, &new, message).await;
    }

    fn state(&self) -> StepState {
        self.status.state.unwrap_or_default()
    }

    /// How long it has been in its state.
    fn age(&self) -> Duration {
        let age = self
            .status
            .state_since
            .map(|since| Timestamp::now().duration_since(since));
        age.and_then(|it| it.try_into().ok()).unwrap_or_default()
    }

    /// Looks often at first, when a change is likeliest, and then every `longest`.
    fn pace(&self, longest: Duration) -> Duration {
        (self.age() / 4).clamp(Duration::from_secs(1), longest)
    }

    fn siblings(&self) -> Vec<Arc<Bundle>> {
        self.module
            .bundles
            .of(self.namespace, &self.step.spec.pipeline)
    }
}
