//! Which entries a reader wants, and so which pages it needs.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::page::{Heading, topic};
use tidegate_api::tidegate::record::{Entry, EntryType};

const FREEZES: [EntryType; 2] = [EntryType::Freeze, EntryType::Lift];

/// An empty field picks everything. A gap is picked whatever it may have swallowed.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub namespaces: Vec<String>,
    /// The environments of `namespaces`, whose freezes are shown with them.
    pub their_environments: Vec<String>,
    pub environment: String,
    pub app: String,
    pub types: Vec<EntryType>,
    /// Words that must all occur, in any case.
    pub words: String,
    pub since: Option<Timestamp>,
    /// Only what comes after the entry with this time and ID, when the newest is first.
    pub before: Option<(Timestamp, String)>,
}

impl Filter {
    pub(crate) fn picks(&self, entry: &Entry) -> bool {
        let is_in_time = Some(entry.at) >= self.since
            && (self.before.as_ref()).is_none_or(|(at, id)| (entry.at, &entry.id) < (*at, id));
        let is_wanted = || {
            (self.environment.is_empty() || covers(entry, &self.environment))
                && (self.app.is_empty() || entry.app == self.app || freezes(entry, &self.app))
                && (self.types.is_empty() || self.types.contains(&entry.type_))
                && self.has_words(entry)
        };
        is_in_time && (entry.type_ == EntryType::Gap || is_wanted())
    }

    /// Whether an entry about the whole cluster concerns the chosen namespaces.
    pub(crate) fn is_concerned_by(&self, entry: &Entry) -> bool {
        let mut environments = self.their_environments.iter();
        let is_chosen = |name| self.namespaces.contains(name);
        let is_named = entry.namespaces.is_empty() || entry.namespaces.iter().any(is_chosen);
        entry.type_ == EntryType::Gap || is_named && environments.any(|name| covers(entry, name))
    }

    pub(crate) fn needs(&self, page: &Heading) -> bool {
        let holds = |field, value: &str| page.may_hold(&topic(field, value));
        let has_type = |type_: &EntryType| holds("type", (*type_).into());
        let has_environment =
            || holds("environment", &self.environment) || holds("environment", "*");
        let is_wanted = (self.environment.is_empty() || has_environment())
            && (self.app.is_empty() || holds("app", &self.app) || FREEZES.iter().any(has_type))
            && (self.types.is_empty() || self.types.iter().any(has_type));
        (self.before.as_ref()).is_none_or(|(at, _)| page.span[0] <= at.as_second())
            && (is_wanted || has_type(&EntryType::Gap))
    }

    fn has_words(&self, entry: &Entry) -> bool {
        let mut words = self.words.split_whitespace().peekable();
        if words.peek().is_none() {
            return true;
        }
        let texts = [&entry.user, &entry.namespace, &entry.name, &entry.app]
            .into_iter()
            .chain([&entry.version, &entry.message])
            .chain(entry.images.iter().chain(&entry.gates))
            .chain(entry.annotations.values());
        let text = Vec::from_iter(texts.map(|text| text.to_lowercase())).join(" ");
        words.all(|word| text.contains(&word.to_lowercase()))
    }
}

/// Whether `entry` begins or ends a freeze that names `app`.
fn freezes(entry: &Entry, app: &str) -> bool {
    FREEZES.contains(&entry.type_) && entry.apps.iter().any(|name| name == app)
}

pub(crate) fn covers(entry: &Entry, environment: &str) -> bool {
    let mut listed = entry.environment.split(',');
    listed.any(|name| name == "*" || name == environment)
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is no time: write a length such as 30d or 12h, a date such as 2027-01-09, or RFC 3339"
)]
pub struct TimeError(String);

/// Reads a length of time before `now`, a date in UTC, or an instant.
pub fn parse_since(text: &str, now: Timestamp) -> Result<Timestamp, TimeError> {
    let ago = || {
        let span = text
            .parse::<Span>()
            .ok()
            .filter(|span| !span.is_negative())?;
        let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        now.checked_sub(length).ok()
    };
    // A date would also be read from a time that has no offset.
    let date = || {
        let date = Date::strptime("%Y-%m-%d", text).ok()?;
        Some(date.to_zoned(TimeZone::UTC).ok()?.timestamp())
    };
    (text.parse().ok().or_else(date).or_else(ago)).ok_or_else(|| TimeError(text.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::page::Stream;

    #[test]
    fn since_takes_lengths_dates_and_instants() {
        let now = "2027-02-10T12:00:00Z".parse().unwrap();
        let since = |text| parse_since(text, now).map(|at| at.to_string());
        assert_eq!(since("30d").unwrap(), "2027-01-11T12:00:00Z");
        assert_eq!(since("1h30m").unwrap(), "2027-02-10T10:30:00Z");
        assert_eq!(since("2w").unwrap(), "2027-01-27T12:00:00Z");
        assert_eq!(since("2027-01-09").unwrap(), "2027-01-09T00:00:00Z");
        assert_eq!(
            since("2027-01-09T10:00:00+02:00").unwrap(),
            "2027-01-09T08:00:00Z"
        );
        for bad in [
            "",
            "30",
            "-1d",
            "soon",
            "2027-13-01",
            "2027-01-09T10:00",
            "9999999999d",
        ] {
            assert_eq!(since(bad), Err(TimeError(bad.into())));
        }
    }

    #[test]
    fn a_page_is_needed_only_for_its_topics_or_a_gap() {
        let release = Entry {
            environment: "prod".into(),
            app: "cart".into(),
            ..Entry::default()
        };
        let stream = Stream::of(&release);
        let gap = stream.gap("cause", [release.at; 2], 1, "lost");
        let heading = |entries: &[Entry]| Heading::of(&stream.page(1, entries).unwrap()).unwrap();
        let filter = |environment: &str, app: &str, types: &[EntryType]| Filter {
            environment: environment.into(),
            app: app.into(),
            types: types.into(),
            ..Filter::default()
        };
        for (filter, is_wanted) in [
            (filter("prod", "cart", &[EntryType::Release]), true),
            (filter("test", "", &[]), false),
            (filter("", "till", &[]), false),
            (filter("", "", &[EntryType::Lift]), false),
        ] {
            assert_eq!(filter.picks(&release), is_wanted);
            assert_eq!(
                filter.needs(&heading(std::slice::from_ref(&release))),
                is_wanted
            );
            assert!(filter.picks(&gap) && filter.needs(&heading(std::slice::from_ref(&gap))));
        }
    }
}
