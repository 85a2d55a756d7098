//! Makes the look-ups that a decision names, so that it can be made again.

use std::convert::Infallible;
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

/// A result, and the look-ups that could change it.
pub type Attempt<T, E> = Result<(T, Vec<Lookup>), E>;

/// Repeats `attempt` as registries answer. It waits for them for `wait` each time.
pub async fn with_images<T, E>(
    snapshot: &Snapshot,
    wait: Duration,
    attempt: impl Fn() -> Attempt<T, E>,
) -> Result<T, E> {
    retry(snapshot, wait, attempt()?, attempt).await
}

/// [`with_images`] for a reconciler, on one of the runtime's blocking threads.
pub fn with_images_blocking<T, E>(
    snapshot: &Snapshot,
    attempt: impl Fn() -> Attempt<T, E>,
) -> Result<T, E> {
    let first = attempt()?;
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) if !first.1.is_empty() => {
            runtime.block_on(retry(snapshot, RECONCILE_WAIT, first, attempt))
        }
        _ => Ok(first.0),
    }
}

async fn retry<T, E>(
    snapshot: &Snapshot,
    wait: Duration,
    (mut result, mut lookups): (T, Vec<Lookup>),
    attempt: impl Fn() -> Attempt<T, E>,
) -> Result<T, E> {
    for _ in 0..LOOKUP_ROUNDS {
        if !look_up(snapshot, &lookups, Instant::now() + wait).await {
            break;
        }
        (result, lookups) = attempt()?;
    }
    Ok(result)
}

/// Decides with the registries' answers, on one of the runtime's blocking threads.
pub fn decide_with_images(set: &ChangeSet, snapshot: &Snapshot) -> Decision {
    let Ok(decision) = with_images_blocking::<_, Infallible>(snapshot, || {
        let decision = decide(set, snapshot, Timestamp::now());
        let lookups = decision.lookups.clone();
        Ok((decision, lookups))
    });
    decision
}
