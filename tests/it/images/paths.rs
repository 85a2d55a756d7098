//! Helm, the audit and the commands ask registries too.

use std::fs;

use serde_json::json;

use super::Ci;
use crate::support::fixtures::deployment;
use crate::support::{self, Run, eventually};

#[test]
fn helm_the_audit_and_explain_name_an_unsigned_image() {
    let (ci, shop) = (Ci::start(), support::shared().tenant("signed"));
    let digest = ci.push("1");
    shop.deploy("early", &ci.image("1"));
    ci.guard(&shop);
    let reason = "has no signature";

    fs::create_dir_all(ci.folder.path().join("chart/templates")).unwrap();
    ci.write(
        "chart/Chart.yaml",
        json!({"apiVersion": "v2", "name": "cart", "version": "1.0.0"}),
    );
    ci.write(
        "chart/templates/cart.yaml",
        deployment("cart", &ci.image("1")),
    );
    let install = || {
        shop.helm("upgrade --install cart")
            .arg(ci.folder.path().join("chart"))
            .run()
    };
    install().denied(&["Helm release", reason]);

    let command = |line: &str| {
        shop.tidegate(&format!("{line} -n {}", shop.namespace))
            .run()
    };
    command("audit -o json")
        .exits(1)
        .prints(&["early", "Sign it"]);
    command("explain deployment/early")
        .exits(1)
        .prints(&[reason]);
    eventually("a Report", || {
        let reports = shop.kubectl("get reports.openreports.io -o json");
        reports.check(|output| output.stdout.contains("Sign it"))
    })
    .ok();

    ci.sign(&digest);
    eventually("the install", || {
        install().check(|output| output.succeeded())
    })
    .ok();
    command("audit").ok();
}
