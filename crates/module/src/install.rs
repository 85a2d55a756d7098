//! What a module adds to an install.
//!
//! It is plain data that no value changes, so the chart reads it from a generated file.

use kube::CustomResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

/// The name of both webhook configurations, and the value of [`NAME_LABEL`].
pub const NAME: &str = "tidegate";
pub const NAME_LABEL: &str = "app.kubernetes.io/name";

pub const READ: &[&str] = &["get", "list", "watch"];
pub const WRITE: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resources {
    /// The module's name.
    pub name: &'static str,
    pub crds: Vec<Value>,
    /// Cluster-wide rules of the evaluator's ServiceAccount.
    pub evaluator_rules: Vec<Value>,
    /// Cluster-wide rules of the controller's ServiceAccount.
    pub controller_rules: Vec<Value>,
    /// ClusterRoles for people.
    pub roles: Vec<Value>,
    pub validators: Vec<Hook>,
    pub mutators: Vec<Hook>,
}

/// A Deployment that runs `tidegate agent --local` in the install's namespace.
pub struct LocalAgent {
    /// The name of the Deployment and of its ServiceAccount.
    pub name: &'static str,
    /// The ServiceAccount and its bindings, given the install's namespace.
    pub rbac: fn(&str) -> Vec<Value>,
}

/// One entry of a webhook configuration. Mutators fail open, and validators closed unless they say.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub name: &'static str,
    pub path: &'static str,
    pub rules: Vec<Value>,
    pub match_conditions: Vec<Value>,
    pub skips_exempt_users: bool,
    pub skips_exempt_namespaces: bool,
    pub takes_extra_kinds: bool,
    pub fails_open: bool,
    /// Whether it is called only for a Namespace whose name the install reserves.
    pub takes_reserved_names: bool,
}

pub fn crd<K: CustomResourceExt>() -> Value {
    let mut crd = tidegate_api::crd::of::<K>();
    crd["metadata"]["labels"][NAME_LABEL] = NAME.into();
    // Deleting a CRD deletes every object of its kind, so no tool may do it in passing.
    crd["metadata"]["annotations"] = never_pruned();
    // The API server drops empty lists, and a GitOps tool would then see drift.
    if let Some(names) = crd["spec"]["names"].as_object_mut() {
        names.retain(|_, value| *value != json!([]));
    }
    drop_null_choices(&mut crd);
    crd
}

/// The annotations that keep Helm, Argo CD and Flux from deleting an object.
pub fn never_pruned() -> Value {
    json!({
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    })
}

/// kubectl's own validation refuses a null among the choices of an optional enum. Without
/// it, the API server takes a null in such a field as absence, which is what we mean.
fn drop_null_choices(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(drop_null_choices),
        Value::Object(fields) => {
            if let Some(Value::Array(choices)) = fields.get_mut("enum") {
                choices.retain(|choice| !choice.is_null());
                fields.remove("nullable");
            }
            fields.values_mut().for_each(drop_null_choices);
        }
        _ => {}
    }
}

/// An RBAC rule.
pub fn allow(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// A webhook rule for the creation and update of `resources`.
pub fn writes(group: &str, resources: &[&str]) -> Value {
    json!({
        "apiGroups": [group],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": resources,
        "scope": "*",
    })
}

/// A webhook rule for the creation of `resources`.
pub fn creates(group: &str, resources: &[&str]) -> Value {
    let mut rule = writes(group, resources);
    rule["operations"] = json!(["CREATE"]);
    rule
}

/// A webhook is called only when all its conditions are true.
pub fn condition(name: &str, expression: &str) -> Value {
    json!({"name": name, "expression": expression})
}

/// A ClusterRole whose rules are added to the built-in roles named in `aggregate_to`.
pub fn role(name: &str, aggregate_to: &[&str], rules: &[Value]) -> Value {
    let mut role = cluster_role(name, rules);
    for built_in in aggregate_to {
        let label = format!("rbac.authorization.k8s.io/aggregate-to-{built_in}");
        role["metadata"]["labels"][label] = "true".into();
    }
    role
}

pub fn cluster_role(name: &str, rules: &[Value]) -> Value {
    cluster_object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        name,
        json!({"rules": rules}),
    )
}

/// An object with our label. `body` holds its other fields, and may add to its metadata.
pub fn cluster_object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"]["name"] = name.into();
    body["metadata"]["labels"][NAME_LABEL] = NAME.into();
    body
}
