//! The record while Tidegate's processes die.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{await_entries, columns, log, no_gap, release};
use crate::support::fixtures;
use crate::support::{self, Run, Sandbox, Signal, await_ready, eventually, free_address, until};

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

#[test]
fn nothing_is_doubled_or_silently_lost_whatever_is_killed() {
    let sandbox = support::private(&[("TIDEGATE_LEASE_DURATION", "8s")]);
    while_the_controller_is_down(&sandbox);
    while_everything_is_down(&sandbox);
    under_load(&sandbox);
}

fn glass(name: &str) -> Value {
    let ends = Timestamp::now() + SignedDuration::from_hours(1);
    let spec = json!({"reason": "outage", "expiresAt": format!("{ends:.0}")});
    fixtures::object("tidegate.io/v1alpha1", "GateOverride", name, spec)
}

/// Admission alone has seen these, and the objects are gone before the controller is back.
fn while_the_controller_is_down(sandbox: &Sandbox) {
    let shop = sandbox.tenant("unwatched");
    let freeze = format!(
        "freeze -e {} --for 1h --name sale --reason sale",
        shop.environment
    );
    sandbox.tidegate(&freeze).run().ok();
    await_entries(&shop, "", 1, no_gap);
    sandbox.stop("controller", Signal::TERM);
    sandbox.tidegate("freeze lift sale").run().ok();
    for (name, image) in [
        ("cart", "cart:1"),
        ("cart", "cart:2"),
        ("till", "till:1"),
        ("till", "till:2"),
    ] {
        release(sandbox, &shop.namespace, "ci", name, image).unwrap();
    }
    shop.apply(&glass("brief")).ok();
    shop.kubectl("delete gateoverride/brief deployment/cart")
        .ok();
    sandbox.restart("controller", &[]);
    let entries = await_entries(&shop, "", 8, no_gap);
    let wanted = json!([
        ["freeze", "admin", []],
        ["lift", "admin", []],
        ["release", "ci", ["cart:1"]],
        ["release", "ci", ["cart:2"]],
        ["release", "ci", ["till:1"]],
        ["release", "ci", ["till:2"]],
        ["override", "admin", []],
        ["revoke", "admin", []],
    ]);
    assert_eq!(columns(&entries, &["type", "user", "images"]), wanted);
    assert_eq!(entries[5]["unconfirmed"], true);
    await_entries(&shop, "--app till", 1, |entry| {
        entry["version"] == "2" && entry["unconfirmed"].is_null()
    });
}

fn while_everything_is_down(sandbox: &Sandbox) {
    let shop = sandbox.tenant("dark");
    shop.apply(&glass("fire")).ok();
    await_entries(&shop, "", 1, no_gap);
    for name in ["controller", "webhook"] {
        sandbox.stop(name, Signal::TERM);
    }
    shop.kubectl("delete gateoverride/fire").ok();
    for name in ["webhook", "controller"] {
        sandbox.restart(name, &[]);
    }
    let entries = await_entries(&shop, "", 2, no_gap);
    let wanted = json!([["override", "admin"], ["revoke", "unknown"]]);
    assert_eq!(columns(&entries, &["type", "user"]), wanted);
}

/// The API server calls one replica, and the test sends denied changes to the other itself.
fn under_load(sandbox: &Sandbox) {
    let (open, closed) = (sandbox.tenant("open"), sandbox.tenant("closed"));
    closed.freeze();
    let address = free_address();
    let start_second = || {
        let (process, admin) = sandbox.embedded_replica(address);
        await_ready(admin);
        process
    };
    let (mut second, client) = (start_second(), sandbox.webhook_client());
    let (is_done, progress) = (AtomicBool::new(false), AtomicUsize::new(0));
    let mut random = StdRng::seed_from_u64(17);
    let sent = thread::scope(|scope| {
        let load = scope.spawn(|| {
            let mut sent = Vec::new();
            for n in (0..2_000).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                let (image, from) = (format!("cart:{n}"), Timestamp::now());
                let is_judged = match n % 3 {
                    0 => release(sandbox, &open.namespace, "ci", "cart", &image).is_ok(),
                    1 => release(sandbox, &closed.namespace, "ci", "cart", &image)
                        .is_err_and(|denial| denial.contains("Deploys are frozen")),
                    _ => super::storms::is_denied(&client, address, &closed.namespace, &image),
                };
                if is_judged {
                    sent.push((image, from, Timestamp::now()));
                    progress.fetch_add(1, Ordering::SeqCst);
                }
            }
            sent
        });
        for victim in ["controller", "evaluator", "second", "controller"] {
            let goal = progress.load(Ordering::SeqCst) + random.random_range(10..40);
            until("more load", || {
                progress.load(Ordering::SeqCst) >= goal || load.is_finished()
            });
            if victim == "second" {
                second.stop(Signal::KILL);
                second = start_second();
            } else {
                sandbox.stop(victim, Signal::KILL);
                sandbox.restart(victim, &[]);
            }
        }
        is_done.store(true, Ordering::SeqCst);
        load.join().unwrap()
    });

    let entries = eventually("each change to be on record, or in a gap", || {
        let entries = log(sandbox, "-A");
        let gaps = Vec::from_iter(entries.iter().filter(|entry| !no_gap(entry)));
        let deaths = gaps
            .iter()
            .filter(|gap| gap["message"].as_str().unwrap().starts_with("evaluator"));
        let is_told = |(image, from, to): &&(String, Timestamp, Timestamp)| {
            entries.iter().any(|entry| entry["images"][0] == **image)
                || (gaps.iter()).any(|gap| {
                    time(&gap["firstAt"]) <= Some(*to) && Some(*from) <= time(&gap["at"])
                })
        };
        match (sent.iter().find(|change| !is_told(change)), deaths.count()) {
            (None, 2..) => Ok(entries),
            lacking => Err(format!("{lacking:?}, with {gaps:?}")),
        }
    });
    let loaded = [&open.namespace, &closed.namespace];
    let mut seen = BTreeSet::new();
    for entry in entries
        .iter()
        .filter(|entry| no_gap(entry) && loaded.iter().any(|name| entry["namespace"] == **name))
    {
        assert!(
            seen.insert(entry["images"].to_string()) && entry["count"] == 1,
            "doubled: {entry}"
        );
    }
    assert!(
        seen.len() * 2 > sent.len(),
        "{} of {}",
        seen.len(),
        sent.len()
    );
}
