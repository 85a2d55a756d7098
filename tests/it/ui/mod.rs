//! The dashboard, in real Chromium against the real API server.

mod activity;
mod agreement;
mod approvals;
mod carriers;
mod outcomes;
mod pages;
mod playground;
mod scale;
mod server;
mod troubles;

use std::path::Path;
use std::process::Command;

use reqwest::blocking::Client;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::fixtures::With;
use crate::support::{self, Process, Sandbox, Tenant};

/// If any of it were taken for markup, there would be an `img` in `main`.
const MARKUP: &str = r#"<img src=x onerror="alert(1)">&amp;"#;

/// A running `tidegate ui`.
struct Dashboard {
    process: Process,
    root: String,
    token: String,
}

impl Dashboard {
    /// One that sees only the tenants' namespaces and the org's gates.
    fn of(sandbox: &Sandbox, tenants: &[&Tenant]) -> Self {
        let flags = tenants
            .iter()
            .map(|it| format!("--namespace={}", it.namespace));
        Self::start(sandbox.tidegate("ui").args(flags))
    }

    /// That of a user who has only `view` in the tenant's namespace.
    fn of_viewer(sandbox: &Sandbox, tenant: &Tenant) -> Self {
        let viewer = tenant.user(&support::unique("viewer"), "view");
        Self::start(
            sandbox
                .tidegate("ui --kubeconfig")
                .arg(viewer.own_kubeconfig()),
        )
    }

    fn of_admin_and_viewer(sandbox: &Sandbox, tenant: &Tenant) -> [Self; 2] {
        [
            Self::start(&mut sandbox.tidegate("ui")),
            Self::of_viewer(sandbox, tenant),
        ]
    }

    fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command.arg("--listen=127.0.0.1:0"));
        let line = process.await_line("ready: ");
        let (root, token) = line
            .trim_start_matches("ready: ")
            .split_once("/?token=")
            .unwrap();
        let (root, token) = (root.to_owned(), token.to_owned());
        Self {
            process,
            root,
            token,
        }
    }

    /// The address of a page as it is printed, which logs a browser in.
    fn link(&self, path: &str) -> String {
        let (page, fragment) = path.split_at(path.find('#').unwrap_or(path.len()));
        let separator = if page.contains('?') { '&' } else { '?' };
        format!(
            "{}{separator}token={}{fragment}",
            self.url(page),
            self.token
        )
    }

    /// A client that shows the token.
    fn client(&self) -> Client {
        let bearer = format!("Bearer {}", self.token).parse().unwrap();
        let headers = HeaderMap::from_iter([(AUTHORIZATION, bearer)]);
        let builder = Client::builder().no_proxy().tls_certs_only([]);
        builder.default_headers(headers).build().unwrap()
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }
}

/// Applies a Deployment, and waits until its history has it as a new release with the field `mark`.
#[track_caller]
fn release(tenant: &Tenant, deployment: &Value, mark: &str) {
    let name = deployment["metadata"]["name"].as_str().unwrap();
    let history = format!("releasehistory/deployment-{name}");
    let newest = || tenant.find(&history)["spec"]["releases"][0].clone();
    let generation =
        tenant.send("apply -o json", deployment).ok().json()["metadata"]["generation"].take();
    support::eventually(&format!("{name} to be {mark}"), || {
        let release = newest();
        let is_there = release["generation"] == generation && !release[mark].is_null();
        is_there.then_some(()).ok_or(release)
    });
}

/// A Deployment whose pods crash.
fn crashing(deployment: Value) -> Value {
    deployment.with(
        "/spec/template/metadata/annotations",
        json!({"tidegate.io/simulate": "fail"}),
    )
}

fn stage() -> (&'static Sandbox, Browser) {
    (support::shared(), Browser::start())
}

/// What must hold on every page, at either width and in either scheme.
#[track_caller]
fn assert_sound(browser: &Browser) {
    assert_eq!(
        browser.eval("document.querySelectorAll('main img').length"),
        0
    );
    let loaded = "performance.getEntriesByType('resource').map(it => it.name)";
    let foreign = browser.eval(&format!(
        "{loaded}.filter(it => !it.startsWith(origin + '/'))"
    ));
    assert_eq!(foreign, json!([]));
    if let Some(folder) = std::env::var_os("SCREENSHOTS") {
        let name = support::unique(
            browser
                .eval("location.pathname.slice(1) || 'apps'")
                .as_str()
                .unwrap(),
        );
        for (width, scheme) in [
            (380, "light"),
            (380, "dark"),
            (1400, "dark"),
            (1400, "light"),
        ] {
            browser.emulate(width, scheme);
            let path = Path::new(&folder).join(format!("{name}-{width}-{scheme}.png"));
            std::fs::write(path, browser.screenshot()).unwrap();
        }
    }
    let backgrounds = [(380, "dark"), (1400, "light")].map(|(width, scheme)| {
        browser.emulate(width, scheme);
        let spill = browser.eval("document.documentElement.scrollWidth - innerWidth");
        assert!(
            spill.as_i64() <= Some(0),
            "{spill} pixels too wide at {width}"
        );
        background(browser)
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.errors(), json!([]));
}

fn background(browser: &Browser) -> Value {
    browser.eval("getComputedStyle(document.body).backgroundColor")
}
