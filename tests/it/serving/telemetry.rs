//! Logs, metrics and traces.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::routing::post;
use serde_json::json;

use super::rig::{FREEZE, FROM_SIDECAR, FROZEN, Files, OPEN, Rig, creation, deploy, policies};
use crate::support::Signal;
use crate::support::fixtures::{self, With};

#[test]
fn a_denial_is_one_log_line_without_the_object() {
    for rig in Rig::both() {
        let env = json!([{"name": "PASSWORD", "value": "hunter2"}]);
        let review =
            deploy(FROZEN).with("/request/object/spec/template/spec/containers/0/env", env);
        rig.validate(&review).denied(&[FREEZE]);
        rig.validate(&deploy(OPEN)).allowed();

        let lines = rig.webhook.logged("denied");
        assert_eq!(lines.len(), 1, "{lines:?}");
        let fields = ["uid", "kind", "namespace", "name", "user"].map(|key| &lines[0][key]);
        let uid = review["request"]["uid"].as_str().unwrap();
        assert_eq!(fields, [uid, "Deployment", FROZEN, "cart", "dev"]);
        assert!(lines[0]["reason"].as_str().unwrap().contains(FREEZE));
        assert!(rig.webhook.logged("admitted").is_empty());
        assert!(!rig.webhook.process.log().contains("hunter2"));
    }
}

#[test]
fn metrics_count_verdicts_and_name_nothing_that_a_team_chose() {
    let team_gate = fixtures::gate("teams-own", "prod", json!({"expression": "false"}));
    let mut policies = policies();
    policies.push(team_gate.with("/metadata/namespace", FROZEN));
    let rig = Rig::embedded(&policies);
    rig.is_well();
    let unpinned = creation(OPEN, &fixtures::deployment("cart", "cart:latest"));
    rig.validate(&unpinned).warned("Pin the image");
    assert_eq!(rig.post("/mutate", "{").0, 400);

    let expected = r#"
        tidegate_admission_requests_total{route="validate",result="allowed"} 2
        tidegate_admission_requests_total{route="validate",result="denied"} 1
        tidegate_admission_requests_total{route="validate",result="failed"} 0
        tidegate_admission_requests_total{route="mutate",result="refused"} 1
        tidegate_admission_duration_seconds_count{route="validate"} 3
        tidegate_gate_failures_total{gate="freeze",scope="org",mode="enforce",result="fail"} 1
        tidegate_gate_failures_total{gate="pinned",scope="org",mode="warn",result="fail"} 1
        tidegate_gate_failures_total{gate="",scope="team",mode="enforce",result="fail"} 1
        tidegate_snapshot_gates{scope="org"} 2
        tidegate_snapshot_gates{scope="team"} 1
        tidegate_snapshot_ready 1"#;
    let (_, text) = rig.webhook.get("/metrics");
    for line in expected.trim().lines().map(str::trim) {
        assert!(text.lines().any(|it| it == line), "{line} in:\n{text}");
    }
    for chosen in [FROZEN, "cart", "teams-own"] {
        assert!(!text.contains(chosen), "{chosen} in:\n{text}");
    }
}

#[test]
fn one_trace_runs_from_the_caller_through_webhook_and_sidecar() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.unwrap();
    let collector = format!("--otlp-endpoint=http://{}", listener.local_addr().unwrap());
    let exports = Arc::<Mutex<Vec<Bytes>>>::default();
    let received = exports.clone();
    let collect = async move |body: Bytes| received.lock().unwrap().push(body);
    let routes = axum::Router::new().route("/v1/traces", post(collect));
    runtime.spawn(axum::serve(listener, routes).into_future());

    let mut rig = Rig::start(Files::new(&policies()), &[FROM_SIDECAR, &collector]);
    rig.start_sidecar(&[&collector]);
    // Ids travel as raw bytes in protobuf, so printable ones can be searched for.
    let (trace, caller) = ("a-trace-id-of-16", "a-caller");
    let traceparent = format!("00-{}-{}-01", hex::encode(trace), hex::encode(caller));
    let request = rig.client.post(format!("https://{}/validate", rig.address));
    let request = request.header("traceparent", traceparent);
    request.json(&deploy(FROZEN)).send().unwrap();
    assert!(rig.webhook.process.stop(Signal::INT).success());
    assert!(rig.sidecar().stop(Signal::INT).success());

    let exports = exports.lock().unwrap();
    let exports: Vec<_> = exports
        .iter()
        .map(|it| String::from_utf8_lossy(it))
        .collect();
    let subject = "Deployment shop/cart";
    for parts in [
        &["tidegate-webhook", trace, caller, "validate", subject][..],
        &["tidegate-evaluator", trace, "evaluate"],
    ] {
        let whole = |export: &std::borrow::Cow<str>| parts.iter().all(|it| export.contains(it));
        assert!(exports.iter().any(whole), "{parts:?} in {exports:?}");
    }
}

#[test]
fn the_log_tells_a_dry_run_in_a_review_as_the_api_server_writes_it() {
    for rig in Rig::both() {
        let request = &deploy(FROZEN)["request"];
        let head = ["uid", "kind", "name", "namespace", "operation", "userInfo"];
        let fields = head.into_iter().chain(["object", "oldObject"]);
        let fields = String::from_iter(fields.map(|key| format!("\"{key}\":{},", request[key])));
        for is_dry_run in [true, false] {
            let start = r#""kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1""#;
            let review = format!(r#"{{{start},"request":{{{fields}"dryRun":{is_dry_run}}}}}"#);
            assert!(rig.post("/validate", review).1.contains(FREEZE));
        }
        let lines = rig.webhook.logged("denied");
        let said = Vec::from_iter(lines.iter().map(|line| &line["dry_run"]));
        assert_eq!(said, [true, false]);
    }
}
