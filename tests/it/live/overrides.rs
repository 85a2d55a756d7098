//! Breaking glass, and who may.

use serde_json::json;

use super::{await_event, await_healthy, gate_override, in_seconds, release};
use crate::support::fixtures::{With, deployment};
use crate::support::{self, POLICY_NAMESPACE, eventually};

#[test]
fn an_override_opens_only_its_app_and_gates_and_is_recorded() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let neighbour = sandbox.tenant_in("neighbour", &shop.environment);
    let freeze = shop.freeze();
    let other = shop.org_gate("no-two", json!({"expression": "release.version != '2'"}));
    let glass = gate_override("incident", in_seconds(3600))
        .with("/spec/app", "cart")
        .with("/spec/gates", json!([freeze]))
        .annotated("tidegate.io/created-by", "someone-else");
    shop.user("oncall", "tidegate-break-glass")
        .send("create", &glass)
        .ok();
    let cart = deployment("cart", "cart:1");
    shop.await_allowed(&cart);
    shop.apply(&deployment("search", "search:1"))
        .denied(&[&freeze]);
    neighbour.apply(&cart).denied(&[&freeze]);
    shop.apply(&deployment("cart", "cart:2")).denied(&[&other]);

    let told = [
        freeze.as_str(),
        "overridden by oncall",
        "GateOverride incident",
        "checkout is down",
    ];
    shop.user("developer", "edit").apply(&cart).warned(&told);
    let releases = await_healthy(&shop, "deployment-cart", "cart:1");
    let used = json!({"gate": freeze, "name": "incident", "createdBy": "oncall", "reason": "checkout is down"});
    assert_eq!(releases[0]["overrides"], json!([used]));
    assert_eq!(releases[0]["releasedBy"], "developer");
    assert!(await_event(&shop, "deployment-cart", "OverrideUsed").contains("from oncall"));

    shop.lift(&freeze);
    let releases = release(&shop, "cart", "cart:3");
    assert!(
        releases[0]["overrides"].is_null() && releases[1]["overrides"][0] == used,
        "{releases:?}"
    );
}

#[test]
fn an_override_ends_at_its_expiry() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let (freeze, cart) = (shop.freeze(), deployment("cart", "cart:1"));
    // On a slow machine a short override may be over before it is tried, so try a longer one.
    let mut lifetimes = (1..).map(|attempt| attempt * 3);
    let expires = eventually("an override to work", || {
        let seconds = lifetimes.next().unwrap();
        let expires = in_seconds(seconds);
        let _ = shop.apply(&gate_override(&format!("for-{seconds}"), expires));
        shop.dry_run(&cart)
            .check(|it| it.succeeded())
            .map(|_| expires)
    });
    shop.await_denied(&cart, &[&freeze]);
    assert!(jiff::Timestamp::now() >= expires);
}

#[test]
fn an_entry_of_spec_overrides_is_recorded_with_its_real_author() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let freeze = shop.freeze();
    let entry = |stage: &str| {
        let entry = json!({"reason": "hotfix", "expiresAt": in_seconds(3600), "stage": stage, "createdBy": "someone-else"});
        let patch = json!({"spec": {"overrides": [entry]}});
        sandbox
            .within(POLICY_NAMESPACE)
            .patch(&format!("policygate/{freeze}"), &patch)
            .ok();
        sandbox.settle();
        shop.apply(&deployment("cart", "cart:1"))
    };
    entry("elsewhere").denied(&[&freeze]);
    entry(&shop.environment).warned(&["overridden by admin", "spec.overrides", "hotfix"]);
    let releases = await_healthy(&shop, "deployment-cart", "cart:1");
    assert_eq!(
        releases[0]["overrides"],
        json!([{"gate": freeze, "createdBy": "admin", "reason": "hotfix"}])
    );
}

#[test]
fn edit_and_admin_can_write_neither_overrides_nor_history() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    release(&shop, "cart", "cart:1");
    let target = "releasehistory/deployment-cart";
    for role in ["edit", "admin"] {
        let user = shop.user(&format!("team-{role}"), role);
        user.send("create", &gate_override("mine", in_seconds(60)))
            .fails(&["forbidden"]);
        let forged = user
            .get(target)
            .with("/metadata", json!({"name": "deployment-other"}));
        user.send("create", &forged).fails(&["forbidden"]);
        user.patch(target, &json!({"spec": {"environment": "staging"}}))
            .fails(&["forbidden"]);
        user.kubectl(&format!("delete {target}"))
            .fails(&["forbidden"]);
    }
}
