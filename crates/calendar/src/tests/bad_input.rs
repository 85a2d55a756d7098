//! Calendars that are malformed or past a limit.

use super::windows::inline;
use super::{ical, in_2027};
use crate::{Calendar, CalendarWindow, MAX_BYTES, Problem};

fn refusal(text: String) -> String {
    let window = CalendarWindow::new(&inline(text));
    window
        .and_then(|window| window.review())
        .unwrap_err()
        .reason
}

#[test]
fn a_bad_event_is_refused_with_its_line() {
    for (event, cause) in [
        ("SUMMARY:x", "line 2: the event has no DTSTART"),
        ("DTSTART:2027-01-09", "line 3: not a date such as"),
        ("DTSTART:20270230", "line 3: not a date such as"),
        ("DTSTART:20270109T1700", "line 3: not a date such as"),
        (
            "DTSTART:20270109 DTSTART:20270110",
            "line 4: the event has two values",
        ),
        (
            "DTSTART:20270109 DTEND:20270108",
            "line 4: the event ends before it starts",
        ),
        (
            "DTSTART:20270109 DTEND=20270110",
            "line 4: the line is not of the form",
        ),
        ("DTSTART:20270109 DURATION:P1M", "line 4: not a duration"),
        (
            "DTSTART:20270109 DURATION:-P1D",
            "line 4: the event ends before",
        ),
        (
            "DTSTART;TZID=Europe/Berln:20270109T170000",
            "line 3: the time zone is neither",
        ),
        (
            "DTSTART;TZID=\"Europe:20270109T170000",
            "line 3: the line is not of the form",
        ),
        (
            "DTSTART:20270109 EXRULE:FREQ=DAILY",
            "line 4: EXRULE is not supported",
        ),
        (
            "DTSTART:20270109 RECURRENCE-ID;RANGE=THISANDFUTURE:20270109",
            "line 4: RANGE=",
        ),
        (
            "DTSTART:20270109 BEGIN:VEVENT",
            "line 4: BEGIN and END do not match",
        ),
        (
            "DTSTART:20270109 BEGIN:VALARM",
            "line 5: BEGIN and END do not match",
        ),
    ] {
        let refusal = refusal(ical(&[event]));
        assert!(refusal.starts_with(cause), "{event}: {refusal}");
    }
}

#[test]
fn a_bad_rule_is_refused() {
    for (rule, cause) in [
        ("", "the RRULE is invalid"),
        ("FREQ=FORTNIGHTLY", "the RRULE is invalid"),
        ("FREQ=DAILY;BYDAYS=MO", "the RRULE is invalid"),
        ("FREQ=DAILY;INTERVAL=0", "the RRULE is invalid"),
        ("FREQ=DAILY;COUNT=0", "the RRULE is invalid"),
        ("FREQ=DAILY;UNTIL=soon", "the RRULE is invalid"),
        ("FREQ=YEARLY;BYMONTH=13", "the RRULE is invalid"),
        ("FREQ=YEARLY;RSCALE=HEBREW", "the RRULE is invalid"),
        ("FREQ=WEEKLY;BYDAY=2MO", "the RRULE is invalid"),
        ("FREQ=MONTHLY;BYDAY=LASTFR", "the RRULE is invalid"),
        ("FREQ=MONTHLY;BYDAY=MO,1TU", "mixes numbered and plain days"),
        ("FREQ=SECONDLY", "FREQ=SECONDLY is not supported"),
        (
            "FREQ=YEARLY;BYHOUR=1,2,3,4,5;BYMINUTE=1,2,3,4,5;BYSECOND=1,2,3,4",
            "96 times of day",
        ),
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "stops giving dates"),
        (
            "FREQ=MINUTELY",
            "more than 50000 occurrences in three years",
        ),
        ("FREQ=MINUTELY;BYHOUR=3;BYMINUTE=0", "too many steps"),
    ] {
        let refusal = refusal(ical(&[&format!(
            "DTSTART:20270109T000000 DURATION:PT1M RRULE:{rule}"
        )]));
        assert!(refusal.contains(cause), "{rule}: {refusal}");
    }
}

#[test]
fn a_bad_file_is_refused() {
    let whole = ical(&["DTSTART:20270109"]);
    for (text, problem) in [
        ("<html>Sign in</html>".to_owned(), Problem::NotCalendar),
        (" \n".to_owned(), Problem::NotCalendar),
        (whole.replace("END:VCALENDAR", ""), Problem::CutShort),
        (
            ical(&[&format!("RDATE:{}", "20270109,".repeat(200_000))]),
            Problem::TooManyItems,
        ),
        ("BEGIN:VCALENDAR\n".repeat(100_000), Problem::Nesting),
        (whole.clone() + &"\n".repeat(MAX_BYTES), Problem::TooLarge),
        (ical(&["DTSTART:20270109"; 10_001]), Problem::TooManyEvents),
    ] {
        assert_eq!(
            Calendar::parse(text.as_bytes(), None)
                .err()
                .unwrap()
                .problem,
            problem
        );
    }
    assert_eq!(refusal(ical(&[])), "the calendar has no event");
}

#[test]
fn extreme_values_give_a_result_or_an_error() {
    let parts = "BYDAY=5FR BYDAY=-5MO BYDAY=53SU BYDAY=-53SU BYDAY=5SA;BYMONTH=12 BYDAY=53SA;BYMONTH=12 \
        BYDAY=-53SA;BYMONTH=1 BYDAY=0MO BYDAY=é BYDAY=1éM BYDAY=éM BYDAY=M BYDAY= BYDAY=32767MO BYWEEKNO=53 BYWEEKNO=-53 BYYEARDAY=-366 \
        BYMONTHDAY=-31 BYSETPOS=366;BYDAY=MO;INTERVAL=999 BYSECOND=60 BYHOUR=24 INTERVAL=65535 WKST=é é=é =";
    for frequency in ["YEARLY", "MONTHLY", "WEEKLY"] {
        for part in parts.split_whitespace() {
            let event = format!("DTSTART:20261231 RRULE:FREQ={frequency};{part}");
            let result = in_2027(ical(&[&event]).as_bytes(), "");
            assert!(
                result.map_or_else(|error| error.line == Some(4), |days| days.len() <= 365),
                "{event}"
            );
        }
    }
    let endless = ical(&[
        "DTSTART:00010101 DTEND:99991231",
        "DTSTART:99991231 DURATION:P9999W",
    ]);
    assert_eq!(in_2027(endless.as_bytes(), "").unwrap().len(), 1);
}
