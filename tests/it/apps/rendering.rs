//! Kustomize, Helm and substitution.

use serde_json::{Value, json};

use super::team::{Team, cart, config};
use crate::support::need;

const COMPONENT: &str = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, labels: [{pairs: {tier: gold}}]}";

#[test]
fn kustomize_options_and_substitution_apply_to_any_folder() {
    let objects = [cart("1"), config("settings", "${ENV} ${UNKNOWN}")];
    need(&["kustomize"]);
    let team = Team::shared(&objects);
    team.repository
        .commit(&[("gold/kustomization.yaml", COMPONENT)]);
    let options =
        json!({"images": ["cart=2.10"], "namePrefix": "prod-", "components": ["../gold"]});
    team.start(json!({"source": {"git": {"kustomize": options, "substitution": {"ENV": "a: b"}}}}));
    let check = |revision: &str, image: &str| {
        team.await_running(revision);
        let deployment = team.read("deployments/prod-cart");
        assert_eq!(
            deployment["spec"]["template"]["spec"]["containers"][0]["image"],
            image
        );
        assert_eq!(deployment["metadata"]["labels"]["tier"], "gold");
        assert_eq!(team.value("prod-settings"), "a: b ${UNKNOWN}");
    };
    check("", "cart:2.10");
    let kustomization = "\u{feff}# Ours.\r\nresources: [all.yaml]\r\nimages:\r\n- {name: cart, newName: shop/cart}\r\n";
    check(
        &team.push_files(&[("app/kustomization.yaml", kustomization)]),
        "shop/cart:2.10",
    );

    team.change(json!({"source": {"git": {"helm": {"releaseName": "x"}}}}));
    team.await_reason("RenderFailed", "spec.source.git.helm is set");
}

#[test]
fn a_chart_is_rendered_once_for_each_commit_and_spec() {
    need(&["helm"]);
    let team = Team::shared(&[]);
    let template = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  key: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Capabilities.APIVersions.Has "cd.wardn.space/v1alpha1/App" }}"
  random: {{ randAlpha 20 }}
"#;
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}";
    team.repository.commit(&[
        (
            "app/Chart.yaml",
            "{apiVersion: v2, name: cart, version: 1.0.0}",
        ),
        ("app/values.yaml", "{a: chart, b: chart, c: chart}"),
        ("app/templates/settings.yaml", template),
        ("app/templates/hook.yaml", hook),
        ("prod.yaml", "{b: file, c: file}"),
    ]);
    let helm =
        json!({"releaseName": "shop", "valuesFile": "../prod.yaml", "inlineValues": "c: inline"});
    team.start(json!({"source": {"git": {"helm": helm}}}));
    let status = team.await_running("");
    assert_eq!(team.value("shop"), "chart file inline true");
    assert!(team.read("configmaps/hook").is_object());
    assert_eq!(team.refresh()["objectHash"], status["objectHash"]);

    team.change(
        json!({"source": {"git": {"helm": {"releaseName": null, "inlineValues": {"a": 1}}}}}),
    );
    team.await_running("");
    assert_eq!(
        [team.value("cart"), team.value("shop")],
        [json!("1 file file true"), Value::Null]
    );
}
