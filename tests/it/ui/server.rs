//! What the server refuses.

use reqwest::Method;
use reqwest::blocking::Client;
use reqwest::redirect::Policy;

use super::Dashboard;
use crate::support::{self, Process, Run, http, scratch};

#[test]
fn it_answers_only_its_own_names_and_takes_no_writes() {
    let sandbox = support::shared();
    let dashboard = Dashboard::start(&mut sandbox.tidegate("ui --hostname tide.test -n default"));
    let client = dashboard.client();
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

#[test]
fn it_answers_only_with_the_token_which_becomes_a_cookie() {
    let sandbox = support::shared();
    let dashboard = Dashboard::start(&mut sandbox.tidegate("ui -n default"));
    let client = Client::builder().no_proxy().tls_certs_only([]);
    let client = client.redirect(Policy::none()).build().unwrap();
    let get = |url: String, cookie: &str| client.get(url).header("cookie", cookie).send().unwrap();

    let login = get(dashboard.link("/app?name=cart"), "");
    let header = |name: &str| login.headers()[name].to_str().unwrap();
    assert_eq!(
        (login.status().as_u16(), header("location")),
        (303, "/app?name=cart")
    );
    let (cookie, attributes) = header("set-cookie").split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly"), "{attributes}");
    let wrong = cookie.replace(&dashboard.token, "0");
    for path in ["/", "/api/overview", "/api/events", "/?token=", "/?token=0"] {
        for (cookie, code) in [("", 401), (&wrong, 401), (&format!("a=b; {cookie}"), 200)] {
            assert_eq!(
                get(dashboard.url(path), cookie).status(),
                code,
                "{path} {cookie}"
            );
        }
    }
    let playground = client.post(dashboard.url("/api/playground")).json(&());
    assert_eq!(playground.send().unwrap().status(), 401);
    let elsewhere = get(dashboard.link("//other.test"), "");
    assert_eq!(elsewhere.headers()["location"], "/other.test");
}

#[test]
fn a_token_from_a_file_is_not_printed() {
    let (sandbox, dir, token) = (support::shared(), scratch(), "a-token-that-lasts");
    let file = dir.path().join("token");
    let mut command = sandbox.tidegate("ui -n default --listen=127.0.0.1:0 --token-file");
    command.arg(&file);
    std::fs::write(&file, "short\n").unwrap();
    command.run().exits(2).says(&["--token-file", "16 or more"]);
    std::fs::write(&file, format!("{token}\n")).unwrap();
    let mut process = Process::spawn(&mut command);
    let root = process.await_line("ready: ").replace("ready: ", "");
    assert!(!process.log().contains(token));
    assert_eq!(http().get(&root).send().unwrap().status(), 401);
    assert_eq!(
        http()
            .get(&root)
            .bearer_auth(token)
            .send()
            .unwrap()
            .status(),
        200
    );
}
