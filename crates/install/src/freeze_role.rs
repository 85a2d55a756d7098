//! The right to freeze and to lift a freeze, and to change no other gate.
//!
//! RBAC cannot tell a freeze from other gates, so a ValidatingAdmissionPolicy does. The API server
//! enforces that itself, which keeps deletions working while Tidegate is down.

use serde_json::{Value, json};

use tidegate_api::{kardinal, keys};
use tidegate_module::install::{allow, cluster_object, condition, role};
use tidegate_runtime::facts::FREEZE_LABEL;

const NAME: &str = "tidegate-freeze";
const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const KINDS: [&str; 2] = ["changewindows", "policygates"];
/// Marks the role's holders, so that the policy binds nobody else.
const VERB: &str = "freeze";

/// The policy, its binding and then the role, which may also do what `read_settings` allows.
pub(crate) fn objects(read_settings: Vec<Value>) -> [Value; 3] {
    let mut rules = vec![
        allow(
            kardinal::GROUP,
            &KINDS,
            &["get", "list", "create", "delete", VERB],
        ),
        allow("", &["namespaces"], &["list"]),
    ];
    rules.extend(read_settings);
    let binding = json!({"spec": {"policyName": NAME, "validationActions": ["Deny"]}});
    [
        cluster_object(API_VERSION, "ValidatingAdmissionPolicy", NAME, policy()),
        cluster_object(
            API_VERSION,
            "ValidatingAdmissionPolicyBinding",
            NAME,
            binding,
        ),
        role(NAME, &[], &rules),
    ]
}

fn policy() -> Value {
    let may = |verb: &str| format!("authorizer.requestResource.check('{verb}').allowed()");
    let only_freezes = format!("{} && !{}", may(VERB), may("update"));
    let is_labelled = format!(
        "(object == null ? oldObject : object).metadata.?labels[?'{FREEZE_LABEL}'].hasValue()"
    );
    let is_plain = "object == null || !has(object.metadata.finalizers)";
    let is_blackout = "object == null || request.kind.kind != 'ChangeWindow' \
        || object.spec.type == 'blackout'";
    let scope = keys::SCOPE;
    let is_freeze_gate = format!(
        "object == null || request.kind.kind != 'PolicyGate' \
         || object.spec.expression == \"!changewindow.isBlocked('\" + object.metadata.name + \"')\" \
         && object.spec.all(field, field in ['expression', 'message', 'mode', 'overridable', 'rollbacks', 'namespaceSelector', 'apps']) \
         && object.spec.rollbacks == 'allow' \
         && object.metadata.labels.all(key, key in ['{FREEZE_LABEL}', '{scope}']) \
         && object.metadata.labels[?'{scope}'].orValue('') == 'org'"
    );
    let validations = [is_labelled.as_str(), is_plain, is_blackout, &is_freeze_gate].map(|expression| {
        json!({
            "expression": expression,
            "reason": "Forbidden",
            "message": format!("the role {NAME} may only create and delete what tidegate freeze writes"),
        })
    });
    json!({"spec": {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": [{
                "apiGroups": [kardinal::GROUP],
                "apiVersions": ["*"],
                "operations": ["CREATE", "DELETE"],
                "resources": KINDS,
                "scope": "*",
            }],
        },
        "matchConditions": [condition("may-only-freeze", &only_freezes)],
        "validations": validations,
    }})
}
