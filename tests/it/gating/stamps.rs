//! The metadata that the mutator writes.

use serde_json::{Value, json};

use crate::support::fixtures::{With, bundle, deployment, workload};
use crate::support::{Kubectl, private, shared};

fn stamps(kubectl: &Kubectl) -> Value {
    let cart = kubectl.get("deployment/cart");
    let annotations = cart["metadata"]["annotations"].as_object().unwrap().iter();
    annotations
        .filter_map(|(key, value)| Some((key.strip_prefix("tidegate.io/")?, value.clone())))
        .collect()
}

#[test]
fn one_deploy_is_stamped_makes_one_replica_set_and_leaves_no_diff() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let (alice, bob) = (shop.user("alice", "edit"), shop.user("bob", "edit"));
    let cart = deployment("cart", "registry.invalid:5000/cart:1.4.2")
        .labelled("app.kubernetes.io/part-of", "storefront");
    alice.apply(&cart).ok();
    shop.await_rollout("deployment/cart");

    // The generation of the write that was stamped, and its template.
    let write = |generation: i64| {
        let stamped_for = stamps(&shop)["stamped-for"].as_str().unwrap().to_owned();
        assert!(
            stamped_for.starts_with(&format!("{generation}/")),
            "{stamped_for}"
        );
        stamped_for
    };
    let expected = json!({
        "stamped-for": write(1), "app": "storefront", "workload": "cart", "version": "1.4.2",
        "environment": shop.environment, "deployer": "kubectl", "deployed-by": "alice",
    });
    assert_eq!(stamps(&shop), expected);
    let template = &shop.get("deployment/cart")["spec"]["template"];
    assert!(!template.to_string().contains("tidegate"), "{template}");
    for user in [&alice, &bob] {
        assert_eq!(user.send("diff", &cart).ok().stdout, "");
        user.apply(&cart).ok().prints(&["unchanged"]);
    }
    assert_eq!(shop.list("replicasets").len(), 1);

    bob.replace(&cart.with("/spec/replicas", 2)).ok();
    assert_eq!(stamps(&shop), expected, "scaling is no release");

    bob.kubectl("set image deployment/cart app=cart:1.5").ok();
    shop.await_rollout("deployment/cart");
    assert_eq!(
        stamps(&shop),
        (expected.with("/version", "1.5").with("/deployed-by", "bob")).with(
            "/stamped-for",
            write(
                shop.get("deployment/cart")["metadata"]["generation"]
                    .as_i64()
                    .unwrap()
            )
        )
    );
    assert_eq!(shop.list("replicasets").len(), 2);
}

#[test]
fn supplied_stamps_are_overwritten_and_never_read() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let alice = shop.user("alice", "edit");
    let forged = |image| {
        deployment("cart", image)
            .annotated("tidegate.io/deployed-by", "bob")
            .annotated("tidegate.io/environment", "dev")
    };
    alice.apply(&forged("cart:1")).ok();
    alice
        .kubectl("annotate deployment/cart --overwrite tidegate.io/deployed-by=bob")
        .ok();
    assert_eq!(stamps(&shop)["deployed-by"], "alice");
    assert_eq!(stamps(&shop)["environment"], shop.environment);

    let gate = shop.org_gate("only-bob", json!({"expression": "release.user == 'bob'"}));
    alice.apply(&forged("cart:2")).denied(&[&gate]);
    shop.user("bob", "edit").apply(&forged("cart:2")).ok();
}

#[test]
fn an_author_cannot_be_forged_while_the_mutator_is_away() {
    let sandbox = private(&[]);
    let shop = sandbox.tenant("shop");
    let alice = shop.user("alice", "edit");
    alice.apply(&deployment("cart", "cart:1")).ok();
    sandbox
        .kubectl("delete mutatingwebhookconfiguration tidegate")
        .ok();

    let forged = deployment("other", "cart:1").annotated("tidegate.io/deployed-by", "bob");
    alice.await_denied(&forged, &["tidegate.io/deployed-by"]);
    alice
        .kubectl("annotate deployment/cart --overwrite tidegate.io/deployed-by=bob")
        .denied(&["tidegate.io/deployed-by"]);
    let bundle = bundle("cart-1", "cart", "cart", "1");
    shop.apply(&bundle.annotated("tidegate.io/created-by", "bob"))
        .denied(&["tidegate.io/created-by"]);

    // A missing stamp, and a stale one.
    alice.apply(&deployment("other", "cart:1")).ok();
    shop.kubectl("set image deployment/cart app=cart:2").ok();
}

#[test]
fn a_generated_name_is_stamped_and_gated() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let job = |image| {
        workload("Job", "backup", image).with("/metadata", json!({"generateName": "backup-"}))
    };
    let created = shop.send("create -o json", &job("backup:1")).ok().json();
    assert_eq!(
        created["metadata"]["annotations"]["tidegate.io/version"],
        "1"
    );

    let gate = shop.freeze();
    shop.send("create", &job("backup:2")).denied(&[&gate]);
}

#[test]
fn a_gate_that_reads_field_sets_gets_them() {
    let shop = shared().tenant("shop");
    let owned = "object.metadata.managedFields.exists(entry, 'f:spec' in entry.fieldsV1)";
    let gate = shop.org_gate(
        "unowned",
        json!({"expression": format!("!{owned}"), "message": "it is owned"}),
    );
    // The first write finds the gate not compiled yet, and the second knows what it reads.
    for _ in 0..2 {
        let denied = shop.apply(&deployment("cart", "cart:1"));
        denied.denied(&[&gate, "it is owned"]);
        assert!(!denied.stderr.contains("error:"), "{}", denied.stderr);
    }
}
