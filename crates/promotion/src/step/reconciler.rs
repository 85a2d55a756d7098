//! The state of one reconcile of a step, which the files for its stages share.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::error::Error;
use crate::state::Promotion;
use tidegate_api::kardinal::{
    Bundle, Environment, Pipeline, PromotionStep, PromotionStepStatus, StepState,
};
use tidegate_clients::program::one_line;
use tidegate_controller::status::{self, Finding};
use tidegate_controller::{self as controller, Context};

pub(super) const GATE_CLOSED: &str = "GateClosed";
/// The wait of a step that only an event can move. The event wakes it sooner.
pub(super) const IDLE: Duration = Duration::from_secs(300);

/// How long to wait before the next reconcile.
pub(super) type Requeue = Result<Duration, Error>;

/// One reconcile of a step.
pub(super) struct StepReconciler<'a> {
    pub module: &'a Promotion,
    pub context: &'a Context,
    pub namespace: &'a str,
    pub step: &'a PromotionStep,
    pub bundle: &'a Bundle,
    pub pipeline: &'a Pipeline,
    /// With the step's region filled in.
    pub environment: Environment,
    /// What will be stored.
    pub status: PromotionStepStatus,
}

impl StepReconciler<'_> {
    pub(super) fn report(&mut self, state: StepState, reason: &str, message: &str) {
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
            controller::now(),
        );
    }

    /// Records that the version is on the target branch, or in the Application.
    pub(super) fn deployed(&mut self, commit: String) -> Requeue {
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

    pub(super) fn state(&self) -> StepState {
        self.status.state.unwrap_or_default()
    }

    /// How long it has been in its state.
    pub(super) fn age(&self) -> Duration {
        let age = self
            .status
            .state_since
            .map(|since| Timestamp::now().duration_since(since));
        age.and_then(|age| age.try_into().ok()).unwrap_or_default()
    }

    /// The wait before the next poll: short at first, when a change is likeliest, and up to `longest`.
    pub(super) fn poll_interval(&self, longest: Duration) -> Duration {
        (self.age() / 4).clamp(Duration::from_secs(1), longest)
    }

    pub(super) fn siblings(&self) -> Vec<Arc<Bundle>> {
        self.module
            .bundles
            .of(self.namespace, &self.step.spec.pipeline)
    }
}
