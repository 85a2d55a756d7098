//! GateExceptions.

use super::*;

const END: &str = "2027-01-10T00:00:00Z";

fn exception(namespace: &str, spec: &str) -> Json {
    let spec = yaml(&format!("{{gates: [limits], reason: Legacy, {spec}}}"));
    object(
        "tidegate.io/v1alpha1",
        "GateException",
        namespace,
        "legacy",
        spec,
    )
}

#[test]
fn it_spares_what_it_names_and_nothing_else() {
    for (spec, is_spared) in [
        ("namespaces: [shop]", true),
        ("namespaces: ['sh*'], workloads: [cart]", true),
        ("workloads: ['ca*']", true),
        ("namespaces: [shop], workloads: [car]", false),
        ("namespaces: [blog], workloads: [cart]", false),
    ] {
        for gate in [rule("limits", "false"), gate(ORG, "limits", "false")] {
            let admission = World::new([gate, exception(ORG, spec)]).deploy();
            assert_eq!(admission.refusal.is_none(), is_spared, "{spec}");
            assert_eq!(
                admission.decision.results[0].outcome == Outcome::Excepted,
                is_spared
            );
            assert!(admission.warnings.is_empty());
        }
    }
    World::new([freeze(), exception(ORG, "namespaces: [shop]")])
        .deploy()
        .denied("freeze");
}

#[test]
fn a_team_can_except_itself_only_from_its_own_gates() {
    let own = exception("shop", "workloads: [cart]");
    let world = World::new([rule("limits", "false"), own.clone()]);
    world.deploy().denied("limits (org)");
    world.create(&own).denied("limits is an org gate");
    // A team's gate of the same name lets the exception be stored, and still spares nothing of the org's.
    let both = World::new([
        rule("limits", "false"),
        gate("shop", "limits", "false"),
        own.clone(),
    ]);
    both.create(&own).allowed();
    let denial = both.deploy().refusal.unwrap().to_string();
    assert!(
        denial.contains("limits (org)") && !denial.contains("limits (team)"),
        "{denial}"
    );
    both.create(&exception("shop", "namespaces: [blog]"))
        .denied("counts only there");
    World::new([
        gate("shop", "limits", "false"),
        exception(ORG, "namespaces: [shop]"),
    ])
    .deploy()
    .denied("limits (team)");
}

#[test]
fn it_ends_at_one_instant_in_admission_and_the_audit() {
    let world = World::new([
        rule("limits", "false"),
        exception(ORG, &format!("namespaces: [shop], expiresAt: '{END}'")),
    ]);
    let before = world.at(time(END) - jiff::SignedDuration::from_nanos(1));
    before.deploy().allowed();
    let audit = before.audit(&deployment("cart:1")).unwrap();
    assert_eq!(
        (audit.violations().count(), audit.findings().count()),
        (0, 1)
    );
    assert_eq!(audit.next_change, Some(time(END)));
    world.at(time(END)).deploy().denied("limits");
    assert_eq!(
        world
            .at(time(END))
            .audit(&deployment("cart:1"))
            .unwrap()
            .violations()
            .count(),
        1
    );
}

#[test]
fn an_opening_time_counts_on_no_exception_that_will_have_ended() {
    let weekend = gate(ORG, "weekend", "!schedule.isWeekend");
    let until = |end| {
        World::new([
            rule("limits", "false"),
            weekend.clone(),
            exception(ORG, &format!("namespaces: [shop], expiresAt: '{end}'")),
        ])
    };
    until(END).deploy().opens_at(None);
    until("2027-02-01T00:00:00Z")
        .deploy()
        .opens_at(Some("2027-01-11T00:00:00Z"));
}

#[test]
fn its_author_is_whoever_wrote_its_terms() {
    let by = |spec, author: &str| {
        with(
            exception(ORG, spec),
            &format!("metadata: {{annotations: {{tidegate.io/created-by: {author}}}}}"),
        )
    };
    let (world, stored) = (
        World::new([rule("limits", "false")]),
        by("namespaces: [shop]", "lead"),
    );
    world
        .update(&with(stored.clone(), "metadata: {labels: {a: b}}"), &stored)
        .allowed();
    world
        .update(&by("namespaces: [blog]", "lead"), &stored)
        .denied("names \"lead\" as the author");
    world
        .update(&by("namespaces: [blog]", "dev"), &stored)
        .allowed();
    world
        .create(&exception(ORG, ""))
        .denied("needs namespaces or workloads");
}
