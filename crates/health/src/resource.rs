//! The kinds that hold no pod template.

use serde_json::Value;
use tidegate_api::json::text;

use crate::fields::{condition, is_outdated, message};
use crate::health::Health;

/// Kubernetes sets one of these on a claim once a pod needs it, or a volume is being made for it.
const PROVISIONING_ANNOTATIONS: [&str; 3] = [
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
];

pub(crate) fn health(group: &str, kind: &str, object: &Value) -> Health {
    let status = &object["status"];
    match (group, kind) {
        _ if group.ends_with(".toolkit.fluxcd.io") => flux(kind, object),
        _ if is_outdated(object) => Health::unobserved(),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service")
            if object["spec"]["type"] == "LoadBalancer"
                && status["loadBalancer"]["ingress"][0].is_null() =>
        {
            Health::Progressing("it has no load balancer yet".into())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition")
            if condition(object, "Established", "True").is_none() =>
        {
            Health::Progressing("not established".into())
        }
        ("argoproj.io", "Application") => application(status),
        ("flagger.app", "Canary") => match text(&status["phase"]) {
            "Succeeded" | "Initialized" => Health::Healthy,
            "Failed" => Health::Degraded("the canary analysis failed".into()),
            _ => Health::Progressing("the canary analysis is under way".into()),
        },
        _ => by_conditions(object),
    }
}

/// A claim does not show its class's binding mode. But one that has a class, and that nothing
/// provisions, waits for a pod. If it has a pod that cannot start, that pod's workload says so.
fn claim(object: &Value) -> Health {
    let (spec, annotations) = (&object["spec"], &object["metadata"]["annotations"]);
    let awaits_consumer = !text(&spec["storageClassName"]).is_empty()
        && text(&spec["volumeName"]).is_empty()
        && (PROVISIONING_ANNOTATIONS.iter()).all(|key| annotations[key].is_null());
    match text(&object["status"]["phase"]) {
        "Bound" => Health::Healthy,
        "Lost" => Health::Degraded("its volume is lost".into()),
        _ if awaits_consumer => Health::Suspended("not bound until a pod uses it".into()),
        _ => Health::Progressing("not bound".into()),
    }
}

fn application(status: &Value) -> Health {
    let (health, sync, operation) = (
        &status["health"],
        &status["sync"],
        &status["operationState"],
    );
    // A failed operation stays in the status after a later revision is found to be in sync.
    let is_of_other_revision = ["revision", "revisions"].iter().any(|field| {
        let attempted = &operation["syncResult"][field];
        !attempted.is_null() && !sync[field].is_null() && *attempted != sync[field]
    });
    let phase = match text(&operation["phase"]) {
        "Failed" | "Error" if is_of_other_revision => "",
        phase => phase,
    };
    match (text(&health["status"]), text(&sync["status"]), phase) {
        (_, _, "Failed" | "Error") => Health::Degraded(message(operation, "its sync failed")),
        ("Degraded", "Synced", _) => Health::Degraded(message(health, "degraded")),
        ("Healthy", "Synced", "" | "Succeeded") => Health::Healthy,
        (_, "Synced", "" | "Succeeded") => Health::Progressing(message(health, "not healthy yet")),
        _ => Health::Progressing("not synced".into()),
    }
}

/// Flux reports `Ready` on every kind that it reconciles, and `Ready=False` is a failure.
fn flux(kind: &str, object: &Value) -> Health {
    let (spec, has_conditions) = (
        &object["spec"],
        !object["status"]["conditions"][0].is_null(),
    );
    let is_static =
        matches!(kind, "Alert" | "Provider") || kind == "HelmRepository" && spec["type"] == "oci";
    let failure =
        condition(object, "Ready", "False").filter(|ready| ready["reason"] != "DependencyNotReady");
    let health = match (by_conditions(object), failure) {
        _ if is_static && !has_conditions => Health::Healthy,
        _ if is_outdated(object) => Health::unobserved(),
        (Health::Progressing(_), Some(failure)) => Health::Degraded(message(failure, "not ready")),
        (Health::Healthy, _) if condition(object, "Ready", "True").is_none() => {
            Health::Progressing("not ready".into())
        }
        (health, _) => health,
    };
    match health {
        Health::Progressing(_) if spec["suspend"] == true => Health::Suspended("suspended".into()),
        health => health,
    }
}

/// The conventions of kstatus.
fn by_conditions(object: &Value) -> Health {
    if let Some(stalled) = condition(object, "Stalled", "True") {
        return Health::Degraded(message(stalled, "stalled"));
    }
    match condition(object, "Ready", "False").or(condition(object, "Ready", "Unknown")) {
        Some(ready) => Health::Progressing(message(ready, "not ready")),
        None => Health::Healthy,
    }
}
