//! What each strategy and type of Bundle writes.

use serde_json::json;

use super::app::{App, IMAGE, KUSTOMIZATION, with_tag};
use crate::support::fixtures::With;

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
fn configuration_is_laid_over_the_folder_and_verified_once_it_runs() {
    let app = App::shared();
    let annotated =
        |text: &str, level: &str| format!("{text}commonAnnotations: {{level: {level}}}\n");
    let source = app.repository.gitea.repository(
        "config",
        &[("kustomization.yaml", &annotated(&with_tag("stale"), "one"))],
    );
    let create = |name: &str, commit: &str, more: &str| {
        let line = format!(
            "bundle create cart --name {name} --config-repo {} --config-commit {commit:.10} {more}",
            source.url
        );
        app.tidegate(&line).ok();
    };
    app.sync("test").ok();
    app.start(&[app.stage("test", json!({}))]);
    create("config", &source.git(&["rev-parse", "HEAD"]), "");
    app.await_step(
        "config",
        "test",
        "HealthChecking",
        "does not run the promoted version",
    );
    assert_eq!(app.kustomization("test"), annotated(KUSTOMIZATION, "one"));
    app.roll_out("config", "test");

    let commit = source.commit(&[(
        "envs/test/kustomization.yaml",
        &annotated(KUSTOMIZATION, "two"),
    )]);
    create("mixed", &commit, &format!("--image {IMAGE}:v2"));
    app.roll_out("mixed", "test");
    assert_eq!(app.kustomization("test"), annotated(&with_tag("v2"), "two"));

    create("lost", "0123456789", "");
    app.await_step("lost", "test", "Failed", "no commit 0123456789");
}
