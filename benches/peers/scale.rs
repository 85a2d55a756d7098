//! Memory against the size of the cluster.

use std::ops::Range;

use reqwest::Method;
use serde_json::json;

use crate::measure::{in_parallel, peak_memory};
use crate::support::{self, Sandbox, Signal, free_address, until};

const NAMESPACES: usize = 50;
const RELEASES: usize = 20;
const WRITERS: usize = 8;

pub fn run() {
    let sandbox = support::private(&[]);
    // Nothing needs ReplicaSets or Pods here, and making them would take most of the run.
    for name in ["kube-controller-manager", "kube-scheduler", "controller"] {
        sandbox.stop(name, Signal::TERM);
    }
    for number in 0..NAMESPACES {
        let namespace = json!({"metadata": {"name": namespace(number)}});
        sandbox.post("/api/v1/namespaces", &namespace).unwrap();
    }
    println!("\nPeak memory of processes started on a cluster of that size\n");
    println!("| Cluster | Webhook | Evaluator | Controller |\n|---|---|---|---|");
    let row = |name: &str, number| {
        let [webhook, evaluator, controller] = measure(&sandbox, number);
        println!("| {name} | {webhook:.1} MB | {evaluator:.1} MB | {controller:.1} MB |");
    };
    row("Empty", 0);
    unrelated(&sandbox, 0..10_000);
    row("10,000 ConfigMaps and Secrets", 1);
    workloads(&sandbox, 0..1_000);
    row("And 1,000 workloads with full histories", 2);
    workloads(&sandbox, 1_000..10_000);
    row("And 10,000 workloads with full histories", 3);
}

fn namespace(number: usize) -> String {
    format!("team-{}", number % NAMESPACES)
}

fn unrelated(sandbox: &Sandbox, numbers: Range<usize>) {
    in_parallel(WRITERS, numbers, |number| {
        let (resource, field) = [("configmaps", "data"), ("secrets", "stringData")][number % 2];
        let object = json!({"metadata": {"name": format!("item-{number}")}, field: {"value": "x".repeat(1024)}});
        let path = format!("/api/v1/namespaces/{}/{resource}", namespace(number));
        sandbox.post(&path, &object).unwrap();
    });
}

fn create_deployment(sandbox: &Sandbox, name: &str, namespace: &str, image: &str) {
    let labels = json!({"app": name});
    let object = json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}}});
    sandbox
        .post(
            &format!("/apis/apps/v1/namespaces/{namespace}/deployments"),
            &object,
        )
        .unwrap();
}

fn histories(namespace: &str) -> String {
    format!("/apis/tidegate.io/v1alpha1/namespaces/{namespace}/releasehistories")
}

/// Each workload gets a history of 20 releases, every one with an image of its own.
/// Without a dash in the workload's name, the history's name needs no hash.
fn workloads(sandbox: &Sandbox, numbers: Range<usize>) {
    in_parallel(WRITERS, numbers, |number| {
        let (name, namespace) = (format!("app{number}"), namespace(number));
        let image = |release| format!("registry.example.com/shop/{name}:1.{release}.0");
        let record = |release| {
            let at = format!("2026-01-{:02}T00:00:00Z", release + 1);
            json!({"templateHash": format!("{number:016x}{release:016x}"), "images": [image(release)],
                "version": format!("1.{release}.0"), "releasedBy": "system:serviceaccount:ci:deployer",
                "releasedAt": at, "healthySince": at, "endedAt": at, "outcome": "Superseded"})
        };
        let history = json!({"apiVersion": "tidegate.io/v1alpha1", "kind": "ReleaseHistory",
            "metadata": {"name": format!("deployment-{name}")},
            "spec": {"workload": {"kind": "Deployment", "name": name}, "app": name, "environment": namespace,
                "releases": (0..RELEASES).rev().map(record).collect::<Vec<_>>()}});
        sandbox.post(&histories(&namespace), &history).unwrap();
        create_deployment(sandbox, &name, &namespace, &image(RELEASES));
    });
}

/// Starts fresh processes, so that the peak includes their first lists. The
/// controller has caught up once it has recorded a workload made after it started.
fn measure(sandbox: &Sandbox, round: usize) -> [f64; 3] {
    let socket = format!("unix:round-{round}.sock");
    let (evaluator, _) = sandbox.replica("evaluator", &[&format!("--listen={socket}")]);
    let flags = [
        format!("--listen={}", free_address()),
        format!("--evaluator={socket}"),
    ];
    let (webhook, admin) = sandbox.replica("webhook", &[&flags[0], &flags[1]]);
    support::await_ready(admin);
    let (mut controller, admin) = sandbox.replica("controller", &[]);
    support::await_ready(admin);
    let (name, namespace) = (format!("marker{round}"), namespace(0));
    create_deployment(sandbox, &name, &namespace, "marker:1");
    let path = format!("{}/deployment-{name}", histories(&namespace));
    until("the marker's history", || {
        sandbox
            .request(Method::GET, &path)
            .send()
            .unwrap()
            .status()
            .is_success()
    });
    let memory = [&webhook, &evaluator, &controller].map(|it| peak_memory(it.pid()));
    controller.stop(Signal::TERM);
    memory
}
