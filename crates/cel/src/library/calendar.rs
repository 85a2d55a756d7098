//! The parts of timestamps and durations. Each reading notes when it will next change.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ToSpan};

use super::overload::{Call, Literal, Outcome, Overload, Run, method};
use crate::types::Kind::{Duration, Int, Str, Timestamp};
use crate::{Value, time};

const fn in_utc(name: &'static str, run: Run) -> Overload {
    method(name, &[Timestamp], Int, run).slow()
}

const fn in_zone(name: &'static str, run: Run) -> Overload {
    method(name, &[Timestamp, Str], Int, run)
        .slow()
        .taking(Literal::Zone)
}

const YEAR: Run = |call| read(call, Unit::Year, |at| at.year());
const MONTH: Run = |call| read(call, Unit::Month, |at| i16::from(at.month()) - 1);
const DAY_OF_YEAR: Run = |call| read(call, Unit::Day, |at| at.day_of_year() - 1);
const DAY_OF_MONTH: Run = |call| read(call, Unit::Day, |at| i16::from(at.day()) - 1);
const DATE: Run = |call| read(call, Unit::Day, |at| at.day().into());
const DAY_OF_WEEK: Run = |call| {
    read(call, Unit::Day, |at| {
        at.weekday().to_sunday_zero_offset().into()
    })
};
const HOURS: Run = |call| read(call, Unit::Hour, |at| at.hour().into());
const MINUTES: Run = |call| read(call, Unit::Minute, |at| at.minute().into());
const SECONDS: Run = |call| read(call, Unit::Second, |at| at.second().into());
const MILLISECONDS: Run = |call| read(call, Unit::Second, |at| at.millisecond());

pub(super) const OVERLOADS: &[Overload] = &[
    in_utc("getFullYear", YEAR),
    in_zone("getFullYear", YEAR),
    in_utc("getMonth", MONTH),
    in_zone("getMonth", MONTH),
    in_utc("getDayOfYear", DAY_OF_YEAR),
    in_zone("getDayOfYear", DAY_OF_YEAR),
    in_utc("getDayOfMonth", DAY_OF_MONTH),
    in_zone("getDayOfMonth", DAY_OF_MONTH),
    in_utc("getDate", DATE),
    in_zone("getDate", DATE),
    in_utc("getDayOfWeek", DAY_OF_WEEK),
    in_zone("getDayOfWeek", DAY_OF_WEEK),
    in_utc("getHours", HOURS),
    in_zone("getHours", HOURS),
    in_utc("getMinutes", MINUTES),
    in_zone("getMinutes", MINUTES),
    in_utc("getSeconds", SECONDS),
    in_zone("getSeconds", SECONDS),
    in_utc("getMilliseconds", MILLISECONDS),
    in_zone("getMilliseconds", MILLISECONDS),
    method("getHours", &[Duration], Int, |call| {
        whole_units(call, SignedDuration::from_hours(1))
    }),
    method("getMinutes", &[Duration], Int, |call| {
        whole_units(call, SignedDuration::from_mins(1))
    }),
    method("getSeconds", &[Duration], Int, |call| {
        whole_units(call, SignedDuration::from_secs(1))
    }),
    method("getMilliseconds", &[Duration], Int, |call| {
        whole_units(call, SignedDuration::from_millis(1))
    }),
];

#[derive(Clone, Copy)]
enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl Unit {
    /// When the wall clock next starts a new one of these.
    fn next_after(self, local: DateTime) -> DateTime {
        let (today, hour, minute) = (local.date(), local.hour(), local.minute());
        match self {
            Unit::Year => local
                .first_of_year()
                .start_of_day()
                .saturating_add(1.year()),
            Unit::Month => local
                .first_of_month()
                .start_of_day()
                .saturating_add(1.month()),
            Unit::Day => local.start_of_day().saturating_add(1.day()),
            Unit::Hour => today.at(hour, 0, 0, 0).saturating_add(1.hour()),
            Unit::Minute => today.at(hour, minute, 0, 0).saturating_add(1.minute()),
            Unit::Second => local,
        }
    }
}

fn time_of(call: &Call<'_, '_>) -> SignedDuration {
    match call.args[0] {
        Value::Timestamp(time) | Value::Duration(time) => time,
        _ => SignedDuration::ZERO,
    }
}

fn read<'a>(call: &mut Call<'a, '_>, unit: Unit, part: fn(DateTime) -> i16) -> Outcome<'a> {
    let zone = if call.args.len() == 2 {
        time::zone(call.text(1))?
    } else {
        TimeZone::UTC
    };
    let since_epoch = time_of(call);
    let instant = jiff::Timestamp::from_duration(since_epoch).unwrap_or(jiff::Timestamp::MAX);
    let offset = SignedDuration::from_secs(zone.to_offset(instant).seconds().into());
    let local = time::EPOCH.saturating_add(since_epoch + offset);
    call.budget.changes_after(|| {
        let boundary = unit.next_after(local).duration_since(local);
        let shift = zone
            .following(instant)
            .next()
            .map(|change| change.timestamp().duration_since(instant));
        shift.map_or(boundary, |shift| shift.min(boundary))
    });
    Ok(Value::Int(part(local).into()))
}

/// The clock may lengthen a duration or shorten it, so the nearer boundary counts.
fn whole_units<'a>(call: &mut Call<'a, '_>, unit: SignedDuration) -> Outcome<'a> {
    let (nanos, unit) = (time_of(call).as_nanos(), unit.as_nanos());
    let past = nanos.abs() % unit;
    call.budget
        .changes_after(|| SignedDuration::from_nanos((unit - past).min(past + 1) as i64));
    Ok(Value::Int((nanos / unit) as i64))
}
