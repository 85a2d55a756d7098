//! What gates make of an environment's delivery: who sends it, and whether it is a rollback.

use serde_json::{Value, json};

use super::{READY, assert_says, await_reason, delivered, environment, names, pod};
use crate::support::fixtures::With;
use crate::support::{self, Kubectl, eventually_eq};

const CHANGED_BY: &str = "tidegate.io/changed-by";

fn author(kubectl: &Kubectl, target: &str) -> Value {
    let stamp = kubectl.get(target)["metadata"]["annotations"][CHANGED_BY].take();
    serde_json::from_str::<Value>(stamp.as_str().unwrap()).unwrap()["username"].take()
}

#[test]
fn gates_see_the_author_and_a_new_author_alone_changes_nothing() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("author");
    let [ana, bob] = ["ana", "bob"].map(|name| shop.user(name, "edit"));
    let gate = shop.org_gate("only-ana", json!({"expression": "release.user == 'ana'"}));
    let redis = json!([{"type": "redis", "shared": true}]);
    let claim = json!({"username": "ana"}).to_string();
    let forged = environment("cart", redis.clone()).annotated(CHANGED_BY, &claim);
    bob.apply(&forged).ok();
    assert_says(&await_reason(&shop, "dse/cart", "HeldByGate"), &gate);
    assert_eq!(names(&shop), "");

    // The controller writes these, so admission must take them for ana's too.
    let ingress = json!({"enabled": true, "annotations": {CHANGED_BY: "someone else"}});
    let till = environment("till", redis).with("/spec/ingress", ingress);
    ana.apply(&till).ok();
    await_reason(&shop, "dse/till", READY);
    for target in ["deployment/till", "ingress/till", "deployment/shared-redis"] {
        assert_eq!(author(&shop, target), "ana", "{target}");
    }
    assert_eq!(shop.find("deployment/cart"), Value::Null);

    // Both now use the shared instance, and neither takes the other's name on it for drift.
    shop.lift(&gate);
    await_reason(&shop, "dse/cart", READY);
    assert_eq!(author(&shop, "deployment/cart"), "bob");
    let before = delivered(&shop);
    let same_objects = json!({"spec": {"service": {"targetPort": 8080}}});
    bob.patch("dse/till", &same_objects).ok();
    await_reason(&shop, "dse/till", READY);
    assert_eq!(author(&shop, "dse/till"), "bob");
    assert_eq!(delivered(&shop), before);
}

#[test]
fn a_return_to_an_earlier_spec_passes_a_freeze_but_carries_nothing_new() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("revert");
    let first = environment("cart", json!([]));
    let second = environment("cart", json!([{"type": "nats"}]))
        .with("/spec/deployment/image", "cart:2")
        .with("/spec/service/port", 81);
    for (spec, count) in [(&first, 1), (&second, 2)] {
        shop.apply(spec).ok();
        eventually_eq("the set to have run healthy", Some(count), || {
            let status = await_reason(&shop, "dse/cart", READY);
            status["healthyRevisions"].as_array().map(Vec::len)
        });
    }
    let (before, freeze) = (delivered(&shop), shop.freeze());
    shop.apply(&first.clone().with("/spec/service/port", 82))
        .ok();
    assert_says(&await_reason(&shop, "dse/cart", "HeldByGate"), &freeze);
    assert_eq!(delivered(&shop), before);

    // The first goes back. The second was rolled back from by that, and stays out.
    for (spec, reason) in [(&first, READY), (&second, "HeldByGate")] {
        shop.apply(spec).ok();
        await_reason(&shop, "dse/cart", reason);
        assert_eq!(pod(&shop, "cart")["containers"][0]["image"], "cart:1");
        assert_eq!(shop.get("service/cart")["spec"]["ports"][0]["port"], 80);
        assert!(shop.find("service/cart-nats").is_null());
    }
}
