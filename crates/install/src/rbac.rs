//! ServiceAccounts and what they and people may do.

use serde_json::{Value, json};

use crate::names::{CONTROLLER, WEBHOOK};
use crate::values::Values;
use tidegate_module::install::{Resources, allow, cluster_object, cluster_role};

const GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

pub(crate) fn objects(values: &Values, modules: &[Resources]) -> Vec<Value> {
    let gather = |list: fn(&Resources) -> &Vec<Value>| -> Vec<Value> {
        modules.iter().flat_map(list).cloned().collect()
    };
    // A Helm release is compared with the live objects, but never with a Secret.
    let extra = (values.extra_kinds.iter())
        .filter(|extra| !extra.group.is_empty() || extra.resource != "secrets")
        .map(|extra| allow(&extra.group, &[&extra.resource], &["get"]));
    let mut evaluator_rules = gather(|module| &module.evaluator_rules);
    evaluator_rules.extend(extra);
    let mut objects = Vec::new();
    for (name, rules) in [
        (WEBHOOK, evaluator_rules),
        (CONTROLLER, gather(|module| &module.controller_rules)),
    ] {
        let binding = binding(values, "ClusterRole", name);
        objects.extend([
            values.object("v1", "ServiceAccount", name, json!({})),
            cluster_role(name, &rules),
            cluster_object(API_VERSION, "ClusterRoleBinding", name, binding),
        ]);
    }

    let leases = |verbs| allow("coordination.k8s.io", &["leases"], verbs);
    let mut own_lease = leases(&["get", "update"]);
    own_lease["resourceNames"] = json!([CONTROLLER]);
    let rules = json!({"rules": [leases(&["create"]), own_lease]});
    objects.extend([
        values.object(API_VERSION, "Role", CONTROLLER, rules),
        values.object(
            API_VERSION,
            "RoleBinding",
            CONTROLLER,
            binding(values, "Role", CONTROLLER),
        ),
    ]);
    objects.extend(gather(|module| &module.roles));
    objects
}

/// Gives the ServiceAccount `name` the role of the same name.
fn binding(values: &Values, role_kind: &str, name: &str) -> Value {
    json!({
        "roleRef": {"apiGroup": GROUP, "kind": role_kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": values.namespace}],
    })
}
