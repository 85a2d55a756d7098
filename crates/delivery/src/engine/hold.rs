//! Deliveries that wait at a gate, and waking them when the gate may have opened.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Engine, Error, Owner, Shared};
use tidegate_cel::Arena;
use tidegate_policy::{self as policy, Delivery, Hold, Snapshot};
use tidegate_runtime::facts::SnapshotStore;

/// Held deliveries are judged again no more often than this, and for at most a tenth of the time.
const PAUSE: Duration = Duration::from_millis(500);

/// A delivery that was held, kept so that it can be judged again without a request.
pub struct Held {
    delivery: Delivery,
    hold: Hold,
}

/// What holds `delivery` now, if anything does.
fn judge(delivery: &Delivery, snapshot: &Snapshot) -> Result<Option<Hold>, Error> {
    let arena = Arena::new();
    let set = (delivery.change_set(&arena)).map_err(|error| Error::Invalid(error.to_string()))?;
    match policy::decide(&set, snapshot, Timestamp::now()).hold() {
        Some(Hold::Stale(staleness)) => Err(Error::Unjudged(staleness.to_string())),
        hold => Ok(hold),
    }
}

impl Engine {
    pub(super) async fn ask_gates(
        &self,
        snapshots: &SnapshotStore,
        owner: &Owner,
        delivery: Delivery,
    ) -> Result<Option<Hold>, Error> {
        let snapshot = snapshots.ready().await;
        let seen = snapshot.clone();
        let judged = tokio::task::spawn_blocking(move || (judge(&delivery, &seen), delivery));
        let (hold, delivery) = judged
            .await
            .map_err(|error| Error::Unjudged(error.to_string()))?;
        let Some(mut hold) = hold? else {
            return Ok(None);
        };
        let held = Held {
            delivery,
            hold: hold.clone(),
        };
        self.remember(owner, |memory| memory.held = Some(Arc::new(held)));
        // A fact that changed meanwhile was announced before this owner counted as held.
        if snapshots
            .snapshot()
            .is_none_or(|latest| !Arc::ptr_eq(&latest, &snapshot))
        {
            hold.poll();
        }
        Ok(Some(hold))
    }
}

/// Runs until the engine is gone.
pub(super) async fn follow_gates(mut snapshots: SnapshotStore, engine: Weak<Shared>) {
    loop {
        snapshots.changed().await;
        let Some(engine) = engine.upgrade() else {
            return;
        };
        let held: Vec<_> = (engine.owners.lock().iter())
            .filter_map(|(owner, memory)| Some((owner.clone(), memory.held.clone()?)))
            .collect();
        let started = Instant::now();
        if let Some(snapshot) = snapshots.snapshot().filter(|_| !held.is_empty()) {
            let look = move || {
                for (owner, held) in held {
                    let hold = judge(&held.delivery, &snapshot);
                    if !matches!(hold, Ok(Some(hold)) if hold == held.hold) {
                        let mut owners = engine.owners.lock();
                        let memory = owners.get_mut(&owner).map(|cache| &mut cache.held);
                        memory.map(|slot| slot.take_if(|current| Arc::ptr_eq(current, &held)));
                        _ = engine.wake.unbounded_send(owner);
                    }
                }
            };
            _ = tokio::task::spawn_blocking(look).await;
        }
        tokio::time::sleep(PAUSE.max(started.elapsed() * 9)).await;
    }
}
