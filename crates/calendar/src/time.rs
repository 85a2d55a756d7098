//! The dates, times and durations of a calendar.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::component::Property;
use crate::error::{Error, Problem};
use crate::zone::Zones;

/// A wall-clock time in a zone. A date is its midnight.
#[derive(Clone)]
pub(crate) struct Moment {
    pub local: DateTime,
    pub zone: TimeZone,
    pub is_date: bool,
}

impl Moment {
    /// Reads `text`, which is all or part of the value of `property`. `floating` is the zone of a
    /// date, and of a time that names none.
    pub(crate) fn of(
        text: &str,
        property: &Property,
        zones: &Zones,
        floating: &TimeZone,
    ) -> Result<Self, Error> {
        let named = property
            .zone
            .as_deref()
            .map(|name| zones.get(name, property));
        let moment = Self::parse(text, named.transpose()?.as_ref().unwrap_or(floating));
        moment.ok_or_else(|| property.error(Problem::BadTime))
    }

    pub(crate) fn parse(text: &str, zone: &TimeZone) -> Option<Self> {
        // An editor may leave a space at the end of a line that is folded here.
        let text = text.replace(' ', "").to_ascii_uppercase();
        let (text, zone) = match text.strip_suffix('Z') {
            Some(text) => (text, TimeZone::UTC),
            None => (text.as_str(), zone.clone()),
        };
        let local = match text.len() {
            _ if !text
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'T') =>
            {
                return None;
            }
            8 => text.parse::<Date>().ok()?.to_datetime(Time::MIN),
            15 => text.parse().ok()?,
            _ => return None,
        };
        Some(Self {
            local,
            zone,
            is_date: text.len() == 8,
        })
    }

    pub(crate) fn instant(&self) -> Timestamp {
        instant(self.local, &self.zone)
    }
}

/// As RFC 5545 has it, a time that the clocks show twice is the first, and one that they skip is read
/// with the offset from before.
pub(crate) fn instant(local: DateTime, zone: &TimeZone) -> Timestamp {
    zone.to_timestamp(local).unwrap_or(Timestamp::MAX)
}

/// Days and weeks follow the wall clock, and hours do not.
pub(crate) fn duration(text: &str, property: &Property) -> Result<Span, Error> {
    let is_iso = text.trim_start_matches(['+', '-']).starts_with(['P', 'p']);
    let span = text.parse::<Span>().ok();
    // P1M is more likely a slip for PT1M than a month, which RFC 5545 does not have.
    match span.filter(|span| is_iso && span.get_years() == 0 && span.get_months() == 0) {
        None => Err(property.error(Problem::BadDuration)),
        Some(span) if span.is_negative() => Err(property.error(Problem::EndsEarly)),
        Some(span) => Ok(span),
    }
}
