//! Why a calendar is refused.

use std::fmt;

use crate::MAX_BYTES;
use crate::component::MAX_ITEMS;
use crate::event::MAX_EVENTS;
use crate::expansion::MAX_OCCURRENCES;

const MAX_DETAIL_CHARS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub line: Option<usize>,
    pub problem: Problem,
    /// Quotes the calendar.
    detail: String,
}

/// No message here quotes the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the calendar is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("this is not iCalendar, which starts with BEGIN:VCALENDAR")]
    NotCalendar,
    #[error("the calendar is cut short, with no END:VCALENDAR")]
    CutShort,
    #[error("the line is not of the form NAME:VALUE")]
    MalformedLine,
    #[error("BEGIN and END do not match")]
    Nesting,
    #[error("the calendar has more than {MAX_EVENTS} events")]
    TooManyEvents,
    #[error("the calendar has more than {MAX_ITEMS} components, properties and dates")]
    TooManyItems,
    #[error("the calendar has no event")]
    Empty,
    #[error("the event has no DTSTART")]
    NoStart,
    #[error("the event has two values for one property")]
    Repeated,
    #[error("the event ends before it starts")]
    EndsEarly,
    #[error("not a date such as 20270109 or a time such as 20270109T170000")]
    BadTime,
    #[error("not a duration such as PT2H or P3D")]
    BadDuration,
    #[error("the time zone is neither known nor defined by yearly rules in a VTIMEZONE")]
    UnknownZone,
    #[error("the RRULE is invalid")]
    BadRule,
    #[error("the RRULE stops giving dates, though it has not reached a COUNT or UNTIL")]
    BarrenRule,
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("the calendar has more than {MAX_OCCURRENCES} occurrences in three years")]
    TooManyOccurrences,
    #[error("the recurrence rules take too many steps to expand")]
    TooManySteps,
}

impl Problem {
    pub(crate) fn at(self, line: usize) -> Error {
        Error {
            line: Some(line),
            ..self.into()
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self {
            line: None,
            problem,
            detail: String::new(),
        }
    }
}

impl Error {
    pub(crate) fn quoting(self, text: &str) -> Self {
        let printable = text.chars().filter(|letter| !letter.is_control());
        Self {
            detail: printable.take(MAX_DETAIL_CHARS).collect(),
            ..self
        }
    }

    /// The same error, with nothing of the calendar's text.
    pub fn without_detail(self) -> Self {
        self.quoting("")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        write!(formatter, "{}", self.problem)?;
        if !self.detail.is_empty() {
            write!(formatter, ": {}", self.detail)?;
        }
        Ok(())
    }
}
