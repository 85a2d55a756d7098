//! Gates with `match`, which judge every write of their kinds.

use serde_json::{Value, json};

use crate::support::fixtures::{With, deployment, gate, rule, window, workload};
use crate::support::{eventually_eq, private, shared, unique};

fn no_latest() -> Value {
    json!({
        "match": {},
        "expression": "release.containers.all(c, !c.image.endsWith(':latest'))",
        "message": "Pin the image",
    })
}

#[test]
fn what_broke_a_rule_before_it_existed_can_be_run_but_not_released() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.deploy("cart", "cart:latest");
    let gate = shop.org_gate("pinned", no_latest());

    shop.kubectl("label deployment/cart tier=web").ok();
    shop.apply(&deployment("cart", "cart:latest").with("/spec/replicas", 2))
        .ok();
    shop.await_rollout("deployment/cart");

    shop.kubectl("set env deployment/cart DEBUG=1")
        .denied(&[&gate, "Pin the image"]);
    shop.apply(&deployment("new", "cart:latest"))
        .denied(&[&gate]);
    shop.apply(&deployment("cart", "cart:2")).ok();
}

#[test]
fn an_edit_that_is_no_release_cannot_break_a_rule_that_held() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.apply(&deployment("cart", "cart:1").labelled("owner", "shop"))
        .ok();
    let expression = "has(object.metadata.labels) && 'owner' in object.metadata.labels";
    let gate = shop.org_gate(
        "owned",
        json!({"match": {"kinds": ["Deployment"]}, "expression": expression}),
    );

    shop.kubectl("label deployment/cart owner-")
        .denied(&[&gate]);
    shop.kubectl("label deployment/cart --overwrite owner=bank")
        .ok();
}

#[test]
fn a_debug_container_passes_a_freeze_but_answers_to_rules() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.apply(&workload("Pod", "cart", "cart:1")).ok();
    let freeze = shop.freeze();
    let pinned = shop.org_gate("pinned", no_latest());

    shop.kubectl("debug pod/cart --profile=general --image=shell:latest")
        .denied(&[&pinned])
        .never_says(&freeze);
    shop.kubectl("debug pod/cart --profile=general --image=shell:1")
        .ok();
}

#[test]
fn kinds_and_selectors_narrow_a_rule() {
    let sandbox = shared();
    let (shop, bank) = (sandbox.tenant("shop"), sandbox.tenant("bank"));
    let matches = json!({
        "kinds": ["StatefulSet.apps"],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shop.namespace}},
        "objectSelector": {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["db"]}]},
    });
    let gate = shop.org(rule(
        "no-databases",
        json!({"match": matches, "expression": "false"}),
    ));
    let object = |kind, tier| workload(kind, "store", "store:1").labelled("tier", tier);

    shop.dry_run(&object("StatefulSet", "db")).denied(&[&gate]);
    shop.dry_run(&object("StatefulSet", "web")).ok();
    shop.dry_run(&object("Deployment", "db")).ok();
    bank.dry_run(&object("StatefulSet", "db")).ok();
}

#[test]
fn no_rule_blocks_the_kinds_that_could_undo_it() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let kinds = json!({"kinds": ["PolicyGate", "ChangeWindow", "Deployment"]});
    let lock = shop.org_gate("lock", json!({"match": kinds, "expression": "false"}));
    shop.dry_run(&deployment("cart", "cart:1")).denied(&[&lock]);

    shop.apply(&gate(
        "open",
        &shop.environment,
        json!({"expression": "true"}),
    ))
    .ok();
    let past =
        json!({"type": "blackout", "start": "2020-01-01T00:00:00Z", "end": "2020-01-02T00:00:00Z"});
    shop.apply(&window(&unique("past"), past)).ok();
}

fn no_config_maps() -> Value {
    rule(
        "no-config",
        json!({"match": {"kinds": ["ConfigMap"]}, "expression": "false"}),
    )
}

fn config_map() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}})
}

#[test]
fn a_rule_on_an_unregistered_kind_says_that_it_holds_only_in_deliveries() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.apply(&no_config_maps())
        .warned(&["ConfigMap is not registered", "holds only in deliveries"]);
    sandbox.settle();
    shop.apply(&config_map()).ok();
    eventually_eq("the status", json!(["Deliveries"]), || {
        shop.get("policygate/no-config")["status"]["holdsAt"].take()
    });
}

#[test]
fn a_rule_on_pods_stops_a_deployment_unless_told_not_to() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let spec = json!({"match": {"kinds": ["Pod"]}, "message": "Stay off the host",
        "expression": "!object.spec.?hostNetwork.orValue(false)"});
    shop.team_gate("pods", spec);
    let on_host = deployment("cart", "cart:1").with("/spec/template/spec/hostNetwork", true);
    shop.dry_run(&on_host).denied(&["Stay off the host"]);
    shop.dry_run(&deployment("cart", "cart:1")).ok();

    let bare_only = json!({"spec": {"match": {"templates": false}}});
    shop.patch("policygate/pods", &bare_only).ok();
    shop.await_allowed(&on_host);
    shop.dry_run(&workload("Pod", "cart", "cart:1").with("/spec/hostNetwork", true))
        .denied(&["Stay off the host"]);
}

#[test]
fn install_values_register_kinds_move_org_gates_and_cap_modes() {
    let sandbox = private(&[
        ("TIDEGATE_EXTRA_KINDS", "ConfigMap"),
        ("TIDEGATE_POLICY_NAMESPACES", "guardrails"),
        ("TIDEGATE_DEFAULT_ENVIRONMENT", "prod"),
        ("TIDEGATE_MAX_MODE", "warn"),
    ]);
    let guardrails = sandbox.within("guardrails");
    guardrails
        .apply(&no_config_maps())
        .ok()
        .never_says("ConfigMap");
    guardrails
        .apply(&gate("closed", "prod", json!({"expression": "false"})))
        .ok();
    sandbox.settle();

    sandbox.apply(&config_map()).warned(&["no-config (org)"]);
    sandbox
        .apply(&deployment("cart", "cart:1"))
        .warned(&["Deployment default/cart 1 in prod: closed (org)"]);
}
