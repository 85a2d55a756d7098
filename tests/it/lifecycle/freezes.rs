//! Which tasks run while the gates are closed.

use serde_json::{Value, json};

use super::team::*;
use crate::support::fixtures::With;
use crate::support::{self, eventually, until};

const NEW_IMAGE: &str = "never-released:1";
const PRE: &str = "pre-deployment-tasks";
const POST: &str = "post-deployment-tasks";

fn with_new_image(definition: Value) -> Value {
    definition.with("/spec/container/image", NEW_IMAGE)
}

/// Waits until `count` tasks of `definition` have had their Job refused with `reason`.
#[track_caller]
fn await_refused(team: &Team, definition: &str, count: usize, reason: &str) {
    eventually(&format!("{count} refused Jobs of {definition}"), || {
        let mut tasks = team.all("KeptnTask");
        tasks.retain(|task| task["spec"]["taskDefinition"] == definition);
        let refused = tasks
            .iter()
            .filter(|task| task["status"].to_string().contains(reason));
        (refused.count() == count).then_some(()).ok_or(json!(tasks))
    });
    assert!(!json!(team.all("Job")).to_string().contains(NEW_IMAGE));
}

/// Times of release and of change are whole seconds.
fn await_next_second() {
    let second = || jiff::Timestamp::now().as_second();
    let start = second();
    until("the next second", || second() > start);
}

#[test]
fn a_task_that_no_release_asks_for_meets_every_gate() {
    let team = Team::new(support::shared(), "by-hand");
    team.put(&with_new_image(passing("work")));
    team.put(&workload("Deployment", "cart", "1.0", &[(PRE, "missing")]));
    team.shows(VERSIONS, "cart-cart-1.0", &["missing does not exist"]);
    let known = json!({"expression": "release.images.all(image, image.startsWith('cart:'))", "message": "not a known image"});
    team.org_gate("images", known);

    let task = |name| keptn("KeptnTask", name, json!({"taskDefinition": "work"}));
    team.put(&task("plain").annotated("tidegate.io/task-origin", "release"));
    let uid = team.one(VERSIONS, "cart-cart-1.0")["metadata"]["uid"].take();
    let owner = json!([{"apiVersion": "lifecycle.keptn.sh/v1", "kind": VERSIONS, "name": "cart-cart-1.0", "uid": uid, "controller": true}]);
    team.put(&task("owned").with("/metadata/ownerReferences", owner));
    team.put(&keptn(
        "KeptnAppContext",
        "none",
        json!({"preDeploymentTasks": ["work"]}),
    ));
    team.put(&keptn("KeptnApp", "none", json!({"version": "1"})));
    await_refused(&team, "work", 3, "not a known image");
}

#[test]
fn neither_an_edit_nor_a_retry_brings_a_new_image_into_a_freeze() {
    let team = Team::new(support::shared(), "edited");
    for definition in [slow("first"), passing("kept"), passing("edited")] {
        team.put(&definition);
    }
    team.put(&with_new_image(passing("unused")));
    let checks = [(PRE, "first"), (POST, "kept,edited")];
    team.put(&workload("Deployment", "cart", "1.0", &checks));
    team.job_of("first");
    let freeze = team.freeze();
    await_next_second();
    team.put(&with_new_image(passing("edited")));
    team.let_run("first");
    await_refused(&team, "edited", 1, "frozen");
    until("the unchanged task to pass", || {
        let has_passed = |task: &Value| {
            task["spec"]["taskDefinition"] == "kept" && task["status"]["status"] == "Succeeded"
        };
        team.all("KeptnTask").iter().any(has_passed)
    });

    // A retry that finds no definition has not waited for one since its release.
    team.remove("KeptnTaskDefinition", "first");
    team.remove(VERSIONS, "cart-cart-1.0");
    team.shows(VERSIONS, "cart-cart-1.0", &["first does not exist"]);
    team.put(&with_new_image(passing("first")));
    await_refused(&team, "first", 1, "frozen");

    await_next_second();
    team.put(&keptn(
        "KeptnAppContext",
        "cart",
        json!({"preDeploymentTasks": ["unused"]}),
    ));
    team.merge("KeptnApp", "cart", &json!({"spec": {"revision": 2}}));
    await_refused(&team, "unused", 1, "frozen");

    // A gate on what is released has no say once the environment is open.
    team.org_gate(
        "images",
        json!({"expression": "release.images == ['cart:1.0']"}),
    );
    team.lift(&freeze);
    team.completes(VERSIONS, "cart-cart-1.0");
}

#[test]
fn a_rollback_in_a_freeze_runs_only_the_tasks_that_a_release_had() {
    let team = Team::new(support::shared(), "returned");
    team.put(&passing("usual"));
    team.put(&with_new_image(passing("unused")));
    let context = |tasks| {
        keptn(
            "KeptnAppContext",
            "cart",
            json!({"postDeploymentTasks": tasks}),
        )
    };
    team.put(&context(json!(["usual"])));
    let app_tasks_passed = |count: usize| {
        until("the app's task to pass", || {
            let tasks = team.all("KeptnTask").into_iter();
            tasks
                .filter(|task| task["status"]["status"] == "Succeeded")
                .count()
                == count
        });
    };
    for (count, version) in [(1, "1.0"), (2, "2.0")] {
        team.put(&workload("Deployment", "cart", version, &[]));
        app_tasks_passed(count);
    }
    team.freeze();
    await_next_second();
    team.put(&context(json!(["usual", "unused"])));
    team.put(&workload("Deployment", "cart", "1.0", &[]));
    await_refused(&team, "unused", 1, "frozen");
    app_tasks_passed(3);
}
