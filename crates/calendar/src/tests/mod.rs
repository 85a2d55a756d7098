mod bad_input;
mod exports;
mod rfc;
mod windows;

use jiff::Timestamp;

use crate::{Calendar, Error};

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// A calendar of these events, whose lines are separated by spaces.
fn ical(events: &[&str]) -> String {
    let event = |lines: &&str| {
        let lines = Vec::from_iter(lines.split_whitespace()).join("\r\n");
        format!("BEGIN:VEVENT\r\n{lines}\r\nEND:VEVENT\r\n")
    };
    let events = String::from_iter(events.iter().map(event));
    format!("BEGIN:VCALENDAR\r\n{events}END:VCALENDAR\r\n")
}

/// Each occurrence of 2027 as `start end summary`, in UTC.
fn in_2027(bytes: &[u8], zone: &str) -> Result<Vec<String>, Error> {
    let zone = (!zone.is_empty()).then(|| tidegate_api::time::zone(zone, "").unwrap());
    let calendar = Calendar::parse(bytes, zone.as_ref())?;
    let listing = calendar.expand(time("2027-01-01T00:00Z"), time("2028-01-01T00:00Z"))?;
    let lines = listing.events.iter().map(|event| {
        let [start, end] = [event.start, event.end].map(|at| at.strftime("%m-%dT%R").to_string());
        format!("{start} {end} {}", event.summary)
            .trim_end()
            .to_owned()
    });
    Ok(lines.collect())
}
