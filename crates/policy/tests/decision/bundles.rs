use super::*;

pub(super) fn pipeline() -> Json {
    let spec = "{git: {url: 'https://git.test/a/b'}, environments: [{name: test}, {name: prod}, {name: dr}]}";
    kardinal("Pipeline", "shop", "cart", spec)
}

pub(super) fn bundle(intent: &str) -> Json {
    let spec = format!(
        "{{type: image, pipeline: cart, images: [{{repository: cart, tag: '2'}}], intent: {intent}}}"
    );
    kardinal("Bundle", "shop", "cart-2", &spec)
}

fn permission(namespace: &str, expression: &str) -> Json {
    with(
        gate(namespace, "may-skip", expression),
        "metadata: {labels: {kardinal.io/type: skip-permission}}",
    )
}

#[test]
fn a_bundle_waits_at_closed_gates_on_its_route() {
    let world = World::new([
        pipeline(),
        freeze(),
        gate(ORG, "shape", "object.spec.replicas > 1"),
    ]);
    let created = world.create(&bundle("{}"));
    assert_eq!(
        created
            .allowed()
            .warns("the Bundle waits before prod")
            .warnings
            .len(),
        1
    );
    assert_eq!(
        world
            .create(&bundle("{targetEnvironment: test}"))
            .allowed()
            .warnings,
        [""; 0]
    );
}

#[test]
fn a_rollback_is_told_to_wait_only_at_gates_that_judge_rollbacks() {
    let rollback = with(bundle("{}"), "spec: {provenance: {rollbackOf: cart-3}}");
    let warnings = |gate| {
        World::new([pipeline(), gate])
            .create(&rollback)
            .warnings
            .len()
    };
    assert_eq!(warnings(freeze()), 0);
    assert_eq!(warnings(with(freeze(), "spec: {rollbacks: judge}")), 1);
}

#[test]
fn a_skip_past_an_org_gate_needs_an_org_permission() {
    let skip = bundle("{skipEnvironments: [prod]}");
    let create = |gates: Vec<Json>| World::new(gates).create(&skip);
    create(vec![gate("shop", "own", "false")]).allowed();
    create(vec![freeze()]).denied("skipping prod is not permitted");
    create(vec![freeze(), permission("shop", "true")]).denied("no org gate grants");
    create(vec![freeze(), permission(ORG, "bundle.version == '2'")]).allowed();
    create(vec![freeze(), permission(ORG, "bundle.version == '3'")])
        .denied("may-skip (org): skipping prod");
    let withheld = with(permission(ORG, "true"), "spec: {skipPermission: false}");
    create(vec![freeze(), withheld]).denied("no org gate grants");
    create(vec![with(freeze(), "spec: {mode: warn}")])
        .allowed()
        .warns("skipping prod");
}

#[test]
fn a_rule_can_refuse_a_bundle() {
    let signed = rule("signed", "bundle.provenance.author != ''");
    let world = World::new([with(signed, "spec: {match: {kinds: [Bundle.kardinal.io]}}")]);
    world
        .create(&bundle("{}"))
        .denied("tidegate denied Bundle shop/cart-2 2:\n  signed (org)");
}

/// `cart-2`, verified in `test` at 11:45.
fn promoted() -> Json {
    with(
        bundle("{}"),
        "{metadata: {creationTimestamp: '2027-01-09T11:00:00Z'},
          status: {environments: [{name: test, phase: Verified, healthCheckedAt: '2027-01-09T11:45:00Z'}]}}",
    )
}

pub(super) const LOCAL: Target = Target {
    environment: Some("prod"),
    namespace: "",
    remote_home: None,
    namespaces: &[],
};

pub(super) fn step(world: &World, bundle: &Json, target: Target) -> Decision {
    let arena = Arena::new();
    let set = ChangeSet::promotion(Value::from_json(bundle, &arena), target);
    decide(&set, &world.snapshot, world.now)
}

#[test]
fn a_step_waits_for_its_bundles_soak() {
    let soak = gate(ORG, "soak", "bundle.upstreamSoakMinutes >= 30");
    let world = World::new([pipeline(), soak]);
    let held = step(&world, &promoted(), LOCAL);
    assert!(
        held.denial()
            .unwrap()
            .contains("Bundle cart-2 has been healthy in test for 15 min")
    );
    assert_eq!(held.opens_at, Some(time("2027-01-09T12:15:00Z")));
    let config = with(bundle("{}"), "spec: {type: config, images: null}");
    assert!(
        step(&world, &config, LOCAL)
            .denial()
            .unwrap()
            .contains("has not run healthy in test")
    );
}

#[test]
fn a_step_reads_reviews_and_earlier_bundles() {
    let reviews = with(
        kardinal("PRStatus", "shop", "prstatus-cart-2-test", "{}"),
        "{metadata: {labels: {kardinal.io/bundle: cart-2, kardinal.io/environment: test}},
          status: {approved: true, approvalCount: 2}}",
    );
    let earlier = with(
        promoted(),
        "{metadata: {name: cart-1}, spec: {images: [{repository: cart, tag: '1'}]}, status: {environments: [
          {name: test, phase: Failed}, {name: prod, phase: Verified, healthCheckedAt: '2027-01-08T00:00:00Z'}]}}",
    );
    let expression = "bundle.pr['test'].approvalCount == 2 && !bundle.pr['prod'].isApproved \
        && previousBundle.version == '1' && upstream.test.recentFailureCount == 1 \
        && upstream.test.recentSuccessCount == 1 && upstream.test.lastPromotedAt == '2027-01-09T11:45:00Z'";
    let world = World::new([
        pipeline(),
        promoted(),
        earlier,
        reviews,
        gate(ORG, "g", expression),
    ]);
    let decision = step(&world, &promoted(), LOCAL);
    assert_eq!((decision.denial(), decision.results.len()), (None, 1));
}

#[test]
fn a_gate_on_the_workload_is_left_to_admission_or_fails() {
    let world = World::new([pipeline(), gate(ORG, "shape", "object.spec.replicas > 1")]);
    let to = |namespace, remote_home| {
        step(
            &world,
            &promoted(),
            Target {
                namespace,
                remote_home,
                ..LOCAL
            },
        )
    };
    for namespace in ["", "shop"] {
        let deferred = to(namespace, None);
        assert!(deferred.allowed());
        assert_eq!(deferred.results[0].outcome, Outcome::Deferred);
    }
    let remote = to("shop", Some("shop")).denial().unwrap();
    assert!(
        remote.contains("reads object.spec, which a remote target"),
        "{remote}"
    );
    // That Namespace is not in prod, so admission would never ask.
    let elsewhere = to("unlabelled", None).denial().unwrap();
    assert!(elsewhere.contains("admission will not ask"), "{elsewhere}");
}

#[test]
fn a_gate_that_only_the_pipeline_names_is_not_left_to_admission() {
    let naming = with(
        pipeline(),
        "spec: {policyGates: [{namespace: extra, name: shape}]}",
    );
    let world = World::new([naming, gate("extra", "shape", "object.spec.replicas > 1")]);
    let target = Target {
        namespace: "shop",
        ..LOCAL
    };
    let denial = step(&world, &promoted(), target).denial().unwrap();
    assert!(denial.contains("admission will not ask"), "{denial}");
}

#[test]
fn a_step_reads_the_labels_of_its_target() {
    let target = "{kind: Namespace, metadata: {name: live, labels: {tier: gold}}}";
    let world = World::new([
        pipeline(),
        yaml(target),
        gate(ORG, "g", "environment.labels.tier == 'gold'"),
    ]);
    let decision = step(
        &world,
        &promoted(),
        Target {
            namespace: "live",
            ..LOCAL
        },
    );
    assert_eq!(decision.results[0].outcome, Outcome::Pass);
}

#[test]
fn a_remote_step_also_answers_to_its_namespaces_environment() {
    let settings = Settings {
        default_environment: Some("edge".into()),
        ..Settings::default()
    };
    let weekend = gate(ORG, "weekend", "!schedule.isWeekend");
    let edge = with(
        freeze(),
        "metadata: {labels: {kardinal.io/applies-to: edge}}",
    );
    let world = World::with_settings(settings, [pipeline(), weekend, edge]);
    // An empty label is none, so the default counts.
    let namespaces = [Namespace::in_environment("live", "")];
    let target = Target {
        namespace: "live",
        remote_home: Some("shop"),
        namespaces: &namespaces,
        ..LOCAL
    };
    let decision = step(&world, &promoted(), target);
    let names = Vec::from_iter(decision.results.iter().map(|result| &result.gate.name));
    assert_eq!(names, ["freeze", "weekend"]);
    // The weekend ends, but the freeze does not.
    assert_eq!(decision.opens_at, None);
}

#[test]
fn a_pipeline_adds_gates_and_removes_none() {
    let adding = with(
        pipeline(),
        "spec: {policyNamespaces: [extra], policyGates: [{name: named}, {name: gone}]}",
    );
    let named = with(gate("shop", "named", "false"), "metadata: {labels: null}");
    let world = World::new([adding, freeze(), gate("extra", "borrowed", "false"), named]);
    let decision = step(&world, &promoted(), LOCAL);
    let denying: Vec<_> = decision
        .results
        .iter()
        .filter(|result| result.denies())
        .map(|result| &result.gate.name)
        .collect();
    assert_eq!(denying, ["freeze", "borrowed", "named", "gone"]);
}

#[test]
fn a_direct_deploy_takes_only_a_trusted_bundle() {
    let gate = gate(
        ORG,
        "g",
        "bundle.metadata.name == 'cart-2' && bundle.upstreamSoakMinutes == 15",
    );
    let mut world = World::new([pipeline(), promoted(), gate]);
    world
        .deploy()
        .denied("annotation tidegate.io/trusted-pipelines names shop");
    world.add(with(
        shop(),
        "metadata: {annotations: {tidegate.io/trusted-pipelines: shop}}",
    ));
    world.deploy().allowed();
    world.create(&deployment("cart:3")).denied("g (org)");
}

#[test]
fn a_denial_tells_nothing_of_another_teams_bundle() {
    let gate = gate(ORG, "g", "bundle.pr.prod.isApproved");
    let theirs = [pipeline(), promoted()].map(|object| with(object, "metadata: {namespace: blog}"));
    let (with_it, without) = (
        World::new(theirs.into_iter().chain([gate.clone()])),
        World::new([gate]),
    );
    assert_eq!(
        with_it.deploy().denied("trusted-pipelines").refusal,
        without.deploy().refusal
    );
}
