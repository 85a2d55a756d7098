//! The HTTP routes, Subscriptions and notifications.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use reqwest::Method;
use serde_json::{Value, json};

use super::app::{App, IMAGE, kardinal, reviewed};
use super::stand_in::{StandIn, reply};
use crate::support::fixtures::{self, With};
use crate::support::{await_ready, eventually, free_address, http, until};

#[test]
fn ci_and_the_git_host_reach_a_standby() {
    let app = App::shared();
    let (open, closed) = (free_address(), free_address());
    let flags = [
        &format!("--http-listen={open}"),
        "--bundle-api-token=for-ci",
        "--scm-webhook-secret=for-git",
    ];
    let replicas = [
        app.sandbox.replica("controller", &flags),
        app.sandbox
            .replica("controller", &[&format!("--http-listen={closed}")]),
    ];
    replicas.iter().for_each(|(_, admin)| await_ready(*admin));
    let client = http();
    let post = |address, path: &str, token: &str, body: &Value| {
        let response = eventually("the port", || {
            client
                .post(format!("http://{address}{path}"))
                .bearer_auth(token)
                .json(body)
                .send()
        });
        (
            response.status().as_u16(),
            response.json().unwrap_or(Value::Null),
        )
    };
    let bundle = json!({"pipeline": "cart", "namespace": app.test.namespace, "images": [{"repository": IMAGE, "tag": "v1"}]});
    for path in ["/api/v1/bundles", "/webhook/scm"] {
        assert_eq!(
            (
                post(closed, path, "", &bundle).0,
                post(open, path, "guess", &bundle).0
            ),
            (404, 401)
        );
    }
    let own = app.repository.secret("cart-bundle-api");
    app.create("secrets", &own.with("/stringData/token", "for-cart\n"));
    let create = |body: &Value| post(open, "/api/v1/bundles", "for-cart", body);
    let (status, answer) = create(&bundle);
    assert!(
        status == 400 && answer.to_string().contains("no Pipeline cart"),
        "{answer}"
    );
    app.start(&[app.stage("prod", reviewed())]);

    // Neither another Pipeline's token nor the shared one reaches a Pipeline unasked.
    app.create("pipelines", &fixtures::pipeline("mail", &["test"]));
    let for_mail = bundle.clone().with("/pipeline", "mail");
    let with_shared_token = || post(open, "/api/v1/bundles", "for-ci", &for_mail).0;
    assert_eq!((create(&for_mail).0, with_shared_token()), (401, 403));
    app.test
        .kubectl("annotate pipeline mail tidegate.io/shared-bundle-api-token=true")
        .ok();
    assert_eq!(with_shared_token(), 201);
    for (body, cause) in [
        (bundle.clone().with("/image", "x"), "image: unknown field"),
        (
            bundle.clone().with("/images/0/tag", "a b"),
            "is not an image tag",
        ),
        (
            bundle
                .clone()
                .with("/provenance/author", "x".repeat(1 << 20)),
            "larger than 1 MiB",
        ),
    ] {
        let (status, answer) = create(&body);
        assert!(
            status == 400 && answer["error"].as_str().unwrap().contains(cause),
            "{status} {answer}"
        );
    }

    let config = json!({"url": format!("http://{open}/webhook/scm"), "content_type": "json", "secret": "for-git"});
    let hook =
        json!({"type": "gitea", "active": true, "events": ["pull_request"], "config": config});
    app.repository.api(Method::POST, "hooks", &hook).unwrap();
    let (status, answer) = post(closed, "/api/v1/bundles", "for-cart", &bundle);
    assert_eq!(status, 201, "{answer}");
    let name = answer["name"].as_str().unwrap();
    app.await_field(
        &format!("prstatuses/prstatus-{name}-{}", app.prod.environment),
        "/status/state",
        "open",
    );
    app.repository.merge(&json!(1), "merge");
    app.await_field(
        &format!("promotionsteps/cart-{name}-{}", app.prod.environment),
        "/metadata/annotations",
        "tidegate.io/refreshed-at",
    );
    app.await_step(name, "prod", "HealthChecking", "");
    let invalid = bundle.clone().with("/image", "x");
    assert!((0..61).any(|_| create(&invalid).0 == 429));
    assert_eq!(with_shared_token(), 201);
}

#[test]
fn subscriptions_follow_new_tags_and_commits() {
    let app = App::shared();
    let tags = Arc::new(Mutex::new(vec!["1.9.0", "latest", "1.10.0", "2.0.0-rc.1"]));
    let is_busy = Arc::new(AtomicBool::new(true));
    let (listed, busy) = (tags.clone(), is_busy.clone());
    let registry = StandIn::start(move |request| {
        let (path, tags) = (request.uri.path(), listed.lock().unwrap());
        let challenge = format!(
            "Bearer realm=\"http://{}/token\",service=\"test\"",
            request.header("host")
        );
        match path.strip_prefix("/v2/cart/") {
            None if busy.load(SeqCst) => reply(429, &[], &json!({})),
            None if request.header("authorization").starts_with("Basic ") => {
                reply(200, &[], &json!({"token": "pull"}))
            }
            _ if request.header("authorization") != "Bearer pull" => {
                reply(401, &[("www-authenticate", &challenge)], &json!({}))
            }
            Some("tags/list") if request.query("last").is_empty() => reply(
                200,
                &[("link", "</v2/cart/tags/list?last=2>; rel=\"next\"")],
                &json!({"tags": tags[..2]}),
            ),
            Some("tags/list") => reply(200, &[], &json!({"tags": tags[2..]})),
            _ => reply(
                200,
                &[(
                    "docker-content-digest",
                    &format!("sha256:{}", hex::encode(path.rsplit('/').next().unwrap())),
                )],
                &json!({}),
            ),
        }
    });
    app.create("pipelines", &fixtures::pipeline("cart", &["test"]));
    let subscribe = |name: &str, source: Value| {
        let spec = json!({"pipeline": "cart", "type": name, "secretRef": {"name": "git"}, name: source.with("/interval", "1s")});
        app.create("subscriptions", &kardinal("Subscription", name, spec));
    };
    subscribe(
        "image",
        json!({"registry": format!("{}/cart", registry.url())}),
    );
    app.await_field(
        "subscriptions/image",
        "/status/conditions",
        "token server answered HTTP 429",
    );
    is_busy.store(false, SeqCst);
    let first =
        app.await_field("subscriptions/image", "/status/lastSeenTag", "1.10.0")["status"].take();
    let image = app.read(&format!(
        "bundles/{}",
        first["lastBundleCreated"].as_str().unwrap()
    ))["spec"]["images"][0]
        .take();
    assert_eq!(
        image,
        json!({"repository": format!("{}/cart", registry.address), "tag": "1.10.0", "digest": first["lastSeenDigest"]})
    );
    tags.lock().unwrap().remove(2);
    until("the older tag to be seen twice", || {
        registry.seen("HEAD /v2/cart/manifests/1.9.0").len() > 1
    });
    tags.lock().unwrap().push("1.11.0");
    app.await_field("subscriptions/image", "/status/lastSeenTag", "1.11.0");

    let change = app.repository.commit(&[("base/more.yaml", "")]);
    app.repository.commit(&[("README", "elsewhere")]);
    let gitea = app.repository.gitea;
    let front = StandIn::start(move |request| request.forward(gitea));
    let url = app.repository.url.replace(&gitea.url, &front.url());
    subscribe("git", json!({"repoURL": url, "pathGlob": "base/**"}));
    app.await_field("subscriptions/git", "/status/lastSeenDigest", &change);
    // The first fetch brought one commit, and history only followed when the path needed it.
    let depths = front.seen("POST").into_iter().filter_map(|post| {
        let body = String::from_utf8_lossy(&post.body).into_owned();
        body.split_once("deepen ")?.1.chars().next()
    });
    let mut depths = Vec::from_iter(depths);
    depths.dedup();
    assert_eq!(depths, ['1', '8']);
    assert_eq!(app.read("bundles")["items"].as_array().unwrap().len(), 3);
}

#[test]
fn hooks_hear_of_holds_and_failures() {
    let app = App::shared();
    let receiver = StandIn::start(|_| reply(200, &[], &json!({})));
    let secret =
        json!({"url": format!("{}/all", receiver.url()), "authorizationHeader": "Bearer hook"});
    app.create(
        "secrets",
        &app.repository.secret("hook").with("/stringData", secret),
    );
    let events = [
        "PolicyGate.Blocked",
        "PromotionStep.Failed",
        "Bundle.Failed",
        "Bundle.Verified",
    ];
    let all = json!({"webhook": {"secretRef": {"name": "hook"}}, "events": events});
    let other = json!({"webhook": {"url": format!("{}/other", receiver.url())}, "pipelineSelector": "other", "events": events});
    app.create(
        "notificationhooks",
        &kardinal("NotificationHook", "all", all),
    );
    app.create(
        "notificationhooks",
        &kardinal("NotificationHook", "other", other),
    );
    let freeze = app.prod.freeze();
    app.start(&[app.stage("prod", json!({"path": "absent"}))]);
    app.release("v1");
    app.await_field(
        "notificationhooks/all",
        "/status/lastEvent",
        "PolicyGate.Blocked",
    );
    app.prod.lift(&freeze);
    until("three deliveries", || receiver.seen("POST").len() >= 3);

    let seen = receiver.seen("POST");
    let mut heard = Vec::from_iter(seen.iter().map(|request| {
        format!(
            "{} {} {}",
            request.uri,
            request.header("authorization"),
            request.json()["event"].as_str().unwrap()
        )
    }));
    heard.sort();
    assert_eq!(
        heard,
        [
            "Bundle.Failed",
            "PolicyGate.Blocked",
            "PromotionStep.Failed"
        ]
        .map(|event| format!("/all Bearer hook {event}"))
    );
}
