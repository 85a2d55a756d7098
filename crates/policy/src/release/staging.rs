//! Staged templates: those that a workload's spec keeps from reaching its pods.

use super::number;
use super::workload::{Workload, WorkloadKind};

/// What keeps a new template from pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Suspended,
    ScaledToZero,
    Paused,
    /// A StatefulSet's partition covers every pod.
    Partition,
    /// Only pods that are made anew get it: by that strategy, or in a ReplicaSet.
    OnDelete,
}

/// Whether the object itself shows that a pod has had its template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Begun,
    NotBegun,
    Unknown,
}

impl WorkloadKind {
    /// The fields of its status that count all pods, and those that have the newest template.
    pub fn pod_counts(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::DaemonSet => Some(("currentNumberScheduled", "updatedNumberScheduled")),
            Self::Deployment | Self::Rollout | Self::StatefulSet => {
                Some(("replicas", "updatedReplicas"))
            }
            _ => None,
        }
    }
}

impl Workload<'_> {
    pub fn stop(self) -> Option<Stop> {
        let spec = self.object.get("spec");
        let is_set = |field| spec.get(field).as_bool() == Some(true);
        let strategy = spec.get("updateStrategy");
        let partition = strategy.at(&["rollingUpdate", "partition"]).as_i64();
        let keeps_pods = matches!(
            self.kind,
            WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController
        );
        if is_set("suspend") {
            Some(Stop::Suspended)
        } else if self.replicas() == 0 {
            Some(Stop::ScaledToZero)
        } else if is_set("paused") {
            Some(Stop::Paused)
        } else if keeps_pods || strategy.get("type").as_str() == Some("OnDelete") {
            Some(Stop::OnDelete)
        } else {
            (partition >= Some(self.replicas())).then_some(Stop::Partition)
        }
    }

    /// Whether this spec lets a template reach pods that `old` kept from them.
    pub(super) fn lifts_stop(self, old: Self) -> bool {
        match (old.stop(), self.stop()) {
            (None, _) | (_, Some(Stop::Suspended | Stop::ScaledToZero)) => false,
            // The first pods get the newest template, whatever the strategy.
            (_, None) | (Some(Stop::Suspended | Stop::ScaledToZero), _) => true,
            (Some(Stop::OnDelete), Some(Stop::OnDelete)) => self.replicas() > old.replicas(),
            (_, Some(stop)) => stop == Stop::OnDelete,
        }
    }

    /// Whether a workload that is created with this spec makes no pod.
    pub(crate) fn is_created_stopped(self) -> bool {
        matches!(
            self.stop(),
            Some(Stop::Suspended | Stop::ScaledToZero | Stop::Paused)
        )
    }

    pub fn progress(self) -> Progress {
        let (metadata, status) = (self.object.get("metadata"), self.object.get("status"));
        let generation = metadata.get("generation").as_i64();
        if generation == Some(1) && !metadata.get("resourceVersion").is_null() {
            // It has never had another spec, so any pod that it made has this template.
            return match self.is_created_stopped() {
                true => Progress::NotBegun,
                false => Progress::Begun,
            };
        }
        let count = |field| status.get(field).as_i64().unwrap_or(0);
        let Some((all, updated)) = self.kind.pod_counts() else {
            return Progress::Unknown;
        };
        let is_current = number(status.get("observedGeneration")) >= generation;
        match (is_current, count(all), count(updated)) {
            (true, _, 1..) => Progress::Begun,
            // On the way to zero, the pods that had the template may be the first to go.
            (true, 1.., _) if self.replicas() > 0 => Progress::NotBegun,
            _ => Progress::Unknown,
        }
    }

    /// How many pods the spec asks for. One, for a kind that does not say.
    fn replicas(self) -> i64 {
        let path: &[&str] = match self.kind {
            WorkloadKind::Job => &["spec", "parallelism"],
            WorkloadKind::CronJob => &["spec", "jobTemplate", "spec", "parallelism"],
            _ => &["spec", "replicas"],
        };
        self.object.at(path).as_i64().unwrap_or(1)
    }
}
