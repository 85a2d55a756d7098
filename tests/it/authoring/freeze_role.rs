//! The role that may freeze, and the one that may override.

use serde_json::json;

use crate::support::fixtures::{self, With, deployment};
use crate::support::{self, Kubectl, POLICY_NAMESPACE, Run, Sandbox, unique, until};

const ONLY_FREEZES: &str = "may only create and delete what tidegate freeze writes";

/// A user who has only the role that freezes.
pub(super) fn commander(sandbox: &Sandbox) -> Kubectl {
    let user = unique("commander");
    let bind =
        format!("create clusterrolebinding {user} --clusterrole=tidegate-freeze --user={user}");
    sandbox.kubectl(&bind).ok();
    let commander = sandbox.within(POLICY_NAMESPACE).as_user(&user);
    until("the binding", || {
        commander
            .kubectl("auth can-i create policygates")
            .succeeded()
    });
    commander
}

#[test]
fn the_freeze_role_freezes_and_lifts_and_touches_no_other_gate() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("freeze"));
    let commander = commander(sandbox);
    let kubeconfig = commander.own_kubeconfig();
    let run = |line: &str| sandbox.tidegate(line).env("KUBECONFIG", &kubeconfig).run();
    let cart = deployment("cart", "cart:1");

    let environment = &shop.environment;
    run(&format!(
        "freeze -e {environment} --for 1h --reason test --name {name}"
    ))
    .ok()
    .never_says("warning");
    shop.dry_run(&cart).denied(&[&name]);
    run("freeze list").ok().prints(&[&name]);
    let stored = commander.get(&format!("policygate/{name}"));
    run(&format!("freeze lift {name}"))
        .ok()
        .never_says("warning");
    shop.dry_run(&cart).ok();

    let gate = shop.freeze();
    let blackout =
        json!({"type": "blackout", "start": "2000-01-01T00:00:00Z", "end": "2000-01-02T00:00:00Z"});
    let window = unique("holidays");
    sandbox
        .apply(&fixtures::window(&window, blackout.clone()))
        .ok();
    for target in [
        format!("policygate/{gate}"),
        format!("changewindow/{window}"),
    ] {
        commander
            .kubectl(&format!("delete {target}"))
            .fails(&[ONLY_FREEZES]);
        commander
            .kubectl(&format!("label {target} tidegate.io/freeze=x"))
            .fails(&["cannot patch"]);
    }
    let metadata = &stored["metadata"];
    let freeze = fixtures::object(
        "kardinal.io/v1alpha1",
        "PolicyGate",
        &name,
        stored["spec"].clone(),
    )
    .with("/metadata/labels", metadata["labels"].clone())
    .with("/metadata/annotations", metadata["annotations"].clone());
    commander.send("create --dry-run=server", &freeze).ok();
    for other in [
        freeze.clone().with("/spec/expression", "true"),
        freeze.clone().with("/spec/match", json!({})),
        freeze.clone().with("/spec/rollbacks", "judge"),
        freeze
            .clone()
            .labelled("kardinal.io/type", "skip-permission"),
        freeze.with("/metadata/finalizers", json!(["example.com/keep"])),
        fixtures::window(&name, blackout),
    ] {
        commander.send("create", &other).fails(&[ONLY_FREEZES]);
    }
    sandbox
        .kubectl(&format!("delete changewindow/{window}"))
        .ok();
}

#[test]
fn break_glass_alone_opens_a_list_of_apps_and_a_gate_of_a_moment_ago() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let kubeconfig = shop.user("oncall", "tidegate-break-glass").own_kubeconfig();
    let run = |line: &str| sandbox.tidegate(line).env("KUBECONFIG", &kubeconfig).run();
    let gate = shop.freeze();
    let line = format!("override --reason outage --app cart,search --gate {gate}");
    let opened = run(&line);
    opened
        .ok()
        .prints(&["for cart in", "for search in"])
        .never_says("warning");
    for app in ["cart", "search"] {
        shop.dry_run(&deployment(app, "app:1")).ok();
    }
    shop.dry_run(&deployment("till", "app:1")).denied(&[&gate]);
    assert_eq!(run(&line).ok().stdout, opened.stdout);
    assert_eq!(shop.list("gateoverrides").len(), 2);
    run(&format!("{line} --for 2h")).ok();
    assert_eq!(shop.list("gateoverrides").len(), 4);
    run("override --reason outage --app cart,")
        .exits(2)
        .says(&["is empty"]);

    let path = |group: &str, kind: &str| {
        format!(
            "/apis/{group}/v1alpha1/namespaces/{}/{kind}",
            shop.namespace
        )
    };
    let ends = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(5);
    for name in (0..20).map(|_| unique("new")) {
        let gate = fixtures::gate(&name, &shop.environment, json!({"expression": "false"}));
        let spec = json!({"reason": "outage", "expiresAt": format!("{ends:.0}"), "gates": [name]});
        let glass = fixtures::object("tidegate.io/v1alpha1", "GateOverride", &name, spec);
        sandbox
            .post(&path("kardinal.io", "policygates"), &gate)
            .unwrap();
        sandbox
            .post(&path("tidegate.io", "gateoverrides"), &glass)
            .unwrap();
    }
}
