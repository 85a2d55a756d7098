//! The rights that a write needs, and what the controller's own writes may pass.

use super::*;

fn world(controller: &str, facts: impl IntoIterator<Item = Json>) -> World {
    let modules = ["lifecycle", "promotion", "apps", "staging", "fleet"];
    let settings = Settings {
        modules: modules.map(String::from).into(),
        controller_user: controller.into(),
        ..Settings::default()
    };
    World::with_settings(settings, facts)
}

fn ours(group: &str, kind: &str, spec: &str) -> Json {
    object(&format!("{group}/v1"), kind, "shop", "it", yaml(spec))
}

/// The first permission of each check.
pub(super) fn asked(object: &Json, old: &Json) -> String {
    let checks = (world(Settings::CONTROLLER_USER, []).update(object, old)).access_checks;
    let each = checks.iter().map(|check| check.any_of[0].to_string());
    Vec::from_iter(each).join(", ")
}

#[test]
fn a_pipeline_needs_its_secrets_its_account_and_what_it_picks_to_read() {
    let pipeline = ours(
        "kardinal.io",
        "Pipeline",
        "{git: {secretRef: {name: git}}, policyNamespaces: [platform-policies, shop, bank],
          policyGates: [{name: a}, {name: b, namespace: ops}], environments: [
            {name: plain},
            {name: hub, update: {strategy: argocd, argocd: {application: own}}},
            {name: spy, update: {strategy: argocd, argocd: {application: own}}, health: {resource: {name: other}}},
            {name: edge, regions: [eu, us], health: {type: flux}},
            {name: far, health: {cluster: edge, resource: {name: any}}},
            {name: test, health: {resource: {kind: StatefulSet, name: db}}},
            {name: prod, delivery: {delegate: flagger}, health: {labelSelector: {a: b}, resource: {namespace: live}}}]}",
    );
    assert_eq!(
        asked(&pipeline, &Json::Null),
        "get secrets/git in shop, \
         get deployments/it in plain, list deployments in plain, get configmaps in plain, \
         impersonate serviceaccounts/tidegate-deployer in shop, get applications/other in argocd, \
         get kustomizations/it-edge-eu in flux-system, get kustomizations/it-edge-us in flux-system, \
         get secrets/edge in shop, \
         get statefulsets/db in test, list deployments in test, get configmaps in test, \
         list canaries in live, list deployments in live, get configmaps in live, \
         list policygates in bank, list policygates in ops"
    );
}

#[test]
fn an_update_is_checked_unless_it_cannot_redirect_a_right() {
    let check = ours("kardinal.io", "MetricCheck", "{secretRef: {name: a}}");
    let app = ours(tidegate_api::wardn::GROUP, "App", "{source: {type: Git}}");
    let secret = "get secrets/a in shop";
    for (old, patch, wanted) in [
        (&check, "spec: {prometheusURL: elsewhere}", secret),
        (&check, "spec: {query: other}", secret),
        (&check, "spec: {threshold: {value: 2}}", ""),
        (&check, "spec: {secretRef: null}", ""),
        (&check, "metadata: {finalizers: [a]}", ""),
        (&app, "spec: {operation: {type: Sync}}", ""),
        (
            &app,
            "metadata: {annotations: {tidegate.io/service-account: root}}",
            "impersonate serviceaccounts/root in shop",
        ),
    ] {
        assert_eq!(asked(&with(old.clone(), patch), old), wanted, "{patch}");
    }
}

#[test]
fn neither_an_exempt_namespace_nor_a_deletion_skips_the_checks() {
    let provider = |patch| {
        let spec = "{secretKeyRef: {name: a}}";
        with(
            ours("metrics.keptn.sh", "KeptnMetricsProvider", spec),
            patch,
        )
    };
    let exempt = provider("metadata: {namespace: kube-system}");
    assert_eq!(asked(&exempt, &Json::Null), "get secrets/a in kube-system");
    let deleted = provider("metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}");
    let redirected = provider("spec: {targetServer: elsewhere}");
    assert_eq!(asked(&redirected, &deleted), "get secrets/a in shop");
}

#[test]
fn a_stored_objective_does_not_show_a_gate_another_teams_metric() {
    let judge = |namespace: &str, shared: Option<&str>| {
        let objectives = format!(
            "objectives: [{{keptnMetricRef: {{name: m, namespace: {namespace}}}, evaluationTarget: '<1'}}]"
        );
        let definition = ours(
            "lifecycle.keptn.sh",
            "KeptnEvaluationDefinition",
            &objectives,
        );
        let spec = yaml("{provider: {name: p}, query: up, fetchIntervalSeconds: 5}");
        let metric = object("metrics.keptn.sh/v1", "KeptnMetric", namespace, "m", spec);
        let gate = with(
            gate("shop", "peek", "evaluations['it'].passed"),
            "spec: {messageExpression: \"evaluations['it'].failures[0]\"}",
        );
        let settings = Settings {
            shared_namespace: shared.map(String::from),
            ..Settings::default()
        };
        let facts = [definition, with(metric, "status: {value: '7'}"), gate];
        World::with_settings(settings, facts).deploy()
    };
    judge("bank", None).denied("bank is out of reach");
    judge("bank", Some("bank")).denied("value '7'");
    for namespace in ["shop", ORG, "tidegate-system"] {
        judge(namespace, None).denied("value '7'");
    }
}

#[test]
fn only_the_controllers_task_of_an_admitted_release_passes_a_freeze() {
    let job = |origin: &str| {
        let spec = deployment("runner:1")["spec"].take();
        let marks = format!(
            "metadata: {{labels: {{tidegate.io/task: t}}, annotations: {{tidegate.io/task-origin: '{origin}'}}}}"
        );
        with(object("batch/v1", "Job", "shop", "task", spec), &marks)
    };
    let forged = world(Settings::CONTROLLER_USER, [freeze()]);
    forged.create(&job("release")).denied("freeze");
    let frozen = world("dev", [freeze()]);
    frozen.create(&job("release")).allowed();
    frozen.create(&job("after-release")).denied("freeze");
    frozen.create(&job("")).denied("freeze");

    let soak = gate(ORG, "soak", "upstream.staging.soakMinutes > 30");
    let soaking = world("dev", [soak]);
    soaking.create(&job("after-release")).allowed();
    soaking.create(&job("")).denied("soak");
    let ruled = world("dev", [rule("images", "release.images == []")]);
    ruled.create(&job("after-release")).denied("images");
}
