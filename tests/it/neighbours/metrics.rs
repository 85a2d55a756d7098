//! Stand-ins for Thanos and Mimir.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate_clients::login::Login;
use tidegate_clients::outbound::Outbound;
use tidegate_clients::prometheus::Prometheus;

use crate::support::fixtures::{With, object};
use crate::support::prometheus::serve;
use crate::support::{eventually_eq, shared};

pub fn answer(value: &str) -> Value {
    let result = json!([{"metric": {}, "value": [1, value]}]);
    json!({"status": "success", "data": {"resultType": "vector", "result": result}})
}

#[test]
fn only_a_whole_and_finite_answer_from_the_right_tenant_passes() {
    let server = serve(|head| {
        let warned = |warning| answer("0").with("/warnings", json!([warning]));
        let body = match head.split('/').nth(1)? {
            // Thanos would answer from the stores that are left.
            _ if !head.contains("partial_response=false") => return None,
            "store-down" => warned("receive series from store eu-1: connection refused"),
            "victoria" => answer("0").with("/isPartial", true),
            "remark" => warned("PromQL info: metric might not be a counter"),
            "infinite" => answer("-Inf"),
            "mimir" if head.contains("x-scope-orgid: shop") => answer("0"),
            _ => return None,
        };
        Some(body.to_string())
    });
    let shop = shared().tenant("shop");
    (shop.kubectl("create secret generic mimir --from-literal=X-Scope-OrgID=shop")).ok();
    let expected = [
        ("store-down", "Fail", "PartialResult"),
        ("victoria", "Fail", "PartialResult"),
        ("infinite", "Fail", "InfiniteValue"),
        ("remark", "Pass", "ThresholdMet"),
        ("mimir", "Pass", "ThresholdMet"),
    ];
    for (name, ..) in expected {
        let spec = json!({
            "prometheusURL": format!("http://{server}/{name}"), "query": "errors",
            "threshold": {"value": 1, "operator": "lt"}, "secretRef": {"name": "mimir"},
        });
        (shop.apply(&object("kardinal.io/v1alpha1", "MetricCheck", name, spec))).ok();
    }
    for (name, result, reason) in expected {
        eventually_eq(name, json!([result, reason]), || {
            let status = &shop.get(&format!("metriccheck/{name}"))["status"];
            json!([status["result"], status["conditions"][0]["reason"]])
        });
    }
}

/// A KeptnMetric with a range asks in this way.
#[tokio::test]
async fn a_range_must_be_whole_and_finite_too() {
    let server = serve(|head| {
        let range = |last| {
            let result = json!([{"metric": {}, "values": [[1, "0"], [2, last]]}]);
            answer("").with("/data", json!({"resultType": "matrix", "result": result}))
        };
        let body = match head.contains("query=infinite") {
            true => range("+Inf"),
            false => range("0").with("/warnings", json!(["store eu-1 is down"])),
        };
        head.contains("partial_response=false")
            .then(|| body.to_string())
    });
    let outbound = Outbound {
        allow_loopback: true,
        ..Outbound::default()
    };
    let server =
        Prometheus::new(&outbound, &format!("http://{server}"), &Login::default()).unwrap();
    let minute = Duration::from_secs(60);
    for (query, reason) in [("infinite", "InfiniteValue"), ("partial", "PartialResult")] {
        let range = server.range(query, jiff::Timestamp::now(), minute, minute, minute);
        assert_eq!(range.await.unwrap_err().reason(), reason);
    }
}
