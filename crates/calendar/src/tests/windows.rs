//! What blocks when: clock changes, overlaps, exceptions, and the life of a feed.

use tidegate_api::kardinal::{CalendarSpec, ChangeWindow, ChangeWindowSpec, ChangeWindowStatus};

use super::{ical, in_2027, time};
use crate::{Calendar, CalendarWindow, Unknown, feed_status};

fn window(calendar: CalendarSpec) -> ChangeWindow {
    let spec = ChangeWindowSpec {
        calendar: Some(calendar),
        ..ChangeWindowSpec::default()
    };
    ChangeWindow::new("holidays", spec)
}

pub(super) fn inline(ical: String) -> ChangeWindow {
    window(CalendarSpec {
        ical,
        timezone: "Europe/Berlin".into(),
        ..CalendarSpec::default()
    })
}

/// Such as `blocks until 2027-01-09T00:00:00Z`.
fn state(window: &ChangeWindow, at: &str, now: &str) -> Result<String, Unknown> {
    let state = (CalendarWindow::new(window).unwrap()).state(time(at), time(now), time(now))?;
    let until = state.until.map(|until| format!(" until {until}"));
    let verb = if state.active { "blocks" } else { "allows" };
    Ok(format!("{verb}{}", until.unwrap_or_default()))
}

#[test]
fn both_clock_changes_are_exact() {
    for (event, expected) in [
        // A day of 23 hours, and one of 25.
        ("DTSTART;VALUE=DATE:20270328", "03-27T23:00 03-28T22:00"),
        ("DTSTART;VALUE=DATE:20271031", "10-30T22:00 10-31T23:00"),
        (
            "DTSTART:20260328 DTEND:20260329 RRULE:FREQ=YEARLY",
            "03-27T23:00 03-28T22:00",
        ),
        // 02:30 is skipped in March, and shown twice in October.
        (
            "DTSTART:20270328T023000 DURATION:PT1H",
            "03-28T01:30 03-28T02:30",
        ),
        (
            "DTSTART:20271031T023000 DURATION:PT1H",
            "10-31T00:30 10-31T01:30",
        ),
        (
            "DTSTART:20270327T120000 DURATION:P1D",
            "03-27T11:00 03-28T10:00",
        ),
        (
            "DTSTART:20270327T120000 DURATION:PT24H",
            "03-27T11:00 03-28T11:00",
        ),
        (
            "DTSTART:20271030T120000 DTEND:20271031T120000",
            "10-30T10:00 10-31T11:00",
        ),
        (
            "DTSTART:20270327T023000 DURATION:PT1H RRULE:FREQ=DAILY;COUNT=3",
            "03-27T01:30 03-27T02:30, 03-28T01:30 03-28T02:30, 03-29T00:30 03-29T01:30",
        ),
        (
            "DTSTART:20271030T090000 DTEND:20271030T100000 RRULE:FREQ=DAILY;UNTIL=20271031T080000Z",
            "10-30T07:00 10-30T08:00, 10-31T08:00 10-31T09:00",
        ),
        // A series in UTC does not follow the clocks.
        (
            "DTSTART:20271030T090000Z DURATION:PT1H RRULE:FREQ=DAILY;UNTIL=20271031",
            "10-30T09:00 10-30T10:00, 10-31T09:00 10-31T10:00",
        ),
    ] {
        let found = in_2027(ical(&[event]).as_bytes(), "Europe/Berlin").unwrap();
        assert_eq!(found.join(", "), expected, "{event}");
    }
}

#[test]
fn dates_are_added_removed_moved_and_cancelled() {
    let text = ical(&[
        "UID:a DTSTART:20270104T090000Z DURATION:PT1H RRULE:FREQ=DAILY;COUNT=6 \
         EXDATE;TZID=Europe/Berlin:20270105T100000 EXDATE;VALUE=DATE:20270106,20270109 \
         RDATE:20270201T120000Z RDATE;VALUE=PERIOD:20270202T120000Z/PT2H,20270203T120000Z/20270203T150000Z",
        "UID:a RECURRENCE-ID:20270107T090000Z DTSTART:20270120T090000Z DURATION:PT30M",
        "UID:a RECURRENCE-ID:20270108T090000Z STATUS:CANCELLED",
        "UID:b DTSTART:20270301 STATUS:CANCELLED",
        "UID:reminder DTSTART:20270302T090000Z RRULE:FREQ=DAILY",
    ]);
    let expected = [
        "01-04T09:00 01-04T10:00",
        "01-20T09:00 01-20T09:30",
        "02-01T12:00 02-01T13:00",
        "02-02T12:00 02-02T14:00",
        "02-03T12:00 02-03T15:00",
    ];
    assert_eq!(in_2027(text.as_bytes(), "").unwrap(), expected);
}

#[test]
fn events_that_overlap_or_touch_block_as_one() {
    let window = inline(ical(&[
        "DTSTART:20271223T120000Z DTEND:20271227T120000Z",
        "DTSTART:20271224 DTEND:20271225",
        "DTSTART:20271227T120000Z DTEND:20271231T000000Z",
        "DTSTART:20271230 DTEND:20280103",
    ]));
    for (at, expected) in [
        ("2027-12-23T11:59:59Z", "allows until 2027-12-23T12:00:00Z"),
        ("2027-12-23T12:00:00Z", "blocks until 2028-01-02T23:00:00Z"),
        ("2028-01-02T22:59:59Z", "blocks until 2028-01-02T23:00:00Z"),
        ("2028-01-02T23:00:00Z", "allows"),
    ] {
        assert_eq!(state(&window, at, at).unwrap(), expected);
    }
}

#[test]
fn the_last_working_day_of_the_month_is_found_in_any_year() {
    let window = inline(ical(&[
        "DTSTART:20200131 RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
    ]));
    for (at, expected) in [
        ("2027-01-29T12:00Z", "blocks until 2027-01-29T23:00:00Z"),
        ("2027-01-31T12:00Z", "allows until 2027-02-25T23:00:00Z"),
        ("2027-03-31T12:00Z", "blocks until 2027-03-31T22:00:00Z"),
        ("2028-02-29T12:00Z", "blocks until 2028-02-29T23:00:00Z"),
        ("2099-12-31T12:00Z", "blocks until 2099-12-31T23:00:00Z"),
    ] {
        assert_eq!(state(&window, at, at).unwrap(), expected);
    }
}

#[test]
fn a_calendar_that_always_blocks_promises_no_opening() {
    let (window, at) = (
        inline(ical(&["DTSTART:20270101 RRULE:FREQ=DAILY"])),
        "2027-06-01T00:00Z",
    );
    assert_eq!(state(&window, at, at).unwrap(), "blocks");
}

const FETCHED: &str = "2027-01-08T12:00:00Z";

fn feed(events: &[&str]) -> ChangeWindow {
    let calendar = Calendar::parse(ical(events).as_bytes(), None).unwrap();
    let mut window = window(CalendarSpec::default());
    window.status = Some(ChangeWindowStatus {
        feed: Some(feed_status(&calendar, time(FETCHED)).unwrap()),
        observed_generation: Some(1),
        ..ChangeWindowStatus::default()
    });
    window
}

#[test]
fn a_feed_fails_once_it_is_stale_changed_or_out_of_events() {
    let mut window = feed(&["DTSTART:20270109"]);
    let soon = "2027-01-08T12:15:00Z";
    assert_eq!(
        state(&window, soon, soon).unwrap(),
        "allows until 2027-01-09T00:00:00Z"
    );
    assert_eq!(
        state(&window, "2027-01-09T12:00Z", soon).unwrap(),
        "blocks until 2027-01-10T00:00:00Z"
    );
    assert_eq!(
        state(&window, "2027-01-10T00:00Z", soon),
        Err(Unknown::Exhausted)
    );
    assert!(matches!(
        state(&window, "2026-12-25T00:00Z", soon),
        Err(Unknown::TooEarly(_))
    ));
    let stale = state(&window, soon, "2027-01-08T12:15:01Z");
    assert_eq!(stale, Err(Unknown::Stale(time(soon), String::new())));
    window.metadata.generation = Some(2);
    assert_eq!(state(&window, soon, soon), Err(Unknown::Outdated));
    window.status = None;
    assert_eq!(state(&window, soon, soon), Err(Unknown::NotFetched));

    for events in [&[][..], &["DTSTART:20261225"]] {
        assert_eq!(
            state(&feed(events), FETCHED, FETCHED),
            Err(Unknown::Exhausted)
        );
    }
    assert_eq!(
        state(&feed(&["DTSTART:20350101"]), FETCHED, FETCHED).unwrap(),
        "allows"
    );
}

#[test]
fn a_dense_feed_is_listed_in_part_and_is_unknown_past_that() {
    let window = feed(&["DTSTART:20270108T000000Z DURATION:PT10M RRULE:FREQ=HOURLY"]);
    assert_eq!(
        state(&window, FETCHED, FETCHED).unwrap(),
        "blocks until 2027-01-08T12:10:00Z"
    );
    let limit = time("2027-02-18T16:00Z");
    assert_eq!(
        state(&window, "2027-03-01T00:30Z", FETCHED),
        Err(Unknown::TooLate(limit))
    );
}
