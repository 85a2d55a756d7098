//! When a denied change could pass at best.

use super::facts::{history, metric};
use super::*;

const MONDAY: &str = "2027-01-11T00:00:00Z";

#[test]
fn news_may_come_at_any_moment_but_the_clock_and_soak_take_their_time() {
    let endless = "{type: blackout, start: '2027-01-01T00:00:00Z', untilLifted: true}";
    let facts = [
        kardinal("ChangeWindow", "", "w", endless),
        metric(ORG, "{result: Fail, lastValue: '7'}"),
        history("qa", &[("cart:2", "healthySince: '@11:45:00Z'")]),
    ];
    let (errors, weekday) = ("metrics.errors.result == 'Pass'", "!schedule.isWeekend");
    let earliest = |gates: Vec<Json>| {
        let world = World::new(facts.iter().cloned().chain(gates));
        assert!(world.deploy().refusal.is_some());
        inspect(&deployment("cart:2"), &Json::Null, |set| {
            earliest_pass(set, &world.snapshot, world.now)
        })
    };
    for (expressions, wanted) in [
        (vec![errors], Some(SATURDAY)),
        (vec!["size(release.approvals) > 0"], Some(SATURDAY)),
        (vec![weekday], Some(MONDAY)),
        (vec![errors, weekday], Some(MONDAY)),
        (
            vec![errors, "upstream.staging.soakMinutes >= 30"],
            Some("2027-01-09T12:15:00Z"),
        ),
        (vec!["upstream.dev.soakMinutes >= 30"], Some(SATURDAY)),
        (vec![errors, "release.version == '3'"], None),
        (vec!["release.user == 'ci'"], None),
        (vec!["changewindow.isAllowed('w')"], None),
    ] {
        let gates = expressions.iter().enumerate();
        let gates = gates.map(|(index, expression)| gate(ORG, &format!("g{index}"), expression));
        assert_eq!(
            earliest(gates.collect()),
            wanted.map(time),
            "{expressions:?}"
        );
    }
    let freeze = with(
        gate(ORG, "w", "!changewindow.isBlocked('w')"),
        "metadata: {labels: {tidegate.io/freeze: x}}",
    );
    assert_eq!(earliest(vec![freeze]), Some(time(SATURDAY)));
}
