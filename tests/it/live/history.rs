//! What the controller records of each kind of workload.

use jiff::SignedDuration;
use reqwest::Method;
use serde_json::{Value, json};

use super::{await_event, await_healthy, await_object, await_releases, backdate, column, release};
use crate::support::fixtures::{With, crd, deployment, workload};
use crate::support::{self, Tenant, eventually, unique};

fn owned(object: Value, owner: &Value, kind: &str) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference =
        json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": uid, "controller": true});
    object.with("/metadata/ownerReferences", json!([reference]))
}

fn names(tenant: &Tenant) -> Vec<String> {
    let histories = tenant.list("releasehistories");
    histories
        .iter()
        .map(|it| it["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn each_kind_has_one_history_and_its_children_none() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let kinds = [
        "DaemonSet",
        "Deployment",
        "Pod",
        "ReplicaSet",
        "ReplicationController",
        "StatefulSet",
    ];
    let mut expected = Vec::new();
    for (kind, name) in kinds.into_iter().zip(["a", "b", "c", "d", "e", "f"]) {
        shop.apply(&workload(kind, name, "cart:1")).ok();
        expected.push(format!("{}-{name}", kind.to_lowercase()));
    }
    for name in &expected {
        let releases = await_healthy(&shop, name, "cart:1");
        assert_eq!(
            (
                column(&releases, "version"),
                column(&releases, "releasedBy")
            ),
            (vec!["1"], vec!["admin"])
        );
    }
    assert_eq!(names(&shop), expected);

    // Editing a ReplicaSet starts no pod, so the new image is healthy only once one runs it.
    shop.kubectl("set image replicaset/d app=cart:2").ok();
    await_object(&shop, "replicaset/d", |it| {
        it["status"]["observedGeneration"] == 2
    });
    for target in ["daemonset/a", "pod/c", "statefulset/f"] {
        shop.kubectl(&format!("set image {target} app=cart:2")).ok();
        let releases = await_healthy(&shop, &target.replace('/', "-"), "cart:2");
        assert_eq!(column(&releases, "outcome"), ["", "Superseded"]);
    }
    let edited = await_releases(&shop, "replicaset-d", |it| it["version"] == "2");
    assert!(edited[0]["healthySince"].is_null(), "{edited:?}");
    shop.kubectl("delete pods --selector=app=d").ok();
    await_healthy(&shop, "replicaset-d", "cart:2");
}

#[test]
fn jobs_go_under_their_cron_job_or_app_and_pods_under_their_owner() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    shop.apply(&workload("CronJob", "report", "report:1")).ok();
    shop.kubectl("create job by-hand --from=cronjob/report")
        .ok();
    let releases = await_releases(&shop, "cronjob-report", |it| it["outcome"] == "Succeeded");
    assert_eq!(releases.len(), 1);

    let job =
        |name, image| workload("Job", name, image).labelled("app.kubernetes.io/part-of", "billing");
    shop.apply(&job("migrate-1", "migrate:1")).ok();
    await_releases(&shop, "job-billing", |it| it["outcome"] == "Succeeded");
    let fail = json!({"tidegate.io/simulate": "fail"});
    let broken = job("migrate-2", "migrate:2").with("/spec/template/metadata/annotations", fail);
    shop.apply(&broken.with("/spec/backoffLimit", 0)).ok();
    let releases = await_releases(&shop, "job-billing", |it| it["outcome"] == "Failed");
    assert_eq!(column(&releases, "outcome"), ["Failed", "Succeeded"]);
    assert!(await_event(&shop, "job-billing", "ReleaseFailed").contains("backoff limit"));

    // A ConfigMap stands for an operator's custom resource.
    shop.kubectl("create configmap db").ok();
    let pod = |name| {
        owned(
            workload("Pod", name, "postgres:17"),
            &shop.get("configmap/db"),
            "ConfigMap",
        )
    };
    shop.apply(&pod("db-1")).ok();
    let before = await_healthy(&shop, "configmap-db", "postgres:17");
    shop.kubectl("delete pod/db-1").ok();
    await_releases(&shop, "configmap-db", |it| it["idleSince"].is_string());
    shop.apply(&pod("db-2")).ok();
    let after = await_releases(&shop, "configmap-db", |it| it["idleSince"].is_null());
    assert_eq!(
        column(&after, "healthySince"),
        column(&before, "healthySince")
    );
    assert_eq!(
        names(&shop),
        ["configmap-db", "cronjob-report", "job-billing"]
    );
}

/// Argo Rollouts does not run here: the test writes the status that it would.
#[test]
fn a_rollout_crd_may_arrive_after_the_controller() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let _applied = eventually("the CRD", || {
        sandbox
            .apply(&crd("argoproj.io", "v1alpha1", "Rollout"))
            .check(|it| it.succeeded())
    });
    shop.apply(&deployment("cart", "cart:1").with("/spec/replicas", 0))
        .ok();
    let reference =
        json!({"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"}});
    let generation = shop.get("deployment/cart")["metadata"]["generation"].to_string();
    for rollout in [
        workload("Rollout", "own", "own:1"),
        workload("Rollout", "borrowed", "").with("/spec", reference),
    ] {
        let _applied = eventually("the Rollout", || {
            shop.apply(&rollout).check(|it| it.succeeded())
        });
        let status = json!({"status": {
            "observedGeneration": "1", "workloadObservedGeneration": generation,
            "phase": "Healthy", "availableReplicas": 1,
        }});
        let name = rollout["metadata"]["name"].as_str().unwrap();
        shop.patch(
            &format!("rollouts.argoproj.io/{name} --subresource=status"),
            &status,
        )
        .ok();
    }
    await_healthy(&shop, "rollout-own", "own:1");
    await_healthy(&shop, "deployment-cart", "cart:1");
    assert_eq!(names(&shop), ["deployment-cart", "rollout-own"]);
}

#[test]
fn quick_releases_are_all_kept_up_to_twenty() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let path = format!(
        "/apis/apps/v1/namespaces/{}/deployments/cart?fieldManager=ci",
        shop.namespace
    );
    for version in 1..=23 {
        let cart = deployment("cart", &format!("cart:{version}")).with("/spec/replicas", 0);
        let request = sandbox
            .request(Method::PATCH, &path)
            .header("content-type", "application/apply-patch+yaml");
        request
            .body(cart.to_string())
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }
    let releases = await_releases(&shop, "deployment-cart", |it| it["version"] == "23");
    let expected: Vec<_> = (4..=23).rev().map(|version| version.to_string()).collect();
    assert_eq!(column(&releases, "version"), expected);
}

#[test]
fn a_history_outlasts_scaling_and_restarts_and_goes_once_its_soak_has_expired() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), "deployment-cart");
    release(&shop, "cart", "cart:1");
    let since = backdate(
        &shop,
        name,
        "releases/0/healthySince",
        SignedDuration::from_hours(1),
    );
    for change in ["scale --replicas=3", "rollout restart"] {
        shop.kubectl(&format!("{change} deployment/cart")).ok();
        shop.await_rollout("deployment/cart");
    }
    shop.kubectl("scale --replicas=0 deployment/cart").ok();
    await_releases(&shop, name, |it| it["idleSince"].is_string());
    backdate(
        &shop,
        name,
        "releases/0/idleSince",
        SignedDuration::from_mins(20),
    );
    shop.kubectl("scale --replicas=1 deployment/cart").ok();
    let releases = await_releases(&shop, name, |it| it["idleSeconds"].as_i64() >= Some(1200));
    assert_eq!(column(&releases, "healthySince"), [since.to_string()]);

    let (target, moved) = (format!("releasehistory/{name}"), unique("env"));
    let label = json!({}).labelled("tidegate.io/environment", &moved);
    sandbox
        .patch(&format!("namespace/{}", shop.namespace), &label)
        .ok();
    await_object(&shop, &target, |it| it["spec"]["environment"] == moved);

    shop.kubectl("delete deployment/cart").ok();
    await_releases(&shop, name, |it| it["outcome"] == "Deleted");
    let almost_a_month = SignedDuration::from_hours(30 * 24) - SignedDuration::from_secs(2);
    backdate(&shop, name, "deletedAt", almost_a_month);
    await_object(&shop, &target, Value::is_null);
}

#[test]
fn denied_and_dry_run_requests_leave_no_history() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    release(&shop, "cart", "cart:1");
    shop.team_gate("no-two", json!({"expression": "release.version != '2'"}));
    for name in ["cart", "search"] {
        shop.apply(&deployment(name, "cart:2")).denied(&["no-two"]);
        shop.dry_run(&deployment(name, "cart:3")).ok();
    }
    assert_eq!(
        column(&release(&shop, "cart", "cart:4"), "version"),
        ["4", "1"]
    );
    assert_eq!(names(&shop), ["deployment-cart"]);
}
