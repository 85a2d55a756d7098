//! A benchmark. See docs/how-it-works/scale.md.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Dashboard;
use crate::support::browser::Browser;
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, Sandbox, eventually_eq, http, meters};

const WRITERS: usize = 8;
const SAMPLES: usize = 21;

/// The base kinds, with no controller to remove a history that has no workload.
pub fn install_kinds(cluster: &Sandbox) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/config/crd");
    cluster.command("apply -k").arg(folder).run().ok();
    cluster
        .kubectl("wait --for=condition=Established crd --all")
        .ok();
}

/// A full history, with a release a day up to `newest`.
pub fn history(app: &str, environment: &str, newest: i64) -> Value {
    let releases = (0..20).map(|age| {
        let at = Timestamp::now() - SignedDuration::from_hours(24 * age + 2 - newest);
        let version = format!("1.{}", newest + 19 - age);
        json!({"images": [format!("registry.test/{app}:{version}")], "version": version,
            "templateHash": version, "releasedBy": "ci", "releasedAt": at, "healthySince": at,
            "outcome": (age > 0).then_some("Superseded")})
    });
    let spec = json!({"workload": {"kind": "Deployment", "name": app}, "app": app,
        "environment": environment, "releases": Vec::from_iter(releases)});
    fixtures::object(
        "tidegate.io/v1alpha1",
        "ReleaseHistory",
        &format!("deployment-{app}"),
        spec,
    )
}

/// Each app runs in test, and a version behind in prod, where two gates hold it.
fn add_apps(cluster: &Sandbox, apps: std::ops::Range<usize>) {
    std::thread::scope(|scope| {
        for writer in 0..WRITERS {
            let own = apps.clone().skip(writer).step_by(WRITERS);
            scope.spawn(move || {
                for (index, (place, newest)) in
                    own.flat_map(|it| [(it, ("test", 1)), (it, ("prod", 0))])
                {
                    let path =
                        format!("/apis/tidegate.io/v1alpha1/namespaces/{place}/releasehistories");
                    cluster
                        .post(&path, &history(&format!("app-{index:05}"), place, newest))
                        .unwrap();
                }
            });
        }
    });
}

#[test]
#[ignore = "a benchmark"]
fn the_overview_of_many_workloads() {
    let cluster = support::bare();
    let browser = Browser::start();
    install_kinds(&cluster);
    for name in ["test", "platform-policies"] {
        cluster.apply(&fixtures::namespace(name, name)).ok();
    }
    cluster
        .apply(&fixtures::namespace("prod", "prod").annotated("tidegate.io/upstream", "test"))
        .ok();
    for (name, expression) in [
        ("soak", "bundle.upstreamSoakMinutes >= 240"),
        ("weekend", "!schedule.isWeekend"),
    ] {
        let gate = fixtures::gate(name, "prod", json!({"expression": expression}));
        cluster.within("platform-policies").apply(&gate).ok();
    }
    let sizes = std::env::var("WORKLOADS").unwrap_or_else(|_| "1000,10000".into());
    let (client, mut stored) = (http(), 0);
    for workloads in sizes.split(',').map(|it| it.parse::<usize>().unwrap()) {
        add_apps(&cluster, stored..workloads / 2);
        stored = workloads / 2;

        let start = Instant::now();
        let dashboard = Dashboard::start(&mut cluster.tidegate("ui"));
        let get = |query: &str| {
            let response = client
                .get(dashboard.url(&format!("/api/overview?{query}")))
                .bearer_auth(&dashboard.token)
                .send();
            response.unwrap().bytes().unwrap()
        };
        let waiting =
            || serde_json::from_slice::<Value>(&get("")).unwrap()["counts"]["waiting"].take();
        eventually_eq("every app", stored, waiting);
        let listed = start.elapsed();
        let [page, search] = ["", "q=app-00001"].map(|query| median(|| drop(get(query))));
        let drawn = median(|| {
            browser.open(&dashboard.link("/"));
            let start = Instant::now();
            while !browser.text("tbody tr:first-child").contains("is held") {
                assert!(
                    start.elapsed() < Duration::from_secs(60),
                    "{}",
                    browser.text("body")
                );
            }
        });
        let peak = meters::peak_megabytes(dashboard.process.pid());
        let size = get("").len() / 1000;
        println!(
            "{workloads} workloads: first list {listed:.1?}, a page {page:.0?} ({size} kB), \
             a search {search:.0?}, loaded and drawn {drawn:.0?}, peak memory {peak:.0} MB"
        );
    }
}

fn median(mut work: impl FnMut()) -> Duration {
    let mut times = [(); SAMPLES].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    times.sort();
    times[SAMPLES / 2]
}
