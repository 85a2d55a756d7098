//! Whether a ChangeWindow blocks at an instant, and until when.

use jiff::Timestamp;
use jiff::civil::Time;

use super::clock::{self, DAY};
use tidegate_api::Invalid;
use tidegate_api::kardinal::{ChangeWindow, Window};
use tidegate_calendar::CalendarWindow;

/// A window as it is stored, which may be unreadable.
pub(crate) struct StoredWindow {
    pub window: Result<Window, Invalid>,
    /// The events of a [`Window::Calendar`].
    pub calendar: Option<Box<CalendarWindow>>,
    pub reason: String,
}

impl StoredWindow {
    pub(crate) fn new(object: &serde_json::Value) -> Self {
        let mut calendar = None;
        let window = crate::decode::read::<ChangeWindow>(object).and_then(|stored| {
            let window = stored.spec.window()?;
            if window == Window::Calendar {
                calendar = Some(Box::new(CalendarWindow::new(&stored)?));
            }
            Ok(window)
        });
        let reason = object["spec"]["reason"].as_str().unwrap_or_default().into();
        Self {
            window,
            calendar,
            reason,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowState {
    /// Whether the window blocks changes.
    pub active: bool,
    /// When that changes, if ever.
    pub until: Option<Timestamp>,
}

/// A week has at most three marks a day, and a clock change adds one.
const MARKS_IN_A_WEEK: usize = 8 * 3 + 1;

/// For a calendar, ask its [`CalendarWindow`]: without its events it blocks for good.
pub fn window_state(window: &Window, at: Timestamp) -> WindowState {
    let active = is_active(window, at);
    let until = match window {
        Window::Blackout { .. } | Window::Calendar => next_mark(window, at),
        Window::Recurring { .. } => {
            std::iter::successors(next_mark(window, at), |mark| next_mark(window, *mark))
                .take(MARKS_IN_A_WEEK)
                .find(|mark| is_active(window, *mark) != active)
        }
    };
    WindowState { active, until }
}

/// A blackout blocks strictly inside its bounds, a recurring window outside its hours.
pub(crate) fn is_active(window: &Window, at: Timestamp) -> bool {
    match window {
        Window::Calendar => true,
        Window::Blackout { start, end } => *start < at && end.is_none_or(|end| at < end),
        Window::Recurring {
            zone,
            days,
            opens,
            closes,
        } => {
            let local = zone.to_datetime(at);
            let (day, time) = (local.weekday(), local.time());
            let opened_today = days.contains(&day) && time >= *opens;
            let allowed = if opens < closes {
                opened_today && time < *closes
            } else {
                // Hours that pass midnight belong to the day on which they start.
                opened_today || days.contains(&day.previous()) && time < *closes
            };
            !allowed
        }
    }
}

/// The next instant at which the window may change. At the very start of a
/// blackout that is `at` itself: it blocks from then on.
pub(crate) fn next_mark(window: &Window, at: Timestamp) -> Option<Timestamp> {
    match window {
        Window::Calendar => None,
        Window::Blackout { start, .. } if at <= *start => Some(*start),
        Window::Blackout { end, .. } => end.filter(|end| at < *end),
        Window::Recurring {
            zone,
            opens,
            closes,
            ..
        } => [*opens, *closes, Time::MIN]
            .map(|time| time.duration_since(Time::MIN).as_secs())
            .map(|offset| clock::next_mark(zone, at, DAY, offset))
            .into_iter()
            .min(),
    }
}
