//! How releases fare, as the page tells it.

use serde_json::json;

use super::{Dashboard, assert_sound, crashing, release, stage};
use crate::lifecycle::team::{self, Team};
use crate::support::fixtures::{self, With};

#[test]
fn a_failure_shows_at_once_is_counted_after_it_and_leaves_with_its_app() {
    let (sandbox, browser) = stage();
    let shop = Team::new(sandbox, "shop");
    let at = |name: &str, tag| fixtures::deployment(name, &format!("{name}:{tag}"));
    release(&shop, &at("undone", 1), "healthySince");
    release(&shop, &crashing(at("undone", 2)), "failing");
    release(&shop, &at("healed", 1), "healthySince");
    shop.kubectl("annotate pods -l app=healed tidegate.io/simulate=fail")
        .ok();
    shop.put(&team::failing("migrate"));
    let keys = [("app", "checked"), ("pre-deployment-tasks", "migrate")];
    shop.put(&team::workload("Deployment", "checked", "1.0", &keys));
    shop.apply(&at("paused", 1).with("/spec/paused", true)).ok();
    shop.apply(&fixtures::workload("CronJob", "nightly", "nightly:1"))
        .ok();

    let dashboards = Dashboard::of_admin_and_viewer(sandbox, &shop);
    let chosen = format!("?environment={}", shop.environment);
    for dashboard in &dashboards {
        browser.open(&dashboard.link(&format!("/{chosen}")));
        browser.shows(
            "tbody",
            &[
                "undone 2 Failing",
                "healed 1 Failing",
                "paused 1 Staged",
                "nightly 1 Scheduled",
            ],
        );
        browser.shows("main", &["Failing 3", "Workload lifecycle"]);
    }
    assert_sound(&browser);

    release(&shop, &at("undone", 1), "healthySince");
    shop.kubectl("annotate pods -l app=healed tidegate.io/simulate-")
        .ok();
    shop.kubectl("delete deployment checked").ok();
    for dashboard in &dashboards {
        browser.open(&dashboard.link(&format!("/{chosen}")));
        browser.shows(".tabs", &["Failing 0"]);
        for (app, rate) in [("undone", "33%"), ("healed", "100%")] {
            browser.open(&dashboard.link(&format!("/app{chosen}&name={app}")));
            browser.shows(
                ".plots",
                &[&format!("Failure rate {rate}"), "median of 1 failure"],
            );
        }
    }
    assert_sound(&browser);
}

#[test]
fn times_round_up_bars_follow_the_wall_clock_and_a_dash_can_be_read() {
    let (sandbox, browser) = stage();
    let (shop, other) = (sandbox.tenant("shop"), sandbox.tenant("other"));
    shop.deploy("cart", "cart:1");
    other.deploy("search", "search:1");
    let dashboard = Dashboard::of(sandbox, &[&shop, &other]);
    browser.devtools(
        "Emulation.setTimezoneOverride",
        json!({"timezoneId": "Europe/Berlin"}),
    );
    browser.open(&dashboard.link("/"));
    browser.shows(".vacant", &["–"]);
    let colour = |selector| {
        browser.eval(&format!(
            "getComputedStyle(document.querySelector('{selector}')).color"
        ))
    };
    assert_eq!(colour(".vacant"), colour("p.soft"));

    // Berlin's clocks go forward at 02:00 on this day. It is closed from 12:00 to 17:59:30.
    let gate = json!({"namespace": "", "name": "g", "message": "", "notes": [],
        "closed": [["2027-03-28T10:00:00Z", "2027-03-28T15:59:30Z"]]});
    let verdict = json!({"closed": [gate], "unread": [], "unsent": [], "hidden": [], "opensAt": gate["closed"][0][1]});
    let calendar =
        json!({"environment": "prod", "timed": [gate], "others": [], "verdict": verdict});
    let drawn = browser.eval(&format!(
        "import('/assets/calendar.js').then((module) => module.calendarCard({calendar}, '2027-03-28T10:00:00Z'))
            .then((card) => [card.querySelector('rect.closed').getAttribute('x'), card.querySelector('time').textContent.slice(-5)])"
    ));
    assert_eq!(drawn, json!(["50%", "18:00"]));
}
