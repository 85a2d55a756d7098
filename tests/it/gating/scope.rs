//! What a team can and cannot do to the gates that bind it.

use serde_json::json;

use crate::support::fixtures::{With, deployment, gate};
use crate::support::{POLICY_NAMESPACE, Sandbox, eventually, shared, unique};

#[test]
fn a_team_gate_binds_only_its_namespace_and_an_org_gate_only_its_environment() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let neighbour = sandbox.tenant_in("bank", &shop.environment);
    let elsewhere = sandbox.tenant("dev");
    let cart = deployment("cart", "cart:1");

    shop.team_gate("offsite", json!({"expression": "false"}));
    shop.dry_run(&cart).denied(&["offsite (team)"]);
    neighbour.dry_run(&cart).ok();

    let freeze = shop.freeze();
    neighbour
        .dry_run(&cart)
        .denied(&[&freeze])
        .never_says("offsite");
    elsewhere.dry_run(&cart).ok();
}

#[test]
fn a_team_can_neither_claim_org_scope_nor_shadow_an_org_gate() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let freeze = shop.freeze();
    let open = gate(&freeze, &shop.environment, json!({"expression": "true"}));

    shop.apply(&open.clone().labelled("kardinal.io/scope", "org"))
        .denied(&["org", POLICY_NAMESPACE]);
    shop.apply(&open).ok();
    shop.kubectl(&format!("label policygate/{freeze} kardinal.io/scope=org"))
        .denied(&[POLICY_NAMESPACE]);
    sandbox.settle();
    shop.apply(&deployment("cart", "cart:1"))
        .denied(&[&format!("{freeze} (org)")]);
}

/// Lets a user do `verbs` to one Namespace.
fn grant(sandbox: &Sandbox, user: &str, verbs: &[&str], namespace: &str) {
    let name = unique("namespace-owner");
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": name},
        "rules": [{"apiGroups": [""], "resources": ["namespaces"], "resourceNames": [namespace], "verbs": verbs}],
    });
    sandbox.apply(&role).ok();
    sandbox
        .kubectl(&format!(
            "create clusterrolebinding {name} --clusterrole={name} --user={user}"
        ))
        .ok();
}

#[test]
fn changing_a_namespaces_environment_takes_the_verb_assign() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let (namespace, name) = (&shop.namespace, unique("owner"));
    let owner = sandbox.as_user(&name);
    let change = |verb: &str, key: &str| {
        owner.kubectl(&format!("{verb} namespace {namespace} --overwrite {key}"))
    };
    let freeze = shop.freeze();
    grant(sandbox, &name, &["get", "patch"], namespace);
    let _granted = eventually("the grant", || {
        change("label", "team=shop").check(|it| it.succeeded())
    });

    change("label", "tidegate.io/environment=dev").denied(&["assign"]);
    change("label", "tidegate.io/environment-").denied(&["assign"]);
    change("annotate", "tidegate.io/upstream=dev").denied(&["assign"]);
    let cart = deployment("cart", "cart:1");
    shop.dry_run(&cart).denied(&[&freeze]);

    grant(sandbox, &name, &["assign"], namespace);
    let relabel = format!("tidegate.io/environment={}", unique("env"));
    let _granted = eventually("the grant", || {
        change("label", &relabel).check(|it| it.succeeded())
    });
    shop.await_allowed(&cart);
}

#[test]
fn an_unlabelled_namespace_is_its_own_environment_from_its_first_moment() {
    let sandbox = shared();
    let name = unique("plain");
    let holder = sandbox.tenant_in("holder", &name);
    let freeze = holder.freeze();

    sandbox
        .post("/api/v1/namespaces", &json!({"metadata": {"name": name}}))
        .unwrap();
    let path = format!("/apis/apps/v1/namespaces/{name}/deployments");
    let denial = sandbox
        .post(&path, &deployment("cart", "cart:1"))
        .unwrap_err();
    assert!(denial.contains(&freeze), "{denial}");
}
