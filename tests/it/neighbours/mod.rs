//! Other programs in the cluster. None of them runs here: each test sends what one of them would,
//! under its account.

mod argo_rollouts;
mod cert_manager;
mod gitops;
mod metrics;
mod outage;
mod platforms;
mod proxy;
mod updates;

use serde_json::{Value, json};

use crate::support::fixtures::crd;
use crate::support::{Kubectl, Output, Sandbox, Tenant, eventually, unique, until};

fn account(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// A new ClusterRole with every verb that writes or reads these resources.
fn role(sandbox: &Sandbox, groups: &[&str], resources: &[&str]) -> String {
    let name = unique("neighbour");
    let verbs = ["create", "get", "update", "patch", "delete"];
    let role = json!({
        "metadata": {"name": name},
        "rules": [{"apiGroups": groups, "resources": resources, "verbs": verbs}],
    });
    let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    sandbox.post(roles, &role).unwrap();
    name
}

/// kubectl in `tenant` as a user who holds `role` in the whole cluster.
fn cluster_wide(sandbox: &Sandbox, tenant: &Tenant, user: &str, role: &str) -> Kubectl {
    let binding = unique("neighbour");
    let bind = format!("create clusterrolebinding {binding} --clusterrole={role} --user={user}");
    sandbox.kubectl(&bind).ok();
    let rule = &sandbox.get(&format!("clusterrole/{role}"))["rules"][0];
    let first = |key: &str| rule[key][0].as_str().unwrap();
    until("the binding to take effect", || {
        sandbox.may(user, "", "create", first("resources"), first("apiGroups"))
    });
    tenant.as_user(user)
}

fn install_argo_kinds(sandbox: &Sandbox) {
    for kind in ["Rollout", "Experiment", "AnalysisRun", "AnalysisTemplate"] {
        let definition = crd("argoproj.io", "v1alpha1", kind);
        let list = format!("get {}", definition["metadata"]["name"].as_str().unwrap());
        let _served = eventually(kind, || {
            let _racing = sandbox.apply(&definition);
            sandbox.kubectl(&list).check(Output::succeeded)
        });
    }
}

fn rule(tenant: &Tenant, expression: &str) -> String {
    tenant.org_gate("rule", json!({"expression": expression, "match": {}}))
}

fn only_our_registry(tenant: &Tenant) -> String {
    rule(tenant, "release.images.all(i, i.startsWith('r.test/'))")
}

fn pod_template(name: &str, image: &str) -> Value {
    let containers = json!([{"name": "app", "image": image}]);
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}})
}
