//! The API server's defaults for workloads, Services, RBAC and NetworkPolicies, by the name of the type.
//!
//! They are applied before a type's fields are checked, so nothing here may
//! assume that a field has the right shape.

use serde_json::{Map, Value as Json, json};

use tidegate_policy::release::defaults as template;

type Fields = Map<String, Json>;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub(crate) fn fill(owner: &str, fields: &mut Fields) {
    for (key, value) in template::of(owner) {
        fields.entry(*key).or_insert_with(|| json!(value));
    }
    let defaults = match owner {
        "Pod" => return pod(fields),
        "PodTemplateSpec" | "JobTemplateSpec" => json!({"metadata": {}}),
        "PodSpec" => return service_account(fields),
        "Container" | "EphemeralContainer" => {
            json!({"imagePullPolicy": template::pull_policy(text(fields, "image"))})
        }
        "NetworkPolicyPort" => json!({"protocol": "TCP"}),
        "Volume" if fields.keys().eq(["name"]) => json!({"emptyDir": {}}),
        "PersistentVolumeClaim" => json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"},
        }),
        "DeploymentSpec" => json!({
            "replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600, "strategy": {},
        }),
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" => match text(fields, "type") {
            "" | "RollingUpdate" => json!({"type": "RollingUpdate", "rollingUpdate": {}}),
            _ => return,
        },
        "RollingUpdateDeployment" => json!({"maxSurge": "25%", "maxUnavailable": "25%"}),
        "DaemonSetSpec" => json!({"revisionHistoryLimit": 10, "updateStrategy": {}}),
        "RollingUpdateDaemonSet" => json!({"maxSurge": 0, "maxUnavailable": 1}),
        "StatefulSetSpec" => json!({
            "replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady",
            "serviceName": "", "updateStrategy": {}, "persistentVolumeClaimRetentionPolicy": {},
        }),
        "StatefulSetUpdateStrategy" if !fields.contains_key("type") => {
            json!({"type": "RollingUpdate", "rollingUpdate": {}})
        }
        "RollingUpdateStatefulSetStrategy" => json!({"partition": 0}),
        "StatefulSetPersistentVolumeClaimRetentionPolicy" => {
            json!({"whenDeleted": "Retain", "whenScaled": "Retain"})
        }
        "ReplicaSetSpec" => json!({"replicas": 1}),
        "ReplicationController" => return inherit_labels(fields),
        "ReplicationControllerSpec" => {
            json!({"replicas": 1, "selector": at(fields, "template", "/metadata/labels")})
        }
        "Job" => return job(fields),
        "CronJobSpec" => json!({
            "concurrencyPolicy": "Allow", "suspend": false,
            "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1,
        }),
        "ServiceSpec" => json!({"type": "ClusterIP", "sessionAffinity": "None"}),
        "ServicePort" => json!({"protocol": "TCP", "targetPort": fields.get("port")}),
        "RoleRef" => json!({"apiGroup": RBAC_GROUP}),
        "Subject" if text(fields, "kind") != "ServiceAccount" => json!({"apiGroup": RBAC_GROUP}),
        "NetworkPolicy" => json!({"spec": {}}),
        "NetworkPolicySpec" => match fields.contains_key("egress") {
            true => json!({"policyTypes": ["Ingress", "Egress"]}),
            false => json!({"policyTypes": ["Ingress"]}),
        },
        "Secret" => json!({"type": "Opaque"}),
        _ => return,
    };
    add_missing(fields, defaults);
}

fn service_account(fields: &mut Fields) {
    let account = fields
        .get("serviceAccountName")
        .or(fields.get("serviceAccount"));
    if let Some(account) = account.cloned() {
        fields.insert("serviceAccount".into(), account.clone());
        fields.insert("serviceAccountName".into(), account);
    }
}

/// What a Pod gets and a template does not, the standard admission plugins' part included.
fn pod(fields: &mut Fields) {
    let Some(spec) = map(fields, "spec") else {
        return;
    };
    let on_host = spec.get("hostNetwork") == Some(&Json::Bool(true));
    for list in ["containers", "initContainers"] {
        for container in maps(spec, list) {
            if let Some(resources) = map(container, "resources")
                && let Some(limits) = resources.get("limits").cloned()
                && let Some(requests) = map_or_insert(resources, "requests")
            {
                add_missing(requests, limits);
            }
            for port in maps(container, "ports").filter(|_| on_host) {
                port.retain(|key, value| key != "hostPort" || *value != 0);
                add_missing(port, json!({"hostPort": port.get("containerPort")}));
            }
        }
    }
    if text(spec, "serviceAccountName").is_empty() {
        add_missing(spec, json!({"serviceAccount": "default"}));
    }
    // The value of a priority class is the cluster's to know.
    if text(spec, "priorityClassName").is_empty() {
        add_missing(
            spec,
            json!({"priority": 0, "preemptionPolicy": "PreemptLowerPriority"}),
        );
    }
    add_missing(spec, json!({"enableServiceLinks": true, "tolerations": []}));
    let Some(tolerations) = spec.get_mut("tolerations").and_then(Json::as_array_mut) else {
        return;
    };
    for key in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let is = |value: &Json, wanted: &str| value.is_null() || value == "" || value == wanted;
        if !tolerations
            .iter()
            .any(|toleration| is(&toleration["key"], key) && is(&toleration["effect"], "NoExecute"))
        {
            tolerations.push(json!({
                "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300,
            }));
        }
    }
}

/// A Job's defaults. A CronJob's template gets none of them.
fn job(fields: &mut Fields) {
    let [name, uid] = ["/name", "/uid"].map(|pointer| at(fields, "metadata", pointer).clone());
    inherit_labels(fields);
    let Some(spec) = map(fields, "spec") else {
        return;
    };
    let has = |key| spec.contains_key(key);
    let defaults = json!({
        "completions": (!has("parallelism")).then_some(1),
        "parallelism": 1,
        "backoffLimit": if has("backoffLimitPerIndex") { i32::MAX } else { 6 },
        "podReplacementPolicy": if has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" },
        "completionMode": "NonIndexed", "manualSelector": false, "suspend": false,
    });
    add_missing(spec, defaults);
    if spec["manualSelector"] == false {
        let selector = json!({"matchLabels": {"batch.kubernetes.io/controller-uid": uid}});
        add_missing(spec, json!({"selector": selector}));
        let metadata =
            map(spec, "template").and_then(|template| map_or_insert(template, "metadata"));
        if let Some(labels) = metadata.and_then(|metadata| map_or_insert(metadata, "labels")) {
            add_missing(
                labels,
                json!({
                    "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid,
                    "batch.kubernetes.io/job-name": name, "job-name": name,
                }),
            );
        }
    }
}

/// An object without labels takes its template's.
fn inherit_labels(fields: &mut Fields) {
    let labels = at(fields, "spec", "/template/metadata/labels").clone();
    if let Some(metadata) = map(fields, "metadata")
        && map(metadata, "labels").is_none_or(|labels| labels.is_empty())
    {
        metadata.retain(|key, value| key != "labels" || !value.is_object());
        add_missing(metadata, json!({"labels": labels}));
    }
}

/// Sets each field that is absent to its default, unless that is null.
fn add_missing(fields: &mut Fields, defaults: Json) {
    let Json::Object(defaults) = defaults else {
        return;
    };
    for (key, value) in defaults.into_iter().filter(|(_, value)| !value.is_null()) {
        fields.entry(key).or_insert(value);
    }
}

fn text<'a>(fields: &'a Fields, key: &str) -> &'a str {
    fields.get(key).and_then(Json::as_str).unwrap_or_default()
}

fn at<'a>(fields: &'a Fields, key: &str, pointer: &str) -> &'a Json {
    let found = fields.get(key).and_then(|value| value.pointer(pointer));
    found.unwrap_or(&Json::Null)
}

fn map<'a>(fields: &'a mut Fields, key: &str) -> Option<&'a mut Fields> {
    fields.get_mut(key)?.as_object_mut()
}

fn map_or_insert<'a>(fields: &'a mut Fields, key: &str) -> Option<&'a mut Fields> {
    fields
        .entry(key)
        .or_insert_with(|| json!({}))
        .as_object_mut()
}

fn maps<'a>(fields: &'a mut Fields, key: &str) -> impl Iterator<Item = &'a mut Fields> + use<'a> {
    let items = fields.get_mut(key).and_then(Json::as_array_mut);
    items.into_iter().flatten().filter_map(Json::as_object_mut)
}
