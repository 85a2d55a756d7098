//! What gates see of an update: the old side, rollbacks, removals and the author.

use serde_json::{Value, json};

use super::agent_rig::{config_map, files as files_of};
use super::estate::{Estate, files, fleet};
use crate::approvals;
use crate::record::await_entries;
use crate::support::fixtures::{With, deployment};
use crate::support::{self, Sandbox, gitea};

pub const NO_DOWNGRADE: &str =
    "previousBundle.version == '' || int(release.version) >= int(previousBundle.version)";

/// One cluster, `prod`, in the tenant's environment.
fn prod(sandbox: &Sandbox) -> Estate<'_> {
    let estate = Estate::new(sandbox);
    // It has no label, so the environment is its namespace's.
    estate.add(&["prod"], json!({}));
    estate
}

fn web_and_settings(version: &str, setting: &str) -> Value {
    let objects = [
        deployment("web", &format!("web:{version}")),
        config_map("settings", setting),
    ];
    json!({"resources": files_of(&objects)})
}

#[track_caller]
fn assert_released(estate: &Estate, spec: Value) {
    estate.change(spec);
    assert_eq!(
        estate.released(),
        "prod",
        "{}",
        estate.read("bundles/web")["status"]
    );
}

#[track_caller]
fn assert_held(estate: &Estate, spec: Value, message: &str) {
    estate.change(spec);
    let status = &estate.read("bundles/web")["status"];
    assert!(
        status["held"][0]["message"].to_string().contains(message),
        "{status}"
    );
    assert_eq!(estate.released(), "");
}

#[test]
fn an_update_is_compared_with_what_the_cluster_was_last_given() {
    let sandbox = support::shared();
    let estate = prod(sandbox);
    estate.start(web_and_settings("5", "a"));
    estate.await_released("prod");
    estate.gate(
        "no-downgrade",
        json!({"expression": NO_DOWNGRADE, "message": "Do not downgrade"}),
    );
    assert_held(&estate, web_and_settings("4", "a"), "Do not downgrade");
    assert_released(&estate, web_and_settings("6", "a"));

    let rule = json!({"match": {"kinds": ["Deployment"]}, "message": "Use the registry",
        "expression": "release.images.all(image, image.startsWith('registry.example/'))"});
    estate.gate("registry", rule);
    assert_released(&estate, web_and_settings("6", "b"));
    assert_held(&estate, web_and_settings("7", "b"), "Use the registry");
    let exempt = deployment("web", "web:7").with("/metadata/namespace", "kube-system");
    assert_released(&estate, json!({"resources": files_of(&[exempt])}));
}

#[test]
fn without_the_old_side_an_update_is_no_first_release() {
    let sandbox = support::shared();
    let estate = prod(sandbox);
    // No other Bundle has these files, and so this Content.
    estate.start(web_and_settings("5", &estate.tenant.namespace));
    estate.await_released("prod");
    let first = estate.content();
    estate.gate("no-downgrade", json!({"expression": NO_DOWNGRADE}));
    estate.change(json!({"paused": true, "resources": files("4")}));
    estate
        .tenant
        .kubectl(&format!("delete contents.fleet.cattle.io {first}"))
        .ok();
    assert_held(
        &estate,
        json!({"paused": false}),
        &format!("the Content {first} is gone"),
    );
}

#[test]
fn a_freeze_lets_a_cluster_return_to_what_was_ready_there() {
    let sandbox = support::shared();
    let estate = prod(sandbox);
    estate.start(web_and_settings("1", "a"));
    estate.await_released("prod");
    estate.succeed(&["prod"]);
    estate.await_status("bundles/web", "/display/readyClusters", "1/1");
    assert_released(&estate, web_and_settings("2", "a"));
    estate.report(&estate.deployments()["prod"], json!({"ready": false}));
    estate.await_status("bundles/web", "/display/state", "NotReady");
    assert_released(&estate, web_and_settings("3", "b"));

    estate.gate(
        "freeze",
        json!({"expression": "false", "message": "Deploys are frozen"}),
    );
    for (version, setting) in [("4", "b"), ("2", "a"), ("1", "c")] {
        assert_held(
            &estate,
            web_and_settings(version, setting),
            "Deploys are frozen",
        );
    }
    assert_released(&estate, web_and_settings("1", "b"));
    assert_released(&estate, web_and_settings("1", "a"));
    // Its latest run was replaced before it was ready.
    assert_held(&estate, web_and_settings("3", "b"), "Deploys are frozen");

    let of_type = |type_: &str, count| {
        await_entries(&estate.tenant, "", count, |entry| entry["type"] == type_)
    };
    let (denial, release) = (&of_type("denial", 4)[0], &of_type("release", 5)[0]);
    // A return to a known deployment is judged without rendering it.
    for (entry, images, rollback) in [
        (denial, json!(["web:3"]), json!(null)),
        (release, json!([]), json!(true)),
    ] {
        let told = json!([
            entry["kind"],
            entry["user"],
            entry["images"],
            entry["rollback"]
        ]);
        assert_eq!(told, json!(["Bundle", "admin", images, rollback]));
        assert_eq!(entry["gates"], denial["gates"]);
    }
}

#[test]
fn a_removal_reaches_the_gates_that_select_the_removed_objects() {
    let sandbox = support::shared();
    let estate = prod(sandbox);
    let till = deployment("till", "till:1").labelled("team", "payments");
    let web = deployment("web", "web:1");
    estate.start(json!({"resources": files_of(&[web.clone(), till.clone()])}));
    estate.await_released("prod");
    let gate = json!({"selector": {"matchLabels": {"team": "payments"}}, "expression": "false", "message": "Payments are frozen"});
    let gate = estate.gate("payments", gate);
    assert_released(
        &estate,
        json!({"resources": files_of(&[deployment("web", "web:2"), till])}),
    );
    assert_held(
        &estate,
        json!({"resources": files_of(&[web])}),
        "Payments are frozen",
    );

    estate.delete("bundles/web");
    support::until("an Event that names the gate", || {
        let events = estate.tenant.get("events").to_string();
        events.contains(&format!("stays on it for now: held by {gate}"))
    });
    assert_eq!(estate.deployments().len(), 1);
    // A rule judges what is written, so this one cannot keep the deployment there.
    estate.gate(
        "never",
        json!({"match": {"kinds": ["Deployment"]}, "expression": "false"}),
    );
    estate.tenant.lift(&gate);
    support::until("the deployment to go", || estate.deployments().is_empty());
}

#[test]
fn gates_see_the_author_of_a_bundle_or_of_its_git_repo() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let estate = prod(sandbox);
    let gate = json!({"expression": "release.user == 'ada'", "messageExpression": "release.user + ' may not deploy'"});
    estate.gate("only-ada", gate);
    let ada = estate.tenant.user("ada", "cluster-admin");
    estate.start(json!({}));
    estate.await_status("bundles/web", "/held/0/message", "admin may not deploy");
    let update = json!({"spec": {"resources": files("2")}});
    ada.patch("bundles.fleet.cattle.io/web", &update).ok();
    estate.await_status("bundles/web", "/display/state", "WaitApplied");
    assert_eq!(estate.released(), "prod");

    let manifest = deployment("till", "till:1").to_string();
    let repository = gitea.repository("authors", &[("till.yaml", &manifest)]);
    estate.tenant.apply(&repository.secret("git")).ok();
    let spec = json!({"repo": repository.url, "branch": "main", "clientSecretName": "git", "targets": [{"clusterSelector": {}}]});
    estate.create("gitrepos", &fleet("GitRepo", "till", spec));
    estate.await_status("bundles/till", "/held/0/message", "admin may not deploy");
    // A new author counts even if the Bundle stays as it is.
    let bea = estate.tenant.user("bea", "cluster-admin");
    bea.patch("gitrepo/till", &json!({"spec": {"pollingInterval": "1m"}}))
        .ok();
    estate.await_status("bundles/till", "/held/0/message", "bea may not deploy");
    ada.patch(
        "gitrepo/till",
        &json!({"spec": {"targetNamespace": "tills"}}),
    )
    .ok();
    estate.await_status("bundles/till", "/display/state", "WaitApplied");
    let bundle = estate.read("bundles/till");
    assert!(bundle["status"]["held"].is_null(), "{bundle}");
    assert_eq!(bundle["metadata"]["generation"], 2);
}

#[test]
fn an_approval_releases_one_update() {
    let estate = prod(support::shared());
    estate.start(web_and_settings("1", "a"));
    estate.await_released("prod");
    estate.succeed(&["prod"]);
    let ann = approvals::require_approval(&estate.tenant);
    let bundle = "bundles.fleet.cattle.io/web";
    let update = |setting| json!({"spec": web_and_settings("2", setting)});
    estate.tenant.patch(bundle, &update("b")).ok();
    estate.await_status(
        "bundles/web",
        "/held/0/message",
        "tidegate approve bundle/web",
    );
    let hold = estate.read("bundles/web")["status"]["held"].to_string();
    approvals::approve_as_told(&ann, &hold, &[r#""web:1""#, r#""web:2""#, r#""b""#]);
    estate.await_status("bundles/web", "/display/state", "WaitApplied");
    estate.succeed(&["prod"]);
    estate.tenant.patch(bundle, &update("c")).ok();
    estate.await_status("bundles/web", "/held/0/message", "other content");
}

#[test]
fn an_update_that_the_cluster_holds_is_not_the_old_side() {
    let estate = prod(support::shared());
    estate.gate(
        "no-downgrade",
        json!({"expression": NO_DOWNGRADE, "message": "It is older"}),
    );
    estate.start(web_and_settings("1", "a"));
    estate.await_released("prod");
    estate.succeed(&["prod"]);
    let running = estate.deployments()["prod"]["spec"]["deploymentID"].clone();
    assert_released(&estate, web_and_settings("3", "a"));
    let held = json!({"type": "Deployed", "status": "Unknown", "reason": "HeldByGate", "message": "held by team",
        "lastTransitionTime": "2027-01-01T00:00:00Z"});
    estate.report(
        &estate.deployments()["prod"],
        json!({"appliedDeploymentID": running, "conditions": [held]}),
    );
    estate.change(web_and_settings("2", "b"));
    estate.await_released("prod");
}

#[test]
fn admission_beside_the_local_agent_sees_the_bundles_author() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("authored");
    let gate = json!({"expression": "release.user == 'admin'", "messageExpression": "release.user + ' may not deploy'"});
    shop.org_gate("only-admin", gate);
    let spec = json!({"resources": files("1"), "defaultNamespace": shop.namespace, "targets": [{"clusterName": "local"}]});
    let local = sandbox.within("fleet-local");
    local.apply(&fleet("Bundle", &shop.namespace, spec)).ok();
    support::eventually_eq("the release's author", "admin", || {
        shop.find("deployment/web")["metadata"]["annotations"]["tidegate.io/deployed-by"].take()
    });
    local
        .kubectl(&format!(
            "delete bundles.fleet.cattle.io/{}",
            shop.namespace
        ))
        .ok();
}
