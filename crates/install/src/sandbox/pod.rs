//! What becomes of a simulated pod.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus};
use kube::ResourceExt;
use serde_json::{Value, json};

const SIMULATE: &str = "tidegate.io/simulate";

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Crashing,
    Succeeded,
    Failed,
}

impl State {
    fn of(pod: &Pod, spec: &PodSpec) -> Self {
        let fails = pod
            .annotations()
            .get(SIMULATE)
            .is_some_and(|value| value == "fail");
        let of_job = pod
            .owner_references()
            .iter()
            .any(|owner| owner.kind == "Job");
        match (fails, of_job) {
            (false, false) => Self::Running,
            (false, true) => Self::Succeeded,
            (true, false) if spec.restart_policy.as_deref() != Some("Never") => Self::Crashing,
            (true, _) => Self::Failed,
        }
    }

    fn phase(self) -> &'static str {
        match self {
            Self::Running | Self::Crashing => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
        }
    }

    fn container(self, name: &str, image: Option<&str>, now: &str) -> Value {
        let ended = |code: i32, reason: &str| {
            json!({"terminated": {
                "exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now,
            }})
        };
        let state = match self {
            Self::Running => json!({"running": {"startedAt": now}}),
            Self::Crashing => json!({"waiting": {
                "reason": "CrashLoopBackOff", "message": format!("{SIMULATE} is fail"),
            }}),
            Self::Succeeded => ended(0, "Completed"),
            Self::Failed => ended(1, "Error"),
        };
        let running = self == Self::Running;
        json!({
            "name": name, "image": image.unwrap_or_default(), "imageID": "", "state": state,
            "ready": running, "started": running, "restartCount": 0,
        })
    }
}

/// The status that the pod should have, unless it has it already.
pub(super) fn next_status(pod: &Pod, now: Timestamp) -> Option<Value> {
    let (spec, status) = (pod.spec.as_ref()?, pod.status.as_ref()?);
    if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    let simulated = State::of(pod, spec);
    let mut gates = spec.readiness_gates.iter().flatten();
    let ready =
        simulated == State::Running && gates.all(|gate| is_true(status, &gate.condition_type));
    if status.phase.as_deref() == Some(simulated.phase())
        && is_true(status, "ContainersReady") == (simulated == State::Running)
        && is_true(status, "Ready") == ready
        && reports_every_image(spec, status)
    {
        return None;
    }

    let now = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let conditions = [
        ("Initialized", true),
        ("ContainersReady", simulated == State::Running),
        ("Ready", ready),
    ];
    let conditions = conditions
        .into_iter()
        .filter(|&(name, value)| condition(status, name) != Some(value))
        .map(|(name, value)| {
            let value = if value { "True" } else { "False" };
            json!({"type": name, "status": value, "lastTransitionTime": now})
        });
    let main = spec.containers.iter();
    let main = main
        .map(|container| simulated.container(&container.name, container.image.as_deref(), &now));
    let init = spec.init_containers.iter().flatten().map(|container| {
        let is_sidecar = container.restart_policy.as_deref() == Some("Always");
        let simulated = if is_sidecar {
            simulated
        } else {
            State::Succeeded
        };
        simulated.container(&container.name, container.image.as_deref(), &now)
    });
    let debug = spec.ephemeral_containers.iter().flatten();
    let debug = debug
        .map(|container| simulated.container(&container.name, container.image.as_deref(), &now));
    Some(json!({
        "phase": simulated.phase(),
        "startTime": status.start_time.as_ref().map_or_else(|| json!(now), |time| json!(time)),
        "conditions": conditions.collect::<Value>(),
        "containerStatuses": main.collect::<Value>(),
        "initContainerStatuses": init.collect::<Value>(),
        "ephemeralContainerStatuses": debug.collect::<Value>(),
    }))
}

fn condition(status: &PodStatus, name: &str) -> Option<bool> {
    let mut conditions = status.conditions.iter().flatten();
    conditions
        .find(|condition| condition.type_ == name)
        .map(|condition| condition.status == "True")
}

fn is_true(status: &PodStatus, name: &str) -> bool {
    condition(status, name) == Some(true)
}

fn reports_every_image(spec: &PodSpec, status: &PodStatus) -> bool {
    let main = spec.containers.iter().map(|container| &container.image);
    let debug = spec
        .ephemeral_containers
        .iter()
        .flatten()
        .map(|container| &container.image);
    let wanted = main
        .chain(debug)
        .map(|image| image.as_deref().unwrap_or_default());
    let reported = [
        &status.container_statuses,
        &status.ephemeral_container_statuses,
    ];
    wanted.eq(reported
        .into_iter()
        .flatten()
        .flatten()
        .map(|container| container.image.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pending pod with `change` merged in, after the node has reported on it.
    fn settled(change: Value) -> Value {
        let mut pod = json!({
            "metadata": {"name": "cart"},
            "spec": {"containers": [{"name": "app", "image": "cart:1"}]},
            "status": {"phase": "Pending"},
        });
        json_patch::merge(&mut pod, &change);
        let next = |pod: &Value| {
            next_status(
                &serde_json::from_value(pod.clone()).unwrap(),
                Timestamp::UNIX_EPOCH,
            )
        };
        pod["status"] = next(&pod).unwrap();
        assert_eq!(next(&pod), None, "a second look must write nothing");
        pod
    }

    #[test]
    fn each_kind_of_pod_reaches_its_phase() {
        let fail = json!({SIMULATE: "fail"});
        let job = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "1"}]);
        let never = json!({"restartPolicy": "Never"});
        for (change, phase, ready) in [
            (json!({}), "Running", "True"),
            (
                json!({"spec": {"readinessGates": [{"conditionType": "lb"}]}}),
                "Running",
                "False",
            ),
            (
                json!({"metadata": {"annotations": fail}}),
                "Running",
                "False",
            ),
            (
                json!({"metadata": {"annotations": fail}, "spec": never}),
                "Failed",
                "False",
            ),
            (
                json!({"metadata": {"ownerReferences": job}}),
                "Succeeded",
                "False",
            ),
            (
                json!({"metadata": {"ownerReferences": job, "annotations": fail}}),
                "Failed",
                "False",
            ),
        ] {
            let status = &settled(change.clone())["status"];
            assert_eq!(status["phase"], phase, "{change}");
            assert_eq!(status["conditions"][2]["status"], ready, "{change}");
        }
    }

    #[test]
    fn a_new_image_is_reported_without_breaking_readiness() {
        let mut pod = settled(json!({}));
        pod["spec"]["containers"][0]["image"] = json!("cart:2");
        let status = next_status(&serde_json::from_value(pod).unwrap(), Timestamp::UNIX_EPOCH);
        let status = status.unwrap();
        assert_eq!(status["containerStatuses"][0]["image"], "cart:2");
        assert_eq!(status["conditions"], json!([]));
    }
}
