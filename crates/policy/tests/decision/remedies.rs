use super::facts::{history, metric};
use super::*;

const COMMAND: &str =
    "an override can open it: tidegate override -n shop --app cart --gate g --reason TEXT";

fn window(name: &str) -> Json {
    let spec = "{type: blackout, start: '2027-01-09T00:00:00Z', end: '2027-01-10T00:00:00Z'}";
    kardinal("ChangeWindow", "", name, spec)
}

#[test]
fn a_denial_names_only_what_keeps_the_gate_closed() {
    let facts = [
        history("qa", &[("cart:2", "healthySince: '@11:45:00Z'")]),
        metric(ORG, "{result: Fail, lastValue: '7'}"),
        window("sale"),
    ];
    let (soak, errors) = (
        "upstream.staging.soakMinutes",
        "metrics.errors.result == 'Pass'",
    );
    let both = "more soak in staging, and the metric errors to pass";
    for (expression, needs) in [
        (format!("{soak} >= 30"), "more soak in staging"),
        (
            format!("{soak} >= 10 && {errors}"),
            "the metric errors to pass",
        ),
        (format!("{soak} >= 30 && {errors}"), both),
        (format!("{soak} >= 10 && release.user == 'ci'"), ""),
        ("release.user == 'ci'".into(), "another sender"),
        ("release.version == '3'".into(), "a change to the manifest"),
        (
            "now < timestamp('2020-01-01T00:00:00Z')".into(),
            "another time",
        ),
        // The opening time says it.
        ("!schedule.isWeekend".into(), ""),
        ("changewindow.isAllowed('sale')".into(), ""),
        ("false".into(), ""),
    ] {
        let world = World::new(facts.iter().cloned().chain([gate(ORG, "g", &expression)]));
        let needs = (!needs.is_empty()).then(|| format!("it needs {needs}"));
        let expected = Vec::from_iter(needs.into_iter().chain([COMMAND.to_owned()]));
        assert_eq!(world.deploy().decision.remedies, expected, "{expression}");
    }
}

#[test]
fn a_freeze_says_how_to_lift_it_and_offers_no_override_that_would_not_work() {
    let sale = with(
        gate(ORG, "sale", "!changewindow.isBlocked('sale')"),
        "{metadata: {labels: {tidegate.io/freeze: x}}, spec: {overridable: false}}",
    );
    let denied = World::new([window("sale"), sale, gate(ORG, "g", "false")]).deploy();
    denied.denied("this gate cannot be overridden");
    assert_eq!(
        denied.decision.remedies,
        ["it needs the freeze to end or be lifted (tidegate freeze lift sale)"]
    );
}

#[test]
fn the_command_holds_nothing_that_a_shell_would_run() {
    let named = with(deployment("cart:2"), "metadata: {name: 'a;$(b)'}");
    (World::new([freeze()]).create(&named)).denied("-n shop --app APPS --gate freeze --reason");
}
