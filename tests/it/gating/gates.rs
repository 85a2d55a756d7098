//! A gate's modes, messages, environments and ways of failing.

use serde_json::json;

use crate::support::fixtures::{With, deployment, gate, rule};
use crate::support::shared;

const APPLIES_TO: &str = "kardinal.io/applies-to";

#[test]
fn enforce_denies_warn_warns_and_audit_is_silent() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let attempt = |mode: &str| {
        let spec = json!({"expression": "false", "message": "Not today", "mode": mode});
        shop.apply(&gate("closed", &shop.environment, spec)).ok();
        sandbox.settle();
        shop.dry_run(&deployment("cart", "cart:1"))
    };

    attempt("enforce").denied(&["closed (team): Not today"]);
    attempt("warn").warned(&["closed", "Not today"]);
    attempt("audit").ok().never_says("closed");
}

#[test]
fn an_expression_sees_the_release_the_request_and_its_variables() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.deploy("cart", "cart:1");
    shop.team_gate("report", json!({
        "expression": "false",
        "variables": [{"name": "before", "expression": "oldObject.spec.template.spec.containers[0].image"}],
        "messageExpression": "[request.operation, release.user, release.deployer, variables.before, \
            release.images[0], bundle.version, environment.name, namespaceObject.metadata.name, \
            string(object.spec.replicas + 1)].join(' ')",
    }));

    shop.apply(&deployment("cart", "cart:2")).denied(&[&format!(
        "UPDATE admin kubectl cart:1 cart:2 2 {} {} 2",
        shop.environment, shop.namespace
    )]);
}

#[test]
fn a_gate_that_cannot_be_evaluated_fails_and_names_the_cause() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cases = [
        ("key", "dyn(object.spec).absent == 1", "absent"),
        ("type", "object.metadata.name", "bool"),
        (
            "metric",
            "metrics['never-made'].result == 'Pass'",
            "never-made",
        ),
        (
            "window",
            "changewindow.isAllowed('not-declared')",
            "not-declared",
        ),
        ("zero", "1 / (object.spec.replicas - 1) == 1", "zero"),
    ];
    for (name, expression, _) in cases {
        shop.team_gate(name, json!({"expression": expression}));
    }

    let denial = shop.apply(&deployment("cart", "cart:1"));
    denial.denied(&[]);
    for (name, _, cause) in cases {
        let line = denial
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix(&format!("  {name} (team): ")));
        assert!(
            line.is_some_and(|line| line.contains(cause)),
            "{name}: {denial}"
        );
    }
}

#[test]
fn a_comma_list_of_environments_moves_to_the_annotation() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cart = deployment("cart", "cart:1");
    let closed = |environments: &str| gate("closed", environments, json!({"expression": "false"}));
    let list = format!("other,{}", shop.environment);

    shop.apply(&closed(&list)).warned(&["annotation"]);
    let stored = &shop.get("policygate/closed")["metadata"];
    assert_eq!(stored["annotations"][APPLIES_TO], list);
    assert!(stored["labels"][APPLIES_TO].is_null());
    shop.await_denied(&cart, &["closed"]);

    shop.apply(&closed("other")).ok();
    assert!(shop.get("policygate/closed")["metadata"]["annotations"][APPLIES_TO].is_null());
    shop.await_allowed(&cart);
}

#[test]
fn a_release_gate_needs_an_environment_or_a_star() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cart = deployment("cart", "cart:1");
    let closed = rule("closed", json!({"expression": "false"}));

    shop.apply(&closed).warned(&["applies-to"]);
    sandbox.settle();
    shop.dry_run(&cart).ok();

    shop.apply(&closed.annotated(APPLIES_TO, "*")).ok();
    shop.await_denied(&cart, &["closed"]);
}
