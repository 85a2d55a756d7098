//! Wall-clock arithmetic: when the local time next reaches a mark.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

pub(crate) const MINUTE: i64 = 60;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Gates see time in whole seconds, which is what makes a forecast exact.
pub(crate) fn whole_seconds(at: Timestamp) -> Timestamp {
    Timestamp::from_second(at.as_second()).unwrap_or(at)
}

pub(crate) fn after(at: Timestamp, seconds: i64) -> Timestamp {
    let wait = SignedDuration::from_secs(seconds);
    whole_seconds(at)
        .checked_add(wait)
        .unwrap_or(Timestamp::MAX)
}

/// The first instant after `at` when the clocks of `zone` show `offset` seconds
/// past a multiple of `period`, or are reset.
pub(crate) fn next_mark(zone: &TimeZone, at: Timestamp, period: i64, offset: i64) -> Timestamp {
    let local = at.as_second() + i64::from(zone.to_offset(at).seconds());
    let mark = after(at, period - (local - offset).rem_euclid(period));
    if zone.to_offset(mark) == zone.to_offset(at) {
        return mark;
    }
    let reset = zone.following(at).next();
    reset.map_or(mark, |reset| reset.timestamp().min(mark))
}

/// The earlier of two instants, where `None` is never.
pub(crate) fn earlier(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    a.into_iter().chain(b).min()
}
