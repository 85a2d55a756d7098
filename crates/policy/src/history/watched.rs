//! How much of a stretch of time a controller watched.

use jiff::{SignedDuration, Timestamp};
use tidegate_api::tidegate::{Gap, Heartbeat};

/// How old a heartbeat may be before it stops the clock.
pub const HEARTBEAT_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

/// What a heartbeat says at one moment. Without one, all time counts as watched.
#[derive(Clone, Copy, Default)]
pub(crate) struct Watched<'a> {
    gaps: &'a [Gap],
    /// The last heartbeat, if it is too old.
    pub stopped_at: Option<Timestamp>,
}

impl<'a> Watched<'a> {
    pub(crate) fn new(heartbeat: &'a Heartbeat, now: Timestamp) -> Self {
        let is_old = now.duration_since(heartbeat.at) >= HEARTBEAT_TIMEOUT;
        Self {
            gaps: &heartbeat.gaps,
            stopped_at: is_old.then_some(heartbeat.at),
        }
    }

    /// The seconds from `from` to `to` that were watched. Negative if `from` is still to come.
    pub(crate) fn seconds(&self, from: Timestamp, to: Timestamp) -> i64 {
        let to = self.stopped_at.map_or(to, |at| at.min(to));
        let length = |from: Timestamp, to: Timestamp| to.as_second() - from.as_second();
        let unwatched =
            (self.gaps.iter()).map(|gap| length(from.max(gap.from), to.min(gap.to)).max(0));
        length(from, to) - unwatched.sum::<i64>()
    }
}
