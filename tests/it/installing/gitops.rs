//! The preflights of docs/guides/gitops.md. No pod really runs here, so the test runs the hook's kubectl.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use super::{in_checkout, named, objects};
use crate::support::fixtures::{With, deployment};
use crate::support::{self, Output, Run, Tenant, eventually, need, scratch};

const HOOK: &str = "cart-dry-run";

/// Runs the Job's command as its ServiceAccount, on the files that it mounts, after `edit`.
fn run_hook(shop: &Tenant<'_>, objects: &[Value], edit: impl Fn(&str) -> String) -> Output {
    let pod = &named(objects, "Job", HOOK)["spec"]["template"]["spec"];
    let account = pod["serviceAccountName"].as_str().unwrap();
    let mut args: Vec<String> =
        serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
    assert_eq!(args.pop().unwrap(), "--kustomize=/app");
    // The kubelet mounts each key as a link into `..data`.
    let volume = scratch();
    fs::create_dir(volume.path().join("..data")).unwrap();
    for (name, text) in named(objects, "ConfigMap", HOOK)["data"]
        .as_object()
        .unwrap()
    {
        let stored = format!("..data/{name}");
        fs::write(volume.path().join(&stored), edit(text.as_str().unwrap())).unwrap();
        symlink(stored, volume.path().join(name)).unwrap();
    }
    let user = format!("system:serviceaccount:{}:{account}", shop.namespace);
    let mut command = shop.as_user(&user).command("");
    command
        .args(args)
        .arg("--kustomize")
        .arg(volume.path())
        .run()
}

#[test]
fn the_presync_hook_gets_the_verdict_of_the_sync() {
    need(&["kustomize"]);
    let sandbox = support::shared();
    let shop = sandbox.tenant("presync");
    let mut kustomize = Command::new("kustomize");
    let objects = objects(
        &kustomize
            .arg("build")
            .arg(in_checkout("examples/gitops/argocd"))
            .run(),
    );
    let list = |items: &[&Value]| json!({"apiVersion": "v1", "kind": "List", "items": items});
    let rights = ["ServiceAccount", "Role", "RoleBinding"].map(|kind| named(&objects, kind, HOOK));
    shop.apply(&list(&rights)).ok();
    eventually("the hook's rights", || {
        run_hook(&shop, &objects, str::to_owned).check(Output::succeeded)
    })
    .prints(&["dry run"]);
    assert!(shop.find("deployment/cart").is_null());

    let app = ["ConfigMap", "Deployment"].map(|kind| named(&objects, kind, "cart"));
    shop.send("apply --field-manager=argocd-controller", &list(&app))
        .ok();
    let freeze = shop.freeze();
    run_hook(&shop, &objects, str::to_owned).ok();
    let without_a_field = |text: &str| text.split("          envFrom:").next().unwrap().to_owned();
    run_hook(&shop, &objects, without_a_field).denied(&[&freeze, "Deployment"]);
    run_hook(&shop, &objects, |text| text.replace("EUR", "USD")).denied(&[&freeze, "ConfigMap"]);
}

#[test]
fn a_dry_run_with_the_flags_of_the_apply_sees_a_removed_field() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("preflight");
    let ways = [
        ("a", "apply"),
        ("b", "apply --server-side --field-manager=ci"),
    ];
    let plain = |name| deployment(name, "cart:1");
    let full = |name| plain(name).with("/spec/template/spec/hostname", "cart");
    for (name, apply) in ways {
        shop.send(apply, &full(name)).ok();
    }
    let freeze = shop.freeze();
    for (name, apply) in ways {
        for line in [&format!("{apply} --dry-run=server"), apply] {
            shop.send(line, &full(name)).ok();
            shop.send(line, &plain(name)).denied(&[&freeze]);
        }
    }
}
