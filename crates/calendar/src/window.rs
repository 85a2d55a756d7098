//! Whether a ChangeWindow of the type calendar blocks at an instant, and until when.

use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tidegate_api::Invalid;
use tidegate_api::kardinal::{CalendarEvent, CalendarSpec, ChangeWindow, FeedStatus};

use crate::error::{Error, Problem};
use crate::expansion::{Calendar, Listing};

/// A copy is stale once this many fetches should have replaced it.
const STALE_AFTER_INTERVALS: u32 = 3;
/// A status stays far below the size of an object that Kubernetes stores.
const MAX_LISTED_EVENTS: usize = 1_000;
/// Calendars are expanded for the present year and the two that follow.
const YEARS: i16 = 3;
/// How far back a feed's status goes, for a clock that lags and for questions about the past.
const FEED_HISTORY: SignedDuration = SignedDuration::from_hours(7 * 24);
const ICAL_FIELD: &str = "spec.calendar.ical";

pub struct CalendarWindow(Source);

type Expansion = Result<Arc<Timeline>, Error>;

enum Source {
    Inline {
        calendar: Calendar,
        /// The expansion that was last asked for, with its first year.
        expanded: Mutex<Option<(i16, Expansion)>>,
    },
    Feed(Result<Feed, Unknown>),
}

struct Feed {
    timeline: Timeline,
    /// Absent in a file that leaves out the time of the fetch.
    fetched_at: Option<Timestamp>,
    lifetime: SignedDuration,
    last_error: String,
}

/// Why a calendar cannot tell whether it blocks. A gate that asks is closed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unknown {
    #[error("its feed has not been fetched yet")]
    NotFetched,
    #[error("its feed has not been fetched since the window was changed")]
    Outdated,
    #[error("its feed cannot be read: {0}")]
    Unreadable(String),
    #[error("its feed has been stale since {0:.0}, three intervals after it was last read{1}")]
    Stale(Timestamp, String),
    #[error("its feed has run out of events; add the coming ones to the calendar")]
    Exhausted,
    #[error("its events are known only until {0:.0}")]
    TooLate(Timestamp),
    #[error("its feed's events are kept only from {0:.0}")]
    TooEarly(Timestamp),
    #[error("{ICAL_FIELD}: {0}")]
    Expansion(#[from] Error),
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// Whether an event is under way.
    pub active: bool,
    /// When that changes, if that is within the years that are expanded.
    pub until: Option<Timestamp>,
    /// The title of an event that is under way.
    pub summary: String,
}

impl CalendarWindow {
    /// `window` has passed its shape check, and is of the type calendar.
    pub fn new(window: &ChangeWindow) -> Result<Self, Invalid> {
        let spec = window.spec.calendar.as_ref();
        let spec = spec.ok_or_else(|| Invalid::new("spec.calendar", "is required"))?;
        if spec.ical.is_empty() {
            return Ok(Self(Source::Feed(Feed::new(window, lifetime(spec)?))));
        }
        let calendar = Calendar::parse(spec.ical.as_bytes(), spec.zone()?.as_ref());
        Ok(Self(Source::Inline {
            calendar: calendar.map_err(|error| Invalid::new(ICAL_FIELD, error))?,
            expanded: Mutex::default(),
        }))
    }

    /// Refuses an inline calendar that is empty or past a limit. A stored one fails when it is read.
    pub fn review(&self) -> Result<(), Invalid> {
        let Source::Inline { calendar, .. } = &self.0 else {
            return Ok(());
        };
        let result = match calendar.last_series_start() {
            _ if calendar.is_empty() => Err(Problem::Empty.into()),
            Some(start) => Timeline::of_years(calendar, year_of(start)).map(drop),
            None => Ok(()),
        };
        result.map_err(|error| Invalid::new(ICAL_FIELD, error))
    }

    /// The state at `at`, as it is known at `now`. A feed that is fresh at `read_at` is taken to stay so.
    pub fn state(
        &self,
        at: Timestamp,
        now: Timestamp,
        read_at: Timestamp,
    ) -> Result<State, Unknown> {
        match &self.0 {
            Source::Feed(feed) => feed.as_ref().map_err(Clone::clone)?.state(at, read_at),
            Source::Inline { calendar, expanded } => {
                let year = year_of(now);
                let known = expanded.lock().clone().filter(|(known, _)| *known == year);
                let (_, timeline) = known.unwrap_or_else(|| {
                    let new = (year, Timeline::of_years(calendar, year).map(Arc::new));
                    expanded.lock().insert(new).clone()
                });
                timeline?.state(at)
            }
        }
    }
}

fn lifetime(spec: &CalendarSpec) -> Result<SignedDuration, Invalid> {
    let lifetime = spec.interval()? * STALE_AFTER_INTERVALS;
    Ok(lifetime.try_into().unwrap_or(SignedDuration::MAX))
}

/// What the status of a window keeps of a feed that was read at `now`.
pub fn feed_status(calendar: &Calendar, now: Timestamp) -> Result<FeedStatus, Error> {
    let from = now.checked_sub(FEED_HISTORY).unwrap_or(now);
    let mut listing = calendar.expand(from, new_year(year_of(now) + YEARS))?;
    if let Some(cut) = listing
        .events
        .get(MAX_LISTED_EVENTS)
        .map(|event| event.start)
    {
        listing.events.retain(|event| event.start < cut);
        listing.listed_until = Some(cut);
    }
    Ok(FeedStatus {
        fetched_at: Some(now),
        error: String::new(),
        events: listing.events,
        listed_until: listing.listed_until,
    })
}

impl Feed {
    fn new(window: &ChangeWindow, lifetime: SignedDuration) -> Result<Self, Unknown> {
        let status = window.status.as_ref().ok_or(Unknown::NotFetched)?;
        let feed = status.feed.clone().ok_or(Unknown::NotFetched)?;
        let generations = status.observed_generation.zip(window.metadata.generation);
        if generations.is_some_and(|(observed, current)| observed < current) {
            return Err(Unknown::Outdated);
        }
        if feed.fetched_at.is_none() && !feed.error.is_empty() {
            return Err(Unknown::Unreadable(feed.error));
        }
        Ok(Self {
            timeline: Timeline::new(Listing {
                events: feed.events,
                listed_until: feed.listed_until,
            }),
            fetched_at: feed.fetched_at,
            lifetime,
            last_error: feed.error,
        })
    }

    fn state(&self, at: Timestamp, read_at: Timestamp) -> Result<State, Unknown> {
        let after_fetch = |wait| self.fetched_at?.checked_add(wait).ok();
        if let Some(expires) = after_fetch(self.lifetime).filter(|expires| read_at > *expires) {
            let cause = match self.last_error.as_str() {
                "" => String::new(),
                error => format!(": {error}"),
            };
            return Err(Unknown::Stale(expires, cause));
        }
        if let Some(first) = after_fetch(-FEED_HISTORY).filter(|first| at < *first) {
            return Err(Unknown::TooEarly(first));
        }
        match self.timeline.state(at)? {
            State {
                active: false,
                until: None,
                ..
            } if self.timeline.listed_until.is_none() => Err(Unknown::Exhausted),
            state => Ok(state),
        }
    }
}

struct Timeline {
    events: Vec<CalendarEvent>,
    /// The blocked times, in order. Events that overlap or touch make one, which has the index of
    /// the first.
    spans: Vec<(Timestamp, Timestamp, usize)>,
    listed_until: Option<Timestamp>,
}

impl Timeline {
    fn of_years(calendar: &Calendar, first: i16) -> Result<Self, Error> {
        let listing = calendar.expand(new_year(first), new_year(first + YEARS))?;
        Ok(Self::new(listing))
    }

    fn new(
        Listing {
            mut events,
            listed_until,
        }: Listing,
    ) -> Self {
        events.retain(|event| event.start < event.end);
        events.sort_unstable();
        let mut spans: Vec<(Timestamp, Timestamp, usize)> = Vec::new();
        for (index, event) in events.iter().enumerate() {
            match spans.last_mut() {
                Some((_, end, _)) if event.start <= *end => *end = event.end.max(*end),
                _ => spans.push((event.start, event.end, index)),
            }
        }
        Self {
            events,
            spans,
            listed_until,
        }
    }

    fn state(&self, at: Timestamp) -> Result<State, Unknown> {
        if let Some(limit) = self.listed_until.filter(|limit| at >= *limit) {
            return Err(Unknown::TooLate(limit));
        }
        let next = self.spans.partition_point(|(_, end, _)| *end <= at);
        Ok(match self.spans.get(next) {
            Some(&(start, end, first)) if start <= at => {
                let current = self.events[first..].iter().find(|event| at < event.end);
                State {
                    active: true,
                    // An event that is not listed may prolong a span that reaches the limit.
                    until: self
                        .listed_until
                        .is_none_or(|limit| end < limit)
                        .then_some(end),
                    summary: current
                        .map(|event| event.summary.clone())
                        .unwrap_or_default(),
                }
            }
            coming => State {
                active: false,
                until: coming.map(|(start, ..)| *start),
                summary: String::new(),
            },
        })
    }
}

fn year_of(at: Timestamp) -> i16 {
    TimeZone::UTC.to_datetime(at).year()
}

fn new_year(year: i16) -> Timestamp {
    let midnight = Date::new(year, 1, 1).and_then(|day| TimeZone::UTC.to_timestamp(day.into()));
    midnight.unwrap_or(Timestamp::MAX)
}
