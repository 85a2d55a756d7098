//! Helm, the audit, the commands, Fleet and promotion ask registries too.

use std::fs;

use serde_json::json;

use super::Ci;
use crate::fleet::estate::{Estate, await_gate};
use crate::promotion::app::{App, with_tag};
use crate::support::fixtures::{self, With, deployment};
use crate::support::{self, POLICY_NAMESPACE, Run, Tenant, eventually, unique};

/// Puts an org gate in force that reads an org trust in this CI, and returns the gate's name.
fn guard_environment(ci: &Ci, tenant: &Tenant) -> String {
    let name = unique("ci");
    let trust = ci.trust().with("/metadata/name", name.as_str());
    tenant.within(POLICY_NAMESPACE).apply(&trust).ok();
    let expression = format!("release.images.all(i, image(i).isSigned('{name}'))");
    tenant.org_gate("signed", json!({"expression": expression}))
}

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

#[test]
fn fleet_holds_an_unsigned_image_and_goes_on_by_itself_once_it_is_signed() {
    let (ci, estate) = (Ci::start(), Estate::new(support::shared()));
    let digest = ci.push("1");
    let environment = json!({"tidegate.io/environment": estate.tenant.environment});
    estate.add(&["prod"], environment);
    let gate = guard_environment(&ci, &estate.tenant);
    await_gate(estate.sandbox, &gate);
    let manifest = deployment("web", &ci.image("1")).to_string();
    estate.start(json!({"resources": [{"name": "web.yaml", "content": manifest}]}));
    estate.await_status("bundles/web", "/held/0/message", "has no signature");
    assert_eq!(estate.released(), "");
    ci.sign(&digest);
    estate.await_released("prod");
}

#[test]
fn a_promotion_waits_for_its_images_signature() {
    let (ci, app) = (Ci::start(), App::shared());
    let digest = ci.push("1");
    let gate = guard_environment(&ci, &app.prod);
    await_gate(app.sandbox, &gate);
    app.start(&[app.stage("prod", json!({}))]);
    let repository = format!("{}/cart", ci.host);
    app.create(
        "bundles",
        &fixtures::bundle("new", "cart", &repository, "1"),
    );
    app.await_step("new", "prod", "Pending", "has no signature");
    assert_eq!(app.kustomization("prod"), with_tag("v0"));
    ci.sign(&digest);
    app.await_step("new", "prod", "HealthChecking", "");
    assert_eq!(app.kustomization("prod"), with_tag("\"1\""));
}
