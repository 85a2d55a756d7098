//! What an org freeze stops, and what it must leave working.

use serde_json::json;

use crate::support::fixtures::{WORKLOAD_KINDS, With, crd, deployment, workload};
use crate::support::{Tenant, eventually, eventually_eq, shared, until};

#[test]
fn a_deploy_is_denied_with_the_reason_and_admitted_once_the_gate_is_lifted() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let gate = shop.freeze();
    let cart = deployment("cart", "cart:1.4.2");

    shop.apply(&cart).denied(&[&format!(
        "tidegate denied Deployment {}/cart 1.4.2 in {}:\n  {gate} (org): Deploys are frozen",
        shop.namespace, shop.environment
    )]);
    assert!(shop.find("deployment/cart").is_null());

    shop.lift(&gate);
    shop.apply(&cart).ok();
}

#[test]
fn no_way_of_writing_gets_past_and_every_failed_gate_is_named() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let alice = shop.user("alice", "edit");
    shop.deploy("cart", "cart:1");
    let freeze = shop.freeze();
    let audit = shop.org_gate(
        "audit",
        json!({"expression": "false", "message": "Auditors are in"}),
    );
    let open = shop.org_gate("open", json!({"expression": "true"}));
    shop.team_gate(
        "ours",
        json!({"expression": "false", "message": "Team offsite"}),
    );

    let next = deployment("cart", "cart:2");
    let owner = &shop.get("deployment/cart")["metadata"];
    let borrowed = json!([{
        "apiVersion": "apps/v1", "kind": "Deployment", "controller": true,
        "name": owner["name"], "uid": owner["uid"],
    }]);
    let adopted = |kind| {
        workload(kind, "cart-x", "cart:2").with("/metadata/ownerReferences", borrowed.clone())
    };
    for attempt in [
        alice.apply(&next),
        alice.kubectl("set image deployment/cart app=cart:2"),
        alice.kubectl("set env deployment/cart DEBUG=1"),
        alice.kubectl("run shell --image=shell:1"),
        alice.send("apply --server-side --force-conflicts", &next),
        alice.replace(&next),
        alice.apply(&deployment("dormant", "cart:2").with("/spec/replicas", 0)),
        alice.apply(&adopted("ReplicaSet")),
        alice.apply(&adopted("Pod")),
        shop.apply(&next),
    ] {
        attempt
            .denied(&[
                &format!("{freeze} (org): Deploys are frozen"),
                &format!("{audit} (org): Auditors are in"),
                "ours (team): Team offsite",
            ])
            .never_says(&open);
    }
    assert_eq!(shop.list("replicasets").len(), 1);
}

#[test]
fn every_workload_kind_is_stamped_and_gated() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    sandbox
        .apply(&crd("argoproj.io", "v1alpha1", "Rollout"))
        .ok();
    let _served = eventually("Rollouts", || {
        shop.kubectl("get rollouts").check(|it| it.succeeded())
    });
    for kind in WORKLOAD_KINDS {
        let created = shop.send(
            "apply -o json",
            &workload(kind, &kind.to_lowercase(), "cart:1"),
        );
        let stamps = &created.ok().json()["metadata"]["annotations"];
        assert_eq!(stamps["tidegate.io/version"], "1", "{kind}");
    }

    let gate = shop.freeze();
    for kind in WORKLOAD_KINDS {
        let reasons = [&format!("denied {kind} "), gate.as_str()];
        shop.apply(&workload(kind, "new", "cart:2"))
            .denied(&reasons);
        // A Job's template cannot change.
        if kind != "Job" {
            shop.apply(&workload(kind, &kind.to_lowercase(), "cart:2"))
                .denied(&reasons);
        }
    }
}

fn await_ready_replicas(shop: &Tenant, count: u64) {
    eventually_eq("ready replicas", count, || {
        shop.get("deployment/cart")["status"]["readyReplicas"].take()
    });
}

#[test]
fn running_what_was_already_released_is_not_stopped() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let alice = shop.user("alice", "edit");
    shop.deploy("cart", "cart:1");
    shop.freeze();

    let same = deployment("cart", "cart:1");
    for attempt in [
        alice.apply(&same),
        alice.send("apply --server-side", &same),
        alice.replace(&same),
        alice.kubectl("label deployment/cart tier=web"),
        alice.kubectl("rollout pause deployment/cart"),
        alice.kubectl("rollout resume deployment/cart"),
    ] {
        attempt.ok().never_says("tidegate");
    }

    alice.kubectl("scale deployment/cart --replicas=2").ok();
    await_ready_replicas(&shop, 2);
    alice.apply(&same.with("/spec/replicas", 3)).ok();
    await_ready_replicas(&shop, 3);

    alice.kubectl("rollout restart deployment/cart").ok();
    shop.await_rollout("deployment/cart");
    assert_eq!(shop.list("replicasets").len(), 2);

    let before = shop.list("pods");
    alice.kubectl("delete pods --all").ok();
    until("three new pods to run", || {
        let pods = shop.list("pods").into_iter();
        let new = pods.filter(|pod| {
            before
                .iter()
                .all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"])
        });
        new.filter(|pod| pod["status"]["phase"] == "Running")
            .count()
            == 3
    });
}

#[test]
fn a_rollout_that_was_admitted_finishes() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.apply(&deployment("cart", "cart:1").with("/spec/replicas", 3))
        .ok();
    shop.await_rollout("deployment/cart");
    // The quota holds the rollout, with no new pod, until the freeze is in force.
    shop.kubectl("create quota hold --hard=pods=3").ok();
    eventually_eq("the quota", "3", || {
        shop.get("quota/hold")["status"]["used"]["pods"].take()
    });
    shop.kubectl("set image deployment/cart app=cart:2").ok();
    shop.freeze();
    assert!(shop.get("deployment/cart")["status"]["updatedReplicas"] != 3);

    shop.kubectl("delete quota hold").ok();
    shop.await_rollout("deployment/cart");
    assert_eq!(shop.get("deployment/cart")["status"]["updatedReplicas"], 3);
}

#[test]
fn resuming_is_a_release_when_the_template_has_not_rolled_out() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.deploy("cart", "cart:1");
    shop.kubectl("rollout pause deployment/cart").ok();
    shop.kubectl("set image deployment/cart app=cart:2").ok();
    let gate = shop.freeze();

    shop.kubectl("rollout resume deployment/cart")
        .denied(&[&gate]);
}

#[test]
fn deletions_finish() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let held =
        |name| deployment(name, "cart:1").with("/metadata/finalizers", json!(["example.com/hold"]));
    shop.apply(&held("live")).ok();
    shop.apply(&held("dying")).ok();
    shop.deploy("cart", "cart:1");
    shop.deploy("last", "cart:1");
    shop.freeze();

    shop.kubectl("delete deployment/dying --wait=false").ok();
    for target in ["deployment/live", "deployment/dying"] {
        shop.patch(target, &json!({"metadata": {"finalizers": null}}))
            .ok();
    }
    assert!(shop.find("deployment/dying").is_null());

    shop.kubectl("delete deployment/cart --cascade=foreground --timeout=120s")
        .ok();
    assert!(shop.list("pods,replicasets -l app=cart").is_empty());

    shop.kubectl(&format!(
        "delete namespace {} --timeout=120s",
        shop.namespace
    ))
    .ok();
}

#[test]
fn a_dry_run_gets_the_real_verdict_and_stores_nothing() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let gate = shop.org_gate("only-one", json!({"expression": "release.version == '1'"}));

    shop.dry_run(&deployment("cart", "cart:2")).denied(&[&gate]);
    let admitted = shop.send(
        "apply --dry-run=server -o json",
        &deployment("cart", "cart:1"),
    );
    assert_eq!(
        admitted.ok().json()["metadata"]["annotations"]["tidegate.io/version"],
        "1"
    );
    assert!(shop.list("deployments,releasehistories,events").is_empty());
}
