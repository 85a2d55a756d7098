use serde_json::{Value as Json, json};

use super::*;
use WorkloadKind as Kind;

const HEALTHY: RunState = RunState::Healthy { since: None };
const DOWN: RunState = RunState::Unavailable { since: None };

/// An object named `cart` that runs `cart:1` at its second generation, with `change` merged in.
fn object(kind: Kind, change: Json) -> Option<(WorkloadRef, Member)> {
    let pod = json!({"spec": {"containers": [{"image": "cart:1"}]}});
    let mut object =
        (kind.template_path().iter().rev()).fold(pod, |inner, key| json!({*key: inner}));
    object["metadata"] =
        json!({"name": "cart", "generation": 2, "creationTimestamp": "2026-01-01T00:00:00Z"});
    object["status"] = json!({"observedGeneration": 2});
    json_patch::merge(&mut object, &change);
    member(kind, &object, &[])
}

fn owned_by(kind: &str, mut change: Json) -> Json {
    change["metadata"]["ownerReferences"] =
        json!([{"kind": kind, "name": "cart", "controller": true}]);
    change
}

/// The health of each template, when these objects share a history.
fn health_of<const N: usize>(objects: [(Kind, Json); N]) -> Vec<RunState> {
    let members = objects.map(|(kind, change)| object(kind, change).unwrap());
    assert!(members.iter().all(|(key, _)| *key == members[0].0));
    let seen = observe(&members[0].0, members.iter().map(|(_, member)| member));
    seen.templates
        .into_iter()
        .map(|template| template.health)
        .collect()
}

fn replicas(desired: i64, total: i64, updated: i64, available: i64) -> Json {
    let status =
        json!({"replicas": total, "updatedReplicas": updated, "availableReplicas": available});
    json!({"spec": {"replicas": desired}, "status": status})
}

fn condition(kind: &str, status: &str, second: i64) -> Json {
    let at = Timestamp::from_second(second).unwrap();
    json!({"type": kind, "status": status, "lastTransitionTime": at, "lastUpdateTime": at})
}

fn pod(image: &str, ready: &str) -> Json {
    let status = json!({"phase": "Running", "conditions": [condition("Ready", ready, 1)]});
    json!({"spec": {"containers": [{"image": image}]}, "status": status})
}

#[test]
fn healthy_means_every_pod_is_new_and_available() {
    for (desired, total, updated, available, expected) in [
        (0, 0, 0, 0, RunState::Idle),
        (1, 1, 1, 0, DOWN),
        (1, 1, 1, 1, HEALTHY),
        (1, 2, 1, 1, RunState::Progressing),
        (3, 3, 2, 3, RunState::Progressing),
        (3, 3, 3, 2, RunState::Progressing),
    ] {
        for kind in [Kind::Deployment, Kind::StatefulSet] {
            let change = replicas(desired, total, updated, available);
            assert_eq!(
                health_of([(kind, change.clone())]),
                std::slice::from_ref(&expected),
                "{change}"
            );
        }
    }
    let mut unseen = replicas(1, 1, 1, 1);
    unseen["status"]["observedGeneration"] = json!(1);
    assert_eq!(
        health_of([(Kind::Deployment, unseen)]),
        [RunState::Progressing]
    );
    assert_eq!(
        health_of([(Kind::StatefulSet, replicas(8, 8, 8, 5))]),
        [DOWN]
    );
}

#[test]
fn a_daemon_set_tolerates_a_dead_node() {
    for (updated, available, expected) in [
        (100, 99, HEALTHY),
        (99, 100, RunState::Progressing),
        (100, 74, DOWN),
    ] {
        let status = json!({
            "desiredNumberScheduled": 100, "updatedNumberScheduled": updated, "numberAvailable": available,
        });
        assert_eq!(
            health_of([(Kind::DaemonSet, json!({"status": status}))]),
            [expected]
        );
    }
}

#[test]
fn a_deployment_is_backdated_only_if_starting_from_zero_would_show() {
    for (tolerated, since) in [
        (json!("25%"), Some(7)),
        (json!(0), Some(7)),
        (json!(1), None),
        (json!("100%"), None),
    ] {
        let mut change = replicas(1, 1, 1, 1);
        change["spec"]["strategy"] = json!({"rollingUpdate": {"maxUnavailable": tolerated}});
        change["status"]["conditions"] = json!([
            condition("Progressing", "True", 5),
            condition("Available", "True", 7)
        ]);
        change["status"]["conditions"][0]["reason"] = json!("NewReplicaSetAvailable");
        let since = since.map(|second| Timestamp::from_second(second).unwrap());
        assert_eq!(
            health_of([(Kind::Deployment, change)]),
            [RunState::Healthy { since }]
        );
    }
}

#[test]
fn a_referenced_deployment_takes_its_rollouts_health() {
    for (seen, phase, expected) in [
        ("2", "Healthy", HEALTHY),
        ("1", "Healthy", RunState::Progressing),
        ("2", "Paused", RunState::Progressing),
    ] {
        let rollout = json!({
            "spec": {"template": null, "workloadRef": {"kind": "Deployment", "name": "cart"}},
            "status": {
                "observedGeneration": "2", "workloadObservedGeneration": seen,
                "phase": phase, "availableReplicas": 1,
            },
        });
        let both = [
            (Kind::Deployment, replicas(0, 0, 0, 0)),
            (Kind::Rollout, rollout),
        ];
        assert_eq!(health_of(both), [expected]);
    }
}

#[test]
fn an_edited_replica_set_is_not_healthy_on_its_old_pods() {
    for (image, expected) in [("cart:0", RunState::Progressing), ("cart:1", HEALTHY)] {
        let pod = owned_by("ReplicaSet", pod(image, "True"));
        assert_eq!(
            health_of([(Kind::ReplicaSet, replicas(1, 1, 0, 1)), (Kind::Pod, pod)]),
            [expected]
        );
    }
}

#[test]
fn a_cron_job_takes_the_verdict_of_its_last_job_of_that_template() {
    let job = |verdict, second, image| {
        let status = json!({"succeeded": 1, "conditions": [condition(verdict, "True", second)]});
        let spec = json!({"template": {"spec": {"containers": [{"image": image}]}}});
        (
            Kind::Job,
            owned_by("CronJob", json!({"spec": spec, "status": status})),
        )
    };
    let all = [
        (Kind::CronJob, json!({})),
        job("Complete", 5, "cart:1"),
        job("Failed", 3, "cart:1"),
        job("Failed", 9, "cart:0"),
    ];
    let at = Timestamp::from_second(5).ok();
    assert_eq!(health_of(all), [RunState::Succeeded { at }]);
}

#[test]
fn an_operators_pods_are_judged_by_image_and_evictions_do_not_count() {
    let of = |change| (Kind::Pod, owned_by("Cluster", change));
    let evicted = json!({"status": {"phase": "Failed", "reason": "Evicted"}});
    assert_eq!(
        health_of([of(pod("cart:1", "True")), of(evicted)]),
        [HEALTHY]
    );
    let mixed = health_of([of(pod("cart:1", "True")), of(pod("cart:2", "False"))]);
    assert!(mixed.len() == 2 && mixed.contains(&HEALTHY) && mixed.contains(&DOWN));
}

#[test]
fn a_stamp_counts_only_for_the_write_that_it_was_made_for() {
    let template = |annotations: Json| {
        let change = json!({"metadata": {"generation": 3, "annotations": annotations}});
        object(Kind::Deployment, change).unwrap().1.template
    };
    let hash = template(json!({})).hashes.canonical;
    let previous = tidegate_api::tidegate::ReleaseRecord {
        generation: Some(2),
        ..Default::default()
    };
    for (stamped_for, author) in [
        (format!("3/{hash}"), "oncall"),
        ("3/another".into(), ""),
        (format!("1/{hash}"), ""),
        (format!("4/{hash}"), ""),
        (String::new(), ""),
    ] {
        // A mangled list of overrides loses nothing else.
        let stamps = json!({keys::OVERRIDES: "[{", keys::DEPLOYED_BY: "oncall", keys::STAMPED_FOR: stamped_for});
        let record = template(stamps).record(Timestamp::UNIX_EPOCH, Some(&previous));
        assert_eq!(record.released_by, author, "{stamped_for}");
    }
}

#[test]
fn one_off_jobs_and_pods_share_a_history() {
    let never = json!({"restartPolicy": "Never"});
    for (kind, change, expected) in [
        (
            Kind::Job,
            json!({"metadata": {"name": "migrate"}}),
            "Job migrate",
        ),
        (
            Kind::Job,
            json!({"metadata": {"name": "migrate-17"}}),
            "Job cart",
        ),
        (
            Kind::Job,
            json!({"metadata": {"name": "build-xkqpz", "generateName": "build-"}}),
            "Job build",
        ),
        (
            Kind::Job,
            json!({"metadata": {"generateName": "build-17-"}}),
            "Job cart",
        ),
        (
            Kind::Pod,
            json!({"metadata": {"name": "debug"}}),
            "Pod debug",
        ),
        (
            Kind::Pod,
            json!({"metadata": {"name": "runner-17"}}),
            "Pod cart",
        ),
        (
            Kind::Pod,
            owned_by("TaskRun", json!({"spec": never})),
            "Pod cart",
        ),
        (
            Kind::Pod,
            owned_by("Cluster", json!({"metadata": {"name": "db-1"}})),
            "Cluster cart",
        ),
    ] {
        let (key, _) = object(kind, change).unwrap();
        assert_eq!(format!("{} {}", key.kind, key.name), expected);
    }
}

#[test]
fn a_lifecycle_task_has_no_history() {
    let task = json!({"metadata": {"labels": {keptn::TASK_LABEL: "smoke-test"}}});
    assert_eq!(object(Kind::Job, task), None);
    assert!(object(Kind::Job, json!({})).is_some());
}
