//! The kinds that run pods.

use jiff::Timestamp;
use serde_json::Value;
use tidegate_api::json::{items, text};

use crate::fields::{condition, is_observed, is_outdated, message, number, time};
use crate::health::Health;

/// The cause of a failed run is stored in its history, so it is kept short.
const MAX_CAUSE_CHARS: usize = 200;

/// A workload's health, with the detail that a record of its runs needs.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadStatus {
    pub health: Health,
    pub run: RunState,
    /// Why its controller has given up on rolling out the current template.
    pub stalled: Option<String>,
    /// Why it is [`Health::Suspended`], if it is.
    pub pause: Option<Pause>,
}

/// What the pods are doing. A time is present only where the status proves it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum RunState {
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
    /// It wants no pods, or ended in a way that says nothing of its template.
    Idle,
    Succeeded {
        at: Option<Timestamp>,
    },
    Failed {
        at: Option<Timestamp>,
        cause: String,
    },
}

/// Why a workload goes no further by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    ScaledToZero,
    /// `spec.paused`, or a Job's `spec.suspend`.
    Requested,
    /// Old pods stay until someone deletes them.
    OnDelete,
    /// A StatefulSet has updated every pod that its partition allows.
    Partition,
}

impl RunState {
    /// The state of `desired` pods of one template that have no workload to speak for them.
    pub fn of_pods(desired: i64, available: i64) -> Self {
        Replicas::all_updated(desired, available).status().run
    }
}

impl WorkloadStatus {
    /// Reads the status of `object`. `None` unless the kind is a workload.
    pub fn of(group: &str, kind: &str, object: &Value) -> Option<Self> {
        let mut status = match (group, kind) {
            ("apps", "Deployment") => deployment(object),
            ("apps", "StatefulSet") => stateful_set(object),
            ("apps", "DaemonSet") => daemon_set(object),
            ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set(object),
            ("argoproj.io", "Rollout") => rollout(object),
            ("batch", "Job") => job(object),
            // Only its Jobs can show that its template runs.
            ("batch", "CronJob") => Self::new(RunState::Progressing, Health::Healthy),
            ("", "Pod") => pod(object),
            _ => return None,
        };
        let is_current = match kind {
            // These do not say which spec their status describes. A Pod does from Kubernetes 1.34.
            "Job" | "CronJob" | "Pod" => !is_outdated(object),
            "Rollout" => is_observed(object) && has_observed_workload_ref(object),
            _ => is_observed(object),
        };
        if !is_current {
            (status.health, status.stalled, status.pause) = (Health::unobserved(), None, None);
            if matches!(status.run, RunState::Healthy { .. }) {
                status.run = RunState::Progressing;
            }
        }
        Some(status)
    }

    fn new(run: RunState, health: Health) -> Self {
        Self {
            health,
            run,
            stalled: None,
            pause: None,
        }
    }

    fn suspend(&mut self, pause: Pause, cause: String) {
        (self.health, self.pause) = (Health::Suspended(cause), Some(pause));
    }

    fn stall(&mut self, cause: String) {
        self.stalled = Some(shortened(&cause));
        if self.run != RunState::Idle {
            (self.health, self.pause) = (Health::Degraded(cause), None);
        }
    }
}

/// How many pods a workload wants and has.
struct Replicas {
    desired: i64,
    /// Of every template.
    total: i64,
    updated: i64,
    available: i64,
    /// With fewer available, it is unavailable.
    minimum: i64,
    /// With fewer available, it is not healthy.
    required: i64,
}

impl Replicas {
    fn all_updated(desired: i64, available: i64) -> Self {
        Self {
            desired,
            total: desired,
            updated: desired,
            available,
            // Only a Deployment states its minimum. The rest may miss a quarter of their pods, as
            // it may by default, or else one, but never all.
            minimum: desired.saturating_sub((desired / 4).max(1)).max(1),
            required: desired,
        }
    }

    fn of(object: &Value) -> Self {
        Self {
            total: count(object, "replicas"),
            updated: count(object, "updatedReplicas"),
            ..Self::all_updated(desired(object), count(object, "availableReplicas"))
        }
    }

    fn status(&self) -> WorkloadStatus {
        let Self {
            desired, available, ..
        } = *self;
        let shortage = || format!("{available} of {desired} pods are available");
        let progressing =
            |cause| WorkloadStatus::new(RunState::Progressing, Health::Progressing(cause));
        if desired <= 0 {
            let mut status = WorkloadStatus::new(RunState::Idle, Health::Healthy);
            status.suspend(Pause::ScaledToZero, "scaled to zero".into());
            status
        } else if available < self.minimum {
            let run = RunState::Unavailable { since: None };
            WorkloadStatus::new(run, Health::Unavailable(shortage()))
        } else if self.updated < desired {
            progressing(self.progress())
        } else if available < self.required {
            progressing(shortage())
        } else if self.total.max(self.updated) > desired {
            progressing("old pods are still running".into())
        } else {
            WorkloadStatus::new(RunState::Healthy { since: None }, Health::Healthy)
        }
    }

    fn progress(&self) -> String {
        format!("{} of {} pods are updated", self.updated, self.desired)
    }

    /// The status of a StatefulSet or DaemonSet, whose update strategy may leave old pods running.
    fn status_under(&self, strategy: &Value) -> WorkloadStatus {
        let mut status = self.status();
        if self.updated < self.desired && self.available >= self.required {
            let partition = number(&strategy["rollingUpdate"]["partition"]).unwrap_or(0);
            let progress = self.progress();
            if strategy["type"] == "OnDelete" {
                let cause = format!("{progress}; with OnDelete, the rest wait to be deleted");
                status.suspend(Pause::OnDelete, cause);
            } else if self.updated.saturating_add(partition) >= self.desired {
                let cause = format!("{progress}; the partition holds back the rest");
                status.suspend(Pause::Partition, cause);
            }
        }
        status
    }
}

fn deployment(object: &Value) -> WorkloadStatus {
    let replicas = Replicas {
        minimum: 1,
        ..Replicas::of(object)
    };
    let mut status = replicas.status();
    match (&status.run, condition(object, "Available", "False")) {
        (RunState::Healthy { .. }, _) => {
            let since = rolled_out_at(object);
            status.run = RunState::Healthy { since };
        }
        (RunState::Idle, _) | (_, None) => {}
        (_, Some(unavailable)) => {
            let since = time(&unavailable["lastTransitionTime"]);
            status.run = RunState::Unavailable { since };
            status.health = Health::Unavailable(status.health.cause().into());
        }
    }
    let is_stopped = match status.run {
        RunState::Progressing => replicas.updated < replicas.total.max(replicas.desired),
        // One that was created paused has made no pod.
        RunState::Unavailable { .. } => {
            replicas.total == 0 && condition(object, "ReplicaFailure", "True").is_none()
        }
        _ => false,
    };
    if is_stopped && object["spec"]["paused"] == true {
        status.suspend(Pause::Requested, "paused".into());
    }
    if let Some(progress) = condition(object, "Progressing", "False") {
        status.stall(message(progress, "no progress"));
    }
    status
}

/// Since when a Deployment has been both rolled out and available.
fn rolled_out_at(object: &Value) -> Option<Timestamp> {
    // Where its strategy tolerates having no pod, `Available` stays true through a start from zero.
    let rolling = &object["spec"]["strategy"]["rollingUpdate"];
    let tolerated = &rolling["maxUnavailable"];
    let is_fraction = tolerated.as_str().is_some_and(|share| share != "100%");
    let keeps_a_pod = is_zero(tolerated) || (is_fraction && !is_zero(&rolling["maxSurge"]));
    let progress = condition(object, "Progressing", "True")?;
    let is_complete = progress["reason"] == "NewReplicaSetAvailable";
    let available = time(&condition(object, "Available", "True")?["lastTransitionTime"])?;
    let complete = time(&progress["lastUpdateTime"])?;
    (is_complete && (rolling.is_null() || keeps_a_pod)).then(|| available.max(complete))
}

fn stateful_set(object: &Value) -> WorkloadStatus {
    Replicas::of(object).status_under(&object["spec"]["updateStrategy"])
}

/// A node that is down must not keep a release unhealthy. So a quarter of the pods may be missing,
/// or on two or three nodes one, if `maxUnavailable` allows that.
fn daemon_set(object: &Value) -> WorkloadStatus {
    let strategy = &object["spec"]["updateStrategy"];
    let desired = count(object, "desiredNumberScheduled");
    let mut replicas = Replicas::all_updated(desired, count(object, "numberAvailable"));
    replicas.updated = count(object, "updatedNumberScheduled");
    replicas.required = if is_zero(&strategy["rollingUpdate"]["maxUnavailable"]) {
        desired - desired / 4
    } else {
        replicas.minimum
    };
    replicas.status_under(strategy)
}

/// Its status does not say which template its pods have. A history asks the pods as well.
fn replica_set(object: &Value) -> WorkloadStatus {
    // During a Deployment's rollout, `spec.replicas` is only a part of what is wanted.
    let whole = &object["metadata"]["annotations"]["deployment.kubernetes.io/desired-replicas"];
    let desired = number(whole).unwrap_or_else(|| desired(object));
    Replicas::all_updated(desired, count(object, "availableReplicas")).status()
}

/// Its phase says whether it has rolled out, since its strategies keep old pods on purpose.
fn rollout(object: &Value) -> WorkloadStatus {
    let (report, desired) = (&object["status"], desired(object));
    let is_complete = report["phase"] == "Healthy";
    let available = number(&report["availableReplicas"]);
    let available = available.unwrap_or(if is_complete { desired } else { 0 });
    let mut status = Replicas::all_updated(desired, available).status();
    if !is_complete {
        let cause = message(report, "rolling out");
        match status.run {
            RunState::Idle => {}
            RunState::Unavailable { .. } => status.health = Health::Unavailable(cause),
            _ => {
                status = WorkloadStatus::new(RunState::Progressing, Health::Progressing(cause));
                if object["spec"]["paused"] == true {
                    status.suspend(Pause::Requested, "paused".into());
                }
            }
        }
    }
    if report["phase"] == "Degraded" {
        status.stall(message(report, "degraded"));
    }
    status
}

/// Argo Rollouts notes the generation of a `workloadRef` in an annotation before it acts on it.
fn has_observed_workload_ref(rollout: &Value) -> bool {
    let noted = &rollout["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"];
    rollout["spec"]["workloadRef"].is_null()
        || number(&rollout["status"]["workloadObservedGeneration"]) >= number(noted)
}

fn job(object: &Value) -> WorkloadStatus {
    let at = |condition: &Value| time(&condition["lastTransitionTime"]);
    if let Some(failure) = condition(object, "Failed", "True") {
        return failed(at(failure), message(failure, "the Job failed"));
    }
    if let Some(complete) = condition(object, "Complete", "True") {
        // A Job of zero completions is complete without having run anything.
        let run = match count(object, "succeeded") {
            1.. => RunState::Succeeded { at: at(complete) },
            _ => RunState::Idle,
        };
        return WorkloadStatus::new(run, Health::Healthy);
    }
    let mut status =
        WorkloadStatus::new(RunState::Progressing, Health::Progressing("running".into()));
    if object["spec"]["suspend"] == true {
        status.suspend(Pause::Requested, "suspended".into());
    }
    status
}

fn pod(object: &Value) -> WorkloadStatus {
    let report = &object["status"];
    let states = || (items(&report["containerStatuses"]).iter()).map(|status| &status["state"]);
    let ends = states().filter_map(|state| time(&state["terminated"]["finishedAt"]));
    let mut status = match (text(&report["phase"]), condition(object, "Ready", "True")) {
        ("Succeeded", _) => {
            WorkloadStatus::new(RunState::Succeeded { at: ends.max() }, Health::Healthy)
        }
        ("Failed", _) => failed(ends.max(), message(report, "the Pod failed")),
        (_, Some(ready)) => {
            let is_unedited = object["metadata"]["generation"] == 1;
            let since = time(&ready["lastTransitionTime"]).filter(|_| is_unedited);
            WorkloadStatus::new(RunState::Healthy { since }, Health::Healthy)
        }
        (_, None) => {
            let init = items(&report["initContainerStatuses"]).iter();
            let states = init.map(|status| &status["state"]).chain(states());
            let mut reasons = states.map(|state| text(&state["waiting"]["reason"]));
            let error =
                reasons.find(|reason| reason.ends_with("BackOff") || reason.contains("Err"));
            let health = match error {
                Some(reason) => Health::Degraded(message(&Value::Null, reason)),
                None => Health::Unavailable("not ready".into()),
            };
            WorkloadStatus::new(RunState::Unavailable { since: None }, health)
        }
    };
    let was_evicted =
        condition(object, "DisruptionTarget", "True").is_some() || report["reason"] == "Evicted";
    if was_evicted && matches!(text(&report["phase"]), "Succeeded" | "Failed") {
        status.run = RunState::Idle;
    }
    status
}

fn failed(at: Option<Timestamp>, message: String) -> WorkloadStatus {
    let cause = shortened(&message);
    WorkloadStatus::new(RunState::Failed { at, cause }, Health::Degraded(message))
}

fn shortened(cause: &str) -> String {
    cause.chars().take(MAX_CAUSE_CHARS).collect()
}

fn desired(object: &Value) -> i64 {
    number(&object["spec"]["replicas"]).unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    number(&object["status"][field]).unwrap_or(0)
}

fn is_zero(amount: &Value) -> bool {
    *amount == 0 || *amount == "0%"
}
