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

#[test]
fn it_asks_registries_for_the_clusters_trusts_and_never_for_a_pasted_one() {
    let (ci, sandbox) = (crate::images::Ci::start(), crate::support::shared());
    let shop = sandbox.tenant("shop");
    ci.push("1");
    ci.guard(&shop);
    let dashboard = Dashboard::of(sandbox, &[&shop]);
    let in_shop = |object: serde_json::Value| {
        object
            .with("/metadata/namespace", shop.namespace.as_str())
            .to_string()
    };
    let manifest = in_shop(fixtures::deployment("cart", &ci.image("1")));
    for (gates, reason) in [
        (String::new(), "has no signature"),
        (in_shop(ci.trust()), "no registry is asked here"),
    ] {
        crate::support::eventually(reason, || {
            let input = json!({"manifest": manifest, "gates": gates, "cluster": true});
            let response = dashboard
                .client()
                .post(dashboard.url("/api/playground"))
                .json(&input)
                .send();
            let answer = response.unwrap().text().unwrap();
            answer.contains(reason).then_some(()).ok_or(answer)
        });
    }
}
