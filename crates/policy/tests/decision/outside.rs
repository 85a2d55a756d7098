//! Gates on calendars, HttpChecks and the date.

use super::access::asked;
use super::visibility::seen;
use super::*;

fn check(namespace: &str, status: &str) -> Json {
    let spec = yaml("{url: 'https://pager.example.com', expression: 'true'}");
    let check = object(
        "tidegate.io/v1alpha1",
        "HttpCheck",
        namespace,
        "pager",
        spec,
    );
    with(check, &format!("status: {status}"))
}

fn feed(status: &str) -> Json {
    let spec = "{type: calendar, calendar: {secretRef: {name: feed}}}";
    with(
        kardinal("ChangeWindow", "", "w", spec),
        &format!("status: {status}"),
    )
}

#[test]
fn a_check_without_an_answer_closes_its_gate_whichever_way_it_asks() {
    for (status, cause) in [
        ("null", "not been polled yet"),
        ("{reason: 'no answer: refused'}", "check pager: no answer"),
        (
            "{passed: false, lastEvaluatedAt: '2027-01-09T11:00:00Z'}",
            "stale since",
        ),
    ] {
        for expression in [
            "checks.pager.passed",
            "!checks.pager.passed",
            "checks.pager.value != 'red'",
        ] {
            let (admin, team) = seen(&[gate(ORG, "g", expression), check(ORG, status)]);
            for world in [admin, team] {
                world.deploy().denied(cause).opens_at(None);
            }
        }
    }
    let unknown = World::new([gate(ORG, "g", "checks.pager.passed")]).deploy();
    unknown.denied("no such HttpCheck in platform-policies or shop");
}

#[test]
fn a_team_cannot_shadow_the_orgs_check_and_reads_its_value() {
    let expression = "checks.pager.passed && 7 in checks.pager.value";
    let (passed, failed) = ("{passed: true, value: [7]}", "{passed: false, value: [7]}");
    let (admin, team) = seen(&[
        gate(ORG, "g", expression),
        check(ORG, failed),
        check("shop", passed),
    ]);
    assert_eq!(
        admin.deploy().denied("the check pager to pass").refusal,
        team.deploy().refusal
    );
    let (_, team) = seen(&[gate(ORG, "g", expression), check(ORG, passed)]);
    assert!(team.deploy().decision.allowed());
}

#[test]
fn the_writer_of_a_check_or_a_feed_needs_its_secret() {
    let check = with(check("shop", "null"), "spec: {secretRef: {name: key}}");
    let (own, window) = ("get secrets/key in shop", feed("null"));
    assert_eq!(
        asked(&window, &Json::Null),
        "get secrets/feed in platform-policies"
    );
    for (old, patch, wanted) in [
        (&check, "spec: {url: 'https://other.example.com'}", own),
        (&check, "spec: {valueExpression: body}", own),
        (&check, "spec: {interval: 5m}", ""),
        (
            &window,
            "spec: {calendar: {secretRef: {namespace: bank}}}",
            "get secrets/feed in bank",
        ),
        (&window, "spec: {reason: Holidays}", ""),
    ] {
        assert_eq!(asked(&with(old.clone(), patch), old), wanted, "{patch}");
    }
}

#[test]
fn a_feed_and_a_schedule_open_together_and_an_exhausted_feed_never() {
    let sale = "{start: '2027-01-11T00:00:00Z', end: '2027-01-12T09:30:00Z'}";
    let later = "{start: '2027-06-01T00:00:00Z', end: '2027-06-02T00:00:00Z'}";
    let world = |events: &str, expression| {
        let window = feed(&format!(
            "{{feed: {{fetchedAt: '{SATURDAY}', events: [{events}]}}}}"
        ));
        World::new([
            gate(ORG, "weekend", "!schedule.isWeekend"),
            gate(ORG, "g", expression),
            window,
        ])
    };
    let allowed = "changewindow.isAllowed('w')";
    (world(&format!("{sale}, {later}"), allowed).deploy()).opens_at(Some("2027-01-12T09:30:00Z"));
    world(sale, allowed).deploy().opens_at(None);
    for expression in [allowed, "changewindow.isBlocked('w')"] {
        world("", expression)
            .deploy()
            .denied("window w: its feed has run out of events");
    }
}

#[test]
fn the_date_follows_the_gates_zone() {
    for (expression, opens) in [
        ("schedule.date != '2027-01-10'", "2027-01-10T11:00:00Z"),
        ("schedule.day == 1", "2027-01-31T11:00:00Z"),
        ("schedule.month == 5", "2027-04-30T12:00:00Z"),
        ("schedule.year > 2027", "2027-12-31T11:00:00Z"),
    ] {
        let gate = with(
            gate(ORG, "g", expression),
            "spec: {timezone: Pacific/Auckland}",
        );
        World::new([gate]).deploy().opens_at(Some(opens));
    }
}
