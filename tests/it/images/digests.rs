//! The bytes that were verified are the bytes that soak and run.

use serde_json::{Value, json};

use super::Ci;
use crate::approvals::{approve, approve_as_told, require_approval};
use crate::support::fixtures::{With, deployment, workload};
use crate::support::{self, Run, Signal, Tenant, eventually, eventually_eq};

/// Waits until the Pods that are not being deleted have exactly these images.
#[track_caller]
fn await_pods(tenant: &Tenant, images: &[&str]) {
    eventually_eq("the Pods' images", json!(images), || {
        let pods = tenant.list("pods").into_iter();
        let live = pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        Value::from_iter(live.map(|pod| pod["spec"]["containers"][0]["image"].clone()))
    });
}

/// Releases the image, and waits until its history has it as healthy.
#[track_caller]
fn release(tenant: &Tenant, pinned: &str) {
    let cart = deployment("cart", pinned.split('@').next().unwrap());
    eventually("admission", || {
        tenant.apply(&cart).check(|output| output.succeeded())
    })
    .ok();
    await_history(tenant, "a healthy release", |newest| {
        newest["images"] == json!([pinned]) && newest["healthySince"].is_string()
    });
}

#[track_caller]
fn await_history(tenant: &Tenant, goal: &str, holds: impl Fn(&Value) -> bool) {
    eventually(goal, || {
        let newest = tenant.find("releasehistory/deployment-cart")["spec"]["releases"][0].take();
        holds(&newest).then_some(()).ok_or(newest)
    });
}

#[test]
fn a_moved_tag_changes_nothing_that_runs_and_has_no_soak() {
    let ci = Ci::start();
    let (staging, prod) = (ci.tenant(), support::shared().tenant("prod"));
    let cart = deployment("cart", &ci.image("1"));
    let pinned = format!("{}@{}", ci.image("1"), ci.push_signed("1"));
    release(&staging, &pinned);
    await_pods(&staging, &[&pinned]);
    let bare = staging.send(
        "create --dry-run=server -o json",
        &workload("Pod", "bare", &ci.image("1")),
    );
    assert_eq!(bare.ok().json()["spec"]["containers"][0]["image"], pinned);

    ci.be_trusted_by(&prod);
    let soak = format!("upstream['{}'].soakMinutes >= 600", staging.environment);
    prod.org_gate(
        "soak",
        json!({"expression": soak, "message": "Let it soak"}),
    );
    prod.await_denied(&cart, &["has been healthy in"]);

    let moved = ci.push("1");
    staging.await_denied(&deployment("other", &ci.image("1")), &["has no signature"]);
    prod.await_denied(&cart, &[&moved[7..19]]);
    prod.dry_run(&cart)
        .denied(&["Let it soak"])
        .never_says("has been healthy in");

    staging.kubectl("delete pods --all --wait=false").ok();
    await_pods(&staging, &[&pinned]);
    assert_eq!(staging.send("diff", &cart).ok().stdout, "");
    staging.send("apply --server-side", &cart).ok();
    assert_eq!(staging.send("diff --server-side", &cart).ok().stdout, "");
    staging.replace(&cart).ok();
    staging.kubectl("rollout restart deployment/cart").ok();
    staging.await_rollout("deployment/cart");
    await_pods(&staging, &[&pinned]);
    let template = staging.get("deployment/cart")["spec"]["template"].take();
    assert_eq!(template["spec"]["containers"][0]["image"], ci.image("1"));

    // An author cannot choose a pin.
    let own = format!("{}@{moved}", ci.image("1"));
    let forged = cart.with(
        "/spec/template/metadata/annotations/tidegate.io~1digests",
        own,
    );
    staging.apply(&forged).ok();
    let template = staging.get("deployment/cart")["spec"]["template"].take();
    assert_eq!(
        template["metadata"]["annotations"]["tidegate.io/digests"],
        *pinned
    );
    let changed = forged.with("/spec/template/spec/hostname", "other");
    staging.await_denied(&changed, &["has no signature; the tag has moved"]);
}

#[test]
fn with_the_registry_dead_only_a_new_release_is_stopped() {
    let mut ci = Ci::start();
    let shop = ci.tenant();
    let [first, second] =
        ["1", "2"].map(|tag| format!("{}@{}", ci.image(tag), ci.push_signed(tag)));
    release(&shop, &first);
    release(&shop, &second);
    ci.registry.stop(Signal::KILL);
    // Other signers make other questions, so nothing that is cached helps from here on.
    shop.apply(
        &ci.trust()
            .with("/spec/keys", json!([ci.public("ci"), ci.public("ci")])),
    )
    .ok();
    let dead = ["cannot reach the registry"];
    shop.await_denied(&deployment("other", &second), &dead);
    shop.await_denied(&deployment("cart", &ci.image("3")), &dead);

    shop.kubectl("delete pods --all --wait=false").ok();
    await_pods(&shop, &[&second]);
    shop.kubectl("scale deployment/cart --replicas=2").ok();
    shop.patch("deployment/cart", &json!({"spec": {"replicas": 3}}))
        .ok();
    await_pods(&shop, &[&second, &second, &second]);
    shop.kubectl("scale deployment/cart --replicas=1").ok();
    // As a revert in git would, and then as kubectl does.
    shop.dry_run(&deployment("cart", &ci.image("1"))).ok();
    shop.kubectl("rollout undo deployment/cart").ok();
    await_pods(&shop, &[&first]);
}

#[test]
fn a_tag_that_is_pushed_again_needs_another_approval() {
    let (ci, shop) = (Ci::start(), support::shared().tenant("approved"));
    let first = ci.push("1");
    ci.be_trusted_by(&shop);
    let (ann, cart) = (require_approval(&shop), deployment("cart", &ci.image("1")));
    let beforehand = |object: &Value| {
        approve(&ann, "-f - --yes --reason planned").run_with_input(object.to_string())
    };
    beforehand(&deployment("cart", &ci.image("none"))).fails(&["no such image"]);
    beforehand(&cart).ok().prints(&[&first]);
    shop.dry_run(&cart).ok();

    let second = ci.push("1");
    shop.await_denied(&cart, &["other content than this"]);
    let denial = shop
        .apply(&cart)
        .denied(&["a second person"])
        .stderr
        .clone();
    approve_as_told(&ann, &denial, &[&second]);
    shop.apply(&cart).ok();
    await_pods(&shop, &[&format!("{}@{second}", ci.image("1"))]);
}
