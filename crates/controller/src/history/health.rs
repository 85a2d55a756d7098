//! What the status of each kind of workload says about its current template.

use jiff::Timestamp;

use tidegate_cel::Value;
use tidegate_policy::release::{Workload, WorkloadKind, text};

const MAX_CAUSE_CHARS: usize = 200;

/// A time is present only where the status proves it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    /// Serving or running, but not fully rolled out.
    #[default]
    Progressing,
    Healthy {
        since: Option<Timestamp>,
    },
    /// Below minimum availability.
    Unavailable {
        since: Option<Timestamp>,
    },
    /// Scaled to zero.
    Idle,
    Succeeded {
        at: Option<Timestamp>,
    },
    Failed {
        at: Option<Timestamp>,
        cause: String,
    },
}

/// How many pods a workload wants and has.
pub struct Counts {
    pub desired: i64,
    pub available: i64,
    /// Whether every pod is known to be of the current template.
    pub updated: bool,
}

impl Counts {
    /// Only a Deployment states its minimum. The rest may miss a quarter of their pods, as it may by
    /// default, or else one, but never all.
    fn minimum(&self) -> i64 {
        (self.desired - (self.desired / 4).max(1)).max(1)
    }

    pub fn health(&self) -> Health {
        self.health_with(self.minimum(), self.desired)
    }

    fn health_with(&self, minimum: i64, complete: i64) -> Health {
        if self.desired <= 0 {
            Health::Idle
        } else if self.available < minimum {
            Health::Unavailable { since: None }
        } else if self.updated && self.available >= complete {
            Health::Healthy { since: None }
        } else {
            Health::Progressing
        }
    }
}

pub fn health(workload: Workload) -> Health {
    let object = workload.object;
    let status = object.get("status");
    let count = |field| status.get(field).as_i64().unwrap_or(0);
    let desired = object.at(&["spec", "replicas"]).as_i64().unwrap_or(1);
    let observed = is_observed(object);
    let mut counts = Counts {
        desired,
        available: count("availableReplicas"),
        updated: observed && count("updatedReplicas") == desired && count("replicas") == desired,
    };
    match workload.kind {
        WorkloadKind::Deployment => deployment(object, &counts),
        WorkloadKind::StatefulSet => counts.health(),
        WorkloadKind::Rollout => {
            counts.updated = observed && status.get("phase").as_str() == Some("Healthy");
            counts.health()
        }
        // They do not say which template their pods have, so the pods are asked as well.
        WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController => {
            counts.updated = observed;
            counts.health()
        }
        WorkloadKind::DaemonSet => {
            counts.desired = count("desiredNumberScheduled");
            counts.available = count("numberAvailable");
            counts.updated = observed && count("updatedNumberScheduled") == counts.desired;
            // A large cluster always has a node down, which must not keep a release unhealthy.
            let complete = counts.desired - counts.desired / 4;
            counts.health_with(counts.minimum(), complete)
        }
        WorkloadKind::Job => job(object),
        WorkloadKind::Pod => pod(object),
        WorkloadKind::CronJob => Health::Progressing,
    }
}

/// Why the workload's controller has given up on the current template.
pub fn stalled(workload: Workload) -> Option<String> {
    let object = workload.object;
    let (reported, fallback) = match workload.kind {
        WorkloadKind::Deployment => (condition(object, "Progressing", "False")?, "no progress"),
        WorkloadKind::Rollout if object.at(&["status", "phase"]).as_str() == Some("Degraded") => {
            (object.get("status"), "degraded")
        }
        _ => return None,
    };
    is_observed(object).then(|| cause(reported, fallback))
}

fn deployment(object: Value, counts: &Counts) -> Health {
    let short = condition(object, "Available", "False");
    match counts.health_with(1, counts.desired) {
        Health::Idle => Health::Idle,
        Health::Healthy { .. } => Health::Healthy {
            since: rolled_out_at(object),
        },
        _ if short.is_some() => Health::Unavailable {
            since: short.and_then(|short| time(short.get("lastTransitionTime"))),
        },
        other => other,
    }
}

/// Since when a Deployment has been both rolled out and available.
fn rolled_out_at(object: Value) -> Option<Timestamp> {
    // Where its strategy tolerates having no pod, `Available` stays true through a start from zero.
    let rolling = object.at(&["spec", "strategy", "rollingUpdate"]);
    let is_zero = |value: Value| value.as_i64() == Some(0) || value.as_str() == Some("0%");
    let tolerated = rolling.get("maxUnavailable");
    let is_fraction = tolerated.as_str().is_some_and(|share| share != "100%");
    let keeps_a_pod = is_zero(tolerated) || (is_fraction && !is_zero(rolling.get("maxSurge")));
    let progress = condition(object, "Progressing", "True")?;
    let is_complete = progress.get("reason").as_str() == Some("NewReplicaSetAvailable");
    let available = time(condition(object, "Available", "True")?.get("lastTransitionTime"))?;
    let complete = time(progress.get("lastUpdateTime"))?;
    (is_complete && (rolling.is_null() || keeps_a_pod)).then(|| available.max(complete))
}

fn job(object: Value) -> Health {
    let at = |condition: Value| time(condition.get("lastTransitionTime"));
    if let Some(failed) = condition(object, "Failed", "True") {
        Health::Failed {
            at: at(failed),
            cause: cause(failed, "the Job failed"),
        }
    } else if let Some(complete) = condition(object, "Complete", "True") {
        // A Job of zero completions is complete without having run anything.
        match object.at(&["status", "succeeded"]).as_i64() {
            Some(1..) => Health::Succeeded { at: at(complete) },
            _ => Health::Idle,
        }
    } else {
        Health::Progressing
    }
}

fn pod(object: Value) -> Health {
    let status = object.get("status");
    let containers = status.get("containerStatuses").items().iter();
    let ends = containers.filter_map(|it| time(it.at(&["state", "terminated", "finishedAt"])));
    let was_evicted = condition(object, "DisruptionTarget", "True").is_some()
        || status.get("reason").as_str() == Some("Evicted");
    let generation = object.at(&["metadata", "generation"]).as_i64();
    // Before Kubernetes 1.34 a Pod's status does not say which spec it describes.
    let lags = status.get("observedGeneration").as_i64().is_some() && !is_observed(object);
    match (
        status.get("phase").as_str(),
        condition(object, "Ready", "True"),
    ) {
        (Some("Succeeded" | "Failed"), _) if was_evicted => Health::Idle,
        (Some("Succeeded"), _) => Health::Succeeded { at: ends.max() },
        (Some("Failed"), _) => Health::Failed {
            at: ends.max(),
            cause: cause(status, "the Pod failed"),
        },
        (_, Some(_)) if lags => Health::Progressing,
        (_, Some(ready)) => Health::Healthy {
            since: time(ready.get("lastTransitionTime")).filter(|_| generation == Some(1)),
        },
        (_, None) => Health::Unavailable { since: None },
    }
}

fn is_observed(object: Value) -> bool {
    let generation = object.at(&["metadata", "generation"]).as_i64();
    number(object.at(&["status", "observedGeneration"])) >= generation
}

/// Argo Rollouts writes generations as strings, and Kubernetes a ReplicaSet's revision.
pub fn number(value: Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub fn time(value: Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn condition<'a>(object: Value<'a>, kind: &str, status: &str) -> Option<Value<'a>> {
    let mut conditions = object.at(&["status", "conditions"]).items().iter().copied();
    conditions.find(|it| {
        it.get("type").as_str() == Some(kind) && it.get("status").as_str() == Some(status)
    })
}

fn cause(reported: Value, fallback: &str) -> String {
    let said = text(reported.get("message")).or(text(reported.get("reason")));
    said.unwrap_or(fallback)
        .chars()
        .take(MAX_CAUSE_CHARS)
        .collect()
}
