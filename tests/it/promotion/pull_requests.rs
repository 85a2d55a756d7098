//! Whose approval counts, the commit status, and what becomes of a pull request when its Bundle goes.

use reqwest::Method;
use serde_json::{Value, json};

use super::app::{App, reviewed};
use crate::support::fixtures::With;
use crate::support::gitea::REVIEWER;
use crate::support::{eventually_eq, unique};

fn open(app: &App, tag: &str) -> Value {
    app.release(tag);
    app.await_step(tag, "prod", "WaitingForMerge", "");
    app.repository.pull_requests().remove(0)
}

#[test]
fn an_approval_counts_from_a_writer_and_for_its_own_commit() {
    let app = App::shared();
    app.start(&[app.stage("prod", reviewed())]);
    let request = open(&app, "v1");
    let (reader, repository) = (unique("reader"), &app.repository);
    let account = json!({"username": reader, "email": format!("{reader}@example.test"),
        "password": unique("Password"), "must_change_password": false});
    repository
        .gitea
        .api(Method::POST, "admin/users", &account)
        .unwrap();
    let path = format!("collaborators/{reader}");
    repository
        .api(Method::PUT, &path, &json!({"permission": "read"}))
        .unwrap();
    for user in [&*reader, REVIEWER] {
        let path = format!("pulls/1/reviews?sudo={user}");
        repository
            .api(Method::POST, &path, &json!({"event": "APPROVED"}))
            .unwrap();
    }
    let record = format!("prstatuses/prstatus-v1-{}", app.prod.environment);
    let status = app.await_field(&record, "/status/approved", "true")["status"].take();
    assert_eq!(status["approvalCount"], 1);

    let more = json!({"branch": request["head"]["ref"], "content": "bW9yZQ=="});
    repository
        .api(Method::POST, "contents/more", &more)
        .unwrap();
    app.await_field(&record, "/status/approvalCount", "0");
}

#[test]
fn the_commit_status_follows_the_gates_and_a_freeze_stops_the_timeout() {
    let app = App::shared();
    app.start(&[app.stage("prod", reviewed().with("/waitForMergeTimeout", "1h"))]);
    let commit = open(&app, "v1")["head"]["sha"].take();
    let path = format!("commits/{}/status", commit.as_str().unwrap());
    let await_status = |state: &str, description: &str| {
        eventually_eq(
            "the commit status",
            json!(["tidegate/gates", state, true]),
            || {
                let all = app
                    .repository
                    .api(Method::GET, &path, &Value::Null)
                    .unwrap();
                let status = &all["statuses"][0];
                let says = status["description"].to_string().contains(description);
                json!([status["context"], status["status"], says])
            },
        );
    };
    await_status("success", "no gate holds");
    let freeze = app.prod.freeze();
    await_status("pending", "Deploys are frozen");
    let held = app.await_step("v1", "prod", "WaitingForMerge", "but now held by");
    assert!(held["clockStoppedAt"].is_string(), "{held}");
    app.prod.lift(&freeze);
    await_status("success", "no gate holds");
    app.tidegate("pause cart").ok();
    await_status("pending", "paused");
}

#[test]
fn a_pull_request_is_closed_when_its_bundle_or_pipeline_goes() {
    let app = App::shared();
    app.start(&[app.stage("prod", reviewed())]);
    for (tag, target) in [("v1", "bundles.kardinal.io/v1"), ("v2", "pipeline/cart")] {
        assert_eq!(open(&app, tag)["state"], "open");
        app.await_field(
            &format!("bundles/{tag}"),
            "/metadata/ownerReferences",
            "cart",
        );
        app.test.kubectl(&format!("delete {target}")).ok();
        eventually_eq("the pull request's state", "closed", || {
            app.repository.pull_requests()[0]["state"].clone()
        });
        eventually_eq("its record", json!([]), || {
            app.read("prstatuses")["items"].take()
        });
    }
}
