//! What a reconcile asks the queue to do next.

use std::time::Duration;

/// When to reconcile an object again. A change to it always brings that forward.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub(crate) requeue_after: Option<Duration>,
}

impl Action {
    pub const fn requeue(after: Duration) -> Self {
        Self {
            requeue_after: Some(after),
        }
    }

    pub const fn await_change() -> Self {
        Self {
            requeue_after: None,
        }
    }
}

/// Requeues after `wait`, with a floor so that a deadline that has just passed cannot spin.
pub fn requeue(wait: Duration) -> Action {
    Action::requeue(wait.max(Duration::from_millis(100)))
}
