//! What takes a cluster of its own: the definitions, restarts, and doing nothing.

use serde_json::json;

use super::{await_results, no_latest, report, store};
use crate::support::fixtures::{With, crd, gate, object, rule, workload};
use crate::support::meters::{Series, total};
use crate::support::{self, POLICY_NAMESPACE, Run, Sandbox, Signal, eventually_eq, until};

const REPORTS: &str = "crd/reports.openreports.io";
const CLUSTER_REPORTS: &str = "crd/clusterreports.openreports.io";

fn writes(cluster: &Sandbox) -> u64 {
    cluster.requests(|it| it.is_write() && it.label("resource") == "reports")
}

fn watches(cluster: &Sandbox) -> u64 {
    total(&cluster.metric("apiserver_longrunning_requests"), |it| {
        it.label("resource") == "reports"
    })
}

fn passes(sandbox: &Sandbox) -> u64 {
    let url = format!(
        "http://{}/metrics",
        sandbox.record("controller").admin.unwrap()
    );
    let metrics = support::http().get(url).send().unwrap().text().unwrap();
    total(
        &Series::named(&metrics, "tidegate_reconciles_total"),
        |it| it.label("controller") == "audit",
    )
}

#[test]
fn it_writes_only_what_changed_and_leaves_what_is_not_its_own() {
    let cluster = support::bare();
    // The garbage collector would watch Reports too.
    cluster.stop("kube-controller-manager", Signal::KILL);
    let theirs = crd("openreports.io", "v1alpha1", "ClusterReport").with("/spec/scope", "Cluster");
    cluster.apply(&theirs).ok();
    let sandbox = support::attach(&cluster);
    until("the missing CRD", || !cluster.find(REPORTS).is_null());
    cluster
        .kubectl(&format!("wait --for=condition=Established {REPORTS}"))
        .ok();
    for namespace in ["shop", "bank"] {
        cluster
            .kubectl(&format!("create namespace {namespace}"))
            .ok();
    }
    for namespace in ["shop", "kube-system"] {
        store(&cluster, namespace, "cart", "cart:latest");
    }
    assert_eq!(
        [watches(&cluster), writes(&cluster), passes(&sandbox)],
        [0; 3]
    );

    let (org, shop) = (cluster.within(POLICY_NAMESPACE), cluster.within("shop"));
    let add_rule = || {
        org.apply(&rule("tag", no_latest("audit"))).ok();
        await_results(&cluster, "shop", &["Deployment/cart tag"]);
    };
    add_rule();
    until("the Report's watch", || watches(&cluster) == 1);
    eventually_eq("the first pass", 1, || passes(&sandbox));
    let first = report(&cluster, "shop");

    // None of these is work. The pass that the last one causes shows that they were seen.
    shop.patch(
        "deployment/cart --subresource=status",
        &json!({"status": {"replicas": 3}}),
    )
    .ok();
    org.kubectl("label policygate/tag reviewed=yes").ok();
    org.apply(&gate("freeze", "prod", json!({"expression": "true"})))
        .ok();
    store(&cluster, "bank", "safe", "safe:latest");
    await_results(&cluster, "bank", &["Deployment/safe tag"]);
    eventually_eq("one more pass", 2, || passes(&sandbox));
    // This is work, but no news.
    shop.kubectl("scale deployment/cart --replicas=2").ok();
    eventually_eq("one more pass", 3, || passes(&sandbox));
    assert_eq!(writes(&cluster), 2);

    sandbox.stop("controller", Signal::TERM);
    sandbox.restart("controller", &[]);
    eventually_eq("a pass over each namespace", 2, || passes(&sandbox));
    assert_eq!(writes(&cluster), 2);
    assert_eq!(report(&cluster, "shop"), first);
    assert!(report(&cluster, "kube-system").is_null());

    // The last rule goes while no controller runs.
    let foreign = object("openreports.io/v1alpha1", "Report", "theirs", json!(null));
    shop.send("create --validate=false", &foreign).ok();
    sandbox.stop("controller", Signal::TERM);
    org.kubectl("delete policygate/tag").ok();
    sandbox.restart("controller", &[]);
    for namespace in ["shop", "bank"] {
        await_results(&cluster, namespace, &[]);
    }
    until("the watch to end", || watches(&cluster) == 0);

    add_rule();
    sandbox.stop("controller", Signal::TERM);
    cluster
        .tidegate("uninstall --purge")
        .run()
        .ok()
        .prints(&["deleted Report shop/tidegate"]);
    assert_eq!(shop.list("reports.openreports.io").len(), 1);
    assert!(cluster.get(REPORTS)["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(cluster.get(CLUSTER_REPORTS)["metadata"]["generation"], 1);
}

#[test]
fn one_more_violation_among_a_thousand_jobs_costs_three_calls() {
    let cluster = support::bare();
    // Nothing else then lists Jobs, or starts their Pods.
    cluster.stop("kube-controller-manager", Signal::KILL);
    cluster.kubectl("create namespace shop").ok();
    let store_job = |name: &str| {
        let job = workload("Job", name, "task:latest").labelled("app.kubernetes.io/name", "task");
        let path = "/apis/batch/v1/namespaces/shop/jobs";
        cluster.post(path, &job).unwrap();
    };
    (0..1000).for_each(|number| store_job(&format!("old-{number}")));
    let _sandbox = support::attach(&cluster);
    let org = cluster.within(POLICY_NAMESPACE);
    org.apply(&rule("tag", no_latest("audit"))).ok();
    eventually_eq("the Report", 1000, || {
        report(&cluster, "shop")["summary"]["fail"].take()
    });
    let reports = cluster.kubectl("get reports.openreports.io -A -o json");
    let reports = reports.ok().json()["items"].take();
    assert_eq!(reports.as_array().unwrap().len(), 1);
    assert_eq!(reports[0]["results"].as_array().unwrap().len(), 500);

    // The test's own reads of the Report go to every namespace, and so are told apart.
    let is_audits = |series: &Series| match series.label("resource") {
        "jobs" => series.label("verb") == "LIST" && series.label("scope") != "cluster",
        "reports" => series.label("scope") != "cluster",
        _ => false,
    };
    let cost = || {
        let sizes = cluster.metric("apiserver_response_sizes_sum");
        let of_jobs = |series: &Series| is_audits(series) && series.label("resource") == "jobs";
        [cluster.requests(is_audits), total(&sizes, of_jobs)]
    };
    // One that the Report lists, and one that is cut from it.
    for (name, violations) in [("new", 1001), ("yet-another", 1002)] {
        let before = cost();
        store_job(name);
        eventually_eq("the new violation", violations, || {
            super::get(&cluster, &format!("{}/reports", super::API))["items"][0]["summary"]["fail"]
                .take()
        });
        eventually_eq(
            "a read of the Job, and a read and a write of the Report",
            3,
            || cost()[0] - before[0],
        );
        let bytes = cost()[1] - before[1];
        assert!(
            (1..10_000).contains(&bytes),
            "{bytes} bytes of Jobs were read"
        );
    }
}

#[test]
fn the_controller_may_write_no_other_definition() {
    let sandbox = support::shared();
    let controller = sandbox.as_user("system:serviceaccount:tidegate-system:tidegate-controller");
    for line in [
        "create crd",
        "patch crd/policygates.kardinal.io",
        "delete crd/reports.openreports.io",
    ] {
        controller
            .kubectl(&format!("auth can-i {line}"))
            .exits(1)
            .prints(&["no"]);
    }
    until("both CRDs", || {
        [REPORTS, CLUSTER_REPORTS]
            .iter()
            .all(|it| !sandbox.find(it).is_null())
    });
}
