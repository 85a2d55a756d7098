//! Keeps an owner's record of healthy sets, and reads it for a plan. No I/O.

use super::diff::{Diff, Item, State};
use super::plan::Scope;
use crate::revision::HealthyRevisions;
use tidegate_health::{self as health, Health, Pause, WorkloadStatus};

impl Diff {
    /// Notes in `revisions` how the set with the hash `applied` runs, as far as this diff shows.
    /// An object that someone else has changed says nothing of its manifest.
    pub fn record_health(&self, applied: &str, revisions: &mut HealthyRevisions) {
        let health = |item: &Item| item.live.as_ref().map(health::of);
        let has_failed = |item: &Item| {
            matches!(item.state, State::Synced | State::Changed)
                && matches!(health(item), Some(Health::Degraded(_)))
        };
        let runs = |item: &Item| {
            item.state == State::Synced
                && matches!(health(item), Some(Health::Healthy | Health::Suspended(_)))
                && !is_staged(item)
        };
        let desired = || self.items.iter().filter(|item| item.desired.is_some());
        revisions.record_applied(applied);
        if desired().any(has_failed) {
            revisions.record_failed(applied);
        } else if self.hash == applied && desired().all(runs) {
            revisions.record_healthy(self.digests.revision());
        }
    }

    /// Whether a sync with `scope` returns all that it changes to a set that ran healthy.
    pub fn is_rollback(&self, scope: Scope) -> bool {
        let changed = (self.items.iter()).filter(|item| scope.writes(item) || scope.prunes(item));
        self.restores_earlier_set(&Vec::from_iter(changed))
    }

    /// Whether writing or removing `changed` returns to a set that ran healthy.
    pub(super) fn restores_earlier_set(&self, changed: &[&Item]) -> bool {
        let applied = &self.options.applied;
        let only_heals = |item: &&Item| match item.state {
            State::Drifted(_) => true,
            // What an interrupted apply did not reach reads as deleted too.
            State::Deleted => !applied.is_empty(),
            _ => false,
        };
        let keys = changed.iter().map(|item| &item.key);
        !changed.iter().all(only_heals)
            && (self.options.healthy_revisions).restores(applied, &self.digests, keys)
    }
}

/// Whether the item's template waits behind pods of another. A workload with no pods, or a Job that
/// is suspended, may stay so for good, and must not keep its set from being one to go back to.
fn is_staged(item: &Item) -> bool {
    let [group, kind, ..] = <[&str; 4]>::from(item.key.identity());
    let status = (item.live.as_ref()).and_then(|live| WorkloadStatus::of(group, kind, live));
    let pause = status.and_then(|status| status.pause);
    kind != "Job" && matches!(pause, Some(Pause::OnDelete | Pause::Requested))
}
