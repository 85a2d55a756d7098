//! Asks the gates whether a step may go ahead.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use super::{Fault, Run};
use crate::lineage::{self, Lineage, ROLLBACK};
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, GateResult, Rollbacks};
use tidegate_api::keys;
use tidegate_clients::cluster::Objects;
use tidegate_controller::frame;
use tidegate_delivery::engine::Hold;
use tidegate_policy::{
    self as policy, Decision, Excuse, Fact, FactKind, Outcome, Snapshot, Target,
};

/// As at admission, a rollback passes closed gates if it goes back no further than this.
const ROLLBACK_DEPTH: usize = 3;

impl Run<'_> {
    /// Also records what each gate said.
    pub(super) async fn hear_gates(&mut self) -> Result<Option<Hold>, Fault> {
        let mut snapshot = Snapshot::clone(&*self.context.feed.ready().await);
        let now = Timestamp::now();
        if let Some(cause) = snapshot.staleness(now) {
            return Err(Fault::Passing(cause));
        }
        // The feed has its own watch, which may not have shown this Pipeline's labels yet.
        if let Ok(pipeline) = Fact::new(
            FactKind::Pipeline,
            &json!(self.pipeline),
            &self.context.settings,
        ) {
            snapshot.insert(pipeline);
        }
        let (bundle, is_excused) = self.as_judged();
        let (target, environments) = self.destination().await?;
        let decide = move || {
            let each = environments
                .iter()
                .map(|name| policy::decide_step(&json!(bundle), name, target, &snapshot, now));
            each.collect::<Result<Vec<_>, _>>()
                .map(|all| combine(all, is_excused))
        };
        let decision = tokio::task::spawn_blocking(decide)
            .await
            .map_err(anyhow::Error::from)?
            .map_err(anyhow::Error::from)?;
        self.status.gate_results = record(&decision, &self.status.gate_results);
        Ok(Hold::of(&decision, now))
    }

    /// The Bundle to judge, and whether it is a rollback that closed gates let pass. A rollback
    /// takes the record of the Bundle that it restores, since it passes through no upstream itself.
    fn as_judged(&self) -> (Bundle, bool) {
        let mut bundle = self.bundle.clone();
        if !lineage::has_condition(&bundle, ROLLBACK) {
            return (bundle, false);
        }
        let (siblings, name) = (self.siblings(), &self.environment.name);
        let lineage = Lineage(&siblings);
        let copies = lineage
            .verified(name)
            .into_iter()
            .filter(|it| lineage::same_artifacts(&it.spec, &self.bundle.spec));
        let upstream = copies
            .flat_map(lineage::entries)
            .filter(|it| it.name != *name)
            .cloned();
        bundle
            .status
            .get_or_insert_default()
            .environments
            .extend(upstream);
        (
            bundle,
            lineage
                .depth(name, &self.bundle.spec)
                .is_some_and(|it| it < ROLLBACK_DEPTH),
        )
    }

    /// Another cluster's Namespace names an environment of its own, whose gates hold as well.
    async fn destination(&self) -> Result<(Target, Vec<String>), Fault> {
        let mut environments = vec![self.environment.name.clone()];
        let Some(remote) = self.remote().await? else {
            return Ok((Target::Local, environments));
        };
        if let Some(name) = self.workload_namespace()? {
            let namespace = Objects::of::<Namespace>(&remote, "")
                .get(&name)
                .await?
                .unwrap_or_default();
            let labelled = namespace["metadata"]["labels"][keys::ENVIRONMENT].as_str();
            environments.push(
                labelled
                    .or(self.context.settings.default_environment.as_deref())
                    .unwrap_or(&name)
                    .into(),
            );
            environments.dedup();
        }
        Ok((Target::Remote, environments))
    }
}

fn combine(decisions: Vec<Decision>, is_excused: bool) -> Decision {
    let opens_at = decisions.iter().filter_map(|it| it.opens_at).max();
    let mut results = Vec::from_iter(decisions.into_iter().flat_map(|it| it.results));
    for result in results
        .iter_mut()
        .filter(|it| is_excused && it.failed() && it.gate.spec.rollbacks == Rollbacks::Allow)
    {
        (result.outcome, result.excuse) = (Outcome::Pass, Some(Excuse::Rollback));
    }
    Decision {
        results,
        opens_at,
        ..Decision::default()
    }
}

/// A verdict keeps its time until it changes, so that an idle step writes nothing.
fn record(decision: &Decision, before: &[GateResult]) -> Vec<GateResult> {
    let results = decision.results.iter().map(|it| GateResult {
        gate_name: it.gate.name.clone(),
        gate_namespace: it.gate.namespace.clone(),
        result: text(&json!(it.outcome)).into(),
        reason: it.warning().unwrap_or_else(|| it.message.clone()),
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
            evaluated_at: Some(frame::now()),
            ..new
        })
    });
    dated.collect()
}
