//! What needs a cluster of its own: a controller that dies, and a KeptnConfig.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::team::*;
use crate::support::fixtures::With;
use crate::support::receiver::receiver;
use crate::support::{self, Sandbox, Signal, eventually, http, until};

#[test]
fn nothing_runs_twice_whatever_becomes_of_the_controller() {
    let env = [
        ("TIDEGATE_LEASE_DURATION", "6s"),
        ("TIDEGATE_PROMOTION_TASKS", "true"),
    ];
    let sandbox = support::private(&env);
    killed_in_each_phase(&sandbox);
    keptns_objects_are_adopted(&sandbox);
}

/// Kills the controller, does `meanwhile`, and starts another that need not wait for the Lease.
fn without_controller(sandbox: &Sandbox, meanwhile: impl FnOnce()) {
    sandbox.stop("controller", Signal::KILL);
    meanwhile();
    sandbox
        .within("tidegate-system")
        .kubectl("delete lease tidegate-controller --ignore-not-found")
        .ok();
    sandbox.restart("controller", &["--lease-duration=60s"]);
}

/// How many Jobs the API server has ever created.
fn jobs_created(sandbox: &Sandbox) -> u64 {
    sandbox.requests(|series| series.label("code") == "201" && series.label("resource") == "jobs")
}

fn killed_in_each_phase(sandbox: &Sandbox) {
    let team = Team::new(sandbox, "killed");
    for task in ["app-pre", "pre", "post", "app-post", "promote"] {
        team.put(&slow(task).with("/spec/ttlSecondsAfterFinished", 0));
    }
    team.put(&keptn(
        "KeptnAppContext",
        "cart",
        json!({
            "preDeploymentTasks": ["app-pre"],
            "preDeploymentEvaluations": ["app-before"],
            "postDeploymentTasks": ["app-post"],
            "postDeploymentEvaluations": ["app-after"],
            "promotionTasks": ["promote"],
        }),
    ));
    let checks = [
        ("pre-deployment-tasks", "pre"),
        ("pre-deployment-evaluations", "before"),
        ("post-deployment-tasks", "post"),
        ("post-deployment-evaluations", "after"),
    ];
    let deployment = workload("Deployment", "cart", "1.0", &checks);
    team.put(&deployment.with(
        "/spec/template/spec/readinessGates",
        json!([{"conditionType": "test/go"}]),
    ));

    let (app, version) = ("cart-1.0-6b86b273", "cart-cart-1.0");
    for (phase, holder) in [
        ("AppPreDeployTasks", "app-pre"),
        ("AppPreDeployEvaluations", "app-before"),
        ("WorkloadPreDeployTasks", "pre"),
        ("WorkloadPreDeployEvaluations", "before"),
        ("WorkloadDeploy", ""),
        ("WorkloadPostDeployTasks", "post"),
        ("WorkloadPostDeployEvaluations", "after"),
        ("AppPostDeployTasks", "app-post"),
        ("AppPostDeployEvaluations", "app-after"),
        ("PromotionTasks", "promote"),
    ] {
        let (kind, object) = if phase.starts_with("Workload") {
            (VERSIONS, version)
        } else {
            (APP_VERSIONS, app)
        };
        team.shows(kind, object, &[&format!(r#""currentPhase":"{phase}""#)]);
        if phase.ends_with("Tasks") {
            team.job_of(holder);
            without_controller(sandbox, || {
                drop(team.shows("Job", name(&team.let_run(holder)), &["Complete"]))
            });
        } else if phase.ends_with("Evaluations") {
            without_controller(sandbox, || drop(team.put(&trivial(holder))));
        } else {
            let pod = team.pods("1.0", 1, is_running).remove(0);
            without_controller(sandbox, || {
                let ready =
                    json!({"status": {"conditions": [{"type": "test/go", "status": "True"}]}});
                team.merge("Pod", &format!("{}/status", name(&pod)), &ready);
            });
        }
    }
    assert_eq!(
        states(&team.completes(APP_VERSIONS, app)),
        ["Succeeded"; 6].join(" ")
    );
    until("every Job to expire", || team.all("Job").is_empty());

    let freeze = team.freeze();
    without_controller(sandbox, || {
        team.remove("Pod", name(&team.pods("1.0", 1, is_running)[0]));
        team.kubectl("scale deployment/cart --replicas=3").ok();
        team.pods("1.0", 3, is_running);
    });
    // Once a later task has run, the new controller has been over the earlier ones.
    team.lift(&freeze);
    team.put(&passing("marker"));
    team.put(&keptn(
        "KeptnTask",
        "marker",
        json!({"taskDefinition": "marker"}),
    ));
    team.shows("KeptnTask", "marker", &["Succeeded"]);
    assert_eq!((jobs_created(sandbox), team.all("KeptnTask").len()), (6, 6));
}

fn owned_by(owner: &Value, object: Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner),
        "uid": owner["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    });
    object.with("/metadata/ownerReferences", json!([reference]))
}

/// Writes what Keptn stores for a workload that is done, or that still runs its second task.
fn leave_behind(team: &Team, app: &str, is_done: bool) {
    let store = |object: Value, status: Value| {
        let stored = team.put(&object);
        team.merge(
            stored["kind"].as_str().unwrap(),
            &format!("{}/status", name(&stored)),
            &json!({"status": status}),
        )
    };
    let (full, current) = (format!("{app}-{app}"), json!({"currentVersion": "1.0"}));
    let set = team.put(&workload(
        "StatefulSet",
        app,
        "1.0",
        &[("pre-deployment-tasks", "first,second")],
    ));
    let spec = json!({
        "app": app, "version": "1.0", "preDeploymentTasks": ["first", "second"],
        "resourceReference": {"kind": "StatefulSet", "name": app, "uid": set["metadata"]["uid"]},
    });
    let parent = store(
        owned_by(&set, keptn("KeptnWorkload", &full, spec.clone())),
        current.clone(),
    );
    let item = |definition: &str, state| json!({"definitionName": definition, "name": format!("pre-{definition}-{app}"), "status": state});
    let (state, later) = if is_done {
        ("Succeeded", "Succeeded")
    } else {
        ("Progressing", "Pending")
    };
    let phase = |running| if is_done { "Completed" } else { running };
    let rest = json!({"status": state, "postDeploymentStatus": later, "postDeploymentEvaluationStatus": later, "startTime": "2025-01-01T00:00:00Z"});
    let version = keptn(
        VERSIONS,
        &format!("{full}-1.0"),
        spec.with("/workloadName", full.as_str()),
    );
    let status = (rest
        .clone()
        .with("/currentPhase", phase("WorkloadPreDeployTasks")))
    .with("/preDeploymentStatus", state)
    .with("/preDeploymentEvaluationStatus", later)
    .with("/deploymentStatus", later)
    .with(
        "/preDeploymentTaskStatus",
        json!([item("first", "Succeeded"), item("second", state)]),
    );
    let version = store(owned_by(&parent, version), status);
    for (definition, state) in [("first", "Succeeded"), ("second", state)] {
        let task = format!("pre-{definition}-{app}");
        let object = keptn(
            "KeptnTask",
            &task,
            json!({"taskDefinition": definition, "checkType": "pre", "timeout": "5m0s"}),
        );
        let stored = store(
            owned_by(&version, object),
            json!({"status": state, "jobName": format!("{task}-12345")}),
        );
        if state == "Progressing" {
            let job = support::fixtures::workload("Job", &format!("{task}-12345"), "check:1");
            team.put(&owned_by(
                &stored,
                job.with("/spec/template/spec/serviceAccountName", "second"),
            ));
        }
    }
    let spec = json!({"version": "1.0", "workloads": [{"name": app, "version": "1.0"}]});
    let parent = store(
        keptn("KeptnApp", app, spec.clone()).labelled("app.kubernetes.io/managed-by", "keptn"),
        current,
    );
    let status = (rest
        .with("/currentPhase", phase("AppDeploy"))
        .with("/workloadOverallStatus", state))
    .with("/preDeploymentStatus", "Succeeded")
    .with("/preDeploymentEvaluationStatus", "Succeeded");
    let spec = spec
        .with("/appName", app)
        .with("/preDeploymentTasks", json!(["first"]));
    store(
        owned_by(
            &parent,
            keptn(APP_VERSIONS, &format!("{app}-1.0-6b86b273"), spec),
        ),
        status,
    );
}

fn keptns_objects_are_adopted(sandbox: &Sandbox) {
    let team = Team::new(sandbox, "adopted");
    let finished = || {
        [
            team.one(VERSIONS, "done-done-1.0"),
            team.one(APP_VERSIONS, "done-1.0-6b86b273"),
        ]
    };
    let mut before = None;
    without_controller(sandbox, || {
        team.put(&passing("first"));
        team.put(&passing("second"));
        leave_behind(&team, "done", true);
        leave_behind(&team, "midway", false);
        before = Some((jobs_created(sandbox), finished()));
    });
    team.shows(VERSIONS, "midway-midway-1.0", &["waiting for task second"]);
    assert!(is_held(&team.one("Pod", "midway-0")));
    team.let_run("second");
    team.completes(APP_VERSIONS, "midway-1.0-6b86b273");
    team.pods("1.0", 2, is_running);
    assert_eq!(Some((jobs_created(sandbox), finished())), before);
    assert_eq!(
        (team.all("KeptnTask").len(), team.all(APP_VERSIONS).len()),
        (4, 2)
    );
}

#[test]
fn a_keptn_config_sets_discovery_blocking_time_outs_and_telemetry() {
    let sandbox = support::private(&[]);
    let (address, received) = receiver();
    let config = keptn(
        "KeptnConfig",
        "options",
        json!({
            "OTelCollectorUrl": address.to_string(),
            "cloudEventsEndpoint": format!("http://{address}/events"),
            "keptnAppCreationRequestTimeoutSeconds": 3600,
            "blockDeployment": false,
        }),
    );
    let home = sandbox.within("tidegate-system");
    home.apply(&config).ok();
    let team = Team::new(&sandbox, "options");
    // This one is newer, and does not count.
    team.put(&keptn(
        "KeptnConfig",
        "tenant",
        json!({"keptnAppCreationRequestTimeoutSeconds": 0}),
    ));
    let link = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    team.put(&keptn("KeptnAppContext", "shop", json!({"preDeploymentTasks": ["flaky"], "spanLinks": [link], "metadata": {"commit": "abc"}})));
    team.put(&failing("flaky"));
    for name in ["till", "cart"] {
        team.put(&workload(
            "Deployment",
            name,
            "1.0",
            &[("app", "shop"), ("pre-deployment-tasks", "flaky")],
        ));
        team.shows(
            VERSIONS,
            &format!("shop-{name}-1.0"),
            &["waiting for KeptnApp shop to list"],
        );
    }
    assert_eq!(team.all("KeptnAppCreationRequest").len(), 1);
    home.patch(
        "keptnconfig/options",
        &json!({"spec": {"keptnAppCreationRequestTimeoutSeconds": 1}}),
    )
    .ok();

    // The start of the SHA-256 of shop-cart-1.0shop-till-1.0.
    let app = "shop-6e101ff81f-6b86b273";
    assert_eq!(
        states(&team.completes(APP_VERSIONS, app)),
        "Warning Succeeded Succeeded Succeeded Succeeded Pending"
    );
    let status = team.completes(VERSIONS, "shop-cart-1.0");
    assert_eq!(
        states(&status),
        "Warning Succeeded Succeeded Succeeded Succeeded"
    );
    assert_eq!(status["preDeploymentTaskStatus"][0]["status"], "Failed");
    assert_eq!(team.all("KeptnAppCreationRequest").len(), 0);

    let find = |goal: &str, wanted: &dyn Fn(&str, &Value) -> bool| {
        eventually(goal, || {
            received
                .lock()
                .unwrap()
                .iter()
                .find(|(head, body)| wanted(head, body))
                .cloned()
                .ok_or("none")
        })
    };
    let (head, event) = find("a CloudEvent", &|head, _| {
        head.contains("ce-type: App Completed.Finished")
    });
    assert!(
        head.starts_with("POST /events") && head.contains("ce-source: keptn.sh"),
        "{head}"
    );
    assert_eq!(
        (&event["resource"]["name"], &event["type"]),
        (&json!(app), &json!("Normal"))
    );
    let span = |name: &str| {
        let of = |body: &Value| body["resourceSpans"][0]["scopeSpans"][0]["spans"][0].clone();
        of(&find(name, &|head, body| {
            head.starts_with("POST /v1/traces") && of(body)["name"] == name
        })
        .1)
    };
    let task = status["preDeploymentTaskStatus"][0]["name"]
        .as_str()
        .unwrap();
    let chain = [
        app,
        "AppDeploy",
        "shop-cart-1.0",
        "shop-cart/WorkloadPreDeployTasks",
        task,
    ]
    .map(span);
    assert!(
        chain
            .windows(2)
            .all(|pair| pair[0]["spanId"] == pair[1]["parentSpanId"]),
        "{chain:?}"
    );
    assert_eq!(
        chain
            .iter()
            .map(|link| link["traceId"].to_string())
            .collect::<BTreeSet<_>>()
            .len(),
        1
    );
    assert_eq!(chain[0]["links"][0]["spanId"], "b7ad6b7169203331");
    assert!(chain[4]["attributes"].to_string().contains("abc"));
    let context = team.one("KeptnTask", task)["spec"]["context"]["metadata"]["traceparent"].take();
    assert_eq!(
        context,
        status["phaseTraceIDs"]["WorkloadPreDeployTasks"]["traceparent"]
    );

    let admin = sandbox.record("controller").admin.unwrap();
    let metrics = http()
        .get(format!("http://{admin}/metrics"))
        .send()
        .unwrap()
        .text()
        .unwrap();
    for start in [
        r#"keptn_app_count_total{keptn_deployment_app_name="shop","#,
        r#"keptn_task_count_total{keptn_deployment_task_name="flaky",keptn_deployment_task_type="pre",keptn_deployment_task_status="Failed"} 3"#,
        "keptn_deployment_duration_bucket{",
        r#"keptn_deployment_deploymentduration{keptn_deployment_workload_name="shop-cart","#,
        "tidegate_reconciles_total{",
    ] {
        assert!(
            metrics.lines().any(|line| line.starts_with(start)),
            "no {start} in {metrics}"
        );
    }

    home.patch(
        "keptnconfig/options",
        &json!({"spec": {"observabilityTimeout": "1s"}}),
    )
    .ok();
    let crashing = workload("Deployment", "sick", "1.0", &[]);
    team.put(&crashing.with(
        "/spec/template/metadata/annotations/tidegate.io~1simulate",
        "fail",
    ));
    let status = team.shows(VERSIONS, "sick-sick-1.0", &["were not available within 1s"]);
    assert_eq!(
        states(&status),
        "Succeeded Succeeded Failed Deprecated Deprecated"
    );
}
