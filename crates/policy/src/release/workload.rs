//! The workload kinds, and where each keeps its pod template.

use kube::core::{ApiResource, GroupVersionKind};

use tidegate_api::tidegate::WorkloadRef;
use tidegate_cel::Value;

use super::{template, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
    Pod,
    Rollout,
    /// It runs only as a Rollout's `workloadRef`.
    PodTemplate,
}

impl WorkloadKind {
    pub const ALL: [Self; 10] = [
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::Job,
        Self::CronJob,
        Self::Pod,
        Self::Rollout,
        Self::PodTemplate,
    ];

    pub fn of(group: &str, kind: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|known| known.name() == kind && known.group() == group)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Pod => "Pod",
            Self::Rollout => "Rollout",
            Self::PodTemplate => "PodTemplate",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Deployment | Self::StatefulSet | Self::DaemonSet | Self::ReplicaSet => "apps",
            Self::Job | Self::CronJob => "batch",
            Self::Pod | Self::PodTemplate | Self::ReplicationController => "",
            Self::Rollout => "argoproj.io",
        }
    }

    pub fn resource(self) -> ApiResource {
        let version = match self {
            Self::Rollout => "v1alpha1",
            _ => "v1",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group(), version, self.name()))
    }

    /// A label selector that leaves out, at the API server, the many ReplicaSets and Pods whose
    /// owners already speak for them.
    pub fn unmanaged(self) -> Option<&'static str> {
        matches!(self, Self::Pod | Self::ReplicaSet)
            .then_some("!pod-template-hash,!rollouts-pod-template-hash")
    }

    /// Where the pod template is. A Pod is its own.
    pub fn template_path(self) -> &'static [&'static str] {
        match self {
            Self::Pod => &[],
            Self::PodTemplate => &["template"],
            Self::CronJob => &["spec", "jobTemplate", "spec", "template"],
            _ => &["spec", "template"],
        }
    }
}

/// An object that runs pods.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub kind: WorkloadKind,
    pub object: Value<'a>,
    pub template: Value<'a>,
}

impl<'a> Workload<'a> {
    pub fn new(kind: WorkloadKind, object: Value<'a>) -> Self {
        Self {
            kind,
            object,
            template: object.at(kind.template_path()),
        }
    }

    pub fn pod_spec(self) -> Value<'a> {
        self.template.get("spec")
    }

    /// Regular, init and ephemeral containers, in that order.
    pub fn containers(self) -> impl Iterator<Item = Value<'a>> {
        self.containers_in(&["containers", "initContainers", "ephemeralContainers"])
    }

    /// The images of regular and init containers, each once.
    pub fn images(self) -> Vec<&'a str> {
        let mut seen = std::collections::HashSet::new();
        self.each_image()
            .filter(|image| seen.insert(*image))
            .collect()
    }

    fn each_image(self) -> impl Iterator<Item = &'a str> {
        let containers = self.containers_in(&["containers", "initContainers"]);
        containers.filter_map(|container| text(container.get("image")))
    }

    fn containers_in(self, lists: &'static [&str]) -> impl Iterator<Item = Value<'a>> {
        let spec = self.pod_spec();
        lists
            .iter()
            .flat_map(move |list| spec.get(list).items())
            .copied()
    }

    /// Whether both would run the same pods, restarts aside.
    pub fn same_template(self, other: Self) -> bool {
        if self.kind == WorkloadKind::Pod {
            return self.each_image().eq(other.each_image());
        }
        self.borrowed_template() == other.borrowed_template()
            && template::same(self.template, other.template)
    }

    /// Whether all of the spec but the template and the pause is the same, such as `replicas`.
    pub fn same_spec_outside_template(self, other: Self) -> bool {
        let rest = |workload: Self| {
            let fields = workload.object.get("spec").entries().iter();
            fields.filter(|(key, _)| {
                !matches!(key.as_str(), Some("template" | "jobTemplate" | "paused"))
            })
        };
        self.kind == WorkloadKind::Pod || rest(self).eq(rest(other))
    }

    /// A digest that is equal for workloads with the same template. Histories
    /// store it, so how it is computed must never change.
    pub fn template_hash(self) -> String {
        let mut digest = template::Digest::default();
        if self.kind == WorkloadKind::Pod {
            self.each_image().for_each(|image| digest.text(image));
        } else {
            digest.template(self.template);
            let borrowed = self.borrowed_template().into_iter().flatten();
            borrowed.for_each(|part| digest.text(part));
        }
        digest.finish()
    }

    /// The kind and name of the workload whose template a Rollout uses.
    fn borrowed_template(self) -> [Option<&'a str>; 2] {
        let reference = self.object.at(&["spec", "workloadRef"]);
        ["kind", "name"].map(|field| text(reference.get(field)))
    }

    pub fn is_paused(self) -> bool {
        self.object.at(&["spec", "paused"]).as_bool() == Some(true)
    }

    /// Whether the status shows every pod on the current template.
    pub(super) fn has_rolled_out(self) -> bool {
        let status = self.object.get("status");
        let observed = status.get("observedGeneration");
        // A Rollout reports its generation as a string.
        let observed = observed
            .as_i64()
            .or_else(|| observed.as_str()?.parse().ok());
        let replicas = status.get("replicas").as_i64();
        observed >= self.object.at(&["metadata", "generation"]).as_i64()
            && replicas > Some(0)
            && status.get("updatedReplicas").as_i64() == replicas
    }

    /// The kind and name of the owner that controls this object. Authors can
    /// forge it, so it may file a release but never exempt one.
    pub fn controller(self) -> Option<(&'a str, &'a str)> {
        let owners = self.object.at(&["metadata", "ownerReferences"]).items();
        let owner = owners
            .iter()
            .find(|owner| owner.get("controller").as_bool() == Some(true))?;
        Some((text(owner.get("kind"))?, text(owner.get("name"))?))
    }

    /// Whose ReleaseHistory this object's releases go under.
    pub fn history_key(self) -> WorkloadRef {
        let (kind, name) = match (self.kind, self.controller()) {
            (WorkloadKind::Job, Some(owner @ ("CronJob", _))) => owner,
            (WorkloadKind::Job, _) => ("Job", self.app()),
            (WorkloadKind::Pod, Some(owner)) => owner,
            (kind, _) => (kind.name(), super::name(self.object)),
        };
        WorkloadRef {
            kind: kind.to_owned(),
            name: name.to_owned(),
        }
    }
}
