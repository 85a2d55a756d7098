//! Shows on each PolicyGate whether it is valid and, where no release is needed to tell, whether it
//! is open and until when. Admission never reads this status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Resource, ResourceExt};

use crate::status::{self, Finding};
use crate::{Action, Context, watch};
use tidegate_api as api;
use tidegate_api::kardinal::{self, PolicyGate, PolicyGateStatus};
use tidegate_policy::{Fact, FactKind, GateState, Snapshot, gate_state};
use tidegate_runtime::facts::SnapshotStore;

/// However often facts change, gates that read them are looked at no more often than this.
const FACT_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CONCURRENT_EVALUATIONS: u16 = 4;

pub async fn run(context: Arc<Context>) {
    let controller = watch::controller(&context.client, watch::any_change);
    let readers = gates_reading_facts(context.snapshots.clone(), controller.store());
    let controller = controller
        .reconcile_on(readers)
        .concurrency(CONCURRENT_EVALUATIONS);
    crate::drive("gate", controller, context, reconcile).await;
}

/// The gates that read metrics, checks or windows, each time that the facts change.
fn gates_reading_facts(
    snapshots: SnapshotStore,
    gates: Store<PolicyGate>,
) -> impl Stream<Item = ObjectRef<PolicyGate>> {
    let snapshots = stream::unfold(snapshots, async |mut snapshots| {
        tokio::time::sleep(FACT_CHECK_INTERVAL).await;
        snapshots.changed().await;
        Some((snapshots.ready().await, snapshots))
    });
    snapshots.flat_map(move |snapshot| {
        let mut readers = gates.state();
        readers.retain(|object| {
            let gate = snapshot.gate(&object.namespace().unwrap_or_default(), &object.name_any());
            gate.is_some_and(|gate| {
                gate.reads(|root, _| matches!(root, "metrics" | "checks" | "changewindow"))
            })
        });
        stream::iter(readers).map(|object| ObjectRef::from_obj(&*object))
    })
}

async fn reconcile(gate: Arc<PolicyGate>, context: Arc<Context>) -> anyhow::Result<Action> {
    let (snapshot, now, object) = (context.snapshots.ready().await, crate::now(), gate.clone());
    let state = tokio::task::spawn_blocking(move || evaluate(&object, &snapshot, now)).await??;
    let (status, event_reason) = plan(&gate, &state, now);
    status::write(&context.client, &*gate, &status).await?;
    let about = gate.object_ref(&());
    match event_reason {
        Some(reason @ "Invalid") => context.events.warning(&about, reason, &status.reason).await,
        Some(reason) => context.events.normal(&about, reason, &status.reason).await,
        None => {}
    }
    let change = state.until.map(crate::until);
    let next = change.into_iter().chain(gate.spec.recheck_interval()).min();
    Ok(next.map_or_else(Action::await_change, crate::requeue))
}

/// Evaluates this version of the gate, which the shared snapshot may not have yet.
fn evaluate(object: &PolicyGate, facts: &Snapshot, now: Timestamp) -> anyhow::Result<GateState> {
    let (json, mut snapshot) = (serde_json::to_value(object)?, facts.clone());
    snapshot.insert(Fact::new(FactKind::Gate, &json, facts.settings())?);
    let gate = snapshot.gate(&object.namespace().unwrap_or_default(), &object.name_any());
    let mut state = gate_state(gate.context("the gate cannot be read")?, &snapshot, now);
    // A GitOps tool hides the warnings that were given when the gate was applied.
    if let Some(Ok(warnings)) = api::check_stored(kardinal::GROUP, "PolicyGate", &json) {
        state.warnings.extend(warnings);
    }
    Ok(state)
}

/// The new status, and the reason for an Event if the gate broke, opened or closed.
fn plan(
    gate: &PolicyGate,
    state: &GateState,
    now: Timestamp,
) -> (PolicyGateStatus, Option<&'static str>) {
    let (reason, message) = match (&state.invalid, state.open) {
        (Some(error), _) => ("Invalid", error.as_str()),
        (None, Some(true)) => ("Open", "open"),
        (None, Some(false)) => ("Closed", state.message.as_str()),
        (None, None) => ("DependsOnRelease", "judged for each release"),
    };
    let warnings = state.warnings.join("; ");
    let is_valid = state.invalid.is_none();
    let valid = Finding {
        type_: "Valid",
        holds: Some(is_valid && !state.has_no_effect),
        reason: match (is_valid, warnings.is_empty()) {
            (false, _) => "Invalid",
            _ if state.has_no_effect => kardinal::NO_EFFECT,
            (true, false) => "ValidWithWarnings",
            (true, true) => "Valid",
        },
        message: state.invalid.as_deref().unwrap_or(&warnings),
    };
    // A gate that cannot be evaluated fails wherever it applies.
    let open = if is_valid { state.open } else { Some(false) };
    let opened = Finding {
        type_: "Open",
        holds: open,
        reason,
        message,
    };

    let old = gate.status.clone().unwrap_or_default();
    let generation = gate.metadata.generation;
    let mut conditions = old.conditions.clone();
    status::set_condition(&mut conditions, &valid, generation, now);
    let is_new = status::set_condition(&mut conditions, &opened, generation, now);
    let parts = [message, &warnings]
        .into_iter()
        .filter(|part| !part.is_empty());
    let mut status = PolicyGateStatus {
        valid: valid.holds,
        holds_at: state.checkpoints.clone(),
        open,
        until: state.until,
        ready: open,
        reason: parts.collect::<Vec<_>>().join("; "),
        last_evaluated_at: old.last_evaluated_at,
        observed_generation: generation,
        conditions,
    };
    if status != old {
        status.last_evaluated_at = Some(now);
    }
    let needs_event = is_new && (!is_valid || old.valid.is_some());
    (status, needs_event.then_some(reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_state_changes_the_status() {
        let spec = serde_json::from_value(serde_json::json!({"expression": "true"}));
        let mut gate = PolicyGate::new("freeze", spec.unwrap());
        let mut look = |open, second| {
            let state = GateState {
                open,
                ..GateState::default()
            };
            let (status, event_reason) =
                plan(&gate, &state, Timestamp::from_second(second).unwrap());
            let changed = gate.status.replace(status.clone()).as_ref() != Some(&status);
            (
                changed,
                status.last_evaluated_at.unwrap().as_second(),
                event_reason,
            )
        };
        assert_eq!(look(Some(true), 1), (true, 1, None));
        assert_eq!(look(Some(true), 2), (false, 1, None));
        assert_eq!(look(Some(false), 3), (true, 3, Some("Closed")));
    }
}
