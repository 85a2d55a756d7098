//! Tokens, requests and the rights that they lead to, with the test in the place of an agent.

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::agent_rig::{API, Api, assert_refused, secret, secret_text};
use crate::support::fixtures::{With, object};
use crate::support::{Run, Sandbox, eventually, eventually_eq, shared, unique, until};

const ANSWERS: &str = "cattle-fleet-clusters-system";

fn workspace(sandbox: &Sandbox) -> Api {
    Api::of(sandbox).within(&sandbox.tenant("join").namespace)
}

fn token(name: &str, spec: Value) -> Value {
    object(API, "ClusterRegistrationToken", name, spec)
}

/// The manager as the holder of a new token sees it.
fn applicant(fleet: &Api, spec: Value) -> Api {
    fleet.apply(
        &token("new", spec)
            .labelled("env", "dev")
            .labelled("tier", "edge"),
    );
    let secret = fleet.await_text("clusterregistrationtoken/new", "/status/secretName");
    Api::through(&fleet.find(&format!("secret/{secret}")))
}

/// Asks for the label `env`, with the proof that it holds `bearer`.
fn ask(applicant: &Api, bearer: &str, id: &str, random: &str, env: &str) -> Result<Value, String> {
    let labels = json!({"env": env, "fleet.cattle.io/managed": "forged"});
    let spec = json!({"clientID": id, "clientRandom": random, "clusterLabels": labels});
    let mut request = object(API, "ClusterRegistration", &unique("request"), spec);
    let sum = hex::encode(Sha256::digest(format!("{id}{random}")));
    let proof = hex::encode(Sha256::digest(format!("c-{sum:.61}:{bearer}")));
    request["metadata"]["annotations"] = json!({"tidegate.io/token-proof": proof});
    applicant.send(Method::POST, "clusterregistration", &request)
}

/// Registers as an agent does, and gives the answer.
fn register(applicant: &Api, id: &str, random: &str) -> Value {
    register_as(applicant, "", id, random, "dev")
}

fn register_as(applicant: &Api, bearer: &str, id: &str, random: &str, env: &str) -> Value {
    let request = eventually("the token's rights", || {
        ask(applicant, bearer, id, random, env)
    });
    let sum = hex::encode(Sha256::digest(format!("{id}{random}")));
    eventually("the answer", || {
        let answer = applicant
            .within(ANSWERS)
            .read(&format!("secret/c-{sum:.61}"))?;
        let is_ours = secret_text(&answer, "request") == request["metadata"]["name"];
        is_ours.then_some(answer).ok_or("an earlier one".to_owned())
    })
}

fn await_turned_away(holder: &Api) {
    until("the token to be refused", || {
        holder
            .read("bundledeployment")
            .is_err_and(|it| it.starts_with("401"))
    });
}

#[test]
fn a_token_registers_a_cluster_and_cannot_take_one_over() {
    let sandbox = shared();
    let fleet = workspace(sandbox);
    let applicant = applicant(&fleet, json!({}));
    let [first, second] = ["1", "2"].map(|digit| digit.repeat(32));

    let login: Value =
        serde_json::from_str(&secret_text(&fleet.find("secret/new"), "values")).unwrap();
    let bearer = login["token"].as_str().unwrap();
    for (bearer, env, cause) in [
        (bearer, "prod", "env=prod is not on the token"),
        ("another", "dev", "does not show which token"),
    ] {
        let refusal = secret_text(
            &register_as(&applicant, bearer, "abc", &first, env),
            "refusal",
        );
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(fleet.list("cluster").len(), 0);

    let answer = register_as(&applicant, bearer, "abc", &first, "dev");
    assert_eq!(secret_text(&answer, "clusterName"), "cluster-ba7816bf8f01");
    let cluster = "cluster/cluster-ba7816bf8f01";
    assert_eq!(
        fleet.find(cluster)["metadata"]["labels"],
        json!({"env": "dev", "tier": "edge"})
    );
    let namespace = fleet.await_text(cluster, "/status/namespace");
    let agent = applicant
        .with_token(&secret_text(&answer, "token"))
        .within(&namespace);
    eventually("the agent's rights", || agent.read("bundledeployment"));

    // The name of an answer is a secret that nothing gives away.
    for target in ["clusterregistration", "cluster", "secret/new"] {
        assert_refused(applicant.read(target), "is forbidden");
    }
    assert_refused(applicant.within(ANSWERS).read("secret"), "is forbidden");
    let view = sandbox.get("clusterrole/view")["rules"].to_string();
    assert!(view.contains("clusterregistrationtokens") && !view.contains("clusterregistrations"));

    let refused = register(&applicant, "abc", &second);
    assert_eq!(secret_text(&refused, "token"), "");
    assert!(secret_text(&refused, "refusal").contains("is registered to another agent"));
    // An agent that was restarted before it had stored its answer asks again.
    assert_eq!(
        secret_text(&register(&applicant, "abc", &first), "refusal"),
        ""
    );

    fleet
        .within(&namespace)
        .delete("serviceaccount/tidegate-agent");
    for random in [&first, &second] {
        let refusal = secret_text(&register(&applicant, "abc", random), "refusal");
        assert!(refusal.contains("was revoked"), "{refusal}");
    }
    sandbox
        .kubectl(&format!(
            "-n {namespace} delete --ignore-not-found serviceaccount,rolebinding tidegate-agent"
        ))
        .ok();
    assert_eq!(
        secret_text(&register(&applicant, "abc", &second), "refusal"),
        ""
    );
    await_turned_away(&agent);

    fleet.delete(cluster);
    until("the namespace to go", || {
        let found = fleet.find(&format!("namespace/{namespace}"));
        found.is_null() || !found["metadata"]["deletionTimestamp"].is_null()
    });
}

#[test]
fn a_cluster_made_in_advance_keeps_its_name_and_labels() {
    let sandbox = shared();
    let fleet = workspace(sandbox);
    let cluster = object(API, "Cluster", "edge", json!({"clientID": "edge-id"}));
    fleet.apply(&cluster.labelled("env", "prod"));
    let namespace = fleet.await_text("cluster/edge", "/status/namespace");
    let notes = &fleet.find(&format!("namespace/{namespace}"))["metadata"]["annotations"];
    assert_eq!(notes["fleet.cattle.io/cluster"], "edge");

    let applicant = applicant(&fleet, json!({"ttl": "1h"}));
    let answer = register(&applicant, "edge-id", &"3".repeat(32));
    assert_eq!(secret_text(&answer, "clusterName"), "edge");
    let clusters = fleet.list("cluster");
    assert_eq!(clusters.len(), 1);
    assert_eq!(clusters[0]["metadata"]["labels"], json!({"env": "prod"}));
    eventually_eq(
        "the verdict",
        json!({"clusterName": "edge", "granted": true}),
        || fleet.list("clusterregistration")[0]["status"].clone(),
    );
    assert_refused(
        ask(&applicant, "", "edge-id", "short", "dev"),
        "spec.clientRandom: must be at least 32",
    );
}

#[test]
fn a_token_ends_with_its_ttl() {
    let sandbox = shared();
    let fleet = workspace(sandbox);
    assert_refused(
        fleet.try_apply(&token("new", json!({"ttl": "1d"}))),
        "write 24h",
    );

    // This one's expiry is brought forward, since a short ttl could pass before a loaded machine
    // had read the Secret.
    let (applicant, target) = (
        applicant(&fleet, json!({"ttl": "1h"})),
        "clusterregistrationtoken/new",
    );
    let time = |pointer| {
        fleet
            .await_text(target, pointer)
            .parse::<Timestamp>()
            .unwrap()
    };
    let created = time("/metadata/creationTimestamp");
    assert_eq!(
        time("/status/expires").duration_since(created).as_secs(),
        3600
    );
    assert_refused(
        fleet.try_apply(&token("new", json!({"ttl": "2h"}))),
        "spec: immutable",
    );
    fleet.patch(
        &format!("{target}/status"),
        json!({"status": {"expires": created}}),
    );
    fleet.apply(&token("brief", json!({"ttl": "2s"})));
    until("the tokens to go", || {
        fleet.list("clusterregistrationtoken").is_empty() && fleet.list("secret").is_empty()
    });
    await_turned_away(&applicant);
    let printed = sandbox.tidegate("agent manifests new").run();
    printed
        .exits(2)
        .says(&["no ClusterRegistrationToken default/new"]);
}

#[test]
fn an_import_that_cannot_work_says_why() {
    let sandbox = shared();
    let fleet = workspace(sandbox);
    fleet.apply(&secret("notes", "value", "clusters: [hunter2"));
    let elsewhere = json!({"kubeConfigSecret": "edge", "kubeConfigSecretNamespace": "kube-system"});
    for (name, spec, cause) in [
        (
            "lost",
            json!({"kubeConfigSecret": "edge"}),
            "the Secret edge does not exist",
        ),
        (
            "torn",
            json!({"kubeConfigSecret": "notes"}),
            "the kubeconfig is not YAML",
        ),
        ("far", elsewhere, "must be in the Cluster's own namespace"),
    ] {
        fleet.apply(&object(API, "Cluster", name, spec));
        eventually("the cause", || {
            let status = fleet.find(&format!("cluster/{name}"))["status"].to_string();
            (status.contains("Imported") && status.contains(cause))
                .then_some(())
                .ok_or(status)
        });
        fleet.delete(&format!("cluster/{name}"));
    }
}
