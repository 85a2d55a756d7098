//! What a rule on Pods reads of a workload.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tidegate_cel::{Arena, Value};

use super::{BYTES_A_UNIT, Context, Read};
use crate::gate::Gate;
use crate::input::Input;
use crate::pod_view;

impl<'a> Context<'a> {
    /// What `gate` sees of `input`.
    pub(crate) fn of_gate(
        input: &'a Input<'a>,
        gate: &'a Gate,
        zone: &'a TimeZone,
        at: Timestamp,
    ) -> Self {
        Self {
            gate: Some(gate),
            is_pod_view: input.is_seen_as_pod_by(gate),
            ..Self::new(input, &gate.namespace, zone, at)
        }
    }

    /// A variable, or a field of `release`, that differs when the template is seen as a Pod.
    pub(super) fn as_pod(&self, name: &str, arena: &'a Arena) -> Read<'a> {
        let request = &self.input.release.request;
        let Some(workload) = self.input.release.workload else {
            return Ok(None);
        };
        let shared =
            (self.input.shared_pod).filter(|_| matches!(name, "object" | "podSpec" | "containers"));
        if let Some(shared) = shared {
            self.reads
                .borrow_mut()
                .charge(shared.bytes / BYTES_A_UNIT)?;
        }
        let pod = || {
            shared.map_or_else(
                || pod_view::pod(workload.kind, request.object, arena),
                |shared| shared.pod,
            )
        };
        let spec = || {
            shared.map_or_else(
                || pod_view::spec(workload.pod_spec(), arena),
                |shared| shared.pod.get("spec"),
            )
        };
        let is_new = self.gate.is_some_and(Gate::sees_new_pods);
        Ok(Some(match name {
            "oldObject" if is_new => Value::Null,
            "object" => pod(),
            "oldObject" => pod_view::pod(workload.kind, request.old, arena),
            "request" => pod_view::request(workload.kind, request, is_new, arena),
            "kind" => Value::Str("Pod"),
            "podSpec" => spec(),
            "containers" => {
                let spec = spec();
                let lists = ["containers", "initContainers"].map(|list| spec.get(list).items());
                Value::list(arena, lists.into_iter().flatten().copied())
            }
            _ => return Ok(None),
        }))
    }
}
