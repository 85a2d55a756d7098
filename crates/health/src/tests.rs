use serde_json::{Value, json};

use super::*;

/// An object at its second generation. `fields` is YAML for its spec, status and annotations.
fn object(api_version: &str, kind: &str, fields: &str) -> Value {
    let mut object: Value = serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap();
    object["metadata"] = json!({"generation": 2, "annotations": object["annotations"]});
    (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
    object
}

#[track_caller]
fn assert_variant(found: &dyn std::fmt::Debug, expected: &str, row: &str) {
    let found = format!("{found:?}");
    assert!(found.starts_with(expected), "{row}: {found}");
}

/// The rows of a table whose cells are separated by `|`.
fn rows<const N: usize>(table: &str) -> impl Iterator<Item = (&str, [&str; N])> {
    table.trim().lines().map(|row| {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        (row, cells.try_into().unwrap())
    })
}

#[test]
fn a_workload_is_healthy_only_when_pods_run_its_template() {
    // Kind | spec | desired, total, updated and available pods | more status | health | run
    let table = "
        Deployment  | | 3 3 3 3 | | Healthy | Healthy
        Deployment  | | 3 4 3 3 | | Progressing | Progressing
        Deployment  | | 3 3 2 3 | | Progressing | Progressing
        Deployment  | | 3 3 3 2 | | Progressing | Progressing
        Deployment  | | 3 3 3 0 | | Unavailable | Unavailable
        Deployment  | | 0 0 0 0 | | Suspended | Idle
        Deployment  | | 3 3 3 1 | conditions: [{type: Available, status: 'False'}] | Unavailable | Unavailable
        Deployment  | | 3 4 1 3 | conditions: [{type: Progressing, status: 'False', reason: Late}] | Degraded(\"Late\") | Progressing
        Deployment  | paused: true | 3 3 3 3 | | Healthy | Healthy
        Deployment  | paused: true | 3 3 0 3 | | Suspended | Progressing
        Deployment  | paused: true | 3 3 3 2 | | Progressing | Progressing
        Deployment  | paused: true | 3 0 0 0 | | Suspended | Unavailable
        Deployment  | paused: true | 3 3 3 0 | | Unavailable | Unavailable
        StatefulSet | | 3 3 3 3 | | Healthy | Healthy
        StatefulSet | | 3 3 1 3 | | Progressing | Progressing
        StatefulSet | | 8 8 8 6 | | Progressing | Progressing
        StatefulSet | | 8 8 8 5 | | Unavailable | Unavailable
        StatefulSet | updateStrategy: {type: OnDelete} | 2 2 0 2 | | Suspended | Progressing
        StatefulSet | updateStrategy: {type: OnDelete} | 2 2 1 1 | | Progressing | Progressing
        StatefulSet | updateStrategy: {type: OnDelete} | 2 2 2 2 | | Healthy | Healthy
        StatefulSet | updateStrategy: {type: OnDelete} | 0 0 0 0 | | Suspended | Idle
        StatefulSet | updateStrategy: {rollingUpdate: {partition: 2}} | 3 3 0 3 | | Progressing | Progressing
        StatefulSet | updateStrategy: {rollingUpdate: {partition: 2}} | 3 3 1 3 | | Suspended | Progressing
        StatefulSet | updateStrategy: {rollingUpdate: {partition: 5}} | 3 3 0 3 | | Suspended | Progressing
        StatefulSet | updateStrategy: {rollingUpdate: {partition: 2}} | 3 3 3 3 | | Healthy | Healthy
        DaemonSet   | | 100 100 100 75 | | Healthy | Healthy
        DaemonSet   | | 100 100 100 74 | | Unavailable | Unavailable
        DaemonSet   | | 100 100 99 100 | | Progressing | Progressing
        DaemonSet   | | 3 3 3 2 | | Healthy | Healthy
        DaemonSet   | | 1 1 1 0 | | Unavailable | Unavailable
        DaemonSet   | | 0 0 0 0 | | Suspended | Idle
        DaemonSet   | updateStrategy: {rollingUpdate: {maxUnavailable: 0}} | 3 3 3 2 | | Progressing | Progressing
        DaemonSet   | updateStrategy: {rollingUpdate: {maxUnavailable: 100%}} | 8 8 8 1 | | Unavailable | Unavailable
        DaemonSet   | updateStrategy: {type: OnDelete} | 3 3 0 3 | | Suspended | Progressing
        DaemonSet   | updateStrategy: {type: OnDelete} | 3 3 3 3 | | Healthy | Healthy
        ReplicaSet  | | 2 2 0 2 | | Healthy | Healthy
        ReplicationController | | 2 2 0 1 | | Progressing | Progressing
        Rollout     | | 2 4 2 2 | phase: Healthy | Healthy | Healthy
        Rollout     | | 2 2 1 2 | phase: Paused, message: step 1 | Progressing(\"step 1\") | Progressing
        Rollout     | | 2 2 1 2 | phase: Degraded | Degraded | Progressing
        Rollout     | | 2 2 2 0 | phase: Progressing | Unavailable | Unavailable
        Rollout     | | 0 0 0 0 | phase: Healthy | Suspended | Idle
        Rollout     | paused: true | 2 2 0 2 | phase: Paused | Suspended | Progressing";
    for (row, [kind, spec, pods, status, health, run]) in rows(table) {
        let group = match kind {
            "Rollout" => "argoproj.io",
            "ReplicationController" => "",
            _ => "apps",
        };
        let fields = format!("spec: {{{spec}}}, status: {{{status}}}");
        let mut object = object(&format!("{group}/v1"), kind, &fields);
        let pods = Vec::from_iter(pods.split(' ').map(|count| count.parse::<i64>().unwrap()));
        object["spec"]["replicas"] = pods[0].into();
        let names = match kind {
            "DaemonSet" => [
                "desiredNumberScheduled",
                "updatedNumberScheduled",
                "numberAvailable",
            ],
            _ => ["replicas", "updatedReplicas", "availableReplicas"],
        };
        for (name, count) in names.into_iter().zip(&pods[1..]) {
            object["status"][name] = (*count).into();
        }
        object["status"]["observedGeneration"] = 2.into();
        assert_variant(&of(&object), health, row);
        let status = WorkloadStatus::of(group, kind, &object).unwrap();
        assert_variant(&status.run, run, row);

        object["status"]["observedGeneration"] = "1".into();
        let status = WorkloadStatus::of(group, kind, &object).unwrap();
        assert_eq!(
            (status.health, status.stalled),
            (Health::unobserved(), None)
        );
        assert!(!matches!(status.run, RunState::Healthy { .. }), "{row}");
    }
}

#[test]
fn jobs_and_pods_are_judged_by_how_they_end() {
    let table = "
        batch | Job | status: {} | Progressing | Progressing
        batch | Job | spec: {suspend: true} | Suspended | Progressing
        batch | Job | status: {succeeded: 1, conditions: [{type: Complete, status: 'True'}]} | Healthy | Succeeded
        batch | Job | status: {conditions: [{type: Complete, status: 'True'}]} | Healthy | Idle
        batch | Job | status: {conditions: [{type: Failed, status: 'True'}]} | Degraded | Failed
        batch | CronJob | spec: {suspend: true} | Healthy | Progressing
        | Pod | status: {conditions: [{type: Ready, status: 'True'}]} | Healthy | Healthy
        | Pod | status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]} | Progressing | Progressing
        | Pod | status: {phase: Pending} | Unavailable | Unavailable
        | Pod | status: {containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]} | Degraded | Unavailable
        | Pod | status: {phase: Succeeded} | Healthy | Succeeded
        | Pod | status: {phase: Failed} | Degraded | Failed
        | Pod | status: {phase: Failed, reason: Evicted} | Degraded | Idle";
    for (row, [group, kind, fields, health, run]) in rows(table) {
        let object = object(&format!("{group}/v1"), kind, fields);
        assert_variant(&of(&object), health, row);
        let status = WorkloadStatus::of(group, kind, &object).unwrap();
        assert_variant(&status.run, run, row);
    }
}

#[test]
fn other_kinds_are_healthy_once_they_have_nothing_to_wait_for() {
    let table = "
        v1 | ConfigMap | data: {} | Healthy
        v1 | Service | spec: {type: LoadBalancer} | Progressing
        v1 | PersistentVolumeClaim | status: {phase: Bound} | Healthy
        v1 | PersistentVolumeClaim | status: {phase: Lost} | Degraded
        v1 | PersistentVolumeClaim | status: {phase: Pending} | Progressing
        v1 | PersistentVolumeClaim | spec: {storageClassName: local}, status: {phase: Pending} | Suspended
        v1 | PersistentVolumeClaim | spec: {storageClassName: local, volumeName: disk} | Progressing
        v1 | PersistentVolumeClaim | spec: {storageClassName: local}, annotations: {volume.kubernetes.io/selected-node: a} | Progressing
        v1 | PersistentVolumeClaim | spec: {storageClassName: ssd}, annotations: {volume.kubernetes.io/storage-provisioner: csi} | Progressing
        apps/v1 | ReplicaSet | annotations: {deployment.kubernetes.io/desired-replicas: '2'}, status: {observedGeneration: 2, availableReplicas: 1} | Progressing
        example.com/v1 | StatefulSet | spec: {} | Healthy
        example.com/v1 | Database | status: {observedGeneration: 1} | Progressing
        example.com/v1 | Database | status: {conditions: [{type: Ready, status: 'False'}]} | Progressing
        example.com/v1 | Database | status: {conditions: [{type: Stalled, status: 'True'}]} | Degraded
        flagger.app/v1beta1 | Canary | status: {phase: Failed} | Degraded
        notification.toolkit.fluxcd.io/v1beta3 | Alert | spec: {} | Healthy
        notification.toolkit.fluxcd.io/v1beta3 | Provider | spec: {} | Healthy
        notification.toolkit.fluxcd.io/v1beta2 | Alert | status: {conditions: [{type: Ready, status: 'False'}]} | Degraded
        notification.toolkit.fluxcd.io/v1 | Receiver | spec: {} | Progressing
        source.toolkit.fluxcd.io/v1 | HelmRepository | spec: {type: oci}, status: {observedGeneration: -1} | Healthy
        source.toolkit.fluxcd.io/v1 | HelmRepository | status: {observedGeneration: -1} | Progressing
        kustomize.toolkit.fluxcd.io/v1 | Kustomization | spec: {} | Progressing
        kustomize.toolkit.fluxcd.io/v1 | Kustomization | spec: {suspend: true} | Suspended
        kustomize.toolkit.fluxcd.io/v1 | Kustomization | status: {conditions: [{type: Ready, status: 'True'}]} | Healthy
        kustomize.toolkit.fluxcd.io/v1 | Kustomization | status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]} | Progressing
        kustomize.toolkit.fluxcd.io/v1 | Kustomization | status: {conditions: [{type: Ready, status: 'False'}]} | Degraded
        kustomize.toolkit.fluxcd.io/v1 | Kustomization | status: {conditions: [{type: Ready, status: 'False', reason: DependencyNotReady}]} | Progressing";
    for (row, [api_version, kind, fields, health]) in rows(table) {
        assert_variant(&of(&object(api_version, kind, fields)), health, row);
    }
}

#[test]
fn an_applications_failed_sync_counts_only_for_its_own_revision() {
    let table = "
        Synced | {} | Healthy
        OutOfSync | {} | Progressing
        Synced | {phase: Running} | Progressing
        Synced | {phase: Failed} | Degraded
        Synced | {phase: Failed, syncResult: {revision: new}} | Degraded
        Synced | {phase: Failed, syncResult: {revision: old}} | Healthy
        OutOfSync | {phase: Failed, syncResult: {revision: old}} | Progressing";
    for (row, [sync, operation, health]) in rows(table) {
        let fields = format!(
            "status: {{health: {{status: Healthy}}, sync: {{status: {sync}, revision: new}}, operationState: {operation}}}"
        );
        let application = object("argoproj.io/v1alpha1", "Application", &fields);
        assert_variant(&of(&application), health, row);
    }
}

#[test]
fn a_rollout_must_have_observed_the_workload_that_it_refers_to() {
    let mut rollout = object(
        "argoproj.io/v1alpha1",
        "Rollout",
        "spec: {workloadRef: {name: cart}},
         status: {phase: Healthy, observedGeneration: '2', workloadObservedGeneration: '4'}",
    );
    let workload = |generation| json!({"metadata": {"generation": generation}});
    assert_eq!(of_rollout(&rollout, &workload(4)), Health::Healthy);
    assert_eq!(of_rollout(&rollout, &workload(5)), Health::unobserved());
    rollout["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"] = "5".into();
    assert_eq!(of(&rollout), Health::unobserved());
}
