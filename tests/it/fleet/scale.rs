//! A benchmark with simulated agents. See docs/how-it-works/scale.md.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;

use super::estate::{Estate, files, fleet};
use crate::support::meters::{cpu_time, peak_megabytes};
use crate::support::{self, Sandbox};

const LIMIT: Duration = Duration::from_secs(600);
const AGENTS_AT_ONCE: usize = 8;
const QUIET: Duration = Duration::from_secs(2);

/// Writes by resource, whether they worked or not, as the API server counts them.
fn writes(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for series in sandbox.metric("apiserver_request_total") {
        if series.is_write()
            && ["fleet.cattle.io", "rbac.authorization.k8s.io"].contains(&series.label("group"))
        {
            let resource = format!(
                "{}/{}",
                series.label("resource"),
                series.label("subresource")
            );
            *counts
                .entry(resource.trim_end_matches('/').to_owned())
                .or_default() += series.count();
        }
    }
    counts
}

/// Times `work`, and gives the writes that it led to once they have ceased.
fn measure(sandbox: &Sandbox, label: &str, work: impl FnOnce()) -> BTreeMap<String, u64> {
    let pid = sandbox.record("controller").pid;
    let (before, cpu, start) = (writes(sandbox), cpu_time(pid), Instant::now());
    work();
    let (took, mut after) = (start.elapsed(), writes(sandbox));
    loop {
        assert!(start.elapsed() < LIMIT, "the writes never cease: {after:?}");
        std::thread::sleep(QUIET);
        if std::mem::replace(&mut after, writes(sandbox)) == after {
            break;
        }
    }
    after.retain(|resource, count| {
        *count -= before.get(resource).unwrap_or(&0);
        *count > 0
    });
    let (cpu, peak) = (cpu_time(pid) - cpu, peak_megabytes(pid));
    let total = after.values().sum::<u64>();
    println!(
        "{label}: {took:.1?}, {cpu:?} of controller CPU, peak {peak:.0} MB, {total} writes {after:?}"
    );
    after
}

fn each<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for share in items.chunks(items.len().div_ceil(AGENTS_AT_ONCE).max(1)) {
            scope.spawn(|| share.iter().for_each(&work));
        }
    });
}

/// Plays every agent until all clusters are ready with the Bundle as it is now.
fn roll_out(estate: &Estate, count: usize) {
    let start = Instant::now();
    loop {
        let bundle = estate.read("bundles/web");
        let status = &bundle["status"];
        if status["observedGeneration"] == bundle["metadata"]["generation"]
            && status["summary"]["ready"] == count
        {
            return;
        }
        assert!(start.elapsed() < LIMIT, "the rollout is stuck: {status}");
        let mut due = Vec::from_iter(estate.deployments().into_values());
        due.retain(|it| it["spec"]["deploymentID"] != it["status"]["appliedDeploymentID"]);
        each(&due, |deployment| estate.report(deployment, json!({})));
        std::thread::sleep(Duration::from_millis(250));
    }
}

#[test]
#[ignore = "a benchmark"]
fn one_bundle_on_many_clusters() {
    let sizes = std::env::var("FLEET_CLUSTERS").unwrap_or("100,1000".into());
    for count in sizes.split(',').map(|size| size.parse().unwrap()) {
        let sandbox = support::private(&[]);
        let estate = Estate::new(&sandbox);
        let names = Vec::from_iter((0..count).map(|index: usize| format!("c{index:05}")));
        let heartbeats = |second: u8| {
            let seen = json!({"status": {"agent": {"lastSeen": format!("2026-01-01T00:00:{second:02}Z")}}});
            each(&names, |name| {
                estate.patch(&format!("clusters/{name}/status"), seen.clone())
            });
        };
        println!("{count} clusters");
        measure(&sandbox, "  register", || {
            estate.create(
                "clustergroups",
                &fleet("ClusterGroup", "all", json!({"selector": {}})),
            );
            each(&names, |name| estate.add(&[name], json!({})));
            heartbeats(0);
        });
        measure(&sandbox, "  first deployment", || {
            estate.start(json!({"helm": {"values": {"cluster": "${ .ClusterName }"}}}));
            roll_out(&estate, count);
        });
        measure(&sandbox, "  update", || {
            estate.change(json!({"resources": files("2")}));
            roll_out(&estate, count);
        });
        let idle = measure(&sandbox, "  one heartbeat each", || heartbeats(1));
        assert_eq!(idle, [("clusters/status".to_owned(), count as u64)].into());
    }
}
