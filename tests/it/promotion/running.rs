//! Verified means that pods run every image of the Bundle, and a gate's denial only holds a step.

use serde_json::{Value, json};

use super::app::{App, IMAGE, KUSTOMIZATION, kardinal};
use super::health::{OLD, install, report};
use crate::support::fixtures::{self, With};

const WORKER: &str = "registry.test/shop/worker";

fn release(app: &App, name: &str, images: Value) {
    let spec = json!({"type": "image", "pipeline": "cart", "images": images});
    app.create("bundles", &kardinal("Bundle", name, spec));
}

fn image(repository: &str, tag: &str) -> Value {
    json!({"repository": repository, "tag": tag})
}

#[test]
fn a_mirror_stays_and_each_image_must_run_however_it_is_spelt() {
    let app = App::shared();
    let web = fixtures::deployment("web", "docker.io/library/nginx:1");
    let mirrored = KUSTOMIZATION.replace("newTag", "newName: mirror.test/shop-cart\n      newTag");
    app.repository.commit(&[
        (
            "base/kustomization.yaml",
            "resources: [cart.yaml, web.yaml]\n",
        ),
        ("base/web.yaml", &web.to_string()),
        ("envs/prod/kustomization.yaml", &mirrored),
    ]);
    app.start(&[app.stage("prod", json!({}))]);
    let cart = fixtures::deployment("cart", "mirror.test/shop-cart:v2");
    app.prod.apply(&cart).ok();
    // This environment does not deploy the worker.
    release(
        &app,
        "v2",
        json!([
            image(IMAGE, "v2"),
            image("nginx", "v2"),
            image(WORKER, "v2")
        ]),
    );
    app.await_step(
        "v2",
        "prod",
        "HealthChecking",
        "uses docker.io/library/nginx",
    );
    let written = app.kustomization("prod");
    assert!(
        written.starts_with(&mirrored.replace("v0", "v2")),
        "{written}"
    );
    app.prod.apply(&web).ok();
    app.await_step("v2", "prod", "HealthChecking", &format!("/web {OLD}"));
    app.roll_out("v2", "prod");
    assert_eq!(
        app.prod.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"],
        "docker.io/library/nginx:v2"
    );
}

#[test]
fn helm_values_get_every_image_and_digest() {
    let app = App::shared();
    let digest = format!("sha256:{}", "a".repeat(64));
    let values = "image:\n  tag: v1\n  digest: ''\nworker:\n  image:\n    tag: v1\n";
    app.repository.commit(&[("chart/values.yaml", values)]);
    app.start(&[app.stage(
        "prod",
        json!({"path": "chart", "update": {"strategy": "helm"}}),
    )]);
    release(
        &app,
        "a",
        json!([image(IMAGE, "v2"), image("registry.test/mail", "v2")]),
    );
    app.await_step(
        "a",
        "prod",
        "Failed",
        "no value for the version of registry.test/mail",
    );
    assert_eq!(app.repository.read("chart/values.yaml"), values);

    let run = |name: &str, image: &str| _ = app.prod.apply(&fixtures::deployment(name, image)).ok();
    run("cart", &format!("{IMAGE}:v2"));
    run("worker", &format!("{WORKER}:v1"));
    release(
        &app,
        "b",
        json!([
            image(WORKER, "v2"),
            image(IMAGE, "v2").with("/digest", &*digest)
        ]),
    );
    app.await_step("b", "prod", "HealthChecking", &format!("/cart {OLD}"));
    assert_eq!(
        app.repository.read("chart/values.yaml"),
        values
            .replace("v1", "v2")
            .replace("''", &format!("'{digest}'"))
    );
    run("cart", &format!("{IMAGE}@{digest}"));
    app.await_step("b", "prod", "HealthChecking", &format!("/worker {OLD}"));
    run("worker", &format!("{WORKER}:v2"));
    app.await_bundle("b", "Verified");
}

#[test]
fn an_application_keeps_the_values_that_are_in_effect() {
    let app = App::shared();
    let values = "replicas: 5 # ours\nimage:\n  tag: v1\n";
    let parameters = json!([{"name": "worker.image.tag", "value": "v1"}]);
    let source = json!({"chart": "cart", "helm": {"values": values, "parameters": parameters}});
    install(&app, &application(json!({"source": source})));
    app.let_deployer_edit_applications();
    // The sync that failed was of the values before, at the same revision of the chart.
    let status = |compared: &Value| {
        json!({"health": {"status": "Healthy"},
            "sync": {"status": "Synced", "revision": "1.0.0", "comparedTo": {"source": compared}},
            "operationState": {"phase": "Failed", "syncResult": {"revision": "1.0.0", "source": source}}})
    };
    report(&app, "application", status(&source));
    let update = json!({"strategy": "argocd", "argocd": {"application": "cart", "namespace": app.prod.namespace}});
    app.start(&[app.stage("prod", json!({"update": update, "health": null}))]);
    release(&app, "v2", json!([image(IMAGE, "v2"), image(WORKER, "v2")]));
    app.await_step("v2", "prod", "HealthChecking", OLD);
    let written = app.prod.get("application/cart")["spec"]["source"].take();
    assert_eq!(written.to_string(), source.to_string().replace("v1", "v2"));
    report(&app, "application", status(&written));
    app.await_bundle("v2", "Verified");
}

fn application(spec: Value) -> Value {
    fixtures::object("argoproj.io/v1alpha1", "Application", "cart", spec)
}

/// Starts v1 with a Pipeline that fails at the first failed probe, and returns its commit.
fn write_v1(app: &App, health_type: &str) -> String {
    let settings =
        json!({"health": {"type": health_type}, "autoRollback": {"failureThreshold": 1}});
    app.start(&[app.stage("prod", settings)]);
    app.release("v1");
    let step = app.await_step("v1", "prod", "HealthChecking", OLD);
    step["outputs"]["commitSHA"].as_str().unwrap().into()
}

/// What the API server answers to a sync in a freeze.
fn refusal(app: &App) -> String {
    app.sync("prod")
        .denied(&["Deploys are frozen"])
        .stderr
        .clone()
}

#[test]
fn a_denied_sync_holds_the_step_and_another_failure_ends_it() {
    let app = App::shared();
    let destination = json!({"name": "in-cluster", "namespace": app.prod.namespace});
    install(&app, &application(json!({"destination": destination})));
    let commit = write_v1(&app, "argocd");
    let fail = |message: &str| {
        let status = json!({"health": {"status": "Healthy"}, "sync": {"status": "OutOfSync", "revision": commit},
            "operationState": {"phase": "Failed", "message": message, "syncResult": {"revision": commit}}});
        report(&app, "application", status);
    };
    let freeze = app.prod.freeze();
    app.await_step("v1", "prod", "HealthChecking", "held by");
    fail("one or more objects failed to apply");
    app.await_step("v1", "prod", "HealthChecking", "failed to apply");
    fail(&refusal(&app));
    app.prod.lift(&freeze);
    let held = app.await_step("v1", "prod", "HealthChecking", "held by admission");
    assert!(held["clockStoppedAt"].is_string(), "{held}");
    assert_eq!(held["consecutiveHealthFailures"], 0);
    fail("field is immutable");
    app.await_step("v1", "prod", "Failed", "field is immutable");
}

#[test]
fn a_ready_kustomization_is_not_enough() {
    let app = App::shared();
    let api_version = "kustomize.toolkit.fluxcd.io/v1";
    install(
        &app,
        &fixtures::object(api_version, "Kustomization", "cart", json!({})),
    );
    let commit = format!("main@sha1:{}", write_v1(&app, "flux"));
    let ready = |status: &str, message: &str| json!([{"type": "Ready", "status": status, "message": message}]);
    let freeze = app.prod.freeze();
    app.await_step("v1", "prod", "HealthChecking", "held by");
    let conditions = ready("False", &refusal(&app));
    let status =
        json!({"observedGeneration": 1, "lastAttemptedRevision": commit, "conditions": conditions});
    report(&app, "kustomization", status);
    app.prod.lift(&freeze);
    app.await_step("v1", "prod", "HealthChecking", "held by admission");

    // From an OCI source, the revision is an artifact's.
    let status = json!({"conditions": ready("True", ""), "lastAppliedOriginRevision": commit,
        "lastAppliedRevision": format!("latest@sha256:{}", "b".repeat(64))});
    report(&app, "kustomization", status);
    app.await_step("v1", "prod", "HealthChecking", "set its spec.wait");
    app.prod
        .apply(&fixtures::deployment("cart", &format!("{IMAGE}:v0")))
        .ok();
    let entries = json!([{"id": format!("{}_cart_apps_Deployment", app.prod.namespace)}]);
    report(
        &app,
        "kustomization",
        json!({"inventory": {"entries": entries}}),
    );
    app.await_step("v1", "prod", "HealthChecking", OLD);
    app.roll_out("v1", "prod");
}

#[test]
fn a_gate_that_was_left_to_admission_holds_the_step_too() {
    let app = App::shared();
    app.sync("prod").ok();
    let expression = "release.containers.all(container, !container.image.endsWith(':v1'))";
    let gate = app
        .prod
        .org_gate("recalled", json!({"expression": expression}));
    app.start(&[app.stage("prod", json!({}))]);
    app.release("v1");
    let held = app.await_step(
        "v1",
        "prod",
        "HealthChecking",
        &format!("{gate} would deny"),
    );
    assert!(held["clockStoppedAt"].is_string(), "{held}");
    app.sync("prod").denied(&[&gate]);
    app.prod.lift(&gate);
    app.roll_out("v1", "prod");
}

#[test]
fn a_denial_of_a_first_deploy_or_of_configuration_holds_the_step() {
    let app = App::shared();
    let path = "envs/prod/kustomization.yaml";
    let debug = format!("{KUSTOMIZATION}commonAnnotations: {{debug: 'on'}}\n");
    let commit = app.repository.commit(&[(path, &debug)]);
    app.repository.commit(&[(path, KUSTOMIZATION)]);
    app.start(&[app.stage("prod", json!({}))]);
    let is_held_until_lifted = |bundle: &str, gate: &str| {
        let held = app.await_step(
            bundle,
            "prod",
            "HealthChecking",
            &format!("{gate} would deny"),
        );
        assert!(held["clockStoppedAt"].is_string(), "{held}");
        app.sync("prod").denied(&[gate]);
        app.prod.lift(gate);
        app.roll_out(bundle, "prod");
    };
    let gate = app.prod.org_gate(
        "sidecar",
        json!({"expression": "size(release.containers) == 2"}),
    );
    app.release("v1");
    is_held_until_lifted("v1", &gate);

    let expression = "!('debug' in object.spec.template.metadata.?annotations.orValue({}))";
    let rule = json!({"expression": expression, "match": {"kinds": ["Deployment"]}});
    let rule = app.prod.org_gate("debug", rule);
    app.tidegate(&format!(
        "bundle create cart --name v2 --config-commit {commit}"
    ))
    .ok();
    is_held_until_lifted("v2", &rule);
}

#[test]
fn a_gate_that_reads_the_sender_stops_the_timeout_until_the_version_arrives() {
    let app = App::shared();
    let gate = app
        .prod
        .org_gate("sender", json!({"expression": "release.user != 'intern'"}));
    app.start(&[app.stage("prod", json!({}))]);
    app.release("v1");
    let waiting = app.await_step("v1", "prod", "HealthChecking", &format!("{gate} may deny"));
    assert!(waiting["clockStoppedAt"].is_string(), "{waiting}");
    app.roll_out("v1", "prod");
}

#[test]
fn a_denied_sync_holds_the_step_whatever_argo_cd_says_of_it() {
    let app = App::shared();
    let destination = json!({"name": "in-cluster", "namespace": app.prod.namespace});
    install(&app, &application(json!({"destination": destination})));
    let commit = write_v1(&app, "argocd");
    let gate = app.prod.org_gate(
        "sidecar",
        json!({"expression": "size(release.containers) == 2"}),
    );
    app.await_step(
        "v1",
        "prod",
        "HealthChecking",
        &format!("{gate} would deny"),
    );
    let status = json!({"health": {"status": "Healthy"}, "sync": {"status": "OutOfSync", "revision": commit},
        "operationState": {"phase": "Failed", "message": "a task failed", "syncResult": {"revision": commit}}});
    report(&app, "application", status);
    let held = app.await_step("v1", "prod", "HealthChecking", "a task failed");
    assert!(held["clockStoppedAt"].is_string(), "{held}");
}
