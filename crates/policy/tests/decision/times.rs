use super::*;

fn window(spec: &str) -> Json {
    kardinal("ChangeWindow", "", "w", spec)
}

fn by_window() -> Json {
    gate(ORG, "window", "!changewindow.isBlocked('w')")
}

#[test]
fn opens_at_is_exact() {
    for (expression, zone, now, opens) in [
        (
            "!schedule.isWeekend",
            "Europe/Berlin",
            SATURDAY,
            Some("2027-01-10T23:00:00Z"),
        ),
        (
            "schedule.hour == 9",
            "Asia/Kathmandu",
            SATURDAY,
            Some("2027-01-10T03:15:00Z"),
        ),
        (
            "schedule.minute == 7",
            "",
            "2027-01-09T12:30:59.5Z",
            Some("2027-01-09T13:07:00Z"),
        ),
        // Berlin has no two o'clock on 28 March, and two of them on 31 October.
        (
            "schedule.hour == 2",
            "Europe/Berlin",
            "2027-03-27T12:00:00Z",
            Some("2027-03-29T00:00:00Z"),
        ),
        (
            "schedule.hour == 3",
            "Europe/Berlin",
            "2027-10-31T00:30:00Z",
            Some("2027-10-31T02:00:00Z"),
        ),
        (
            "now >= timestamp('2031-05-06T07:08:09Z')",
            "",
            SATURDAY,
            Some("2031-05-06T07:08:09Z"),
        ),
        (
            "now > timestamp('2027-01-09T13:00:00Z')",
            "",
            SATURDAY,
            Some("2027-01-09T13:00:01Z"),
        ),
        (
            "now.getDate('Asia/Tokyo') == 1",
            "",
            SATURDAY,
            Some("2027-01-31T15:00:00Z"),
        ),
        (
            "now < timestamp('2020-01-01T00:00:00Z')",
            "",
            SATURDAY,
            None,
        ),
        (
            "schedule.hour > 9 && release.user == 'ci'",
            "",
            SATURDAY,
            None,
        ),
    ] {
        let gate = with(
            gate(ORG, "g", expression),
            &format!("spec: {{timezone: '{zone}'}}"),
        );
        World::new([gate]).at(time(now)).deploy().opens_at(opens);
    }
}

#[test]
fn a_gate_that_closes_in_the_meantime_counts() {
    let not_monday = gate("shop", "m", "schedule.dayOfWeek != 'Monday'");
    let world = World::new([gate(ORG, "w", "!schedule.isWeekend"), not_monday]);
    world.deploy().opens_at(Some("2027-01-12T00:00:00Z"));
}

#[test]
fn a_blackout_blocks_strictly_inside() {
    let blackout = "{type: blackout, reason: sale, start: '2027-01-09T00:00:00Z', end: '2027-01-10T00:00:00Z'}";
    let mut world = World::new([by_window(), window(blackout)]);
    world.at(time("2027-01-09T00:00:00Z")).deploy().allowed();
    world
        .at(time("2027-01-09T00:00:00.001Z"))
        .deploy()
        .denied("window w: sale");
    world.at(time("2027-01-10T00:00:00Z")).deploy().allowed();
    world.deploy().opens_at(Some("2027-01-10T00:00:00Z"));

    let next = "{type: blackout, start: '2027-01-10T00:00:00Z', end: '2027-01-12T00:00:00Z'}";
    world.add(kardinal("ChangeWindow", "", "next", next));
    world.add(gate(ORG, "next", "!changewindow['next']"));
    world.deploy().opens_at(Some("2027-01-12T00:00:00Z"));
}

#[test]
fn hours_past_midnight_belong_to_the_day_they_start() {
    let nights = "{type: recurring, schedule: {timezone: America/New_York, allowedDays: [Fri], allowedHours: '22:00-02:30'}}";
    let world = World::new([by_window(), window(nights)]);
    world.at(time("2027-01-09T07:29:00Z")).deploy().allowed();
    world
        .at(time("2027-01-09T07:30:00Z"))
        .deploy()
        .opens_at(Some("2027-01-16T03:00:00Z"));
    world
        .at(time("2027-01-08T06:00:00Z"))
        .deploy()
        .opens_at(Some("2027-01-09T03:00:00Z"));

    let stored: tidegate_api::kardinal::ChangeWindow =
        tidegate_api::decode(window(nights)).unwrap();
    let state = window_state(&stored.spec.window().unwrap(), time("2027-01-09T04:00:00Z"));
    assert_eq!(
        (state.active, state.until),
        (false, Some(time("2027-01-09T07:30:00Z")))
    );
}

#[test]
fn a_gates_state_is_known_unless_it_needs_a_release() {
    let coming =
        window("{type: blackout, start: '2027-02-01T00:00:00Z', end: '2027-02-02T00:00:00Z'}");
    for (expression, open, until) in [
        (
            "!schedule.isWeekend",
            Some(false),
            Some("2027-01-11T00:00:00Z"),
        ),
        (
            "changewindow.isAllowed('w')",
            Some(true),
            Some("2027-02-01T00:00:00Z"),
        ),
        ("false", Some(false), None),
        ("release.user == 'ci'", None, None),
    ] {
        let world = World::new([gate(ORG, "g", expression), coming.clone()]);
        let state = gate_state(
            world.snapshot.gate(ORG, "g").unwrap(),
            &world.snapshot,
            world.now,
        );
        assert_eq!(
            (state.open, state.until),
            (open, until.map(time)),
            "{expression}"
        );
    }
}
