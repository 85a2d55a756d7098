//! The fields that Go writes even when a manifest leaves them out: those without `omitempty`, and
//! structs that are held without a pointer. Fields that must be set to be valid are not listed.

use serde_json::{Map, Value as Json, json};

/// By the name of the type.
fn of(owner: &str) -> Json {
    match owner {
        "Role" | "ClusterRole" => json!({"rules": null}),
        "TypedLocalObjectReference" | "TypedObjectReference" => json!({"apiGroup": null}),
        "ProjectedVolumeSource" => json!({"sources": null}),
        "LimitRangeSpec" => json!({"limits": null}),
        "LimitRange" => json!({"spec": {"limits": null}}),
        "HTTPHeader" | "Sysctl" => json!({"value": ""}),
        "SleepAction" => json!({"seconds": 0}),
        "StatefulSetOrdinals" => json!({"start": 0}),
        "ISCSIVolumeSource" | "ISCSIPersistentVolumeSource" => json!({"lun": 0}),
        "ControllerRevision" => json!({"revision": 0}),
        "PreferredSchedulingTerm" => json!({"preference": {}}),
        "NetworkPolicySpec" => json!({"podSelector": {}}),
        "ResourceQuota" | "PodDisruptionBudget" | "Namespace" | "Node" => json!({"spec": {}}),
        "Event" => json!({
            "source": {}, "firstTimestamp": null, "lastTimestamp": null, "eventTime": null,
            "reportingComponent": "", "reportingInstance": "",
        }),
        _ => Json::Null,
    }
}

/// Whether an empty value of this field is kept.
pub(crate) fn is_always_sent(owner: &str, key: &str) -> bool {
    of(owner).get(key).is_some()
}

pub(crate) fn add(owner: &str, fields: &mut Map<String, Json>) {
    if let Json::Object(zeros) = of(owner) {
        for (key, zero) in zeros {
            fields.entry(key).or_insert(zero);
        }
    }
}

/// The status of an object that is being created, if its kind is built in and has one.
pub(crate) fn new_status(group: &str, kind: &str) -> Option<Json> {
    Some(match (group, kind) {
        ("apps", "Deployment") | ("batch", "Job" | "CronJob") | ("", "ResourceQuota") => json!({}),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => json!({"replicas": 0}),
        ("apps", "StatefulSet") => json!({"replicas": 0, "availableReplicas": 0}),
        ("apps", "DaemonSet") => json!({
            "currentNumberScheduled": 0, "desiredNumberScheduled": 0,
            "numberMisscheduled": 0, "numberReady": 0,
        }),
        ("", "Service") | ("networking.k8s.io", "Ingress") => json!({"loadBalancer": {}}),
        ("policy", "PodDisruptionBudget") => json!({
            "currentHealthy": 0, "desiredHealthy": 0, "disruptionsAllowed": 0, "expectedPods": 0,
        }),
        _ => return None,
    })
}
