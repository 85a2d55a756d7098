//! Benchmarks. Run them on a release build: see docs/how-it-works/scale.md.

use std::process::{Command, Stdio};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tidegate_api::tidegate::record::{Entry, entry_id};

use super::storms::{fill, storm, tries};
use super::{await_entries, log, no_gap, release};
use crate::support::meters::peak_megabytes;
use crate::support::{self, Process, Sandbox, Signal, eventually_eq};

const NAMESPACES: usize = 50;

/// A thousand releases a day, up to now, spread over the namespaces.
fn releases(namespace: usize, days: std::ops::Range<usize>) -> Vec<Entry> {
    let numbers = (days.start * 1_000..days.end * 1_000).rev();
    let release = |n: usize| {
        let (app, digest) = (format!("service-{}", n % 500), entry_id([&*n.to_string()]));
        Entry {
            id: entry_id([&*digest]),
            at: Timestamp::now() - SignedDuration::from_millis(n as i64 * 86_400),
            user: format!("system:serviceaccount:team-{namespace}:deployer"),
            environment: ["test", "prod"][namespace % 2].into(),
            namespace: format!("team-{namespace}"),
            kind: "Deployment".into(),
            images: vec![format!(
                "registry.example.com/team-{namespace}/{app}:{digest}"
            )],
            annotations: [("tidegate.io/ticket".into(), format!("CHG-{n}"))].into(),
            name: app.clone(),
            version: digest,
            app,
            count: 1,
            ..Entry::default()
        }
    };
    numbers
        .filter(|n| n % NAMESPACES == namespace)
        .map(release)
        .collect()
}

fn measure(sandbox: &Sandbox, flags: &str) {
    let log = sandbox.tidegate(&format!("log {flags}"));
    let mut timed = Command::new("time");
    timed
        .args(["-f", "%e s, %M KiB"])
        .arg(log.get_program())
        .args(log.get_args());
    let output = timed
        .env("KUBECONFIG", &sandbox.kubeconfig)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let lines = output.stdout.iter().filter(|byte| **byte == b'\n').count();
    println!(
        "log {flags}: {lines} lines, {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
}

fn stored_megabytes(sandbox: &Sandbox) -> f64 {
    json!(sandbox.within("tidegate-system").list("recordpages"))
        .to_string()
        .len() as f64
        / 1e6
}

#[test]
#[ignore = "a benchmark"]
fn reading_ten_and_a_hundred_thousand_entries() {
    let sandbox = support::private(&[("TIDEGATE_RECORD_RETENTION", "2500h")]);
    log(&sandbox, "-A");
    for (days, first_page) in [(0..10, 100), (10..100, 1)] {
        sandbox.stop("controller", Signal::TERM);
        (0..NAMESPACES).for_each(|n| fill(&sandbox, &releases(n, days.clone()), first_page));
        sandbox.restart("controller", &[]);
        let name = format!("marker-{first_page}");
        release(&sandbox, "default", "ci", &name, "marker:1").unwrap();
        await_entries(&sandbox, &format!("-n default --app {name}"), 1, no_gap);
        println!(
            "{} entries in {:.1} MB",
            days.end * 1_000,
            stored_megabytes(&sandbox)
        );
        println!(
            "controller: {:.0} MB",
            peak_megabytes(sandbox.pid("controller"))
        );
        for flags in [
            "-A --limit 50",
            "-n team-7 --since 7d",
            "-A --app service-7",
            "-A -o csv",
        ] {
            measure(&sandbox, flags);
        }
        let mut ui = Process::spawn(&mut sandbox.tidegate("ui --listen=127.0.0.1:0"));
        let link = ui.await_line("ready: ");
        let (root, token) = link["ready: ".len()..].split_once("/?token=").unwrap();
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .build()
            .unwrap();
        let (request, started) = (client.get(format!("{root}/api/activity")), Instant::now());
        let page: serde_json::Value = request.bearer_auth(token).send().unwrap().json().unwrap();
        assert_eq!(page["entries"].as_array().unwrap().len(), 50);
        println!(
            "the page: {:?}, {:.0} MB",
            started.elapsed(),
            peak_megabytes(ui.pid())
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn a_hundred_thousand_denials_alike_and_all_different() {
    let sandbox = support::private(&[]);
    let shop = sandbox.tenant("shop");
    release(&sandbox, &shop.namespace, "ci", "cart", "cart:0").unwrap();
    shop.freeze();
    let mut sent = 0;
    for image in [|_| "cart:same".to_owned(), |n| format!("cart:{n}")] {
        let started = Instant::now();
        sent += storm(&sandbox, &shop.namespace, 100_000, image);
        let took = started.elapsed();
        eventually_eq("every try to be counted", sent, || {
            tries(&sandbox, &shop.namespace)
        });
        let entries = log(&shop, "");
        let count = |type_: &str| {
            entries
                .iter()
                .filter(|entry| entry["type"] == type_)
                .count()
        };
        assert!(count("denial") <= 20_000 && count("release") == 1);
        let (denials, gaps, size) = (count("denial"), count("gap"), stored_megabytes(&sandbox));
        println!("{sent} tries after {took:.0?}: {denials} denials, {gaps} gaps, {size:.1} MB");
    }
}
