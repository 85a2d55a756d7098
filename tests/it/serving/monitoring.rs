//! The shipped alert rules and dashboard, against what the processes export.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use super::rig::{OPEN, Rig, Running, deploy, policies};
use crate::support::{Process, Signal, eventually, free_address, http, need};

const RULES: &str = include_str!("../../../config/monitoring/prometheus-rule.yaml");
const DASHBOARD: &str = include_str!("../../../config/monitoring/dashboard.json");
const MANUAL: &str = include_str!("../../../docs/reference/monitoring.md");

fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found = pattern.captures_iter(text);
    found.map(|found| found[1].to_owned()).collect()
}

fn standby_controller(rig: &Rig) -> Running {
    let mut controller = rig.files.command("controller");
    Running::start(controller.env("KUBECONFIG", rig.files.dead_cluster()))
}

#[test]
fn every_metric_named_is_exported_and_every_one_exported_is_documented() {
    let rig = Rig::embedded(&policies());
    rig.is_well();
    let text = rig.webhook.get("/metrics").1 + &standby_controller(&rig).get("/metrics").1;
    let exported = captures(r"(?m)^(tidegate_\w+)", &text);
    for source in [RULES, DASHBOARD] {
        let named = captures(r"\b(tidegate_\w+)", source);
        assert!(named.len() > 4);
        assert_eq!(named.difference(&exported).next(), None);
    }
    let families = captures(r"# TYPE (tidegate_\w+)", &text);
    for name in families.union(&captures(r"alert: (\w+)", RULES)) {
        assert!(
            MANUAL.contains(name),
            "docs/reference/monitoring.md lacks {name}"
        );
    }
}

#[test]
fn prometheus_draws_every_panel_and_notices_a_dead_sidecar() {
    need(&["prometheus"]);
    let mut rig = Rig::with_sidecar(&policies());
    let mut rules: Value = serde_saphyr::from_str(RULES).unwrap();
    fs::write(
        rig.files.path("rules.yaml"),
        rules["spec"].take().to_string(),
    )
    .unwrap();
    let controller = standby_controller(&rig);
    let targets = [rig.webhook.admin, rig.evaluator().admin, controller.admin];
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "tidegate", "static_configs": [{"targets": targets}]}],
    });
    fs::write(rig.files.path("prometheus.yml"), config.to_string()).unwrap();
    let address = free_address();
    let _prometheus = Process::spawn(
        Command::new("prometheus")
            .current_dir(rig.files.path(""))
            .arg(format!("--web.listen-address={address}")),
    );
    let client = http();
    let series = |query: &str| {
        let request = client.get(format!("http://{address}/api/v1/query"));
        let answer: Value = request.query(&[("query", query)]).send()?.json()?;
        let found = answer["data"]["result"].as_array().map_or(0, Vec::len);
        anyhow::ensure!(found > 0, "{answer}");
        Ok(())
    };

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap();
            let query = query.replace("$__rate_interval", "1m");
            eventually(&query, || {
                rig.is_well();
                series(&query)
            });
        }
    }
    rig.sidecar().stop(Signal::KILL);
    eventually("the alert", || {
        rig.validate(&deploy(OPEN)).denied(&["unreachable"]);
        series(r#"ALERTS{alertname="TidegateCannotJudge",cause="unreachable"}"#)
    });
}
