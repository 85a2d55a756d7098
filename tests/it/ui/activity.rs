//! The Activity page, and what an app's page takes from the record.

use serde_json::json;

use super::{Dashboard, MARKUP, assert_sound, stage};
use crate::record::{await_entries, no_gap, release};
use crate::support::{Run, eventually_eq, tidegate};

#[test]
fn a_team_follows_filters_shares_and_exports_its_own_activity() {
    let (sandbox, browser) = stage();
    let (shop, bank) = (sandbox.tenant("shop"), sandbox.tenant("bank"));
    release(sandbox, &bank.namespace, "teller", "vault", "vault:1").unwrap();
    let viewer = shop.user("vic", "view");
    let dashboard = Dashboard::start(
        tidegate()
            .env("KUBECONFIG", viewer.own_kubeconfig())
            .arg("ui"),
    );
    browser.open(&dashboard.link("/activity"));
    browser.shows(".heading", &[&shop.namespace]);

    // Everything from here on arrives with no reload. A history would keep only 20 of these.
    for version in 1..=52 {
        release(
            sandbox,
            &shop.namespace,
            "ci",
            "cart",
            &format!("cart:{version}"),
        )
        .unwrap();
    }
    shop.await_rollout("deployment/cart");
    let gate = shop.org_gate("sale", json!({"expression": "false", "message": MARKUP}));
    for _ in 0..3 {
        release(sandbox, &shop.namespace, "dev", "cart", "cart:53").unwrap_err();
    }
    let mut glass = sandbox.tidegate(&format!(
        "override -n {} --app till --reason",
        shop.namespace
    ));
    glass.arg(format!("={MARKUP}")).run().ok();
    await_entries(&viewer, "", 54, no_gap);
    let denial = ["Denied", "by dev", &format!("{gate}: {MARKUP}"), "3 tries"];
    browser.shows(".timeline", &denial);
    browser.shows(".timeline", &[&format!("={MARKUP}"), "CHG cart:52"]);
    assert!(!browser.text("main").contains("vault"));
    assert_sound(&browser);
    let count =
        |selector: &str| browser.eval(&format!("document.querySelectorAll('{selector}').length"));
    browser.click(".pager a:last-child");
    browser.shows(".pager", &["The record is complete from"]);
    assert!(browser.text(".timeline").contains("CHG cart:1"));

    browser.press("/dev");
    let link = dashboard.url("/activity?q=dev");
    eventually_eq("the link to hold the search", link.as_str(), || {
        browser.eval("location.href")
    });
    browser.open(&link);
    browser.shows(".timeline", &denial);
    assert_eq!(count(".timeline li:not(.gap)"), 1);
    let export = |query: &str| {
        let url = dashboard.url(&format!("/api/activity/export?{query}"));
        dashboard.client().get(url).send().unwrap().text().unwrap()
    };
    let csv = export("format=csv");
    assert_eq!(csv.matches(r#","release","ci","#).count(), 52);
    assert!(
        csv.contains(r#""'=<img"#) && !csv.contains("vault"),
        "{csv}"
    );
    assert!(export(&format!("namespace={}", bank.namespace)).contains("you may not read"));

    browser.click(".timeline .denial a");
    browser.shows("h1", &["cart"]);
    browser.shows(".timeline", &denial);
    browser.shows(".plots", &["52 releases"]);
    assert_sound(&browser);
    browser.open(&dashboard.link("/activity?since=soon"));
    browser.shows("main", &["The record is unknown", r#""soon" is no time"#]);
}
