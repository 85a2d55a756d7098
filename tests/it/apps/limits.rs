//! What an App may not reach.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::team::{Team, config, secret};
use crate::support::fixtures::With;
use crate::support::{need, scratch};

#[test]
fn an_app_writes_only_where_its_deployer_may() {
    let team = Team::shared(&[config("mine", "1")]);
    team.start(json!({}));
    team.await_running("");
    let other = team.sandbox.tenant("other");
    let elsewhere = config("theirs", "1").with("/metadata/namespace", other.namespace.as_str());
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": team.namespace}});
    for (object, resource) in [(&elsewhere, "\"configmaps\""), (&role, "\"clusterroles\"")] {
        team.push(&[config("mine", "2"), object.clone()]);
        team.await_reason("SyncFailed", "tidegate-deployer\" cannot");
        team.await_reason("SyncFailed", resource);
    }
    // Being able to read there is not enough.
    other.user(
        &format!("system:serviceaccount:{}:tidegate-deployer", team.namespace),
        "view",
    );
    team.push(&[config("mine", "2"), elsewhere]);
    team.await_reason("SyncFailed", "cannot patch");
    assert_eq!(team.value("mine"), "1");
    assert_eq!(other.find("configmap/theirs"), Value::Null);
    assert_eq!(
        team.find(&format!("clusterrole/{}", team.namespace)),
        Value::Null
    );

    let act_as = |account| {
        team.merge(
            "apps/cart",
            &json!({}).annotated("tidegate.io/service-account", account),
        )
    };
    act_as("kube-system:default");
    team.await_reason("DestinationFailed", "does not name a ServiceAccount");
    for namespace in [&*team, &other] {
        namespace.user(
            &format!("system:serviceaccount:{}:wider", team.namespace),
            "edit",
        );
    }
    act_as("wider");
    team.await_running("");
    assert_eq!(other.get("configmap/theirs")["data"]["key"], "1");
}

#[test]
fn an_app_reads_nothing_outside_its_checkout() {
    need(&["kustomize", "helm"]);
    let team = Team::shared(&[config("mine", "1")]);
    let private = scratch();
    let file = private.path().join("private.yaml");
    fs::write(&file, config("private", "not-for-tenants").to_string()).unwrap();
    fs::write(
        private.path().join("kustomization.yaml"),
        "resources: [private.yaml]",
    )
    .unwrap();
    let clone = team.repository.pull();
    symlink(&file, clone.join("app/file.yaml")).unwrap();
    symlink(private.path(), clone.join("app/folder")).unwrap();
    let upwards = format!("{}{}", "../".repeat(12), private.path().display());
    let absolute = format!("resources: [{}]", json!(private.path()));
    let generator = json!({"configMapGenerator": [{"name": "private", "files": [file]}]});
    team.repository.commit(&[
        ("linked/kustomization.yaml", "resources: [../app/folder]"),
        (
            "upwards/kustomization.yaml",
            &format!("resources: [{}]", json!(upwards)),
        ),
        ("absolute/kustomization.yaml", &absolute),
        ("generated/kustomization.yaml", &generator.to_string()),
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: cart, version: 1.0.0}",
        ),
    ]);
    team.start(json!({}));
    team.await_reason(
        "RenderFailed",
        "app/file.yaml: a link to nothing in the checkout",
    );

    for git in [
        json!({"path": "app/folder"}),
        json!({"path": "linked"}),
        json!({"path": "upwards"}),
        json!({"path": "absolute"}),
        json!({"path": "generated"}),
        json!({"path": "app", "kustomize": {"components": [upwards]}}),
        json!({"path": "chart", "kustomize": null, "helm": {"valuesFile": "../app/file.yaml"}}),
        json!({"helm": {"valuesFile": format!("{upwards}/private.yaml")}}),
    ] {
        team.change(json!({"source": {"git": git}}));
        let status = team
            .await_reason("RenderFailed", "in the checkout")
            .to_string();
        assert!(!status.contains("not-for-tenants"), "{status}");
    }
    assert_eq!(team.value("private"), Value::Null);
}

#[test]
fn a_named_cluster_is_a_kubeconfig_beside_the_app() {
    let team = Team::shared(&[config("settings", "1")]);
    team.start(json!({}));
    team.await_running("");
    // The sandbox stands in for the other cluster. The deployer has no rights in this namespace.
    let far = team.sandbox.tenant("far");
    let kubeconfig = fs::read_to_string(&team.kubeconfig).unwrap();
    far.apply(&secret("prod", "kubeconfig", &kubeconfig)).ok();
    let freeze = far.freeze();
    team.change(json!({"destination": {"cluster": "prod", "namespace": far.namespace}}));
    team.await_reason("DestinationFailed", "the Secret prod does not exist");

    let parsed: Value = serde_saphyr::from_str(&kubeconfig).unwrap();
    let with_command = parsed
        .with("/users/0/user/exec/command", "true")
        .to_string();
    team.create("secrets", &secret("prod", "kubeconfig", &with_command));
    team.refresh();
    team.await_reason("DestinationFailed", "may not use exec");

    team.merge(
        "secrets/prod",
        &json!({"stringData": {"kubeconfig": kubeconfig}}),
    );
    team.refresh();
    team.await_reason("HeldByGate", &freeze);
    far.lift(&freeze);
    team.await_running("");
    assert_eq!(far.get("configmap/settings")["data"]["key"], "1");
    assert_eq!(
        team.value("settings"),
        "1",
        "what was in the old cluster stays"
    );
}

#[test]
fn admission_checks_an_app_and_takes_the_examples() {
    let team = Team::shared(&[]);
    let author = team.user("author", "edit");
    let foreign = json!({"source": {"git": {"credentialRef": "kube-system/git"}}});
    (author.dry_run(&team.app(foreign))).denied(&["credentialRef: must be the name of a Secret"]);
    let chart = json!({"source": {"type": "HelmChart", "git": null, "helmChart": {"name": "x"}}});
    (author.dry_run(&team.app(chart))).denied(&["spec.source.helmChart: is not supported"]);
    (author.dry_run(&team.app(json!({"webhook": {"enabled": true}})))).warned(&["no secretRef"]);
    (author.kubectl("auth can-i patch apps.cd.wardn.space --subresource=status")).prints(&["no"]);
    (team.kubectl("apply --dry-run=server -f examples/apps").ok()).never_says("Warning");
}
