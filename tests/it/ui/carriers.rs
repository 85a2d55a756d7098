//! What the modules add to an app's page.

use serde_json::json;

use super::{Dashboard, assert_sound, stage};
use crate::lifecycle::team::{self, Team};
use crate::promotion::app::App;
use crate::support::fixtures::{self, With};

#[test]
fn a_promotion_shows_as_a_graph_with_what_holds_it() {
    let (sandbox, browser) = stage();
    let app = App::on(sandbox);
    let freeze = app.test.freeze();
    app.start(&[app.stage("test", json!({})), app.stage("prod", json!({}))]);
    app.release("v1");
    let dashboard = Dashboard::of(sandbox, &[&app.test, &app.prod]);
    browser.open(&dashboard.link("/app?name=cart"));
    browser.shows(".node.held", &[&app.test.environment, "v1", "Held"]);
    browser.shows(".node.idle", &[&app.prod.environment, "Not reached"]);
    browser.shows(
        ".cards",
        &[&format!("held by {freeze}: Deploys are frozen")],
    );
    assert_eq!(browser.eval("document.querySelectorAll('.edge').length"), 1);
    assert_sound(&browser);
}

#[test]
fn lifecycle_phases_and_deliveries_show_on_the_apps_page() {
    let (sandbox, browser) = stage();
    let team = Team::new(sandbox, "shop");
    team.put(&team::slow("migrate"));
    let keys = [("app", "cart"), ("pre-deployment-tasks", "migrate")];
    team.put(&team::workload("Deployment", "cart", "1.0", &keys));
    let dashboard = Dashboard::start(&mut sandbox.tidegate("ui"));
    browser.open(&dashboard.link(&format!("/app?name=cart&environment={}", team.environment)));
    browser.shows(
        ".lifecycle",
        &[
            "Pre-Deployment Tasks Progressing",
            "waiting for task migrate",
        ],
    );

    let freeze = team.freeze();
    let fleet = |kind, name, spec| fixtures::object("fleet.cattle.io/v1alpha1", kind, name, spec);
    team.apply(
        &fleet("Cluster", "edge-1", json!({}))
            .labelled("tidegate.io/environment", &team.environment),
    )
    .ok();
    let content = fixtures::deployment("cart", "cart:2").to_string();
    let spec = json!({"resources": [{"name": "cart.yaml", "content": content}], "targets": [{"clusterSelector": {}}]});
    team.apply(&fleet("Bundle", "cart", spec)).ok();
    let hold = format!("Held held by {freeze}");
    browser.shows(
        ".list",
        &[
            "edge-1",
            &format!("Fleet Bundle {}/cart", team.namespace),
            &hold,
        ],
    );

    let spec = json!({"deployment": {"image": "preview:3", "port": 80}, "service": {"port": 80}});
    team.apply(&fixtures::object(
        "apps.example.com/v1alpha1",
        "DevStagingEnvironment",
        "preview",
        spec,
    ))
    .ok();
    assert_sound(&browser);
    browser.open(&dashboard.link(&format!(
        "/app?name=preview&environment={}",
        team.environment
    )));
    browser.shows(".list", &["this cluster", "Staging environment", &hold]);
}
