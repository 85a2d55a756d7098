//! Helm, and the requests that Argo CD and Flux send.

use std::fs;

use serde_json::{Value, json};

use crate::support::fixtures::{With, deployment};
use crate::support::{Run, Tenant, need, scratch, shared};

fn deployer(shop: &Tenant) -> Value {
    shop.get("deployment/cart")["metadata"]["annotations"]["tidegate.io/deployer"].take()
}

#[test]
fn helm_upgrade_is_gated() {
    need(&["helm"]);
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let chart = scratch();
    let template = deployment("cart", "cart:{{ .Values.tag }}");
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(
        chart.path().join("templates/cart.yaml"),
        template.to_string(),
    )
    .unwrap();
    fs::write(
        chart.path().join("Chart.yaml"),
        "{apiVersion: v2, name: cart, version: 1.0.0}",
    )
    .unwrap();
    let upgrade = |tag: u8| {
        let mut helm = shop.helm(&format!("upgrade --install --set tag={tag} cart"));
        helm.arg(chart.path()).run()
    };
    upgrade(1).ok();
    assert_eq!(deployer(&shop), "helm");

    let freeze = shop.freeze();
    let audit = shop.org_gate("audit", json!({"expression": "false"}));
    upgrade(2).denied(&[&freeze, &audit]);
    upgrade(1).ok();

    shop.lift(&freeze);
    shop.lift(&audit);
    upgrade(2).ok();
    assert_eq!(shop.list("replicasets").len(), 2);
}

#[test]
fn a_sync_shaped_like_argo_cds_is_gated() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let user = "system:serviceaccount:argocd:argocd-application-controller";
    let argo = shop.user(user, "edit");
    let tracking = format!("shop:apps/Deployment:{}/cart", shop.namespace);
    let send = |how: &str, image: &str| {
        let cart = deployment("cart", image).annotated("argocd.argoproj.io/tracking-id", &tracking);
        argo.send(&format!("{how} --field-manager=argocd-controller"), &cart)
    };
    send("apply", "cart:1").ok();
    let stamps = &shop.get("deployment/cart")["metadata"]["annotations"];
    assert_eq!(stamps["tidegate.io/deployer"], "argocd");
    assert_eq!(stamps["tidegate.io/deployed-by"], user);

    let freeze = shop.freeze();
    let audit = shop.org_gate("audit", json!({"expression": "false"}));
    for how in ["apply", "apply --server-side --force-conflicts"] {
        send(how, "cart:2").denied(&[&freeze, &audit]);
    }
    // Server-side diff: a denial here would put the whole application in an error state.
    send(
        "apply --server-side --force-conflicts --dry-run=server",
        "cart:1",
    )
    .ok();
}

#[test]
fn a_drift_check_shaped_like_fluxs_finds_nothing_during_a_freeze() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cart = deployment("cart", "cart:1")
        .labelled("kustomize.toolkit.fluxcd.io/name", "shop")
        .labelled("kustomize.toolkit.fluxcd.io/namespace", "flux-system");
    let flags = "--server-side --field-manager=kustomize-controller";
    shop.send(&format!("apply {flags}"), &cart).ok();
    shop.await_rollout("deployment/cart");
    assert_eq!(deployer(&shop), "flux");

    shop.freeze();
    assert_eq!(shop.send(&format!("diff {flags}"), &cart).ok().stdout, "");
}
