//! Deliveries that wait at a gate, and waking them when the gate may have opened.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Engine, Error, Owner, Shared};
use tidegate_policy::{self as policy, Decision, Shipment, Snapshot};
use tidegate_runtime::facts::Feed;

/// For a gate whose own interval cannot be read.
const RECHECK: Duration = Duration::from_secs(300);
/// Admission has its own watches, or is another cluster's, so nothing announces a change in it.
const ADMISSION_RECHECK: Duration = Duration::from_secs(5);
/// Held deliveries are judged again no more often than this, and for at most a tenth of the time.
const PAUSE: Duration = Duration::from_millis(500);

/// Why a change waits, and when to ask again if no fact changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub message: String,
    pub wait: Duration,
}

impl Hold {
    /// `None` when `decision` allows.
    pub fn of(decision: &Decision, now: Timestamp) -> Option<Self> {
        let closed = Vec::from_iter(decision.results.iter().filter(|it| it.denies()));
        let intervals = closed.iter().map(|it| it.gate.spec.recheck_interval());
        let recheck = intervals.map(|it| it.unwrap_or(RECHECK)).min()?;
        let causes = closed
            .iter()
            .map(|it| format!("{}: {}", it.gate.name, it.message));
        let opening = decision.opens_at.map(|at| format!("opens at {at:.0}"));
        let left = |at| now.duration_until(at).try_into().unwrap_or_default();
        Some(Self {
            message: format!(
                "held by {}",
                Vec::from_iter(causes.chain(opening)).join("; ")
            ),
            wait: decision
                .opens_at
                .map_or(recheck, |at| recheck.min(left(at))),
        })
    }

    pub(super) fn by_admission(denial: &str) -> Self {
        Self {
            message: format!("held by admission, which denied {denial}"),
            wait: ADMISSION_RECHECK,
        }
    }
}

/// A delivery that was held, kept so that it can be judged again without a request.
pub struct Held {
    shipment: Shipment,
    message: String,
}

fn judge(shipment: &Shipment, snapshot: &Snapshot) -> Option<Hold> {
    let now = Timestamp::now();
    Hold::of(&policy::decide_delivery(shipment, snapshot, now), now)
}

impl Engine {
    pub(super) async fn ask_gates(
        &self,
        feed: &Feed,
        owner: &Owner,
        shipment: Shipment,
    ) -> Result<Option<Hold>, Error> {
        let snapshot = feed.ready().await;
        if let Some(cause) = snapshot.staleness(Timestamp::now()) {
            return Err(Error::Unjudged(cause));
        }
        let seen = snapshot.clone();
        let judged = tokio::task::spawn_blocking(move || (judge(&shipment, &seen), shipment));
        let (mut hold, shipment) = judged.await.map_err(|it| Error::Unjudged(it.to_string()))?;
        if let Some(hold) = &mut hold {
            let message = hold.message.clone();
            self.remember(owner, |it| {
                it.held = Some(Arc::new(Held { shipment, message }))
            });
            // A fact that changed meanwhile was announced before this owner counted as held.
            if feed
                .snapshot()
                .is_none_or(|it| !Arc::ptr_eq(&it, &snapshot))
            {
                hold.wait = hold.wait.min(ADMISSION_RECHECK);
            }
        }
        Ok(hold)
    }
}

/// Runs until the engine is gone.
pub(super) async fn follow_gates(mut feed: Feed, engine: Weak<Shared>) {
    loop {
        feed.changed().await;
        let Some(engine) = engine.upgrade() else {
            return;
        };
        let held: Vec<_> = (engine.owners.lock().iter())
            .filter_map(|(owner, memory)| Some((owner.clone(), memory.held.clone()?)))
            .collect();
        let started = Instant::now();
        if let Some(snapshot) = feed.snapshot().filter(|_| !held.is_empty()) {
            let look = move || {
                for (owner, held) in held {
                    if judge(&held.shipment, &snapshot).is_none_or(|it| it.message != held.message)
                    {
                        let mut owners = engine.owners.lock();
                        let memory = owners.get_mut(&owner).map(|it| &mut it.held);
                        memory.map(|slot| slot.take_if(|it| Arc::ptr_eq(it, &held)));
                        _ = engine.wake.unbounded_send(owner);
                    }
                }
            };
            _ = tokio::task::spawn_blocking(look).await;
        }
        tokio::time::sleep(PAUSE.max(started.elapsed() * 9)).await;
    }
}
