//! Each page, as a user goes through it.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Dashboard, MARKUP, assert_sound, background, stage};
use crate::support::browser::ENTER;
use crate::support::fixtures::{self, With};
use crate::support::{eventually_eq, until};

#[test]
fn a_held_release_is_followed_from_the_overview_to_its_app_and_its_gate() {
    let (sandbox, browser) = stage();
    let (test, prod) = (sandbox.tenant("test"), sandbox.tenant("prod"));
    let upstream = json!({}).annotated("tidegate.io/upstream", &test.environment);
    sandbox
        .patch(&format!("namespace/{}", prod.namespace), &upstream)
        .ok();
    let dashboard = Dashboard::of(sandbox, &[&test, &prod]);
    browser.open(&dashboard.link("/"));
    browser.shows("main", &["Nothing has been deployed yet"]);

    // Everything from here on arrives with no reload.
    let app = format!("cart {MARKUP}");
    let cart = |tag: &str| {
        fixtures::deployment("cart", &format!("cart:{tag}"))
            .annotated("keptn.sh/app", &app)
            .annotated("keptn.sh/version", &format!("{tag}{MARKUP}"))
    };
    prod.apply(&cart("1")).ok();
    prod.deploy("search", "search:7");
    browser.shows(
        "tbody",
        &[&app, &format!("1{MARKUP} Healthy cart · soaked"), "search"],
    );
    let soak = prod.org_gate(
        "soak",
        json!({"expression": "bundle.upstreamSoakMinutes >= 30", "message": MARKUP}),
    );
    test.apply(&cart("2")).ok();
    let held = [
        &format!("2{MARKUP} is held until"),
        &format!("{soak}: {MARKUP}"),
    ];
    browser.shows("tbody", &held.map(String::as_str));
    browser.shows(".tabs", &["Waiting 1"]);
    assert_sound(&browser);

    browser.press("/cart:2");
    until("the search to narrow the list", || {
        !browser.text("tbody").contains("search")
    });
    // A redraw for a change in the cluster can come before typing has paused and reached the link.
    let link = dashboard.url("/?q=cart%3A2");
    eventually_eq("the link to hold the search", link.as_str(), || {
        browser.eval("location.href")
    });
    browser.open(&link);
    browser.shows(".tabs", &["All 1"]);
    browser.press(&format!("j{ENTER}"));
    browser.shows("h1", &[&app]);
    browser.shows(".cards", &held.map(String::as_str));
    browser.shows(
        ".timeline",
        &[
            &format!("1{MARKUP}"),
            &format!("2{MARKUP}"),
            "by admin",
            "Waiting",
            &format!("Held by {soak}"),
        ],
    );
    browser.shows(
        ".plots",
        &[
            "Deployment frequency",
            "1 release",
            "Failure rate 0%",
            "nothing failed",
        ],
    );
    assert_sound(&browser);

    browser.click(".cards .note a");
    browser.shows(
        ".gate",
        &[
            &soak,
            "enforce",
            "org release gate",
            "upstreamSoakMinutes >= 30",
            MARKUP,
        ],
    );
    assert_sound(&browser);

    let freeze = prod.freeze();
    let ends = Timestamp::now() + SignedDuration::from_hours(1);
    let glass = json!({"reason": MARKUP, "expiresAt": format!("{ends:.0}"), "gates": [soak]});
    prod.apply(&fixtures::object(
        "tidegate.io/v1alpha1",
        "GateOverride",
        "fire",
        glass,
    ))
    .ok();
    browser.open(&dashboard.link(&format!("/gates?environment={}", prod.environment)));
    browser.shows(
        ".override",
        &[&prod.namespace, MARKUP, "min left", "by admin"],
    );
    browser.shows(
        ".calendar",
        &[
            &format!("Closed by {freeze}"),
            &format!("must also pass {soak}"),
        ],
    );
    let closed_days = "document.querySelectorAll('.hours .closed').length";
    assert_eq!(browser.eval(closed_days), 14);
    assert_sound(&browser);
    prod.lift(&freeze);
    eventually_eq("the calendar to open", 0, || browser.eval(closed_days));

    browser.press("ga");
    browser.shows("tbody", &[&format!("2{MARKUP} is in {}", test.environment)]);
    let light = background(&browser);
    browser.click("#theme");
    browser.open(&dashboard.link("/"));
    assert_ne!(background(&browser), light);
}

#[test]
fn a_stored_violation_appears_and_leaves_when_it_is_fixed() {
    let (sandbox, browser) = stage();
    let shop = sandbox.tenant("shop");
    shop.deploy("cart", "cart:latest");
    let dashboard = Dashboard::of(sandbox, &[&shop]);
    browser.open(&dashboard.link("/gates?q=pinned-tags"));
    let rule = json!({"match": {}, "mode": "audit", "message": MARKUP,
        "expression": "release.images.all(it, !it.endsWith(':latest'))"});
    shop.team_gate("pinned-tags", rule);
    let violator = format!("Deployment {}/cart", shop.namespace);
    browser.shows(".gate", &["1 violation", "team rule"]);
    browser.shows(".gate table", &[&violator, MARKUP]);
    assert_sound(&browser);

    browser.click(".gate table a");
    browser.shows("section", &["Violations", "pinned-tags", &violator, MARKUP]);
    browser.open(&dashboard.link("/?show=violating"));
    browser.shows("tbody", &["cart 1 violation"]);

    browser.open(&dashboard.link("/gates?q=pinned-tags"));
    browser.shows(".gate", &[&violator]);
    shop.deploy("cart", "cart:1");
    browser.shows(".gate", &["No violations"]);
    assert_eq!(browser.text(".gate table"), "");

    shop.patch(
        "policygate/pinned-tags",
        &json!({"spec": {"expression": "release.user == 'ci'"}}),
    )
    .ok();
    browser.shows(
        ".gate",
        &["Judged at each write", "Not audited: it reads release.user"],
    );
}

#[test]
fn the_playground_judges_at_any_time_and_its_link_holds_the_trial() {
    let (sandbox, browser) = stage();
    let shop = sandbox.tenant("shop");
    let dashboard = Dashboard::of(sandbox, &[&shop]);
    browser.open(&dashboard.link("/playground"));
    browser.shows("#verdicts", &["Deployment shop/cart in prod"]);
    browser.paste("[name=at]", "2027-01-09T12:00");
    browser.shows(
        "#verdicts",
        &[
            "Denied",
            "Opens Mon 11 Jan",
            "08:00",
            "schedule.isWeekend = true",
        ],
    );
    browser.paste("[name=at]", "2027-01-11T09:00");
    browser.shows("#verdicts", &["Allowed", "schedule.hour = 10"]);

    let note = "object.metadata.annotations.note";
    let rule = fixtures::rule(
        "quiet",
        json!({"match": {}, "expression": format!("{note} == ''"), "messageExpression": note}),
    );
    let cart = fixtures::deployment("cart", "cart:1").annotated("note", MARKUP);
    let cart = cart.with("/metadata/namespace", shop.namespace.as_str());
    browser.paste("[name=gates]", &rule.to_string());
    browser.paste("[name=manifest]", &cart.to_string());
    let denial = [
        "Denied",
        MARKUP,
        "object.metadata.annotations.note = \"<img",
    ];
    browser.shows("#verdicts", &denial);
    assert_sound(&browser);

    let freeze = shop.freeze();
    browser.paste("[name=environment]", &shop.environment);
    browser.click("[name=cluster]");
    browser.shows("#verdicts", &[&freeze]);
    let link = browser.eval("location.href");
    browser.open(&dashboard.link("/"));
    browser.open(link.as_str().unwrap());
    browser.shows("#verdicts", &[&freeze, "Mon 11 Jan", MARKUP]);

    browser.paste(
        "[name=gates]",
        &rule
            .with("/spec/expression", "schedule.isWeeknd")
            .to_string(),
    );
    browser.shows(
        "#verdicts",
        &["cannot be judged", "PolicyGate quiet", "isWeeknd"],
    );
    browser.paste("[name=manifest]", &"# padding\n".repeat(30_000));
    browser.shows("#verdicts", &["limit of 256 KiB"]);
}
