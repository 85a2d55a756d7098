//! What each strategy and type of Bundle writes.

use serde_json::json;

use super::app::{App, IMAGE, KUSTOMIZATION, with_tag};
use super::health::OLD;
use crate::support::fixtures::{self, With};

#[test]
fn helm_values_and_rendered_manifests_are_written() {
    let app = App::shared();
    let values = "\u{feff}# Ours\r\napp:\r\n  tag: 1.9 # pinned\r\n";
    app.repository.commit(&[("chart/prod.yaml", values)]);
    let helm = json!({"strategy": "helm", "helm": {"valuesFile": "prod.yaml", "imagePathTemplate": ".app.tag"}});
    app.launch(
        &app.pipeline(
            "helm",
            &[app.stage("prod", json!({"path": "chart", "update": helm}))],
        )
        .with("/spec/git/branch", ""),
    );
    app.launch(&app.pipeline("flat", &[app.stage("test", json!({"layout": "branch"}))]));
    app.await_step("helm", "prod", "HealthChecking", "");
    app.await_step("flat", "test", "HealthChecking", "");
    assert_eq!(
        app.repository.read("chart/prod.yaml"),
        values.replace("1.9", "\"2.10\"")
    );
    let rendered = app
        .repository
        .read(&format!("rendered-{}.yaml", app.test.environment));
    assert!(
        rendered.contains(&format!("image: {IMAGE}:2.10")),
        "{rendered}"
    );
}

#[test]
fn configuration_mirrors_the_folder_and_is_verified_once_it_runs() {
    let app = App::shared();
    let annotated =
        |text: &str, level: &str| format!("{text}commonAnnotations: {{level: {level}}}\n");
    let path = "envs/test/kustomization.yaml";
    let source = (app.repository.gitea).repository("config", &[("README", "no environments")]);
    let elsewhere = source.git(&["rev-parse", "HEAD"]);
    let first = source.commit(&[(path, &annotated(&with_tag("stale"), "one"))]);
    let second = source.commit(&[(path, KUSTOMIZATION)]);
    let create = |name: &str, commit: &str, more: &str| {
        let line = format!(
            "bundle create cart --name {name} --config-repo {} --config-commit {commit:.10} {more}",
            source.url
        );
        app.tidegate(&line).ok();
    };
    let inner = "envs/test/inner/kustomization.yaml";
    app.repository
        .commit(&[("envs/test/unused.yaml", "a: b"), (inner, KUSTOMIZATION)]);
    app.start(&[
        app.stage("test", json!({})),
        app.stage("prod", json!({"path": "envs/test/inner"})),
    ]);
    let only_test = format!("--target {}", app.test.environment);
    // The token would open this repository too, but the Pipeline does not lend it yet.
    create("0-unlisted", &first, &only_test);
    app.await_step(
        "0-unlisted",
        "test",
        "Failed",
        "spec.git.configRepositories",
    );
    let listed = json!({"spec": {"git": {"configRepositories": [source.url]}}});
    app.test.patch("pipeline/cart", &listed).ok();
    app.await_field("pipelines/cart", "/status/observedGeneration", "2");
    create("a-lost", "0123456789", &only_test);
    app.await_step("a-lost", "test", "Failed", "no commit 0123456789");
    create("b-bare", &elsewhere, &only_test);
    app.await_step("b-bare", "test", "Failed", "has no folder \"envs/test\"");

    app.sync("test").ok();
    create(
        "c-mixed",
        &first,
        &format!("{only_test} --image {IMAGE}:v2"),
    );
    app.await_step("c-mixed", "test", "HealthChecking", OLD);
    assert_eq!(app.kustomization("test"), annotated(&with_tag("v2"), "one"));
    let files = app.repository.git(&["ls-files", "envs/test"]);
    assert_eq!(Vec::from_iter(files.lines()), [inner, path]);
    app.roll_out("c-mixed", "test");

    // This one only removes the annotation.
    create("d-config", &second, &only_test);
    app.await_step("d-config", "test", "HealthChecking", OLD);
    assert_eq!(app.kustomization("test"), with_tag("v2"));
    app.roll_out("d-config", "test");

    // This one leaves the probed workload alone.
    let web = fixtures::deployment("web", "web:1").to_string();
    let with_web = KUSTOMIZATION.replace("base\n", "base\n    - web.yaml\n");
    let third = source.commit(&[(path, &with_web), ("envs/test/web.yaml", &web)]);
    create("e-web", &third, &only_test);
    app.await_step("e-web", "test", "HealthChecking", &format!("/web {OLD}"));
    app.roll_out("e-web", "test");
}

#[test]
fn configuration_that_changes_no_pod_is_verified_only_once_it_is_seen() {
    let app = App::shared();
    let path = "envs/test/kustomization.yaml";
    let with_more = KUSTOMIZATION.replace("base\n", "base\n    - more.yaml\n");
    let objects = |level: &str, more: &str| {
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"level": level}});
        format!("{settings}\n{more}")
    };
    let commit = |text: &str| {
        app.repository
            .commit(&[(path, &with_more), ("envs/test/more.yaml", text)])
    };
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: reports}}\n";
    let debug = commit(&objects("debug", ""));
    let with_account = commit(&objects("debug", account));
    commit(&objects("info", ""));
    app.sync("test").ok();
    app.start(&[app.stage("test", json!({}))]);
    let create = |name: &str, commit: &str| {
        app.tidegate(&format!(
            "bundle create cart --name {name} --config-commit {commit}"
        ))
        .ok();
    };
    create("a", &debug);
    app.await_step("a", "test", "HealthChecking", &format!("/settings {OLD}"));
    app.roll_out("a", "test");
    create("b", &with_account);
    app.await_step(
        "b",
        "test",
        "HealthChecking",
        "cannot check, such as ServiceAccount reports",
    );
}

#[test]
fn a_namespace_that_only_the_files_name_is_read_once_it_trusts_the_pipeline() {
    let app = App::shared();
    let web =
        fixtures::deployment("web", "web:2.10").with("/metadata/namespace", &*app.prod.namespace);
    app.repository.commit(&[
        (
            "base/kustomization.yaml",
            "resources: [cart.yaml, web.yaml]\n",
        ),
        ("base/web.yaml", &web.to_string()),
    ]);
    app.prod.apply(&web).ok();
    app.test
        .apply(&fixtures::deployment("cart", &format!("{IMAGE}:v0")))
        .ok();
    app.start(&[app.stage("test", json!({}))]);
    app.create("bundles", &fixtures::bundle("web", "cart", "web", "2.10"));
    app.await_step(
        "web",
        "test",
        "HealthChecking",
        "tidegate.io/trusted-pipelines",
    );
    let (target, home) = (&app.prod.namespace, &app.test.namespace);
    let line = format!("annotate namespace {target} tidegate.io/trusted-pipelines={home}");
    app.sandbox.kubectl(&line).ok();
    app.await_bundle("web", "Verified");
}

#[test]
fn a_field_that_has_no_effect_is_refused_unless_it_was_there_before() {
    let app = App::shared();
    let pipeline = |settings| app.pipeline("cart", &[app.stage("test", settings)]);
    let helm = json!({"update": {"helm": {"valuesFile": "prod.yaml"}}});
    app.test.apply(&pipeline(helm)).denied(&[
        "spec.environments[0].update.helm: has no effect unless update.strategy is helm",
    ]);
    let timeout = |length| json!({"waitForMergeTimeout": length});
    app.test
        .apply(&pipeline(timeout("1h").with("/approval", "pr-review")))
        .ok();
    app.test
        .apply(&pipeline(timeout("1h")))
        .warned(&["waitForMergeTimeout: has no effect"]);
    app.tidegate("pause cart").ok();
    app.test
        .apply(&pipeline(timeout("2h")))
        .denied(&["waitForMergeTimeout: has no effect"]);
}
