//! Going back to a recently healthy template passes a freeze, whichever tool asks.

use std::fs;

use serde_json::{Value, json};

use super::{await_healthy, await_releases, column, release};
use crate::support::fixtures::{With, deployment, workload};
use crate::support::{self, Run, need, scratch};

const PASSES: &str = "a rollback passes";

#[test]
fn rollout_undo_passes_a_freeze_in_the_name_of_whoever_ran_it() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let (author, oncall) = (shop.user("author", "edit"), shop.user("oncall", "edit"));
    let kinds = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| (kind, kind.to_lowercase()));
    for image in ["cart:1", "cart:2"] {
        for (kind, name) in &kinds {
            author.apply(&workload(kind, name, image)).ok();
        }
        for (_, name) in &kinds {
            await_healthy(&shop, &format!("{name}-{name}"), image);
        }
    }
    let freeze = shop.freeze();
    for (kind, name) in &kinds {
        shop.await_allowed(&workload(kind, name, "cart:1"));
        oncall
            .apply(&workload(kind, name, "cart:3"))
            .denied(&[&freeze]);
        // For a Deployment, kubectl also restores the old revision's stamps, which name `author`.
        oncall
            .kubectl(&format!("rollout undo {name}/{name}"))
            .warned(&[&freeze, PASSES]);
        let releases = await_healthy(&shop, &format!("{name}-{name}"), "cart:1");
        assert_eq!(
            column(&releases, "releasedBy"),
            ["oncall", "author", "author"]
        );
    }
}

#[test]
fn helm_rollback_passes_a_freeze() {
    need(&["helm"]);
    let sandbox = support::shared();
    let (shop, chart) = (sandbox.tenant("shop"), scratch());
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(
        chart.path().join("Chart.yaml"),
        "{apiVersion: v2, name: cart, version: 1.0.0}",
    )
    .unwrap();
    let template = deployment("cart", "cart:{{ .Values.tag }}").to_string();
    fs::write(chart.path().join("templates/cart.yaml"), template).unwrap();
    let upgrade = |tag| {
        shop.helm(&format!("upgrade --install --set=tag={tag} cart"))
            .arg(chart.path())
            .run()
    };
    for tag in [1, 2] {
        upgrade(tag).ok();
        await_healthy(&shop, "deployment-cart", &format!("cart:{tag}"));
    }
    let freeze = shop.freeze();
    shop.await_allowed(&deployment("cart", "cart:1"));
    upgrade(3).denied(&[&freeze]);
    shop.helm("rollback cart 1")
        .run()
        .ok()
        .says(&[&freeze, PASSES]);
    assert_eq!(
        column(
            &await_healthy(&shop, "deployment-cart", "cart:1"),
            "version"
        ),
        ["1", "2", "1"]
    );
}

#[test]
fn an_old_manifest_passes_only_if_it_is_one_of_the_last_three_healthy() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    for version in 1..=4 {
        release(&shop, "cart", &format!("cart:{version}"));
    }
    let fail = json!({"tidegate.io/simulate": "fail"});
    let broken = deployment("cart", "cart:5").with("/spec/template/metadata/annotations", fail);
    shop.apply(&broken).ok();
    await_releases(&shop, "deployment-cart", |it| it["version"] == "5");
    let freeze = shop.freeze();
    shop.await_denied(&deployment("cart", "cart:1"), &[&freeze]);
    let changed = deployment("cart", "cart:2").with("/spec/template/spec/hostname", "other");
    shop.apply(&changed).denied(&[&freeze]);

    let stale = |manifest: Value| {
        let manifest = manifest.annotated("tidegate.io/deployed-by", "someone-else");
        manifest
            .annotated("tidegate.io/version", "0")
            .annotated("tidegate.io/environment", "dev")
    };
    shop.dry_run(&stale(deployment("cart", "cart:3")))
        .warned(&[&freeze, PASSES]);
    // `replace` sends no stamp at all.
    shop.send("replace", &deployment("cart", "cart:2"))
        .warned(&[&freeze, PASSES]);
    await_healthy(&shop, "deployment-cart", "cart:2");
    shop.apply(&broken).denied(&[&freeze]);

    let strict = shop.org_gate(
        "strict",
        json!({"expression": "false", "rollbacks": "judge"}),
    );
    shop.apply(&deployment("cart", "cart:4")).denied(&[&strict]);
}
