//! Floods of denials.

use std::net::SocketAddr;
use std::thread;

use jiff::Timestamp;
use reqwest::blocking::Client;
use serde_json::{Value, json};
use tidegate_api::tidegate::record::{Entry, EntryType};

use super::{await_entries, log, no_gap, release};
use crate::support::fixtures;
use crate::support::{self, Sandbox, eventually, eventually_eq};

/// Sends the review of a new Deployment to a webhook, as the API server would.
pub(super) fn is_denied(
    client: &Client,
    webhook: SocketAddr,
    namespace: &str,
    image: &str,
) -> bool {
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "namespace": namespace, "name": "cart",
        "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
        "userInfo": {"username": "ci"}, "object": fixtures::deployment("cart", image),
    }});
    let response = client
        .post(format!("https://{webhook}/validate"))
        .json(&review)
        .send();
    (response.and_then(|response| response.text()))
        .is_ok_and(|text| text.contains("Deploys are frozen"))
}

/// How many of `tries` are denied. `image` names each.
pub(super) fn storm(
    sandbox: &Sandbox,
    namespace: &str,
    tries: usize,
    image: fn(usize) -> String,
) -> u64 {
    let webhook = sandbox
        .record("webhook")
        .flag("--listen")
        .unwrap()
        .parse()
        .unwrap();
    let client = sandbox.webhook_client();
    let half = |first| {
        let numbers = (first..tries).step_by(2);
        numbers
            .filter(|n| is_denied(&client, webhook, namespace, &image(*n)))
            .count() as u64
    };
    thread::scope(|scope| scope.spawn(|| half(0)).join().unwrap() + half(1))
}

/// The tries that the record tells of, as entries or in gaps.
pub(super) fn tries(sandbox: &Sandbox, namespace: &str) -> u64 {
    let entries = log(sandbox, &format!("-n {namespace} --type denial"));
    entries
        .iter()
        .map(|entry| entry["count"].as_u64().unwrap())
        .sum()
}

/// Stores full pages as the controller would have, while it is stopped.
pub(super) fn fill(sandbox: &Sandbox, entries: &[Entry], first_page: u32) {
    let path = "/apis/tidegate.io/v1alpha1/namespaces/tidegate-system/recordpages";
    for (number, entries) in (first_page..).zip(entries.chunks(250)) {
        let page = tidegate_record::page::Stream::of(&entries[0]).page(number, entries);
        sandbox.post(path, &page.unwrap()).unwrap();
    }
}

#[test]
fn a_storm_stays_under_the_cap_is_counted_and_pushes_out_only_its_own_denials() {
    let sandbox = support::private(&[]);
    let (noisy, quiet) = (
        sandbox.tenant_in("noisy", "prod"),
        sandbox.tenant_in("quiet", "prod"),
    );
    release(&sandbox, &noisy.namespace, "ci", "cart", "cart:0").unwrap();
    noisy.freeze();
    release(&sandbox, &quiet.namespace, "ci", "cart", "cart:0").unwrap_err();
    await_entries(&quiet, "", 1, no_gap);

    // It begins near the cap, since a debug build would take minutes to get there.
    sandbox.stop("controller", support::Signal::TERM);
    let earlier = (0..19_750).map(|n| Entry {
        type_: EntryType::Denial,
        id: format!("{n:016x}"),
        at: Timestamp::now(),
        namespace: noisy.namespace.clone(),
        count: 1,
        ..Entry::default()
    });
    fill(&sandbox, &Vec::from_iter(earlier), 1);
    let mut sent = 19_750
        + storm(&sandbox, &noisy.namespace, 500, |n| {
            format!("cart:down-{n}")
        });
    sandbox.restart("controller", &[]);
    sent += storm(&sandbox, &noisy.namespace, 1_000, |n| {
        format!("cart:up-{n}")
    });
    let alike = storm(&sandbox, &noisy.namespace, 1_000, |_| "cart:same".into());
    eventually_eq("every try to be counted", sent + alike, || {
        tries(&sandbox, &noisy.namespace)
    });

    let entries = eventually("the cap to hold", || {
        let entries = log(&sandbox, "-A");
        let denials = entries
            .iter()
            .filter(|entry| entry["type"] == "denial")
            .count();
        if denials <= 20_000 {
            Ok(entries)
        } else {
            Err(denials)
        }
    });
    let has = |is: &dyn Fn(&Value) -> bool| entries.iter().any(is);
    assert!(has(
        &|entry| entry["images"][0] == "cart:same" && entry["count"] == alike
    ));
    assert!(has(
        &|entry| entry["type"] == "release" && entry["namespace"] == noisy.namespace
    ));
    assert!(has(
        &|entry| entry["type"] == "denial" && entry["namespace"] == quiet.namespace
    ));
    assert!(has(&|entry| !no_gap(entry)
        && entry["message"]
            .as_str()
            .unwrap()
            .contains("reached its cap")));
}
