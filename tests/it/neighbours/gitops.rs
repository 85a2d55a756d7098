//! Argo CD's account on a cluster that it manages from afar, and Flux's `force`.

use regex::Regex;
use serde_json::json;

use crate::support::fixtures::{With, bundle, deployment};
use crate::support::shared;

#[test]
fn argo_cds_remote_account_is_judged_and_named() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let user = "system:serviceaccount:kube-system:argocd-manager";
    let argo = shop.user(user, "edit");
    argo.apply(&deployment("cart", "cart:1")).ok();
    let stamps = &shop.get("deployment/cart")["metadata"]["annotations"];
    assert_eq!(stamps["tidegate.io/deployer"], "argocd");
    assert_eq!(stamps["tidegate.io/deployed-by"], user);
    let freeze = shop.freeze();
    argo.apply(&deployment("cart", "cart:2")).denied(&[&freeze]);
}

#[test]
fn no_denial_makes_flux_delete_the_object() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let first = bundle("cart-1", "cart", "cart", "1");
    shop.apply(&first).ok();
    let message = "Production is immutable today, and this immutable field too";
    shop.org_gate("closed", json!({"expression": "false", "message": message}));

    let recreates = Regex::new(r"is\simmutable|immutable\sfield").unwrap();
    let version = "/metadata/annotations/app.kubernetes.io~1version";
    for (object, reason) in [
        (
            deployment("cart", "cart:1"),
            "Production is-immutable today",
        ),
        (
            deployment("cart", "cart:1").with(version, "is immutable"),
            "closed",
        ),
        (first.with("/spec/images/0/tag", "2"), "spec: immutable"),
    ] {
        let denial = shop.send(
            "apply --server-side --force-conflicts --dry-run=server",
            &object,
        );
        // Flux also deletes after the reasons Invalid and Conflict.
        denial.denied(&["(Forbidden)", reason]);
        assert!(!recreates.is_match(&denial.stderr), "{denial}");
    }
}
