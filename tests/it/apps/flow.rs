//! An App's life, its operations, and what holds it back.

use serde_json::{Value, json};

use super::team::{Team, cart, config, secret, yaml};
use crate::support::fixtures::With;
use crate::support::{eventually_eq, until};

fn operation(kind: &str, id: &str) -> Value {
    json!({"kind": kind, "id": id, "initiatedAt": "2027-01-01T00:00:00Z"})
}

#[test]
fn an_app_syncs_follows_a_push_prunes_heals_and_rolls_back() {
    let team = Team::shared(&[cart("1"), config("old", "1")]);
    team.start(json!({"syncPolicy": {"selfHeal": true}}));
    let status = team.await_running("");
    let first = status["revision"].as_str().unwrap();
    assert_eq!(first, team.repository.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!(
        [&status["syncStatus"], &status["healthStatus"]],
        ["Synced", "Healthy"]
    );
    assert_eq!(status["operationState"]["phase"], "Succeeded");
    assert_eq!(status["resources"][1]["kind"], "Deployment");
    let stamps = &team.read("deployments/cart")["metadata"]["annotations"];
    assert!(
        stamps["tidegate.io/deployed-by"]
            .as_str()
            .unwrap()
            .ends_with(":tidegate-deployer")
    );

    let second = team.push(&[cart("2"), config("new", "1")]);
    assert_eq!(
        team.await_running(&second)["previousRevisions"],
        json!([first])
    );
    assert_eq!(
        [team.image(), team.value("old")],
        [json!("cart:2"), Value::Null]
    );

    // Nothing tells the App of these but its watches.
    team.kubectl("set image deployment/cart app=cart:by-hand")
        .ok();
    eventually_eq("the image to be put back", "cart:2", || team.image());
    team.kubectl("delete configmap new").ok();
    eventually_eq("the ConfigMap to be put back", "1", || team.value("new"));
    assert_eq!(
        team.await_running(&second)["operationState"]["triggeredBy"],
        "self-heal"
    );

    team.run("rollback", "0000000")
        .exits(1)
        .prints(&["Failed", "no commit 0000000"]);
    team.run("rollback", "").ok().prints(&["Succeeded", first]);
    team.await_reason("RolledBack", first);
    assert_eq!([team.image(), team.value("old")], ["cart:1", "1"]);
    assert_eq!(team.value("new"), Value::Null);

    let unrelated = team.push_files(&[("README", "no object changes")]);
    assert_eq!(
        team.await_reason("RolledBack", first)["observedRevision"],
        unrelated
    );
    assert_eq!(team.image(), "cart:1");
    team.await_running(&team.push(&[cart("3")]));
    assert_eq!(team.image(), "cart:3");
}

#[test]
fn approval_covers_only_the_content_approved() {
    let limited = cart("1").with("/spec/revisionHistoryLimit", 3);
    let team = Team::shared(&[limited, secret("db", "password", "first-value")]);
    team.start(json!({"syncPolicy": {"requiresApproval": true}}));
    let held = |revision: &str| {
        let status = team.await_reason("AwaitingApproval", "");
        assert!(
            status["observedRevision"]
                .as_str()
                .unwrap()
                .contains(revision)
        );
        assert_eq!(
            [&status["syncStatus"], &status["operationState"]["phase"]],
            ["OutOfSync", "Held"]
        );
        status["objectHash"].as_str().unwrap().to_owned()
    };
    let hash = held("");
    team.run("sync", "").exits(1).prints(&["Held", &hash]);
    assert_eq!(team.image(), Value::Null);
    team.run("approve", "").exits(2).says(&["name the hash"]);
    team.run("approve", &hash).ok();
    team.await_running("");

    let reviewed = held(&team.push(&[cart("2"), secret("db", "password", "second-value")]));
    let diff = team.run("diff", "");
    diff.exits(1).prints(&[
        &format!("approve cart {reviewed}"),
        "- spec.template.spec.containers[app].image: \"cart:1\"",
        "+ spec.template.spec.containers[app].image: \"cart:2\"",
        "- spec.revisionHistoryLimit: 3",
        "+ data.password: (hidden)",
    ]);
    let status = team.status().to_string();
    assert!(
        !status.contains("-value") && !status.contains("c2Vjb25k"),
        "{status}"
    );

    // A push gets in between the review and the approval.
    let sneaked = yaml(&[cart("3")]);
    let third = team.repository.commit(&[("app/all.yaml", &sneaked)]);
    let late = operation("Approve", "late").with("/objectHash", reviewed.as_str());
    team.change(json!({"operation": late}));
    team.await_status("the refusal", |it| {
        it["lastRequest"]["reason"] == "Outdated"
    });
    team.run("approve", &reviewed)
        .exits(1)
        .says(&["other content awaits approval"]);
    assert_eq!(team.image(), "cart:1");

    // An approval that a gate holds does not pass to what is pushed meanwhile.
    let freeze = team.freeze();
    team.run("approve", &held(&third))
        .exits(1)
        .prints(&["Held", &freeze]);
    let fourth = team.push(&[cart("4")]);
    team.lift(&freeze);
    assert_eq!(team.refresh()["lastRequest"]["reason"], "Outdated");
    assert_eq!(team.image(), "cart:1");
    team.run("approve", &held(&fourth)).ok();
    assert_eq!(team.image(), "cart:4");
    team.run("diff", "--refresh").ok().prints(&["Synced"]);
}

#[test]
fn under_a_freeze_an_app_changes_nothing_and_then_catches_up() {
    let before = [cart("1"), config("settings", "1"), config("old", "1")];
    let team = Team::shared(&before);
    team.start(json!({"syncPolicy": {"selfHeal": true}}));
    team.await_running("");
    let state = || {
        json!([
            team.image(),
            team.value("settings"),
            team.value("old"),
            team.value("new")
        ])
    };
    let freeze = team.freeze();
    let only_settings = [cart("1"), config("settings", "2"), config("old", "1")];
    let everything = [cart("2"), config("settings", "2"), config("new", "1")];
    let mut commit = String::new();
    for objects in [&only_settings[..], &before[..2], &everything] {
        commit = team.push(objects);
        let status = team.await_reason("HeldByGate", &format!("{freeze}: Deploys are frozen"));
        assert_eq!(status["observedRevision"], commit);
        assert_eq!(
            [&status["syncStatus"], &status["healthStatus"]],
            ["OutOfSync", "Healthy"]
        );
        assert_eq!(state(), json!(["cart:1", "1", "1", null]));
    }
    // Admission refuses the dry run, and the server's defaults must not look like removals.
    let shown = team.run("diff", "");
    let lines = shown.stdout.lines().filter(|it| it.contains(" spec."));
    let image = "spec.template.spec.containers[app].image";
    assert_eq!(
        Vec::from_iter(lines),
        [
            format!("- {image}: \"cart:1\""),
            format!("+ {image}: \"cart:2\"")
        ]
    );
    team.lift(&freeze);
    team.await_running(&commit);
    assert_eq!(state(), json!(["cart:2", "2", null, "1"]));

    team.change(json!({"freeze": true}));
    team.kubectl("delete configmap new").ok();
    let commit = team.push(&[cart("3"), config("new", "2")]);
    team.await_reason("Frozen", "spec.freeze");
    team.run("sync", "")
        .exits(1)
        .prints(&["Skipped", "spec.freeze"]);
    assert_eq!(state(), json!(["cart:2", "2", null, null]));
    team.change(json!({"freeze": false}));
    team.await_running(&commit);
    assert_eq!(state(), json!(["cart:3", null, null, "2"]));
}

#[test]
fn without_automation_only_operations_write_and_each_runs_once() {
    let team = Team::shared(&[cart("1"), config("old", "1")]);
    team.start(json!({"syncPolicy": null}));
    assert_eq!(
        team.await_reason("OutOfSync", "to be created")["healthStatus"],
        "Missing"
    );
    team.run("sync", "--dry-run")
        .ok()
        .prints(&["would create ConfigMap", "create Deployment"]);
    assert_eq!(team.image(), Value::Null);

    let freeze = team.freeze();
    team.run("sync", "--dry-run")
        .exits(1)
        .prints(&["Held", &freeze]);
    team.run("sync", "")
        .exits(1)
        .prints(&["Held", "goes on by itself"]);
    team.lift(&freeze);
    team.await_running("");
    team.run("sync", "")
        .ok()
        .prints(&["Skipped", "nothing to change"]);

    let stamp = || {
        let template = &team.read("deployments/cart")["spec"]["template"];
        template["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].clone()
    };
    team.change(json!({"operation": operation("Restart", "once")}));
    team.await_status("the restart", |it| {
        it["operationState"]["reason"] == "Restarted"
    });
    let first = stamp();
    team.run("restart", "")
        .ok()
        .prints(&["restarted Deployment"]);
    let second = stamp();
    assert!(first.is_string() && second != first, "{first} {second}");
    team.change(json!({"operation": operation("Restart", "once")}));
    team.await_running("");
    assert_eq!(stamp(), second);

    // Without `prune` the ConfigMap stays, and without `selfHeal` so does the drift.
    team.push(&[cart("2")]);
    assert_eq!(team.image(), "cart:1");
    team.run("sync", "").ok();
    team.await_reason("OutOfSync", "left the source");
    assert_eq!(
        [team.image(), team.value("old"), stamp()],
        [json!("cart:2"), json!("1"), second]
    );
    team.change(json!({"syncPolicy": {"automated": true}}));
    team.kubectl("set image deployment/cart app=cart:by-hand")
        .ok();
    team.await_reason("OutOfSync", "changed in the cluster");
    team.run("diff", "--refresh")
        .exits(1)
        .prints(&["cart:by-hand", "cart:2"]);
    assert_eq!(team.image(), "cart:by-hand");

    // An undo brings the older marks back too, and is drift like any other.
    team.kubectl("rollout undo deployment/cart --to-revision=1")
        .ok();
    team.refresh();
    team.await_reason("OutOfSync", "changed in the cluster");
    assert_eq!(team.image(), "cart:1");
}

#[test]
fn a_rollback_outlasts_a_change_of_the_spec() {
    let release = |tag| [cart(tag), config("size", "${SIZE}")];
    let team = Team::shared(&release("1"));
    let size = |value: &str| json!({"source": {"git": {"substitution": {"SIZE": value}}}});
    team.start(size("small"));
    team.await_running("");
    team.await_running(&team.push(&release("2")));
    team.run("rollback", "").ok();
    team.change(size("large"));
    team.push_files(&[("README", "no object changes")]);
    team.await_reason("RolledBack", "");
    assert_eq!([team.image(), team.value("size")], ["cart:1", "large"]);
}

#[test]
fn an_object_that_may_no_longer_be_read_does_not_stop_an_app() {
    let team = Team::shared(&[config("settings", "1")]);
    let other = team.sandbox.tenant("other");
    let deployer = format!("system:serviceaccount:{}:tidegate-deployer", team.namespace);
    let as_deployer = other.user(&deployer, "edit");
    team.start(json!({"destination": {"namespace": other.namespace}}));
    team.await_running("");
    other.kubectl("delete rolebindings --all").ok();
    until("the right to go", || {
        as_deployer
            .kubectl("auth can-i get configmaps")
            .stdout
            .starts_with("no")
    });
    team.change(json!({"destination": {"namespace": team.namespace}}));
    let status = team.await_running("");
    assert_eq!(team.value("settings"), "1");
    assert_eq!(
        status["resources"][1]["message"],
        "left the source, and is not pruned"
    );
}

#[test]
fn moving_an_app_prunes_its_old_namespace_and_deleting_it_leaves_its_objects() {
    let team = Team::shared(&[config("settings", "1")]);
    team.start(json!({}));
    team.await_running("");
    let other = team.sandbox.tenant("other");
    other.user(
        &format!("system:serviceaccount:{}:tidegate-deployer", team.namespace),
        "edit",
    );
    team.change(json!({"destination": {"namespace": other.namespace}}));
    team.await_running("");
    assert_eq!(team.value("settings"), Value::Null);

    assert_eq!(
        team.read("apps/cart")["metadata"]["finalizers"],
        Value::Null
    );
    team.kubectl("delete apps.cd.wardn.space cart").ok();
    let left = other.get("configmap/settings");
    assert_eq!(left["metadata"]["ownerReferences"], Value::Null);
    team.start(json!({"destination": {"namespace": other.namespace}}));
    team.await_running("");
    assert_eq!(other.get("configmap/settings"), left);
}
