//! The objects that make up an install.
//!
//! This is their one source. `config/`, `certs/` and the chart's data files are written
//! from it, and a test holds the chart's templates to the same output.

pub mod base;
mod broken_gate;
pub mod certificates;
pub mod doctor;
mod live;
mod pods;
mod rbac;
pub mod sandbox;
pub mod uninstall;
mod values;
mod webhooks;

use serde_json::{Value, json};

use tidegate_module::Modules;
pub use tidegate_module::install::NAME;
use tidegate_module::install::{NAME_LABEL, cluster_object};
pub use values::*;

/// The name of the webhook's Deployment, Service and ServiceAccount.
pub const WEBHOOK: &str = "tidegate-webhook";
/// The name of the controller's Deployment, ServiceAccount and Lease.
pub const CONTROLLER: &str = "tidegate-controller";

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
    let body = json!({"metadata": {"labels": labels}});
    cluster_object("v1", "Namespace", &values.namespace, body)
}

impl Values {
    /// As [`cluster_object`], in our namespace.
    fn object(&self, api_version: &str, kind: &str, name: &str, body: Value) -> Value {
        let mut object = cluster_object(api_version, kind, name, body);
        object["metadata"]["namespace"] = self.namespace.as_str().into();
        object
    }
}
