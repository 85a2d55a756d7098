//! Verdicts and latency through a real API server. Each engine has a namespace
//! to itself, so that all can be measured turn by turn on one cluster.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::measure::quantile;
use crate::rules::{self, RULES};
use crate::servers::Server;
use crate::support::{self, POLICY_NAMESPACE, Sandbox, until};

const CREATES: usize = 2_000;
const GATE_CHANGES: usize = 20;

/// Each namespace, and what judges it.
const SETUPS: [(&str, &str); 5] = [
    ("none", "No policy"),
    ("vap", "ValidatingAdmissionPolicy"),
    ("opa", "OPA"),
    ("validator", "Tidegate's validator"),
    ("both", "Tidegate's validator and mutator"),
];

pub fn run() {
    let sandbox = support::private(&[]);
    let opa = Server::opa();
    install(&sandbox, &opa);
    compare_verdicts(&sandbox);

    let mut times = SETUPS.map(|_| Vec::new());
    for number in 0..CREATES {
        let object = rules::good(number);
        // The order turns, so that none always follows the same neighbour.
        for index in (0..SETUPS.len()).map(|it| (it + number) % SETUPS.len()) {
            let start = Instant::now();
            create(&sandbox, SETUPS[index].0, &object).unwrap();
            times[index].push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    println!("\n{CREATES} dry-run creates each through the API server, one at a time\n");
    println!("| Admission | Median | p99 |\n|---|---|---|");
    for ((_, name), times) in SETUPS.iter().zip(&mut times) {
        println!(
            "| {name} | {:.2} ms | {:.2} ms |",
            quantile(times, 0.5),
            quantile(times, 0.99)
        );
    }
    let slowest = (0..GATE_CHANGES)
        .map(|number| gate_change(&sandbox, number))
        .max()
        .unwrap();
    println!(
        "\nThe slowest of {GATE_CHANGES} gate changes took effect in {} ms.",
        slowest.as_millis()
    );
}

fn create(sandbox: &Sandbox, namespace: &str, object: &Value) -> Result<Value, String> {
    sandbox.post(
        &format!("/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All"),
        object,
    )
}

fn only(namespaces: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]})
}

fn install(sandbox: &Sandbox, opa: &Server) {
    for (namespace, _) in SETUPS {
        sandbox
            .kubectl(&format!("create namespace {namespace}"))
            .ok();
    }
    sandbox.apply(&rules::gates(RULES.len())).ok();
    sandbox
        .apply(&rules::admission_policy(&only(&["vap"])))
        .ok();
    sandbox
        .apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "opa"}, "webhooks": [{"name": "opa.example.com", "sideEffects": "None",
                "admissionReviewVersions": ["v1"], "rules": [rules::deployment_creation()], "namespaceSelector": only(&["opa"]),
                "clientConfig": {"url": opa.url, "caBundle": BASE64_STANDARD.encode(&opa.authority)}}]}))
        .ok();
    // The shipped configurations, match conditions and all, narrowed to their namespaces.
    for (kind, namespaces) in [
        ("validating", &["validator", "both"][..]),
        ("mutating", &["both"]),
    ] {
        let mut configuration = sandbox.get(&format!("{kind}webhookconfiguration/tidegate"));
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["namespaceSelector"] = only(namespaces);
        }
        sandbox.replace(&configuration).ok();
    }
    let bad = rules::breaking(&RULES[RULES.len() - 1], 0);
    for (namespace, _) in SETUPS {
        until(namespace, || match create(sandbox, namespace, &bad) {
            Ok(_) => namespace == "none",
            Err(denial) => namespace != "none" && !rules::named_in(&denial).is_empty(),
        });
    }
}

/// ValidatingAdmissionPolicy shows only its first denial, so that must be among the others'.
fn compare_verdicts(sandbox: &Sandbox) {
    let failed = |namespace, object: &Value| match create(sandbox, namespace, object) {
        Ok(_) => Vec::new(),
        Err(denial) => Some(rules::named_in(&denial))
            .filter(|it| !it.is_empty())
            .expect(&denial),
    };
    for (number, rule) in RULES.iter().enumerate() {
        for (object, passes) in [
            (rules::good(number), true),
            (rules::breaking(rule, number), false),
        ] {
            let ours = failed("validator", &object);
            assert_eq!(ours.contains(&rule.name.as_str()), !passes, "{}", rule.name);
            assert_eq!(ours.is_empty(), passes);
            assert_eq!(ours, failed("opa", &object));
            assert_eq!(ours.first(), failed("vap", &object).first());
        }
    }
    println!(
        "All three engines agree on {} Deployments, half of which break a rule.",
        RULES.len() * 2
    );
}

/// From the start of the write until a deploy gets the new verdict.
fn gate_change(sandbox: &Sandbox, number: usize) -> Duration {
    let is_open = number % 2 == 1;
    let path = format!(
        "/apis/kardinal.io/v1alpha1/namespaces/{POLICY_NAMESPACE}/policygates/switch?fieldManager=bench"
    );
    let start = Instant::now();
    let write = sandbox
        .request(reqwest::Method::PATCH, &path)
        .header("content-type", "application/apply-patch+yaml");
    write
        .body(rules::gate("switch", &is_open.to_string()).to_string())
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
    until("the new verdict", || {
        create(sandbox, "validator", &rules::good(number)).is_ok() == is_open
    });
    start.elapsed()
}
