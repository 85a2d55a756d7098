//! MetricChecks on a real Prometheus.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::{await_event, await_object, metric_check, time};
use crate::support::fixtures::{With, deployment};
use crate::support::prometheus::{PASSWORD, Prometheus, serve};
use crate::support::{self, Authority, Kubectl, POLICY_NAMESPACE, Signal, free_address, unique};

/// Waits until a check's condition has this reason, and returns its status.
#[track_caller]
pub fn await_reason(kubectl: &Kubectl, name: &str, reason: &str) -> Value {
    let holds = |check: &Value| check["status"]["conditions"][0]["reason"] == reason;
    await_object(kubectl, &format!("metriccheck/{name}"), holds)["status"].take()
}

pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)})
}

#[test]
fn a_bad_metric_denies_a_good_one_admits_and_a_dead_prometheus_denies() {
    let sandbox = support::shared();
    let errors = Arc::new(AtomicU32::new(7));
    let exported = errors.clone();
    let app = serve(move |_| Some(format!("errors {}\n", exported.load(Ordering::Relaxed))));
    let mut prometheus = Prometheus::scraping(&[app]);
    let (shop, org, name) = (
        sandbox.tenant("shop"),
        sandbox.within(POLICY_NAMESPACE),
        unique("errors"),
    );
    let expression = format!("metrics['{name}'].result == 'Pass'");
    let gate = shop.org_gate("healthy", json!({"expression": expression}));
    let cart = deployment("cart", "cart:1");
    org.apply(&metric_check(&name, &prometheus.url, "errors").with("/spec/interval", "2s"))
        .ok();
    shop.await_denied(&cart, &[&gate, "7 is not < 1"]);

    // A team's passing check of the same name changes nothing.
    let admin = shop.user("team-admin", "admin");
    admin.apply(&metric_check(&name, &prometheus.url, "0")).ok();
    await_reason(&shop, &name, "ThresholdMet");
    shop.team_gate("own", json!({"expression": expression}));
    support::until("only the org's gate to deny", || {
        !admin
            .dry_run(&cart)
            .denied(&[&gate])
            .stderr
            .contains("own (team)")
    });
    let shadow = metric_check(&name, &prometheus.url, "0");
    admin
        .within(POLICY_NAMESPACE)
        .apply(&shadow)
        .fails(&["forbidden"]);
    let forged = json!({"status": {"result": "Pass"}});
    admin
        .patch(&format!("metriccheck/{name} --subresource=status"), &forged)
        .fails(&["forbidden"]);

    errors.store(0, Ordering::Relaxed);
    shop.await_allowed(&cart);
    await_object(&org, &format!("policygate/{gate}"), |it| {
        it["status"]["open"] == true
    });
    assert_eq!(await_event(&org, &name, "ThresholdMet"), "0 < 1");

    prometheus.process.stop(Signal::KILL);
    shop.await_denied(&cart, &[&gate, "cannot reach Prometheus"]);
    await_object(&org, &format!("policygate/{gate}"), |it| {
        it["status"]["open"] == false
    });
    org.kubectl(&format!("delete metriccheck/{name}")).ok();
    shop.kubectl("delete metricchecks --all").ok();
}

#[test]
fn each_way_to_fail_has_its_own_reason() {
    let sandbox = support::shared();
    let prometheus = Prometheus::scraping(&[]);
    let shop = sandbox.tenant("shop");
    let url = prometheus.url.as_str();
    let (slashed, wrong_path) = (format!("{url}/"), format!("{url}/nowhere"));
    let nobody = format!("http://{}/?key=hunter2", free_address());
    let two = "vector(0) or label_replace(vector(0), 'a', 'b', '', '')";
    let cases = [
        (url, "0.25", "ThresholdMet", "0.25 < 1"),
        (&slashed, "vector(0) + 0.5 # a&b", "ThresholdMet", "0.5 < 1"),
        (url, "1", "ThresholdMissed", "1 is not < 1"),
        (url, "no_such_metric", "EmptyResult", "no series"),
        (url, two, "MultipleSeries", "2 series"),
        (url, "0/0", "NotANumber", "NaN"),
        (url, "sum(", "QueryRejected", "parse error"),
        (
            url,
            "vector(0)[1m:10s]",
            "UnexpectedResponse",
            "scalar or instant vector",
        ),
        (url, "vector(0)[1d:1s]", "ResponseTooLarge", "1 MiB"),
        (&wrong_path, "0", "HTTPError", "HTTP 404"),
        (&nobody, "0", "Unreachable", "refused"),
    ];
    let checks = cases.iter().enumerate().map(|(index, (url, query, ..))| {
        metric_check(&format!("case-{index}"), url, query).with("/spec/interval", "1h")
    });
    shop.apply(&list(checks)).ok();
    for (index, (_, query, reason, words)) in cases.into_iter().enumerate() {
        let status = await_reason(&shop, &format!("case-{index}"), reason);
        assert!(
            status["reason"].as_str().unwrap().contains(words),
            "{query}: {status}"
        );
        assert!(!status.to_string().contains("hunter2"), "{status}");
        assert_eq!(
            status["result"] == "Pass",
            reason == "ThresholdMet",
            "{status}"
        );
        assert_eq!(
            status["lastValue"].is_string(),
            reason.starts_with("Threshold"),
            "{status}"
        );
    }

    // The other spelling of the threshold. A new spec is queried at once, whatever the interval.
    let flat = json!({"spec": {"threshold": 1, "operator": "gte"}});
    shop.patch("metriccheck/case-2", &flat).ok();
    let status = await_reason(&shop, "case-2", "ThresholdMet");
    assert_eq!(
        (&status["reason"], &status["observedGeneration"]),
        (&json!("1 >= 1"), &json!(2))
    );
}

#[test]
fn a_secret_authenticates_and_a_hung_server_delays_no_other() {
    let sandbox = support::shared();
    let authority = Authority::new();
    let mut prometheus = Prometheus::guarded(&authority);
    // Prometheus itself checks no bearer token, so this stands in for a proxy that does.
    let proxy = serve(|head| {
        let answer =
            json!({"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}});
        head.contains(&format!("Bearer {PASSWORD}"))
            .then(|| answer.to_string())
    });
    let shop = sandbox.tenant("shop");
    let check = |name, url: &str| metric_check(name, url, "0").with("/spec/secretRef/name", name);
    shop.apply(&list([
        check("basic", &prometheus.url),
        check("bearer", &format!("http://{proxy}")),
    ]))
    .ok();
    let login = |password, ca: &Authority| {
        secret(
            "basic",
            json!({"username": "reader", "password": password, "ca.crt": ca.pem()}),
        )
    };
    let says = |reason, words| {
        let status = await_reason(&shop, "basic", reason);
        assert!(
            status["reason"].as_str().unwrap().contains(words),
            "{status}"
        );
    };
    says("BadSecret", "the Secret basic does not exist");
    shop.apply(&login(PASSWORD, &Authority::new())).ok();
    says("Unreachable", "certificate");
    shop.apply(&login("wrong", &authority)).ok();
    says("HTTPError", "HTTP 401");
    let token = secret("bearer", json!({"token": format!("{PASSWORD}\n")}));
    shop.apply(&list([login(PASSWORD, &authority), token])).ok();
    says("ThresholdMet", "0 < 1");
    await_reason(&shop, "bearer", "ThresholdMet");

    prometheus.process.signal(Signal::STOP);
    let mut queried = std::collections::BTreeSet::new();
    support::until("the time-out", || {
        let checks = shop.list("metricchecks");
        queried.insert(time(&checks[1]["status"]["lastEvaluatedAt"]));
        checks[0]["status"]["conditions"][0]["reason"] == "Timeout"
    });
    assert!(
        queried.len() > 2,
        "a steady check must go on being written: {queried:?}"
    );

    let shown = shop.get("metricchecks,events").to_string() + &sandbox.log("controller");
    assert!(!shown.contains(PASSWORD));
    shop.kubectl("delete metricchecks --all").ok();
}
