//! Which cluster and Namespace a step's gates are asked about.

use serde_json::{Value, json};

use super::app::{App, reviewed};
use super::health::{install, report};
use crate::support::fixtures;

fn workload_gate(app: &App) -> String {
    let spec = json!({"expression": "size(release.containers) == 1"});
    app.prod.org_gate("shape", spec)
}

fn application(spec: Value) -> Value {
    fixtures::object("argoproj.io/v1alpha1", "Application", "cart", spec)
}

#[test]
fn a_gate_on_the_workload_fails_until_the_application_is_known_to_deploy_here() {
    let app = App::shared();
    let gate = workload_gate(&app);
    let mut settings = reviewed();
    settings["health"] = json!({"type": "argocd"});
    app.start(&[app.stage("prod", settings)]);
    app.release("v1");
    app.await_step("v1", "prod", "Pending", "there is no Application");

    let to = |name| json!({"destination": {"name": name, "namespace": app.prod.namespace}});
    install(&app, &application(to("spoke")));
    let held = app.await_step("v1", "prod", "Pending", "deploys to another cluster");
    assert_eq!(held["gateResults"][0]["gateName"], gate);
    assert_eq!(held["gateResults"][0]["result"], "error");
    assert_eq!(app.repository.pull_requests(), [] as [Value; 0]);

    app.prod.apply(&application(to("in-cluster"))).ok();
    app.await_step("v1", "prod", "WaitingForMerge", "");
    let result = "/status/environments/0/gateResults/0/result";
    app.await_field("bundles/v1", result, "deferred");
    let request = app.repository.pull_requests().remove(0);
    let body = request["body"].as_str().unwrap();
    assert!(body.contains("| deferred |"), "{body}");
    assert!(body.contains("A deferred gate has not passed"), "{body}");
    app.tidegate("status cart")
        .ok()
        .prints(&[&format!("left to admission: {gate}")]);
    let rows = app.tidegate("status cart -o json").ok().json();
    assert_eq!(rows[0]["deferredGates"], json!([gate]));
}

#[test]
fn the_argocd_strategy_and_flux_show_another_cluster_too() {
    let app = App::shared();
    let gate = workload_gate(&app);
    let spec =
        json!({"source": {"chart": "cart"}, "destination": {"server": "https://spoke.invalid"}});
    install(&app, &application(spec));
    let spec = json!({"kubeConfig": {"secretRef": {"name": "spoke"}}});
    let api_version = "kustomize.toolkit.fluxcd.io/v1";
    install(
        &app,
        &fixtures::object(api_version, "Kustomization", "cart", spec),
    );
    app.let_deployer_edit_applications();
    let argocd = json!({"application": "cart", "namespace": app.prod.namespace});
    for (name, settings) in [
        (
            "hub",
            json!({"update": {"strategy": "argocd", "argocd": argocd}, "health": {"type": "resource"}}),
        ),
        ("flux", json!({"health": {"type": "flux"}})),
    ] {
        app.launch(&app.pipeline(name, &[app.stage("prod", settings)]));
        let held = app.await_step(name, "prod", "Pending", "deploys to another cluster");
        assert_eq!(held["gateResults"][0]["gateName"], gate);
    }
    assert_eq!(app.repository.subjects(), ["Start"]);
}

#[test]
fn a_helm_release_that_a_kustomization_deploys_is_followed_to_its_cluster() {
    let app = App::shared();
    workload_gate(&app);
    let spec = json!({"kubeConfig": {"secretRef": {"name": "spoke"}}});
    let release = |spec| fixtures::object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "cart", spec);
    install(&app, &release(spec));
    let api_version = "kustomize.toolkit.fluxcd.io/v1";
    install(
        &app,
        &fixtures::object(api_version, "Kustomization", "cart", json!({})),
    );
    let id = format!(
        "{}_cart_helm.toolkit.fluxcd.io_HelmRelease",
        app.prod.namespace
    );
    report(
        &app,
        "kustomization",
        json!({"inventory": {"entries": [{"id": id}]}}),
    );
    app.start(&[app.stage("prod", json!({"health": {"type": "flux"}}))]);
    app.release("v1");
    app.await_step("v1", "prod", "Pending", "may deploy to another cluster");
    app.prod.apply(&release(json!({}))).ok();
    app.await_step("v1", "prod", "HealthChecking", "");
}

#[test]
fn a_gate_reads_the_labels_of_the_target_and_not_of_the_pipelines_namespace() {
    let app = App::shared();
    let label = |namespace: &str, tier: &str| {
        let line = format!("label --overwrite namespace {namespace} tier={tier}");
        app.sandbox.kubectl(&line).ok();
    };
    label(&app.test.namespace, "gold");
    label(&app.prod.namespace, "tin");
    let spec = json!({"expression": "environment.labels.tier == 'gold'", "message": "Gold only"});
    app.prod.org_gate("tier", spec);
    app.start(&[app.stage("prod", json!({}))]);
    app.release("v1");
    app.await_step("v1", "prod", "Pending", "Gold only");
    label(&app.prod.namespace, "gold");
    let step = app.await_step("v1", "prod", "HealthChecking", "");
    assert_eq!(step["gateResults"][0]["result"], "pass");
}

/// Without `health`, the target is the namespace of the environment's name, which does not exist.
#[test]
fn a_namespace_that_does_not_exist_yet_holds_nothing_and_has_no_labels() {
    let app = App::shared();
    workload_gate(&app);
    let spec = json!({"expression": "!('frozen' in environment.labels)"});
    app.prod.org_gate("labels", spec);
    app.start(&[app.stage("prod", json!({"health": null}))]);
    app.release("v1");
    let step = app.await_step("v1", "prod", "HealthChecking", "there is no Deployment");
    let results = step["gateResults"].as_array().unwrap().iter();
    let results = Vec::from_iter(results.map(|result| &result["result"]));
    assert_eq!(results, ["deferred", "deferred"]);
}
