//! Plans made from a cache that is given as JSON.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::cache::{Cache, Source};
use super::key::{Key, Kind};
use super::plan;
use super::planner::{Plan, Write};
use super::settings::Settings;
use tidegate_api::keptn::names;

/// `name` may start with a namespace. An object's UID is its name.
fn object(kind: Kind, name: &str, mut body: Value) -> (Kind, Value) {
    let (namespace, name) = name.split_once('/').unwrap_or(("shop", name));
    json_patch::merge(
        &mut body,
        &json!({"metadata": {"namespace": namespace, "name": name, "uid": name}}),
    );
    (kind, body)
}

fn owner(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": true}])
}

fn plan_at(second: i64, key: Key, objects: &[(Kind, Value)], last_error: Option<&str>) -> Plan {
    let mut cache = Cache::default();
    for (kind, object) in objects {
        assert!(
            !cache.insert(*kind, object, Source::List).is_empty(),
            "{object}"
        );
    }
    let settings = Settings {
        shared_namespace: "shared".into(),
        python_image: "python".into(),
        ..Settings::default()
    };
    plan::plan(
        &key,
        &cache,
        &settings,
        last_error,
        Timestamp::from_second(second).unwrap(),
    )
    .0
}

/// The body of the last write that is planned for the first object.
fn last_write(objects: &[(Kind, Value)]) -> Value {
    body(plan_at(
        0,
        Key::of(objects[0].0, &objects[0].1),
        objects,
        None,
    ))
}

fn body(mut plan: Plan) -> Value {
    match plan.writes.pop() {
        Some(Write::Create(_, body) | Write::Patch(_, body) | Write::Status(_, _, body)) => body,
        _ => Value::Null,
    }
}

fn task(spec: Value, status: Value) -> (Kind, Value) {
    let mut body = json!({"spec": {"taskDefinition": "check"}, "status": status});
    json_patch::merge(&mut body["spec"], &spec);
    object(Kind::KeptnTask, "task", body)
}

fn definition(name: &str, spec: Value) -> (Kind, Value) {
    object(Kind::KeptnTaskDefinition, name, json!({"spec": spec}))
}

#[test]
fn a_function_reference_takes_code_and_runtime_from_its_parent() {
    let job = last_write(&[
        task(
            json!({"parameters": {"map": {"a": "task", "c": "$(SECRET)"}}, "secureParameters": {"secret": "mine"}}),
            json!({}),
        ),
        definition(
            "check",
            json!({"deno": {"functionRef": {"name": "base"}, "parameters": {"map": {"b": "child"}}}}),
        ),
        definition(
            "shared/base",
            json!({"python": {
                "inline": {"code": "pass"},
                "parameters": {"map": {"a": "parent", "b": "parent"}},
                "secureParameters": {"secret": "theirs"},
                "cmdParameters": "-u",
            }}),
        ),
    ]);
    let pod = &job["spec"]["template"]["spec"];
    let context = r#"{"workloadName":"","appName":"","appVersion":"","workloadVersion":"","taskType":"","objectType":""}"#;
    let env = json!([
        {"name": "DATA", "value": r#"{"a":"parent","b":"child","c":"$$(SECRET)"}"#},
        {"name": "KEPTN_CONTEXT", "value": context},
        {"name": "CMD_ARGS", "value": "-u"},
        {"name": "SECURE_DATA", "valueFrom": {"secretKeyRef": {"name": "mine", "key": "SECURE_DATA"}}},
        {"name": "SCRIPT", "value": "/var/data/function.py"},
    ]);
    assert_eq!(pod["containers"][0]["env"], env);
    assert_eq!(pod["containers"][0]["image"], "python");
    assert_eq!(pod["volumes"][0]["configMap"]["name"], "keptnfn-task-task");
    assert_eq!(
        (
            &job["spec"]["backoffLimit"],
            &job["spec"]["activeDeadlineSeconds"]
        ),
        (&json!(10), &json!(300))
    );
}

#[test]
fn a_container_keeps_its_fields_and_gets_a_volume_of_a_usable_size() {
    for limit in [json!("64Mi"), Value::Null] {
        let container = json!({"name": "c", "image": "i", "volumeMounts": [{"name": "tmp"}], "resources": {"limits": {"memory": limit}}});
        let job = last_write(&[
            task(json!({}), json!({})),
            definition("check", json!({"container": container})),
        ]);
        let pod = &job["spec"]["template"]["spec"];
        assert_eq!(
            pod["volumes"],
            json!([{"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": limit}}])
        );
        assert_eq!(pod["containers"][0]["env"][0]["name"], "KEPTN_CONTEXT");
    }
}

#[test]
fn a_task_that_cannot_have_a_job_says_why() {
    let deno = |script| definition("check", json!({"deno": script}));
    for (objects, status, state, message) in [
        (
            deno(json!({"httpRef": {"url": "http://127.0.0.1/a.ts"}})),
            json!({}),
            "Failed",
            "needs the controller's --allow-loopback",
        ),
        (
            deno(json!({"functionRef": {"name": "check"}})),
            json!({}),
            "Failed",
            "cannot name another functionRef",
        ),
        (
            deno(json!({"functionRef": {"name": "gone"}})),
            json!({}),
            "Pending",
            "KeptnTaskDefinition gone does not exist",
        ),
        (
            definition("other/check", json!({})),
            json!({}),
            "Pending",
            "does not exist in shop or shared",
        ),
        (
            deno(json!({"inline": {"code": "1"}})),
            json!({"jobName": "j"}),
            "Failed",
            "Job j was deleted",
        ),
    ] {
        let status = last_write(&[task(json!({}), status), objects]);
        assert!(
            status["status"] == state && status["message"].as_str().unwrap().contains(message),
            "{status}"
        );
    }
}

#[test]
fn a_refused_job_is_tried_until_the_time_out() {
    let started = json!({"startTime": "1970-01-01T00:00:00Z", "reason": "JobRefused"});
    let objects = [
        task(json!({}), started),
        definition("check", json!({"deno": {"inline": {"code": "1"}}})),
    ];
    let at = |second| {
        body(plan_at(
            second,
            Key::of(Kind::KeptnTask, &objects[0].1),
            &objects,
            Some("over quota"),
        ))
    };
    assert_eq!(at(299)["kind"], "Job");
    assert_eq!(
        (&at(300)["status"], &at(300)["message"]),
        (&json!("Failed"), &json!("over quota"))
    );
}

#[test]
fn a_check_whose_digits_are_taken_gets_others() {
    let taken = names::check("pre", "check", "app", 0);
    let spec = json!({"appName": "a", "version": "1", "preDeploymentTasks": ["check"]});
    let objects = [
        object(Kind::KeptnAppVersion, "app", json!({"spec": spec})),
        object(
            Kind::KeptnTask,
            &taken,
            json!({"spec": {"taskDefinition": "check", "checkType": "pre"}}),
        ),
        definition("check", json!({})),
    ];
    assert_eq!(
        last_write(&objects)["preDeploymentTaskStatus"][0]["name"],
        names::check("pre", "check", "app", 1)
    );
}

#[test]
fn a_replacement_pod_of_an_old_template_does_not_turn_the_workload_back() {
    let set = |name: &str, revision| {
        let annotations = json!({"deployment.kubernetes.io/revision": revision});
        object(
            Kind::ReplicaSet,
            name,
            json!({"metadata": {"annotations": annotations, "ownerReferences": owner("Deployment", "cart")}}),
        )
    };
    let gated = json!({"schedulingGates": [{"name": "keptn-prechecks-gate"}]});
    let pod = |version: &str| {
        let annotations = json!({"keptn.sh/workload": "cart", "keptn.sh/version": version});
        object(
            Kind::Pod,
            version,
            json!({"metadata": {"annotations": annotations, "ownerReferences": owner("ReplicaSet", version)}, "spec": gated}),
        )
    };
    let discovered = |objects: &[_]| {
        body(plan_at(
            0,
            Key::link(Kind::Pod, "shop", "cart-cart"),
            objects,
            None,
        ))["spec"]["version"]
            .clone()
    };
    assert_eq!(
        discovered(&[set("v1", "1"), set("v2", "2"), pod("v1"), pod("v2")]),
        "v2"
    );
    assert_eq!(
        discovered(&[set("v1", "1"), set("v2", "2"), pod("v1")]),
        Value::Null
    );
    assert_eq!(
        discovered(&[set("v1", "3"), set("v2", "2"), pod("v1"), pod("v2")]),
        "v1"
    );
}

#[test]
fn a_rollback_does_not_admit_a_definition_that_changed_since_the_last_release() {
    let origin = |templates: &str, created: i64| {
        let at = |second: i64| Timestamp::from_second(second).unwrap();
        let record = |(template, second): (char, i64)| json!({"templateHash": template, "images": [], "releasedAt": at(second)});
        let mut records = Vec::from_iter(templates.chars().zip(0..).map(record));
        records.reverse();
        let history = json!({"workload": {"kind": "Deployment", "name": "cart"}, "app": "cart", "environment": "prod", "releases": records});
        let version = json!({"app": "cart", "version": "1", "workloadName": "cart", "preDeploymentTasks": ["check"],
            "resourceReference": {"kind": "ReplicaSet", "name": "set", "uid": "set"}});
        let (mut task, mut check) = (
            task(json!({}), json!({})),
            definition("check", json!({"container": {"name": "c", "image": "i"}})),
        );
        task.1["metadata"]["ownerReferences"] = owner("KeptnWorkloadVersion", "v");
        check.1["metadata"]["creationTimestamp"] = json!(at(created));
        let set = json!({"metadata": {"ownerReferences": owner("Deployment", "cart")}});
        let mut job = last_write(&[
            task,
            check,
            object(Kind::KeptnWorkloadVersion, "v", json!({"spec": version})),
            object(Kind::ReplicaSet, "set", set),
            object(Kind::ReleaseHistory, "h", json!({"spec": history})),
        ]);
        job["metadata"]["annotations"]["tidegate.io/task-origin"].take()
    };
    assert_eq!(origin("abc", 2), "release");
    assert_eq!(origin("aba", 2), "after-release");
    assert_eq!(origin("aba", 1), "release");
    assert_eq!(origin(&"ab".repeat(10), 0), "after-release");
}

#[test]
fn a_version_that_began_after_the_rollout_brings_only_the_tasks_of_its_template() {
    let origin = |began: i64, in_template: &str| {
        let at = |second: i64| Timestamp::from_second(second).unwrap();
        let record = json!({"templateHash": "a", "images": [], "releasedAt": at(10), "healthySince": at(20)});
        let history = json!({"workload": {"kind": "Deployment", "name": "cart"}, "app": "cart", "environment": "prod", "releases": [record]});
        let spec = json!({"app": "cart", "version": "1", "workloadName": "cart", "preDeploymentTasks": ["check"],
            "resourceReference": {"kind": "ReplicaSet", "name": "set", "uid": "set"}});
        let mut version = object(Kind::KeptnWorkloadVersion, "v", json!({"spec": spec}));
        version.1["metadata"]["creationTimestamp"] = json!(at(began));
        let mut task = task(json!({}), json!({}));
        task.1["metadata"]["ownerReferences"] = owner("KeptnWorkloadVersion", "v");
        let mut check = definition("check", json!({"container": {"name": "c", "image": "i"}}));
        check.1["metadata"]["creationTimestamp"] = json!(at(0));
        let template =
            json!({"metadata": {"annotations": {"keptn.sh/pre-deployment-tasks": in_template}}});
        let set = json!({"metadata": {"ownerReferences": owner("Deployment", "cart")}, "spec": {"template": template}});
        let mut job = last_write(&[
            task,
            check,
            version,
            object(Kind::ReplicaSet, "set", set),
            object(Kind::ReleaseHistory, "h", json!({"spec": history})),
        ]);
        job["metadata"]["annotations"]["tidegate.io/task-origin"].take()
    };
    assert_eq!(origin(15, "other"), "release");
    assert_eq!(origin(25, "check"), "release");
    assert_eq!(origin(25, "other"), "after-release");
}

#[test]
fn a_stored_objective_reads_no_other_teams_metric() {
    let message = |namespace: &str| {
        let objective = json!({"keptnMetricRef": {"name": "m", "namespace": namespace}, "evaluationTarget": "<1"});
        let metric = json!({"spec": {"provider": {"name": "p"}, "query": "up", "fetchIntervalSeconds": 10}, "status": {"value": "7"}});
        let status = last_write(&[
            object(
                Kind::KeptnEvaluation,
                "e",
                json!({"spec": {"evaluationDefinition": "d"}}),
            ),
            object(
                Kind::KeptnEvaluationDefinition,
                "d",
                json!({"spec": {"objectives": [objective]}}),
            ),
            object(Kind::KeptnMetric, &format!("{namespace}/m"), metric),
        ]);
        status["evaluationStatus"]["m"].to_string()
    };
    assert!(message("platform-policies").contains("value '7'"));
    let refused = message("bank");
    assert!(
        refused.contains("bank is out of reach") && !refused.contains('7'),
        "{refused}"
    );
}

#[test]
fn an_objective_that_was_met_is_judged_again() {
    let objective = |name| json!({"keptnMetricRef": {"name": name}, "evaluationTarget": "<1"});
    let metric = |name, value| {
        let spec = json!({"provider": {"name": "p"}, "query": "up", "fetchIntervalSeconds": 10});
        object(
            Kind::KeptnMetric,
            name,
            json!({"spec": spec, "status": {"value": value}}),
        )
    };
    let earlier = json!({"evaluationStatus": {"errors": {"status": "Succeeded"}, "latency": {"status": "Failed"}}});
    let objectives = json!({"objectives": [objective("errors"), objective("latency")]});
    let status = last_write(&[
        object(
            Kind::KeptnEvaluation,
            "e",
            json!({"spec": {"evaluationDefinition": "d"}, "status": earlier}),
        ),
        object(
            Kind::KeptnEvaluationDefinition,
            "d",
            json!({"spec": objectives}),
        ),
        metric("errors", "5"),
        metric("latency", "0"),
    ]);
    assert_eq!(status["overallStatus"], "Progressing");
    assert_eq!(status["evaluationStatus"]["errors"]["status"], "Failed");
}

#[test]
fn two_objectives_on_one_metric_are_both_judged_and_attempts_keep_their_distance() {
    let objective = |target| json!({"keptnMetricRef": {"name": "m"}, "evaluationTarget": target});
    let metric = json!({
        "spec": {"provider": {"name": "p"}, "query": "up", "fetchIntervalSeconds": 10},
        "status": {"value": "7", "lastUpdated": "1970-01-01T00:00:00Z"},
    });
    let status = json!({"retryCount": 1, "lastAttemptTime": "1970-01-01T00:00:00Z"});
    let objects = [
        object(
            Kind::KeptnEvaluation,
            "e",
            json!({"spec": {"evaluationDefinition": "d", "retries": 2}, "status": status}),
        ),
        object(
            Kind::KeptnEvaluationDefinition,
            "d",
            json!({"spec": {"objectives": [objective("<5"), objective(">1")]}}),
        ),
        object(Kind::KeptnMetric, "shared/m", metric),
    ];
    let at = |second| plan_at(second, Key::of(objects[0].0, &objects[0].1), &objects, None);
    assert!(at(4).writes.is_empty());
    assert_eq!(at(4).requeue_at.unwrap().as_second(), 5);
    let status = body(at(5));
    assert_eq!(status["overallStatus"], "Failed");
    assert_eq!(
        status["evaluationStatus"]["m"]["message"],
        "value '7' did not meet objective '<5'"
    );
    assert_eq!(status["evaluationStatus"]["m#2"]["status"], "Succeeded");
}
