//! Which overrides may be written, and when a stored one stops counting.

use super::*;
use tidegate_policy::Staleness;

fn glass(patch: &str) -> Json {
    let spec = yaml("{reason: incident, expiresAt: '2027-01-09T13:00:00Z'}");
    let api = "tidegate.io/v1alpha1";
    with(object(api, "GateOverride", "shop", "glass", spec), patch)
}

fn locked() -> Json {
    with(gate(ORG, "locked", "false"), "spec: {overridable: false}")
}

fn elsewhere() -> Json {
    let labels = "metadata: {labels: {kardinal.io/applies-to: dev}}";
    with(gate(ORG, "elsewhere", "false"), labels)
}

#[test]
fn an_override_that_opens_nothing_is_refused_with_the_cause() {
    let trial = with(gate(ORG, "trial", "false"), "spec: {mode: warn}");
    let theirs = gate("other", "theirs", "false");
    let world = World::new([freeze(), locked(), elsewhere(), trial, theirs]);
    for (spec, cause) in [
        ("{expiresAt: '2027-01-09T12:00:00Z'}", "has passed"),
        ("{app: 'cart,till'}", "the name of one app"),
        ("{gates: [typo]}", "no gate named \"typo\""),
        ("{gates: [theirs]}", "no gate named \"theirs\""),
        ("{gates: [locked]}", "locked is not overridable"),
        ("{gates: [trial]}", "trial is in warn mode"),
        ("{gates: [elsewhere]}", "which is in prod"),
        ("{gates: [typo, locked]}", "namespace; locked is not"),
    ] {
        world.create(&glass(&format!("spec: {spec}"))).denied(cause);
    }
    World::new([locked(), elsewhere()])
        .create(&glass("{}"))
        .denied("locked is not overridable, so this override opens nothing");
}

#[test]
fn an_override_that_may_open_a_gate_is_admitted() {
    let world = World::new([freeze(), locked()]);
    assert!(world.create(&glass("{}")).allowed().warnings.is_empty());
    let partly = world.create(&glass("spec: {gates: [freeze, locked]}"));
    partly.allowed().warns("locked is not overridable");

    let namesakes = World::new([locked(), gate("shop", "locked", "false")]);
    let named = glass("spec: {gates: [locked]}");
    namesakes.create(&named).allowed();

    let settings = Settings {
        modules: vec!["fleet".into()],
        ..Settings::default()
    };
    World::with_settings(settings, [elsewhere()])
        .create(&glass("spec: {gates: [elsewhere]}"))
        .allowed();
}

#[test]
fn a_finalizer_does_not_keep_a_revoked_override_open() {
    let revoked = glass("metadata: {deletionTimestamp: '2027-01-09T12:00:30Z'}");
    World::new([freeze(), revoked]).deploy().denied("freeze");
}

#[test]
fn no_write_passes_by_an_override_that_is_in_doubt() {
    let small = rule("small", "object.spec.replicas < 2");
    let mut world = World::new([small, glass("{}")]);
    let (old, new) = (
        deployment("v1"),
        with(deployment("v1"), "spec: {replicas: 2}"),
    );
    world.update(&new, &old).allowed();
    world.snapshot.doubt(Staleness {
        kind: FactKind::Override,
        confirmed_at: world.now,
    });
    world.update(&new, &old).denied("is stale");
    world.update(&old, &new).allowed();
}
