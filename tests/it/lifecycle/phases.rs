//! Pods wait for their version, and versions go through their phases.

use serde_json::{Value, json};

use super::team::*;
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, eventually, until};

const PRE: &str = "pre-deployment-tasks";

#[test]
fn a_pod_waits_for_its_checks_and_a_failed_one_leaves_the_old_version_serving() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "phases");
    let checks = [
        (PRE, "migrate"),
        ("pre-deployment-evaluations", "fine"),
        ("post-deployment-tasks", "smoke"),
        ("post-deployment-evaluations", "fine"),
    ];
    team.put(&passing("smoke"));
    team.put(&trivial("fine"));
    team.put(&workload("Deployment", "cart", "1.0", &checks));

    let missing = "KeptnTaskDefinition migrate does not exist";
    let status = team.shows(VERSIONS, "cart-cart-1.0", &[missing]);
    assert_eq!(states(&status), "Pending Pending Pending Pending Pending");
    assert_eq!(
        (&status["status"], &status["preDeploymentTaskStatus"]),
        (&json!("Progressing"), &Value::Null)
    );
    assert!(
        team.event("WorkloadPreDeployTasksNotFound")
            .contains(missing)
    );
    team.put(&slow("migrate"));
    team.shows(
        VERSIONS,
        "cart-cart-1.0",
        &[
            "waiting for task migrate",
            r#""preDeploymentStatus":"Progressing""#,
        ],
    );
    team.pods("1.0", 1, is_held);

    team.let_run("migrate");
    let status = team.completes(VERSIONS, "cart-cart-1.0");
    assert_eq!(
        states(&status),
        "Succeeded Succeeded Succeeded Succeeded Succeeded"
    );
    assert!(
        status["status"] == "Succeeded" && status["endTime"].is_string(),
        "{status}"
    );
    let app = team.completes(APP_VERSIONS, "cart-1.0-6b86b273");
    assert_eq!(
        states(&app),
        "Succeeded Succeeded Succeeded Succeeded Succeeded Pending"
    );
    let old = team.pods("1.0", 1, is_running).remove(0);
    assert_eq!(
        old["metadata"]["annotations"]["keptn.sh/scheduling-gate-removed"],
        "true"
    );
    let started = format!(
        "Workload Deployment: has started / Namespace: {}, Name: cart-cart-1.0, Version: 1.0",
        team.namespace
    );
    assert_eq!(team.event("WorkloadDeployStarted"), started);

    team.put(&failing("broken"));
    team.put(&workload("Deployment", "cart", "2.0", &[(PRE, "broken")]));
    let status = team.shows(
        VERSIONS,
        "cart-cart-2.0",
        &["WorkloadPreDeployTasksFailed", "backoff limit"],
    );
    assert_eq!(
        states(&status),
        "Failed Deprecated Deprecated Deprecated Deprecated"
    );
    assert_eq!(
        (&status["status"], &status["currentPhase"]),
        (&json!("Failed"), &json!("WorkloadPreDeployTasks"))
    );
    team.shows(
        APP_VERSIONS,
        "cart-2.0-d4735e3a",
        &["AppDeployFailed", "workload cart 2.0"],
    );

    // The history holds it against the release, which ends in failure if it is replaced now.
    let history = format!("history deployment/cart -n {} -o json", team.namespace);
    support::eventually_eq(
        "the failed check",
        "its checks failed in WorkloadPreDeployTasks",
        || sandbox.tidegate(&history).run().json()[0]["failing"].clone(),
    );

    let explain = format!("explain deployment/cart -n {}", team.namespace);
    sandbox
        .tidegate(&explain)
        .run()
        .prints(&["KeptnWorkloadVersion cart-cart-2.0: Failed", "task broken"]);
    let explained = sandbox.tidegate(&format!("{explain} -o json")).run().json();
    assert_eq!(
        explained[0]["lifecycle"][0]["phases"][2],
        json!({"name": "AppDeploy", "status": "Failed"})
    );

    team.freeze();
    team.remove("Pod", name(&old));
    assert_ne!(name(&team.pods("1.0", 1, is_running)[0]), name(&old));
    team.pods("2.0", 1, is_held);
    assert_eq!(
        team.one("KeptnWorkload", "cart-cart")["spec"]["version"],
        "2.0"
    );
    assert_eq!(
        team.one(VERSIONS, "cart-cart-2.0")["spec"]["previousVersion"],
        "1.0"
    );
}

#[test]
fn an_update_of_a_statefulset_or_a_daemonset_waits_for_its_own_checks() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "sets");
    let sets = [("StatefulSet", "db"), ("DaemonSet", "agent")];
    for (kind, name) in sets {
        team.put(&workload(kind, name, "1.0", &[]));
    }
    for (kind, name) in sets {
        team.completes(VERSIONS, &format!("{name}-{name}-1.0"));
        team.put(&workload(kind, name, "2.0", &[(PRE, "later")]));
    }
    for (_, name) in sets {
        team.shows(
            VERSIONS,
            &format!("{name}-{name}-2.0"),
            &["later does not exist"],
        );
    }
    team.pods("2.0", 2, is_held);

    // What a freeze has already admitted goes on, its tasks included.
    team.freeze();
    team.put(&passing("later"));
    for (_, name) in sets {
        team.completes(VERSIONS, &format!("{name}-{name}-2.0"));
    }
    team.pods("2.0", 2, is_running);
    // The image that the tasks ran has not thereby got past the freeze.
    team.dry_run(&fixtures::workload("Job", "same-image", "check:1"))
        .denied(&["frozen"]);
}

#[test]
fn a_pod_takes_its_name_from_its_deployment_and_keeps_other_gates() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "owner");
    let theirs = json!([{"name": "example.test/theirs"}]);
    let deployment =
        fixtures::deployment("web", "web:7").labelled("app.kubernetes.io/name", "Front_End");
    team.put(&deployment.with("/spec/template/spec/schedulingGates", theirs.clone()));
    team.put(&fixtures::deployment("plain", "plain:8"));

    let freed =
        |pod: &Value| pod["metadata"]["annotations"]["keptn.sh/scheduling-gate-removed"] == "true";
    let pod = team.pods("7", 1, freed).remove(0);
    assert_eq!(pod["spec"]["schedulingGates"], theirs);
    let version = pod["metadata"]["annotations"]["keptn.sh/version"]
        .as_str()
        .unwrap();
    assert!(version.parse::<u32>().is_ok(), "{version}");
    team.shows(
        VERSIONS,
        &format!("front-end-front-end-{version}"),
        &["waiting for the pods of ReplicaSet web-"],
    );
    assert_eq!(
        team.pods("8", 1, is_running)[0]["metadata"]["annotations"],
        Value::Null
    );
}

#[test]
fn a_rollout_is_deployed_when_it_says_that_it_is_healthy() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "rollout");
    sandbox
        .send(
            "apply --server-side",
            &fixtures::crd("argoproj.io", "v1alpha1", "Rollout"),
        )
        .ok();
    let rollout = fixtures::workload("Rollout", "api", "api:3")
        .annotated("keptn.sh/workload", "api")
        .annotated("keptn.sh/version", "3");
    let _served = eventually("Rollouts to be served", || {
        team.apply(&rollout).check(|output| output.succeeded())
    });
    let uid = &team.one("Rollout", "api")["metadata"]["uid"];
    let owner = json!([{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "api", "uid": uid, "controller": true}]);
    team.put(
        &fixtures::workload("ReplicaSet", "api", "api:3").with("/metadata/ownerReferences", owner),
    );

    team.pods("3", 1, is_running);
    team.shows(
        VERSIONS,
        "api-api-3",
        &[r#""deploymentStatus":"Progressing""#],
    );
    let healthy =
        json!({"phase": "Healthy", "replicas": 1, "updatedReplicas": 1, "observedGeneration": "1"});
    team.merge("Rollout", "api/status", &json!({"status": healthy}));
    team.completes(VERSIONS, "api-api-3");
}

#[test]
fn a_new_revision_runs_a_failed_app_again() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "revision");
    team.put(&failing("ticket"));
    team.put(&keptn(
        "KeptnAppContext",
        "shop",
        json!({"preDeploymentTasks": ["ticket"]}),
    ));
    let workloads = json!([{"name": "cart", "version": "1.1"}, {"name": "till", "version": "1.1"}]);
    let app = keptn(
        "KeptnApp",
        "shop",
        json!({"version": "5", "workloads": workloads, "preDeploymentTasks": ["ticket"]}),
    );
    let app = app.with("/apiVersion", "lifecycle.keptn.sh/v1beta1");
    team.apply(&app).warned(&["belong in a KeptnAppContext"]);
    for name in ["cart", "till"] {
        team.put(&workload("Deployment", name, "1.1", &[("app", "shop")]));
    }
    team.shows(
        VERSIONS,
        "shop-cart-1.1",
        &["shop-5-6b86b273 failed; raise spec.revision"],
    );
    team.pods("1.1", 2, is_held);

    team.put(&passing("ticket"));
    team.merge("KeptnApp", "shop", &json!({"spec": {"revision": 2}}));
    team.completes(APP_VERSIONS, "shop-5-d4735e3a");
    let old = team.shows(
        APP_VERSIONS,
        "shop-5-6b86b273",
        &[r#""status":"Deprecated""#],
    );
    assert_eq!(states(&old), ["Deprecated"; 6].join(" "));
    assert_eq!(old["currentPhase"], "AppPreDeployTasks");
    team.pods("1.1", 2, is_running);
    assert_eq!(team.all("KeptnTask").len(), 2);
    assert_eq!(team.one("KeptnApp", "shop")["metadata"]["generation"], 2);
}

#[test]
fn long_and_odd_names_still_run() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "odd");
    let definition = format!("{}.{}", "a".repeat(52), "b".repeat(190));
    team.put(&keptn(
        "KeptnTaskDefinition",
        &definition,
        json!({"deno": {"inline": {"code": "1"}}}),
    ));
    let long = format!("Größe {}", "x".repeat(300));
    let keys = [
        ("workload", long.as_str()),
        ("version", "1.0+Build/7"),
        (PRE, definition.as_str()),
    ];
    team.put(&workload("Deployment", "odd", "9", &keys));
    team.pods("9", 1, is_running);
    until("the app to complete", || {
        team.all(APP_VERSIONS)[0]["status"]["currentPhase"] == "Completed"
    });
    assert!(name(&team.all("Job")[0]).len() <= 63);
}
