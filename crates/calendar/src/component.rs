//! Bytes to components, keeping only the properties that bear on time.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::MAX_BYTES;
use crate::error::{Error, Problem};
use crate::event::MAX_EVENTS;

const MAX_DEPTH: usize = 8;
/// Bounds memory, since an item takes far more of it than its text does.
pub(crate) const MAX_ITEMS: usize = 200_000;
/// How many items a rule counts as.
const RULE_ITEMS: usize = 10;
const KEPT: [&str; 15] = [
    "DTEND",
    "DTSTART",
    "DURATION",
    "EXDATE",
    "EXRULE",
    "RDATE",
    "RECURRENCE-ID",
    "RRULE",
    "STATUS",
    "SUMMARY",
    "TZID",
    "TZOFFSETTO",
    "UID",
    "X-MICROSOFT-CDO-ALLDAYEVENT",
    "X-WR-TIMEZONE",
];

#[derive(Default)]
pub(crate) struct Component {
    pub name: String,
    pub line: usize,
    properties: Vec<Property>,
    children: Vec<Component>,
}

pub(crate) struct Property {
    name: &'static str,
    pub line: usize,
    pub value: String,
    pub zone: Option<String>,
    /// Whether it has `RANGE`, which extends a change to later occurrences.
    pub has_range: bool,
}

impl Component {
    pub(crate) fn all(&self, name: &'static str) -> impl Iterator<Item = &Property> {
        (self.properties.iter()).filter(move |property| property.name == name)
    }

    /// A property that may appear only once.
    pub(crate) fn one(&self, name: &'static str) -> Result<Option<&Property>, Error> {
        let mut found = self.all(name);
        match (found.next(), found.next()) {
            (_, Some(second)) => Err(second.error(Problem::Repeated)),
            (first, None) => Ok(first),
        }
    }

    pub(crate) fn text(&self, name: &'static str) -> &str {
        self.all(name).next().map_or("", |property| &property.value)
    }

    pub(crate) fn children(&self, name: &'static str) -> impl Iterator<Item = &Component> {
        self.children.iter().filter(move |child| child.name == name)
    }
}

impl Property {
    fn parse(name: &'static str, line: usize, text: &str) -> Result<Self, Error> {
        let parsed = ical::PropertyParser::from_reader(text.as_bytes()).next();
        let malformed = || Problem::MalformedLine.at(line).quoting(text);
        let parsed = parsed.and_then(Result::ok).ok_or_else(malformed)?;
        let parameters = parsed.params.unwrap_or_default();
        let parameter = |name: &str| parameters.iter().find(|(key, _)| key == name);
        Ok(Self {
            name,
            line,
            value: parsed.value.unwrap_or_default().trim().to_owned(),
            zone: parameter("TZID").map(|(_, parts)| parts.join(",")),
            has_range: parameter("RANGE").is_some(),
        })
    }

    pub(crate) fn error(&self, problem: Problem) -> Error {
        let quoted = format!("{}:{}", self.name, self.value);
        problem.at(self.line).quoting(&quoted)
    }
}

/// The VCALENDARs of a file. There is at least one.
pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<Component>, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::TooLarge.into());
    }
    let mut decoded = Vec::new();
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut decoder = decoder.utf8_passthru(true).strip_bom(true).build(bytes);
    (decoder.read_to_end(&mut decoded)).map_err(|_| Problem::NotCalendar)?;

    let (mut calendars, mut open, mut events) = (Vec::new(), Vec::<Component>::new(), 0);
    let mut items = 0;
    let mut count = |more: usize| {
        items += more;
        (items <= MAX_ITEMS)
            .then_some(())
            .ok_or(Problem::TooManyItems)
    };
    for (line, text) in unfolded(&decoded) {
        let text = text.trim();
        if open.is_empty() && !text.eq_ignore_ascii_case("BEGIN:VCALENDAR") {
            return Err(Problem::NotCalendar.at(line));
        }
        let is_name = |name: &str| {
            !name.is_empty()
                && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let (name, rest) = (text.split_once([':', ';']))
            .filter(|(name, _)| is_name(name) && text.contains(':'))
            .ok_or_else(|| Problem::MalformedLine.at(line).quoting(text))?;
        let mismatch = || Problem::Nesting.at(line).quoting(text);
        if name.eq_ignore_ascii_case("BEGIN") {
            let name = rest.trim().to_ascii_uppercase();
            // An event anywhere else would go unread.
            if open.len() == MAX_DEPTH || name == "VEVENT" && open.len() != 1 {
                return Err(mismatch());
            }
            count(1)?;
            events += usize::from(name == "VEVENT");
            if events > MAX_EVENTS {
                return Err(Problem::TooManyEvents.into());
            }
            open.push(Component {
                name,
                line,
                ..Component::default()
            });
        } else if name.eq_ignore_ascii_case("END") {
            let closed = open.pop_if(|last| last.name.eq_ignore_ascii_case(rest.trim()));
            let closed = closed.ok_or_else(mismatch)?;
            (open
                .last_mut()
                .map_or(&mut calendars, |parent| &mut parent.children))
            .push(closed);
        } else if let Some(name) = KEPT.iter().find(|kept| kept.eq_ignore_ascii_case(name))
            && let Some(component) = open.last_mut()
        {
            count(match *name {
                "RRULE" => RULE_ITEMS,
                _ => text.split(',').count(),
            })?;
            component
                .properties
                .push(Property::parse(name, line, text)?);
        }
    }
    match (open.is_empty(), calendars.is_empty()) {
        (false, _) => Err(Problem::CutShort.into()),
        (true, true) => Err(Problem::NotCalendar.into()),
        (true, false) => Ok(calendars),
    }
}

/// The logical lines, each with the number of its first physical one. This works on bytes and keeps
/// spaces, unlike `ical`'s reader, since a fold may fall inside a letter or just after a word.
fn unfolded(bytes: &[u8]) -> impl Iterator<Item = (usize, String)> {
    let ending = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = bytes.split(move |byte| *byte == ending);
    let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut lines = (1..)
        .zip(lines)
        .filter(|(_, line)| !line.is_empty())
        .peekable();
    let joined = std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut whole = first.to_vec();
        while let Some((_, rest)) = lines.next_if(|(_, line)| matches!(line[0], b' ' | b'\t')) {
            whole.extend_from_slice(&rest[1..]);
        }
        Some((number, String::from_utf8_lossy(&whole).into_owned()))
    });
    joined.filter(|(_, text)| !text.trim().is_empty())
}

/// A TEXT value on one line, without its escapes.
pub(crate) fn unescape(text: &str) -> String {
    let mut letters = text.chars();
    let plain = std::iter::from_fn(|| match letters.next()? {
        '\\' => letters
            .next()
            .map(|next| if matches!(next, 'n' | 'N') { ' ' } else { next }),
        letter => Some(letter),
    });
    plain
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect()
}
