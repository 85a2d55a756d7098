//! Asks the gates that a step left to admission, once it has a workload to show them.
//!
//! A denied deploy leaves no trace on the workload, so without this it would look like a slow one.

use jiff::Timestamp;
use serde_json::Value;

use super::bake::Probe;
use super::error::Error;
use super::live;
use super::reconciler::StepReconciler;
use crate::lineage;
use tidegate_api::json::text;
use tidegate_api::kardinal::ImageRef;
use tidegate_cel::Arena;
use tidegate_policy::{self as policy, Delivery, InputSet, ObjectChanges};

impl StepReconciler<'_> {
    /// The refusal that the workloads would meet at a deferred gate, if they were given the `wanted` images.
    pub(super) async fn foresee_refusal(
        &self,
        wanted: &[ImageRef],
        workloads: &[Value],
    ) -> Result<Option<Probe>, Error> {
        let mut deferred = self.status.gate_results.clone();
        deferred.retain(lineage::is_deferred);
        let updates = workloads
            .iter()
            .map(|old| (live::with_images(old, wanted), old.clone()));
        let writes = Vec::from_iter(updates.filter(|(new, old)| new != old));
        let Some((first, _)) = writes.first().filter(|_| !deferred.is_empty()) else {
            return Ok(None);
        };
        let delivery = Delivery {
            namespace: text(&first["metadata"]["namespace"]).into(),
            objects: Some(ObjectChanges {
                writes,
                ..ObjectChanges::default()
            }),
            ..Delivery::default()
        };
        let snapshot = self.context.snapshots.ready().await;
        let closed_gates = move || {
            let arena = Arena::new();
            let set = delivery.change_set(&arena).ok()?;
            let decision = policy::decide(&set, &snapshot, Timestamp::now());
            // Who will apply the change is not known.
            let denials = decision.results.iter().filter(|result| {
                let gate = &result.gate;
                result.denies()
                    && !gate.inputs().contains(InputSet::USER)
                    && (deferred.iter()).any(|own| {
                        own.gate_name == gate.name && own.gate_namespace == gate.namespace
                    })
            });
            // A gate's message may quote a workload that the Pipeline's team cannot read.
            let mut names = Vec::from_iter(denials.map(|result| result.gate.name.as_str()));
            names.dedup();
            (!names.is_empty()).then(|| names.join(", "))
        };
        let closed = tokio::task::spawn_blocking(closed_gates).await?;
        Ok(closed.map(|gates| Probe::Refused(format!("{gates} would deny the new version"))))
    }
}
