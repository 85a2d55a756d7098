//! The hooks in examples/gitops. No pod really runs here, so the test runs their kubectl.

use std::process::Command;

use serde_json::{Value, json};

use super::{in_checkout, named, objects};
use crate::support::{self, Output, Run, Tenant, eventually, need};

const HOOK: &str = "cart-dry-run";

/// Runs the Job's command as its ServiceAccount, on the file that it mounts.
fn run_hook(shop: &Tenant<'_>, objects: &[Value]) -> Output {
    let pod = &named(objects, "Job", HOOK)["spec"]["template"]["spec"];
    let account = pod["serviceAccountName"].as_str().unwrap();
    let mut args: Vec<String> =
        serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
    assert_eq!(args.pop().unwrap(), "--filename=/workloads/deployment.yaml");
    let file = named(objects, "ConfigMap", HOOK)["data"]["deployment.yaml"]
        .as_str()
        .unwrap();
    let user = shop.as_user(&format!(
        "system:serviceaccount:{}:{account}",
        shop.namespace
    ));
    user.command("--filename=-").args(args).run_with_input(file)
}

fn the_hook_gets_the_verdict(shop: &Tenant<'_>, objects: &[Value]) {
    let rights = ["ServiceAccount", "Role", "RoleBinding"].map(|kind| named(objects, kind, HOOK));
    shop.apply(&json!({"apiVersion": "v1", "kind": "List", "items": rights}))
        .ok();
    eventually("the hook's rights", || {
        run_hook(shop, objects).check(Output::succeeded)
    })
    .prints(&["dry run"]);
    let gate = shop.freeze();
    run_hook(shop, objects).denied(&[&gate]);
}

#[test]
fn the_presync_hook_dry_runs_the_workload() {
    need(&["kustomize"]);
    let sandbox = support::shared();
    let shop = sandbox.tenant("presync");
    let built = Command::new("kustomize")
        .arg("build")
        .arg(in_checkout("examples/gitops/argocd"))
        .run();
    the_hook_gets_the_verdict(&shop, &objects(&built));
    assert!(shop.find("deployment/cart").is_null());
}

#[test]
fn the_pre_upgrade_hook_dry_runs_the_workload_before_configuration_changes() {
    need(&["helm"]);
    let sandbox = support::shared();
    let shop = sandbox.tenant("pre-upgrade");
    let helm = |line: &str| {
        shop.helm(line)
            .arg(in_checkout("examples/gitops/helm"))
            .run()
    };
    helm("install cart").ok();
    let next = "cart --set image=cart:2 --set currency=USD";
    the_hook_gets_the_verdict(&shop, &objects(&helm(&format!("template {next}"))));

    let currency = || shop.get("configmap/cart")["data"]["CURRENCY"].take();
    helm(&format!("upgrade {next}")).denied(&["pre-upgrade"]);
    assert_eq!(currency(), "EUR");
    helm(&format!("upgrade {next} --no-hooks")).denied(&["Deployment"]);
    assert_eq!(currency(), "USD");
}
