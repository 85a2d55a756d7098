//! Approvals of what kubectl sends.

use std::io::{Read, Write};
use std::process::Stdio;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{approve, approve_as_told, require_approval, suggested};
use crate::record::await_entries;
use crate::support::fixtures::{self, With, deployment};
use crate::support::{Run, eventually_eq, shared};

#[test]
fn a_second_person_opens_exactly_what_the_diff_showed() {
    let team = shared().tenant("approved");
    team.apply(&deployment("cart", "cart:1")).ok();
    let ann = require_approval(&team);
    team.user("dev", "tidegate-approver");
    let dev = team.user("dev", "edit");
    let (two, three) = (deployment("cart", "cart:2"), deployment("cart", "cart:3"));
    let line = suggested(&dev.apply(&two).denied(&["needs a second person"]).stderr);
    (approve(&dev, &line).arg("--yes").run()).fails(&["you sent this change yourself"]);
    approve(&ann, &line).run().fails(&["nothing was written"]);

    // Another change arrives while the approver reads the diff.
    let mut asking = approve(&ann, "deploy/cart --reason reviewed");
    let mut asking = asking
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut shown, mut byte) = (String::new(), [0]);
    while !shown.ends_with("[y/N] ") {
        let read = asking.stdout.as_mut().unwrap().read_exact(&mut byte);
        read.unwrap_or_else(|error| panic!("{error}: {shown}"));
        shown.push(byte[0].into());
    }
    let changed = Vec::from_iter(shown.lines().filter(|line| line.starts_with(['-', '+'])));
    assert_eq!(changed.len(), 2, "{shown}");
    assert!(changed[0].ends_with(r#".image: "cart:1""#), "{shown}");
    assert!(changed[1].ends_with(r#".image: "cart:2""#), "{shown}");
    dev.apply(&three).denied(&["needs a second person"]);
    eventually_eq("both to wait", 2, || team.list("pendingchanges").len());
    asking.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert!(asking.wait_with_output().unwrap().status.success());
    dev.dry_run(&three)
        .denied(&["what was approved is other content"]);
    dev.dry_run(&two).ok();

    // A team reaches the same verdict with its own rights.
    let mut explain = crate::support::tidegate();
    explain.env("KUBECONFIG", dev.own_kubeconfig());
    (explain
        .args(["explain", "--cluster", "-f", "-"])
        .run_with_input(two.to_string()))
    .ok()
    .prints(&["release.approvals", "ann", "reviewed"]);
    let explain = |flags: &str| {
        let line = format!(
            "explain deployment/cart -n {} --as dev {flags}",
            team.namespace
        );
        team.tidegate(&line).run()
    };
    explain("--image cart:2").ok().prints(&["reviewed"]);
    explain("").exits(1).never_says("--change");

    let bob = team.user("bob", "tidegate-approver");
    approve(&bob, &line).args(["--reject", "--yes"]).run().ok();
    dev.apply(&two)
        .denied(&["bob rejected this change: reviewed"]);
    approve(&bob, &line).arg("--yes").run().ok();
    dev.apply(&two).ok();

    let is_told = |entry: &Value| entry["type"] == "approval" || entry["approvers"].is_array();
    let entries = await_entries(&dev, "", 6, is_told);
    let mut told = Vec::from_iter(entries.iter().map(|entry| {
        assert_eq!([&entry["kind"], &entry["name"]], ["Deployment", "cart"]);
        json!([entry["action"], entry["user"], entry["approvers"]]).to_string()
    }));
    told.sort();
    let wanted = [
        r#"["approved","ann",null]"#,
        r#"["approved","bob",null]"#,
        r#"["rejected","bob",null]"#,
        r#"["requested","dev",null]"#,
        r#"["requested","dev",null]"#,
        r#"[null,"dev",["bob"]]"#,
    ];
    assert_eq!(told, wanted);
    let is_waiting = |change: &Value| line.contains(change["spec"]["change"].as_str().unwrap());
    eventually_eq("the released change to go", false, || {
        team.list("pendingchanges").iter().any(is_waiting)
    });
}

#[test]
fn a_manifest_is_approved_beforehand_but_not_by_its_releaser_or_for_ever() {
    let team = shared().tenant("beforehand");
    let ann = require_approval(&team);
    team.user("dev", "tidegate-approver");
    let dev = team.user("dev", "edit");
    let cart = deployment("cart", "cart:1");
    let beforehand = |user, flags: &str, object: &Value| {
        approve(user, &format!("-f - --yes --reason planned {flags}"))
            .run_with_input(object.to_string())
    };
    beforehand(&dev, "", &cart).ok();
    dev.dry_run(&cart).denied(&["dev is the releaser"]);
    beforehand(&ann, "--for 9000h", &cart).fails(&["lasts at most 720h"]);
    beforehand(&ann, "", &cart).ok().prints(&[r#""cart:1""#]);
    dev.apply(&cart).ok();

    let job = fixtures::workload("Job", "migrate", "migrate:1");
    let denial = dev
        .apply(&job)
        .denied(&["needs a second person"])
        .stderr
        .clone();
    approve_as_told(&ann, &denial, &[r#""migrate:1""#]);
    dev.apply(&job).ok();

    let till = deployment("till", "till:1");
    beforehand(&ann, "--for 5s", &till).ok();
    dev.await_denied(&till, &["the approval by ann expired"]);
}

#[test]
fn an_approval_is_its_senders_and_tenants_write_neither_kind() {
    let sandbox = shared();
    let team = sandbox.tenant("authors");
    let ann = team.user("ann", "tidegate-approver");
    let expires = Timestamp::now() + SignedDuration::from_hours(1);
    let spec = json!({"change": "a".repeat(40), "reason": "reviewed", "expiresAt": expires,
        "user": "olga", "groups": ["sre"]});
    let claim = fixtures::object("tidegate.io/v1alpha1", "Approval", "claim", spec);
    ann.send("create", &claim.clone().with("/spec/change", "latest"))
        .denied(&["spec.change"]);
    ann.send("create", &claim).ok();
    let stored = team.get("approval/claim")["spec"].take();
    assert_eq!(stored["user"], "ann");
    assert_eq!(stored["groups"], json!(["system:authenticated"]));
    let other = json!({"spec": {"change": "b".repeat(40)}});
    team.patch("approval/claim", &other).denied(&["immutable"]);

    team.user("owner", "admin");
    let may = |user, verb, kind| sandbox.may(user, &team.namespace, verb, kind, "tidegate.io");
    assert!(may("owner", "list", "approvals") && may("ann", "list", "pendingchanges"));
    assert!(!may("owner", "create", "approvals") && !may("owner", "get", "pendingchanges"));
    assert!(!may("ann", "delete", "approvals"));
    for verb in ["create", "update", "patch", "delete"] {
        assert!(!may("owner", verb, "pendingchanges") && !may("ann", verb, "pendingchanges"));
    }
}

#[test]
fn a_storm_of_changes_keeps_only_the_latest_few() {
    let sandbox = shared();
    let team = sandbox.tenant("retries");
    require_approval(&team);
    let path = format!("/apis/apps/v1/namespaces/{}/deployments", team.namespace);
    for version in 0..20 {
        let denial = sandbox.post(&path, &deployment("cart", &format!("cart:{version}")));
        assert!(denial.unwrap_err().contains("needs a second person"));
    }
    let wanted = Vec::from_iter((15..20).map(|version| format!(r#"["cart:{version}"]"#)));
    eventually_eq("the latest five", wanted, || {
        let kept = team.list("pendingchanges").into_iter();
        let mut images = Vec::from_iter(kept.map(|change| change["spec"]["images"].to_string()));
        images.sort();
        images
    });
}
