//! What `kubectl get` shows of gates and windows.

use serde_json::json;

use super::{await_event, await_object, in_seconds, time};
use crate::support::fixtures::{rule, window};
use crate::support::{self, Run, tidegate, unique};

#[test]
fn a_window_and_its_gate_follow_the_clock() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("sale"));
    let blackout = |end| {
        window(
            &name,
            json!({"type": "blackout", "start": in_seconds(-60), "end": end}),
        )
    };
    let (target, far) = (format!("changewindow/{name}"), in_seconds(3600));
    sandbox.apply(&blackout(far)).ok();
    let expression = format!("!changewindow['{name}']");
    shop.team_gate(
        "sale",
        json!({"expression": expression, "message": "The sale is on"}),
    );
    let active = await_object(sandbox, &target, |it| it["status"]["active"] == true);
    assert_eq!(time(&active["status"]["until"]), far);
    await_object(&shop, "policygate/sale", |it| {
        it["status"]["until"] == json!(far)
    });
    shop.kubectl("get policygates")
        .prints(&["VALID", "OPEN", &far.to_string(), "The sale is on"]);

    sandbox.apply(&blackout(in_seconds(4))).ok();
    let over = await_object(sandbox, &target, |it| it["status"]["active"] == false);
    assert_eq!(over["status"]["observedGeneration"], 2);
    assert!(over["status"]["until"].is_null(), "{over}");
    await_object(&shop, "policygate/sale", |it| it["status"]["open"] == true);
    await_event(&shop, "sale", "Open");
    await_event(&sandbox.within("default"), &name, "Allowing");
}

#[test]
fn a_gate_is_rewritten_only_when_its_state_changes() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let often = |expression: &str| json!({"expression": expression, "recheckInterval": "1s"});
    shop.apply(&rule("steady", often("release.app != 'cart'")))
        .warned(&["applies-to"]);
    let steady = await_object(&shop, "policygate/steady", |it| {
        it["status"]["valid"] == true
    });
    let status = &steady["status"];
    assert!(
        status["open"].is_null() && status["observedGeneration"] == 1,
        "{status}"
    );
    assert!(
        status["reason"].as_str().unwrap().contains("applies-to"),
        "{status}"
    );
    assert_eq!(status["conditions"][1]["status"], "Unknown");

    // By the time this one has opened, the other has been looked at again.
    shop.team_gate(
        "later",
        json!({"expression": format!("now > timestamp('{}')", in_seconds(4))}),
    );
    await_object(&shop, "policygate/later", |it| it["status"]["open"] == true);
    assert_eq!(shop.get("policygate/steady"), steady);
}

#[test]
fn an_unknown_module_is_refused_by_name() {
    let output = tidegate()
        .args(["controller", "--enable", "teleport"])
        .run();
    output.exits(2).says(&["no module \"teleport\""]);
}
