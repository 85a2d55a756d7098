//! A whole calendar, and its occurrences in a stretch of time.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tidegate_api::kardinal::CalendarEvent;

use crate::component::{self, Component};
use crate::error::{Error, Problem};
use crate::event::Event;
use crate::recurrence::Budget;
use crate::zone::Zones;

pub(crate) const MAX_OCCURRENCES: usize = 50_000;

pub struct Calendar {
    events: Vec<Event>,
}

/// The occurrences that touch a stretch of time.
pub(crate) struct Listing {
    /// In order of their start.
    pub events: Vec<CalendarEvent>,
    /// The end of the stretch, if there are occurrences after it.
    pub listed_until: Option<Timestamp>,
}

impl Calendar {
    /// `zone` serves the events that name none.
    pub fn parse(bytes: &[u8], zone: Option<&TimeZone>) -> Result<Self, Error> {
        let mut events = Vec::new();
        for calendar in component::parse(bytes)? {
            events.extend(events_of(&calendar, &Zones::new(&calendar, zone)?)?);
        }
        Ok(Self { events })
    }

    /// When the last of its repeating events begins, from which time all their rules are at work.
    pub(crate) fn last_series_start(&self) -> Option<Timestamp> {
        let series = self.events.iter().filter(|event| !event.rules.is_empty());
        series.map(|event| event.start.instant()).max()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub(crate) fn expand(&self, from: Timestamp, to: Timestamp) -> Result<Listing, Error> {
        let (mut found, mut has_later, mut budget) = (Vec::new(), false, Budget::default());
        for event in &self.events {
            // Tells whether later occurrences may still be in the stretch.
            let mut add = |local, zone: &TimeZone, length| -> Result<bool, Error> {
                match event.occurrence(local, zone, length) {
                    Some((start, _)) if start >= to => {
                        has_later = true;
                        return Ok(false);
                    }
                    Some(_) if found.len() == MAX_OCCURRENCES => {
                        return Err(Problem::TooManyOccurrences.into());
                    }
                    Some((start, end)) if end > from => found.push(CalendarEvent {
                        start,
                        end,
                        summary: event.summary.clone(),
                    }),
                    _ => {}
                }
                Ok(true)
            };
            let (start, length) = (&event.start, event.length);
            for (added, length) in &event.added {
                add(added.local, &added.zone, *length)?;
            }
            if add(start.local, &start.zone, length)? && !length.is_zero() {
                for rule in &event.rules {
                    rule.expand(start, &mut budget, |local| add(local, &start.zone, length))?;
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(Listing {
            events: found,
            listed_until: has_later.then_some(to),
        })
    }
}

/// An event with a RECURRENCE-ID takes the place of that occurrence of its series.
fn events_of(calendar: &Component, zones: &Zones) -> Result<Vec<Event>, Error> {
    let mut replaced: HashMap<&str, Vec<_>> = HashMap::new();
    for component in calendar.children("VEVENT") {
        if let Some(id) = component.one("RECURRENCE-ID")? {
            if id.has_range {
                return Err(Problem::Unsupported("RANGE=THISANDFUTURE").at(id.line));
            }
            replaced.entry(component.text("UID")).or_default().push(id);
        }
    }
    let mut events = Vec::new();
    for component in calendar.children("VEVENT") {
        if component.text("STATUS").eq_ignore_ascii_case("CANCELLED") {
            continue;
        }
        let mut event = Event::new(component, zones)?;
        let uid = component.text("UID");
        if component.one("RECURRENCE-ID")?.is_some() {
            // Some programs copy the series' rule into a changed occurrence.
            event.rules.clear();
        } else if !uid.is_empty() {
            for id in replaced.remove(uid).unwrap_or_default() {
                event.exclude(&id.value, id, zones)?;
            }
        }
        events.push(event);
    }
    Ok(events)
}
