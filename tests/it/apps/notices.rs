//! News in from the git host, and out to Slack.

use reqwest::Method;
use serde_json::{Value, json};

use super::team::{Team, cart, config, secret, yaml};
use crate::promotion::stand_in::{StandIn, reply};
use crate::support::{await_ready, eventually, eventually_eq, free_address, http, until};

#[test]
fn a_signed_push_reaches_the_app_through_a_standby() {
    let team = Team::shared(&[config("settings", "1")]);
    let address = free_address();
    let flags = [
        &format!("--http-listen={address}"),
        "--scm-webhook-secret=for-all",
    ];
    let (_standby, admin) = team.sandbox.replica("controller", &flags);
    team.create("secrets", &secret("hook", "secret", "for-cart"));
    team.start(json!({}));
    team.await_running("");
    await_ready(admin);
    let url = |app: &str| format!("http://{address}/webhook/apps/{}/{app}", team.namespace);
    let client = http();
    let post = |app: &str, token: &str| {
        let send = || client.post(url(app)).header("x-gitlab-token", token).send();
        eventually("the port", send).status().as_u16()
    };
    assert_eq!(post("cart", "for-all"), 401);
    team.change(json!({"webhook": {"enabled": true, "secretRef": "hook"}}));
    let refused = [("cart", ""), ("cart", "for-all"), ("absent", "for-cart")];
    assert_eq!(refused.map(|(app, token)| post(app, token)), [401; 3]);
    assert_eq!(team.await_running("")["observedRefresh"], Value::Null);

    let settings = json!({"url": url("cart"), "content_type": "json", "secret": "for-cart"});
    let hook = json!({"type": "gitea", "active": true, "events": ["push"], "config": settings});
    team.repository.api(Method::POST, "hooks", &hook).unwrap();
    let commit = (team.repository).commit(&[("app/all.yaml", &yaml(&[config("settings", "2")]))]);
    team.await_status("Gitea's delivery", |it| it["observedRefresh"].is_string());
    team.await_running(&commit);

    team.change(json!({"webhook": {"secretRef": null}}));
    assert_eq!(
        [post("cart", "for-cart"), post("cart", "for-all")],
        [401, 202]
    );
}

#[test]
fn slack_hears_each_thing_once_and_its_url_stays_secret() {
    let team = Team::shared(&[cart("1")]);
    let slack = StandIn::start(|request| match request.uri.path() {
        "/hooks/open-sesame" => reply(200, &[], &Value::Null),
        _ => reply(404, &[], &Value::Null),
    });
    let url = format!("{}/hooks/open-sesame", slack.url());
    let heard = |text: &str| {
        let messages = slack.seen("POST /hooks/open-sesame").into_iter();
        messages
            .filter(|it| it.json()["text"].as_str().unwrap().contains(text))
            .count()
    };
    team.create("secrets", &secret("slack", "url", &url));
    let wanted = json!({"slack": {"secretRef": "slack"}, "onSyncSuccess": true, "onSyncFailure": true, "onHealthDegraded": true});
    team.start(json!({"notifications": wanted}));
    let revision = team.await_running("")["revision"].take();
    let success = format!(
        "{}/cart: Sync by automation: Succeeded: delivered {}",
        team.namespace,
        revision.as_str().unwrap()
    );
    eventually_eq("the success", 1, || heard(&success));

    team.push_files(&[("app/all.yaml", "kind: [")]);
    team.refresh();
    eventually_eq("the failure", 1, || heard("cannot sync: app/all.yaml"));
    team.kubectl("annotate pods -l app=cart tidegate.io/simulate=fail")
        .ok();
    eventually_eq("the outage", 1, || heard("is Degraded: Deployment"));
    team.run("restart", "-m <!channel>").ok();
    eventually_eq("the restart", 1, || heard("(&lt;!channel&gt;)"));
    assert_eq!(heard(""), 4);

    let wrong = json!({"secretRef": null, "webhookURL": format!("{url}-gone")});
    team.change(json!({"notifications": {"slack": wrong}}));
    team.await_running(&team.push(&[cart("2")]));
    let events = || team.read("events").to_string();
    until("the Event", || events().contains("cannot tell Slack"));
    let told = [
        events(),
        team.status().to_string(),
        team.sandbox.log("controller"),
    ]
    .concat();
    assert!(!told.contains("open-sesame") && !told.contains(&team.repository.gitea.token));
}
