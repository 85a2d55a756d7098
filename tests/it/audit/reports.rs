//! What a Report holds, and what changes it.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{await_results, no_latest, report, store};
use crate::support::fixtures::{With, deployment, rule, workload};
use crate::support::{self, POLICY_NAMESPACE, Run, eventually_eq, until};

#[test]
fn a_stored_violation_is_reported_until_it_is_mended() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let namespace = shop.namespace.as_str();
    shop.deploy("cart", "cart:latest");
    store(sandbox, namespace, "till", "till:1");
    shop.freeze();
    let gate = shop.org_gate("no-latest", no_latest("enforce"));
    await_results(sandbox, namespace, &[&format!("Deployment/cart {gate}")]);

    let viewer = shop.user(&support::unique("viewer"), "view");
    let found = viewer.get("reports.openreports.io/tidegate");
    assert_eq!(
        found["metadata"]["labels"]["app.kubernetes.io/managed-by"],
        "tidegate"
    );
    assert_eq!(found["summary"], json!({"fail": 1, "error": 0}));
    let result = &found["results"][0];
    assert!(
        result["timestamp"]["seconds"].as_i64() > Some(0),
        "{result}"
    );
    let uid = &shop.get("deployment/cart")["metadata"]["uid"];
    let wanted = json!({
        "source": "tidegate", "policy": gate, "category": "org", "severity": "high", "result": "fail",
        "scored": true, "message": "cart:latest is not pinned", "timestamp": result["timestamp"],
        "resources": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": "cart", "uid": uid}],
        "properties": {"gateNamespace": POLICY_NAMESPACE, "mode": "enforce", "environment": shop.environment, "app": "cart"},
    });
    assert_eq!(*result, wanted);

    // A Report that is edited or deleted is put right.
    let forged = json!({"results": [{"policy": "forged"}]});
    shop.patch("reports.openreports.io/tidegate", &forged).ok();
    await_results(sandbox, namespace, &[&format!("Deployment/cart {gate}")]);
    shop.kubectl("delete reports.openreports.io/tidegate --wait=false")
        .ok();
    await_results(sandbox, namespace, &[&format!("Deployment/cart {gate}")]);

    shop.kubectl(&format!(
        "label namespace {namespace} --overwrite tidegate.io/environment=elsewhere"
    ))
    .ok();
    await_results(sandbox, namespace, &[]);
    shop.apply(&rule("own", no_latest("audit"))).ok();
    await_results(sandbox, namespace, &["Deployment/cart own"]);
    shop.await_allowed(&deployment("cart", "cart:2"));
    shop.kubectl("set image deployment/cart app=cart:2").ok();
    await_results(sandbox, namespace, &[]);
}

#[test]
fn results_follow_their_workloads_and_rules() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let namespace = shop.namespace.as_str();
    shop.team_gate("tag", no_latest("warn"));
    let kinds = ["CronJob", "DaemonSet", "Job", "Pod", "StatefulSet"];
    for kind in kinds {
        shop.apply(&workload(kind, &kind.to_lowercase(), "app:latest"))
            .ok();
    }
    shop.kubectl("create job by-cron --from=cronjob/cronjob")
        .ok();
    until("the controllers' Pods", || shop.list("pods").len() == 5);
    // Once this is reported, the audit has seen those Pods too.
    shop.apply(&workload("Pod", "zulu", "app:latest")).ok();
    let mut wanted = vec![
        "CronJob/cronjob tag",
        "DaemonSet/daemonset tag",
        "Job/job tag",
        "Pod/pod tag",
        "Pod/zulu tag",
        "StatefulSet/statefulset tag",
    ];
    await_results(sandbox, namespace, &wanted);

    shop.kubectl("delete statefulset/statefulset --wait=false")
        .ok();
    shop.kubectl("set image pod/zulu app=app:1").ok();
    wanted.truncate(4);
    await_results(sandbox, namespace, &wanted);

    let faulty =
        json!({"spec": {"expression": "dyn(object.spec).missing", "match": {"kinds": ["Job"]}}});
    shop.patch("policygate/tag", &faulty).ok();
    await_results(sandbox, namespace, &["Job/job tag"]);
    let result = &report(sandbox, namespace)["results"][0];
    assert_eq!(
        [&result["result"], &result["severity"]],
        ["error", "medium"]
    );
    assert!(
        result["message"].as_str().unwrap().contains("missing"),
        "{result}"
    );

    shop.kubectl("delete policygate/tag").ok();
    await_results(sandbox, namespace, &[]);
}

#[test]
fn a_pod_or_replica_set_is_left_out_only_if_its_owner_accounts_for_it() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let namespace = shop.namespace.as_str();
    shop.deploy("cart", "cart:latest");
    shop.deploy("till", "till:1");
    shop.team_gate(
        "tag",
        no_latest("warn").with("/match/kinds", json!(["Pod"])),
    );
    for kind in ["Pod", "ReplicaSet"] {
        let object = workload(kind, &kind.to_lowercase(), "app:latest");
        shop.apply(&object.labelled("pod-template-hash", "abc"))
            .ok();
    }
    shop.kubectl("set image pod --selector=app=till app=till:latest")
        .ok();
    let till = shop.kubectl("get pod --selector=app=till -o json").json();
    let till = format!(
        "Pod/{}",
        till["items"][0]["metadata"]["name"].as_str().unwrap()
    );
    let violators = ["Deployment/cart", "Pod/pod", &till, "ReplicaSet/replicaset"];
    let lines = violators.map(|name| format!("{name} tag"));
    await_results(sandbox, namespace, &lines.each_ref().map(String::as_str));
    let audit = shop.tidegate(&format!("audit -n {namespace}")).run();
    audit
        .ok()
        .prints(&violators)
        .says(&["4 violations in 4 of 5"]);

    // A paused Deployment is mended, but its ReplicaSet still runs the old template.
    shop.kubectl(&format!(
        "delete {till} pod/pod replicaset/replicaset --wait=false"
    ))
    .ok();
    shop.kubectl("rollout pause deployment/cart").ok();
    shop.kubectl("set image deployment/cart app=cart:2").ok();
    let old = shop
        .kubectl("get replicaset --selector=app=cart -o json")
        .json();
    let old = old["items"][0]["metadata"]["name"].as_str().unwrap();
    await_results(sandbox, namespace, &[&format!("ReplicaSet/{old} tag")]);
    shop.kubectl("rollout resume deployment/cart").ok();
    await_results(sandbox, namespace, &[]);
}

#[test]
fn a_namespace_label_and_the_clock_are_followed() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let namespace = shop.namespace.as_str();
    store(sandbox, namespace, "cart", "cart:latest");
    let selector = json!({"matchLabels": {"pci": "yes"}});
    shop.apply(&rule(
        "pci",
        no_latest("audit").with("/match/namespaceSelector", selector),
    ))
    .ok();
    let expiry = Timestamp::now() + SignedDuration::from_secs(5);
    let grace = json!({"match": {}, "expression": format!("now < timestamp('{expiry:.0}')")});
    shop.apply(&rule("grace", grace)).ok();
    await_results(sandbox, namespace, &["Deployment/cart grace"]);
    shop.kubectl(&format!("label namespace {namespace} pci=yes"))
        .ok();
    await_results(
        sandbox,
        namespace,
        &["Deployment/cart grace", "Deployment/cart pci"],
    );
}

#[test]
fn a_long_report_is_cut_and_says_so() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let namespace = shop.namespace.as_str();
    // More than a page of a kind that costs the cluster nothing to hold.
    for number in 0..110 {
        let object = workload("CronJob", &format!("c{number}"), "app:latest");
        let path = format!("/apis/batch/v1/namespaces/{namespace}/cronjobs");
        sandbox.post(&path, &object).unwrap();
    }
    for number in 0..5 {
        let path = format!("/apis/kardinal.io/v1alpha1/namespaces/{namespace}/policygates");
        sandbox
            .post(&path, &rule(&format!("r{number}"), no_latest("audit")))
            .unwrap();
    }
    let await_cut = |total: usize| {
        let wanted = json!([total, 500, (total - 500).to_string()]);
        eventually_eq("the cut Report", wanted, || {
            let it = report(sandbox, namespace);
            let omitted = &it["metadata"]["annotations"]["tidegate.io/omitted"];
            json!([
                it["summary"]["fail"],
                it["results"].as_array().map(Vec::len),
                omitted
            ])
        });
    };
    await_cut(550);
    shop.kubectl("set image cronjob/c99 app=app:1").ok();
    await_cut(545);
    shop.kubectl("delete policygates --all").ok();
    await_results(sandbox, namespace, &[]);
}
