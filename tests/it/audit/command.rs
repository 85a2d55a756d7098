//! `tidegate audit`.

use serde_json::{Value, json};

use super::{no_latest, store};
use crate::support::fixtures::{With, deployment, gate, rule};
use crate::support::{self, Run, unique};

#[test]
fn it_lists_violations_in_each_format() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let namespace = shop.namespace.as_str();
    shop.deploy("cart", "cart:latest");
    store(sandbox, namespace, "till", "till:1");
    let audit = |flags: &str| {
        shop.tidegate(&format!("audit -n {namespace} {flags}"))
            .run()
    };
    assert_eq!(audit("-o json").ok().json(), json!([]));

    shop.apply(&rule("tag", no_latest("warn"))).ok();
    let by_user = json!({"match": {}, "expression": "release.user == 'admin'"});
    shop.apply(&rule("admins", by_user)).ok();
    let row = format!(
        "{namespace}  Deployment/cart  tag (team)  warn  fail    cart:latest is not pinned"
    );
    audit("").ok().prints(&["NAMESPACE", &row]).says(&[
        "1 violation in 1 of 2 workloads",
        "admins is not audited, because it reads release.user",
    ]);

    // `match: {}` takes in Rollouts, which RBAC refuses although they are not installed.
    let viewer = unique("viewer");
    sandbox
        .kubectl(&format!(
            "create clusterrolebinding {viewer} --clusterrole=view --user={viewer}"
        ))
        .ok();
    let kubeconfig = shop.user(&viewer, "view").own_kubeconfig();
    shop.tidegate(&format!("audit -n {namespace} --kubeconfig"))
        .arg(kubeconfig)
        .run()
        .ok()
        .prints(&[&row]);

    shop.patch("policygate/tag", &json!({"spec": {"mode": "enforce"}}))
        .ok();
    shop.await_denied(
        &deployment("new", "cart:latest"),
        &["cart:latest is not pinned"],
    );
    let wanted = json!([{
        "kind": "Deployment", "namespace": namespace, "name": "cart", "environment": shop.environment, "allowed": false,
        "results": [{"gate": "tag", "scope": "team", "mode": "enforce", "result": "fail", "message": "cart:latest is not pinned"}],
    }]);
    assert_eq!(audit("-o json").exits(1).json(), wanted);
    audit("--max-mode audit").ok().prints(&["audit  fail"]);

    let run = &audit("-o sarif").exits(1).json()["runs"][0];
    let (id, name) = (
        format!("{namespace}/tag"),
        format!("Deployment {namespace}/cart"),
    );
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], id);
    let wanted = json!([{
        "ruleId": id, "level": "error",
        "message": {"text": format!("{name}: tag (team): cart:latest is not pinned")},
        "locations": [{"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]}],
    }]);
    assert_eq!(run["results"], wanted);
}

#[test]
fn a_proposed_rule_is_tried_on_the_whole_cluster_and_not_stored() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("audit");
    let twin = sandbox.tenant_in("audit", &shop.environment);
    let other = sandbox.tenant("audit");
    for tenant in [&shop, &twin, &other] {
        store(sandbox, &tenant.namespace, "cart", "cart:latest");
    }
    shop.apply(&rule("stored", no_latest("enforce"))).ok();
    let audit = |flags: &str, proposal: &Value| {
        let mut command = shop.tidegate(&format!("audit -p - {flags}"));
        command.run_with_input(proposal.to_string())
    };
    let proposal = gate("proposed", &shop.environment, no_latest("enforce"));
    let found = audit("-o json", &proposal).exits(1).json();
    let gist = |it: &Value| json!([it["namespace"], it["results"][0]["gate"], it["results"][1]]);
    let wanted = [&shop, &twin].map(|it| json!([it.namespace, "proposed", null]));
    assert_eq!(
        Vec::from_iter(found.as_array().unwrap().iter().map(gist)),
        wanted
    );
    assert!(
        sandbox
            .find("-n platform-policies policygate/proposed")
            .is_null()
    );

    audit(&format!("-n {}", other.namespace), &proposal)
        .ok()
        .says(&[
            "proposed selects no stored workload",
            "no violations in 0 workloads",
        ]);
    audit("-n kube-system", &proposal)
        .ok()
        .says(&["kube-system is exempt"]);
    audit("-n nowhere", &proposal)
        .exits(2)
        .says(&["there is no namespace nowhere"]);
    let broken = proposal.clone().with("/spec/expression", "1 +");
    audit("", &broken)
        .exits(2)
        .says(&["proposed", "line 1, column"]);
    let release_gate = gate("freeze", "prod", json!({"expression": "false"}));
    audit("", &release_gate).exits(2).says(&[
        "freeze is not audited",
        "-p names no rule that can be audited",
    ]);
}
