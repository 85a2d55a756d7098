//! Kills, races and bad input.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::app::{App, KUSTOMIZATION, kardinal, reviewed, with_tag};
use super::stand_in::{StandIn, reply};
use crate::support::fixtures::With;
use crate::support::{self, Signal, until};

/// The worst moment is after the git host has acted and before the controller hears of it.
#[test]
fn killing_the_controller_at_each_step_repeats_nothing() {
    let sandbox = support::private(&[]);
    let app = App::on(&sandbox);
    let (trap, caught) = (
        Arc::new(Mutex::new("git-receive-pack")),
        Arc::new(AtomicBool::new(false)),
    );
    let (gitea, armed, sprung) = (app.repository.gitea, trap.clone(), caught.clone());
    let front = StandIn::start(move |request| {
        let reply = request.forward(gitea);
        if request.method == "POST" && request.uri.path().ends_with(*armed.lock().unwrap()) {
            sprung.store(true, SeqCst);
            until("the kill", || !sprung.load(SeqCst));
        }
        reply
    });
    let kill = |next_trap| {
        sandbox.stop("controller", Signal::KILL);
        *trap.lock().unwrap() = next_trap;
        caught.store(false, SeqCst);
        sandbox
            .within("tidegate-system")
            .kubectl("delete lease tidegate-controller --ignore-not-found")
            .ok();
        sandbox.restart("controller", &[]);
    };
    let await_trap = || until("the request", || caught.load(SeqCst));
    let (is_up, is_told) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicBool::new(false)),
    );
    let (up, told) = (is_up.clone(), is_told.clone());
    let receiver = StandIn::start(move |_| {
        let is_up = up.load(SeqCst);
        told.fetch_or(is_up, SeqCst);
        reply(if is_up { 200 } else { 503 }, &[], &json!({}))
    });
    let hook = json!({"webhook": {"url": receiver.url()}, "events": ["PolicyGate.Blocked"]});
    app.create(
        "notificationhooks",
        &kardinal("NotificationHook", "chat", hook),
    );
    let freeze = app.prod.freeze();
    let pipeline = app.pipeline(
        "cart",
        &[app.stage("test", json!({})), app.stage("prod", reviewed())],
    );
    app.create(
        "pipelines",
        &pipeline.with(
            "/spec/git/url",
            app.repository.url.replace(&gitea.url, &front.url()),
        ),
    );
    app.release("v1");

    await_trap();
    kill("git-receive-pack");
    app.await_step("v1", "test", "HealthChecking", "");
    kill("git-receive-pack");
    app.roll_out("v1", "test");
    app.await_step("v1", "prod", "Pending", "held by");
    kill("git-receive-pack");
    is_up.store(true, SeqCst);
    until("the next controller to tell of the hold", || {
        is_told.load(SeqCst)
    });
    app.prod.lift(&freeze);
    await_trap();
    kill("/pulls");
    await_trap();
    kill("nothing");
    app.await_step("v1", "prod", "WaitingForMerge", "");
    kill("nothing");
    app.repository.merge(&json!(1), "rebase");
    app.roll_out("v1", "prod");
    app.await_bundle("v1", "Verified");

    let posts = Vec::from_iter(
        front
            .seen("POST")
            .iter()
            .map(|post| post.uri.path().rsplit('/').next().unwrap().to_owned()),
    );
    let count = |what: &str| posts.iter().filter(|last| *last == what).count();
    assert_eq!((count("git-receive-pack"), count("pulls")), (2, 1));
    assert_eq!(
        (
            app.repository.subjects().len(),
            app.repository.pull_requests().len()
        ),
        (3, 1)
    );
}

/// Half use another login, which has a queue of its own, so pushes really collide.
#[test]
fn twenty_pipelines_on_one_branch_all_land() {
    let app = App::shared();
    let names = Vec::from_iter((0..20).map(|index| format!("app{index}")));
    let paths = Vec::from_iter(
        names
            .iter()
            .map(|name| format!("envs/{name}/kustomization.yaml")),
    );
    app.repository.commit(&Vec::from_iter(
        paths.iter().map(|path| (path.as_str(), KUSTOMIZATION)),
    ));
    app.create(
        "secrets",
        &app.repository
            .secret("other")
            .with("/stringData/username", "shop"),
    );
    for (name, secret) in names.iter().zip(["git", "other"].into_iter().cycle()) {
        let pipeline = app.pipeline(
            name,
            &[app.stage("test", json!({"path": format!("envs/{name}")}))],
        );
        app.launch(&pipeline.with("/spec/git/secretRef/name", secret));
    }
    for name in &names {
        app.await_step(name, "test", "HealthChecking", "");
    }
    assert_eq!(app.repository.subjects().len(), 22);
    let clone = app.repository.pull();
    for path in &paths {
        assert_eq!(
            std::fs::read_to_string(clone.join(path)).unwrap(),
            with_tag("\"2.10\"")
        );
    }
}

#[test]
fn bad_input_fails_the_step_with_its_cause_and_changes_nothing() {
    let app = App::shared();
    let clone = app.repository.pull();
    std::fs::create_dir(clone.join("linked")).unwrap();
    std::os::unix::fs::symlink(
        "../envs/test/kustomization.yaml",
        clone.join("linked/kustomization.yaml"),
    )
    .unwrap();
    app.repository.commit(&[
        ("empty/README", "x"),
        ("broken/kustomization.yaml", "images: ["),
    ]);
    app.create(
        "secrets",
        &app.repository
            .secret("wrong")
            .with("/stringData/token", "not-the-token"),
    );
    let before = app.repository.git(&["ls-remote", "origin"]);
    let path = "/spec/environments/0/path";
    let cases = [
        (
            "/spec/git/secretRef/name",
            "wrong",
            "refused the credentials",
        ),
        (
            "/spec/git/secretRef/name",
            "absent",
            "the Secret absent does not exist",
        ),
        ("/spec/git/branch", "$(false);x", "no branch \"$(false);x\""),
        ("/spec/git/branch", "main:other", "cannot name a branch"),
        (
            "/spec/git/url",
            &app.repository.url.replace(".git", "-absent.git"),
            "no such repository",
        ),
        (path, "absent", "no folder \"absent\""),
        (path, "empty", "no file \"empty/kustomization.yaml\""),
        (
            path,
            "broken",
            "broken/kustomization.yaml: not one YAML document",
        ),
        (path, "linked", "is a symbolic link"),
        (
            "/spec/environments/0/update/strategy",
            "helm",
            "no file \"envs/test/values.yaml\"",
        ),
    ];
    for (index, (pointer, value, _)) in cases.iter().enumerate() {
        app.launch(
            &app.pipeline(&format!("case{index}"), &[app.stage("test", json!({}))])
                .with(pointer, *value),
        );
    }
    app.launch(
        &app.pipeline("host", &[app.stage("test", reviewed())])
            .with("/spec/git/provider", "gitlab"),
    );
    app.await_step("host", "test", "Failed", "check spec.git.provider");
    for (index, (_, _, cause)) in cases.iter().enumerate() {
        let status: Value = app.await_step(&format!("case{index}"), "test", "Failed", cause);
        assert!(!status.to_string().contains("not-the-token"));
    }
    assert_eq!(app.repository.git(&["ls-remote", "origin"]), before);
}

#[test]
fn a_pull_request_that_is_not_merged_in_time_is_closed() {
    let app = App::shared();
    let impatient = reviewed().with("/waitForMergeTimeout", "2s");
    app.launch(&app.pipeline("cart", &[app.stage("test", impatient)]));
    app.await_step(
        "cart",
        "test",
        "Failed",
        "not merged within waitForMergeTimeout",
    );
    let requests = app.repository.pull_requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| &request["state"])),
        ["closed"]
    );
    assert_eq!(app.kustomization("test"), KUSTOMIZATION);
}

#[test]
fn a_host_that_fails_or_hangs_is_given_up_on_after_the_step_timeout() {
    let app = App::shared();
    let is_over = Arc::new(AtomicBool::new(false));
    let released = is_over.clone();
    let host = StandIn::start(move |request| {
        if request.uri.path().starts_with("/hangs") {
            until("the end of the test", || released.load(SeqCst));
        }
        reply(503, &[], &Value::Null)
    });
    let launch = |name: &str, stage: Value| {
        let pipeline = app.pipeline(name, &[app.stage("test", stage)]);
        app.launch(&pipeline.with("/spec/git/url", format!("{}/{name}/gitops.git", host.url())));
    };
    launch("fails", json!({"stepTimeoutSeconds": 5}));
    launch("hangs", json!({"stepTimeoutSeconds": 1}));
    launch("patient", json!({}));
    app.await_step(
        "hangs",
        "test",
        "Failed",
        "took longer than stepTimeoutSeconds",
    );
    is_over.store(true, SeqCst);
    app.await_step(
        "fails",
        "test",
        "Failed",
        "gave up after stepTimeoutSeconds",
    );
    app.await_step("patient", "test", "Promoting", "retrying");
}

#[test]
fn a_shard_takes_only_its_own_steps() {
    let app = App::shared();
    let edge = json!({"shard": "edge", "regions": ["test", "prod"], "path": "envs/{region}"});
    app.start(&[app.stage("prod", edge)]);
    app.release("v1");
    let step = |region| format!("promotionsteps/cart-v1-{}-{region}", app.prod.environment);
    app.await_field(&step("prod"), "/spec/shard", "edge");
    app.launch(&app.pipeline("plain", &[app.stage("test", json!({"path": "absent"}))]));
    app.await_step("plain", "test", "Failed", "no folder");
    assert_eq!(app.read(&step("prod"))["status"], Value::Null);

    app.prod
        .kubectl("create role lease --verb=get,create,update --resource=leases")
        .ok();
    app.prod.kubectl("create rolebinding lease --role=lease --serviceaccount=tidegate-system:tidegate-controller").ok();
    let _shard = app.sandbox.replica(
        "controller",
        &[
            "--shard=edge",
            &format!("--lease-namespace={}", app.prod.namespace),
        ],
    );
    for region in ["test", "prod"] {
        app.await_field(&step(region), "/status/state", "HealthChecking");
        assert_eq!(app.kustomization(region), with_tag("v1"));
    }
}
