//! Jobs with `ttlSecondsAfterFinished`, which would take their outcome with them.
//!
//! Such a Job is written with a long time to live. It gets its own once it is seen to have succeeded,
//! and stays if it is seen to have failed. So one that is gone has succeeded.

use serde_json::json;

use super::compare;
use super::diff::{Diff, Item, State};
use tidegate_health::{self as health, Health};

const TTL: &str = "ttlSecondsAfterFinished";
/// A day, for which nobody need be watching. The field stays set, since a rule may ask for it.
const UNSEEN_TTL: i64 = 86_400;
const FAILED_TTL: i64 = i32::MAX as i64;

fn time_to_live(item: &Item) -> Option<i64> {
    let is_job = item.key.group() == "batch" && item.key.kind == "Job";
    item.desired.as_ref().filter(|_| is_job)?["spec"][TTL].as_i64()
}

/// Whether the item is such a Job, and has ended. A changed manifest may then take its place.
pub(super) fn is_spent(item: &Item) -> bool {
    let health = time_to_live(item).and(item.live.as_ref()).map(health::of);
    matches!(health, Some(Health::Healthy | Health::Degraded(_)))
}

impl Diff {
    /// Sets each such Job's time to live: in its manifest, and once it has ended on the cluster.
    pub(super) async fn track_jobs(&mut self) {
        let is_applied = self.options.is_applied || self.options.applied == self.hash;
        for item in &mut self.items {
            let (Some(own), Some(desired)) = (time_to_live(item), &mut item.desired) else {
                continue;
            };
            let Some(live) = item.live.as_ref().filter(|_| item.state == State::Synced) else {
                desired["spec"][TTL] = own.max(UNSEEN_TTL).into();
                continue;
            };
            let present = &live["spec"][TTL];
            if present.is_number() {
                desired["spec"][TTL] = present.clone();
            }
            let due = match health::of(live) {
                Health::Degraded(_) => FAILED_TTL,
                // Until the set is applied whole, a Job that is gone would be run again.
                Health::Healthy if is_applied => own,
                _ => continue,
            };
            if self.options.may_patch && *present != due && !compare::is_terminating(live) {
                let patch = json!({"spec": {TTL: due}});
                if let Err(error) = self.client.merge(&item.key, &patch).await {
                    tracing::warn!(%error, "cannot set when a finished Job expires");
                }
            }
        }
    }

    /// Shows a Job that is gone as complete. That is no drift, or healing would run it for ever.
    pub(super) fn complete_expired_jobs(&mut self) {
        if !self.options.is_applied && self.options.applied != self.hash {
            return;
        }
        for item in &mut self.items {
            if item.state == State::Deleted && time_to_live(item).is_some() {
                let mut finished = item.desired.clone().unwrap_or_default();
                finished["status"] =
                    json!({"conditions": [{"type": "Complete", "status": "True"}]});
                (item.state, item.live) = (State::Synced, Some(finished));
            }
        }
    }
}
