//! What a live object's status says about its current spec.

use serde_json::Value;

use tidegate_api::json::{items, text};
use tidegate_clients::program::one_line;

/// From best to worst, so the health of a set is its `max`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Healthy,
    /// Scaled to zero, paused or suspended on purpose.
    Suspended(String),
    /// Working, but not yet as its spec says.
    Progressing(String),
    /// Too few pods serve. Also true of a first start.
    Unavailable(String),
    /// Its controller has given up, or reports a failure.
    Degraded(String),
}

impl Health {
    /// Why it is not healthy.
    pub fn cause(&self) -> &str {
        match self {
            Self::Healthy => "",
            Self::Suspended(cause)
            | Self::Progressing(cause)
            | Self::Unavailable(cause)
            | Self::Degraded(cause) => cause,
        }
    }
}

/// The object needs its `apiVersion` and `kind`. A kind that reports nothing is healthy.
pub fn of(object: &Value) -> Health {
    let status = &object["status"];
    let group = text(&object["apiVersion"])
        .rsplit_once('/')
        .map_or("", |(group, _)| group);
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Health::Progressing("being deleted".into());
    }
    let kind = (group, text(&object["kind"]));
    let must_report = matches!(
        kind,
        (
            "apps",
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"
        ) | ("argoproj.io", "Rollout")
    );
    let observed = number(&status["observedGeneration"]);
    if (must_report || observed.is_some()) && observed < number(&object["metadata"]["generation"]) {
        return Health::Progressing("its controller has not seen the change".into());
    }
    match kind {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => {
            let wanted = count(object, "desiredNumberScheduled");
            let updated = if is_on_delete(object) {
                wanted
            } else {
                count(object, "updatedNumberScheduled")
            };
            pods(wanted, updated, count(object, "numberAvailable"))
        }
        ("apps", "ReplicaSet") | ("", "ReplicationController") => pods(
            replicas(object),
            replicas(object),
            count(object, "availableReplicas"),
        ),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => match text(&status["phase"]) {
            "Bound" => Health::Healthy,
            "Lost" => Health::Degraded("its volume is lost".into()),
            _ => Health::Progressing("not bound".into()),
        },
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
        ("argoproj.io", "Rollout") => match text(&status["phase"]) {
            _ if replicas(object) == 0 => Health::Suspended("scaled to zero".into()),
            "Healthy" => Health::Healthy,
            "Degraded" => Health::Degraded(said(status, "degraded")),
            _ => Health::Progressing(said(status, "rolling out")),
        },
        ("argoproj.io", "Application") => application(status),
        ("flagger.app", "Canary") => match text(&status["phase"]) {
            "Succeeded" | "Initialized" => Health::Healthy,
            "Failed" => Health::Degraded("the canary analysis failed".into()),
            _ => Health::Progressing("the canary analysis is under way".into()),
        },
        _ => conditions(object, group.ends_with(".toolkit.fluxcd.io")),
    }
}

fn deployment(object: &Value) -> Health {
    let (wanted, updated) = (replicas(object), count(object, "updatedReplicas"));
    if let Some(stuck) = condition(object, "Progressing", "False") {
        return Health::Degraded(said(stuck, "no progress"));
    }
    match pods(wanted, updated, count(object, "availableReplicas")) {
        Health::Progressing(cause) if condition(object, "Available", "False").is_some() => {
            Health::Unavailable(cause)
        }
        Health::Progressing(_) if object["spec"]["paused"] == true => {
            Health::Suspended("paused".into())
        }
        Health::Healthy if count(object, "replicas") > updated => {
            Health::Progressing("old pods are still running".into())
        }
        other => other,
    }
}

fn stateful_set(object: &Value) -> Health {
    let wanted = replicas(object);
    let partition = number(&object["spec"]["updateStrategy"]["rollingUpdate"]["partition"]);
    let exempt = if is_on_delete(object) {
        wanted
    } else {
        partition.unwrap_or(0)
    };
    pods(
        wanted,
        count(object, "updatedReplicas").saturating_add(exempt),
        count(object, "availableReplicas"),
    )
}

fn pods(wanted: i64, updated: i64, available: i64) -> Health {
    let short = format!("{available} of {wanted} pods are available");
    if wanted == 0 {
        Health::Suspended("scaled to zero".into())
    } else if available == 0 {
        Health::Unavailable(short)
    } else if updated < wanted {
        Health::Progressing(format!("{updated} of {wanted} pods are updated"))
    } else if available < wanted {
        Health::Progressing(short)
    } else {
        Health::Healthy
    }
}

fn job(object: &Value) -> Health {
    if let Some(failed) = condition(object, "Failed", "True") {
        Health::Degraded(said(failed, "failed"))
    } else if condition(object, "Complete", "True").is_some() {
        Health::Healthy
    } else if object["spec"]["suspend"] == true {
        Health::Suspended("suspended".into())
    } else {
        Health::Progressing("running".into())
    }
}

fn pod(object: &Value) -> Health {
    let status = &object["status"];
    let mut waits = items(&status["containerStatuses"])
        .iter()
        .map(|it| text(&it["state"]["waiting"]["reason"]));
    match (
        text(&status["phase"]),
        waits.find(|it| it.ends_with("BackOff") || it.contains("Err")),
    ) {
        ("Succeeded", _) => Health::Healthy,
        ("Failed", _) => Health::Degraded(said(status, "failed")),
        (_, Some(reason)) => Health::Degraded(one_line(reason)),
        _ if condition(object, "Ready", "True").is_some() => Health::Healthy,
        _ => Health::Unavailable("not ready".into()),
    }
}

fn application(status: &Value) -> Health {
    let (health, operation) = (&status["health"], &status["operationState"]);
    match (
        text(&health["status"]),
        text(&status["sync"]["status"]),
        text(&operation["phase"]),
    ) {
        (_, _, "Failed" | "Error") => Health::Degraded(said(operation, "its sync failed")),
        ("Degraded", "Synced", _) => Health::Degraded(said(health, "degraded")),
        ("Healthy", "Synced", "" | "Succeeded") => Health::Healthy,
        (_, "Synced", "" | "Succeeded") => Health::Progressing(said(health, "not healthy yet")),
        _ => Health::Progressing("not synced".into()),
    }
}

/// The conventions of kstatus. Flux always reports, and its `Ready=False` is a failure.
fn conditions(object: &Value, is_flux: bool) -> Health {
    if let Some(stalled) = condition(object, "Stalled", "True") {
        return Health::Degraded(said(stalled, "stalled"));
    }
    match condition(object, "Ready", "False").or(condition(object, "Ready", "Unknown")) {
        Some(ready)
            if is_flux && ready["status"] == "False" && ready["reason"] != "DependencyNotReady" =>
        {
            Health::Degraded(said(ready, "not ready"))
        }
        Some(ready) => Health::Progressing(said(ready, "not ready")),
        None if is_flux && condition(object, "Ready", "True").is_none() => {
            Health::Progressing("not ready".into())
        }
        None => Health::Healthy,
    }
}

fn is_on_delete(object: &Value) -> bool {
    object["spec"]["updateStrategy"]["type"] == "OnDelete"
}

fn replicas(object: &Value) -> i64 {
    number(&object["spec"]["replicas"]).unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    number(&object["status"][field]).unwrap_or(0)
}

/// Argo Rollouts writes generations as strings.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == type_ && it["status"] == status)
}

fn said(report: &Value, fallback: &str) -> String {
    let texts = [text(&report["message"]), text(&report["reason"])];
    one_line(
        texts
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or(fallback),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_judged_by_its_own_status() {
        const UP: &str = "observedGeneration: 2, updatedReplicas: 1, availableReplicas: 1";
        let stuck =
            format!("{UP}, conditions: [{{type: Progressing, status: 'False', reason: Late}}]");
        let synced = "health: {status: Healthy}, sync: {status: Synced}";
        let flux = "kustomize.toolkit.fluxcd.io/v1 Kustomization";
        for (kind, spec, status, expected) in [
            (
                "apps/v1 Deployment",
                "",
                &*format!("{UP}, replicas: 1"),
                "Healthy",
            ),
            (
                "apps/v1 Deployment",
                "",
                &format!("{UP}, replicas: 2"),
                "Progressing",
            ),
            (
                "apps/v1 Deployment",
                "",
                "observedGeneration: 1, updatedReplicas: 1, availableReplicas: 1",
                "Progressing",
            ),
            (
                "apps/v1 Deployment",
                "replicas: 0",
                "observedGeneration: 2",
                "Suspended",
            ),
            (
                "apps/v1 Deployment",
                "",
                "observedGeneration: 2",
                "Unavailable",
            ),
            ("apps/v1 Deployment", "", &stuck, "Degraded(\"Late\")"),
            ("apps/v1 StatefulSet", "replicas: 2", UP, "Progressing"),
            (
                "batch/v1 Job",
                "",
                "conditions: [{type: Failed, status: 'True'}]",
                "Degraded",
            ),
            ("v1 ConfigMap", "", "", "Healthy"),
            ("v1 Service", "type: LoadBalancer", "", "Progressing"),
            (
                "argoproj.io/v1alpha1 Rollout",
                "",
                "observedGeneration: '1', phase: Healthy",
                "Progressing",
            ),
            (
                "argoproj.io/v1alpha1 Rollout",
                "",
                "observedGeneration: '2', phase: Healthy",
                "Healthy",
            ),
            ("argoproj.io/v1alpha1 Application", "", synced, "Healthy"),
            (
                "argoproj.io/v1alpha1 Application",
                "",
                &format!("{synced}, operationState: {{phase: Running}}"),
                "Progressing",
            ),
            (
                "flagger.app/v1beta1 Canary",
                "",
                "phase: Failed",
                "Degraded",
            ),
            (flux, "", "", "Progressing"),
            (
                flux,
                "",
                "observedGeneration: 2, conditions: [{type: Ready, status: 'False'}]",
                "Degraded",
            ),
            (
                flux,
                "",
                "observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]",
                "Healthy",
            ),
        ] {
            let (version, kind) = kind.split_once(' ').unwrap();
            let yaml = format!(
                "{{apiVersion: {version}, kind: {kind}, metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{{status}}}}}"
            );
            let found = format!("{:?}", of(&serde_saphyr::from_str(&yaml).unwrap()));
            assert!(found.starts_with(expected), "{yaml}: {found}");
        }
    }
}
