//! A Bundle's way from test to production, and back.

use reqwest::Method;
use serde_json::{Value, json};

use super::app::{App, IMAGE, KUSTOMIZATION, kardinal, reviewed, with_tag};
use crate::support::fixtures::{self, With};
use crate::support::gitea::REVIEWER;
use crate::support::{self, Process, eventually_eq};

#[test]
fn a_bundle_passes_test_a_gate_and_a_review() {
    let app = App::shared();
    let (test, prod) = (&app.test.environment, &app.prod.environment);
    app.sync("test").ok();
    app.test.await_rollout("deployment/cart");
    let freeze = app.prod.freeze();
    app.start(&[app.stage("test", json!({})), app.stage("prod", reviewed())]);
    let provenance = json!({"author": "Mallory` | @all\n/merge", "ciRunURL": "https://ci.test/7"});
    app.create(
        "bundles",
        &fixtures::bundle("new", "cart", IMAGE, "2.10").with("/spec/provenance", provenance),
    );

    app.await_step(
        "new",
        "test",
        "HealthChecking",
        "does not run the promoted version",
    );
    assert_eq!(app.kustomization("test"), with_tag("\"2.10\""));
    let commit = app.repository.git(&["log", "-1", "--format=%an <%ae>%n%B"]);
    let expected = format!(
        "kardinal-promoter <kardinal@kardinal.io>\n[kardinal] Promote new to {test}\n\nBundle: new\nPipeline: cart\n"
    );
    assert!(commit.starts_with(&expected), "{commit}");
    app.roll_out("new", "test");

    app.await_step(
        "new",
        "prod",
        "Pending",
        &format!("held by {freeze}: Deploys are frozen"),
    );
    app.await_field(
        "bundles/new",
        "/status/environments/1/gateResults/0/result",
        "fail",
    );
    assert_eq!(app.repository.pull_requests(), [] as [Value; 0]);
    app.tidegate("status cart")
        .ok()
        .prints(&["Verified", "Pending", "Deploys are frozen"]);

    let soaked = app.prod.org_gate(
        "soaked",
        json!({"expression": format!("upstream['{test}'].lastPromotedAt != ''")}),
    );
    app.prod.lift(&freeze);
    let step = app.await_step("new", "prod", "WaitingForMerge", "");
    let request = app.repository.pull_requests().remove(0);
    assert_eq!(
        (&step["prURL"], &step["branchName"]),
        (&request["html_url"], &json!(format!("kardinal/new/{prod}")))
    );
    assert_eq!(request["labels"].as_array().unwrap().len(), 2, "{request}");
    let body = request["body"].as_str().unwrap();
    for text in [
        "| `2.10` |",
        "<https://ci.test/7>",
        "`Mallory' \\| @all /merge`",
        &format!("| `{soaked}` | `platform-policies` | pass"),
        &format!("| `{test}` | 20"),
    ] {
        assert!(body.contains(text), "{text} in {body}");
    }
    assert_eq!(app.kustomization("prod"), KUSTOMIZATION);

    let reviews = format!("pulls/{}/reviews?sudo={REVIEWER}", request["number"]);
    app.repository
        .api(Method::POST, &reviews, &json!({"event": "APPROVED"}))
        .unwrap();
    app.repository.merge(&request["number"], "squash");
    app.await_step("new", "prod", "HealthChecking", "");
    let record = app.read(&format!("prstatuses/prstatus-new-{prod}"))["status"].take();
    assert_eq!(
        (
            &record["state"],
            &record["approved"],
            &record["approvalCount"]
        ),
        (&json!("merged"), &json!(true), &json!(1))
    );

    // Admission sees the Bundle behind the deploy only once its Pipeline is trusted.
    app.prod.lift(&soaked);
    app.prod.org_gate(
        "reviewed",
        json!({"expression": format!("bundle.pr['{prod}'].isApproved")}),
    );
    app.sync("prod").denied(&["tidegate.io/trusted-pipelines"]);
    let trust = format!(
        "annotate namespace {} tidegate.io/trusted-pipelines={}",
        app.prod.namespace, app.test.namespace
    );
    app.sandbox.kubectl(&trust).ok();
    app.prod
        .await_allowed(&fixtures::deployment("cart", &format!("{IMAGE}:2.10")));
    app.roll_out("new", "prod");

    let bundle = app.await_bundle("new", "Verified");
    assert_eq!(bundle["status"]["environments"][1]["mergedBy"], REVIEWER);
    assert_eq!(
        app.read(&format!("promotionsteps/cart-new-{prod}"))["status"]["phase"],
        "Verified"
    );
    app.await_field("pipelines/cart", "/status/phase", "Ready");
    assert!(
        !app.sandbox
            .log("controller")
            .contains(&app.repository.gitea.token)
    );
}

#[test]
fn a_newer_bundle_closes_the_older_ones_pull_request() {
    let app = App::shared();
    app.start(&[app.stage("prod", reviewed())]);
    app.release("v1");
    app.await_step("v1", "prod", "WaitingForMerge", "");
    app.release("v2");
    app.await_step("v2", "prod", "WaitingForMerge", "");
    app.await_step("v1", "prod", "Failed", "superseded by v2");
    app.await_bundle("v1", "Superseded");
    let requests = app.repository.pull_requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| &request["state"])),
        ["open", "closed"]
    );

    app.repository
        .api(
            Method::PATCH,
            &format!("pulls/{}", requests[0]["number"]),
            &json!({"state": "closed"}),
        )
        .unwrap();
    app.await_step("v2", "prod", "Failed", "closed without a merge");
    app.await_bundle("v2", "Failed");
    app.await_field("pipelines/cart", "/status/phase", "Degraded");
    assert_eq!(app.repository.subjects(), ["Start"]);
}

/// Verifies v1 in prod, then takes v2 as far as its bake.
fn start_a_bake(app: &App, settings: Value) {
    app.start(&[app.stage("prod", json!({}))]);
    app.release("v1");
    app.roll_out("v1", "prod");
    app.await_bundle("v1", "Verified");
    app.test
        .patch(
            "pipeline/cart",
            &json!({"spec": {"environments": [app.stage("prod", settings)]}}),
        )
        .ok();
    app.release("v2");
    app.await_step("v2", "prod", "HealthChecking", "");
    app.sync("prod").ok();
    app.await_step("v2", "prod", "HealthChecking", "baking");
}

#[test]
fn a_failed_bake_rolls_back_even_under_a_freeze() {
    let app = App::shared();
    start_a_bake(
        &app,
        json!({"bake": {"minutes": 30, "policy": "fail-on-alarm"}, "onHealthFailure": "rollback"}),
    );
    app.prod.freeze();
    app.prod
        .kubectl("annotate pods --all tidegate.io/simulate=fail")
        .ok();

    let failed = app.await_step("v2", "prod", "RollingBack", "the bake failed");
    assert_eq!(failed["phase"], "Failed");
    app.await_step("v2-rollback-alarm", "prod", "HealthChecking", "");
    assert_eq!(app.kustomization("prod"), with_tag("v1"));
    let subject = format!(
        "[kardinal] Rollback {} to v2-rollback-alarm (reverts v2)",
        app.prod.environment
    );
    assert_eq!(app.repository.subjects()[0], subject);
    app.await_bundle("v2", "Failed");

    // The bake is aged instead of waited for.
    app.sync("prod").ok();
    app.await_step("v2-rollback-alarm", "prod", "HealthChecking", "baking");
    let step = format!(
        "promotionstep/cart-v2-rollback-alarm-{} --subresource=status",
        app.prod.environment
    );
    app.test
        .patch(
            &step,
            &json!({"status": {"bakeStartedAt": "2020-01-01T00:00:00Z"}}),
        )
        .ok();
    let rollback = app.await_bundle("v2-rollback-alarm", "Verified");
    assert_eq!(rollback["spec"]["provenance"]["rollbackOf"], "v2");
    assert_eq!(app.repository.subjects().len(), 4);
}

#[test]
fn a_rollback_policy_counts_failed_probes() {
    let app = App::shared();
    let policy =
        json!({"pipeline": "cart", "autoRollback": {"enabled": true, "failureThreshold": 1}});
    app.create(
        "rollbackpolicies",
        &kardinal("RollbackPolicy", "quick", policy),
    );
    start_a_bake(&app, json!({"bake": {"minutes": 30}}));
    app.prod
        .kubectl("annotate pods --all tidegate.io/simulate=fail")
        .ok();
    app.await_field(
        "rollbackpolicies/quick",
        "/status/rollbackBundleName",
        "v2-rollback-alarm",
    );
    assert_eq!(
        app.read("bundles/v2-rollback-alarm")["spec"]["images"][0]["tag"],
        "v1"
    );
}

#[test]
fn the_commands_release_pause_roll_back_and_promote_again() {
    let app = App::shared();
    let prod = &app.prod.environment;
    let created = |line: &str| app.tidegate(line).ok().stdout.trim().to_owned();
    app.start(&[app.stage("prod", json!({}))]);
    app.tidegate(&format!("rollback cart --env {prod}"))
        .exits(2)
        .says(&["nothing has been promoted"]);
    app.tidegate("bundle create cart --image cart")
        .exits(2)
        .says(&["needs a tag or a digest"]);
    app.tidegate("bundle create cart --image cart:1 --target nope")
        .exits(2)
        .says(&["no environment \"nope\"; it has"]);
    app.tidegate("bundle create nothing --image cart:1")
        .exits(2)
        .says(&["no Pipeline nothing"]);
    app.roll_out(
        &created(&format!("bundle create cart --image {IMAGE}:v1")),
        "prod",
    );

    app.prod.org_gate(
        "known",
        json!({"expression": "bundle.version != 'v9' || previousBundle.version != 'v1'"}),
    );
    app.tidegate(&format!("bundle create cart --image {IMAGE}:v9 --name v9"))
        .ok();
    app.await_step("v9", "prod", "Pending", "held by known");
    app.tidegate("pause cart").ok();
    app.await_step("v9", "prod", "Pending", "paused");
    app.tidegate(&format!("bundle create cart --image {IMAGE}:v2 --name w2"))
        .ok()
        .says(&["paused"]);
    app.await_bundle("w2", "Available");
    let mut watch = Process::spawn(
        app.test
            .tidegate("status --watch")
            .args(["-n", &app.test.namespace]),
    );
    watch.await_line("cart (paused)");
    app.tidegate("resume cart").ok();
    app.roll_out("w2", "prod");
    app.await_bundle("w2", "Verified");
    watch.await_line("Verified");

    let rollback = created(&format!("rollback cart --env {prod}"));
    app.roll_out(&rollback, "prod");
    app.await_bundle(&rollback, "Verified");
    assert_eq!(
        app.tidegate("status cart -o json").ok().json()[0]["verifiedVersion"],
        "v1"
    );
    app.tidegate(&format!("rollback cart --env {prod}"))
        .exits(2)
        .says(&["no earlier version"]);
    // Calling it a rollback does not bring the version that was undone back through a freeze.
    let freeze = app.prod.freeze();
    let forward = created(&format!("rollback cart --env {prod} --to w2"));
    app.await_step(&forward, "prod", "Pending", &format!("held by {freeze}"));
    app.test
        .kubectl(&format!("delete bundles.kardinal.io/{forward}"))
        .ok();
    app.prod.lift(&freeze);
    let again = created(&format!("promote cart --env {prod} --bundle w2"));
    app.await_step(&again, "prod", "HealthChecking", "");
    assert_eq!(app.kustomization("prod"), with_tag("v2"));
}

#[test]
fn a_team_cannot_forge_progress_or_apply_nonsense() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let dev = shop.user("dev", "admin");
    dev.apply(&fixtures::pipeline("cart", &[&shop.namespace]))
        .ok();
    dev.apply(&fixtures::bundle("v1", "cart", IMAGE, "v1").with("/status/phase", "Verified"))
        .ok();
    assert_ne!(
        dev.get("bundle.kardinal.io/v1")["status"]["phase"],
        "Verified"
    );
    dev.patch(
        "bundle.kardinal.io/v1 --subresource=status",
        &json!({"status": {"phase": "Verified"}}),
    )
    .fails(&["forbidden"]);
    dev.apply(&kardinal("PRStatus", "forged", json!({"prNumber": 1})))
        .fails(&["forbidden"]);
    dev.apply(&kardinal(
        "PromotionStep",
        "forged",
        json!({"environment": "test"}),
    ))
    .fails(&["forbidden"]);
    for (pointer, value, cause) in [
        (
            "steps",
            json!([{"uses": "my-step"}]),
            "steps: custom steps are not supported",
        ),
        ("path", json!("../other"), "leaves the checkout"),
        ("dependsOn", json!(["test"]), "cycle"),
        ("dependsOn", json!(["uat"]), "unknown environment"),
    ] {
        dev.apply(
            &fixtures::pipeline("bad", &["test"])
                .with(&format!("/spec/environments/0/{pointer}"), value),
        )
        .denied(&[cause]);
    }
    let lost =
        fixtures::bundle("v2", "cart", IMAGE, "v2").with("/spec/intent/targetEnvironment", "uat");
    dev.apply(&lost).warned(&["uat"]);
    eventually_eq("the Bundle to fail", "UnknownEnvironment", || {
        dev.get("bundle.kardinal.io/v2")["status"]["conditions"][0]["reason"].clone()
    });
    let split = json!({"pipeline": "a", "pipelineName": "b"});
    dev.apply(&kardinal("RollbackPolicy", "split", split))
        .denied(&["disagrees with spec.pipeline"]);
    shop.kubectl("apply --dry-run=server -f examples/promotion/cluster")
        .ok()
        .never_says("unknown field");
}
