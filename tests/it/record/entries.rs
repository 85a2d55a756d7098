//! What is recorded, and what is not.

use serde_json::json;

use super::{await_entries, columns, log, no_gap, release};
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, Signal, eventually, eventually_eq};

#[test]
fn a_quarter_outlasts_its_objects_and_every_process() {
    let sandbox = support::private(&[]);
    let shop = sandbox.tenant_in("shop", "prod");
    let namespace = &shop.namespace;
    let as_user = |name: &str, line: &str| {
        sandbox
            .kubectl(&format!(
                "create clusterrolebinding {name} --clusterrole=cluster-admin --user={name}"
            ))
            .ok();
        let kubeconfig = shop.as_user(name).own_kubeconfig();
        eventually(line, || {
            let output = sandbox.tidegate(line).env("KUBECONFIG", &kubeconfig).run();
            output.check(|output| output.succeeded()).map(drop)
        });
    };
    for version in 1..=24 {
        release(
            &sandbox,
            namespace,
            "ci",
            "cart",
            &format!("cart:{version}"),
        )
        .unwrap();
    }
    shop.await_rollout("deployment/cart");
    as_user(
        "fay",
        "freeze -e prod --for 1h --name sale --reason =SUM(A1)",
    );
    shop.dry_run(&fixtures::deployment("cart", "cart:99"))
        .denied(&["sale"]);
    for _ in 0..30 {
        let denial = release(&sandbox, namespace, "dev", "cart", "cart:25").unwrap_err();
        assert!(denial.contains("sale (org)"), "{denial}");
    }
    as_user("olga", "override --for 10m --reason outage");
    release(&sandbox, namespace, "dev", "cart", "cart:25").unwrap();
    as_user("lev", "freeze lift sale");
    let glass = &shop.list("gateoverrides")[0]["metadata"]["name"];
    as_user(
        "rita",
        &format!("override revoke {}", glass.as_str().unwrap()),
    );
    let event = eventually("the denial's Event", || {
        let described = shop.kubectl("describe deployment/cart");
        described.check(|output| output.stdout.contains("Denied"))
    });
    event.prints(&["denied 25 from dev: sale: Releases are frozen"]);
    await_entries(&shop, "", 30, no_gap);
    sandbox
        .kubectl(&format!("delete namespace {namespace}"))
        .ok();

    let entries = await_entries(&sandbox, "-e prod", 30, |entry| entry["type"] != "gate");
    let mut wanted =
        Vec::from_iter((1..=24).map(|n| json!(["release", "ci", [format!("cart:{n}")], 1])));
    wanted.extend([
        json!(["freeze", "fay", [], 1]),
        json!(["denial", "dev", ["cart:25"], 30]),
        json!(["override", "olga", [], 1]),
        json!(["release", "dev", ["cart:25"], 1]),
        json!(["lift", "lev", [], 1]),
        json!(["revoke", "rita", [], 1]),
    ]);
    assert_eq!(
        columns(&entries, &["type", "user", "images", "count"]),
        json!(wanted)
    );
    let (passed, frozen) = (&entries[2], &entries[5]);
    assert_eq!(passed["gates"], json!(["sale"]));
    assert_eq!(passed["overrides"][0]["createdBy"], "olga");
    assert_eq!(
        passed["annotations"],
        json!({"tidegate.io/ticket": "CHG cart:25"})
    );
    assert_eq!(frozen["message"], "=SUM(A1)");
    sandbox
        .tidegate("log -A -o csv")
        .run()
        .prints(&[r#""'=SUM(A1)""#]);
    let table = sandbox.tidegate("log -A --type denial").run();
    table.prints(&["Deployment/cart", "30 tries since"]);
    let lines = sandbox.log("controller");
    let lines = lines
        .lines()
        .filter(|line| line.contains(r#""message":"recorded""#));
    assert_eq!(lines.count(), log(&sandbox, "-A").len());

    let before = log(&sandbox, "-A");
    assert!(before.iter().all(no_gap), "{before:?}");
    assert_eq!(log(&sandbox, &format!("-n {namespace}")), entries);
    let processes = ["controller", "webhook", "evaluator"];
    processes
        .iter()
        .for_each(|name| sandbox.stop(name, Signal::TERM));
    sandbox.stop("kube-apiserver", Signal::KILL);
    sandbox.restart("kube-apiserver", &[]);
    processes
        .iter()
        .rev()
        .for_each(|name| sandbox.restart(name, &[]));
    // Once a later entry is filed, and the stopped processes' batches are gone, all has been read again.
    eventually("a release", || {
        release(&sandbox, "default", "ci", "marker", "marker:1")
    });
    await_entries(&sandbox, "-n default --app marker", 1, no_gap);
    eventually_eq("the old batches to go", false, || {
        let batches = sandbox.within("tidegate-system").list("recordbatches");
        batches.iter().any(|batch| batch["spec"]["last"] == true)
    });
    assert_eq!(log(&sandbox, "-A")[1..], before);
}

#[test]
fn each_change_to_a_gate_or_window_names_its_user_and_what_changed() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("gates");
    let (ada, bea) = (shop.user("ada", "edit"), shop.user("bea", "edit"));
    let gate = fixtures::gate("own", &shop.environment, json!({"expression": "false"}));
    let changes = |count| await_entries(&shop, "", count, no_gap);
    ada.apply(&gate).ok();
    ada.apply(&gate).ok();
    bea.patch("policygate/own", &json!({"spec": {"mode": "warn"}}))
        .ok();
    changes(2);
    for (count, environment) in [(3, "elsewhere"), (4, shop.environment.as_str())] {
        let moved = json!({}).labelled("kardinal.io/applies-to", environment);
        ada.patch("policygate/own", &moved).ok();
        changes(count);
    }
    // The label of a freeze must not put a team's gate where every team reads it.
    let freeze = json!({}).labelled("tidegate.io/freeze", "x");
    bea.patch("policygate/own", &freeze).ok();
    bea.kubectl("delete policygate/own --dry-run=server").ok();
    ada.kubectl("delete policygates --all").ok();
    let entries = changes(6);
    let moved_back = format!(
        r#"changed kardinal.io/applies-to to "{}""#,
        shop.environment
    );
    let rows = columns(&entries, &["type", "user", "message"]);
    assert_eq!(rows[0][1], "ada");
    assert!(
        rows[0][2]
            .as_str()
            .unwrap()
            .contains(r#""expression":"false""#),
        "{rows}"
    );
    let wanted = json!([
        ["gate", "bea", r#"changed mode to "warn""#],
        [
            "gate",
            "ada",
            r#"changed kardinal.io/applies-to to "elsewhere""#
        ],
        ["gate", "ada", moved_back],
        ["gate", "bea", r#"changed tidegate.io/freeze to "x""#],
        ["gate", "ada", "deleted"],
    ]);
    assert_eq!(json!(rows.as_array().unwrap()[1..]), wanted);

    let name = support::unique("window");
    let blackout =
        json!({"type": "blackout", "start": "2020-01-01T00:00:00Z", "end": "2020-01-02T00:00:00Z"});
    sandbox.apply(&fixtures::window(&name, blackout)).ok();
    sandbox.kubectl(&format!("delete changewindow/{name}")).ok();
    let entries = await_entries(sandbox, "-A --type gate", 2, |entry| entry["name"] == *name);
    let wanted = json!([["ChangeWindow", "admin"], ["ChangeWindow", "admin"]]);
    assert_eq!(columns(&entries, &["kind", "user"]), wanted);
}

#[test]
fn a_rollback_names_the_gate_it_passed_and_only_gitops_dry_runs_count() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("dry");
    for image in ["cart:1", "cart:2"] {
        shop.deploy("cart", image);
        eventually("the release to be healthy", || {
            let history = shop
                .tidegate(&format!("history -n {}", shop.namespace))
                .run();
            history
                .check(|output| {
                    output
                        .stdout
                        .lines()
                        .nth(1)
                        .is_some_and(|row| row.contains("healthy since"))
                })
                .map(drop)
        });
    }
    let freeze = shop.freeze();
    let next = fixtures::deployment("cart", "cart:3");
    let flux = "system:serviceaccount:flux-system:kustomize-controller";
    let ci = "system:serviceaccount:ci:runner";
    for (user, manager) in [
        ("ada", "kustomize-controller"),
        (ci, "kubectl"),
        (flux, "kustomize-controller"),
    ] {
        let line = format!(
            "apply --server-side --force-conflicts --dry-run=server --field-manager={manager}"
        );
        shop.user(user, "edit")
            .send(&line, &next)
            .denied(&[&freeze]);
    }
    shop.apply(&fixtures::deployment("cart", "cart:1")).ok();
    let wanted = json!([
        ["release", "admin", [], null],
        ["release", "admin", [], null],
        ["denial", flux, [freeze], null],
        ["release", "admin", [freeze], true],
    ]);
    // Until admission's account arrives, a release is dated in whole seconds.
    support::eventually_eq("the entries in order", wanted, || {
        columns(
            &await_entries(&shop, "", 4, no_gap),
            &["type", "user", "gates", "rollback"],
        )
    });

    shop.apply(&fixtures::workload("Job", "check-2", "cart:1"))
        .ok();
    let job = &await_entries(&shop, "", 5, no_gap)[0];
    assert_eq!(job["name"], "check-2");
    assert!(
        job["message"].as_str().unwrap().contains("not asked"),
        "{job}"
    );
}

#[test]
fn bad_flags_are_refused_by_name() {
    let sandbox = support::shared();
    for (flags, reason) in [
        ("--since yesterday", r#"--since: "yesterday" is no time"#),
        ("--type deploy", "possible values: release, denial"),
        ("-o yaml", "possible values: table, json, csv"),
    ] {
        let output = sandbox.tidegate(&format!("log {flags}")).run();
        output.exits(2).says(&[reason]);
    }
    log(sandbox, "-A");
    let early = sandbox
        .tidegate("log -A --since 2020-01-01 --limit 1")
        .run();
    early.ok().says(&["the record is complete only from"]);
}
