//! Durations and time zones as our kinds spell them.

use std::time::Duration;

use jiff::SignedDuration;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};

use crate::shape::{Invalid, require};

/// The longest Go duration. The bound also keeps our arithmetic from overflowing.
const LONGEST: Duration = Duration::from_nanos(i64::MAX.unsigned_abs());

// It stays text, so that an object is written back as it was read and a stored object
// with a bad duration can still be reported.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct GoDuration(pub String);

impl GoDuration {
    /// The length of time, which must be above zero. An error names `field`.
    pub fn parse(&self, field: &str) -> Result<Duration, Invalid> {
        positive(&self.0).map_err(|error| Invalid::new(field, error))
    }
}

/// How often something repeats: `default` when unset, and never under a second.
pub fn interval(
    given: Option<&GoDuration>,
    default: Duration,
    field: &str,
) -> Result<Duration, Invalid> {
    let interval = given.map_or(Ok(default), |given| given.parse(field))?;
    let long_enough = interval >= Duration::from_secs(1);
    require(long_enough, field, "must be at least 1s")?;
    Ok(interval)
}

/// Text that is not a positive Go duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a positive duration such as 30s, 5m or 1h30m{advice}", advice = in_hours(.0))]
pub struct DurationError(String);

/// Go has no unit for days, so `2d` gets the advice to write `48h`.
fn in_hours(text: &str) -> String {
    match text.strip_suffix('d').map(str::parse::<u16>) {
        Some(Ok(days @ 1..)) => format!("; write {}h", u32::from(days) * 24),
        _ => String::new(),
    }
}

fn positive(text: &str) -> Result<Duration, DurationError> {
    (text.parse::<kube::core::Duration>().ok())
        .filter(|duration| !duration.is_negative())
        .map(Duration::from)
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or_else(|| DurationError(text.into()))
}

/// Parses a flag's positive duration, such as `90s` or `1h30m`.
pub fn duration(text: &str) -> Result<SignedDuration, DurationError> {
    let duration = positive(text)?.try_into();
    duration.map_err(|_| DurationError(text.into()))
}

/// An IANA zone, or UTC for no name. The rules come from the binary, so that a laptop
/// and a cluster agree on them.
pub fn zone(name: &str, field: &str) -> Result<TimeZone, Invalid> {
    if name.is_empty() {
        return Ok(TimeZone::UTC);
    }
    (TimeZoneDatabase::bundled().get(name).ok())
        .filter(|zone| !zone.is_unknown())
        .ok_or_else(|| {
            let reason = format!("unknown time zone {name:?}; use a name such as Europe/Berlin");
            Invalid::new(field, reason)
        })
}
