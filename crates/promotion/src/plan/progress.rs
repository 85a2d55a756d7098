//! Sums steps up for the status of a Bundle, and Bundles for that of a Pipeline.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::lineage::{self, ROLLED_BACK};
use tidegate_api::kardinal::{
    Bundle, BundleMetrics, BundlePhase, BundleStatus, Environment, EnvironmentStatus, Pipeline,
    PipelinePhase, PipelineStatus, PromotionStep, StepState,
};
use tidegate_controller::status::{Finding, set_condition};

/// The phase of an environment that a Bundle has not reached.
pub(crate) const WAITING: &str = "Waiting";
/// The phase of an environment whose step was called off, and that step's reason.
pub(crate) const SUPERSEDED: &str = "Superseded";

pub(super) fn has_failed(entry: &EnvironmentStatus) -> bool {
    [
        StepState::Failed,
        StepState::AbortedByAlarm,
        StepState::RollingBack,
    ]
    .iter()
    .any(|state| entry.phase == state.as_str())
}

/// The status of one environment, which is as far as the worst of its `wanted` steps. Soak is counted up to `now`.
pub(super) fn entry(
    bundle: &Bundle,
    name: &str,
    wanted: usize,
    steps: &[&PromotionStep],
    now: Option<Timestamp>,
) -> EnvironmentStatus {
    let known =
        lineage::entry(bundle, name).filter(|entry| entry.phase == StepState::Verified.as_str());
    let mut entry = known
        .cloned()
        .unwrap_or_else(|| from_steps(name, wanted, steps));
    if let (Some(since), Some(now)) = (entry.health_checked_at, now) {
        entry.soak_minutes = Some(now.duration_since(since).as_mins().max(0));
    }
    entry
}

fn from_steps(name: &str, wanted: usize, steps: &[&PromotionStep]) -> EnvironmentStatus {
    let steps = Vec::from_iter(steps.iter().filter(|step| step.spec.environment == name));
    let statuses = || steps.iter().filter_map(|step| step.status.as_ref());
    let rank = |step: &PromotionStep| {
        (
            step.state().phase() != StepState::Failed,
            is_superseded(step),
            step.state(),
        )
    };
    let Some(worst) = steps.iter().min_by_key(|step| rank(step)) else {
        return EnvironmentStatus {
            name: name.into(),
            phase: WAITING.into(),
            ..EnvironmentStatus::default()
        };
    };
    let state = match worst.state() {
        StepState::Verified if steps.len() < wanted => StepState::Pending,
        state => state,
    };
    let status = worst.status.clone().unwrap_or_default();
    EnvironmentStatus {
        name: name.into(),
        phase: if is_superseded(worst) {
            SUPERSEDED
        } else {
            state.as_str()
        }
        .into(),
        message: match worst.spec.region.as_str() {
            region if region.is_empty() || state == StepState::Verified => status.message,
            region => format!("{region}: {}", status.message),
        },
        deployed_at: statuses().filter_map(|status| status.deployed_at).max(),
        pr_url: status.pr_url,
        pr_merged_at: status.pr_merged_at,
        merged_by: status.merged_by,
        health_checked_at: statuses()
            .filter_map(|status| status.state_since)
            .max()
            .filter(|_| state == StepState::Verified),
        soak_minutes: None,
        gate_results: status.gate_results,
    }
}

fn is_superseded(step: &PromotionStep) -> bool {
    step.status
        .iter()
        .flat_map(|status| &status.conditions)
        .any(|condition| condition.reason == SUPERSEDED)
}

pub(super) fn metrics(
    bundle: &Bundle,
    status: &BundleStatus,
    steps: &[&PromotionStep],
) -> BundleMetrics {
    let statuses = || steps.iter().filter_map(|step| step.status.as_ref());
    let ended = status
        .environments
        .iter()
        .filter_map(|entry| entry.health_checked_at)
        .max();
    let span = lineage::age(bundle)
        .0
        .zip(ended)
        .filter(|_| status.phase == Some(BundlePhase::Verified));
    let overridden = statuses()
        .flat_map(|status| &status.gate_results)
        .filter(|result| result.result == "overridden");
    BundleMetrics {
        commit_to_production_minutes: span.map(|(start, end)| end.duration_since(start).as_mins()),
        bake_resets: Some(statuses().map(|status| status.bake_resets).sum()),
        auto_rollbacks: Some(
            statuses()
                .filter(|status| status.state == Some(StepState::RollingBack))
                .count() as i64,
        ),
        operator_interventions: Some(overridden.count() as i64),
    }
}

/// The status of a Pipeline, from those of its Bundles, oldest first.
pub(super) fn pipeline_status(
    pipeline: &Pipeline,
    bundles: &[&BundleStatus],
    now: Timestamp,
) -> PipelineStatus {
    let latest = |environment: &Environment| {
        let entries = bundles.iter().rev().flat_map(|status| &status.environments);
        entries
            .filter(|entry| entry.name == environment.name)
            .find(|entry| entry.phase != WAITING && entry.phase != SUPERSEDED)
    };
    let latest = Vec::from_iter(pipeline.spec.environments.iter().map(latest));
    let (phase, holds, reason, message) =
        match latest.iter().flatten().find(|entry| has_failed(entry)) {
            Some(failed) => (
                PipelinePhase::Degraded,
                Some(false),
                "StepFailed",
                format!("{}: {}", failed.name, failed.message),
            ),
            None if latest.iter().all(|entry| {
                entry.is_some_and(|entry| entry.phase == StepState::Verified.as_str())
            }) =>
            {
                (
                    PipelinePhase::Ready,
                    Some(true),
                    "Verified",
                    "every environment is verified".into(),
                )
            }
            None => (
                PipelinePhase::Unknown,
                None,
                "Unverified",
                "not every environment is verified".into(),
            ),
        };
    let mut status = pipeline.status.clone().unwrap_or_default();
    let generation = pipeline.metadata.generation;
    set_condition(
        &mut status.conditions,
        &Finding {
            type_: "Ready",
            holds,
            reason,
            message: &message,
        },
        generation,
        now,
    );
    PipelineStatus {
        phase: Some(phase),
        deployment_metrics: Some(totals(bundles)),
        observed_generation: generation,
        ..status
    }
}

/// Figures over the Bundles that history still holds.
fn totals(bundles: &[&BundleStatus]) -> Value {
    let count = |phase| {
        bundles
            .iter()
            .filter(|status| status.phase == Some(phase))
            .count()
    };
    let mut minutes = Vec::from_iter(
        bundles
            .iter()
            .filter_map(|status| status.metrics.as_ref()?.commit_to_production_minutes),
    );
    minutes.sort_unstable();
    let mut totals = json!({
        "verified": count(BundlePhase::Verified),
        "failed": count(BundlePhase::Failed),
        "rolledBack": bundles.iter().filter(|status| status.conditions.iter().any(|condition| condition.type_ == ROLLED_BACK)).count(),
    });
    if let Some(median) = minutes.get(minutes.len() / 2) {
        totals["medianCommitToProductionMinutes"] = json!(median);
    }
    totals
}
