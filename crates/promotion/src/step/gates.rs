//! Asks the gates whether a step may go ahead.

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use serde_json::json;

use super::{Fault, Run};
use crate::lineage::{self, Lineage, ROLLBACK};
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, GateResult};
use tidegate_cel::{Arena, Value};
use tidegate_clients::cluster::Objects;
use tidegate_controller::frame;
use tidegate_policy::{
    self as policy, ChangeSet, Decision, Fact, FactKind, Hold, Namespace, Snapshot, Target,
};

/// As at admission, a rollback passes closed gates if it goes back no further than this.
const ROLLBACK_DEPTH: usize = 3;

impl Run<'_> {
    /// Also records what each gate said.
    pub(super) async fn hear_gates(&mut self) -> Result<Option<Hold>, Fault> {
        let mut snapshot = Snapshot::clone(&*self.context.snapshots.ready().await);
        // The feed has its own watch, which may not have shown this Pipeline's labels yet.
        if let Ok(pipeline) = Fact::new(
            FactKind::Pipeline,
            &json!(self.pipeline),
            &self.context.settings,
        ) {
            snapshot.insert(pipeline);
        }
        let (bundle, is_rollback) = self.as_judged();
        let destination = self.destination().await?;
        let (environment, home) = (self.environment.name.clone(), self.namespace.to_owned());
        let decide = move || {
            let target = Target {
                environment: Some(&environment),
                namespace: &destination.namespace,
                remote_home: destination.is_remote.then_some(&home),
                namespaces: destination.remote_namespace.as_slice(),
            };
            let (arena, bundle) = (Arena::new(), json!(bundle));
            let mut set = ChangeSet::promotion(Value::from_json(&bundle, &arena), target);
            set.restores_earlier_set = is_rollback;
            policy::decide(&set, &snapshot, Timestamp::now())
        };
        let decision = tokio::task::spawn_blocking(decide)
            .await
            .map_err(anyhow::Error::from)?;
        if let Some(staleness) = decision.stale {
            return Err(Fault::Passing(staleness.to_string()));
        }
        self.status.gate_results = record(&decision, &self.status.gate_results);
        Ok(decision.hold())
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

    async fn destination(&self) -> Result<Destination, Fault> {
        let namespace = self.workload_namespace()?.unwrap_or_default();
        let remote = self.remote().await?;
        let mut remote_namespace = None;
        if let Some(client) = remote.as_ref().filter(|_| !namespace.is_empty()) {
            let object = Objects::of::<v1::Namespace>(client, "")
                .get(&namespace)
                .await?;
            remote_namespace = object.as_ref().map(Namespace::new);
        }
        Ok(Destination {
            namespace,
            is_remote: remote.is_some(),
            remote_namespace,
        })
    }
}

/// Where a step's workloads will run.
struct Destination {
    /// Empty if it is not known.
    namespace: String,
    is_remote: bool,
    remote_namespace: Option<Namespace>,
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
