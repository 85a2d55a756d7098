//! What a newcomer gets wrong offline, and is told.

use serde_json::json;

use super::{Folder, SATURDAY};
use crate::support::Run;
use crate::support::fixtures::{With, deployment, gate, object, rule};

#[test]
fn an_unquoted_negation_is_refused_with_its_line() {
    let folder = Folder::with_samples();
    let check = |expression: &str| {
        let gate = format!(
            "\u{feff}apiVersion: kardinal.io/v1alpha1\nkind: PolicyGate\n\
             metadata: {{name: g, labels: {{kardinal.io/applies-to: prod}}}}\n\
             spec:\n  expression: {expression}\n  message: Not now! # Really!\n"
        );
        folder.write("g.yaml", gate);
        folder.run(&format!(
            "check -f cart.yaml -p g.yaml -e prod --at {SATURDAY}"
        ))
    };
    for unquoted in [
        "!schedule.isWeekend && schedule.hour >= 9",
        "!schedule.isWeekend",
        "! schedule.isWeekend",
        "!!schedule.isWeekend && true",
        "!(schedule.isWeekend || false)",
        "!schedule.isWeekend && !false",
        "!changewindow.isBlocked(\"x\")",
    ] {
        check(unquoted)
            .exits(2)
            .says(&["g.yaml: line 5: quote a value that starts with !"]);
    }
    for sound in [
        "'!schedule.isWeekend'",
        "!!str '!schedule.isWeekend'",
        "|\n    !schedule.isWeekend",
        "true && !schedule.isWeekend",
    ] {
        check(sound).exits(1).prints(&["Not now!"]);
    }
}

#[test]
fn an_environment_that_no_release_gate_lists_is_named_though_a_rule_applies() {
    let folder = Folder::with_samples();
    folder.write(
        "rule.yaml",
        rule("any", json!({"match": {}, "expression": "true"})),
    );
    let check = |more: &str| {
        folder.run(&format!(
            "check -f cart.yaml -p weekend.yaml -p rule.yaml --at {SATURDAY} {more}"
        ))
    };
    check("")
        .ok()
        .says(&["lists the environment default; they list prod."]);
    check("-e prdo")
        .ok()
        .says(&["lists the environment prdo; they list prod."]);
    check("-e prod").exits(1).never_says("warning");
    check("--old cart.yaml").ok().never_says("warning");
}

#[test]
fn another_teams_gate_is_not_blamed_on_the_environment() {
    let folder = Folder::with_samples();
    let theirs = gate("g", "prod", json!({"expression": "false"}));
    folder.write("g.yaml", theirs.with("/metadata/namespace", "bank"));
    let output = folder.run("check -f cart.yaml -p g.yaml -e prod");
    output
        .ok()
        .says(&["no gate applies to the workloads of the namespace default in prod"])
        .never_says("--environment");
}

#[test]
fn a_near_miss_of_a_workload_kind_is_refused() {
    let folder = Folder::with_samples();
    let check = |kind: &str| {
        let spec = json!({"match": {"kinds": [kind]}, "expression": "true"});
        folder.write("rule.yaml", rule("r", spec));
        folder.run("check -f cart.yaml -p rule.yaml")
    };
    for kind in [
        "Deployments",
        "Deployment.v1.apps",
        "Deploymnet",
        "Deployment.app",
    ] {
        check(kind)
            .exits(2)
            .says(&[kind, "did you mean Deployment?"]);
    }
    for kind in ["Deployment.apps", "Job.batch.volcano.sh", "Rollout", "Pool"] {
        check(kind).ok().never_says("did you mean");
    }
}

#[test]
fn a_gate_that_only_a_module_asks_or_that_is_stored_still_loads() {
    let folder = Folder::with_samples();
    let misspelt = json!({"match": {"kinds": ["Deployments"]}, "expression": "false"});
    folder.write(
        "stored.yaml",
        rule("r", misspelt).with("/metadata/uid", "u"),
    );
    folder.write("unlisted.yaml", rule("g", json!({"expression": "false"})));
    for (flags, warning) in [
        ("-f cart.yaml -p stored.yaml", "did you mean Deployment?"),
        ("-f cart.yaml -p unlisted.yaml", "applies to no environment"),
        (
            "-f unlisted.yaml -p weekend.yaml",
            "applies to no environment",
        ),
    ] {
        folder.run(&format!("check {flags}")).ok().says(&[warning]);
    }
}

#[test]
fn a_repeated_key_keeps_its_last_value_in_a_manifest_and_is_refused_in_a_gate() {
    let folder = Folder::new();
    let labelled = deployment("cart", "cart:1").labelled("team", "first");
    let repeat = |object: serde_json::Value, key: &str, again: &str| {
        object.to_string().replace(key, &format!("{key}, {again}"))
    };
    folder.write(
        "cart.yaml",
        repeat(labelled, r#""team":"first""#, "team: last"),
    );
    let spec = json!({"match": {}, "expression": "object.metadata.labels.team == 'last'"});
    folder.write("rule.yaml", rule("r", spec.clone()));
    folder.run("check -f cart.yaml -p rule.yaml").ok();
    folder.write(
        "rule.yaml",
        repeat(rule("r", spec), r#""match":{}"#, "expression: 'true'"),
    );
    let output = folder.run("check -f cart.yaml -p rule.yaml");
    output
        .exits(2)
        .says(&["rule.yaml: line 1: the key \"expression\" is repeated"]);
}

#[test]
fn test_files_among_the_manifests_are_skipped() {
    let folder = Folder::with_samples();
    folder.write("weekend.test.yaml", "{policies: [weekend.yaml], cases: []}");
    let check = |files: &str| {
        folder.run(&format!(
            "check -f {files} -p weekend.yaml -e prod --at {SATURDAY}"
        ))
    };
    check(".").exits(1).prints(&["2 objects"]);
    check("weekend.test.yaml")
        .exits(2)
        .says(&["found no object"]);
}

#[test]
fn a_metric_in_a_file_is_read_from_its_last_value() {
    let folder = Folder::new();
    let spec = json!({"prometheusURL": "http://prometheus.invalid", "query": "up", "threshold": {"value": 1, "operator": "lt"}});
    let metric = object("kardinal.io/v1alpha1", "MetricCheck", "errors", spec);
    let read = |field: &str| {
        folder.write(
            "m.yaml",
            metric
                .clone()
                .with("/status", json!({"result": "Pass", field: "0.5"})),
        );
        folder.run("eval -p m.yaml metrics.errors.value")
    };
    assert_eq!(read("lastValue").ok().never_says("warning").json(), "0.5");
    read("value").says(&["status.value: unknown field", "lastValue"]);
}

#[test]
fn a_missing_soak_names_the_app_that_was_looked_for() {
    let folder = Folder::new();
    folder.write("cart.yaml", deployment("cart", "image:1"));
    let spec = json!({"expression": "upstream.staging.soakMinutes >= 30"});
    folder.write("soak.yaml", gate("soak", "prod", spec));
    let output = folder.run("check -f cart.yaml -p soak.yaml -e prod");
    output
        .exits(1)
        .prints(&["image:1 has not run healthy in staging under the app cart"]);
    let unknown = folder.run("eval -f cart.yaml upstream.nowhere");
    unknown
        .exits(1)
        .says(&["no environment \"nowhere\" is known"]);
}

#[test]
fn hyphens_and_days_get_the_spelling_that_works() {
    let folder = Folder::new();
    for (expression, advice) in [
        (
            "metrics.error-rate.result == 'Pass'",
            "write metrics['error-rate']",
        ),
        (
            "metrics.cart-error-rate.value",
            "write metrics['cart-error-rate']",
        ),
        ("!changewindow.year-end", "write changewindow['year-end']"),
        ("schedule.hour-offset", "unknown variable offset"),
    ] {
        folder
            .command("eval")
            .arg(expression)
            .run()
            .fails(&[advice]);
        folder.write(
            "g.yaml",
            gate("g", "prod", json!({"expression": expression})),
        );
        folder.run("eval -p g.yaml 1").exits(2).says(&[advice]);
    }
    folder
        .run("freeze -e prod --reason test --for 2d")
        .exits(2)
        .says(&["write 48h"]);
}
