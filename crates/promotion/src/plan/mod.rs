//! Decides what becomes of a Pipeline's Bundles. It does no I/O and reads no clock.

mod progress;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::children::is_owner;
use crate::lineage::{self, Lineage, ROLLBACK, ROLLED_BACK, age, is_finished};
use crate::notify::Outbox;
pub(crate) use progress::{SUPERSEDED, WAITING};
use tidegate_api::Invalid;
use tidegate_api::kardinal::{
    Bundle, BundlePhase, BundleStatus, Environment, EnvironmentGraph, EnvironmentStatus, Pipeline,
    PipelineStatus, PromotionStep, StepState,
};
use tidegate_controller::status::{Finding, set_condition};

const DEFAULT_HISTORY_LIMIT: i32 = 50;
/// History keeps this many verified Bundles of each environment, so that it can be rolled back.
const KEPT_PER_ENVIRONMENT: usize = 2;

#[derive(Default)]
pub(crate) struct Plan<'a> {
    /// Oldest first, so that a Bundle is superseded before its successor starts.
    pub bundles: Vec<(&'a Bundle, BundleStatus)>,
    pub new_steps: Vec<NewStep<'a>>,
    pub expired: Vec<&'a Bundle>,
    pub pipeline: PipelineStatus,
}

pub(crate) struct NewStep<'a> {
    pub bundle: &'a Bundle,
    pub environment: &'a Environment,
    pub region: &'a str,
}

struct Planner<'a> {
    pipeline: &'a Pipeline,
    graph: EnvironmentGraph<'a>,
    lineage: Lineage<'a>,
    /// Each Bundle's steps, by its name.
    steps: HashMap<String, Vec<&'a PromotionStep>>,
    now: Timestamp,
    plan: Plan<'a>,
}

pub(crate) fn plan<'a>(
    pipeline: &'a Pipeline,
    bundles: &'a [Arc<Bundle>],
    steps: &'a [Arc<PromotionStep>],
    now: Timestamp,
) -> Result<Plan<'a>, Invalid> {
    let mut planner = Planner {
        pipeline,
        graph: EnvironmentGraph::new(&pipeline.spec.environments)?,
        lineage: Lineage(bundles),
        steps: HashMap::new(),
        now,
        plan: Plan::default(),
    };
    for step in steps {
        planner
            .steps
            .entry(step.spec.bundle.clone())
            .or_default()
            .push(step);
    }
    let mut ordered = Vec::from_iter(planner.lineage.all());
    ordered.sort_by_key(|bundle| age(bundle));
    for bundle in ordered {
        let status = planner.bundle(bundle);
        planner.plan.bundles.push((bundle, status));
    }
    planner.plan.expired = planner.expired();
    let statuses = Vec::from_iter(planner.plan.bundles.iter().map(|(_, status)| status));
    planner.plan.pipeline = progress::pipeline_status(pipeline, &statuses, now);
    Ok(planner.plan)
}

#[derive(Debug, thiserror::Error)]
#[error("the Pipeline has no environment {0:?}")]
struct UnknownEnvironment(String);

/// A phase, the reason in one word, and the reason for people.
type Verdict = (BundlePhase, &'static str, String);

impl<'a> Planner<'a> {
    fn bundle(&mut self, bundle: &'a Bundle) -> BundleStatus {
        let mut status = bundle.status.clone().unwrap_or_default();
        let steps = self.steps_of(bundle);
        let (generation, now) = (bundle.metadata.generation, self.now);
        let set = |status: &mut BundleStatus, type_, holds, reason, message: &str| {
            set_condition(
                &mut status.conditions,
                &Finding {
                    type_,
                    holds,
                    reason,
                    message,
                },
                generation,
                now,
            );
        };
        let undone_by = self.lineage.all().find(|other| self.undoes(other, bundle));
        if let Some(rollback) = undone_by {
            let message = format!(
                "{} rolls it back in {}",
                rollback.name_any(),
                lineage::target(rollback)
            );
            set(&mut status, ROLLED_BACK, Some(true), ROLLED_BACK, &message);
        }
        if !is_finished(status.phase) {
            if self.lineage.is_rollback(bundle) {
                set(
                    &mut status,
                    ROLLBACK,
                    Some(true),
                    "VerifiedBefore",
                    "its artifacts were verified in its target",
                );
            }
            let (phase, reason, message) = match self.route(bundle) {
                Err(error) => (BundlePhase::Failed, "UnknownEnvironment", error.to_string()),
                Ok(route) => {
                    status.environments = route
                        .iter()
                        .map(|environment| {
                            progress::entry(
                                bundle,
                                &environment.name,
                                regions(environment).len(),
                                &steps,
                                Some(now),
                            )
                        })
                        .collect();
                    let verdict = self.verdict(bundle, &status, undone_by);
                    if verdict.0 == BundlePhase::Promoting && !self.pipeline.spec.paused {
                        self.advance(bundle, &route, &steps, &mut status.environments);
                    }
                    verdict
                }
            };
            let holds = is_finished(Some(phase)).then_some(phase == BundlePhase::Verified);
            set(&mut status, "Ready", holds, reason, &message);
            status.phase = Some(phase);
            status.observed_generation = generation;
            status.pipeline_spec_hash =
                hex::encode(&Sha256::digest(json!(self.pipeline.spec).to_string())[..8]);
        }
        if is_finished(status.phase) {
            // A step that had written its version still runs to its end.
            for entry in &mut status.environments {
                if steps.iter().any(|step| step.spec.environment == entry.name)
                    && entry.phase != StepState::Verified.as_str()
                {
                    let wanted = self
                        .environment(&entry.name)
                        .map_or(1, |environment| regions(environment).len());
                    *entry = progress::entry(bundle, &entry.name, wanted, &steps, None);
                }
            }
        }
        if !steps.is_empty() {
            status.metrics = Some(progress::metrics(bundle, &status, &steps));
        }
        status
    }

    fn verdict(
        &self,
        bundle: &Bundle,
        status: &BundleStatus,
        undone_by: Option<&Bundle>,
    ) -> Verdict {
        let entries = &status.environments;
        if let Some(failed) = entries.iter().find(|entry| progress::has_failed(entry)) {
            return (
                BundlePhase::Failed,
                "StepFailed",
                format!("{}: {}", failed.name, failed.message),
            );
        }
        if entries
            .iter()
            .all(|entry| entry.phase == StepState::Verified.as_str())
        {
            return (
                BundlePhase::Verified,
                "Verified",
                "verified in every environment".into(),
            );
        }
        let has_started = status.phase == Some(BundlePhase::Promoting);
        if self.pipeline.spec.paused {
            let phase = if has_started {
                BundlePhase::Promoting
            } else {
                BundlePhase::Available
            };
            return (phase, "Paused", "the Pipeline is paused".into());
        }
        if let Some(rollback) = undone_by {
            let is_automatic = lineage::rollback_of(rollback) == bundle.name_any();
            let phase = if is_automatic {
                BundlePhase::Failed
            } else {
                BundlePhase::Superseded
            };
            return (
                phase,
                ROLLED_BACK,
                format!("rolled back by {}", rollback.name_any()),
            );
        }
        if let Some(newer) = self
            .lineage
            .all()
            .find(|other| self.supersedes(other, bundle))
        {
            return (
                BundlePhase::Superseded,
                SUPERSEDED,
                format!("superseded by {}", newer.name_any()),
            );
        }
        if entries.iter().any(|entry| entry.phase == SUPERSEDED) {
            return (
                BundlePhase::Superseded,
                SUPERSEDED,
                "another Bundle replaced its version".into(),
            );
        }
        let cap = self
            .pipeline
            .spec
            .max_concurrent_promotions
            .filter(|cap| *cap > 0);
        if !has_started
            && !self.lineage.is_rollback(bundle)
            && cap.is_some_and(|cap| self.promoting_count() >= cap as usize)
        {
            return (
                BundlePhase::Available,
                "Queued",
                "spec.maxConcurrentPromotions is reached".into(),
            );
        }
        (BundlePhase::Promoting, "Promoting", "under way".into())
    }

    /// Counts the Bundles already planned by their new phase, and the rest by their old one.
    fn promoting_count(&self) -> usize {
        let planned = &self.plan.bundles;
        let phase =
            |bundle: &Bundle| match planned.iter().find(|(other, _)| age(other) == age(bundle)) {
                Some((_, status)) => status.phase,
                None => lineage::phase(bundle),
            };
        self.lineage
            .all()
            .filter(|bundle| phase(bundle) == Some(BundlePhase::Promoting))
            .count()
    }

    fn undoes(&self, rollback: &Bundle, bundle: &Bundle) -> bool {
        Some(lineage::reverts(rollback)) == bundle.metadata.name.as_deref()
            && self.lineage.is_rollback(rollback)
    }

    /// Whether `other` ends `bundle`. A rollback and a fix that is still on its way leave each other
    /// alone, until the fix arrives.
    fn supersedes(&self, other: &Bundle, bundle: &Bundle) -> bool {
        let competes = other.spec.type_ == bundle.spec.type_
            && !matches!(
                lineage::phase(other),
                Some(BundlePhase::Failed | BundlePhase::Superseded)
            )
            && self.route(other).is_ok();
        let (is_newer, target) = (age(other) > age(bundle), lineage::target(bundle));
        competes
            && match (
                self.lineage.is_rollback(bundle),
                self.lineage.is_rollback(other),
            ) {
                (false, false) => is_newer,
                (false, true) => false,
                (true, true) => is_newer && lineage::target(other) == target,
                (true, false) => {
                    let arrived = lineage::entry(other, target).and_then(|entry| entry.deployed_at);
                    let second_after = age(bundle).0.map(|at| at.as_second() + 1);
                    arrived.map(Timestamp::as_second) >= second_after && !self.undoes(bundle, other)
                }
            }
    }

    /// The environments that a Bundle passes through, in list order.
    fn route(&self, bundle: &Bundle) -> Result<Vec<&'a Environment>, UnknownEnvironment> {
        let target = lineage::target(bundle);
        let skips = bundle
            .spec
            .intent
            .as_ref()
            .map_or(&[][..], |intent| &intent.skip_environments);
        let mut named = skips.iter().map(String::as_str).chain([target]);
        if let Some(unknown) = named.find(|name| !name.is_empty() && !self.graph.contains(name)) {
            return Err(UnknownEnvironment(unknown.into()));
        }
        let before = if self.lineage.is_rollback(bundle) {
            Vec::new()
        } else {
            self.graph.ancestors(target)
        };
        let is_wanted =
            |name: &String| target.is_empty() || name == target || before.contains(&name.as_str());
        let all = self.pipeline.spec.environments.iter();
        Ok(all
            .filter(|environment| {
                is_wanted(&environment.name) && !skips.contains(&environment.name)
            })
            .collect())
    }

    /// Plans the steps whose turn has come.
    fn advance(
        &mut self,
        bundle: &'a Bundle,
        route: &[&'a Environment],
        steps: &[&PromotionStep],
        entries: &mut [EnvironmentStatus],
    ) {
        for (index, &environment) in route.iter().enumerate() {
            let is_open = |entry: &EnvironmentStatus| entry.phase != StepState::Verified.as_str();
            let is_missing = |region: &&str| {
                !steps.iter().any(|step| {
                    step.spec.environment == environment.name && step.spec.region == *region
                })
            };
            let missing = Vec::from_iter(regions(environment).into_iter().filter(is_missing));
            if missing.is_empty() || !is_open(&entries[index]) {
                continue;
            }
            let before = self.graph.ancestors(&environment.name);
            let upstream = entries
                .iter()
                .rfind(|entry| is_open(entry) && before.contains(&entry.name.as_str()));
            let blocker = upstream
                .map(|entry| entry.name.clone())
                .or_else(|| self.unfinished_writer(environment));
            let entry = &mut entries[index];
            if let Some(blocker) = blocker {
                entry.message = format!("waits for {blocker}");
                continue;
            }
            if entry.phase == WAITING {
                entry.phase = StepState::Pending.as_str().into();
            }
            self.plan
                .new_steps
                .extend(missing.into_iter().map(|region| NewStep {
                    bundle,
                    environment,
                    region,
                }));
        }
    }

    /// A finished Bundle whose step could still write to `environment`, and so undo a newer write.
    fn unfinished_writer(&self, environment: &Environment) -> Option<String> {
        let may_write = |step: &&PromotionStep| {
            step.spec.environment == environment.name
                && step.spec.shard == environment.shard
                && step.state() < StepState::HealthChecking
        };
        let mut finished = self
            .plan
            .bundles
            .iter()
            .filter(|(_, status)| is_finished(status.phase));
        let (bundle, _) =
            finished.find(|(bundle, _)| self.steps_of(bundle).iter().any(may_write))?;
        Some(format!("{} to stop", bundle.name_any()))
    }

    fn expired(&self) -> Vec<&'a Bundle> {
        let limit = self
            .pipeline
            .spec
            .history_limit
            .unwrap_or(DEFAULT_HISTORY_LIMIT);
        let mut needed = Vec::new();
        for Environment { name, .. } in &self.pipeline.spec.environments {
            let good = self
                .lineage
                .verified(name)
                .into_iter()
                .filter(|bundle| !self.lineage.is_rolled_back(bundle));
            needed.extend(
                good.take(KEPT_PER_ENVIRONMENT)
                    .chain(self.lineage.current(name))
                    .map(age),
            );
        }
        // Its stored status must be final too, or `needed` could not know of it yet.
        let settled = self.plan.bundles.iter().rev().filter(|(bundle, status)| {
            is_finished(status.phase)
                && bundle.status.as_ref() == Some(status)
                && self
                    .steps_of(bundle)
                    .iter()
                    .all(|step| step.state().is_final())
        });
        let old = settled
            .skip(limit.try_into().unwrap_or(0))
            .map(|(bundle, _)| *bundle);
        old.filter(|bundle| !needed.contains(&age(bundle)))
            .filter(|bundle| {
                bundle.unsent().is_empty()
                    && self
                        .steps_of(bundle)
                        .iter()
                        .all(|step| step.unsent().is_empty())
            })
            .collect()
    }

    fn steps_of(&self, bundle: &Bundle) -> Vec<&'a PromotionStep> {
        let named = self.steps.get(&bundle.name_any()).into_iter().flatten();
        named
            .copied()
            .filter(|step| is_owner(bundle, *step))
            .collect()
    }

    fn environment(&self, name: &str) -> Option<&'a Environment> {
        self.pipeline
            .spec
            .environments
            .iter()
            .find(|environment| environment.name == name)
    }
}

/// One entry for each step of the environment.
fn regions(environment: &Environment) -> Vec<&str> {
    match &environment.regions[..] {
        [] => vec![""],
        regions => regions.iter().map(String::as_str).collect(),
    }
}
