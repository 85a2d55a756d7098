//! `freeze`, `override` and `history` against the real API server.

use serde_json::{Value, json};

use crate::support::fixtures::{deployment, gate};
use crate::support::{self, Output, Run, Tenant, eventually, unique};

fn run(tenant: &Tenant, line: &str) -> Output {
    tenant.tidegate(line).run()
}

fn listed_freeze(tenant: &Tenant, name: &str) -> Option<Value> {
    let all = run(tenant, "freeze list -o json").ok().json();
    all.as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .cloned()
}

#[test]
fn a_freeze_denies_until_it_is_lifted() {
    let sandbox = support::shared();
    let [shop, bank, other] = ["shop", "bank", "other"].map(|stem| sandbox.tenant(stem));
    let (name, cart) = (unique("freeze"), deployment("cart", "cart:1"));
    let line = format!(
        "freeze -e {},{} --for 2h --name {name} --reason",
        shop.environment, bank.environment
    );
    let freeze = |more: &[&str]| {
        shop.tidegate(&line)
            .arg("It's 'Black Friday'")
            .args(more)
            .run()
    };

    freeze(&["--dry-run"])
        .ok()
        .prints(&["would freeze", "covers 2 namespaces"]);
    assert_eq!(listed_freeze(&shop, &name), None);
    freeze(&[])
        .ok()
        .prints(&["covers 2 namespaces", &shop.namespace, &bank.namespace]);
    let listed = listed_freeze(&shop, &name).unwrap();
    assert_eq!(listed["state"], "active");
    let opens = format!("opens at {}", listed["end"].as_str().unwrap());
    for frozen in [&shop, &bank] {
        frozen
            .dry_run(&cart)
            .denied(&[&name, "It's 'Black Friday'", &opens]);
    }
    other.dry_run(&cart).ok();
    freeze(&[]).ok().prints(&[listed["end"].as_str().unwrap()]);
    freeze(&["--no-override"])
        .exits(2)
        .says(&["already exists; choose another --name"]);
    run(&shop, "freeze list")
        .ok()
        .prints(&[&name, "active", "Black Friday"]);

    run(&shop, &format!("freeze lift {name}")).ok();
    shop.dry_run(&cart).ok();
    assert_eq!(listed_freeze(&shop, &name), None);
    run(&shop, &format!("freeze lift {name}"))
        .ok()
        .prints(&["there is no freeze"]);
}

#[test]
fn a_freeze_can_be_extended_and_is_found_when_its_window_is_deleted() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("freeze"));
    let line = format!(
        "freeze -e {} --for 1h --name {name} --reason test",
        shop.environment
    );
    run(&shop, &line).ok();
    let (window, end) = (format!("changewindow/{name}"), "2100-01-01T00:00:00Z");
    shop.patch(&window, &json!({"spec": {"end": end}})).ok();
    assert_eq!(listed_freeze(&shop, &name).unwrap()["end"], end);
    let doctor = || run(&shop, &format!("doctor -n {}", shop.namespace));
    assert!(
        !doctor()
            .stdout
            .contains(&format!("platform-policies/{name}"))
    );

    shop.kubectl(&format!("delete {window}")).ok();
    assert_eq!(listed_freeze(&shop, &name).unwrap()["state"], "incomplete");
    let typo = shop.org(gate("typo", "prdo", json!({"expression": "true"})));
    doctor().prints(&[
        &format!("names the missing ChangeWindow {name}"),
        &format!("{typo} applies to prdo, but no Namespace"),
    ]);
    run(&shop, &line).exits(2).says(&["choose another --name"]);
    run(&shop, &format!("freeze lift {name}")).ok();
    assert_eq!(listed_freeze(&shop, &name), None);
}

#[test]
fn a_freeze_that_would_not_hold_writes_nothing() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("freeze"));
    let (environment, namespace) = (&shop.environment, &shop.namespace);
    for (flags, reason) in [
        (
            "-e prdo --for 1h".to_owned(),
            "no namespace is in the environment prdo",
        ),
        (format!("-e {environment}"), "--for"),
        (
            format!("-e {environment} --until 2020-01-01T00:00:00Z"),
            "has passed",
        ),
        (
            format!("-e {environment} --for 1h --policy-namespaces {namespace}"),
            "must live in a policy namespace",
        ),
    ] {
        run(
            &shop,
            &format!("freeze --name {name} --reason test {flags}"),
        )
        .exits(2)
        .says(&[reason]);
    }
    assert_eq!(listed_freeze(&shop, &name), None);

    let ordinary = shop.freeze();
    run(&shop, &format!("freeze lift {ordinary}"))
        .exits(2)
        .says(&["there is no freeze"]);
}

#[test]
fn a_scheduled_freeze_waits_for_its_start() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("freeze"));
    let when = "--from 2100-01-01T00:00:00Z --for 24h";
    run(
        &shop,
        &format!(
            "freeze -e {} --name {name} --reason test {when}",
            shop.environment
        ),
    )
    .ok();
    assert_eq!(listed_freeze(&shop, &name).unwrap()["state"], "scheduled");
    let check = |at: &str| {
        let line = format!("check --cluster -f - -n {} --at {at}", shop.namespace);
        shop.tidegate(&line)
            .run_with_input(deployment("cart", "cart:1").to_string())
    };
    check("2099-12-31T23:00:00Z").ok();
    check("2100-01-01T01:00:00Z")
        .exits(1)
        .prints(&["opens at 2100-01-02T00:00:00Z"]);
    run(&shop, &format!("freeze lift {name}")).ok();
}

#[test]
fn an_override_opens_its_app_until_it_is_revoked() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let (gate, cart) = (shop.freeze(), deployment("cart", "cart:1"));
    let glass = |line: &str| run(&shop, &format!("override {line} -n {}", shop.namespace));

    glass("--reason outage --for 48h")
        .exits(2)
        .says(&["at most 24h"]);
    glass("--reason outage --app none --gate typo")
        .exits(2)
        .says(&["no gate named \"typo\"", "opens nothing"]);
    assert_eq!(shop.list("gateoverrides").len(), 0);
    glass(&format!("--reason outage --app none --gate typo,{gate}"))
        .ok()
        .says(&["no gate named \"typo\""]);
    let opened = glass(&format!("--reason outage --app cart --gate {gate}"));
    let name = opened.ok().stdout.split(' ').next().unwrap();
    shop.dry_run(&cart).ok();
    shop.dry_run(&deployment("search", "search:1"))
        .denied(&[&gate]);

    let listed = glass("list -o json").ok().entry_named(name);
    assert_eq!(
        [&listed["createdBy"], &listed["app"], &listed["reason"]],
        ["admin", "cart", "outage"]
    );
    glass("list").ok().prints(&[name, &gate]);
    run(&shop, &format!("override revoke {name} -n default"))
        .exits(2)
        .says(&[&format!("is in {}; pass -n", shop.namespace)]);
    glass(&format!("revoke {name}")).ok();
    glass(&format!("revoke {name}"))
        .ok()
        .prints(&["there is no override"])
        .says(&["these are still in force"]);
    shop.dry_run(&cart).denied(&[&gate]);
}

#[test]
fn history_shows_releases_and_the_overrides_that_they_used() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let history = |line: &str| run(&shop, &format!("history -n {} {line}", shop.namespace));
    let await_healthy = |count: usize| {
        eventually("the release to be recorded", || {
            let output = history("deploy/cart -o json");
            let releases = output.ok().json();
            let done = releases.as_array().unwrap().len() == count
                && releases[0]["healthySince"].is_string();
            if done { Ok(releases) } else { Err(output) }
        })
    };
    history("").ok().says(&["No such release"]);
    for line in ["history", "override list", "override revoke any"] {
        run(&shop, &format!("{line} -n no-such-place"))
            .exits(2)
            .says(&["there is no namespace no-such-place"]);
    }
    shop.deploy("cart", "cart:1");
    await_healthy(1);
    let line = format!("check --cluster -f - -n {}", shop.namespace);
    let unchanged = deployment("cart", "cart:1").to_string();
    shop.tidegate(&line)
        .run_with_input(unchanged)
        .ok()
        .never_says("workloads");
    shop.team_gate("open", json!({"expression": "true"}));
    let glass = |app: &str| {
        run(
            &shop,
            &format!(
                "override --reason test --gate open --app {app} -n {}",
                shop.namespace
            ),
        )
    };
    glass("crat")
        .ok()
        .says(&["no app named \"crat\"", "its apps are cart"]);
    glass("cart").ok().never_says("no app named");
    let gate = shop.freeze();
    run(
        &shop,
        &format!("override --reason outage -n {}", shop.namespace),
    )
    .ok();
    shop.await_allowed(&deployment("cart", "cart:2"));
    shop.deploy("cart", "cart:2");

    let releases = await_healthy(2);
    assert_eq!(
        [
            &releases[0]["version"],
            &releases[0]["releasedBy"],
            &releases[1]["version"]
        ],
        ["2", "admin", "1"]
    );
    let used = format!("{gate} overridden by admin: outage");
    history("cart")
        .ok()
        .prints(&["Deployment/cart", "healthy since", &used]);
    assert_eq!(history("--app other -o json").ok().stdout, "[]\n");
}

#[test]
fn doctor_flags_a_misspelt_upstream() {
    let sandbox = support::shared();
    let [shop, qa] = ["shop", "qa"].map(|stem| sandbox.tenant(stem));
    let reading = |name: &str| json!({"expression": format!("upstream['{name}'].soakMinutes > 5")});
    shop.team_gate("right", reading(&qa.environment));
    shop.team_gate("wrong", reading("stagign"));
    let (name, upstream) = (&shop.namespace, &qa.namespace);
    let annotations =
        format!("tidegate.io/upstream=tset tidegate.io/upstream-namespaces={upstream},shop-aq");
    (shop.kubectl(&format!("annotate namespace {name} {annotations}"))).ok();
    let report = run(&shop, &format!("doctor -n {name}"));
    report.prints(&[
        &format!("{name}/wrong reads upstream.stagign, but no Namespace"),
        &format!("{name} names tset in tidegate.io/upstream, but no Namespace"),
        &format!("{name} names shop-aq in tidegate.io/upstream-namespaces, but there is no"),
    ]);
    for right in [format!("{name}/right"), format!("names {upstream} in")] {
        assert!(!report.stdout.contains(&right), "{report}");
    }
}
