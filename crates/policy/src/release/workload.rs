//! The workload kinds, and where each keeps its pod template.

use kube::core::{ApiResource, GroupVersionKind};

use tidegate_api::keys;
use tidegate_cel::Value;

use super::{image, text};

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
    /// Whether Flagger owns or sends it. That only names it, as its author could.
    pub(crate) is_flagger_copy: bool,
    /// The digests that its tags are pinned to. A Pod has its own in its images.
    pub(crate) pins: &'a str,
}

impl<'a> Workload<'a> {
    pub fn new(kind: WorkloadKind, object: Value<'a>) -> Self {
        let mut workload = Self {
            kind,
            object,
            template: object.at(kind.template_path()),
            is_flagger_copy: false,
            pins: "",
        };
        if kind != WorkloadKind::Pod {
            workload.pins = super::annotation(workload.template, keys::DIGESTS).unwrap_or_default();
        }
        workload.is_flagger_copy = matches!(workload.controller(), Some(("Canary", _)));
        workload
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

    pub(crate) fn pin_of(self, reference: &str) -> Option<&'a str> {
        (!self.pins.is_empty()).then(|| image::pin_in(self.pins, reference))?
    }

    /// One of its images as its Pods get it.
    pub(crate) fn pinned(self, reference: &str) -> String {
        match self.pin_of(reference) {
            Some(digest) => format!("{reference}@{digest}"),
            None => reference.to_owned(),
        }
    }

    pub fn pinned_images(self) -> Vec<String> {
        self.images()
            .into_iter()
            .map(|reference| self.pinned(reference))
            .collect()
    }

    /// The pins of its images, in their order.
    pub(super) fn each_pin(self) -> impl Iterator<Item = &'a str> {
        let images = (!self.pins.is_empty()).then(|| self.each_image());
        images
            .into_iter()
            .flatten()
            .filter_map(move |reference| self.pin_of(reference))
    }

    pub(super) fn each_image(self) -> impl Iterator<Item = &'a str> {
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

    /// Whether all of the spec but the template and the pause is the same, such as `replicas`.
    pub fn same_spec_outside_template(self, other: Self) -> bool {
        self.kind == WorkloadKind::Pod
            || self.same_spec_but(other, &["template", "jobTemplate", "paused"])
    }

    pub(crate) fn differs_only_in_replicas(self, other: Self) -> bool {
        self.same_spec_but(other, &["replicas"])
    }

    fn same_spec_but(self, other: Self, ignored: &[&str]) -> bool {
        let rest = |workload: Self| {
            let fields = workload.object.get("spec").entries().iter();
            fields.filter(|(key, _)| !key.as_str().is_some_and(|key| ignored.contains(&key)))
        };
        rest(self).eq(rest(other))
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
}
