//! Reads iCalendar (RFC 5545), and tells when a calendar blocks changes. Nothing here does I/O or
//! reads a clock.
//!
//! The `ical` crate parses content lines and `rrule` expands recurrence rules. Rules are expanded on
//! wall-clock times, and jiff then places those in their zone, so gates and calendars share one set
//! of time zone rules.

mod component;
mod error;
mod event;
mod expansion;
mod recurrence;
mod time;
mod window;
mod zone;

pub use error::{Error, Problem};
pub use expansion::Calendar;
pub use window::{CalendarWindow, State, Unknown, feed_status};

/// The largest calendar, in bytes.
pub const MAX_BYTES: usize = 4 << 20;

#[cfg(test)]
mod tests;
