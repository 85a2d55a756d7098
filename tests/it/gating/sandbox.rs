//! The sandbox itself: its node, its clean-up and `--attach`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::fixtures::{With, deployment, workload};
use crate::support::{
    self, Kubectl, Process, Run, Signal, attach, bare, is_running, private, sandbox_command,
    scratch, shared, until,
};

const FAIL: &str = "/spec/template/metadata/annotations/tidegate.io~1simulate";

/// The ids of the processes that the sandbox in `dir` started.
fn pids(dir: &Path) -> Vec<u32> {
    let records = fs::read_dir(dir.join("processes")).unwrap();
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let pid = |path| serde_json::from_value(read(path)["pid"].take()).unwrap();
    records.map(|entry| pid(entry.unwrap().path())).collect()
}

fn any_running(pids: &[u32]) -> bool {
    pids.iter().any(|&pid| is_running(pid))
}

#[test]
fn pods_turn_ready_succeed_and_fail_as_annotated() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let job = |name| workload("Job", name, "task:1").with("/spec/backoffLimit", 0);
    shop.apply(&job("good")).ok();
    shop.apply(&job("bad").with(FAIL, "fail")).ok();
    shop.apply(
        &workload("Pod", "picky", "cart:1").with("/spec/nodeSelector", json!({"gpu": "yes"})),
    )
    .ok();
    shop.deploy("cart", "cart:1");
    let wait = |what: &str| {
        shop.kubectl(&format!("wait --timeout=120s {what}")).ok();
    };

    wait("job/good --for=condition=Complete");
    wait("job/bad --for=condition=Failed");
    wait("pod/picky --for=condition=PodScheduled=False");
    shop.kubectl("annotate pods -l app=cart tidegate.io/simulate=fail")
        .ok();
    wait("deployment/cart --for=condition=Available=False");
    shop.kubectl("annotate pods -l app=cart tidegate.io/simulate-")
        .ok();
    wait("deployment/cart --for=condition=Available");
}

#[test]
fn the_processes_act_as_their_own_service_accounts() {
    let sandbox = shared();
    for (process, account) in [
        ("evaluator", "tidegate-webhook"),
        ("controller", "tidegate-controller"),
        ("agent", "tidegate-agent"),
    ] {
        let kubeconfig = sandbox.record(process).env["KUBECONFIG"].clone().unwrap();
        let identity = Kubectl::new(Path::new(&kubeconfig)).kubectl("auth whoami");
        identity
            .ok()
            .prints(&[&format!("system:serviceaccount:tidegate-system:{account}")]);
    }
}

#[test]
fn it_outlives_a_child_and_stops_the_rest_on_ctrl_c() {
    let mut sandbox = private(&[]);
    sandbox_command(&sandbox.dir)
        .run()
        .exits(2)
        .says(&["another sandbox is running"]);

    sandbox.stop("kube-apiserver", Signal::KILL);
    sandbox.restart("kube-apiserver", &[]);
    let cart = deployment("cart", "cart:1");
    sandbox.await_allowed(&cart);
    sandbox.apply(&cart).ok();
    sandbox.await_rollout("deployment/cart");

    let pids = pids(&sandbox.dir);
    assert_eq!(pids.len(), 8);
    assert_eq!(sandbox.process.stop(Signal::INT).code(), Some(0));
    assert!(!any_running(&pids));
}

#[test]
fn nothing_survives_sigkill_and_the_folder_can_be_used_again() {
    let mut sandbox = bare();
    sandbox.kubectl("create configmap old").ok();
    let first = pids(&sandbox.dir);
    sandbox.process.stop(Signal::KILL);
    until("the children to go", || !any_running(&first));

    let mut again = Process::spawn(sandbox_command(&sandbox.dir).arg("--bare"));
    again.await_line("ready: ");
    assert!(sandbox.find("configmap/old").is_null());
    assert_eq!(again.stop(Signal::TERM).code(), Some(0));
    assert!(!any_running(&pids(&sandbox.dir)));
}

#[test]
fn a_failed_start_shows_the_log_and_leaves_nothing_running() {
    let (dir, programs) = (scratch(), scratch());
    let sleep = which::which("sleep").unwrap();
    for name in [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        let body = match name {
            "kube-apiserver" => "echo 'unknown flag' >&2; exit 3".into(),
            _ => format!("exec '{}' 600", sleep.display()),
        };
        let path = programs.path().join(name);
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    let output = sandbox_command(dir.path())
        .env("PATH", programs.path())
        .run();
    output
        .exits(2)
        .says(&["kube-apiserver stopped", "unknown flag"]);
    assert_eq!(output.stdout, "");
    assert!(!any_running(&pids(dir.path())));
}

#[test]
fn missing_programs_are_all_named() {
    let dir = scratch();
    let output = sandbox_command(dir.path()).env("PATH", dir.path()).run();
    output.exits(2).says(&[
        "etcd, kube-apiserver, kube-controller-manager, kube-scheduler",
        "make tools",
    ]);
}

#[test]
fn attaching_gates_a_running_cluster_and_leaves_it_usable() {
    let cluster = bare();
    assert!(
        cluster
            .list("crds,validatingwebhookconfigurations")
            .is_empty()
    );
    let cart = deployment("cart", "cart:1");

    let mut killed = attach(&cluster);
    assert_eq!(pids(&killed.dir).len(), 4);
    let other = scratch();
    let second = sandbox_command(other.path())
        .arg("--attach")
        .arg(&cluster.kubeconfig)
        .run();
    second.exits(2).says(&["another sandbox is serving"]);
    killed.process.stop(Signal::KILL);
    until("its children to go", || !any_running(&pids(&killed.dir)));
    cluster.apply(&cart).fails(&["failed calling webhook"]);

    let sandbox = attach(&cluster);
    let shop = cluster.tenant("shop");
    let freeze = shop.freeze();
    shop.apply(&cart).denied(&[&freeze]);
    drop(sandbox);
    shop.await_allowed(&cart);
    assert!(
        cluster
            .list("validatingwebhookconfigurations,mutatingwebhookconfigurations")
            .is_empty()
    );
}

#[test]
fn etcd_answers_nobody_without_a_certificate() {
    let sandbox = support::shared();
    let authority = fs::read_to_string(sandbox.dir.join("credentials/etcd-ca.crt")).unwrap();
    let client = support::https(&authority);
    for flag in ["--listen-client-urls", "--listen-peer-urls"] {
        let url = format!("{}/version", sandbox.record("etcd").flag(flag).unwrap());
        let refusal = format!("{:?}", client.get(&url).send().unwrap_err());
        assert!(!refusal.contains("InvalidCertificate"), "{refusal}");
        let plain = client.get(url.replace("https:", "http:")).send();
        assert!(plain.and_then(|reply| reply.error_for_status()).is_err());
    }
}
