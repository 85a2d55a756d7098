//! A Bundle on its way: whether it may skip an environment, and whether it may enter one.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::case::Case;
use super::decide::{Effort, TooCostly, excuse, hear, subject};
use super::gate::{Environments, Role};
use super::judge::Judge;
use super::{Decision, Excuse, Gate, GateResult, Outcome, Scope, Snapshot, forecast};
use crate::release::{Release, Request};
use tidegate_api::kardinal::{Mode, Rollbacks};
use tidegate_cel::{Arena, Value};

/// Where a promotion step's workloads will be written.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// Admission will see them, so the gates that read them are left to it.
    Local,
    /// Admission will not see them, so the gates that read them fail.
    Remote,
}

/// Whether the stored `bundle` may be promoted to `environment` now.
pub fn decide_step(
    bundle: &Json,
    environment: &str,
    target: Target,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Result<Decision, TooCostly> {
    let arena = Arena::new();
    let object = Value::from_json(bundle, &arena);
    let text = |field| object.at(&["metadata", field]).as_str().unwrap_or_default();
    let mut release = Release::new(Request {
        group: tidegate_api::kardinal::GROUP,
        kind: "Bundle",
        namespace: text("namespace"),
        name: text("name"),
        object,
        ..Request::default()
    });
    release.environment = Some(environment);
    let case = Case::new(release, snapshot, now);
    let mut judge = Judge::new(Effort::Full);
    let mut decision = Decision {
        results: step(&mut judge, &case, target)?,
        ..Decision::default()
    };
    if !decision.allowed() {
        decision.subject = format!("{} in {environment}", subject(&case));
        if !decision
            .results
            .iter()
            .any(|it| it.denies() && it.gate.reads_workload())
        {
            decision.opens_at = forecast::opens_at(&mut judge, &case, &decision.results)?;
        }
    }
    Ok(decision)
}

/// The results that only a Bundle's creation has.
pub fn creation(judge: &mut Judge, case: &Case) -> Result<Vec<GateResult>, TooCostly> {
    let intent = case.bundle().and_then(|it| it.spec.intent.as_ref());
    let skips = intent.map_or(&[][..], |it| &it.skip_environments);
    let target = intent.map_or("", |it| &it.target_environment);
    let mut results = Vec::new();
    for environment in skips {
        results.extend(skip(judge, &case.bound_for(environment))?);
    }
    let mut route = match case.pipeline() {
        Some(pipeline) => pipeline.route(target),
        None => vec![case.release.environment.unwrap_or(target)],
    };
    route.retain(|name| !name.is_empty() && !skips.iter().any(|it| it == name));
    let provenance = case.bundle().and_then(|it| it.spec.provenance.as_ref());
    let claims_rollback = provenance.is_some_and(|it| !it.rollback_of.is_empty());
    judge.advisory = true;
    for environment in route {
        for mut result in step(judge, &case.bound_for(environment), Target::Local)? {
            // Whether a rollback is a true one, and so passes, is for its step to say.
            if claims_rollback && result.gate.spec.rollbacks == Rollbacks::Allow {
                continue;
            }
            if result.failed() && result.mode == Mode::Enforce {
                result.excuse = Some(Excuse::Waits(environment.to_owned()));
            }
            results.push(result);
        }
    }
    judge.advisory = false;
    Ok(results)
}

/// Skipping is free unless an org gate guards the environment. Then an org
/// skip-permission gate must allow it.
fn skip(judge: &mut Judge, case: &Case) -> Result<Vec<GateResult>, TooCostly> {
    let org_gates = |role| {
        case.gates()
            .filter(move |it| it.scope == Scope::Org && it.role == role)
    };
    let Some(guard) = org_gates(Role::Release).min_by_key(|it| std::cmp::Reverse(it.mode)) else {
        return Ok(Vec::new());
    };
    let refusal = format!("skipping {} is not permitted", case.environment);
    let mut refusals = Vec::new();
    for gate in org_gates(Role::SkipPermission).filter(|it| it.spec.skip_permission != Some(false))
    {
        let result = hear(judge, case, gate)?;
        if !result.failed() {
            return Ok(vec![result]);
        }
        refusals.push(GateResult {
            mode: guard.mode,
            message: format!("{refusal}: {}", result.message),
            ..result
        });
    }
    if refusals.is_empty() {
        refusals.push(GateResult {
            outcome: Outcome::Fail,
            message: format!(
                "{refusal}: this gate applies there, and no org gate grants skip permission"
            ),
            ..GateResult::pass(guard)
        });
    }
    Ok(refusals)
}

fn step(judge: &mut Judge, case: &Case, target: Target) -> Result<Vec<GateResult>, TooCostly> {
    let mut results = Vec::new();
    for gate in step_gates(case) {
        judge.may_compile(&gate)?;
        let result = match target {
            _ if !gate.reads_workload() => hear(judge, case, &gate)?,
            Target::Local => continue,
            Target::Remote => GateResult {
                outcome: Outcome::Error,
                message: "error: the gate reads the workload, which a remote target does not show"
                    .into(),
                ..GateResult::pass(&gate)
            },
        };
        results.push(excuse(judge, case, result)?);
    }
    Ok(results)
}

/// The environment's release gates, then those that the Pipeline adds. A gate that
/// it names holds everywhere unless it lists environments, and fails if it is missing.
fn step_gates(case: &Case) -> Vec<Arc<Gate>> {
    let mut gates: Vec<_> = case.gates().cloned().collect();
    let snapshot = case.snapshot;
    if let Some(pipeline) = case.pipeline() {
        let sets = pipeline
            .policy_namespaces
            .iter()
            .flat_map(|it| snapshot.gate_sets(it));
        let borrowed = sets
            .flat_map(|set| set.candidates(case.environment, ""))
            .cloned();
        let named = pipeline.policy_gates.iter().filter_map(|it| {
            let own = case.release.request.namespace;
            let namespace = if it.namespace.is_empty() {
                own
            } else {
                &it.namespace
            };
            let Some(gate) = snapshot.gate(namespace, &it.name) else {
                return Gate::missing(namespace, &it.name, snapshot.settings()).map(Arc::new);
            };
            match &gate.environments {
                Environments::Listed(names) if !names.is_empty() => {
                    names.iter().any(|it| it == case.environment)
                }
                _ => true,
            }
            .then(|| gate.clone())
        });
        for gate in borrowed.chain(named).filter(|it| case.is_selected_by(it)) {
            if !gates.iter().any(|it| Arc::ptr_eq(it, &gate)) {
                gates.push(gate);
            }
        }
    }
    gates.retain(|gate| gate.role == Role::Release);
    gates
}
