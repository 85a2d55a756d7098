//! The rules in each engine's language, and the Deployments that they judge.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::POLICY_NAMESPACE;

const OTHER_KINDS: [&str; 2] = ["StatefulSet", "ReplicaSet"];

#[derive(Deserialize)]
pub struct Rule {
    pub name: String,
    pub cel: String,
    rego: String,
    broken: json_patch::PatchOperation,
}

pub static RULES: LazyLock<Vec<Rule>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("rules.yaml")).unwrap());

/// The rules that a denial names. Each engine's message puts a name in brackets.
pub fn named_in(denial: &str) -> Vec<&'static str> {
    let names = RULES.iter().map(|rule| rule.name.as_str());
    names
        .filter(|name| denial.contains(&format!("[{name}]")))
        .collect()
}

pub fn rego() -> String {
    let head = r#"package system

obj := input.request.object

pod := obj.spec.template.spec

replicas_ok if {
    obj.spec.replicas >= 2
    obj.spec.replicas <= 50
}

main := {
    "apiVersion": "admission.k8s.io/v1",
    "kind": "AdmissionReview",
    "response": {"uid": input.request.uid, "allowed": count(deny) == 0, "status": {"message": concat(", ", deny)}},
}
"#;
    let deny = |Rule { name, rego, .. }: &Rule| {
        format!("\ndeny contains \"[{name}]\" if {{\n{rego}\n}}\n")
    };
    RULES
        .iter()
        .map(deny)
        .fold(head.to_owned(), |text, rule| text + &rule)
}

pub fn gate(name: &str, expression: &str) -> Value {
    json!({"apiVersion": "kardinal.io/v1alpha1", "kind": "PolicyGate",
        "metadata": {"name": name, "namespace": POLICY_NAMESPACE},
        "spec": {"match": {"kinds": ["Deployment"]}, "expression": expression, "message": format!("[{name}]")}})
}

/// The 20 rules, and so many more on other kinds.
pub fn gates(others: usize) -> Value {
    let rules = RULES.iter().cycle().take(RULES.len() + others).enumerate();
    list(rules.map(|(index, rule)| {
        if index < RULES.len() {
            return gate(&rule.name, &rule.cel);
        }
        let mut gate = gate(&format!("other-{index}"), &rule.cel);
        gate["spec"]["match"]["kinds"] = json!([OTHER_KINDS[index % 2]]);
        gate
    }))
}

pub fn deployment_writes() -> Value {
    json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments"]})
}

/// One policy that holds all the rules, which is ValidatingAdmissionPolicy's faster form.
pub fn admission_policy(namespaces: &Value) -> Value {
    let validation =
        |rule: &Rule| json!({"expression": rule.cel, "message": format!("[{}]", rule.name)});
    let object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "rules"}, "spec": spec});
    list([
        object(
            "ValidatingAdmissionPolicy",
            json!({
            "matchConstraints": {"resourceRules": [deployment_writes()], "namespaceSelector": namespaces},
            "validations": RULES.iter().map(validation).collect::<Vec<_>>()}),
        ),
        object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "rules", "validationActions": ["Deny"]}),
        ),
    ])
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)})
}

/// A Deployment of about 3 KB that passes every rule. No two numbers give the same one.
pub fn good(number: usize) -> Value {
    let name = format!("checkout-{number}");
    let container = |role: &str, port: u16| {
        let probe = json!({"httpGet": {"path": "/healthz", "port": port, "scheme": "HTTP"},
            "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3});
        let setting =
            |index| json!({"name": format!("SETTING_{index}"), "value": format!("value-{number}")});
        let secret = json!({"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}});
        json!({"name": role, "image": format!("registry.example.com/shop/{role}:1.4.{number}"),
            "imagePullPolicy": "IfNotPresent", "ports": [{"containerPort": port, "protocol": "TCP"}],
            "env": (0..6 + number % 5).map(setting).chain([secret]).collect::<Vec<_>>(),
            "resources": {"limits": {"cpu": "1", "memory": format!("{}Mi", 256 + number % 1024)},
                "requests": {"cpu": "100m", "memory": "128Mi"}},
            "readinessProbe": probe, "livenessProbe": probe,
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]}}})
    };
    let labels = json!({"app": name, "team": "payments", "env": "prod"});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels},
        "spec": {"replicas": 2 + number % 7, "selector": {"matchLabels": labels},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}},
            "template": {"metadata": {"labels": labels}, "spec": {
                "serviceAccountName": "checkout", "securityContext": {"runAsNonRoot": true},
                "containers": [container("checkout", 8080), container("proxy", 9090)],
                "volumes": [{"name": "tmp", "emptyDir": {}}]}}}})
}

pub fn breaking(rule: &Rule, number: usize) -> Value {
    let mut object = good(number);
    json_patch::patch(&mut object, std::slice::from_ref(&rule.broken)).unwrap();
    object
}

/// One in twenty breaks a rule, each rule in its turn. Gives whether it should pass.
pub fn varied(number: usize) -> (Value, bool) {
    match number % 20 {
        0 => (breaking(&RULES[number / 20 % RULES.len()], number), false),
        _ => (good(number), true),
    }
}
