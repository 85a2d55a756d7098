//! A page that cannot show everything says why.

use serde_json::json;

use super::{Dashboard, assert_sound, stage};
use crate::support::browser::Browser;
use crate::support::{self, Signal};

#[test]
fn a_user_with_few_rights_sees_their_part_and_what_is_missing() {
    let (sandbox, browser) = stage();
    let (own, other) = (sandbox.tenant("own"), sandbox.tenant("other"));
    own.deploy("cart", "cart:1");
    other.deploy("payroll", "payroll:1");
    own.user("vera", "view");
    let start = |user: &str| {
        let kubeconfig = own.as_user(user).own_kubeconfig();
        Dashboard::start(sandbox.tidegate("ui --kubeconfig").arg(kubeconfig))
    };

    let dashboard = start("vera");
    browser.open(&dashboard.link("/"));
    browser.shows("main", &["cart", "Healthy", &own.environment, "Open"]);
    assert!(!browser.text("main").contains("payroll"));
    browser.shows(
        "#notices",
        &["Your rights hide part of the cluster", &own.namespace],
    );
    browser.click("#notices summary");
    browser.shows(
        "#notices",
        &[
            "In platform-policies you may not list",
            "metricchecks.kardinal.io",
        ],
    );
    assert_sound(&browser);

    let mut dashboard = start("stranger");
    browser.open(&dashboard.link("/"));
    browser.shows("main", &["You may not list releasehistories.tidegate.io"]);
    browser.press("gg");
    browser.shows("main", &["You may not list gateoverrides.tidegate.io"]);

    assert!(dashboard.process.stop(Signal::TERM).success());
    browser.shows(
        "body",
        &["Offline", "server does not answer", "Overrides in force"],
    );
}

#[test]
fn no_install_a_module_that_is_off_and_a_lost_cluster_explain_themselves() {
    let cluster = support::bare();
    let browser = Browser::start();
    let dashboard = Dashboard::start(&mut cluster.tidegate("ui"));
    browser.open(&dashboard.link("/"));
    browser.shows("#notices", &["Tidegate is not installed"]);

    super::scale::install_kinds(&cluster);
    let dashboard = Dashboard::start(&mut cluster.tidegate("ui"));
    browser.open(&dashboard.link("/gates"));
    browser.shows("main", &["There are no gates yet"]);
    cluster
        .apply(&super::scale::history("cart", "test", 1))
        .ok();
    browser.open(&dashboard.link("/app?name=cart"));
    browser.shows(
        ".unused",
        &["promotion is off", "lifecycle is off", "fleet is off"],
    );

    cluster.stop("kube-apiserver", Signal::KILL);
    browser.shows(
        "body",
        &["Stale", "connection to the cluster is lost", "Healthy"],
    );
    cluster.restart("kube-apiserver", &[]);
    let renamed = json!({"spec": {"environment": "elsewhere"}});
    cluster
        .patch("releasehistory/deployment-cart", &renamed)
        .ok();
    browser.shows("body", &["Live", "elsewhere"]);
}
