//! Nobody gets through Tidegate what their own rights would not give them.

mod deliveries;
mod roles;
mod writes;

use serde_json::{Value, json};

use crate::support::fixtures::object;
use crate::support::{Kubectl, Tenant, until};

/// No server is behind it, and the objects that hold it are mostly dry runs.
const URL: &str = "https://elsewhere.invalid";
const FLEET: &str = "fleet.cattle.io/v1alpha1";

fn metric_check(name: &str) -> Value {
    let spec = json!({"prometheusURL": "http://127.0.0.1:1", "query": "up", "threshold": {"value": 1, "operator": "lt"},
        "secretRef": {"name": "payments"}});
    object("kardinal.io/v1alpha1", "MetricCheck", name, spec)
}

/// Gives `user` a Role with one rule, where `flags` are those of `kubectl create role`, and waits
/// until `kubectl auth can-i` says yes to `question`.
#[track_caller]
fn grant(tenant: &Tenant, user: &str, flags: &str, question: &str) -> Kubectl {
    let name = crate::support::unique("grant");
    tenant.kubectl(&format!("create role {name} {flags}")).ok();
    let bind = format!("create rolebinding {name} --role={name} --user={user}");
    tenant.kubectl(&bind).ok();
    let holder = tenant.as_user(user);
    until(question, || {
        (holder.kubectl(&format!("auth can-i {question}"))).succeeded()
    });
    holder
}
