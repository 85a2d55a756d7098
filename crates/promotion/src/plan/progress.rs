//! Sums steps up for the status of a Bundle, and Bundles for that of a Pipeline.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::lineage::{self, ROLLED_BACK};
use tidegate_api::kardinal::{
    Bundle, BundleMetrics, BundlePhase, BundleStatus, EnvironmentStatus, PromotionStep, StepState,
};

/// The phase of an environment that a Bundle has not reached.
pub const WAITING: &str = "Waiting";
/// The phase of an environment whose step was called off, and that step's reason.
pub const SUPERSEDED: &str = "Superseded";

pub fn has_failed(entry: &EnvironmentStatus) -> bool {
    [
        StepState::Failed,
        StepState::AbortedByAlarm,
        StepState::RollingBack,
    ]
    .iter()
    .any(|it| entry.phase == it.as_str())
}

/// An environment is as far as the worst of its `wanted` steps. Soak is counted up to `now`.
pub fn entry(
    bundle: &Bundle,
    name: &str,
    wanted: usize,
    steps: &[&PromotionStep],
    now: Option<Timestamp>,
) -> EnvironmentStatus {
    let known = lineage::entry(bundle, name).filter(|it| it.phase == StepState::Verified.as_str());
    let mut entry = known
        .cloned()
        .unwrap_or_else(|| from_steps(name, wanted, steps));
    if let (Some(since), Some(now)) = (entry.health_checked_at, now) {
        entry.soak_minutes = Some(now.duration_since(since).as_mins().max(0));
    }
    entry
}

fn from_steps(name: &str, wanted: usize, steps: &[&PromotionStep]) -> EnvironmentStatus {
    let steps = Vec::from_iter(steps.iter().filter(|it| it.spec.environment == name));
    let statuses = || steps.iter().filter_map(|it| it.status.as_ref());
    let rank = |step: &PromotionStep| {
        (
            step.state().phase() != StepState::Failed,
            is_called_off(step),
            step.state(),
        )
    };
    let Some(worst) = steps.iter().min_by_key(|it| rank(it)) else {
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
        phase: if is_called_off(worst) {
            SUPERSEDED
        } else {
            state.as_str()
        }
        .into(),
        message: match worst.spec.region.as_str() {
            region if region.is_empty() || state == StepState::Verified => status.message,
            region => format!("{region}: {}", status.message),
        },
        deployed_at: statuses().filter_map(|it| it.deployed_at).max(),
        pr_url: status.pr_url,
        pr_merged_at: status.pr_merged_at,
        merged_by: status.merged_by,
        health_checked_at: statuses()
            .filter_map(|it| it.state_since)
            .max()
            .filter(|_| state == StepState::Verified),
        soak_minutes: None,
        gate_results: status.gate_results,
    }
}

fn is_called_off(step: &PromotionStep) -> bool {
    step.status
        .iter()
        .flat_map(|it| &it.conditions)
        .any(|it| it.reason == SUPERSEDED)
}

pub fn metrics(bundle: &Bundle, status: &BundleStatus, steps: &[&PromotionStep]) -> BundleMetrics {
    let statuses = || steps.iter().filter_map(|it| it.status.as_ref());
    let ended = status
        .environments
        .iter()
        .filter_map(|it| it.health_checked_at)
        .max();
    let span = lineage::age(bundle)
        .0
        .zip(ended)
        .filter(|_| status.phase == Some(BundlePhase::Verified));
    let overridden = statuses()
        .flat_map(|it| &it.gate_results)
        .filter(|it| it.result == "overridden");
    BundleMetrics {
        commit_to_production_minutes: span.map(|(start, end)| end.duration_since(start).as_mins()),
        bake_resets: Some(statuses().map(|it| it.bake_resets).sum()),
        auto_rollbacks: Some(
            statuses()
                .filter(|it| it.state == Some(StepState::RollingBack))
                .count() as i64,
        ),
        operator_interventions: Some(overridden.count() as i64),
    }
}

/// Figures over the Bundles that history still holds.
pub fn totals(bundles: &[&BundleStatus]) -> Value {
    let count = |phase| bundles.iter().filter(|it| it.phase == Some(phase)).count();
    let mut minutes = Vec::from_iter(
        bundles
            .iter()
            .filter_map(|it| it.metrics.as_ref()?.commit_to_production_minutes),
    );
    minutes.sort_unstable();
    let mut totals = json!({
        "verified": count(BundlePhase::Verified),
        "failed": count(BundlePhase::Failed),
        "rolledBack": bundles.iter().filter(|it| it.conditions.iter().any(|it| it.type_ == ROLLED_BACK)).count(),
    });
    if let Some(median) = minutes.get(minutes.len() / 2) {
        totals["medianCommitToProductionMinutes"] = json!(median);
    }
    totals
}
