//! The whole of an install.

use serde_json::{Value, json};

use crate::values::Values;
use crate::{base, certificates, pods, rbac, webhooks};
use tidegate_module::Modules;
use tidegate_module::install::{cluster_object, never_pruned};

/// Everything to install, in the order in which to apply it.
///
/// The webhook configurations come last, so that nothing is refused on the way.
pub fn manifests(values: &Values, modules: Modules) -> Vec<Value> {
    let enabled = tidegate_module::select(modules, &values.modules);
    let mut resources = vec![base::resources()];
    resources.extend(enabled.iter().map(|module| module.resources()));
    let mut objects = vec![namespace(values)];
    objects.extend(resources.iter().flat_map(|module| module.crds.clone()));
    objects.extend(rbac::objects(values, &resources));
    for agent in values.local_agents(modules) {
        objects.extend((agent.rbac)(&values.namespace));
    }
    objects.extend(certificates::objects(values));
    objects.extend(pods::objects(values, modules));
    objects.extend(webhooks::objects(values, &resources));
    objects
}

fn namespace(values: &Values) -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    // It may be a policy namespace too, and it holds the Secrets that users gave the install.
    let body = json!({"metadata": {"labels": labels, "annotations": never_pruned()}});
    cluster_object("v1", "Namespace", &values.namespace, body)
}
