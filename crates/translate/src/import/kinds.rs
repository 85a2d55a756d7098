//! From the plural resources that rules name to kinds, and back.

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value as Json;
use tidegate_api::json::text;
use tidegate_policy::{Schemas, known_kinds};

/// The namespaced kinds of Kubernetes and of common add-ons that no other table has, by group.
const FURTHER: &[(&str, &str)] = &[
    (
        "argoproj.io",
        "AnalysisTemplate AppProject Application ApplicationSet CronWorkflow Workflow",
    ),
    ("cert-manager.io", "Certificate CertificateRequest Issuer"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
    ("external-secrets.io", "ExternalSecret SecretStore"),
    (
        "gateway.networking.k8s.io",
        "GRPCRoute Gateway HTTPRoute ReferenceGrant",
    ),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("keda.sh", "ScaledJob ScaledObject"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    (
        "monitoring.coreos.com",
        "PodMonitor PrometheusRule ServiceMonitor",
    ),
    (
        "networking.istio.io",
        "DestinationRule Gateway ServiceEntry VirtualService",
    ),
    ("policy", "PodSecurityPolicy"),
    ("resource.k8s.io", "ResourceClaim ResourceClaimTemplate"),
    ("route.openshift.io", "Route"),
    (
        "security.istio.io",
        "AuthorizationPolicy PeerAuthentication",
    ),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    (
        "source.toolkit.fluxcd.io",
        "Bucket GitRepository HelmChart HelmRepository OCIRepository",
    ),
    ("storage.k8s.io", "CSIStorageCapacity"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub name: String,
    /// `None` for any group.
    pub group: Option<String>,
    pub resource: String,
    pub is_cluster_scoped: bool,
}

impl Kind {
    fn new(group: Option<&str>, name: &str) -> Self {
        let guessed = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", name)).plural;
        Self {
            name: name.to_owned(),
            group: group.map(str::to_owned),
            resource: guessed,
            is_cluster_scoped: known_kinds::is_cluster_scoped(group.unwrap_or_default(), name),
        }
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.name == name && self.group.as_deref().is_none_or(str::is_empty)
    }

    /// As a gate names it.
    pub fn entry(&self) -> String {
        match self.group.as_deref() {
            None | Some("") => self.name.clone(),
            Some(group) => format!("{}.{group}", self.name),
        }
    }
}

/// The kinds that are known, or that a CustomResourceDefinition describes.
pub struct Kinds(Vec<Kind>);

impl Kinds {
    pub fn new<'a>(objects: impl Iterator<Item = &'a Json>) -> Self {
        let definitions = objects.filter(|object| object["kind"] == "CustomResourceDefinition");
        let mut all = Vec::from_iter(definitions.map(|definition| {
            let spec = &definition["spec"];
            Kind {
                name: text(&spec["names"]["kind"]).to_owned(),
                group: Some(text(&spec["group"]).to_owned()),
                resource: text(&spec["names"]["plural"]).to_owned(),
                is_cluster_scoped: spec["scope"] == "Cluster",
            }
        }));
        let built_in = Schemas::built_in()
            .kinds
            .iter()
            .map(|kind| (&*kind.group, &*kind.name));
        let further = FURTHER
            .iter()
            .flat_map(|(group, names)| names.split(' ').map(|name| (*group, name)));
        for (group, name) in built_in.chain(known_kinds::all()).chain(further) {
            if !all
                .iter()
                .any(|kind| kind.name == name && kind.group.as_deref() == Some(group))
            {
                all.push(Kind::new(Some(group), name));
            }
        }
        Self(all)
    }

    /// The kinds of this resource in any of `groups`, of which `*` is all.
    pub(super) fn of_resource(&self, groups: &[&str], resource: &str) -> Vec<Kind> {
        let is_in = |kind: &Kind| {
            groups
                .iter()
                .any(|group| *group == "*" || kind.group.as_deref() == Some(group))
        };
        let found = self
            .0
            .iter()
            .filter(|kind| kind.resource == resource && is_in(kind));
        found.cloned().collect()
    }

    /// The known kinds of a group, for a rule that names them all.
    pub(super) fn of_group(&self, group: &str) -> Vec<Kind> {
        let is_judged = |kind: &&Kind| {
            !matches!(
                &*kind.name,
                "Binding" | "ComponentStatus" | "ControllerRevision" | "Event"
            )
        };
        let found = self
            .0
            .iter()
            .filter(|kind| kind.group.as_deref() == Some(group));
        found.filter(is_judged).cloned().collect()
    }

    /// Without a group, a kind of Kubernetes' own is meant if there is one.
    pub fn named(&self, group: Option<&str>, name: &str) -> Kind {
        let is_own = |group: &str| !group.contains('.') || group.ends_with(".k8s.io");
        let mut same = self.0.iter().filter(|kind| kind.name == name);
        let found = match group {
            Some(_) => same.find(|kind| kind.group.as_deref() == group),
            None if same.clone().count() == 1 => same.next(),
            None => same.find(|kind| {
                kind.group.as_deref().is_some_and(is_own) && !kind.name.starts_with("Gateway")
            }),
        };
        found.cloned().unwrap_or_else(|| Kind::new(group, name))
    }
}
