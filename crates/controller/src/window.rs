//! Keeps each ChangeWindow's status in step with the clock. Admission never reads this status.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;

use crate::status::{self, Finding};
use crate::{Action, Context, watch};
use tidegate_api::kardinal::{ChangeWindow, ChangeWindowStatus};
use tidegate_policy::window_state;

/// Timers do not follow changes to the wall clock, so a long wait is taken in steps.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub async fn run(context: Arc<Context>) {
    let controller = watch::controller(&context.client, watch::any_change);
    crate::drive("window", controller, context, reconcile).await;
}

async fn reconcile(window: Arc<ChangeWindow>, context: Arc<Context>) -> anyhow::Result<Action> {
    let (status, event_reason) = plan(&window, crate::now());
    status::write(&context.client, &*window, &status).await?;
    if let Some(reason) = event_reason {
        context
            .events
            .normal(&window.object_ref(&()), reason, &status.reason)
            .await;
    }
    let wait = status.until.map(|at| crate::until(at).min(LONGEST_WAIT));
    Ok(wait.map_or_else(Action::await_change, crate::requeue))
}

/// The new status, and its reason if that has changed.
fn plan(window: &ChangeWindow, now: Timestamp) -> (ChangeWindowStatus, Option<&'static str>) {
    let state = window
        .spec
        .window()
        .map(|window| window_state(&window, now));
    let (active, until, reason, message) = match state {
        Ok(state) if state.active => (Some(true), state.until, "Blocking", "blocks changes".into()),
        Ok(state) => (
            Some(false),
            state.until,
            "Allowing",
            "allows changes".into(),
        ),
        Err(error) => (None, None, "Invalid", error.to_string()),
    };
    let message = until
        .map(|at| format!("{message} until {at}"))
        .unwrap_or(message);
    let finding = Finding {
        type_: "Active",
        holds: active,
        reason,
        message: &message,
    };
    let generation = window.metadata.generation;
    let mut conditions = window.status.clone().unwrap_or_default().conditions;
    let needs_event = status::set_condition(&mut conditions, &finding, generation, now);
    let status = ChangeWindowStatus {
        active,
        until,
        reason: message,
        observed_generation: generation,
        conditions,
    };
    (status, needs_event.then_some(reason))
}
