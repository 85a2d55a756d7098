//! The kinds that are known without asking a cluster, and what a misspelt one may have meant.

use crate::release::WorkloadKind;
use crate::settings::KindPattern;

/// The cluster-scoped kinds of Kubernetes, of Tidegate and of common add-ons, by API group.
const CLUSTER_SCOPED: &[(&str, &[&str])] = &[
    (
        "",
        &["ComponentStatus", "Namespace", "Node", "PersistentVolume"],
    ),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    (
        "certificates.k8s.io",
        &["CertificateSigningRequest", "ClusterTrustBundle"],
    ),
    (
        "flowcontrol.apiserver.k8s.io",
        &["FlowSchema", "PriorityLevelConfiguration"],
    ),
    (
        "networking.k8s.io",
        &["IPAddress", "IngressClass", "ServiceCIDR"],
    ),
    ("node.k8s.io", &["RuntimeClass"]),
    (
        "rbac.authorization.k8s.io",
        &["ClusterRole", "ClusterRoleBinding"],
    ),
    (
        "resource.k8s.io",
        &["DeviceClass", "DeviceTaintRule", "ResourceSlice"],
    ),
    ("scheduling.k8s.io", &["PriorityClass"]),
    (
        "storage.k8s.io",
        &[
            "CSIDriver",
            "CSINode",
            "StorageClass",
            "VolumeAttachment",
            "VolumeAttributesClass",
        ],
    ),
    ("fleet.cattle.io", &["Content"]),
    ("kardinal.io", &["ChangeWindow"]),
    ("tidegate.io", &["ClusterFacts"]),
    ("openreports.io", &["ClusterReport"]),
    (
        "argoproj.io",
        &["ClusterAnalysisTemplate", "ClusterWorkflowTemplate"],
    ),
    ("cert-manager.io", &["ClusterIssuer"]),
    (
        "external-secrets.io",
        &["ClusterExternalSecret", "ClusterSecretStore"],
    ),
    ("gateway.networking.k8s.io", &["GatewayClass"]),
    ("karpenter.k8s.aws", &["EC2NodeClass"]),
    ("karpenter.sh", &["NodeClaim", "NodePool"]),
    ("keda.sh", &["ClusterTriggerAuthentication"]),
    ("kyverno.io", &["ClusterCleanupPolicy", "ClusterPolicy"]),
    (
        "snapshot.storage.k8s.io",
        &["VolumeSnapshotClass", "VolumeSnapshotContent"],
    ),
];

/// The usual namespaced kinds of Kubernetes and of Tidegate, beside the workloads.
const NAMESPACED: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "ConfigMap",
            "Endpoints",
            "LimitRange",
            "PersistentVolumeClaim",
            "PodTemplate",
            "ResourceQuota",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
    ),
    ("apps", &["ControllerRevision"]),
    ("autoscaling", &["HorizontalPodAutoscaler"]),
    ("discovery.k8s.io", &["EndpointSlice"]),
    ("networking.k8s.io", &["Ingress", "NetworkPolicy"]),
    ("policy", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io", &["Role", "RoleBinding"]),
    ("fleet.cattle.io", &["Bundle", "Cluster", "GitRepo"]),
    ("kardinal.io", &["Bundle", "MetricCheck", "Pipeline"]),
];

/// One edit away from a shorter name is often another real kind.
const LONG_NAME: usize = 6;

pub fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    entries(CLUSTER_SCOPED).any(|known| known == (group, kind))
}

/// The group and name of each kind that is known, but for those of Tidegate and of Fleet.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    let workloads = WorkloadKind::ALL.map(|kind| (kind.group(), kind.name()));
    let all = workloads
        .into_iter()
        .chain(entries(NAMESPACED))
        .chain(entries(CLUSTER_SCOPED));
    all.filter(|(group, _)| !crate::is_own_group(group) && *group != tidegate_api::fleet::GROUP)
}

/// Each group and kind of a table.
fn entries(
    table: &'static [(&'static str, &'static [&'static str])],
) -> impl Iterator<Item = (&'static str, &'static str)> {
    (table.iter()).flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)))
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

impl KindPattern {
    /// Whether it names a cluster-scoped kind. A bare name counts only if Kubernetes has that kind.
    pub(crate) fn is_cluster_scoped(&self) -> bool {
        entries(CLUSTER_SCOPED).any(|(group, kind)| {
            self.matches(group, kind) && (self.group.is_some() || is_built_in(group))
        })
    }

    /// The known kind that it misses by a plural, a slip, or a wrong form of the group.
    pub(crate) fn misspelling_of(&self) -> Option<&'static str> {
        let known = || {
            let workloads = WorkloadKind::ALL.map(|kind| (kind.group(), kind.name()));
            let built_in = entries(CLUSTER_SCOPED).filter(|(group, _)| is_built_in(group));
            (workloads.into_iter().chain(entries(NAMESPACED))).chain(built_in)
        };
        if known().any(|(group, kind)| self.matches(group, kind)) {
            return None;
        }
        let near = known().find(|(group, kind)| self.is_near_group(group) && self.is_near(kind));
        near.map(|(_, kind)| kind)
    }

    fn is_near(&self, kind: &str) -> bool {
        let (written, name) = (self.kind.to_lowercase(), kind.to_lowercase());
        let plural = match name.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if name.ends_with('s') => format!("{name}es"),
            None => format!("{name}s"),
        };
        written == name
            || written == plural
            || name.len() >= LONG_NAME
                && written.len().abs_diff(name.len()) <= 1
                && strsim::osa_distance(&written, &name) == 1
    }

    /// A custom group has a dot, and may have a kind of the same name as a known one.
    fn is_near_group(&self, known: &str) -> bool {
        self.group.as_deref().is_none_or(|group| {
            let unversioned = (group.strip_prefix('v'))
                .filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
                .and_then(|rest| rest.split_once('.'));
            let first_word = |group: &'_ str| group.split('.').next().map(str::to_owned);
            !group.contains('.')
                || unversioned.is_some_and(|(_, rest)| rest == known)
                || strsim::osa_distance(group, known) <= 1
                || is_built_in(group) && first_word(group) == first_word(known)
        })
    }
}
