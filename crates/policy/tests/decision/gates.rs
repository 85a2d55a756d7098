use super::*;
use tidegate_api::kardinal::Mode;

const RUNAWAY: &str = "lists.range(1000).all(a, lists.range(1000).all(b, \
                       lists.range(1000).all(c, a + b + c + object.spec.replicas > 0)))";

#[test]
fn a_denial_lists_every_failed_gate_org_first() {
    let weekend = gate(ORG, "no-weekend", "!schedule.isWeekend");
    let world = World::new([
        gate("shop", "late", "schedule.hour < 12"),
        weekend,
        gate(ORG, "fine", "true"),
    ]);
    assert_eq!(
        world.deploy().refusal.unwrap().to_string(),
        "tidegate denied Deployment shop/cart 2 in prod:\n  no-weekend (org): no-weekend\n  \
         late (team): late\nopens at 2027-01-11T00:00:00Z\nan override can open it: \
         tidegate override -n shop --app cart --gate late,no-weekend --reason TEXT"
    );
}

#[test]
fn a_gate_reaches_only_its_scope_and_environments() {
    let listed = |list| {
        format!("metadata: {{labels: null, annotations: {{kardinal.io/applies-to: '{list}'}}}}")
    };
    let claims_org = "metadata: {labels: {kardinal.io/scope: org}}";
    for (gate, applies) in [
        (gate("shop", "freeze", "false"), true),
        (gate("other", "freeze", "false"), false),
        (with(gate("other", "freeze", "false"), claims_org), false),
        (
            with(freeze(), "metadata: {labels: {kardinal.io/scope: team}}"),
            false,
        ),
        (with(freeze(), "metadata: {labels: null}"), false),
        (with(freeze(), &listed("dev, prod")), true),
        (with(freeze(), &listed("*")), true),
        (with(freeze(), &listed("production")), false),
        (
            with(freeze(), "spec: {selector: {matchLabels: {tier: web}}}"),
            false,
        ),
        (
            with(
                freeze(),
                "metadata: {labels: {kardinal.io/type: skip-permission}}",
            ),
            false,
        ),
    ] {
        let allowed = World::new([gate.clone()]).deploy().refusal.is_none();
        assert_eq!(allowed, !applies, "{gate}");
    }
}

#[test]
fn modes_warn_or_only_record() {
    let warned = World::new([with(freeze(), "spec: {mode: warn}")]).deploy();
    warned
        .allowed()
        .warns("tidegate: Deployment shop/cart 2 in prod: freeze (org) would deny");
    let settings = Settings {
        max_mode: Mode::Audit,
        ..Settings::default()
    };
    let audited = World::with_settings(settings, [freeze()]).deploy();
    assert_eq!(audited.allowed().warnings, [""; 0]);
    assert!(
        audited.decision.audit_annotations()[0]
            .1
            .contains(r#""gate":"freeze""#)
    );
}

#[test]
fn failure_closes_and_names_the_cause() {
    for (expression, cause) in [
        ("object.spec.nothing", "no such key: nothing"),
        ("object.spec.replicas", "must be a bool, not int"),
        (
            "metrics['errors'].result == 'Pass'",
            r#"unknown metric "errors""#,
        ),
        ("changewindow.isAllowed('q4')", r#"unknown window "q4""#),
        (
            "schedule.hour >",
            "the gate is invalid: spec.expression: line 1",
        ),
        (&format!("{RUNAWAY} || true"), "budget"),
    ] {
        World::new([gate(ORG, "broken", expression)])
            .deploy()
            .denied(cause)
            .opens_at(None);
    }
    let unreadable = with(freeze(), "spec: {expression: 'true', overrides: 7}");
    World::new([unreadable])
        .deploy()
        .denied("the gate is invalid: spec.overrides");
}

#[test]
fn costly_gates_spend_only_their_own_pool() {
    let costly = |namespace, mode| {
        (0..4).map(move |n| with(gate(namespace, &format!("a{n}"), RUNAWAY), mode))
    };
    let audit = costly(ORG, "spec: {mode: audit}");
    let world = World::new(audit.chain([gate(ORG, "z", "object.spec.replicas == 1")]));
    world.deploy().allowed();
    World::new(costly("shop", "{}"))
        .deploy()
        .denied("request's remaining cost budget");
}

#[test]
fn computing_what_a_gate_reads_is_charged_too() {
    let mut wide = deployment("cart:2");
    let container = |n| json!({"name": format!("c{n}"), "image": format!("cart:{n}")});
    wide["spec"]["template"]["spec"]["containers"] = (0..2000).map(container).collect();
    for read in [
        "size(release.containers)",
        "size(release.newImages)",
        "upstream.qa.soakMinutes",
    ] {
        let expression = format!("lists.range(5000).all(n, {read} + n >= 0) || true");
        World::new([gate(ORG, "g", &expression)])
            .create(&wide)
            .denied("gate's cost budget");
    }
}

#[test]
fn quick_effort_gives_way_to_compiling_and_long_evaluations() {
    for (expression, is_cheap) in [("true", true), (RUNAWAY, false)] {
        let world = World::new([gate(ORG, "g", expression)]);
        let quick = || {
            let decide = |set: &ChangeSet| admit(set, &world.snapshot, world.now, Effort::Quick);
            inspect(&deployment("cart:2"), &Json::Null, decide).is_ok()
        };
        assert!(!quick());
        world.deploy();
        assert_eq!(quick(), is_cheap);
    }
}

#[test]
fn a_message_expression_falls_back_and_stays_on_one_line() {
    for (expression, expected) in [
        ("'got ' + variables.image", "freeze (org): got cart:2"),
        ("object.nothing", "freeze (org): two lines"),
        (r"'a\nb'", "freeze (org): two lines"),
    ] {
        let mut gate = with(
            freeze(),
            r#"spec: {message: "two\nlines", variables: [{name: image, expression: "release.images[0]"}]}"#,
        );
        gate["spec"]["messageExpression"] = expression.into();
        World::new([gate]).deploy().denied(expected);
    }
}

#[test]
fn a_rule_spares_only_incidental_changes_to_what_already_broke_it() {
    let world = World::new([rule("pair", "object.spec.replicas >= 2"), freeze()]);
    let scaled = |replicas| {
        with(
            deployment("cart:1"),
            &format!("spec: {{replicas: {replicas}}}"),
        )
    };
    world
        .update(&scaled(0), &scaled(1))
        .allowed()
        .warns("already failed");
    world.update(&scaled(1), &scaled(2)).denied("pair (org)");
    world
        .update(&deployment("cart:2"), &scaled(1))
        .denied("pair (org)")
        .denied("freeze (org)");
}

#[test]
fn a_label_change_cannot_slip_into_or_out_of_a_rule() {
    let selective = "spec: {match: {objectSelector: {matchLabels: {tier: web}}}}";
    let plain = deployment("cart:1");
    let web = with(plain.clone(), "metadata: {labels: {tier: web}}");
    let world = World::new([with(rule("never", "false"), selective)]);
    world.create(&plain).allowed();
    world.update(&web, &plain).denied("never");
    world.update(&deployment("cart:2"), &web).denied("never");
}

#[test]
fn rules_choose_kinds_and_namespaces_but_never_block_the_way_out() {
    let matching = |text: &str| {
        World::new([with(
            rule("never", "false"),
            &format!("spec: {{match: {text}}}"),
        )])
    };
    matching("{kinds: [Deployment.apps]}")
        .deploy()
        .denied("never");
    matching("{kinds: [Deployment.example.com, Job]}")
        .deploy()
        .allowed();
    let in_prod = "{namespaceSelector: {matchExpressions: [{key: tidegate.io/environment, operator: OP, values: [prod]}]}}";
    matching(&in_prod.replace("OP", "In"))
        .deploy()
        .denied("never");
    matching(&in_prod.replace("OP", "NotIn")).deploy().allowed();
    matching("{kinds: [PolicyGate]}")
        .create(&freeze())
        .allowed();
}

#[test]
fn a_gate_is_checked_when_it_is_applied() {
    let world = World::new([]);
    let claim = with(
        gate("shop", "g", "true"),
        "metadata: {labels: {kardinal.io/scope: org}}",
    );
    world
        .create(&claim)
        .denied("must live in a policy namespace");
    let broken = gate(ORG, "g", "true &&\n  scedule.isWeekend");
    world
        .create(&broken)
        .denied("spec.expression: line 2, column 3");
    world
        .update(&with(broken.clone(), "metadata: {finalizers: []}"), &broken)
        .allowed();
    let unseen = with(rule("g", "true"), "spec: {match: {kinds: [ConfigMap]}}");
    world.create(&unseen).denied("ConfigMap is not registered");
    let full = World::new((0..100).map(|n| gate("shop", &format!("g{n}"), "true")));
    full.create(&gate("shop", "more", "true"))
        .denied("limit of 100 PolicyGates");
}

#[test]
fn nobody_names_another_author() {
    let world = World::new([]);
    let by = |user: &str| {
        with(
            deployment("cart:1"),
            &format!("metadata: {{annotations: {{tidegate.io/deployed-by: {user}}}}}"),
        )
    };
    world.create(&by("dev")).allowed();
    world
        .create(&by("ci"))
        .denied(r#"names "ci" as the author"#);
    world.update(&by("ci"), &by("ci")).allowed();
    let entry =
        "spec: {overrides: [{reason: r, expiresAt: '2027-01-10T00:00:00Z', createdBy: ci}]}";
    world
        .update(&with(freeze(), entry), &freeze())
        .denied("createdBy");
}

#[test]
fn stamps_change_only_with_a_release() {
    let world = World::new([]);
    let old = with(
        deployment("cart:1"),
        "metadata: {annotations: {tidegate.io/deployed-by: ci}}",
    );
    let author = |image| {
        let stamp = |set: &ChangeSet| stamps(set, &world.snapshot, world.now, Effort::Full);
        let stamps = inspect(&deployment(image), &old, stamp).unwrap();
        stamps
            .into_iter()
            .find(|stamp| stamp.0 == "tidegate.io/deployed-by")
            .unwrap()
            .1
    };
    assert_eq!(
        [author("cart:1"), author("cart:2")],
        [Some("ci".into()), Some("dev".into())]
    );
}

#[test]
fn changing_a_namespaces_keys_needs_assign() {
    let world = World::new([rule("never", "false")]);
    let asks = |patch| {
        let mut checks = world.update(&with(shop(), patch), &shop()).access_checks;
        checks.pop().map(|check| check.denial)
    };
    assert_eq!(asks("metadata: {labels: {team: a}}"), None);
    assert!(
        asks("metadata: {labels: null}")
            .unwrap()
            .contains("tidegate.io/environment")
    );
    assert!(
        asks("metadata: {annotations: {tidegate.io/upstream: dev}}")
            .unwrap()
            .contains("assign")
    );
}

#[test]
fn stale_facts_stop_releases_and_nothing_else() {
    let mut world = World::new([]);
    world
        .snapshot
        .confirm(FactKind::Gate, time("2027-01-09T11:54:59Z"));
    world
        .deploy()
        .denied("PolicyGate objects is stale")
        .denied("retry");
    world
        .update(&deployment("cart:1"), &deployment("cart:1"))
        .allowed();
}
