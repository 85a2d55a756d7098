//! What a freeze holds and lets by, for each way in which a template reaches pods.

use serde_json::{Value, json};

use super::{await_healthy, await_object, await_releases, release};
use crate::support::fixtures::{With, deployment, workload};
use crate::support::{self, Tenant};

const PASSES: &str = "a rollback passes";

fn await_staged(shop: &Tenant, history: &str, version: &str) {
    await_releases(shop, history, |newest| {
        newest["version"] == version && newest["staged"] == true
    });
}

#[test]
fn a_staged_template_cannot_start_in_a_freeze_but_can_be_taken_back() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let strategy = |strategy: Value| json!({"updateStrategy": strategy});
    let partition =
        |at| strategy(json!({"type": "RollingUpdate", "rollingUpdate": {"partition": at}}));
    let on_delete = strategy(json!({"type": "OnDelete", "rollingUpdate": null}));
    let rolling = strategy(json!({"type": "RollingUpdate"}));
    let ways = [
        (
            "Deployment",
            "paused",
            json!({"paused": true}),
            json!({"paused": false}),
        ),
        (
            "Deployment",
            "zero",
            json!({"replicas": 0}),
            json!({"replicas": 1}),
        ),
        ("StatefulSet", "partition", partition(1), partition(0)),
        (
            "StatefulSet",
            "on-delete",
            on_delete.clone(),
            json!({"replicas": 2}),
        ),
        ("DaemonSet", "on-delete", on_delete, rolling),
        (
            "CronJob",
            "suspended",
            json!({"suspend": true}),
            json!({"suspend": false}),
        ),
    ];
    let names = |kind: &str, name| {
        (
            format!("{kind}/{name}"),
            format!("{}-{name}", kind.to_lowercase()),
        )
    };
    for (kind, name, ..) in &ways {
        shop.apply(&workload(kind, name, "cart:1")).ok();
    }
    for (kind, name, stop, _) in &ways {
        let (target, history) = names(kind, name);
        await_releases(&shop, &history, |newest| {
            newest["healthySince"].is_string() || *kind == "CronJob" && newest.is_object()
        });
        shop.patch(&target, &json!({"spec": stop})).ok();
        shop.kubectl(&format!("set image {target} app=cart:2")).ok();
        await_staged(&shop, &history, "2");
    }
    let freeze = shop.freeze();
    let keda = shop.user("system:serviceaccount:keda:keda-operator", "edit");
    for target in [
        "deployment/zero",
        "statefulset/partition",
        "statefulset/on-delete",
    ] {
        let scale = format!("scale {target} --replicas=2 --dry-run=server");
        shop.kubectl(&scale)
            .denied(&[&freeze, "roll it back first"]);
        keda.kubectl(&scale).ok();
    }
    for (kind, name, _, start) in &ways {
        let (target, history) = names(kind, name);
        shop.patch(&target, &json!({"spec": start}))
            .denied(&[&freeze]);
        shop.kubectl(&format!("set image {target} app=cart:1"))
            .warned(&[PASSES]);
        await_releases(&shop, &history, |newest| newest["version"] == "1");
        shop.patch(&target, &json!({"spec": start})).ok();
        shop.kubectl(&format!("set image {target} app=cart:2"))
            .denied(&[&freeze]);
    }
}

#[test]
fn a_rollout_that_has_begun_may_pause_and_finish_in_a_freeze() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let partitioned = |image, at: i64| {
        let set = workload("StatefulSet", "db", image).with("/spec/replicas", 2);
        set.with("/spec/updateStrategy/rollingUpdate/partition", at)
    };
    shop.apply(&partitioned("db:1", 0)).ok();
    release(&shop, "cart", "cart:1");
    await_healthy(&shop, "statefulset-db", "db:1");
    shop.apply(&partitioned("db:2", 1)).ok();
    shop.apply(&deployment("cart", "cart:2").with("/spec/minReadySeconds", 300))
        .ok();
    for history in ["statefulset-db", "deployment-cart"] {
        await_releases(&shop, history, |newest| {
            newest["version"] == "2" && newest["reachedPod"] == true
        });
    }
    shop.freeze();
    // The one pod that has the new template goes, and may come back.
    shop.kubectl("scale statefulset/db --replicas=1").ok();
    await_object(&shop, "statefulset/db", |set| {
        set["status"]["replicas"] == 1 && set["status"]["updatedReplicas"].is_null()
    });
    shop.kubectl("scale statefulset/db --replicas=2").ok();
    for replicas in [0, 1] {
        shop.kubectl(&format!("scale deployment/cart --replicas={replicas}"))
            .ok();
    }
    for step in ["pause", "resume"] {
        shop.kubectl(&format!("rollout {step} deployment/cart"))
            .ok();
    }
    for at in [2, 0] {
        await_object(&shop, "statefulset/db", |set| {
            set["status"]["updatedReplicas"] == 1
        });
        shop.apply(&partitioned("db:2", at)).ok();
    }
    await_healthy(&shop, "statefulset-db", "db:2");
}

#[test]
fn the_version_that_was_undone_stays_out_and_a_new_rule_holds_no_recovery() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    release(&shop, "cart", "cart:1");
    release(&shop, "cart", "cart:2");
    let rule =
        json!({"expression": "has(object.metadata.labels)", "match": {"kinds": ["Deployment"]}});
    let (rule, freeze) = (shop.org_gate("labelled", rule), shop.freeze());
    shop.kubectl("rollout undo deployment/cart")
        .warned(&[&rule, PASSES]);
    shop.kubectl("set image deployment/cart app=cart:2")
        .denied(&[&freeze]);
    let releases = await_healthy(&shop, "deployment-cart", "cart:1");
    assert_eq!(releases[1]["rolledBack"], true);
    shop.kubectl("rollout undo deployment/cart")
        .denied(&[&freeze]);
    shop.await_denied(&workload("Job", "hook", "cart:2"), &[&freeze]);
    shop.await_allowed(&workload("Job", "hook", "cart:1"));

    // A forced replace deletes first. What it puts back passes even a gate that judges rollbacks.
    let strict = shop.org_gate(
        "strict",
        json!({"expression": "false", "rollbacks": "judge"}),
    );
    shop.send("replace --force", &deployment("cart", "cart:1"))
        .ok();
    await_healthy(&shop, "deployment-cart", "cart:1");
    shop.send("replace --force", &deployment("cart", "cart:3"))
        .denied(&[&strict]);
    shop.send(
        "create",
        &deployment("cart", "cart:1").with("/spec/replicas", 9),
    )
    .denied(&[&rule]);
    shop.send("create", &deployment("cart", "cart:1")).ok();
}

/// No tool runs here: the test sends what each one's source does, under its account.
#[test]
fn other_tools_restart_and_promote_in_a_freeze() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let primary = |image, id: &str| {
        let primary = deployment("cart-primary", image);
        primary.with("/spec/template/metadata/annotations/flagger-id", id)
    };
    let [flagger, reloader, kueue] = [
        "flagger-system:flagger",
        "reloader:reloader-reloader",
        "kueue-system:kueue-controller-manager",
    ]
    .map(|account| shop.user(&format!("system:serviceaccount:{account}"), "edit"));
    release(&shop, "cart", "cart:1");
    flagger.apply(&primary("cart:1", "a")).ok();
    release(&shop, "cart", "cart:2");
    shop.apply(&workload("Job", "train", "train:1").with("/spec/suspend", true))
        .ok();
    let freeze = shop.freeze();

    shop.apply(&primary("cart:2", "b")).denied(&[&freeze]);
    flagger.apply(&primary("cart:3", "b")).denied(&[&freeze]);
    flagger.apply(&primary("cart:2", "b")).ok();

    let start = json!({"spec": {"suspend": false, "template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}});
    shop.patch("job/train", &start).denied(&[&freeze]);
    kueue.patch("job/train", &start).ok();

    for mark in [
        "vso.secrets.hashicorp.com/restartedAt",
        "cattle.io/timestamp",
        "openshift.openshift.io/restartedAt",
        "reloader.stakater.com/last-reloaded-from",
    ] {
        let restart = json!({"spec": {"template": json!({}).annotated(mark, "now")}});
        shop.patch("deployment/cart", &restart)
            .ok()
            .never_says(&freeze);
    }
    let reload = |digest| format!("set env deployment/cart STAKATER_DB_SECRET={digest}");
    for digest in ["aa", "bb"] {
        reloader.kubectl(&reload(digest)).ok().never_says(&freeze);
    }
    shop.kubectl(&reload("cc")).denied(&[&freeze]);
    let releases = await_releases(&shop, "deployment-cart", |newest| {
        newest["reloadedHashes"][1].is_string()
    });
    assert_eq!(releases.len(), 2);
    shop.apply(&deployment("cart", "cart:1")).warned(&[PASSES]);
}
