//! A VEVENT: when it first happens, for how long, and how it repeats.

use std::collections::HashSet;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Unit};

use crate::component::{Component, Property, unescape};
use crate::error::{Error, Problem};
use crate::recurrence::Rule;
use crate::time::{self, Moment};
use crate::zone::Zones;

pub(crate) const MAX_EVENTS: usize = 10_000;
const MAX_SUMMARY_CHARS: usize = 80;

pub(crate) struct Event {
    pub summary: String,
    pub start: Moment,
    pub length: Span,
    pub rules: Vec<Rule>,
    /// The occurrences that RDATE adds.
    pub added: Vec<(Moment, Span)>,
    excluded_days: HashSet<Date>,
    excluded_instants: HashSet<Timestamp>,
}

impl Event {
    pub(crate) fn new(component: &Component, zones: &Zones) -> Result<Self, Error> {
        if let Some(rule) = component.all("EXRULE").next() {
            return Err(Problem::Unsupported("EXRULE").at(rule.line));
        }
        let start = component.one("DTSTART")?;
        let start = start.ok_or_else(|| Problem::NoStart.at(component.line))?;
        let mut start = Moment::of(&start.value, start, zones, &zones.default)?;
        // Outlook may write whole days as times.
        start.is_date |= start.local.time() == Time::MIN
            && (component.text("X-MICROSOFT-CDO-ALLDAYEVENT")).eq_ignore_ascii_case("TRUE");
        let length = match (component.one("DTEND")?, component.one("DURATION")?) {
            (Some(end), _) => length_until(&start, &end.value, end, zones)?,
            (None, Some(duration)) => time::duration(&duration.value, duration)?,
            (None, None) => Span::new(),
        };
        let rules = component.all("RRULE").map(|rule| Rule::new(rule, &start));
        let mut event = Self {
            summary: (unescape(component.text("SUMMARY"))
                .chars()
                .take(MAX_SUMMARY_CHARS))
            .collect(),
            // A day that ends on its own date is still that day.
            length: match start.is_date && length.is_zero() {
                true => Span::new().days(1),
                false => length,
            },
            rules: rules.collect::<Result<_, _>>()?,
            start,
            added: Vec::new(),
            excluded_days: HashSet::new(),
            excluded_instants: HashSet::new(),
        };
        for (text, property) in listed(component, "RDATE") {
            event.add(text, property, zones)?;
        }
        for (text, property) in listed(component, "EXDATE") {
            event.exclude(text, property, zones)?;
        }
        Ok(event)
    }

    fn add(&mut self, text: &str, property: &Property, zones: &Zones) -> Result<(), Error> {
        let (start, end) = text.split_once('/').unwrap_or((text, ""));
        let mut start = Moment::of(start, property, zones, &self.start.zone)?;
        if start.is_date {
            start.local = start.local.date().to_datetime(self.start.local.time());
        }
        let length = match end {
            "" => self.length,
            _ if end.starts_with(|first: char| first.is_ascii_digit()) => {
                length_until(&start, end, property, zones)?
            }
            _ => time::duration(end, property)?,
        };
        self.added.push((start, length));
        Ok(())
    }

    /// Takes out the occurrence that an EXDATE or a RECURRENCE-ID names.
    pub(crate) fn exclude(
        &mut self,
        text: &str,
        property: &Property,
        zones: &Zones,
    ) -> Result<(), Error> {
        let moment = Moment::of(text, property, zones, &self.start.zone)?;
        if moment.is_date || self.start.is_date && moment.local.time() == Time::MIN {
            self.excluded_days.insert(moment.local.date());
        } else {
            self.excluded_instants.insert(moment.instant());
        }
        Ok(())
    }

    /// The start and end of one occurrence, unless it is excluded or takes no time.
    pub(crate) fn occurrence(
        &self,
        local: DateTime,
        zone: &TimeZone,
        length: Span,
    ) -> Option<(Timestamp, Timestamp)> {
        let start = time::instant(local, zone);
        if self.excluded_days.contains(&local.date()) || self.excluded_instants.contains(&start) {
            return None;
        }
        // Days are added to the time as written, which a clock change may have moved.
        let days = Span::new()
            .weeks(length.get_weeks())
            .days(length.get_days());
        let end = time::instant(local.saturating_add(days), zone);
        let end = end
            .checked_add(length.weeks(0).days(0))
            .unwrap_or(Timestamp::MAX);
        (start < end).then_some((start, end))
    }
}

/// Each value of a property that may be repeated, and may hold a list.
fn listed<'a>(
    component: &'a Component,
    name: &'static str,
) -> impl Iterator<Item = (&'a str, &'a Property)> {
    let values =
        |property: &'a Property| property.value.split(',').map(move |text| (text, property));
    component
        .all(name)
        .flat_map(values)
        .filter(|(text, _)| !text.is_empty())
}

/// Whole days stay days. Otherwise, as RFC 5545 has it, every occurrence lasts exactly as long as the first.
fn length_until(
    start: &Moment,
    text: &str,
    property: &Property,
    zones: &Zones,
) -> Result<Span, Error> {
    let end = Moment::of(text, property, zones, &start.zone)?;
    let length = match start.is_date && end.local.time() == Time::MIN {
        true => start.local.date().until(end.local.date()),
        false => start.instant().until((Unit::Second, end.instant())),
    };
    let length = length.ok().filter(|length| !length.is_negative());
    length.ok_or_else(|| property.error(Problem::EndsEarly))
}
