//! ChangeWindow: times at which changes are blocked, for gates to name.

use jiff::Timestamp;
use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::calendar::{CalendarSpec, FeedStatus};
use crate::shape::{Invalid, Shape, Warnings, require};
use crate::time;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "ChangeWindow",
    shortname = "cw",
    category = "tidegate",
    status = "ChangeWindowStatus",
    derive = "PartialEq",
    doc = "Times at which changes are blocked. It takes effect only through a gate that names it.",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"Active","type":"boolean","jsonPath":".status.active"}"#,
    printcolumn = r#"{"name":"Until","type":"string","jsonPath":".status.until"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ChangeWindowSpec {
    /// A blackout blocks from start to end. A recurring window blocks outside its schedule. A
    /// calendar blocks during its events.
    #[serde(rename = "type")]
    pub type_: WindowType,
    /// When a blackout begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    /// When a blackout is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<Timestamp>,
    /// Set in place of end, for a blackout that lasts until it is changed or deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub until_lifted: bool,
    /// What the window is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When a recurring window allows changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// Where a calendar's events come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<CalendarSpec>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum WindowType {
    #[default]
    Blackout,
    Recurring,
    Calendar,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// The IANA time zone of the days and hours. UTC when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub timezone: String,
    /// Days from Mon to Sun. Every day when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_days: Vec<String>,
    /// HH:MM-HH:MM. Hours that pass midnight belong to the day on which they start. All day
    /// when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub allowed_hours: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ChangeWindowStatus {
    /// Whether the window blocks changes now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active: Option<bool>,
    /// When that next changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The state in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The last copy of a calendar's feed, which gates read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feed: Option<FeedStatus>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

/// A ChangeWindow that has been parsed and found sound.
#[derive(Clone, Debug, PartialEq)]
pub enum Window {
    /// `start` is before `end`, if it has one.
    Blackout {
        start: Timestamp,
        end: Option<Timestamp>,
    },
    /// Changes are allowed from `opens` on each of `days`, which is never empty, until
    /// `closes`. When `closes <= opens` that is on the next day, so all day is 00:00 to 00:00.
    Recurring {
        zone: TimeZone,
        days: Vec<Weekday>,
        opens: Time,
        closes: Time,
    },
    /// Its events have yet to be read from `spec.calendar` or `status.feed`.
    Calendar,
}

const DAYS: [(&str, &str, Weekday); 7] = [
    ("Mon", "Monday", Weekday::Monday),
    ("Tue", "Tuesday", Weekday::Tuesday),
    ("Wed", "Wednesday", Weekday::Wednesday),
    ("Thu", "Thursday", Weekday::Thursday),
    ("Fri", "Friday", Weekday::Friday),
    ("Sat", "Saturday", Weekday::Saturday),
    ("Sun", "Sunday", Weekday::Sunday),
];

impl ChangeWindowSpec {
    pub fn window(&self) -> Result<Window, Invalid> {
        let is_used = self.calendar.is_none() || self.type_ == WindowType::Calendar;
        require(is_used, "spec.calendar", "is only for the type calendar")?;
        let is_used = !self.until_lifted || self.type_ == WindowType::Blackout;
        require(is_used, "spec.untilLifted", "is only for a blackout")?;
        match self.type_ {
            WindowType::Calendar => {
                require(self.start.is_none(), "spec.start", "is only for a blackout")?;
                require(self.end.is_none(), "spec.end", "is only for a blackout")?;
                let reason = "is only for a recurring window";
                require(self.schedule.is_none(), "spec.schedule", reason)?;
                let missing = || Invalid::new("spec.calendar", "is required for a calendar");
                self.calendar.as_ref().ok_or_else(missing)?.check()?;
                Ok(Window::Calendar)
            }
            WindowType::Blackout => {
                let reason = "is only for a recurring window";
                require(self.schedule.is_none(), "spec.schedule", reason)?;
                let missing = |field| Invalid::new(field, "is required for a blackout");
                let start = self.start.ok_or_else(|| missing("spec.start"))?;
                let end = match self.until_lifted {
                    true => None,
                    false => Some(self.end.ok_or_else(|| missing("spec.end"))?),
                };
                require(
                    end == self.end,
                    "spec.end",
                    "cannot be set with spec.untilLifted",
                )?;
                let is_ordered = end.is_none_or(|end| start < end);
                require(is_ordered, "spec.end", "must be after spec.start")?;
                Ok(Window::Blackout { start, end })
            }
            WindowType::Recurring => {
                require(self.start.is_none(), "spec.start", "is only for a blackout")?;
                require(self.end.is_none(), "spec.end", "is only for a blackout")?;
                let missing =
                    || Invalid::new("spec.schedule", "is required for a recurring window");
                self.schedule.as_ref().ok_or_else(missing)?.window()
            }
        }
    }
}

impl Schedule {
    fn window(&self) -> Result<Window, Invalid> {
        let (opens, closes) = self.hours()?;
        Ok(Window::Recurring {
            zone: time::zone(&self.timezone, "spec.schedule.timezone")?,
            days: self.days()?,
            opens,
            closes,
        })
    }

    fn days(&self) -> Result<Vec<Weekday>, Invalid> {
        let mut days = Vec::new();
        for (index, name) in self.allowed_days.iter().enumerate() {
            let named =
                |short, long| name.eq_ignore_ascii_case(short) || name.eq_ignore_ascii_case(long);
            let Some(&(.., day)) = DAYS.iter().find(|&&(short, long, _)| named(short, long)) else {
                return Err(Invalid::new(
                    format!("spec.schedule.allowedDays[{index}]"),
                    format!("{name:?} is not one of Mon, Tue, Wed, Thu, Fri, Sat, Sun"),
                ));
            };
            if !days.contains(&day) {
                days.push(day);
            }
        }
        if days.is_empty() {
            days.extend(DAYS.map(|(.., day)| day));
        }
        Ok(days)
    }

    fn hours(&self) -> Result<(Time, Time), Invalid> {
        const FIELD: &str = "spec.schedule.allowedHours";
        let text = &self.allowed_hours;
        if text.is_empty() {
            return Ok((Time::MIN, Time::MIN));
        }
        let malformed = || Invalid::new(FIELD, format!("{text:?} is not of the form 09:00-17:30"));
        let clock = |part: &str| Time::strptime("%H:%M", part.trim()).map_err(|_| malformed());
        let (from, to) = text.split_once('-').ok_or_else(malformed)?;
        let opens = clock(from)?;
        if to.trim() == "24:00" {
            return Ok((opens, Time::MIN));
        }
        let closes = clock(to)?;
        let reason = "starts when it ends; write 00:00-24:00 for all day";
        require(opens != closes, FIELD, reason)?;
        Ok((opens, closes))
    }
}

impl Shape for ChangeWindow {
    fn check(&self) -> Result<Warnings, Invalid> {
        self.spec.window()?;
        let limitless = (self.spec.schedule.as_ref()).is_some_and(|schedule| {
            schedule.allowed_days.is_empty() && schedule.allowed_hours.is_empty()
        });
        let warning = "spec.schedule lists no days and no hours, so this window never blocks";
        Ok(limitless.then(|| warning.to_owned()).into_iter().collect())
    }
}
