//! What images cost a webhook: its requests to a registry, and its time.

use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::{Ci, rule};
use crate::support::fixtures::{self, With, deployment, workload};
use crate::support::meters::cpu_time;
use crate::support::{
    self, Authority, Process, await_ready, eventually, free_address, https, unique,
};

const PINS: &str = "/metadata/annotations/tidegate.io~1digests";

/// A webhook with its gates from a file, so that a burst of reviews disturbs no other test.
struct Webhook {
    process: Process,
    client: Client,
    url: String,
}

impl Webhook {
    fn start(ci: &Ci, policies: &[Value]) -> Self {
        let (authority, name) = (Authority::new(), unique("policies") + ".yaml");
        authority.issue(ci.folder.path());
        ci.write(
            &name,
            Vec::from_iter(policies.iter().map(Value::to_string)).join("\n---\n"),
        );
        let (listen, admin) = (free_address(), free_address());
        let line = format!(
            "webhook --listen={listen} --admin-listen={admin} --tls-dir=. --allow-loopback --policies={name}"
        );
        let process = Process::spawn(
            support::tidegate()
                .current_dir(&ci.folder)
                .args(line.split(' ')),
        );
        await_ready(admin);
        Self {
            process,
            client: https(&authority.pem()),
            url: format!("https://{listen}"),
        }
    }

    fn review(&self, route: &str, object: &Value) -> Value {
        let group = if object["kind"] == "Pod" { "" } else { "apps" };
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "1", "operation": "CREATE", "namespace": "shop", "name": "cart", "object": object,
            "kind": {"group": group, "version": "v1", "kind": object["kind"]}, "userInfo": {"username": "dev"},
        }});
        let response = self
            .client
            .post(format!("{}/{route}", self.url))
            .json(&review)
            .send();
        response.unwrap().json::<Value>().unwrap()["response"].take()
    }

    /// Takes the object through the mutator and the validator, and returns it as it would be stored.
    fn deploy(&self, object: &Value) -> Result<Value, Value> {
        let mut object = object.clone();
        if let Some(patch) = self.review("mutate", &object)["patch"].as_str() {
            let patch: json_patch::Patch =
                serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
            json_patch::patch(&mut object, &patch).unwrap();
        }
        let response = self.review("validate", &object);
        (response["allowed"] == true)
            .then_some(object)
            .ok_or(response)
    }
}

/// A rule that reads each image's name, and asks no registry.
fn plain_rule() -> Value {
    fixtures::rule(
        "local",
        rule().with(
            "/expression",
            "release.containers.all(c, c.image.startsWith('127.'))",
        ),
    )
}

#[test]
fn a_hundred_deploys_make_one_look_up_and_none_without_a_trust() {
    let ci = Ci::start();
    ci.push_signed("1");
    let cart = deployment("cart", &ci.image("1"));
    let counts =
        || ["/v2/cart/", "HEAD /v2/cart/manifests/1", "/referrers/"].map(|text| ci.requests(text));
    let before = counts();
    Webhook::start(&ci, &[plain_rule()]).deploy(&cart).unwrap();
    assert_eq!(counts(), before);

    let webhook = Webhook::start(&ci, &[ci.trust(), fixtures::rule("signed", rule())]);
    let began = Instant::now();
    thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| eventually("admission", || webhook.deploy(&cart)));
        }
    });
    let (after, took) = (counts(), began.elapsed());
    let [all, tags, signatures] = [0, 1, 2].map(|at| after[at] - before[at]);
    println!(
        "100 deploys in {took:?}: {all} requests, {tags} of the tag, {signatures} for signatures"
    );
    assert_eq!(signatures, 1);
    // A tag's digest is kept for three seconds, which a loaded machine may outlast.
    assert!(
        (1..=1 + took.as_secs() as usize / 3).contains(&tags),
        "{tags} in {took:?}"
    );
}

#[test]
#[ignore = "a measurement: set TEST_BINARY to a release build, and pass --ignored --nocapture"]
fn the_cpu_of_a_review_with_a_cached_image() {
    let ci = Ci::start();
    ci.push_signed("1");
    let signed = Webhook::start(&ci, &[ci.trust(), fixtures::rule("signed", rule())]);
    let plain = Webhook::start(&ci, &[plain_rule()]);
    let cart = deployment("cart", &ci.image("1"));
    let cases = [&plain, &signed]
        .map(|webhook| (webhook, eventually("admission", || webhook.deploy(&cart))));
    let (mut rounds, began) = (0, Instant::now());
    let before = [&plain, &signed].map(|webhook| cpu_time(webhook.process.pid()));
    while began.elapsed() < Duration::from_secs(30) {
        for (webhook, stored) in &cases {
            (0..100).for_each(|_| assert_eq!(webhook.review("validate", stored)["allowed"], true));
        }
        rounds += 100;
    }
    let [plain, signed] =
        [0, 1].map(|at| (cpu_time(cases[at].0.process.pid()) - before[at]) / rounds);
    let added = (signed.div_duration_f64(plain) - 1.0) * 100.0;
    println!(
        "CPU of a review, over {rounds} each: {plain:?} by name, {signed:?} by signature, {added:+.0}%"
    );
}

#[test]
#[ignore = "a measurement: set TEST_BINARY to a release build, and pass --ignored --nocapture"]
fn the_time_that_pinning_adds_to_a_pods_creation() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("pins");
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", shop.namespace);
    let (plain, pin) = (
        workload("Pod", "cart", "cart:1"),
        format!("cart:1@sha256:{}", "a".repeat(64)),
    );
    let pods = [
        (plain.clone(), "cart:1"),
        (plain.with(PINS, pin.as_str()), &pin),
    ];
    shop.user("system:kube-controller-manager", "edit");
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..500 {
        for ((pod, image), times) in pods.iter().zip(&mut times) {
            let request = sandbox
                .request(Method::POST, &path)
                .header("Impersonate-User", "system:kube-controller-manager");
            let began = Instant::now();
            let created: Value = request.json(pod).send().unwrap().json().unwrap();
            times.push(began.elapsed());
            assert_eq!(
                created["spec"]["containers"][0]["image"], *image,
                "{created}"
            );
        }
    }
    let [plain, pinned] = times.map(|mut times| *times.select_nth_unstable(250).1);
    println!("median dry run of a controller's Pod: {plain:?} without pins, {pinned:?} with");
}
