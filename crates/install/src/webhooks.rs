//! The two webhook configurations.
//!
//! Every exemption is decided by the API server, since it must hold while we are down.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::names::{NAME, WEBHOOK};
use crate::values::Values;
use tidegate_module::install::{Hook, Resources, cluster_object, condition, writes};

/// Follows the list of the starts of exempt namespaces' names.
const STARTS_NAMESPACE: &str =
    ".exists(start, has(request.namespace) && request.namespace.startsWith(start))";

/// The entries of `exemptNamespaces` that end in `*`, if `expression` is the condition for them.
pub fn exempt_prefixes(expression: &str) -> Vec<String> {
    let list = expression.strip_suffix(STARTS_NAMESPACE);
    let list = list.and_then(|list| serde_json::from_str(list.strip_prefix('!')?).ok());
    let starts: Vec<String> = list.unwrap_or_default();
    starts.into_iter().map(|start| start + "*").collect()
}

pub(crate) fn objects(values: &Values, modules: &[Resources]) -> [Value; 2] {
    let mutators = modules.iter().flat_map(|module| &module.mutators).map(|hook| {
        let policy = json!({"failurePolicy": "Ignore", "timeoutSeconds": 5, "reinvocationPolicy": "IfNeeded"});
        entry(values, hook, policy, "None")
    });
    let validators = (modules.iter().flat_map(|module| &module.validators)).map(|hook| {
        let policy = match hook.fails_open {
            true => json!({"failurePolicy": "Ignore", "timeoutSeconds": 5}),
            false => json!({"failurePolicy": "Fail", "timeoutSeconds": 10}),
        };
        // A validator's verdict goes to the record.
        entry(values, hook, policy, "NoneOnDryRun")
    });
    [
        configuration(values, "MutatingWebhookConfiguration", mutators.collect()),
        configuration(
            values,
            "ValidatingWebhookConfiguration",
            validators.collect(),
        ),
    ]
}

fn configuration(values: &Values, kind: &str, webhooks: Vec<Value>) -> Value {
    let mut body = json!({"webhooks": webhooks});
    // AKS would add a selector by which one label on a Namespace switches every gate off.
    body["metadata"]["annotations"]["admissions.enforcer/disabled"] = "true".into();
    if values.certificate.cert_manager {
        let source = format!("{}/{WEBHOOK}", values.namespace);
        body["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] = source.into();
    }
    cluster_object("admissionregistration.k8s.io/v1", kind, NAME, body)
}

fn entry(values: &Values, hook: &Hook, mut entry: Value, side_effects: &str) -> Value {
    entry["sideEffects"] = side_effects.into();
    let mut rules = hook.rules.clone();
    if hook.takes_extra_kinds {
        rules.extend(
            values
                .extra_kinds
                .iter()
                .map(|extra| writes(&extra.group, &[&extra.resource])),
        );
    }
    let mut conditions = hook.match_conditions.clone();
    if hook.skips_exempt_users {
        conditions.insert(0, condition("not-an-exempt-user", &not_exempt(values)));
    }
    if hook.skips_exempt_namespaces {
        let all = values.all_exempt_namespaces();
        let exempt = Vec::from_iter(all.iter().filter(|name| !name.ends_with('*')));
        let starts = Vec::from_iter(all.iter().filter_map(|name| name.strip_suffix('*')));
        // A selector cannot match the start of a name.
        if !starts.is_empty() {
            let expression = format!("!{}{STARTS_NAMESPACE}", json!(starts));
            conditions.push(condition("not-an-exempt-namespace", &expression));
        }
        entry["namespaceSelector"]["matchExpressions"] =
            json!([{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": exempt}]);
    }
    if hook.takes_reserved_names {
        let names = values.reserved_namespaces().join("|").replace('*', ".*");
        let expression = format!("object.metadata.name.matches('^({names})$')");
        conditions.push(condition("a-reserved-name", &expression));
    }
    entry["name"] = hook.name.into();
    entry["admissionReviewVersions"] = json!(["v1"]);
    entry["rules"] = rules.into();
    entry["matchConditions"] = conditions.into();
    entry["clientConfig"]["service"] =
        json!({"namespace": values.namespace, "name": WEBHOOK, "path": hook.path, "port": 443});
    if !values.certificate.cert_manager {
        entry["clientConfig"]["caBundle"] =
            BASE64_STANDARD.encode(&values.certificate.ca_bundle).into();
    }
    entry
}

/// CEL that is true for a user who is not exempt. A JSON list of strings is also a CEL one,
/// so no name can break out of its quotes.
fn not_exempt(values: &Values) -> String {
    let names: Value = values
        .all_exempt_users()
        .filter(|user| !user.ends_with('*'))
        .collect();
    let starts: Value = values
        .all_exempt_users()
        .filter_map(|user| user.strip_suffix('*'))
        .collect();
    format!(
        "!(request.userInfo.username in {names}) \
         && !{starts}.exists(start, request.userInfo.username.startsWith(start))"
    )
}
