//! What lets a team reach the whole verdict with rights in its own namespace alone.

use serde_json::{Value, json};

use tidegate_api::tidegate::published::{GATE_READER, ORG_READER};
use tidegate_api::{kardinal, tidegate};
use tidegate_module::install::{READ, allow, cluster_object, role};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The controller binds the gates' role in each policy namespace, to the subjects of this binding.
pub(crate) fn roles() -> Vec<Value> {
    let org = [
        allow(kardinal::GROUP, &["changewindows"], READ),
        allow(tidegate::GROUP, &["clusterfacts"], READ),
        crate::record::public_rule(),
    ];
    let gates = [
        allow(kardinal::GROUP, &["policygates"], READ),
        allow(tidegate::GROUP, &["gateexceptions", "imagetrusts"], READ),
    ];
    let copies = [allow(tidegate::GROUP, &["namespacefacts"], READ)];
    let binding = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": ORG_READER},
        "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}],
    });
    let version = format!("{RBAC}/v1");
    vec![
        role("tidegate-facts-view", &["view"], &copies),
        role(GATE_READER, &[], &gates),
        role(ORG_READER, &[], &org),
        cluster_object(&version, "ClusterRoleBinding", ORG_READER, binding),
    ]
}

pub(crate) fn controller_rules() -> [Value; 4] {
    let named = |resource, verbs, name: &str| {
        let mut rule = allow(RBAC, &[resource], verbs);
        rule["resourceNames"] = json!([name]);
        rule
    };
    let keep: &[&str] = &["list", "create", "patch", "delete"];
    [
        allow(tidegate::GROUP, &["clusterfacts"], &["create", "patch"]),
        allow(tidegate::GROUP, &["namespacefacts"], keep),
        named("rolebindings", keep, GATE_READER),
        named("clusterrolebindings", &["get"], ORG_READER),
    ]
}
