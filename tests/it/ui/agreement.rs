//! The page's gates and opening times are those of a server dry run, for an administrator and for a
//! user with `view` in one namespace.

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::{Value, json};

use super::{Dashboard, assert_sound, crashing, release, stage};
use crate::support::browser::Browser;
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, Sandbox, Signal, Tenant, eventually, unique, until};

const HEALTHY: &str = "healthySince";

#[derive(Debug, PartialEq)]
struct Hold {
    gates: Vec<String>,
    opens_at: Option<Timestamp>,
}

impl Hold {
    fn of_dry_run(tenant: &Tenant, manifest: &Value) -> Self {
        let denial = tenant.dry_run(manifest).stderr;
        let gates = Regex::new(r"(?m)^  (\S+) \((?:org|team)\): ").unwrap();
        let opening = Regex::new(r"opens at (\S+Z)").unwrap().captures(&denial);
        Self {
            gates: Vec::from_iter(
                gates
                    .captures_iter(&denial)
                    .map(|found| found[1].to_owned()),
            ),
            opens_at: opening.map(|found| found[1].parse().unwrap()),
        }
    }

    /// What is shown under the CSS selector `within`.
    fn on_page(browser: &Browser, within: &str) -> Self {
        let at = browser.eval(&format!(
            "document.querySelector('{within} .held time')?.dateTime"
        ));
        let gates = browser.text(&format!("{within} .reason > a"));
        Self {
            gates: Vec::from_iter(gates.split_whitespace().map(str::to_owned)),
            opens_at: at.as_str().map(|at| at.parse().unwrap()),
        }
    }
}

/// Waits until the open page and a dry run of `manifest` both name `gates`, and agree on the time.
#[track_caller]
fn assert_agrees(
    browser: &Browser,
    within: &str,
    (tenant, manifest): (&Tenant, &Value),
    gates: &[&str],
) -> Hold {
    eventually("the page to agree with a dry run", || {
        let (told, shown) = (
            Hold::of_dry_run(tenant, manifest),
            Hold::on_page(browser, within),
        );
        match told == shown && told.gates == gates {
            true => Ok(told),
            false => Err(format!(
                "wanted {gates:?}; kubectl has {told:?}, and the page {shown:?}: {}",
                browser.text("body")
            )),
        }
    })
}

/// A gate that is closed from `start` minutes from now, for 25.
fn blackout(sandbox: &Sandbox, tenant: &Tenant, start: i64) -> String {
    let name = unique("sale");
    let at = |minutes| {
        format!(
            "{:.0}",
            Timestamp::now() + SignedDuration::from_mins(minutes)
        )
    };
    let spec = json!({"type": "blackout", "start": at(start), "end": at(start + 25), "reason": "Stocktaking"});
    sandbox.apply(&fixtures::window(&name, spec)).ok();
    let expression = format!("changewindow.isAllowed('{name}')");
    tenant.org_gate(
        "sale",
        json!({"expression": expression, "message": "No deploys in the sale"}),
    )
}

#[test]
fn each_waiting_release_has_the_gates_and_the_time_that_kubectl_prints() {
    let (sandbox, browser) = stage();
    let (staging, prod) = (sandbox.tenant("staging"), sandbox.tenant("prod"));
    let at = |name: &str, tag: &str| fixtures::deployment(name, &format!("{name}:{tag}"));
    let named = |app: &str, tenant: &Tenant, tag: &str| {
        fixtures::deployment(
            &format!("{app}-{}", tenant.environment),
            &format!("{app}:{tag}"),
        )
    };
    let labelled =
        |tenant, tag| named("web", tenant, tag).labelled("app.kubernetes.io/part-of", "web");
    let changed = at("config", "1.1").with("/spec/template/spec/containers/0/args", json!(["-v"]));
    let stories = [
        vec![(&prod, at("plain", "1.1")), (&staging, at("plain", "1.2"))],
        vec![
            (&staging, at("hotfix", "1.2")),
            (&prod, at("hotfix", "1.1.1")),
        ],
        vec![(&staging, at("first", "1.2"))],
        vec![
            (&prod, labelled(&prod, "1.1")),
            (&staging, labelled(&staging, "1.2")),
        ],
        vec![
            (&prod, named("api", &prod, "1.1")),
            (&staging, named("api", &staging, "1.2")),
        ],
        vec![(&staging, at("retry", "1.2")), (&prod, at("retry", "1.1"))],
        vec![
            (&staging, at("config", "1.1")),
            (&prod, at("config", "1.1")),
        ],
        vec![
            (&staging, at("undone", "1.1")),
            (&staging, at("undone", "1.2")),
            (&prod, at("undone", "1.2")),
            (&staging, at("undone", "1.1")),
        ],
    ];
    std::thread::scope(|scope| {
        for story in &stories {
            scope.spawn(move || {
                story
                    .iter()
                    .for_each(|(tenant, manifest)| release(tenant, manifest, HEALTHY))
            });
        }
    });
    let second = Timestamp::now().as_second();
    release(&prod, &crashing(at("retry", "1.2")), "failing");
    release(&prod, &at("retry", "1.1"), HEALTHY);
    until("a later second than prod's release", || {
        Timestamp::now().as_second() > second
    });
    release(&staging, &changed, HEALTHY);

    // No annotation names the upstream: only this gate does.
    let expression = format!("upstream['{}'].soakMinutes >= 30", staging.environment);
    let soak = prod.org_gate(
        "soak",
        json!({"expression": expression, "message": "Soak for 30 minutes"}),
    );
    let sale = blackout(sandbox, &prod, -1);
    let (both, api) = ([sale.as_str(), &soak], format!("api-{}", prod.environment));
    let dashboards = Dashboard::of_admin_and_viewer(sandbox, &prod);
    // Until the Namespace names its upstream one, what runs there may be another team's.
    browser.open(&dashboards[1].link("/app?name=plain"));
    browser.shows(
        ".cards",
        &[
            "Another release is in",
            &format!("Closed by {sale} until at least"),
        ],
    );
    assert!(!browser.text("body").contains("1.2"));
    assert_sound(&browser);
    for (index, dashboard) in dashboards.iter().enumerate() {
        if index > 0 {
            let own = json!({}).annotated("tidegate.io/upstream-namespaces", &staging.namespace);
            sandbox
                .patch(&format!("namespace/{}", prod.namespace), &own)
                .ok();
        }
        let open = |app: &str| {
            browser
                .open(&dashboard.link(&format!("/app?name={app}&environment={}", prod.environment)))
        };
        for (app, manifest, gates, title) in [
            ("plain", at("plain", "1.2"), &both[..], "1.2 is held until"),
            ("hotfix", at("hotfix", "1.2"), &both, "1.2 is held until"),
            ("first", at("first", "1.2"), &both, "1.2 is held until"),
            ("web", labelled(&prod, "1.2"), &both, "1.2 is held until"),
            (
                &api,
                named("api", &prod, "1.2"),
                &both,
                "has not run healthy",
            ),
            (
                "config",
                changed.clone(),
                &both[..1],
                "A change to 1.1 is held until",
            ),
            (
                "retry",
                at("retry", "1.2"),
                &both,
                "A retry of 1.2 is held until",
            ),
        ] {
            open(app);
            let hold = assert_agrees(&browser, ".cards", (&prod, &manifest), gates);
            assert_eq!(hold.opens_at.is_none(), app == api, "{app}");
            browser.shows(".cards", &[title]);
        }
        assert_sound(&browser);
        open("undone");
        browser.shows(".cards", &["1.2 Healthy", &format!("Closed by {sale}")]);
        assert!(!browser.text(".cards").contains("1.1"));
        browser.open(&dashboard.link(&format!("/?environment={}", prod.environment)));
        browser.shows(".tabs", &["Waiting 7"]);
        assert_sound(&browser);
    }
    let dashboard = Dashboard::of(sandbox, &[&staging, &prod]);
    browser.open(&dashboard.link("/"));
    browser.shows("tbody", &["A retry of 1.2 is held until"]);
    assert_sound(&browser);
}

#[test]
fn an_environment_is_closed_by_whatever_denies_every_release() {
    let (sandbox, browser) = stage();
    let prod = sandbox.tenant("prod");
    let other = sandbox.tenant_in("other", &prod.environment);
    prod.deploy("cart", "cart:1");
    other.deploy("payroll", "payroll:1");
    let next = fixtures::deployment("cart", "cart:2");
    let dashboards = Dashboard::of_admin_and_viewer(sandbox, &prod);
    let chosen = format!("?environment={}", prod.environment);

    let soon = format!(
        "now > timestamp('{:.0}')",
        Timestamp::now() + SignedDuration::from_hours(1)
    );
    let expression = |text: &str| json!({"expression": text});
    let causes = [
        (
            Some(expression("evaluations.slo.passed")),
            "unknown evaluation",
        ),
        (
            Some(expression("metrics.erors.result == 'Pass'")),
            "unknown metric",
        ),
        (
            Some(expression(&soon).with("/match", json!({}))),
            "Closed until",
        ),
        (None, "Stocktaking"),
    ];
    for (spec, cause) in causes {
        let gate = spec.map_or_else(
            || blackout(sandbox, &prod, -1),
            |spec| prod.org_gate("gate", spec),
        );
        for dashboard in &dashboards {
            browser.open(&dashboard.link(&format!("/{chosen}")));
            assert_agrees(&browser, "thead", (&prod, &next), &[&gate]);
            browser.shows("thead", &["Closed", cause]);
            browser.open(&dashboard.link(&format!("/gates{chosen}")));
            assert_agrees(&browser, ".calendar", (&prod, &next), &[&gate]);
            browser.shows(".gate", &[&gate, "Closed", cause]);
        }
        prod.lift(&gate);
    }

    // An override outlasts a change to the gates that it names.
    let later = blackout(sandbox, &prod, 60);
    let [opened, gone] = [prod.freeze(), prod.freeze()];
    let legal = prod.org_gate(
        "legal",
        json!({"expression": "false", "overridable": false, "message": "Ask counsel"}),
    );
    let ends = format!("{:.0}", Timestamp::now() + SignedDuration::from_hours(1));
    let glass = json!({"reason": "fire", "expiresAt": ends, "gates": [opened, gone, legal]});
    prod.apply(&fixtures::object(
        "tidegate.io/v1alpha1",
        "GateOverride",
        "fire",
        glass,
    ))
    .ok();
    prod.lift(&gone);
    for dashboard in &dashboards {
        browser.open(&dashboard.link(&format!("/app{chosen}&name=cart")));
        assert_agrees(&browser, ".cards", (&prod, &next), &[&legal]);
        browser.shows(".cards", &[&format!("An override opens {opened}")]);
        browser.open(&dashboard.link(&format!("/gates{chosen}")));
        let effects = [
            format!("Opens {opened} until"),
            format!("{legal} is not overridable"),
            format!("no gate named {gone} applies"),
        ];
        browser.shows(".override", &effects.each_ref().map(String::as_str));
        assert_sound(&browser);
        browser.open(&dashboard.link(&format!("/gates?name=platform-policies/{later}")));
        browser.shows(".gate", &["Open until", "begins", "Stocktaking"]);
        assert!(!browser.text(".gate").contains("No deploys"));
    }
    browser.open(&dashboards[1].link("/"));
    browser.shows("tbody", &["cart"]);
    assert!(!browser.text("body").contains("payroll"));
    assert_sound(&browser);
}

#[test]
fn a_freeze_of_everything_an_override_for_fleet_and_a_stopped_controller() {
    let sandbox = support::private(&[]);
    let browser = Browser::start();
    let prod = sandbox.tenant_in("shop", "prod");
    let _staging = sandbox.tenant_in("shop", "staging");
    let fleet = sandbox.within("fleet-local");
    let _labelled = eventually("Fleet's local cluster", || {
        let label = "label clusters.fleet.cattle.io local tidegate.io/environment=edge";
        fleet.kubectl(label).check(support::Output::succeeded)
    });
    let dashboards = Dashboard::of_admin_and_viewer(&sandbox, &prod);
    let freeze = |environment: &str| {
        let line = format!(
            "freeze -e {environment} --name {} --for 1h --reason stocktaking",
            unique("freeze")
        );
        sandbox.tidegate(&line).run().ok();
    };

    freeze("edge");
    sandbox.kubectl("create namespace tills").ok();
    sandbox
        .tidegate("override -n fleet-local --for 30m --reason INC-4821")
        .run()
        .ok();
    let spec = json!({"resources": crate::fleet::estate::files("1"), "defaultNamespace": "tills", "targets": [{"clusterName": "local"}]});
    fleet
        .apply(&crate::fleet::estate::fleet("Bundle", "tills", spec))
        .ok();
    browser.open(&dashboards[0].link("/app?name=web"));
    browser.shows(
        ".cards",
        &[
            "edge 1 Healthy Deployment tills/web",
            "Released by an override",
            "from admin: INC-4821",
        ],
    );
    browser.shows("main", &["In 1 environment"]);
    assert_sound(&browser);

    let everything = "freeze -e * --name all --for 1h --reason year-end";
    sandbox.tidegate(everything).run().ok();
    let next = fixtures::deployment("cart", "cart:1");
    for (dashboard, calendars) in dashboards.iter().zip(["prod staging edge", "edge prod"]) {
        browser.open(&dashboard.link("/gates"));
        let sorted = |names: &str| {
            std::collections::BTreeSet::from_iter(names.split(' ').map(str::to_owned))
        };
        support::eventually_eq("the calendars", sorted(calendars), || {
            sorted(&browser.text(".calendar h3"))
        });
        browser.open(&dashboard.link("/gates?environment=prod"));
        assert_agrees(&browser, ".calendar", (&prod, &next), &["all"]);
        browser.shows(".gate", &["Closed until", "year-end"]);
    }

    sandbox.stop("controller", Signal::KILL);
    prod.team_gate(
        "pinned",
        json!({"match": {}, "expression": "release.images.all(image, image.contains(':'))"}),
    );
    let page = format!("/gates?name={}/pinned", prod.namespace);
    for dashboard in &dashboards {
        browser.open(&dashboard.link(&page));
        browser.shows(".gate", &["Not audited yet"]);
    }

    // An install that keeps its windows from the teams, and then its gates too.
    let stranger = prod.as_user("stranger");
    for (change, kind, cause) in [
        (
            r#"patch clusterrole tidegate-org-reader --type=json --patch=[{"op":"remove","path":"/rules/0"}]"#,
            "changewindows",
            "all is unknown: cannot read ChangeWindows",
        ),
        (
            "delete clusterrole tidegate-gate-reader",
            "policygates",
            "Unknown: cannot read the org gates",
        ),
    ] {
        sandbox.kubectl(change).ok();
        let list = format!("get {kind} --namespace=platform-policies");
        until("the right to go", || !stranger.kubectl(&list).succeeded());
        let viewer = Dashboard::of_viewer(&sandbox, &prod);
        browser.open(&viewer.link("/gates?environment=prod"));
        browser.shows("#session", &["Live"]);
        browser.shows(".calendar", &["prod Unknown", cause]);
        assert!(!browser.text("main").contains("no such ChangeWindow"));
        assert_sound(&browser);
        // The page would complain of losing its server.
        browser.open("about:blank");
    }
}
