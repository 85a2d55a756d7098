//! A playground link gives whoever opens it the verdict that its author saw.

use serde_json::json;

use super::{Dashboard, assert_sound, stage};
use crate::support::fixtures::{self, With};
use crate::support::until;

#[test]
fn a_link_keeps_its_time_and_user_and_a_manifest_its_own_environment() {
    let (sandbox, browser) = stage();
    let shop = sandbox.tenant("shop");
    let [admin, viewer] = Dashboard::of_admin_and_viewer(sandbox, &shop);
    browser.open(&admin.link("/playground"));
    browser.shows("#verdicts", &["Deployment shop/cart in prod"]);
    assert_sound(&browser);
    let editor = "document.querySelector('[name=manifest]')";
    browser.eval(&format!("{editor}.style.height = '600px'"));

    let cart =
        fixtures::deployment("cart", "cart:1").with("/metadata/namespace", shop.namespace.as_str());
    browser.paste("[name=manifest]", &cart.to_string());
    browser.click("[name=cluster]");
    browser.shows(
        "#verdicts",
        &[&format!("{}/cart in {}", shop.namespace, shop.environment)],
    );
    assert_eq!(browser.eval(&format!("{editor}.offsetHeight")), 600);

    let spec = json!({
        "variables": [{"name": "isAdmin", "expression": "release.user == 'admin' && 'system:masters' in release.groups"}],
        "expression": "variables.isAdmin && now.getFullYear() > 2000 && !changewindow.isAllowed('always')",
    });
    let always =
        json!({"type": "blackout", "start": "2020-01-01T00:00:00Z", "end": "2120-01-01T00:00:00Z"});
    let facts = [
        fixtures::gate("admins", &shop.environment, spec),
        fixtures::window("always", always),
    ];
    browser.paste("[name=gates]", &format!("{}\n---\n{}", facts[0], facts[1]));
    browser.shows("#verdicts", &["Allowed", "admins"]);
    browser.shows(
        ".readings",
        &["variables.isAdmin = true", "isAllowed(\"always\") = false"],
    );
    let seen = browser.eval("[location.hash, document.querySelector('.outcome time').dateTime]");

    browser.open(&viewer.link(&format!("/playground{}", seen[0].as_str().unwrap())));
    browser.shows("#verdicts", &["Allowed", "admins"]);
    until("the author's time", || {
        browser.eval("document.querySelector('.outcome time').dateTime") == seen[1]
    });
    assert_eq!(
        browser.eval("document.querySelector('[name=user]').value"),
        "admin"
    );
    assert_sound(&browser);
}
