//! `check --cluster` and `explain` against the real API server.

use serde_json::json;

use super::Folder;
use crate::support::fixtures::{With, deployment, gate, object};
use crate::support::{self, Run};

#[test]
fn check_takes_gates_the_old_object_and_the_user_from_the_cluster() {
    let sandbox = support::shared();
    let (shop, folder) = (sandbox.tenant("shop"), Folder::new());
    shop.deploy("cart", "cart:1");
    shop.kubectl("scale deployment/cart --replicas=2").ok();
    shop.kubectl("set env deployment/cart DEBUG=1").ok();
    let only_ci = shop.org_gate("only-ci", json!({
        "expression": "release.user == 'ci'", "messageExpression": "release.user + ' is not CI'",
    }));
    shop.team_gate(
        "pair",
        json!({"match": {}, "expression": "object.spec.replicas == 2"}),
    );
    let check = |manifest: &serde_json::Value, flags: &str| {
        let line = format!("check --cluster -f - -n {} {flags}", shop.namespace);
        folder
            .inside(shop.tidegate(&line))
            .run_with_input(manifest.to_string())
    };

    let (same, next) = (deployment("cart", "cart:1"), deployment("cart", "cart:2"));
    shop.dry_run(&same).ok();
    check(&same, "").ok().prints(&["1 gate)"]);
    let reason = format!("{only_ci} (org): admin is not CI");
    shop.dry_run(&next).denied(&[&reason]);
    check(&next, "").exits(1).prints(&[&reason]);
    check(&next, "--as ci").ok().prints(&["2 gates)"]);

    folder.write("next.yaml", next.clone().with("/spec/replicas", 2));
    check(&next.clone().with("/spec/replicas", 2), "--old next.yaml").ok();
    folder.write(
        "draft.yaml",
        gate("draft", &shop.environment, json!({"expression": "false"})),
    );
    check(&next, "--as ci -p draft.yaml")
        .exits(1)
        .prints(&["draft (org)"]);
}

#[test]
fn explain_judges_the_next_release_of_a_stored_workload() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    shop.deploy("cart", "cart:1");
    let spec =
        json!({"expression": "now >= timestamp('2100-01-01T00:00:00Z') || release.version == '2'"});
    let later = shop.org_gate("later", spec);
    let explain = |line: &str| {
        shop.tidegate(&format!("explain -n {} {line}", shop.namespace))
            .run()
    };
    let closed = format!("{later} (org, enforce) is closed");
    explain("deploy/cart").exits(1).prints(&[
        &closed,
        r#"release.version = "1""#,
        "opens at 2100-01-01T00:00:00Z",
    ]);
    explain("deployments.apps/cart --image cart:2")
        .ok()
        .prints(&["is open"]);
    explain("deploy/crat")
        .exits(2)
        .says(&["there is no Deployment crat"]);
}

#[test]
fn the_installs_settings_count_unless_a_flag_replaces_them() {
    let cluster = support::bare();
    let folder = Folder::with_samples();
    let crds = cluster
        .command("apply --server-side -k")
        .arg(super::in_repository("config/crd"))
        .run();
    crds.ok();
    cluster
        .kubectl("wait --for=condition=Established crd --all")
        .ok();
    cluster.kubectl("create namespace guard").ok();
    let args = json!([
        "evaluator",
        "--policy-namespaces=guard",
        "--max-mode=warn",
        "--upstream=staging=/etc/far"
    ]);
    let webhook = deployment("tidegate-webhook", "tidegate:1")
        .with("/spec/template/spec/containers/0/args", args);
    let guard = cluster.within("guard");
    guard.apply(&webhook).ok();
    guard
        .apply(&gate("closed", "default", json!({"expression": "false"})))
        .ok();
    let hook = json!({
        "name": "workloads.tidegate.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "guard", "name": "tidegate-webhook"}},
        "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["cni"]}]},
    });
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "tidegate",
        json!(null),
    );
    cluster
        .apply(&configuration.with("/webhooks", json!([hook])))
        .ok();

    let check = |flags: &str| {
        folder
            .inside(cluster.tidegate(&format!("check --cluster -f cart.yaml {flags}")))
            .run()
    };
    check("")
        .ok()
        .prints(&["closed (org) would deny"])
        .says(&["--upstream staging=KUBECONFIG"]);
    check("--max-mode enforce")
        .exits(1)
        .prints(&["closed (org): "]);
    check("--max-mode enforce -n cni -e default")
        .ok()
        .prints(&["namespace is exempt"]);
}

#[test]
fn no_cluster_is_bad_input() {
    let output = Folder::with_samples().run("check --cluster -f cart.yaml");
    output.exits(2).says(&["cannot find a cluster"]);
}
