//! Broken sources, dead hosts and kills.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::team::{Team, cart, condition, config, secret, yaml};
use crate::promotion::stand_in::{Reply, Request, StandIn, reply};
use crate::support::fixtures::With;
use crate::support::{self, Sandbox, Signal, eventually_eq, until};

#[test]
fn a_broken_source_or_a_dead_host_deletes_nothing() {
    let team = Team::shared(&[cart("1"), config("old", "1")]);
    let (gitea, is_down) = (team.repository.gitea, Arc::new(AtomicBool::new(false)));
    let switch = is_down.clone();
    let front = StandIn::start(move |request| match switch.load(SeqCst) {
        true => reply(503, &[], &Value::Null),
        false => request.forward(gitea),
    });
    let url = team.repository.url.replace(&gitea.url, &front.url());
    team.start(json!({"source": {"git": {"repoURL": url}}, "syncPolicy": {"selfHeal": true}}));
    let revision = team.await_running("")["revision"].take();
    let is_untouched = |status: Value| {
        assert_eq!(condition(&status, "SyncError")["status"], "True");
        assert_eq!(
            [&status["revision"], &status["healthStatus"]],
            [&revision, &json!("Healthy")]
        );
        let state = json!([team.image(), team.value("old"), team.value("new")]);
        assert_eq!(state, json!(["cart:1", "1", null]));
    };

    let refused = yaml(&[config("new", "1"), cart("2").with("/spec/replicas", -1)]);
    let unserved = yaml(&[config("new", "1"), cart("2").with("/kind", "Deploymnet")]);
    for (text, reason, cause) in [
        ("kind: [", "RenderFailed", "app/all.yaml"),
        ("# nothing", "SyncFailed", "no objects"),
        (&refused, "SyncFailed", "spec.replicas"),
        (&unserved, "SyncFailed", "Deploymnet"),
    ] {
        team.push_files(&[("app/all.yaml", text)]);
        is_untouched(team.await_reason(reason, cause));
    }

    is_down.store(true, SeqCst);
    let commit = team.push(&[cart("2"), config("new", "1")]);
    let status = team.await_reason("FetchFailed", "cannot reach the git host");
    assert_eq!(status["syncStatus"], "Unknown");
    is_untouched(status);
    team.kubectl("delete configmap/old").ok();
    crate::support::eventually_eq("healing with the host down", "1", || team.value("old"));
    is_down.store(false, SeqCst);
    let status = team.await_running(&commit);
    assert_eq!(condition(&status, "SyncError")["status"], "False");
    assert_eq!(
        [team.image(), team.value("old")],
        [json!("cart:2"), Value::Null]
    );
}

/// Passes a request to the API server. It cannot pass a watch, which the App then does without.
fn forward(sandbox: &Sandbox, request: &Request) -> Reply {
    if request.query("watch") == "true" {
        return reply(403, &[], &Value::Null);
    }
    let passed = sandbox.request(request.method.clone(), &request.uri.to_string());
    let passed = passed.header("content-type", request.header("content-type"));
    let response = passed.body(request.body.clone()).send().unwrap();
    let (status, body) = (response.status().as_u16(), response.json().unwrap());
    reply(status, &[("content-type", "application/json")], &body)
}

/// The App reaches its cluster through a front that stalls a chosen write, just after passing it on.
#[test]
fn a_kill_mid_apply_deletes_nothing_and_repeats_nothing() {
    let sandbox = Arc::new(support::private(&[("TIDEGATE_APP_POLL_INTERVAL", "1s")]));
    let team = Team::on(&sandbox, &[cart("1"), config("old", "1")]);
    let (is_armed, is_caught) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicBool::new(false)),
    );
    let (cluster, armed, caught) = (
        Arc::downgrade(&sandbox),
        is_armed.clone(),
        is_caught.clone(),
    );
    let front = StandIn::start(move |request| {
        let answer = forward(&cluster.upgrade().unwrap(), request);
        if request.method == "PATCH"
            && request.query("dryRun").is_empty()
            && armed.swap(false, SeqCst)
        {
            caught.store(true, SeqCst);
            until("the kill", || !caught.load(SeqCst));
        }
        answer
    });
    let kubeconfig = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": front.url()}}],
        "users": [{"name": "it", "user": {}}],
    });
    team.create(
        "secrets",
        &secret("front", "kubeconfig", &kubeconfig.to_string()),
    );
    team.start(json!({"destination": {"cluster": "front"}}));
    team.await_running("");
    let kill_during = |work: &dyn Fn()| {
        is_armed.store(true, SeqCst);
        work();
        until("the first write", || is_caught.load(SeqCst));
        sandbox.stop("controller", Signal::KILL);
        is_caught.store(false, SeqCst);
    };
    let revive = || {
        let own = sandbox.within("tidegate-system");
        own.kubectl("delete lease tidegate-controller --ignore-not-found")
            .ok();
        sandbox.restart("controller", &[]);
    };
    let state = || {
        json!([
            team.value("a"),
            team.value("b"),
            team.image(),
            team.value("old")
        ])
    };

    // Nothing announces these pushes: the App polls.
    let push = |objects: &[Value]| team.repository.commit(&[("app/all.yaml", &yaml(objects))]);
    kill_during(&|| _ = push(&[config("a", "1"), config("b", "1"), cart("2")]));
    assert_eq!(state(), json!(["1", null, "cart:1", "1"]));
    revive();
    team.await_running(team.repository.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!(state(), json!(["1", "1", "cart:2", null]));

    // What a killed delivery wrote is pruned, though no whole delivery ever held it.
    kill_during(&|| _ = push(&[config("brief", "1"), cart("3")]));
    let commit = push(&[cart("4")]);
    assert_eq!(team.value("brief"), "1");
    revive();
    team.await_running(&commit);
    assert_eq!(
        [team.value("brief"), team.image()],
        [Value::Null, json!("cart:4")]
    );

    let restart = json!({"kind": "Restart", "initiatedAt": "2027-01-01T00:00:00Z"});
    kill_during(&|| team.change(json!({"operation": restart})));
    let template = || team.read("deployments/cart")["spec"]["template"].take();
    let restarted = template();
    assert!(restarted.to_string().contains("restartedAt"));
    revive();
    eventually_eq("the restart to end", "Succeeded", || {
        team.status()["lastRequest"]["phase"].take()
    });
    team.await_running(&commit);
    assert_eq!(template(), restarted);
}
