//! HttpChecks, and the ready-made gates that use them, against stand-ins on loopback.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::metrics::{list, secret};
use super::{await_object, in_seconds};
use crate::support::fixtures::{With, deployment, object};
use crate::support::prometheus::serve;
use crate::support::{
    self, Kubectl, POLICY_NAMESPACE, Run, Tenant, eventually, free_address, unique,
};

const KEY: &str = "u+9Qx7stand-in";

fn http_check(name: &str, url: &str) -> Value {
    let spec = json!({"url": url, "expression": "body.ok", "interval": "1h"});
    object("tidegate.io/v1alpha1", "HttpCheck", name, spec)
}

/// A ready-made check and its gate in force under a unique name, asking a stand-in.
struct Example {
    org: Kubectl,
    name: String,
    /// The reply, or `None` for a 401, and how many requests have had it.
    reply: Arc<Mutex<(Option<Value>, usize)>>,
}

impl Example {
    /// The stand-in answers only a request that has each of `expected`.
    fn start(shop: &Tenant, file: &str, login: Value, expected: Vec<String>) -> Self {
        let documents: Vec<Value> = serde_saphyr::from_multiple(file).unwrap();
        let [check, gate] = <[Value; 2]>::try_from(documents).unwrap();
        let stem = check["metadata"]["name"].as_str().unwrap().to_owned();
        let (org, name) = (shop.within(POLICY_NAMESPACE), unique(&stem));
        let reply = Arc::new(Mutex::new((None::<Value>, 0)));
        let served = reply.clone();
        let address = serve(move |head| {
            let mut reply = served.lock().unwrap();
            reply.1 += 1;
            let is_right = expected.iter().all(|part| head.contains(part));
            reply.0.as_ref().filter(|_| is_right).map(Value::to_string)
        });
        let path = check["spec"]["url"]
            .as_str()
            .unwrap()
            .splitn(4, '/')
            .last()
            .unwrap();
        let url = format!("http://{address}/{path}");
        let mut check = (check.with("/metadata/name", name.as_str()))
            .with("/spec/url", url)
            .with("/spec/interval", "1s");
        if !login.is_null() {
            org.apply(&secret(&name, login)).ok();
            check = check.with("/spec/secretRef/name", name.as_str());
        }
        org.apply(&check).ok();
        let expression = gate["spec"]["expression"].as_str().unwrap();
        let expression =
            expression.replace(&format!("checks.{stem}"), &format!("checks['{name}']"));
        shop.org_gate(&stem, gate["spec"].clone().with("/expression", expression));
        Self { org, name, reply }
    }

    fn answer(&self, reply: impl Into<Option<Value>>) {
        *self.reply.lock().unwrap() = (reply.into(), 0);
    }

    /// The status once one poll has had the present reply, which is when the next has begun.
    fn status_after_one_poll(&self) -> Value {
        support::until("a second poll", || self.reply.lock().unwrap().1 >= 2);
        self.org.get(&format!("httpcheck/{}", self.name))["status"].take()
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        let _deleted = self.org.kubectl(&format!("delete httpcheck/{}", self.name));
    }
}

#[test]
fn a_pagerduty_incident_closes_the_gate_within_one_interval_and_a_team_sees_why() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let header = format!("Token token={KEY}");
    let expected = vec![
        "GET /incidents?statuses[]=triggered&statuses[]=acknowledged&urgencies[]=high".to_owned(),
        format!("authorization: {header}"),
    ];
    let file = include_str!("../../../policies/pagerduty.yaml");
    let pager = Example::start(&shop, file, json!({"authorization": header}), expected);
    let page = |incidents| json!({"incidents": incidents, "limit": 25, "offset": 0, "more": false});
    let cart = deployment("cart", "cart:1");
    pager.answer(page(json!([])));
    shop.await_allowed(&cart);

    pager.answer(page(
        json!([{"incident_number": 4711, "status": "triggered", "urgency": "high"}]),
    ));
    assert_eq!(pager.status_after_one_poll()["passed"], false);
    let need = format!("it needs the check {} to pass", pager.name);
    shop.await_denied(&cart, &["with the value [4711]", &need]);

    let viewer = shop.user(&unique("viewer"), "view");
    (viewer.within(POLICY_NAMESPACE).kubectl("get httpchecks")).fails(&["forbidden"]);
    let (own, line) = (
        Kubectl::new(&viewer.own_kubeconfig()),
        "explain --cluster -f -",
    );
    let read = format!("checks[{:?}].passed = false", pager.name);
    let _explained = eventually("the team's verdict", || {
        let output = own.tidegate(line).run_with_input(cart.to_string());
        output.check(|output| output.code == Some(1) && output.stdout.contains(&read))
    });

    pager.answer(None);
    shop.await_denied(&cart, &["the server answered HTTP 401"]);
    let shown = pager
        .org
        .get("httpchecks,events,policygates,clusterfacts")
        .to_string();
    assert!(!(shown + &sandbox.log("controller")).contains(KEY));
    pager.answer(page(json!([])));
    shop.await_allowed(&cart);
}

#[test]
fn a_major_statuspage_incident_closes_the_gate() {
    let shop = support::shared().tenant("shop");
    let expected = vec!["GET /api/v2/incidents/unresolved.json ".to_owned()];
    let file = include_str!("../../../policies/statuspage.yaml");
    let page = Example::start(&shop, file, Value::Null, expected);
    let incident = |impact| {
        let incident = json!({"name": "Checkout fails", "status": "identified", "impact": impact});
        json!({"page": {"id": "p1", "name": "Shop"}, "incidents": [incident]})
    };
    let cart = deployment("cart", "cart:1");
    page.answer(incident("major"));
    shop.await_denied(&cart, &["no major incident", "Checkout fails"]);
    page.answer(incident("minor"));
    shop.await_allowed(&cart);
}

#[test]
fn only_a_current_servicenow_change_opens_the_gate() {
    let shop = support::shared().tenant("shop");
    let expected = vec![
        "GET /api/now/table/change_request?sysparm_query=state%3D-1%5Eapproval%3Dapproved"
            .to_owned(),
        format!("Basic {}", BASE64_STANDARD.encode(format!("reader:{KEY}"))),
    ];
    let file = include_str!("../../../policies/servicenow.yaml");
    let desk = Example::start(
        &shop,
        file,
        json!({"username": "reader", "password": KEY}),
        expected,
    );
    let change = |number, approval, start: i64| {
        let [start, end] =
            [start, start + 7200].map(|at| in_seconds(at).strftime("%F %T").to_string());
        json!({"number": number, "state": "-1", "approval": approval, "start_date": start, "end_date": end})
    };
    desk.answer(json!({"result": [
        change("CHG1", "approved", -3600),
        change("CHG2", "requested", -3600),
        change("CHG3", "approved", 3600),
        change("CHG4", "approved", -9000),
        change("CHG5", "approved", -3600).with("/start_date", ""),
    ]}));
    let cart = deployment("cart", "cart:1");
    let naming = |number| {
        (cart.clone()).with(
            "/metadata/annotations",
            json!({"example.com/change": number}),
        )
    };
    shop.await_allowed(&naming("CHG1"));
    assert_eq!(desk.status_after_one_poll()["value"], json!(["CHG1"]));
    for manifest in [&naming("CHG2"), &cart] {
        shop.dry_run(manifest)
            .denied(&["must name a change request"]);
    }
}

#[test]
fn each_way_for_a_check_to_fail_has_its_cause() {
    let sandbox = support::shared();
    let (shop, org) = (sandbox.tenant("shop"), sandbox.within(POLICY_NAMESPACE));
    let answering = |reply: String| serve(move |_| Some(reply.clone()));
    let url = |address: SocketAddr| format!("http://{address}/?key=hunter2");
    let cases = [
        (free_address(), "no answer: "),
        (answering("<html>".into()), "the reply is not JSON"),
        (
            answering("{}".into()),
            "spec.expression failed on the reply",
        ),
        (answering(" ".repeat(2 << 20)), "larger than 1 MiB"),
    ]
    .map(|(address, cause)| (unique("failing"), address, cause));
    let checks = list(
        cases
            .iter()
            .map(|(name, address, _)| http_check(name, &url(*address))),
    );
    org.apply(&checks).ok();
    for (name, _, cause) in &cases {
        let has_status = |check: &Value| check["status"].is_object();
        let status = await_object(&org, &format!("httpcheck/{name}"), has_status)["status"].take();
        let text = status.to_string();
        assert!(
            text.contains(cause) && !text.contains("hunter2"),
            "{status}"
        );
        assert!(status["passed"].is_null(), "{status}");
    }
    org.send("delete", &checks).ok();

    // A team may write a check, but with no allowedHosts it reaches nothing.
    let editor = shop.user(&unique("editor"), "edit");
    let own = http_check("own", &url(answering(r#"{"ok": true}"#.into())));
    editor.apply(&own).ok();
    shop.team_gate("own", json!({"expression": "checks.own.passed"}));
    shop.await_denied(
        &deployment("cart", "cart:1"),
        &["must be in the install's allowedHosts"],
    );
    let misspelt = own.with("/spec/expression", "bdy.ok");
    editor
        .dry_run(&misspelt)
        .denied(&["spec.expression: line 1, column 1"]);
}
