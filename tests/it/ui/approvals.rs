//! The changes that wait for approval.

use serde_json::{Value, json};

use super::{Dashboard, MARKUP, assert_sound, stage};
use crate::approvals::{approve_as_told, require_approval, suggested};
use crate::support::fixtures::{With, deployment};
use crate::support::{eventually_eq, tidegate};

#[test]
fn a_waiting_change_is_listed_with_its_diff_and_command_for_approvers_alone() {
    let (sandbox, browser) = stage();
    let team = sandbox.tenant("waiting");
    team.apply(&deployment("cart", "cart:1")).ok();
    let ann = require_approval(&team);
    let marked = json!({"note": MARKUP});
    let next = deployment("cart", "cart:2").with("/spec/template/metadata/annotations", marked);
    let denial = team.apply(&next).stderr;
    eventually_eq("the change to wait", 1, || {
        team.list("pendingchanges").len()
    });

    let dashboard = Dashboard::of(sandbox, &[&team]);
    browser.open(&dashboard.link("/approvals"));
    let command = suggested(&denial).replace("reviewed", "TEXT");
    browser.shows(
        ".waiting",
        &[
            "Waiting",
            r#""cart:1""#,
            r#""cart:2""#,
            "<img src=x",
            &command,
        ],
    );
    assert_sound(&browser);
    approve_as_told(&ann, &denial, &[]);
    browser.shows(".waiting", &["Approved by ann"]);

    let viewer = team.user("vic", "view").own_kubeconfig();
    let theirs = Dashboard::start(tidegate().env("KUBECONFIG", viewer).arg("ui"));
    let answer = theirs.client().get(theirs.url("/api/approvals")).send();
    let answer: Value = answer.unwrap().json().unwrap();
    assert_eq!(answer["changes"], json!([]));
    assert!(
        answer["problems"].to_string().contains("tidegate-approver"),
        "{answer}"
    );
}
