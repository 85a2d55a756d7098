//! An RRULE's wall-clock times, within a budget.

use chrono::{Datelike, TimeZone as _, Timelike};
use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Timestamp};
use rrule::{Frequency, NWeekday, RRule, RRuleSet, Unvalidated};

use crate::component::Property;
use crate::error::{Error, Problem};
use crate::time::{self, Moment};

/// What all the rules of a calendar may take together. A step is about one day or one occurrence.
const MAX_STEPS: u64 = 500_000;
/// The library builds a whole period at once, which for a yearly rule is 366 times this.
const MAX_TIMES_IN_A_DAY: usize = 96;
const MAX_RULE_BYTES: usize = 1024;

pub(crate) struct Budget(u64);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_STEPS)
    }
}

impl Budget {
    fn charge(&mut self, steps: u64) -> Result<(), Problem> {
        self.0 = self.0.checked_sub(steps).ok_or(Problem::TooManySteps)?;
        Ok(())
    }
}

pub(crate) struct Rule {
    line: usize,
    /// Without its end, which the library would compare in the wrong zone.
    endless: RRuleSet,
    /// The seconds that the library searches in one step.
    step: u64,
    /// The steps for the first period, which is built whole however few dates are taken from it.
    first_period: u64,
    count: Option<usize>,
    until: Option<Until>,
}

enum Until {
    Day(Date),
    Instant(Timestamp),
}

/// The value of one part of a rule, such as `UNTIL`.
pub(crate) fn rule_part<'a>(rule: &'a str, name: &str) -> Option<&'a str> {
    let mut parts = rule.split(';').filter_map(|part| part.split_once('='));
    parts.find_map(|(key, value)| (key == name).then_some(value))
}

impl Rule {
    pub(crate) fn new(property: &Property, start: &Moment) -> Result<Self, Error> {
        let invalid = || property.error(Problem::BadRule);
        let explained = |error: rrule::RRuleError| {
            Problem::BadRule
                .at(property.line)
                .quoting(&error.to_string())
        };
        let unsupported = |what| Problem::Unsupported(what).at(property.line);
        if property.value.len() > MAX_RULE_BYTES {
            return Err(unsupported("an RRULE of over 1 KiB"));
        }
        if !property.value.is_ascii() {
            return Err(invalid());
        }
        let text = property.value.to_ascii_uppercase().replace(' ', "");
        let is_end = |part: &str| part.starts_with("UNTIL=") || part.starts_with("COUNT=");
        let endless = Vec::from_iter(
            text.split(';')
                .filter(|part| !part.is_empty() && !is_end(part)),
        );
        let rule = format!("RRULE:{}", endless.join(";")).parse::<RRule<Unvalidated>>();
        let rule = rule.map_err(explained)?;

        let (period, step) = match rule.get_freq() {
            Frequency::Yearly => (366, 10 * 86_400),
            Frequency::Monthly => (31, 5 * 86_400),
            Frequency::Weekly => (7, 3 * 86_400),
            Frequency::Daily => (1, 86_400),
            Frequency::Hourly => (1, 3_600),
            Frequency::Minutely => (1, 60),
            Frequency::Secondly => return Err(unsupported("FREQ=SECONDLY")),
        };
        let times = [
            rule.get_by_hour(),
            rule.get_by_minute(),
            rule.get_by_second(),
        ];
        let times: usize = times.iter().map(|list| list.len().max(1)).product();
        if times > MAX_TIMES_IN_A_DAY {
            return Err(unsupported("an RRULE that lists more than 96 times of day"));
        }
        // The library would keep only the days that match both sorts.
        let days = rule.get_by_weekday();
        let numbered = days
            .iter()
            .filter(|day| matches!(day, NWeekday::Nth(..)))
            .count();
        if numbered != 0 && numbered != days.len() {
            return Err(unsupported("a BYDAY that mixes numbered and plain days"));
        }
        // The library would take these for plain days.
        let is_day = |day: &str| {
            let week = day.get(..day.len().saturating_sub(2)).unwrap_or_default();
            week.is_empty() || period >= 31 && week.parse::<i8>().is_ok_and(|week| week != 0)
        };
        let has_bad_day =
            rule_part(&text, "BYDAY").is_some_and(|days| !days.split(',').all(is_day));
        if has_bad_day || rule.get_interval() == 0 {
            return Err(invalid());
        }
        let count =
            rule_part(&text, "COUNT").map(|count| count.parse().ok().filter(|count| *count > 0));
        let until = rule_part(&text, "UNTIL").map(|until| Until::parse(until, start));
        let first = to_chrono(start.local).ok_or_else(invalid)?;
        Ok(Self {
            line: property.line,
            endless: rule.build(first).map_err(explained)?.limit(),
            step,
            first_period: 1 + period * times as u64 / 10,
            count: count.map(|count| count.ok_or_else(invalid)).transpose()?,
            until: until.map(|until| until.ok_or_else(invalid)).transpose()?,
        })
    }

    /// Hands `visit` each time after `start`, in order, for as long as it returns true.
    pub(crate) fn expand(
        &self,
        start: &Moment,
        budget: &mut Budget,
        mut visit: impl FnMut(DateTime) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut charge = |steps| {
            budget
                .charge(steps)
                .map_err(|problem| problem.at(self.line))
        };
        charge(self.first_period)?;
        let times = (&self.endless).into_iter().map_while(from_chrono);
        let mut times = times.filter(|local| *local > start.local);
        let mut previous = start.local;
        // DTSTART counts as the first occurrence.
        for _ in 1..self.count.unwrap_or(usize::MAX) {
            // The library gives up without a word, which must not pass for the rule's end.
            let local = times
                .next()
                .ok_or_else(|| Problem::BarrenRule.at(self.line))?;
            charge(1 + local.duration_since(previous).as_secs().unsigned_abs() / self.step)?;
            previous = local;
            let is_over = match self.until {
                Some(Until::Day(last)) => local.date() > last,
                Some(Until::Instant(last)) => time::instant(local, &start.zone) > last,
                None => false,
            };
            if is_over || !visit(local)? {
                break;
            }
        }
        Ok(())
    }
}

impl Until {
    fn parse(text: &str, start: &Moment) -> Option<Self> {
        let until = Moment::parse(text, &start.zone)?;
        Some(if until.is_date {
            Self::Day(until.local.date())
        } else if start.is_date && text.ends_with("00Z") {
            // Outlook writes the last day's midnight as UTC, from a zone that it may not name.
            let noon = until.local.saturating_add(SignedDuration::from_hours(12));
            Self::Day(
                noon.date()
                    .max(start.zone.to_datetime(until.instant()).date()),
            )
        } else {
            Self::Instant(until.instant())
        })
    }
}

/// UTC stands for the wall clock here.
fn to_chrono(local: DateTime) -> Option<chrono::DateTime<rrule::Tz>> {
    let [month, day, hour, minute, second] = [
        local.month(),
        local.day(),
        local.hour(),
        local.minute(),
        local.second(),
    ]
    .map(|part| u32::from(part.unsigned_abs()));
    (rrule::Tz::UTC.with_ymd_and_hms(local.year().into(), month, day, hour, minute, second))
        .single()
}

fn from_chrono(time: chrono::DateTime<rrule::Tz>) -> Option<DateTime> {
    let time = time.naive_utc();
    let [month, day, hour, minute, second] = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
    ]
    .map(|part| part as i8);
    DateTime::new(
        time.year().try_into().ok()?,
        month,
        day,
        hour,
        minute,
        second,
        0,
    )
    .ok()
}
