//! What gates make of an App's delivery: rollbacks, exempt namespaces, and admission's own denials.

use std::fs;

use serde_json::{Value, json};

use super::team::{Team, cart, config, secret, yaml};
use crate::record::await_entries;
use crate::support::fixtures::{self, With};
use crate::support::{self, Kubectl, unique};

/// The image of `cart`, and the values of the ConfigMaps `settings` and `extra`.
fn state(kubectl: &Kubectl) -> Value {
    let pod = &kubectl.find("deployment/cart")["spec"]["template"]["spec"];
    let value = |name| kubectl.find(&format!("configmap/{name}"))["data"]["key"].take();
    json!([
        pod["containers"][0]["image"],
        value("settings"),
        value("extra")
    ])
}

/// Sends the App to `namespace` of another cluster, for which the sandbox stands in.
fn start_remote(team: &Team, namespace: &str) {
    let kubeconfig = fs::read_to_string(&team.kubeconfig).unwrap();
    team.create("secrets", &secret("prod", "kubeconfig", &kubeconfig));
    team.start(json!({"destination": {"cluster": "prod", "namespace": namespace}}));
}

#[test]
fn a_revert_passes_a_freeze_here_and_on_another_cluster_but_carries_nothing_new() {
    let first = [cart("1"), config("settings", "1")];
    let second = [cart("2"), config("settings", "2"), config("extra", "1")];
    for is_remote in [false, true] {
        let team = Team::shared(&first);
        let far = team.sandbox.tenant("far");
        let target = if is_remote { &far } else { &*team };
        match is_remote {
            true => start_remote(&team, &far.namespace),
            false => team.start(json!({})),
        }
        team.await_running("");
        team.await_running(&team.push(&second));
        let freeze = target.freeze();

        for mixed in [
            vec![cart("1"), config("settings", "3")],
            vec![cart("1"), config("settings", "1"), config("extra", "2")],
            vec![cart("1")],
        ] {
            let commit = team.push(&mixed);
            let status = team.await_reason("HeldByGate", &freeze);
            assert_eq!(status["observedRevision"], commit);
            assert_eq!(state(target), json!(["cart:2", "2", "1"]));
        }
        let status = team.await_running(&team.push(&first));
        assert_eq!(state(target), json!(["cart:1", "1", null]));
        assert_eq!(status["healthyRevisions"].as_array().unwrap().len(), 1);

        // What was reverted cannot come back as another rollback.
        let commit = team.push(&second);
        let status = team.await_reason("HeldByGate", &freeze);
        assert_eq!(status["observedRevision"], commit);
        assert_eq!(state(target), json!(["cart:1", "1", null]));

        // Each held set is one denial, however often the gates were asked.
        let of_app = |type_: &str, count| {
            await_entries(&team, "", count, |entry| {
                entry["type"] == type_ && entry["kind"] == "App"
            })
        };
        for denial in of_app("denial", 4) {
            let told = json!([denial["environment"], denial["gates"], denial["count"]]);
            assert_eq!(told, json!([target.environment, [freeze], 1]));
        }
        if is_remote {
            let revert = &of_app("release", 3)[0];
            let told = json!([revert["images"], revert["gates"], revert["rollback"]]);
            assert_eq!(told, json!([["cart:1"], [freeze], true]));
        }
    }
}

#[test]
fn healing_drift_is_no_rollback_and_an_idle_app_writes_nothing() {
    let team = Team::shared(&[cart("1"), config("settings", "1")]);
    team.start(json!({"syncPolicy": {"selfHeal": true}}));
    team.await_running("");
    let mut before = team.await_running(&team.push(&[cart("2"), config("settings", "1")]));
    let after = team.refresh();
    before["observedRefresh"] = after["observedRefresh"].clone();
    assert_eq!(after, before);

    // The earlier set has this very ConfigMap.
    let freeze = team.freeze();
    team.merge("configmaps/settings", &json!({"data": {"key": "by-hand"}}));
    team.await_reason("HeldByGate", &freeze);
    assert_eq!(team.value("settings"), "by-hand");

    // Admission denies the dry run that shows this drift, which is a hold too and no failure.
    team.lift(&freeze);
    team.await_running("");
    let no_second =
        json!({"expression": "!('cart:2' in release.images)", "match": {"kinds": ["Deployment"]}});
    team.team_gate("no-second", no_second);
    team.kubectl("set image deployment/cart app=cart:by-hand")
        .ok();
    team.await_reason("HeldByGate", "no-second");
    assert_eq!(team.image(), "cart:by-hand");
}

#[test]
fn a_denial_in_the_middle_of_an_apply_is_a_hold() {
    let team = Team::shared(&[]);
    // No dry run reaches admission before the Namespace exists, and only admission sees the
    // kubeconfig's user.
    let name = unique("new");
    let namespace = fixtures::namespace(&name, &team.environment);
    let only_deployers = json!({"expression": "release.user.endsWith(':tidegate-deployer')"});
    let gate = team.org_gate("deployers", only_deployers);
    let objects = yaml(&[namespace, cart("1")]);
    team.repository.commit(&[("app/all.yaml", &objects)]);
    start_remote(&team, &name);
    let status = team.await_reason("HeldByGate", &gate);
    assert_eq!(status["operationState"]["phase"], "Held");
    assert_ne!(team.find(&format!("namespace/{name}")), Value::Null);
    let events = team.list("events --field-selector=reason=SyncFailed");
    assert_eq!(events, Vec::<Value>::new());

    team.lift(&gate);
    team.await_running("");
    assert_eq!(state(&team.within(&name))[0], "cart:1");
}

#[test]
fn no_gate_holds_an_app_in_an_exempt_namespace() {
    let sandbox = support::private(&[]);
    let team = Team::on(&sandbox, &[cart("1"), config("settings", "1")]);
    let exempt = team.within("kube-public");
    let label = format!("tidegate.io/environment={}", team.environment);
    (team.kubectl(&format!("label namespace kube-public {label}"))).ok();
    let account = format!("--serviceaccount={}:tidegate-deployer", team.namespace);
    (exempt.kubectl(&format!(
        "create rolebinding app --clusterrole=edit {account}"
    )))
    .ok();
    let freeze = team.freeze();

    team.start(json!({"destination": {"namespace": "kube-public"}}));
    team.await_running("");
    team.await_running(&team.push(&[cart("2"), config("extra", "1")]));
    assert_eq!(state(&exempt), json!(["cart:2", null, "1"]));

    // One object outside it puts the whole set before the gates.
    let outside = config("outside", "1").with("/metadata/namespace", team.namespace.as_str());
    team.push(&[cart("3"), outside]);
    team.await_reason("HeldByGate", &freeze);
    assert_eq!(state(&exempt), json!(["cart:2", null, "1"]));
}

#[test]
fn what_was_reverted_in_part_is_no_rollback_target() {
    let set = |tag, setting| [cart(tag), config("settings", setting)];
    let team = Team::shared(&set("1", "1"));
    let far = team.sandbox.tenant("far");
    start_remote(&team, &far.namespace);
    team.await_running("");
    team.await_running(&team.push(&set("2", "2")));
    let status = team.await_running(&team.push(&set("2", "1")));
    assert_eq!(status["healthyRevisions"].as_array().unwrap().len(), 2);
    let freeze = far.freeze();
    team.push(&set("2", "2"));
    team.await_reason("HeldByGate", &freeze);
    assert_eq!(state(&far), json!(["cart:2", "1", null]));
}

#[test]
fn an_unsigned_image_is_held_until_it_is_signed_and_then_pinned() {
    let ci = crate::images::Ci::start();
    let digest = ci.push("1");
    let team = Team::shared(&[fixtures::deployment("cart", &ci.image("1"))]);
    ci.guard(&team);
    team.start(json!({"syncPolicy": {"selfHeal": true}}));
    team.await_reason("HeldByGate", "has no signature");
    ci.sign(&digest);
    support::until("a fresh look at the registry", || {
        !team.refresh().is_null() && !team.image().is_null()
    });
    team.await_running("");
    let pinned = format!("{}@{digest}", ci.image("1"));
    assert_eq!(
        team.list("pods")[0]["spec"]["containers"][0]["image"],
        pinned
    );
    // The pin is no drift.
    assert_eq!(team.refresh()["syncStatus"], "Synced");
    assert_eq!(team.read("deployments/cart")["metadata"]["generation"], 1);
}
