//! GateExceptions on a cluster.

use serde_json::{Value, json};

use crate::support::fixtures::{self, With, deployment};
use crate::support::{self, POLICY_NAMESPACE, Run, eventually, unique};

fn exception(gate: &str, spec: Value) -> Value {
    let spec = spec
        .with("/gates", json!([gate]))
        .with("/reason", "The vendor's image");
    fixtures::object(
        "tidegate.io/v1alpha1",
        "GateException",
        &unique("vendor"),
        spec,
    )
}

#[test]
fn an_exception_counts_everywhere_until_it_ends() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let gate = shop.org_gate(
        "signed",
        json!({"expression": "false", "message": "Not allowed", "match": {}}),
    );
    let own = exception(&gate, json!({"workloads": ["cart"]}));
    shop.user("dev", "edit")
        .apply(&own)
        .denied(&["is an org gate"]);

    let policies = sandbox.within(POLICY_NAMESPACE);
    let granted = exception(
        &gate,
        json!({"namespaces": [shop.namespace], "workloads": ["cart"], "expiresAt": "2099-01-01T00:00:00Z"}),
    );
    let name = format!(
        "gateexception/{}",
        granted["metadata"]["name"].as_str().unwrap()
    );
    policies.apply(&granted).ok();
    assert!(policies.get(&name)["metadata"]["annotations"]["tidegate.io/created-by"].is_string());
    shop.await_allowed(&deployment("cart", "cart:1"));
    shop.deploy("cart", "cart:1");
    shop.apply(&deployment("web", "web:1"))
        .denied(&["Not allowed"]);

    let run = |line: &str| sandbox.tidegate(line).args(["-n", &shop.namespace]).run();
    run("audit")
        .ok()
        .prints(&["Deployment/cart", "excepted", "The vendor's image"]);
    run("explain deployment/cart --at 2098-12-31T23:59:59Z")
        .ok()
        .prints(&["until 2099-01-01T00:00:00Z"]);
    run("explain deployment/cart --image cart:2 --at 2099-01-01T00:00:00Z")
        .exits(1)
        .prints(&["Not allowed"]);
    let reported = |wanted: &str| {
        eventually("the Report", || {
            let found = shop
                .kubectl("get reports -o jsonpath={..results[*].result}")
                .stdout;
            (found == wanted).then_some(()).ok_or(found)
        });
    };
    reported("skip");
    eventually("the record", || {
        let log = run("log").stdout;
        log.contains(&format!("passed {gate} by an exception"))
            .then_some(())
            .ok_or(log)
    });

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2);
    policies
        .apply(&granted.with("/spec/expiresAt", soon.to_string()))
        .ok();
    reported("fail");
    run("audit").exits(1).prints(&["Not allowed"]);
    shop.apply(&deployment("cart", "cart:2"))
        .denied(&["Not allowed"]);
    policies.kubectl(&format!("delete {name}")).ok();
}
