//! Follows a written version until it is verified, fails or is replaced.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::json;

use super::bake::{self, PROBE_PERIOD, Probe, Verdict};
use super::deferred::Forecast;
use super::error::Error;
use super::reconciler::{GATE_CLOSED, Requeue, StepReconciler};
use crate::children;
use crate::lineage::{self, Lineage, ROLLBACK};
use crate::plan::SUPERSEDED;
use tidegate_api::kardinal::{
    Bundle, DEFAULT_FAILURE_THRESHOLD, OnHealthFailure, PromotionStep, RollbackPolicy, StepState,
};
use tidegate_api::keys;
use tidegate_clients::cluster::Objects;
use tidegate_controller as controller;

/// What came of asking for an automatic rollback.
enum Rollback {
    /// The name of the Bundle that rolls back.
    Created(String),
    Impossible(NoRollback),
}

#[derive(Debug, thiserror::Error)]
enum NoRollback {
    #[error("it is a rollback itself")]
    IsRollback,
    #[error("no other version was verified here")]
    NoEarlierVersion,
    #[error(transparent)]
    Refused(Error),
}

impl StepReconciler<'_> {
    pub(super) async fn verify(&mut self) -> Requeue {
        let wait = self.poll_interval(PROBE_PERIOD);
        let competing_steps = self.competing_steps();
        let is_later = |step: &&Arc<PromotionStep>| {
            step.status.as_ref().and_then(|status| status.deployed_at) > self.status.deployed_at
        };
        if let Some(later) = competing_steps.iter().find(is_later) {
            self.report(
                StepState::Failed,
                SUPERSEDED,
                &format!("replaced by {} before it was verified", later.spec.bundle),
            );
            return Ok(wait);
        }
        let mut probe = Box::pin(self.probe())
            .await
            .unwrap_or_else(|error| Probe::Unknown(error.to_string()));
        if let Probe::Absent(cause) | Probe::SyncFailed(cause) | Probe::Refused(cause) = &probe {
            if let Some((reason, message)) = Box::pin(self.why_held(&probe, cause)).await {
                bake::stop_clock(&mut self.status, controller::now());
                self.report(StepState::HealthChecking, reason, &message);
                return Ok(wait);
            }
            // A successor can be live before its own step knows that it was merged.
            if competing_steps.iter().any(|step| {
                matches!(
                    step.state(),
                    StepState::Promoting | StepState::WaitingForMerge
                )
            }) {
                probe = Probe::Unknown(cause.clone());
            }
        }
        let failures = self.status.consecutive_health_failures;
        bake::start_clock(&mut self.status, controller::now());
        let mut next_status = self.status.clone();
        let verdict = bake::evaluate(
            &mut next_status,
            &probe,
            &self.environment,
            controller::now(),
        );
        let has_changed = next_status.consecutive_health_failures != failures
            || matches!(verdict, Verdict::Failed(_));
        let policies = if has_changed {
            self.policies().await?
        } else {
            Vec::new()
        };
        let own = self.environment.auto_rollback.as_ref().map(|settings| {
            settings
                .failure_threshold
                .unwrap_or(DEFAULT_FAILURE_THRESHOLD)
        });
        let threshold = policies
            .iter()
            .map(|(_, threshold)| *threshold)
            .chain(own)
            .min();
        match verdict {
            Verdict::Verified => {
                self.status = next_status;
                self.report(StepState::Verified, "Verified", "healthy");
            }
            Verdict::Waiting(cause)
                if threshold.is_none_or(|threshold| {
                    next_status.consecutive_health_failures < threshold
                }) =>
            {
                self.status = next_status;
                self.report(StepState::HealthChecking, "HealthChecking", &cause);
            }
            // The probe is recorded only once the rollback exists, so a failure to create it is retried.
            Verdict::Waiting(cause) | Verdict::Failed(cause) => {
                let asked = self.environment.on_health_failure;
                let wants_rollback =
                    threshold.is_some() || asked == Some(OnHealthFailure::Rollback);
                let rollback = if wants_rollback {
                    Some(self.roll_back().await?)
                } else {
                    None
                };
                self.status = next_status;
                self.fail(&cause, rollback);
            }
        }
        self.update_policies(&policies).await;
        Ok(wait)
    }

    /// The reason and the message, if a gate keeps the version from being applied, or may.
    async fn why_held(&mut self, probe: &Probe, cause: &str) -> Option<(&'static str, String)> {
        match self.evaluate_gates().await {
            Ok(Some(hold)) => return Some((GATE_CLOSED, format!("{hold}; {cause}"))),
            Err(stale @ Error::StaleFacts(_)) => {
                return Some((GATE_CLOSED, format!("{stale}; {cause}")));
            }
            _ => {}
        }
        let was_healthy = self.status.bake_started_at.is_some() || self.status.bake_resets > 0;
        // Argo CD and Flux report a denial, so with them none needs to be guessed at.
        let is_reported = self.health_query().is_ok_and(|query| query.is_gitops());
        match self.forecast().await.unwrap_or_default() {
            Forecast::Denied(gates) => {
                let message =
                    format!("held by admission: {gates} would deny the new version; {cause}");
                Some((GATE_CLOSED, message))
            }
            // Only the tool knows of a denial in another cluster, or by a gate that has opened since.
            _ if matches!(probe, Probe::Refused(_)) => {
                Some((GATE_CLOSED, format!("held by admission: {cause}")))
            }
            Forecast::Unknown(gates) if !was_healthy && !is_reported => {
                let message =
                    format!("{cause}; {gates} may deny it, so health.timeout stands still");
                Some(("HealthChecking", message))
            }
            _ => None,
        }
    }

    /// Ends the step as unhealthy. `rollback` is set if one was asked for.
    fn fail(&mut self, cause: &str, rollback: Option<Rollback>) {
        let aborts = self.environment.on_health_failure == Some(OnHealthFailure::Abort);
        let stopped = if aborts {
            StepState::AbortedByAlarm
        } else {
            StepState::Failed
        };
        match rollback {
            Some(Rollback::Created(name)) => {
                self.report(
                    StepState::RollingBack,
                    "RollingBack",
                    &format!("{cause}; {name} rolls it back"),
                );
                self.status.outputs.rollback_bundle = name;
            }
            Some(Rollback::Impossible(reason)) => self.report(
                stopped,
                "Unhealthy",
                &format!("{cause}; not rolled back: {reason}"),
            ),
            None => self.report(stopped, "Unhealthy", cause),
        }
    }

    async fn roll_back(&self) -> Result<Rollback, Error> {
        if lineage::has_condition(self.bundle, ROLLBACK) {
            return Ok(Rollback::Impossible(NoRollback::IsRollback));
        }
        let (siblings, failing, environment) = (
            self.siblings(),
            self.bundle.name_any(),
            &self.environment.name,
        );
        let Some((spec, _)) = Lineage(&siblings).last_good(environment, self.bundle) else {
            return Ok(Rollback::Impossible(NoRollback::NoEarlierVersion));
        };
        let mut rollback = json!(lineage::as_rollback(
            lineage::bound_for("", &spec, environment),
            &failing,
            &failing
        ));
        rollback["metadata"]["labels"][keys::STEP_ENVIRONMENT] = environment.as_str().into();
        let bundles = Objects::of::<Bundle>(&self.context.client, self.namespace);
        let is_same = |found: &serde_json::Value| {
            found["spec"] == rollback["spec"] && found["status"]["phase"] != "Failed"
        };
        match children::ensure(
            &bundles,
            &[&failing, "rollback-alarm"],
            rollback.clone(),
            &is_same,
        )
        .await
        .map_err(Error::from)
        {
            Err(error) if !error.is_transient() => {
                Ok(Rollback::Impossible(NoRollback::Refused(error)))
            }
            created => created.map(Rollback::Created),
        }
    }

    /// The RollbackPolicies that cover this step, each with its threshold.
    async fn policies(&self) -> Result<Vec<(String, i32)>, Error> {
        let spec = &self.step.spec;
        let all = Objects::of::<RollbackPolicy>(&self.context.client, self.namespace)
            .list("")
            .await?
            .into_iter();
        let covering = all.filter_map(|policy| {
            let policy: RollbackPolicy = tidegate_api::decode(policy).ok()?;
            Some((
                policy.name_any(),
                policy
                    .spec
                    .threshold_for(&spec.pipeline, &spec.environment, &spec.bundle)?,
            ))
        });
        Ok(covering.collect())
    }

    async fn update_policies(&self, policies: &[(String, i32)]) {
        let status = json!({
            "shouldRollback": self.state() == StepState::RollingBack,
            "consecutiveFailures": self.status.consecutive_health_failures,
            "rollbackBundleName": self.status.outputs.rollback_bundle,
            "lastEvaluatedAt": controller::now(),
        });
        for (name, _) in policies {
            let written = Objects::of::<RollbackPolicy>(&self.context.client, self.namespace)
                .merge_status(name, &status)
                .await;
            if let Err(error) = written {
                tracing::warn!(name, %error, "cannot report to a RollbackPolicy");
            }
        }
    }

    /// The steps of other Bundles that change the same things in the same place.
    fn competing_steps(&self) -> Vec<Arc<PromotionStep>> {
        let own = &self.step.spec;
        let mut steps = self.module.steps.of(self.namespace, &own.pipeline);
        steps.retain(|step| {
            let overlaps = |bundle: Arc<Bundle>| lineage::overlap(&bundle.spec, &self.bundle.spec);
            step.spec.bundle != own.bundle
                && (&step.spec.environment, &step.spec.region) == (&own.environment, &own.region)
                && self
                    .module
                    .bundles
                    .get(self.namespace, &step.spec.bundle)
                    .is_some_and(overlaps)
        });
        steps
    }
}
