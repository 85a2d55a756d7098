//! A benchmark. See docs/how-it-works/scale.md.

use std::time::{Duration, Instant};

use serde_json::json;

use super::team::*;
use crate::support::{self, meters};

const LIMIT: Duration = Duration::from_secs(1200);

#[test]
#[ignore = "a benchmark"]
fn one_app_of_many_workloads() {
    let sandbox = support::private(&[]);
    let writes = || {
        sandbox
            .requests(|series| series.is_write() && series.label("group") == "lifecycle.keptn.sh")
    };
    let cpu = || meters::cpu_time(sandbox.record("controller").pid);
    for count in [50, 500] {
        let team = Team::new(&sandbox, "scale");
        let names: Vec<_> = (0..count).map(|index| format!("w{index}")).collect();
        let listed: Vec<_> = names
            .iter()
            .map(|name| json!({"name": name, "version": "1"}))
            .collect();
        team.put(&passing("check"));
        let (start, writes_before, cpu_before) = (Instant::now(), writes(), cpu());
        team.put(&keptn(
            "KeptnApp",
            "big",
            json!({"version": "1", "workloads": listed}),
        ));
        for name in &names {
            team.put(&workload(
                "Deployment",
                name,
                "1",
                &[("app", "big"), ("pre-deployment-tasks", "check")],
            ));
        }
        while team.one(APP_VERSIONS, "big-1-6b86b273")["status"]["status"] != "Succeeded" {
            assert!(
                start.elapsed() < LIMIT,
                "{count} workloads did not complete"
            );
            std::thread::sleep(Duration::from_millis(500));
        }
        let (took, writes, cpu) = (
            start.elapsed(),
            writes() - writes_before,
            cpu() - cpu_before,
        );
        println!(
            "{count} workloads: {took:.1?}, {writes} writes to Keptn's kinds, {cpu:?} of controller CPU"
        );
        assert_eq!(team.all("KeptnTask").len(), count);
    }
}
