//! The kinds that the lifecycle watches, and the keys of its cache.

use kube::api::ApiResource;
use kube::core::GroupVersionKind;
use serde_json::Value;

use tidegate_api::keptn::{GROUP, METRICS_GROUP, OPTIONS_GROUP};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Pod,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Rollout,
    Job,
    KeptnApp,
    KeptnAppContext,
    KeptnAppCreationRequest,
    KeptnAppVersion,
    KeptnWorkload,
    KeptnWorkloadVersion,
    KeptnTask,
    KeptnTaskDefinition,
    KeptnEvaluation,
    KeptnEvaluationDefinition,
    KeptnMetric,
    KeptnConfig,
    ReleaseHistory,
    Namespace,
}

impl Kind {
    pub(crate) const ALL: [Self; 20] = [
        Self::Pod,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Rollout,
        Self::Job,
        Self::KeptnApp,
        Self::KeptnAppContext,
        Self::KeptnAppCreationRequest,
        Self::KeptnAppVersion,
        Self::KeptnWorkload,
        Self::KeptnWorkloadVersion,
        Self::KeptnTask,
        Self::KeptnTaskDefinition,
        Self::KeptnEvaluation,
        Self::KeptnEvaluationDefinition,
        Self::KeptnMetric,
        Self::KeptnConfig,
        Self::ReleaseHistory,
        Self::Namespace,
    ];

    pub(crate) fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::Pod | Self::Namespace => ("", "v1"),
            Self::ReplicaSet | Self::StatefulSet | Self::DaemonSet => ("apps", "v1"),
            Self::Rollout => ("argoproj.io", "v1alpha1"),
            Self::Job => ("batch", "v1"),
            Self::KeptnMetric => (METRICS_GROUP, "v1"),
            Self::KeptnConfig => (OPTIONS_GROUP, "v1alpha1"),
            Self::ReleaseHistory => (tidegate_api::tidegate::GROUP, "v1alpha1"),
            _ => (GROUP, "v1"),
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &format!("{self:?}")))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| format!("{kind:?}") == name)
    }
}

/// One object, or all the objects of a kind that share a link: their app, workload or owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub kind: Kind,
    pub is_link: bool,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub(crate) fn object(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            is_link: false,
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub(crate) fn link(kind: Kind, namespace: &str, link: &str) -> Self {
        Self {
            is_link: true,
            ..Self::object(kind, namespace, link)
        }
    }

    pub(crate) fn of(kind: Kind, object: &Value) -> Self {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
        Self::object(kind, field("namespace"), field("name"))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let of = if self.is_link { "s of" } else { "" };
        write!(
            formatter,
            "{:?}{of} {}/{}",
            self.kind, self.namespace, self.name
        )
    }
}
