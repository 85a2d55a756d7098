//! What goes on while Tidegate is down, on an install with an extra kind.

use serde_json::json;

use super::argo_rollouts::{CONTROLLER, editor_role, experiment, write_status};
use super::cert_manager::{CERT_MANAGER, solver};
use super::install_argo_kinds;
use super::updates::{resizable_pod, resize};
use crate::support::fixtures::workload;
use crate::support::{self, Signal};

const NO_ANSWER: &[&str] = &["failed calling webhook"];

#[test]
fn neighbours_and_deletions_go_on_but_nothing_new_gets_in() {
    let sandbox = support::private(&[("TIDEGATE_EXTRA_KINDS", "ConfigMap")]);
    install_argo_kinds(&sandbox);
    let shop = sandbox.tenant("shop");
    let editor = editor_role(&sandbox);
    let (developer, argo) = (
        shop.user("developer", &editor),
        shop.user(CONTROLLER, &editor),
    );
    let cert_manager = shop.user(CERT_MANAGER, "edit");
    shop.apply(&workload("Rollout", "cart", "cart:1")).ok();
    shop.apply(&resizable_pod()).ok();

    // An extra kind that is being deleted is still in use, so its edits are judged.
    let metadata = json!({"name": "flags", "finalizers": ["a.test/x", "b.test/x"]});
    (shop.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))).ok();
    shop.kubectl("delete configmap/flags --wait=false").ok();
    let plain = "!has(object.data) && !has(object.metadata.labels)";
    let rule = shop.org_gate(
        "plain",
        json!({"expression": plain, "match": {"kinds": ["ConfigMap"]}}),
    );
    let edit = |patch| shop.patch("configmap/flags", &patch);
    edit(json!({"data": {"debug": "on"}})).denied(&[&rule]);
    edit(json!({"metadata": {"labels": {"debug": "on"}}})).denied(&[&rule]);

    sandbox.stop("evaluator", Signal::KILL);
    resize(&shop, "2Gi").ok();
    sandbox.stop("webhook", Signal::KILL);
    resize(&shop, "3Gi").ok();

    cert_manager.apply(&solver()).ok();
    argo.apply(&experiment("cart:1")).ok();
    argo.apply(&workload("ReplicaSet", "cart-1", "cart:1")).ok();
    write_status(&argo, json!({"phase": "Progressing"})).ok();
    write_status(&developer, json!({"abort": true})).ok();
    write_status(&developer, json!({"phase": "Healthy"})).fails(NO_ANSWER);
    developer.apply(&experiment("cart:2")).fails(NO_ANSWER);
    sandbox.kubectl("create namespace cert-manager").ok();

    edit(json!({"data": {"debug": "on"}})).fails(NO_ANSWER);
    edit(json!({"metadata": {"finalizers": ["a.test/x"]}})).ok();
    edit(json!({"metadata": {"finalizers": null, "labels": {"released": "yes"}}})).ok();
    assert!(shop.find("configmap/flags").is_null());
}
