//! The calendar of a ChangeWindow, and what the controller keeps of a feed.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::names;
use crate::shape::{Invalid, anonymous_url, require};
use crate::time::{self, GoDuration};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct CalendarSpec {
    /// The text of an iCalendar file.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ical: String,
    /// The address of a public feed. Every user of the cluster can read it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// A Secret whose key url holds the address of a private feed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<FeedSecretRef>,
    /// The IANA time zone of events that name none. When absent, the file's X-WR-TIMEZONE, or else UTC.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub timezone: String,
    /// How often to fetch a feed, from 1s up. 5m when absent. A copy older than three intervals fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FeedSecretRef {
    /// The Secret's name.
    pub name: String,
    /// Its namespace. The first policy namespace when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct FeedStatus {
    /// When the feed was last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_at: Option<Timestamp>,
    /// Why the latest attempt failed, if it did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub error: String,
    /// Its recent and coming events.
    pub events: Vec<CalendarEvent>,
    /// Set if the feed has later events too. All that start before this time are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CalendarEvent {
    /// The first instant that it blocks.
    pub start: Timestamp,
    /// The first instant that it no longer blocks.
    pub end: Timestamp,
    /// Its title. Those of a private feed are left out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
}

impl CalendarSpec {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let is_inline = !self.ical.is_empty();
        let sources = [is_inline, !self.url.is_empty(), self.secret_ref.is_some()];
        let is_one = sources.iter().filter(|is_set| **is_set).count() == 1;
        require(
            is_one,
            "spec.calendar",
            "needs exactly one of ical, url and secretRef",
        )?;
        let is_used = !is_inline || self.interval.is_none();
        require(is_used, "spec.calendar.interval", "is only for a feed")?;
        if !self.url.is_empty() {
            let url = anonymous_url(&feed_url(&self.url), "spec.calendar.url")?;
            // As Google Calendar spells its "secret address".
            let is_private = url.path().ends_with("/basic.ics") && url.path().contains("/private-");
            let reason = "is a private address, which every user could read here; use secretRef";
            require(!is_private, "spec.calendar.url", reason)?;
        }
        if let Some(FeedSecretRef { name, namespace }) = &self.secret_ref {
            let is_valid = names::is_dns_subdomain(name)
                && (namespace.is_empty() || names::is_dns_label(namespace));
            require(is_valid, "spec.calendar.secretRef", "cannot name a Secret")?;
        }
        self.zone().and(self.interval()).map(drop)
    }

    pub fn zone(&self) -> Result<Option<TimeZone>, Invalid> {
        let zone = time::zone(&self.timezone, "spec.calendar.timezone")?;
        Ok((!self.timezone.is_empty()).then_some(zone))
    }

    pub fn interval(&self) -> Result<Duration, Invalid> {
        time::interval(
            self.interval.as_ref(),
            DEFAULT_INTERVAL,
            "spec.calendar.interval",
        )
    }
}

/// The address to fetch. Calendar programs write `webcal://` for HTTPS.
pub fn feed_url(text: &str) -> String {
    match text.trim().split_once("://") {
        Some(("webcal" | "webcals", rest)) => format!("https://{rest}"),
        _ => text.trim().to_owned(),
    }
}
