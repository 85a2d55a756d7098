//! A set of objects is one release.

use super::*;
use tidegate_api::ObjectKey;

fn settings_map(value: &str) -> Json {
    with(
        object("v1", "ConfigMap", "shop", "settings", Json::Null),
        &format!("data: {{key: {value}}}"),
    )
}

fn owner() -> Json {
    object("cd.wardn.space/v1alpha1", "App", "team", "cart", json!({}))
}

fn shipment(writes: Vec<(Json, Json)>) -> Shipment {
    Shipment {
        owner: ObjectKey::of(&owner()),
        namespace: "shop".into(),
        user: "system:serviceaccount:team:tidegate-deployer".into(),
        writes,
        ..Shipment::default()
    }
}

fn causes(decision: Decision) -> Vec<String> {
    decision.results.into_iter().map(|it| it.message).collect()
}

impl World {
    fn ship(&self, shipment: &Shipment) -> Vec<String> {
        causes(decide_delivery(shipment, &self.snapshot, self.now))
    }

    fn ship_to(&self, environment: &str, objects: Option<&[Json]>) -> Vec<String> {
        let (snapshot, now) = (&self.snapshot, self.now);
        causes(decide_remote(
            &owner(),
            environment,
            "",
            objects,
            snapshot,
            now,
        ))
    }
}

#[test]
fn a_freeze_holds_every_kind_of_change() {
    let world = World::new([freeze()]);
    let cart = deployment("cart:1");
    let role = object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "",
        "r",
        Json::Null,
    );
    for writes in [
        vec![(deployment("cart:2"), cart.clone())],
        vec![(with(cart.clone(), "spec: {replicas: 2}"), cart.clone())],
        vec![(settings_map("b"), settings_map("a"))],
        vec![(role, Json::Null)],
    ] {
        assert_eq!(world.ship(&shipment(writes)), ["freeze"]);
    }
    let mut pruning = shipment(Vec::new());
    assert!(world.ship(&pruning).is_empty());
    pruning.prunes.insert("shop".into());
    assert_eq!(world.ship(&pruning), ["freeze"]);
}

#[test]
fn a_change_beside_a_workload_is_judged_as_that_workload() {
    let world = World::new([
        gate(
            ORG,
            "not-cart",
            "release.app != 'cart' || object.kind != 'Deployment'",
        ),
        gate(ORG, "moves", "object.spec != oldObject.spec"),
    ]);
    let mut change = shipment(vec![(settings_map("b"), settings_map("a"))]);
    assert!(world.ship(&change).is_empty());
    change.standing.push(deployment("cart:1"));
    assert_eq!(world.ship(&change), ["not-cart"]);
}

#[test]
fn a_rule_names_the_object_and_a_new_namespace_counts() {
    let world = World::new([rule("pinned", "false"), freeze()]);
    let moved = with(deployment("cart:2"), "metadata: {namespace: fresh}");
    let mut first = shipment(vec![(moved, Json::Null)]);
    assert_eq!(
        world.ship(&first),
        ["pinned (Deployment fresh/cart 2 in fresh)"]
    );
    first
        .namespaces
        .insert("fresh".into(), with(shop(), "metadata: {name: fresh}"));
    assert_eq!(world.ship(&first)[0], "freeze");
}

#[test]
fn a_remote_delivery_answers_to_its_own_environment_and_its_owners_team() {
    let world = World::new([
        freeze(),
        gate("team", "ours", "false"),
        gate("shop", "theirs", "false"),
    ]);
    let objects = [deployment("cart:2")];
    for objects in [None, Some(&objects[..])] {
        assert_eq!(world.ship_to("prod", objects), ["freeze", "ours"]);
        assert!(world.ship_to("dev", objects).is_empty());
    }
    assert!(!needs_objects(&owner(), "prod", &world.snapshot));
}

#[test]
fn a_soak_never_passes_for_want_of_objects() {
    let world = World::new([gate(ORG, "soak", "upstream.staging.soakMinutes >= 1")]);
    assert!(needs_objects(&owner(), "prod", &world.snapshot));
    assert!(!needs_objects(&owner(), "dev", &world.snapshot));
    assert!(world.ship_to("prod", None)[0].contains("not rendered"));
    let held = world.ship_to("prod", Some(&[deployment("cart:2")]));
    assert!(
        held[0].contains("cart:2 has not run healthy in staging"),
        "{held:?}"
    );
}

#[test]
fn a_gate_that_selects_a_workload_holds_its_removal_and_its_scaling() {
    let world = World::new([with(
        freeze(),
        "spec: {selector: {matchLabels: {tier: payments}}}",
    )]);
    let till = with(
        deployment("till:1"),
        "metadata: {name: till, labels: {tier: payments}}",
    );
    let mut change = shipment(vec![(deployment("cart:2"), deployment("cart:1"))]);
    assert!(world.ship(&change).is_empty());
    change.prunes.insert("shop".into());
    change.pruned.push(till.clone());
    assert_eq!(world.ship(&change), ["freeze"]);
    change.pruned.clear();
    change
        .writes
        .push((with(till.clone(), "spec: {replicas: 0}"), till));
    assert_eq!(world.ship(&change), ["freeze"]);
}

#[test]
fn a_gate_that_cannot_deny_needs_no_objects() {
    let world = World::new([with(rule("pinned", "false"), "spec: {mode: audit}")]);
    assert!(!needs_objects(&owner(), "prod", &world.snapshot));
    assert!(world.ship_to("prod", None).is_empty());
}
