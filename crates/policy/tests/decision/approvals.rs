//! An approval opens one content, on every path.

use super::deliveries::{local, remote, settings_map, unrendered};
use super::*;

pub(super) fn second_person() -> Json {
    gate(ORG, "second", "size(release.approvals) >= 1")
}

/// `user`'s approval of all that `decision` asks for.
pub(super) fn approval(user: &str, decision: &Decision) -> Json {
    let asked = &decision.requests[0];
    let parts = Vec::from_iter(asked.parts.iter().map(tidegate_approval::Part::hash));
    let spec = json!({"change": asked.spec.change, "parts": parts, "user": user, "groups": [user],
        "reason": "reviewed", "expiresAt": "2027-01-10T00:00:00Z"});
    object(
        "tidegate.io/v1alpha1",
        "Approval",
        &asked.namespace,
        user,
        spec,
    )
}

#[test]
fn a_denial_says_whether_approval_is_enough() {
    let alone = "approval alone would open it: tidegate approve deployment/cart -n shop --change ";
    for expression in [
        "size(release.approvals) >= 2",
        "release.approvals.exists(a, 'sre' in a.groups)",
        "release.approvals.exists(a, a.user == \"olga\")",
    ] {
        World::new([gate(ORG, "second", expression)])
            .deploy()
            .denied(alone);
    }
    let frozen = World::new([second_person(), freeze()]).deploy();
    frozen.denied("it also needs approval: tidegate approve");
    let unasked = World::new([freeze()]).deploy().decision;
    assert!(unasked.requests.is_empty() && !unasked.denial().unwrap().contains("approv"));
}

#[test]
fn only_that_template_opens_however_it_is_spelt() {
    let mut world = World::new([second_person()]);
    let denied = world.deploy().decision;
    world.add(approval("dev", &denied));
    world.deploy().denied("dev is the releaser");
    world.add(approval("ann", &denied));
    assert_eq!(world.deploy().allowed().decision.approvers, ["ann"]);
    world
        .create(&deployment("docker.io/library/cart:2"))
        .allowed();
    for patch in [
        "metadata: {name: till}",
        "metadata: {name: cart-2, generateName: cart}",
        "spec: {template: {spec: {hostNetwork: true}}}",
        "spec: {template: {metadata: {annotations: {a: b}}}}",
        "spec: {template: {spec: {containers: [{name: main, image: 'cart:3'}]}}}",
        "spec: {template: {spec: {containers: [{name: main, image: 'cart:2',
            env: [{name: STAKATER_X, value: z}]}]}}}",
    ] {
        world
            .create(&with(deployment("cart:2"), patch))
            .denied("second");
    }
    let later = world.at(time("2027-01-10T00:00:00Z"));
    later.deploy().denied("the approval by ann expired");
}

#[test]
fn no_opening_time_is_promised_past_an_approvals_end() {
    let mut world = World::new([second_person(), gate(ORG, "weekday", "!schedule.isWeekend")]);
    let given = approval("ann", &world.deploy().decision);
    world.add(given.clone());
    world.deploy().opens_at(None);
    world.add(with(given, "spec: {expiresAt: '2027-01-12T00:00:00Z'}"));
    world.deploy().opens_at(Some("2027-01-11T00:00:00Z"));
}

#[test]
fn a_delivery_is_approved_whole_and_without_its_secrets() {
    let secret = with(
        object("v1", "Secret", "shop", "login", Json::Null),
        "{data: {password: aHVudGVyMg==}, metadata: {annotations: {copy: aHVudGVyMg==}}}",
    );
    let old = [deployment("cart:1"), settings_map("a")];
    let new = [deployment("cart:2"), settings_map("b"), secret];
    let mut world = World::new([second_person()]);
    let held = world.deliver(&local(&old, &new));
    assert!(
        held.denial()
            .unwrap()
            .contains("tidegate approve app/cart -n shop")
    );
    assert!(
        !json!(*held.requests[0].parts)
            .to_string()
            .contains("aHVudGVyMg")
    );
    world.add(approval("ann", &held));
    assert!(world.deliver(&local(&old, &new)).allowed());
    // Its objects then reach admission one by one.
    world.update(&new[0], &old[0]).allowed();

    let scaled = with(deployment("cart:2"), "spec: {replicas: 9}");
    let service = object(
        "v1",
        "Service",
        "shop",
        "cart",
        json!({"type": "LoadBalancer"}),
    );
    for other in [
        local(&old, &[deployment("cart:2"), settings_map("c")]),
        local(&old, &[scaled, settings_map("b")]),
        local(&old, &[deployment("cart:2"), settings_map("b"), service]),
        local(&old, &[deployment("cart:2")]),
        local(&old, &old),
        remote(&old, &new),
        unrendered(),
        Delivery {
            user: None,
            ..local(&old, &new)
        },
    ] {
        assert!(world.deliver(&other).is_denied());
    }
}

#[test]
fn a_bundle_is_approved_for_one_environment_and_so_is_the_deploy_of_its_images() {
    let spec = "{type: image, pipeline: cart, images: [{repository: cart, tag: '2'}]}";
    let bundle = with(
        kardinal("Bundle", ORG, "cart-2", spec),
        "metadata: {annotations: {tidegate.io/created-by: ci}}",
    );
    let gate = with(
        second_person(),
        "metadata: {labels: {kardinal.io/applies-to: '*'}}",
    );
    let pipeline = "{git: {url: 'https://example.com/cart'}, environments: [{name: prod}]}";
    let pipeline = kardinal("Pipeline", ORG, "cart", pipeline);
    let mut world = World::new([gate, pipeline, bundle.clone()]);
    let promote = |world: &World, environment| {
        let target = Target {
            environment: Some(environment),
            ..Target::default()
        };
        let arena = Arena::new();
        let set = ChangeSet::promotion(Value::from_json(&bundle, &arena), target);
        decide(&set, &world.snapshot, world.now)
    };
    let held = promote(&world, "prod");
    world.add(approval("ci", &held));
    assert!(promote(&world, "prod").is_denied());
    world.add(approval("ann", &held));
    assert!(promote(&world, "prod").allowed());
    assert!(promote(&world, "eu").is_denied());

    let old = deployment("cart:1");
    world.update(&deployment("cart:2"), &old).allowed();
    let more = with(
        deployment("cart:2"),
        "spec: {template: {spec: {hostPID: true}}}",
    );
    world.update(&more, &old).denied("second");
}
