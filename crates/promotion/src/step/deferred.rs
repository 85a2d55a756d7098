//! Asks what admission will say of the workloads that a step is waiting for.
//!
//! A denied deploy leaves no trace on the workload, so without this it would look like a slow one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::Error;
use super::reconciler::StepReconciler;
use super::{live, workloads};
use crate::lineage;
use tidegate_api::json::text;
use tidegate_api::kardinal::UpdateStrategy;
use tidegate_cel::Arena;
use tidegate_offline::with_defaults;
use tidegate_policy::{Delivery, InputSet, ObjectChanges};
use tidegate_runtime::facts::decide_with_images;

/// What the rules, and the gates that a step left to admission, will say. It holds only their names,
/// since a message may quote a workload that the Pipeline's team cannot read.
#[derive(Default)]
pub(super) enum Forecast {
    #[default]
    Open,
    /// These read the sender, or manifests that the step cannot build.
    Unknown(String),
    Denied(String),
}

impl StepReconciler<'_> {
    pub(super) async fn forecast(&self) -> Result<Forecast, Error> {
        let snapshot = self.context.snapshots.ready().await;
        let mut deferred = self.status.gate_results.clone();
        deferred.retain(lineage::is_deferred);
        if deferred.is_empty() && !snapshot.gates().any(|gate| gate.is_rule()) {
            return Ok(Forecast::Open);
        }
        let mut targets = self.targets().await?;
        targets.retain(|target| !target.is_remote);
        if targets.is_empty() {
            return Ok(Forecast::Open);
        }
        let namespaces = targets.into_iter().map(|target| target.namespace);
        let namespaces = BTreeSet::from_iter(namespaces.filter(|name| !name.is_empty()));
        let Some(writes) = self.awaited_writes(&namespaces).await? else {
            return Ok(match deferred.is_empty() {
                true => Forecast::Open,
                false => Forecast::Unknown(listed(deferred.iter().map(|gate| &*gate.gate_name))),
            });
        };
        let Some((first, _)) = writes.first() else {
            return Ok(Forecast::Open);
        };
        let delivery = Delivery {
            namespace: text(&first["metadata"]["namespace"]).into(),
            objects: Some(ObjectChanges {
                writes,
                ..ObjectChanges::default()
            }),
            ..Delivery::default()
        };
        let decide = move || {
            let arena = Arena::new();
            let set = delivery.change_set(&arena).ok()?;
            let decision = decide_with_images(&set, &snapshot);
            let closed = decision.results.iter().filter(|result| result.denies());
            let closed = closed.map(|result| &result.gate).filter(|gate| {
                gate.is_rule()
                    || (deferred.iter()).any(|own| {
                        own.gate_name == gate.name && own.gate_namespace == gate.namespace
                    })
            });
            let (unknown, denied): (Vec<_>, Vec<_>) =
                closed.partition(|gate| gate.inputs().contains(InputSet::USER));
            let [unknown, denied] = [unknown, denied].map(|gates| {
                Some(listed(gates.iter().map(|gate| &*gate.name))).filter(|names| !names.is_empty())
            });
            denied
                .map(Forecast::Denied)
                .or(unknown.map(Forecast::Unknown))
        };
        Ok(tokio::task::spawn_blocking(decide)
            .await?
            .unwrap_or_default())
    }

    /// The workloads in `namespaces` that lack the new version: each as it will be, and as it is or
    /// else null. `None` if there are none to be seen and the files do not show them either.
    async fn awaited_writes(
        &self,
        namespaces: &BTreeSet<String>,
    ) -> Result<Option<Vec<(Value, Value)>>, Error> {
        let Some(default) = namespaces.first() else {
            return Ok(None);
        };
        let running = workloads::list(&self.context.client, namespaces).await?;
        let mut described = Vec::new();
        if self.strategy() == UpdateStrategy::Kustomize {
            let repository = self.repository().await?;
            described = self
                .try_render(&repository, &self.head(&repository).await?)
                .await?;
            described.retain(|object| workloads::KINDS.iter().any(|kind| object["kind"] == kind.2));
        }
        if described.is_empty() {
            let wanted = self.wanted_images(&live::images(&running)).await?;
            let users = live::users(&wanted, &running).into_iter();
            let updates = users.map(|old| (live::with_images(&old, &wanted), old));
            let writes = Vec::from_iter(updates.filter(|(new, old)| new != old));
            return Ok((!writes.is_empty()).then_some(writes));
        }
        let writes = described.into_iter().filter_map(|mut new| {
            let metadata = new.get_mut("metadata")?.as_object_mut()?;
            let home = text(
                metadata
                    .entry("namespace")
                    .or_insert(default.as_str().into()),
            )
            .to_owned();
            let mut neighbours = running
                .iter()
                .filter(|old| old["metadata"]["namespace"] == home);
            let old = neighbours.find(|old| {
                old["kind"] == new["kind"] && old["metadata"]["name"] == new["metadata"]["name"]
            });
            let is_applied = old.is_some_and(|old| {
                workloads::has_template(old, &new, None)
                    && live::contains_spec(&old["spec"]["jobTemplate"], &new["spec"]["jobTemplate"])
            });
            (namespaces.contains(&home) && !is_applied)
                .then(|| (with_defaults(new), old.cloned().unwrap_or_default()))
        });
        Ok(Some(writes.collect()))
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(", ")
}
