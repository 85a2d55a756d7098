//! Approvals of Helm releases, deliveries and Bundles.

use serde_json::json;

use super::{approve, approve_as_told, require_approval, suggested};
use crate::apps::team::{Team, cart, config, secret};
use crate::gating::helm::{Chart, PASSWORD, hook};
use crate::promotion::app::App;
use crate::support::fixtures::{config_map, workload};
use crate::support::{Run, eventually_eq, shared};

#[test]
fn a_helm_release_takes_one_approval_and_shows_no_secret() {
    let shop = shared().tenant("helm");
    let undo = hook(workload("Job", "undo", "undo:1"), "pre-rollback");
    let chart = Chart::new(&[undo]);
    chart.upgrade(&shop, "").ok();
    let ann = require_approval(&shop);
    let next = "--set tag=2,setting=2";
    let denial = chart
        .upgrade(&shop, next)
        .denied(&["helmrelease/cart"])
        .stderr
        .clone();
    let shown = [r#""cart:2""#, "ConfigMap", r#""undo:1""#];
    assert!(!approve_as_told(&ann, &denial, &shown).contains(PASSWORD));
    (chart.upgrade(&shop, "--set tag=2,setting=3")).denied(&["other content"]);
    chart.upgrade(&shop, next).ok();
    (chart
        .upgrade(&shop, "--set tag=4")
        .denied(&["helmrelease/cart"]))
    .never_says("never renders");

    let unstable = Chart::new(&[config_map("token", "{{ randAlphaNum 16 }}")]);
    let denial = unstable.upgrade(&shop, "--set tag=3").stderr;
    approve_as_told(&ann, &denial, &[r#""cart:3""#]);
    (unstable.upgrade(&shop, "--set tag=3")).denied(&["never renders the same twice"]);
}

#[test]
fn a_change_to_configuration_is_approved_like_a_release() {
    let shop = shared().tenant("settings");
    shop.apply(&config_map("settings", "old")).ok();
    let ann = require_approval(&shop);
    let new = config_map("settings", "new");
    let denial = shop
        .apply(&new)
        .denied(&["configmap/settings"])
        .stderr
        .clone();
    approve_as_told(&ann, &denial, &[r#""old""#, r#""new""#]);
    shop.apply(&config_map("settings", "other"))
        .denied(&["other content"]);
    shop.apply(&new).ok();
}

#[test]
fn an_app_goes_on_by_itself_after_one_approval() {
    let team = Team::shared(&[cart("1"), config("settings", "1")]);
    team.start(json!({}));
    team.await_running("");
    let ann = require_approval(&team);
    let login = secret("login", "password", "hunter2");
    let commit = team.push(&[cart("2"), config("settings", "2"), login]);
    let hold = team
        .await_reason("HeldByGate", "tidegate approve app/")
        .to_string();
    let diff = approve_as_told(
        &ann,
        &hold,
        &[r#""cart:2""#, "ConfigMap", "neither shown nor pinned"],
    );
    assert!(
        !diff.contains("hunter2") && !diff.contains("aHVudGVyMg"),
        "{diff}"
    );
    team.await_running(&commit);
    assert_eq!([team.image(), team.value("settings")], ["cart:2", "2"]);

    // Whoever edits the App is the author of what it brings next.
    team.user("dev", "tidegate-approver");
    let dev = team.user("dev", "edit");
    let app = "apps.cd.wardn.space/cart";
    dev.patch(app, &json!({"spec": {"syncPolicy": {"selfHeal": true}}}))
        .ok();
    team.push(&[cart("3"), config("settings", "2")]);
    let hold = team.await_reason("HeldByGate", "other content").to_string();
    (approve(&dev, &suggested(&hold)).arg("--yes").run()).fails(&["you sent this change yourself"]);
    assert_eq!(team.image(), "cart:2");
}

#[test]
fn a_bundle_waits_before_its_environment_for_someone_other_than_its_creator() {
    let app = App::shared();
    require_approval(&app.prod);
    let ann = app.test.user("ann", "tidegate-approver");
    app.start(&[app.stage("prod", json!({}))]);
    app.release("v2");
    let step = app.await_step("v2", "prod", "Pending", "tidegate approve bundle/v2");
    let hold = step.to_string();
    (approve(&app.test, &suggested(&hold)).arg("--yes").run()).fails(&["yourself"]);
    approve_as_told(&ann, &hold, &[&app.prod.environment, r#""v2""#]);
    app.await_step("v2", "prod", "HealthChecking", "");
    eventually_eq("the request to go", 0, || {
        app.test.list("pendingchanges").len()
    });
}
