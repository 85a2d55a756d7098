//! Each type of health. Argo CD, Flux, Argo Rollouts and Flagger do not run: the tests write their status.

use serde_json::{Value, json};

use super::app::{App, IMAGE};
use crate::record::{await_entries, no_gap};
use crate::support::eventually;
use crate::support::fixtures::{self, With};

pub const OLD: &str = "does not run the promoted version";

/// Creates an object called `cart` in prod, and its kind.
pub fn install(app: &App, object: &Value) {
    let (group, version) = object["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .unwrap();
    // Another test may be creating the same one.
    _ = app.sandbox.post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &fixtures::crd(group, version, object["kind"].as_str().unwrap()),
    );
    let _applied = eventually("the kind to be served", || {
        app.prod.apply(object).check(|output| output.succeeded())
    });
}

pub fn report(app: &App, kind: &str, status: Value) {
    app.prod
        .patch(
            &format!("{kind}/cart --subresource=status"),
            &json!({"status": status}),
        )
        .ok();
}

fn synced(more: Value) -> Value {
    json!({"health": {"status": "Healthy"}, "sync": more.with("/status", "Synced")})
}

#[test]
fn argo_cd_and_flux_must_report_the_commit_or_a_later_one() {
    let app = App::shared();
    install(
        &app,
        &fixtures::object("argoproj.io/v1alpha1", "Application", "cart", json!({})),
    );
    install(
        &app,
        &fixtures::object(
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            "cart",
            json!({"wait": true}),
        ),
    );
    let announce = |commit: &str| {
        report(&app, "application", synced(json!({"revision": commit})));
        let ready = json!([{"type": "Ready", "status": "True"}]);
        report(
            &app,
            "kustomization",
            json!({"observedGeneration": 1, "conditions": ready, "lastAppliedRevision": format!("main@sha1:{commit}")}),
        );
    };
    announce(app.repository.git(&["rev-parse", "HEAD"]).trim());
    for type_ in ["argocd", "flux"] {
        app.launch(&app.pipeline(
            type_,
            &[app.stage("prod", json!({"health": {"type": type_}}))],
        ));
        app.await_step(type_, "prod", "HealthChecking", OLD);
    }
    announce(&app.repository.commit(&[("README", "later")]));
    app.await_bundle("argocd", "Verified");
    app.await_bundle("flux", "Verified");
}

#[test]
fn an_application_is_edited_only_with_the_deployers_rights() {
    let app = App::shared();
    install(
        &app,
        &fixtures::object(
            "argoproj.io/v1alpha1",
            "Application",
            "cart",
            json!({"source": {"chart": "cart"}}),
        ),
    );
    let update = json!({"strategy": "argocd", "argocd": {"application": "cart", "namespace": app.prod.namespace}});
    let stage = [app.stage("prod", json!({"update": update, "health": null}))];
    let deployer = format!(
        "system:serviceaccount:{}:tidegate-deployer",
        app.test.namespace
    );
    app.launch(&app.pipeline("denied", &stage));
    app.await_step("denied", "prod", "Failed", &deployer);

    app.sandbox.kubectl("create clusterrole application-editor --verb=get,patch --resource=applications.argoproj.io").ok();
    app.prod.user(&deployer, "application-editor");
    app.launch(&app.pipeline("granted", &stage));
    app.await_step("granted", "prod", "HealthChecking", OLD);
    let source = app.prod.get("application/cart")["spec"]["source"].take();
    assert_eq!(
        source,
        json!({"chart": "cart", "helm": {"valuesObject": {"image": {"tag": "2.10"}}}})
    );
    report(
        &app,
        "application",
        synced(json!({"comparedTo": {"source": source}})),
    );
    app.await_bundle("granted", "Verified");
}

#[test]
fn a_delegate_has_the_last_word() {
    let app = App::shared();
    let (old, new) = (format!("{IMAGE}:v0"), format!("{IMAGE}:2.10"));
    install(&app, &fixtures::workload("Rollout", "cart", &new));
    let target = json!({"targetRef": {"kind": "Deployment", "name": "cart"}});
    install(
        &app,
        &fixtures::object("flagger.app/v1beta1", "Canary", "cart", target),
    );
    app.prod.apply(&fixtures::deployment("cart", &new)).ok();
    app.prod
        .apply(&fixtures::deployment("cart-primary", &old))
        .ok();
    report(&app, "canary", json!({"phase": "Succeeded"}));
    report(
        &app,
        "rollout",
        json!({"observedGeneration": "1", "phase": "Paused", "message": "at 20 percent"}),
    );
    for (name, delegate) in [("rollout", "argoRollouts"), ("canary", "flagger")] {
        app.launch(&app.pipeline(
            name,
            &[app.stage("prod", json!({"delivery": {"delegate": delegate}}))],
        ));
    }
    app.await_step("rollout", "prod", "HealthChecking", "at 20 percent");
    app.await_step("canary", "prod", "HealthChecking", "has not been promoted");
    report(&app, "rollout", json!({"phase": "Healthy"}));
    app.prod
        .apply(&fixtures::deployment("cart-primary", &new))
        .ok();
    app.await_bundle("rollout", "Verified");
    app.await_bundle("canary", "Verified");
}

/// The remote cluster is the sandbox itself, reached through a kubeconfig in a Secret.
#[test]
fn a_remote_target_answers_to_its_own_environment_too() {
    let app = App::shared();
    let kubeconfig = std::fs::read_to_string(&app.sandbox.kubeconfig).unwrap();
    app.create(
        "secrets",
        &app.repository
            .secret("far")
            .with("/stringData", json!({"kubeconfig": kubeconfig})),
    );
    app.prod
        .apply(&fixtures::deployment("cart", &format!("{IMAGE}:2.10")).labelled("part", "cart"))
        .ok();
    let gate = app.prod.org_gate(
        "shape",
        json!({"expression": "size(release.containers) == 1"}),
    );
    let health = json!({"cluster": "far", "labelSelector": {"part": "cart"}, "resource": {"namespace": app.prod.namespace, "name": null}});
    app.launch(&app.pipeline("far", &[app.stage("test", json!({"health": health}))]));
    app.await_step("far", "test", "Pending", "a remote target does not show");
    app.prod.lift(&gate);
    app.await_bundle("far", "Verified");
}

#[test]
fn an_on_delete_workload_is_verified_only_once_its_pods_are_replaced() {
    let app = App::shared();
    let set = |tag: &str| {
        fixtures::workload("StatefulSet", "cart", &format!("{IMAGE}:{tag}"))
            .with("/spec/updateStrategy/type", "OnDelete")
    };
    app.prod.apply(&set("v0")).ok();
    app.prod
        .kubectl("wait statefulset/cart --for=jsonpath={.status.availableReplicas}=1 --timeout=90s")
        .ok();
    app.prod.apply(&set("v1")).ok();
    let health = json!({"health": {"resource": {"kind": "StatefulSet"}}});
    app.start(&[app.stage("prod", health)]);
    app.release("v1");
    let waiting = "0 of 1 pods are updated; with OnDelete";
    app.await_step("v1", "prod", "HealthChecking", waiting);
    app.prod.kubectl("delete pod cart-0 --wait=false").ok();
    app.await_bundle("v1", "Verified");
}

#[test]
fn the_timeout_waits_for_closed_gates_and_then_aborts() {
    let app = App::shared();
    app.start(&[app.stage("prod", json!({"onHealthFailure": "abort"}))]);
    app.release("v1");
    app.await_step("v1", "prod", "HealthChecking", "there is no Deployment");
    let freeze = app.prod.freeze();
    app.await_step("v1", "prod", "HealthChecking", "held by");
    let denial = &await_entries(&app.test, "--type denial", 1, no_gap)[0];
    let told = json!([
        denial["kind"],
        denial["user"],
        denial["environment"],
        denial["gates"]
    ]);
    assert_eq!(
        told,
        json!(["Bundle", "admin", app.prod.environment, [freeze]])
    );
    // Its time ran out long ago, but only after its clock had stopped.
    let step = format!(
        "promotionstep/cart-v1-{} --subresource=status",
        app.prod.environment
    );
    let past = json!({"clockStoppedAt": "2020-01-01T00:00:00Z", "healthCheckExpiry": "2020-01-01T00:00:02Z"});
    app.test.patch(&step, &json!({"status": past})).ok();
    app.prod.lift(&freeze);
    let status = app.await_step(
        "v1",
        "prod",
        "AbortedByAlarm",
        "not healthy within health.timeout",
    );
    assert!(
        !status["healthCheckExpiry"]
            .as_str()
            .unwrap()
            .starts_with("2020"),
        "{status}"
    );
}
