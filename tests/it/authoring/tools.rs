//! `check` reads what Helm, Kustomize and kubectl print.

use std::process::Command;

use serde_json::{Value, json};

use super::{Folder, SATURDAY};
use crate::support::fixtures::{deployment, namespace};
use crate::support::{self, Run, need};

/// Each object as `KIND NAMESPACE/NAME ALLOWED`, on a Saturday.
fn verdicts(folder: &Folder, manifests: &str, flags: &str) -> Vec<String> {
    let line = format!("check -f - -p weekend.yaml -o json --at {SATURDAY} {flags}");
    let entries: Vec<Value> =
        serde_json::from_value(folder.command(&line).run_with_input(manifests).json()).unwrap();
    let spell = |it: &Value| {
        format!(
            "{} {}/{} {}",
            it["kind"], it["namespace"], it["name"], it["allowed"]
        )
    };
    entries
        .iter()
        .map(|it| spell(it).replace('"', ""))
        .collect()
}

#[test]
fn helm_template() {
    need(&["helm"]);
    let folder = Folder::with_samples();
    let helm = |line: &str| {
        let mut command = folder.inside(Command::new("helm"));
        command
            .env("KUBECONFIG", "none")
            .args(line.split(' '))
            .run()
            .ok()
            .stdout
            .clone()
    };
    helm("create web");
    let manifests =
        helm("template shop web --skip-tests --set ingress.enabled=true,autoscaling.enabled=true");
    let mut found = verdicts(&folder, &manifests, "-n prod");
    found.sort();
    assert_eq!(
        found,
        [
            "Deployment prod/shop-web false",
            "HorizontalPodAutoscaler prod/shop-web true",
            "Ingress prod/shop-web true",
            "Service prod/shop-web true",
            "ServiceAccount prod/shop-web true",
        ]
    );
}

#[test]
fn kustomize_build() {
    need(&["kustomize"]);
    let folder = Folder::with_samples();
    folder.write_all(
        "app/all.yaml",
        &[deployment("cart", "cart:1"), namespace("shop", "prod")],
    );
    folder.write(
        "app/kustomization.yaml",
        json!({
            "apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization",
            "namespace": "shop", "namePrefix": "eu-", "resources": ["all.yaml"],
        }),
    );
    let built = folder
        .inside(Command::new("kustomize"))
        .args(["build", "app"])
        .run();
    assert_eq!(
        verdicts(&folder, &built.ok().stdout, ""),
        ["Namespace /shop true", "Deployment shop/eu-cart false"]
    );
    folder
        .run("check -f app -p weekend.yaml")
        .exits(2)
        .says(&["run kustomize build"]);
}

#[test]
fn kubectl_get() {
    let sandbox = support::shared();
    let (shop, folder) = (sandbox.tenant("shop"), Folder::with_samples());
    shop.deploy("cart", "cart:1");
    for format in ["yaml", "json", "yaml --show-managed-fields"] {
        let live = shop.kubectl(&format!("get deployments,replicasets,pods -o {format}"));
        let found = verdicts(&folder, &live.ok().stdout, "-e prod");
        assert_eq!(found.len(), 3, "{found:?}");
        assert_eq!(
            found[0],
            format!("Deployment {}/cart false", shop.namespace)
        );

        folder.write("live.yaml", &live.stdout);
        let unchanged = deployment("cart", "cart:1").to_string();
        let found = verdicts(
            &folder,
            &unchanged,
            &format!("-e prod -n {} --old live.yaml", shop.namespace),
        );
        assert_eq!(found, [format!("Deployment {}/cart true", shop.namespace)]);
    }
}
