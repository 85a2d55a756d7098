//! What the server refuses.

use reqwest::Method;

use super::Dashboard;
use crate::support::{self, Run, http};

#[test]
fn it_answers_only_its_own_names_and_takes_no_writes() {
    let sandbox = support::shared();
    let dashboard = Dashboard::start(&mut sandbox.tidegate("ui --hostname tide.test -n default"));
    let client = http();
    for path in [
        "/",
        "/gates",
        "/assets/main.js",
        "/api/overview",
        "/api/events",
    ] {
        for (host, code) in [
            ("localhost:9", 200),
            ("tide.test", 200),
            ("other.test", 403),
        ] {
            let response = client
                .get(dashboard.url(path))
                .header("host", host)
                .send()
                .unwrap();
            assert_eq!(response.status(), code, "{host}{path}");
            let policy = response.headers()["content-security-policy"]
                .to_str()
                .unwrap();
            assert!(policy.starts_with("default-src 'none'"), "{policy}");
        }
        for method in [Method::POST, Method::PUT, Method::PATCH, Method::DELETE] {
            assert_eq!(
                client
                    .request(method, dashboard.url(path))
                    .send()
                    .unwrap()
                    .status(),
                405
            );
        }
    }
    // Another site's form can post only such types without the server's leave.
    let form = client
        .post(dashboard.url("/api/playground"))
        .header("content-type", "text/plain");
    assert_eq!(form.body("{}").send().unwrap().status(), 415);
    assert_eq!(
        client
            .get(dashboard.url("/nowhere"))
            .send()
            .unwrap()
            .status(),
        404
    );

    let taken = format!(
        "ui --listen {}",
        dashboard.root.trim_start_matches("http://")
    );
    sandbox
        .tidegate(&taken)
        .run()
        .exits(2)
        .says(&["cannot listen on"]);
}
