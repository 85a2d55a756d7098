//! Timestamps, durations and time zones: their ranges and their text.

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use super::error::invalid;
use super::{EvalError, Value};

pub(super) const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// The years 1 to 9999.
const TIMESTAMPS: RangeInclusive<SignedDuration> =
    SignedDuration::from_secs(-62_135_596_800)..=SignedDuration::new(253_402_300_799, 999_999_999);

/// A duration's units in nanoseconds, each before any that it starts with.
const UNITS: [(&str, i128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

pub(super) fn timestamp<'a>(since_epoch: SignedDuration) -> Result<Value<'a>, EvalError> {
    if TIMESTAMPS.contains(&since_epoch) {
        Ok(Value::Timestamp(since_epoch))
    } else {
        Err(EvalError::new(
            "a timestamp must be within the years 1 to 9999",
        ))
    }
}

/// As in Go, a duration is a 64-bit count of nanoseconds.
pub(super) fn duration<'a>(length: SignedDuration) -> Result<Value<'a>, EvalError> {
    match i64::try_from(length.as_nanos()) {
        Ok(_) => Ok(Value::Duration(length)),
        Err(_) => Err(EvalError::new("a duration must be under 292 years")),
    }
}

/// Whether `text` has a digit wherever `shape` has a zero, and is the same elsewhere.
pub(super) fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text.bytes().zip(shape.bytes()).all(|(byte, wanted)| {
            if wanted == b'0' {
                byte.is_ascii_digit()
            } else {
                byte == wanted
            }
        })
}

/// RFC 3339, and none of the other forms of ISO 8601 that jiff reads.
pub(super) fn parse_timestamp(text: &str) -> Option<SignedDuration> {
    let (start, rest) = text.split_at_checked(19)?;
    let offset = rest.strip_prefix('.').map_or(rest, |fraction| {
        fraction.trim_start_matches(|c: char| c.is_ascii_digit())
    });
    let strict = has_shape(start, "0000-00-00T00:00:00")
        && !start.ends_with("60")
        && ["Z", "+00:00", "-00:00"]
            .iter()
            .any(|shape| has_shape(offset, shape));
    let pieces = Pieces::parse(text).ok().filter(|_| strict)?;
    let local = pieces
        .date()
        .to_datetime(pieces.time()?)
        .duration_since(EPOCH);
    Some(local - SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into()))
}

/// Go's form: an optional sign, then numbers with units, such as `1h30m` or `1.5s`.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut nanos: i128 = 0;
    loop {
        let (whole, fraction, after) = split_decimal(rest)?;
        let (unit, scale) = UNITS.iter().find(|(unit, _)| after.starts_with(unit))?;
        let fraction = &fraction[..fraction.len().min(18)];
        let part = digits(fraction)? * scale / 10_i128.pow(fraction.len() as u32);
        nanos = nanos
            .checked_add(digits(whole)?.checked_mul(*scale)?)?
            .checked_add(part)?;
        rest = &after[unit.len()..];
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -nanos } else { nanos };
            return i64::try_from(signed).ok().map(SignedDuration::from_nanos);
        }
    }
}

/// Splits `12.5rest` into `12`, `5` and `rest`. One of the first two may be empty.
pub(super) fn split_decimal(text: &str) -> Option<(&str, &str, &str)> {
    let leading_digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = text.split_at(leading_digits(text));
    let (fraction, rest) = rest
        .strip_prefix('.')
        .map_or(("", rest), |rest| rest.split_at(leading_digits(rest)));
    (whole.len() + fraction.len() > 0).then_some((whole, fraction, rest))
}

/// The value of a run of digits, which is zero for none.
pub(super) fn digits(text: &str) -> Option<i128> {
    if text.is_empty() {
        Some(0)
    } else {
        text.parse().ok()
    }
}

/// An IANA name from the built-in database, or an offset such as `-02:30`.
pub(super) fn zone(name: &str) -> Result<TimeZone, EvalError> {
    let found = match name
        .strip_prefix(['+', '-'])
        .unwrap_or(name)
        .split_once(':')
    {
        Some((hours, minutes)) => hours
            .parse::<u8>()
            .ok()
            .zip(minutes.parse::<u8>().ok())
            .and_then(|(hours, minutes)| {
                let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
                Offset::from_seconds(if name.starts_with('-') {
                    -seconds
                } else {
                    seconds
                })
                .ok()
                .map(TimeZone::fixed)
            }),
        None => TimeZoneDatabase::bundled()
            .get(name)
            .ok()
            .filter(|zone| !zone.is_unknown()),
    };
    found.ok_or_else(|| invalid(name, "a time zone, such as \"Europe/Berlin\" or \"+02:00\""))
}

/// RFC 3339 in UTC.
pub(super) fn format_timestamp(since_epoch: SignedDuration) -> String {
    format!("{}Z", EPOCH.saturating_add(since_epoch))
}

/// Seconds, such as `90s` or `-0.5s`.
pub(super) fn format_duration(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let length = duration.unsigned_abs();
    let digits = format!("{}.{:09}", length.as_secs(), length.subsec_nanos());
    format!(
        "{sign}{}s",
        digits.trim_end_matches('0').trim_end_matches('.')
    )
}
