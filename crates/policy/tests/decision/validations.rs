//! Validations, parameters, operations and conditions, and the check of a gate's fields.

use super::*;

fn with_spec(spec: &str) -> Json {
    let bare = with(
        rule("limits", "true"),
        "spec: {expression: null, message: null}",
    );
    with(bare, &format!("spec: {{{spec}}}"))
}

fn scaled(replicas: i64) -> Json {
    with(
        deployment("cart:1"),
        &format!("spec: {{replicas: {replicas}}}"),
    )
}

const TWO: &str = "params: {most: 3}, validations: [
    {expression: 'has(object.metadata.labels)', message: Label it},
    {expression: 'object.spec.replicas <= params.most', messageExpression: \"'At most ' + string(params.most)\"}]";

#[test]
fn every_failed_validation_has_its_own_message() {
    let world = World::new([with_spec(TWO)]);
    world
        .create(&scaled(4))
        .denied("limits (org): Label it; At most 3");
    world
        .create(&with(scaled(3), "metadata: {labels: {a: b}}"))
        .allowed();
}

#[test]
fn one_broken_validation_is_no_licence_to_break_another() {
    let world = World::new([with_spec(TWO)]);
    world
        .update(&scaled(2), &scaled(1))
        .allowed()
        .warns("already failed");
    world.update(&scaled(4), &scaled(1)).denied("At most 3");
}

#[test]
fn a_false_condition_wins_over_one_that_fails() {
    let world = |conditions: &[&str]| {
        let mut gate = with_spec("expression: 'false', message: Closed");
        gate["spec"]["match"]["conditions"] = conditions
            .iter()
            .map(|it| json!({"name": "a", "expression": it}))
            .collect();
        World::new([gate])
    };
    let fails = "object.spec.paused";
    assert!(
        world(&[fails, "false"])
            .deploy()
            .allowed()
            .decision
            .results
            .is_empty()
    );
    world(&[fails, "true"])
        .deploy()
        .denied("no such key: paused");
    world(&["true"]).deploy().denied("limits (org)");
}

#[test]
fn ignoring_errors_does_not_ignore_a_false_validation() {
    let gate = with_spec(
        "failurePolicy: Ignore, validations: [{expression: object.spec.paused}, {expression: 'object.spec.replicas < 3', message: Fewer}]",
    );
    let world = World::new([gate]);
    world
        .create(&scaled(1))
        .allowed()
        .warns("which its failurePolicy ignores");
    world.create(&scaled(3)).denied("limits (org): Fewer\n");
}

#[test]
fn operations_narrow_a_rule_and_a_template_is_a_new_pod() {
    let on = |matches: &str| {
        World::new([with_spec(&format!(
            "expression: 'false', match: {{{matches}}}"
        ))])
    };
    let (new, old) = (deployment("cart:2"), deployment("cart:1"));
    on("operations: [CREATE]").update(&new, &old).allowed();
    on("operations: [UPDATE]")
        .update(&new, &old)
        .denied("limits");
    on("operations: [UPDATE]").create(&new).allowed();
    on("operations: [CREATE], kinds: [Pod]")
        .update(&new, &old)
        .denied("limits");
    on("operations: [UPDATE], kinds: [Pod]")
        .update(&new, &old)
        .allowed();
}

#[test]
fn a_field_that_no_kind_has_is_refused_with_a_suggestion() {
    for (kinds, expression, typo) in [
        (
            "",
            "!object.spec.?pasued.orValue(false)",
            Some("pasued; did you mean paused?"),
        ),
        (
            "",
            "release.containers.all(c, has(c.resorces))",
            Some("did you mean resources?"),
        ),
        (
            "",
            "object.metadata.?lables[?'a'].hasValue()",
            Some("did you mean labels?"),
        ),
        (
            "Pod",
            "(object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?securityContext.orValue({})).all(s, !has(s.priviliged))",
            Some("privileged"),
        ),
        (
            "Pod",
            "cel.bind(s, oldObject.spec, s['hostPid'])",
            Some("hostPID"),
        ),
        (
            "Pod",
            "has(object.spec.template)",
            Some("unknown field template"),
        ),
        ("Pod", "request.userInfo.name == ''", Some("username")),
        (
            "Pod, Deployment",
            "has(object.spec.template) || has(object.spec.hostPID)",
            None,
        ),
        (
            "Pod",
            "object.metadata.labels.anything == object.spec.nodeSelector.other",
            None,
        ),
        ("Pod", "has(dyn(object.spec).newer)", None),
        ("Pod", "[{'a': 1}].all(object, object.a == 1)", None),
        ("Rollout", "has(object.spec.strategy.canary.steps)", None),
        (
            "Bundle.kardinal.io",
            "has(object.spec.provenanse)",
            Some("provenance"),
        ),
    ] {
        let gate = with(
            rule("typo", expression),
            &format!("spec: {{match: {{kinds: [{kinds}]}}}}"),
        );
        match (typo, World::new([]).create(&gate)) {
            (Some(typo), admission) => _ = admission.denied("spec.expression: line 1").denied(typo),
            (None, admission) => assert!(admission.allowed().warnings.is_empty(), "{expression}"),
        }
    }
}

#[test]
fn a_stored_or_imported_gate_keeps_running_and_earns_a_warning() {
    let gate = rule("typo", "!object.spec.?pasued.orValue(false)");
    let world = World::new([gate.clone()]);
    world.deploy().allowed();
    world
        .update(&with(gate.clone(), "spec: {mode: warn}"), &gate)
        .allowed()
        .warns("did you mean paused?");
    world
        .update(
            &rule("typo", "has(object.spec.pasued) || has(object.spek)"),
            &gate,
        )
        .denied("spek");
    let imported = with(
        gate,
        "metadata: {annotations: {tidegate.io/imported-from: Policy/a}}",
    );
    world
        .create(&imported)
        .allowed()
        .warns("did you mean paused?");
    let state = gate_state(
        world.snapshot.gate(ORG, "typo").unwrap(),
        &world.snapshot,
        world.now,
    );
    assert!(state.invalid.is_none() && state.warnings[0].contains("pasued"));
}

#[test]
fn no_stored_object_has_broken_a_rule_on_who_writes() {
    for spec in [
        "expression: \"release.user == 'ci'\"",
        "expression: 'false', match: {conditions: [{name: c, expression: \"release.user != 'ci'\"}]}",
        "expression: 'false', match: {operations: [UPDATE]}",
        "expression: oldObject.spec.replicas > 1",
        "expression: \"release.user == 'ci' || has(object.spec.paused)\", existingViolations: unchanged",
    ] {
        let world = World::new([with_spec(&format!("{spec}, message: Not yours"))]);
        world.update(&scaled(2), &scaled(1)).denied("Not yours");
    }
    let spec = "expression: \"release.user == 'ci' || has(object.spec.paused)\"";
    let world = World::new([with_spec(spec)]);
    world.update(&scaled(2), &scaled(1)).allowed();
}

#[test]
fn a_violation_that_is_held_still_cannot_grow() {
    let world = World::new([with_spec(
        "expression: object.spec.replicas <= 3, message: Too many, existingViolations: unchanged",
    )]);
    world.update(&scaled(400), &scaled(4)).denied("Too many");
    let labelled = with(scaled(4), "metadata: {labels: {a: b}}");
    let admission = world.update(&labelled, &scaled(4));
    admission.allowed().warns("already failed");
}
