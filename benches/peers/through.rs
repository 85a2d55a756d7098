//! Verdicts and latency through a real API server. Each engine has a namespace
//! to itself, so that all can be measured turn by turn on one cluster.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use reqwest::Method;
use serde_json::Value;

use crate::cluster::{self, as_applied, deployments, dry_create, only};
use crate::measure::quantile;
use crate::rules::{self, RULES};
use crate::servers::Server;
use crate::summary::{Summary, Target};
use crate::support::{self, POLICY_NAMESPACE, Sandbox, until};

const WRITES: usize = 600;
const GATE_CHANGES: usize = 20;

/// Each namespace, and what judges it.
const SETUPS: [(&str, &str); 5] = [
    ("none", "No policy"),
    ("vap", "ValidatingAdmissionPolicy"),
    ("opa", "OPA's validator"),
    ("validator", "Tidegate's validator"),
    ("both", "Tidegate's mutator and validator"),
];

pub fn run(summary: &mut Summary) {
    let sandbox = support::private(&[]);
    let opa = Server::opa();
    install(&sandbox, &opa);
    compare_verdicts(&sandbox);

    let bodies =
        Vec::from_iter((1..=WRITES).map(|number| as_applied(rules::good(number)).to_string()));
    let create =
        |namespace: &str, number: usize| dry_create(&sandbox, namespace, bodies[number].clone());
    let ratio = compare_delays("dry-run creates", create);
    summary.ratio(
        "Delay added to a create over a native policy's",
        ratio,
        Target::AtMost(2.4),
    );

    let unchanged = rules::good(0).to_string();
    let apply = |namespace: &str, _| {
        let path =
            deployments(namespace) + "/checkout-0?fieldManager=kustomize-controller&force=true";
        cluster::send(&sandbox, Method::PATCH, &path, unchanged.clone())
    };
    for (namespace, _) in SETUPS {
        apply(namespace, 0).unwrap();
        sandbox
            .within(namespace)
            .await_rollout("deployment/checkout-0");
    }
    let ratio = compare_delays("server-side applies of an unchanged workload", apply);
    summary.ratio(
        "The same for re-applying an unchanged workload",
        ratio,
        Target::AtMost(1.5),
    );

    let changes = (0..GATE_CHANGES).map(|number| gate_change(&sandbox, number));
    let slowest = changes.max().unwrap().as_millis();
    println!("\nThe slowest of {GATE_CHANGES} gate changes took effect in {slowest} ms.");
}

/// Prints the times of `write`, and gives what Tidegate adds over what the native policy does.
fn compare_delays(what: &str, write: impl Fn(&str, usize) -> Result<(), String>) -> f64 {
    let (mut times, mut order) = (SETUPS.map(|_| Vec::new()), Vec::from_iter(0..SETUPS.len()));
    let mut random = StdRng::seed_from_u64(0);
    for number in 0..WRITES {
        // So that none always follows the same neighbour, and collects its garbage.
        order.shuffle(&mut random);
        for &index in &order {
            let start = Instant::now();
            write(SETUPS[index].0, number).unwrap();
            times[index].push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    println!("\n{WRITES} {what} each, one at a time\n");
    println!("| Admission | Median | Adds | p99 |\n|---|---|---|---|");
    let [none, native, .., both] = times.each_mut().map(|times| quantile(times, 0.5));
    for ((_, name), times) in SETUPS.iter().zip(&mut times) {
        let (median, tail) = (quantile(times, 0.5), quantile(times, 0.99));
        println!(
            "| {name} | {median:.2} ms | {:.2} ms | {tail:.1} ms |",
            median - none
        );
    }
    (both - none) / (native - none)
}

fn create(sandbox: &Sandbox, namespace: &str, object: &Value) -> Result<(), String> {
    dry_create(sandbox, namespace, object.to_string())
}

fn install(sandbox: &Sandbox, opa: &Server) {
    for (namespace, _) in SETUPS {
        cluster::create_namespace(sandbox, namespace);
    }
    sandbox.apply(&rules::gates(0)).ok();
    sandbox
        .apply(&rules::admission_policy(&only(&["vap"])))
        .ok();
    cluster::register(sandbox, opa, "opa");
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
            Ok(()) => namespace == "none",
            Err(denial) => namespace != "none" && !rules::named_in(&denial).is_empty(),
        });
    }
}

/// ValidatingAdmissionPolicy shows only its first denial, so that must be among the others'.
fn compare_verdicts(sandbox: &Sandbox) {
    let failed = |namespace, object: &Value| match create(sandbox, namespace, object) {
        Ok(()) => Vec::new(),
        Err(denial) => Some(rules::named_in(&denial))
            .filter(|rules| !rules.is_empty())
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
        "\nTidegate, OPA and the native policy agree on {} Deployments, half of which break a rule.",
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
