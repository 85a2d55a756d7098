//! Asks the gates whether a step may go ahead.

use jiff::Timestamp;
use serde_json::json;

use super::error::Error;
use super::reconciler::StepReconciler;
use super::target::StepTarget;
use crate::lineage::{self, Lineage, ROLLBACK};
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, GateResult};
use tidegate_api::tidegate::record::Entry;
use tidegate_cel::{Arena, Value};
use tidegate_controller as controller;
use tidegate_policy::{
    self as policy, ChangeSet, Decision, Fact, FactKind, Hold, InputSet, Outcome, Snapshot, Target,
};

/// As at admission, a rollback passes closed gates if it goes back no further than this.
const ROLLBACK_DEPTH: usize = 3;

impl StepReconciler<'_> {
    /// Asks the gates, records their results in the status, and returns what the step waits for.
    pub(super) async fn evaluate_gates(&mut self) -> Result<Option<Hold>, Error> {
        let mut snapshot = Snapshot::clone(&*self.context.snapshots.confirmed().await);
        // The snapshot has its own watch, which may not have shown this Pipeline's labels yet.
        if let Ok(pipeline) = Fact::new(
            FactKind::Pipeline,
            &json!(self.pipeline),
            &self.context.settings,
        ) {
            snapshot.insert(pipeline);
        }
        let (bundle, is_rollback) = self.bundle_for_gates();
        let targets = self.targets().await?;
        let environment = self.environment.name.clone();
        let decide_all = move || {
            let decide = |target| decide(&bundle, is_rollback, &environment, target, &snapshot);
            // The first target that is held speaks for all, or else the first.
            targets
                .iter()
                .map(decide)
                .min_by_key(|(decision, _)| decision.allowed())
        };
        let decision = tokio::task::spawn_blocking(decide_all).await?;
        let (decision, entry) = decision.ok_or_else(|| Error::NotFound("target".into()))?;
        if let Some(staleness) = decision.stale {
            return Err(Error::StaleFacts(staleness));
        }
        self.status.gate_results = record(&decision, &self.status.gate_results);
        let mut hold = decision.hold();
        self.context
            .record
            .report_requests(decision.requests.clone());
        let uid = self.bundle.metadata.uid.as_deref().unwrap_or_default();
        let denial = |hold| policy::record::denied(entry, uid, hold, Timestamp::now());
        if let Some(denial) = hold.as_ref().and_then(denial) {
            self.context.record.report_held(denial);
        }
        // A gate may fail for what an Application or another cluster shows, and no watch follows those.
        let has_error = (decision.results.iter())
            .any(|result| result.denies() && result.outcome == Outcome::Error);
        if let Some(hold) = hold.as_mut().filter(|_| has_error) {
            hold.poll();
        }
        Ok(hold)
    }

    /// The Bundle to judge, and whether it is a rollback that closed gates let pass. A rollback
    /// takes the record of the Bundle that it restores, since it passes through no upstream itself.
    fn bundle_for_gates(&self) -> (Bundle, bool) {
        let mut bundle = self.bundle.clone();
        if !lineage::has_condition(&bundle, ROLLBACK) {
            return (bundle, false);
        }
        let (siblings, name) = (self.siblings(), &self.environment.name);
        let lineage = Lineage(&siblings);
        let copies = lineage
            .verified(name)
            .into_iter()
            .filter(|bundle| lineage::same_artifacts(&bundle.spec, &self.bundle.spec));
        let upstream = copies
            .flat_map(lineage::entries)
            .filter(|entry| entry.name != *name)
            .cloned();
        bundle
            .status
            .get_or_insert_default()
            .environments
            .extend(upstream);
        let spec = &self.bundle.spec;
        let is_recent = (lineage.depth(name, spec)).is_some_and(|depth| depth < ROLLBACK_DEPTH);
        (bundle, is_recent && !lineage.was_undone_in(name, spec))
    }
}

/// Also gives the step's description for the record.
fn decide(
    bundle: &Bundle,
    is_rollback: bool,
    environment: &str,
    step_target: &StepTarget,
    snapshot: &Snapshot,
) -> (Decision, Entry) {
    let namespace = step_target.namespace.as_str();
    let home = bundle.metadata.namespace.as_deref().unwrap_or_default();
    let target = Target {
        environment: Some(environment),
        namespace,
        remote_home: step_target.is_remote.then_some(home),
        namespaces: step_target.remote_namespace.as_slice(),
    };
    let (arena, bundle) = (Arena::new(), json!(bundle));
    let mut set = ChangeSet::promotion(Value::from_json(&bundle, &arena), target);
    set.restores_earlier_set = is_rollback;
    // A Namespace that does not exist yet has no labels to read.
    let exists = if step_target.is_remote {
        step_target.remote_namespace.is_some()
    } else {
        snapshot.namespace_names().any(|name| name == namespace)
    };
    set.known.set(InputSet::NAMESPACE, exists);
    let mut decision = tidegate_runtime::facts::decide_with_images(&set, snapshot);
    if let Some(note) = &step_target.note {
        for result in &mut decision.results {
            if result.outcome == Outcome::Error && !set.known.contains(result.gate.inputs()) {
                result.message = format!("{} ({note})", result.message);
            }
        }
    }
    let entry = policy::record::delivery(&set, &decision, snapshot, Timestamp::now());
    (decision, entry)
}

/// The results for the status. Each keeps its time until it changes, so that an idle step writes nothing.
fn record(decision: &Decision, before: &[GateResult]) -> Vec<GateResult> {
    let results = decision.results.iter().map(|result| GateResult {
        gate_name: result.gate.name.clone(),
        gate_namespace: result.gate.namespace.clone(),
        result: text(&json!(result.outcome)).into(),
        reason: result.warning().unwrap_or_else(|| result.message.clone()),
        evaluated_at: None,
    });
    let dated = results.map(|new| {
        let same = before.iter().find(|old| {
            GateResult {
                evaluated_at: None,
                ..(*old).clone()
            } == new
        });
        same.cloned().unwrap_or(GateResult {
            evaluated_at: Some(controller::now()),
            ..new
        })
    });
    dated.collect()
}
