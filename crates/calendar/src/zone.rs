//! What a TZID means: an IANA name, a Windows name, or the file's own definition.

use std::cell::RefCell;
use std::collections::HashMap;

use jiff::tz::TimeZone;
use windows_timezones::WindowsTimezone;

use crate::component::{Component, Property, unescape};
use crate::error::{Error, Problem};
use crate::recurrence::rule_part;

const WEEKDAYS: [&str; 7] = ["SU", "MO", "TU", "WE", "TH", "FR", "SA"];

pub(crate) struct Zones<'a> {
    /// For dates, and for times that name no zone.
    pub default: TimeZone,
    definitions: HashMap<String, &'a Component>,
    found: RefCell<HashMap<String, TimeZone>>,
}

impl<'a> Zones<'a> {
    pub(crate) fn new(calendar: &'a Component, given: Option<&TimeZone>) -> Result<Self, Error> {
        let definitions = calendar.children("VTIMEZONE");
        let mut zones = Self {
            default: given.cloned().unwrap_or(TimeZone::UTC),
            definitions: (definitions.map(|zone| (unescape(zone.text("TZID")), zone))).collect(),
            found: RefCell::default(),
        };
        let mut own = calendar.all("X-WR-TIMEZONE");
        if let (None, Some(own)) = (given, own.find(|own| !own.value.is_empty())) {
            zones.default = zones.get(&own.value, own)?;
        }
        Ok(zones)
    }

    /// A known name comes first, since a definition is only as current as the program that wrote it.
    pub(crate) fn get(&self, name: &str, user: &Property) -> Result<TimeZone, Error> {
        if let Some(zone) = self.found.borrow().get(name) {
            return Ok(zone.clone());
        }
        let zone = known(name).or_else(|| defined(self.definitions.get(&unescape(name))?));
        let zone = zone.ok_or_else(|| Problem::UnknownZone.at(user.line).quoting(name))?;
        (self.found.borrow_mut()).insert(name.to_owned(), zone.clone());
        Ok(zone)
    }
}

fn known(name: &str) -> Option<TimeZone> {
    let iana = |name: &str| (!name.is_empty()).then(|| tidegate_api::time::zone(name, "").ok())?;
    let windows = || iana(name.parse::<WindowsTimezone>().ok()?.tzdb_id());
    // Such as /mozilla.org/20070129_1/Europe/Berlin. An IANA name has at most three parts.
    let prefixed = || {
        let slashes = Vec::from_iter(name.rmatch_indices('/').take(3));
        (slashes.iter().rev()).find_map(|(index, _)| iana(&name[index + 1..]))
    };
    let is_prefixed = name.starts_with('/') || name.starts_with("tzone:");
    (iana(name).or_else(windows)).or_else(|| is_prefixed.then(prefixed)?)
}

/// The latest rules of a VTIMEZONE, by way of a POSIX zone.
fn defined(zone: &Component) -> Option<TimeZone> {
    let latest = |kind| zone.children(kind).max_by_key(|part| part.text("DTSTART"));
    let standard = latest("STANDARD")?;
    let winter = offset(standard)?;
    let is_over = |daylight: &Component| {
        let rule = daylight.text("RRULE");
        (rule.is_empty() || rule_part(rule, "UNTIL").is_some())
            && standard.text("RRULE").is_empty()
            && daylight.text("DTSTART") < standard.text("DTSTART")
    };
    let posix = match latest("DAYLIGHT").filter(|daylight| !is_over(daylight)) {
        // Outlook gives a zone without summer time both parts, with one offset.
        Some(daylight) if offset(daylight)? != winter => {
            let (begins, ends) = (onset(daylight)?, onset(standard)?);
            format!("STD{winter}DST{},{begins},{ends}", offset(daylight)?)
        }
        _ => format!("STD{winter}"),
    };
    TimeZone::posix(&posix).ok()
}

/// POSIX counts westwards, so +0100 is -01:00.
fn offset(part: &Component) -> Option<String> {
    let text = part.text("TZOFFSETTO");
    let sign = match text.get(..1)? {
        "+" => '-',
        "-" => '+',
        _ => return None,
    };
    Some(format!("{sign}{}:{}", text.get(1..3)?, text.get(3..5)?))
}

/// Such as `M3.5.0/02:00`, for two o'clock on the last Sunday of March.
fn onset(part: &Component) -> Option<String> {
    let rule = part.text("RRULE");
    if rule_part(rule, "FREQ")? != "YEARLY" || rule_part(rule, "UNTIL").is_some() {
        return None;
    }
    let (month, day) = (rule_part(rule, "BYMONTH")?, rule_part(rule, "BYDAY")?);
    let (week, day) = day.split_at_checked(day.len().checked_sub(2)?)?;
    let week = match week.parse::<i8>().ok()? {
        -1 => 5,
        week => week,
    };
    let day = WEEKDAYS.iter().position(|name| *name == day)?;
    let (_, time) = part.text("DTSTART").split_once('T')?;
    Some(format!(
        "M{month}.{week}.{day}/{}:{}",
        time.get(..2)?,
        time.get(2..4)?
    ))
}
