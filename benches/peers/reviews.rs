//! Reviews as a real API server sends them, taken down by a webhook beside Tidegate's.

use bytes::Bytes;
use reqwest::Method;
use serde_json::{Value, json};

use crate::cluster::{self, as_applied, deployments, dry_create};
use crate::rules::{self, RULES};
use crate::servers::Server;
use crate::support::{Sandbox, until};

const NAMESPACE: &str = "shop";
/// Of creates, and again of updates. It is enough for each rule to be broken once in both.
const EACH: usize = 400;
/// The workloads that run, with Pods and a history, and get the updates.
const RUNNING: usize = 10;

pub struct Review {
    pub body: Bytes,
    /// The rules that it breaks.
    pub broken: Vec<&'static str>,
}

/// Creates and updates in turn. Half of the updates change the template, and the rest nothing.
pub fn record(sandbox: &Sandbox) -> Vec<Review> {
    cluster::create_namespace(sandbox, NAMESPACE);
    sandbox.apply(&rules::gates(0)).ok();
    let running = Vec::from_iter((0..RUNNING).map(|number| start(sandbox, EACH + number)));
    let recorder = Server::rival("record");
    cluster::register(sandbox, &recorder, NAMESPACE);
    let recorded = || recorder.processes[0].log();
    until("the gates and the recorder", || {
        let bad = rules::breaking(&RULES[RULES.len() - 1], 0);
        dry_create(sandbox, NAMESPACE, bad.to_string()).is_err() && !recorded().is_empty()
    });
    let skipped = recorded().len();
    let mut verdicts = Vec::new();
    for number in 0..EACH {
        let (object, passes) = rules::varied(number);
        let created = dry_create(sandbox, NAMESPACE, as_applied(object.clone()).to_string());
        let stored = &running[number / 2 % RUNNING];
        let updated = dry_update(sandbox, stored, (number % 2 == 0).then_some(object));
        for verdict in [created, updated] {
            assert_eq!(verdict.is_ok(), passes, "{verdict:?}");
            verdicts.push(rules::named_in(&verdict.err().unwrap_or_default()));
        }
    }
    let lines = recorded().split_off(skipped);
    assert_eq!(lines.lines().count(), verdicts.len());
    // A dry run is left out of the record, which would spare Tidegate some work.
    let real = |line: &str| line.replace(r#""dryRun":true"#, r#""dryRun":false"#) + "\n";
    let review = |(line, broken)| Review {
        body: real(line).into(),
        broken,
    };
    let reviews = lines.lines().zip(verdicts).map(review).collect();
    sandbox
        .kubectl("delete validatingwebhookconfiguration peer")
        .ok();
    reviews
}

/// Gives the Deployment as it is stored once its Pods are ready.
fn start(sandbox: &Sandbox, number: usize) -> Value {
    let (shop, object) = (sandbox.within(NAMESPACE), rules::good(number));
    let name = format!(
        "deployment/{}",
        object["metadata"]["name"].as_str().unwrap()
    );
    shop.apply(&object).ok();
    shop.await_rollout(&name);
    shop.get(&name)
}

/// Gives `stored` the labels, replicas and pod spec of `wanted`, or else leaves it as it is.
fn dry_update(sandbox: &Sandbox, stored: &Value, wanted: Option<Value>) -> Result<(), String> {
    let (mut object, name) = (stored.clone(), stored["metadata"]["name"].as_str().unwrap());
    object["metadata"]["resourceVersion"] = json!(null);
    if let Some(wanted) = wanted.map(as_applied) {
        json_patch::merge(
            &mut object["metadata"]["annotations"],
            &wanted["metadata"]["annotations"],
        );
        for path in ["/metadata/labels", "/spec/replicas", "/spec/template/spec"] {
            *object.pointer_mut(path).unwrap() = wanted.pointer(path).unwrap().clone();
        }
    }
    let query = "dryRun=All&fieldManager=kubectl-client-side-apply";
    let path = format!("{}/{name}?{query}", deployments(NAMESPACE));
    cluster::send(sandbox, Method::PUT, &path, object.to_string())
}
