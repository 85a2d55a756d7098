//! Makes the look-ups that a decision names, so that it can be made again.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use tidegate_policy::images::Lookup;
use tidegate_policy::{ChangeSet, Decision, Snapshot, decide};

/// How often a change is judged again. A gate may ask about one image only once it knows of another.
pub const LOOKUP_ROUNDS: usize = 3;
/// How long a reconciler waits for registries. It asks again soon if they are slower.
pub const RECONCILE_WAIT: Duration = Duration::from_secs(10);

/// Whether there are look-ups, and all have ended by `deadline`. They go on if not.
pub async fn look_up(snapshot: &Snapshot, lookups: &[Lookup], deadline: Instant) -> bool {
    match snapshot.image_facts().filter(|_| !lookups.is_empty()) {
        Some(facts) => timeout_at(deadline, facts.look_up(lookups)).await.is_ok(),
        None => false,
    }
}

/// [`look_up`] for a reconciler, on one of the runtime's blocking threads.
pub fn look_up_blocking(snapshot: &Snapshot, lookups: &[Lookup]) -> bool {
    let runtime = tokio::runtime::Handle::try_current()
        .ok()
        .filter(|_| !lookups.is_empty());
    runtime.is_some_and(|runtime| {
        runtime.block_on(look_up(snapshot, lookups, Instant::now() + RECONCILE_WAIT))
    })
}

/// Decides with the registries' answers, on one of the runtime's blocking threads.
pub fn decide_with_images(set: &ChangeSet, snapshot: &Snapshot) -> Decision {
    let mut decision = decide(set, snapshot, Timestamp::now());
    for _ in 0..LOOKUP_ROUNDS {
        if !look_up_blocking(snapshot, &decision.lookups) {
            break;
        }
        decision = decide(set, snapshot, Timestamp::now());
    }
    decision
}
