//! Memory against the size of the cluster.
//!
//! One real workload is released 20 times, and a stand-in serves copies of it, of its ReplicaSet,
//! its Pods and its history.

use std::collections::HashMap;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use crate::cluster::{self, create_namespace, deployments};
use crate::measure::{cpu, peak_memory};
use crate::rules::{self, RULES};
use crate::stand_in::{Copies, IN_A_NAMESPACE, NUMBER, StandIn, TEAM};
use crate::summary::{Summary, Target};
use crate::support::{self, Process, Sandbox, Signal, eventually, free_address, until};

const RELEASES: usize = 20;
const PODS: usize = 2;
const TIME_LIMIT: Duration = Duration::from_secs(3600);
/// The processes have settled once they have read nothing, and hardly run, for this long.
const QUIET: Duration = Duration::from_secs(2);
/// The record has a cap of its own. Filing two million past releases, to keep the last of them,
/// would only take half an hour.
const NO_RECORD: &[&str] = &["--record-retention=1s"];

pub fn run(summary: &mut Summary) {
    let sandbox = support::private(&[]);
    // With a rule, the audit reads every workload too.
    sandbox
        .apply(&rules::gate(&RULES[0].name, &RULES[0].cel))
        .ok();
    let originals = release_one(&sandbox);
    for name in ["kube-controller-manager", "kube-scheduler", "controller"] {
        sandbox.stop(name, Signal::TERM);
    }
    println!("\nPeak RSS of processes started on a cluster of that size\n");
    println!(
        "| Workloads | Past releases filed | Evaluator | Controller | Settled after |\n|---|---|---|---|---|"
    );
    let mut namespaces = 0;
    let mut measure = |count: usize, flags| {
        let first = std::mem::replace(&mut namespaces, count / IN_A_NAMESPACE);
        (first..namespaces).for_each(|team| create_namespace(&sandbox, &format!("team-{team}")));
        measure(&sandbox, &originals, count, flags)
    };
    let (empty, medium) = (measure(0, NO_RECORD), measure(10_000, NO_RECORD));
    let filing = measure(10_000, &[]);
    summary.megabytes(
        "10,000 workloads with Pods and history: the evaluator",
        filing[0],
        100.0,
    );
    summary.megabytes("The same: the controller", filing[1], 150.0);
    let large = measure(100_000, NO_RECORD);
    for (index, name) in ["evaluator", "controller"].into_iter().enumerate() {
        let growth = (large[index] - empty[index]) / (medium[index] - empty[index]);
        let measure = format!("The {name}'s growth at 100,000 workloads over that at 10,000");
        summary.ratio(&measure, growth, Target::AtMost(10.0));
    }
}

fn deployment(name: &str, image: &str) -> Value {
    let labels = json!({"app": "shop"});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": PODS, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels},
            "spec": {"containers": [{"name": "main", "image": image}]}}}})
}

fn history(sandbox: &Sandbox, namespace: &str, name: &str) -> Value {
    let path = format!(
        "/apis/tidegate.io/v1alpha1/namespaces/{namespace}/releasehistories/deployment-{name}"
    );
    sandbox
        .request(Method::GET, &path)
        .send()
        .unwrap()
        .json()
        .unwrap()
}

/// The objects of the workload to copy. Without a dash in its name, its history's needs no hash.
fn release_one(sandbox: &Sandbox) -> HashMap<&'static str, Vec<Value>> {
    let (namespace, name) = (format!("team-{TEAM}"), format!("app{NUMBER}"));
    create_namespace(sandbox, &namespace);
    let path = format!("{}/{name}?fieldManager=bench", deployments(&namespace));
    for release in 1..=RELEASES {
        // The last template must stay as it is in each copy, since the history holds its digest.
        let repository = if release < RELEASES {
            &name
        } else {
            "checkout-current"
        };
        let image = format!("registry.example.com/shop/{repository}:1.{release}.0");
        cluster::send(
            sandbox,
            Method::PATCH,
            &path,
            deployment(&name, &image).to_string(),
        )
        .unwrap();
        until("a healthy release", || {
            let newest = &history(sandbox, &namespace, &name)["spec"]["releases"][0];
            newest["images"][0] == image && newest["healthySince"].is_string()
        });
    }
    let list = |resource: &str| {
        sandbox
            .within(&namespace)
            .list(&format!("{resource} --show-managed-fields"))
    };
    let pods = eventually("the old Pods to go", || {
        Some(list("pods"))
            .filter(|pods| pods.len() == PODS)
            .ok_or("some are left")
    });
    let mut sets = list("replicasets");
    sets.retain(|set| set["spec"]["replicas"] == PODS);
    let [workloads, histories] = ["deployments", "releasehistories"].map(list);
    // A uid starts with eight digits, which give way to the number of the copy.
    let owners = [&workloads, &sets, &pods].into_iter().flatten();
    let uids =
        Vec::from_iter(owners.map(|object| object["metadata"]["uid"].as_str().unwrap().to_owned()));
    let numbered =
        |text: String, uid: &String| text.replace(uid, &format!("{NUMBER}{}", &uid[8..]));
    let originals = [
        ("deployments", workloads),
        ("replicasets", sets),
        ("pods", pods),
        ("releasehistories", histories),
    ];
    HashMap::from(originals.map(|(resource, objects)| {
        let text = uids.iter().fold(json!(objects).to_string(), numbered);
        (resource, serde_json::from_str(&text).unwrap())
    }))
}

/// Starts fresh processes, so that the peak includes their first lists. The
/// controller has caught up once it has recorded a workload made after it started.
fn measure(
    sandbox: &Sandbox,
    originals: &HashMap<&'static str, Vec<Value>>,
    count: usize,
    flags: &[&str],
) -> [f64; 2] {
    let request = sandbox.request(Method::GET, "").build().unwrap();
    let stand_in = StandIn::start(Copies {
        count,
        originals: originals.clone(),
        server: request.url().origin().ascii_serialization(),
        authority: fs::read_to_string(sandbox.dir.join("tls/ca.crt")).unwrap(),
    });
    let start = Instant::now();
    let evaluator = behind(
        &stand_in,
        sandbox,
        "evaluator",
        &[&format!("--listen=unix:{}.sock", support::unique("scale"))],
    );
    let mut controller = behind(&stand_in, sandbox, "controller", flags);
    let marker = format!("marker{count}x{}", flags.len());
    sandbox
        .post(&deployments("default"), &deployment(&marker, "marker:1"))
        .unwrap();
    let state = || {
        (
            stand_in.served(),
            cpu(evaluator.pid()) + cpu(controller.pid()),
        )
    };
    loop {
        assert!(start.elapsed() < TIME_LIMIT, "they did not settle");
        let (served, used) = state();
        sleep(QUIET);
        let is_quiet = state().0 == served && state().1 - used < QUIET / 10;
        if is_quiet
            && evaluator.log().contains("gates loaded")
            && history(sandbox, "default", &marker)["spec"].is_object()
        {
            break;
        }
    }
    assert!(
        stand_in.served() >= count * (PODS + 3),
        "they did not read every copy"
    );
    assert_eq!(
        stand_in.rewritten(),
        0,
        "the copies' histories are out of date"
    );
    let memory = [&evaluator, &controller].map(|process| peak_memory(process.pid()).unwrap());
    println!(
        "| {count} | {} | {:.0} MB | {:.0} MB | {:.0?} |",
        if flags == NO_RECORD { "no" } else { "yes" },
        memory[0],
        memory[1],
        start.elapsed()
    );
    controller.stop(Signal::TERM);
    memory
}

/// A second copy of one of the sandbox's processes, which takes `stand_in` for its API server.
fn behind(stand_in: &StandIn, sandbox: &Sandbox, name: &str, flags: &[&str]) -> Process {
    let record = sandbox.record(name);
    let own = fs::read(record.env["KUBECONFIG"].as_ref().unwrap()).unwrap();
    let mut config: Value = serde_saphyr::from_slice(&own).unwrap();
    config["clusters"][0]["cluster"] = json!({"server": format!("http://{}", stand_in.address)});
    let path = sandbox.dir.join(format!("{name}-behind-stand-in"));
    fs::write(&path, config.to_string()).unwrap();
    let admin = format!("--admin-listen={}", free_address());
    Process::spawn(
        record
            .command(&[flags, &[&admin]].concat())
            .env("KUBECONFIG", path),
    )
}
