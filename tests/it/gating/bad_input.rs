//! Bad gates and large objects, sent or already stored.

use serde_json::{Value, json};

use crate::support::fixtures::{With, deployment, gate, window};
use crate::support::{Signal, private, shared};

#[test]
fn a_bad_gate_is_refused_with_line_and_column() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let nested = format!("{}true{}", "(".repeat(500), ")".repeat(500));
    let cases: [(Value, &[&str]); 7] = [
        (
            json!({"expression": "true &&\n  (1 +)"}),
            &["spec.expression", "line 2, column 7"],
        ),
        (
            json!({"expression": "shedule.isWeekend"}),
            &["line 1, column 1", "shedule"],
        ),
        (
            json!({"expression": "true && schedule.weekend"}),
            &["line 1, column", "weekend"],
        ),
        (
            json!({"expression": "frobnicate(1)"}),
            &["line 1, column", "frobnicate"],
        ),
        (
            json!({"expression": "true", "messageExpression": "'a' +"}),
            &["spec.messageExpression", "line 1"],
        ),
        (
            json!({"expression": "true", "timezone": "Mars/Olympus"}),
            &["spec.timezone", "Mars/Olympus"],
        ),
        (json!({"expression": nested}), &["spec.expression"]),
    ];
    for (spec, reasons) in cases {
        shop.apply(&gate("bad", &shop.environment, spec))
            .denied(reasons);
    }
    let long = json!({"expression": format!("'{}' != ''", "x".repeat(70_000))});
    shop.apply(&gate("bad", &shop.environment, long))
        .denied(&["limit"]);
    assert!(shop.list("policygates").is_empty());
}

#[test]
fn a_review_of_two_large_objects_is_judged() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let arguments = json!(["x".repeat(1_200_000)]);
    let large = |image| {
        deployment("cart", image)
            .with("/spec/replicas", 0)
            .with("/spec/template/spec/containers/0/args", arguments.clone())
    };
    shop.send("create", &large("cart:1")).ok();
    let freeze = shop.freeze();

    shop.replace(&large("cart:2")).denied(&[&freeze]);
    shop.kubectl("delete deployment/cart").ok();
}

#[test]
fn a_gate_that_spends_its_budget_fails() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let expression = format!(
        "[object.metadata.name]{}.size() > 0 || true",
        ".map(x, x + x)".repeat(40)
    );
    shop.team_gate("greedy", json!({"expression": expression}));

    shop.apply(&deployment("cart", "cart:1"))
        .denied(&["greedy", "budget"]);
}

#[test]
fn bad_stored_objects_fail_alone_and_a_lost_sidecar_denies() {
    let sandbox = private(&[]);
    let shop = sandbox.tenant("shop");
    let bank = sandbox.tenant_in("bank", &shop.environment);
    let cart = deployment("cart", "cart:1");

    // Objects like these are stored when they predate the install.
    let validator = sandbox.get("validatingwebhookconfiguration/tidegate");
    sandbox.send("delete", &validator).ok();
    let stored = |name, spec| gate(name, &shop.environment, spec);
    let broken = stored("broken", json!({"expression": "1 +"}));
    shop.await_allowed(&broken);
    for object in [
        broken,
        stored(
            "lost",
            json!({"expression": "true", "timezone": "Mars/Olympus"}),
        ),
        stored("usurper", json!({"expression": "false"})).labelled("kardinal.io/scope", "org"),
        window("endless", json!({"type": "blackout"})),
    ] {
        shop.apply(&object).ok();
    }
    sandbox
        .send(
            "create",
            &validator.with("/metadata", json!({"name": "tidegate"})),
        )
        .ok();

    let reasons = [
        "broken (team)",
        "line 1",
        "lost (team)",
        "Mars/Olympus",
        "usurper (team)",
    ];
    shop.await_denied(&cart, &reasons);
    bank.dry_run(&cart).ok();

    sandbox.stop("evaluator", Signal::KILL);
    bank.dry_run(&cart).denied(&["evaluator"]);
    sandbox.restart("evaluator", &[]);
    bank.await_allowed(&cart);
    shop.dry_run(&cart).denied(&reasons);

    let freeze = bank.freeze();
    bank.dry_run(&cart).denied(&[&freeze]);
    shop.apply(&stored("broken", json!({"expression": "true"})))
        .ok();
    shop.kubectl("delete policygate lost usurper").ok();
    bank.lift(&freeze);
    shop.dry_run(&cart).ok();
}
