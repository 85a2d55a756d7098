//! A benchmark. See docs/how-it-works/scale.md.

use std::thread;
use std::time::Instant;

use serde_json::json;

use super::{get, no_latest, store};
use crate::support::fixtures::rule;
use crate::support::{self, POLICY_NAMESPACE, Run, Signal, eventually_eq, meters};

const NAMESPACES: usize = 50;
const RULES: usize = 20;
const WRITERS: usize = 8;

/// One workload in seven breaks every rule.
#[test]
#[ignore = "a benchmark"]
fn many_workloads() {
    let sizes = std::env::var("AUDIT_WORKLOADS").unwrap_or("1000,10000".into());
    let sandbox = support::private(&[]);
    // Nothing needs ReplicaSets or Pods here, and making them would take most of the run.
    for name in ["kube-controller-manager", "kube-scheduler"] {
        sandbox.stop(name, Signal::TERM);
    }
    let namespace = |number: usize| format!("team-{}", number % NAMESPACES);
    for number in 0..NAMESPACES {
        let object = json!({"metadata": {"name": namespace(number)}});
        sandbox.post("/api/v1/namespaces", &object).unwrap();
    }
    // The server's table is far smaller than the Reports. Its first count is that of failures.
    let violations = || {
        let output = sandbox.kubectl("get reports.openreports.io -A --no-headers");
        let counts = output
            .stdout
            .lines()
            .map(|it| it.split_whitespace().nth(2).unwrap());
        counts.map(|it| it.parse::<usize>().unwrap()).sum::<usize>()
    };
    sandbox.stop("controller", Signal::TERM);
    println!("| Workloads | Audit | One change | Command | Peak memory before | After |");
    let mut stored = 0;
    for size in sizes.split(',').map(|it| it.parse::<usize>().unwrap()) {
        let (mut controller, _) = sandbox.replica("controller", &[]);
        thread::scope(|scope| {
            for first in 0..WRITERS {
                let (sandbox, own) = (&sandbox, (stored..size).skip(first).step_by(WRITERS));
                scope.spawn(move || {
                    for number in own {
                        let image = if number % 7 == 0 {
                            "app:latest"
                        } else {
                            "app:1"
                        };
                        store(sandbox, &namespace(number), &format!("app{number}"), image);
                    }
                });
            }
        });
        stored = size;
        // The history's writes are no part of the audit.
        eventually_eq("the histories", size as u64, || {
            let page = get(
                &sandbox,
                "/apis/tidegate.io/v1alpha1/releasehistories?limit=1",
            );
            1 + page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0)
        });
        let pid = controller.pid();
        let peak = || meters::peak_megabytes(pid);
        let (before, start, wanted) = (peak(), Instant::now(), size.div_ceil(7) * RULES);
        let gates = format!("/apis/kardinal.io/v1alpha1/namespaces/{POLICY_NAMESPACE}/policygates");
        for number in 0..RULES {
            sandbox
                .post(&gates, &rule(&format!("r{number}"), no_latest("audit")))
                .unwrap();
        }
        eventually_eq("the Reports", wanted, violations);
        let (audit, start) = (start.elapsed(), Instant::now());
        let team = sandbox.within(&namespace(0));
        team.kubectl("set image deployment/app0 app=app:1").ok();
        eventually_eq("one change", wanted - RULES, violations);
        let (change, start) = (start.elapsed(), Instant::now());
        sandbox.tidegate("audit").run().ok();
        let (command, after) = (start.elapsed(), peak());
        println!(
            "| {size} | {audit:.1?} | {change:.1?} | {command:.1?} | {before:.1} MB | {after:.1} MB |"
        );
        team.kubectl("set image deployment/app0 app=app:latest")
            .ok();
        sandbox
            .within(POLICY_NAMESPACE)
            .kubectl("delete policygates --all")
            .ok();
        eventually_eq("the Reports to go", 0, violations);
        controller.stop(Signal::TERM);
    }
}
