//! Which tool sent a change. Every sign of it can be forged, so it is a hint.

use super::{Request, annotation, label, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployer {
    Kubectl,
    ArgoCd,
    Flux,
    Helm,
    Fleet,
    Tidegate,
    Other,
}

impl Deployer {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kubectl => "kubectl",
            Self::ArgoCd => "argocd",
            Self::Flux => "flux",
            Self::Helm => "helm",
            Self::Fleet => "fleet",
            Self::Tidegate => "tidegate",
            Self::Other => "other",
        }
    }

    /// The tool whose tracking metadata the object carries. Helm comes last,
    /// because the others run it.
    pub fn tracking(request: &Request) -> Option<Self> {
        let has_label = |key| label(request.object, key).is_some();
        let has_annotation = |key| annotation(request.object, key).is_some();
        let managed_by = label(request.object, "app.kubernetes.io/managed-by");
        if argo_tracks(request) {
            Some(Self::ArgoCd)
        } else if has_label("kustomize.toolkit.fluxcd.io/name")
            || has_label("helm.toolkit.fluxcd.io/name")
        {
            Some(Self::Flux)
        } else if managed_by == Some("tidegate") {
            Some(Self::Tidegate)
        } else if has_annotation("objectset.rio.cattle.io/id") {
            Some(Self::Fleet)
        } else if managed_by == Some("Helm") && has_annotation("meta.helm.sh/release-name") {
            Some(Self::Helm)
        } else {
            None
        }
    }

    /// The tool that the request's account or field manager names.
    pub fn client(request: &Request) -> Self {
        // `argocd cluster add` makes this account on the cluster that it adds.
        if request.user == "system:serviceaccount:kube-system:argocd-manager" {
            return Self::ArgoCd;
        }
        let newest_manager = || {
            let entries = request.object.at(&["metadata", "managedFields"]).items();
            let entries = entries
                .iter()
                .filter(|entry| entry.get("subresource").is_null());
            text(
                entries
                    .max_by_key(|entry| entry.get("time").as_str())?
                    .get("manager"),
            )
        };
        let manager = text(request.raw.at(&["options", "fieldManager"])).or_else(newest_manager);
        match manager.unwrap_or_default() {
            "argocd-controller" => Self::ArgoCd,
            "kustomize-controller" | "helm-controller" => Self::Flux,
            "helm" => Self::Helm,
            "fleetagent" => Self::Fleet,
            name if name.starts_with("kubectl") => Self::Kubectl,
            name if name.starts_with("tidegate") => Self::Tidegate,
            _ => Self::Other,
        }
    }
}

/// A tracking id that names another object was only copied from it.
fn argo_tracks(request: &Request) -> bool {
    annotation(request.object, "argocd.argoproj.io/tracking-id").is_some_and(|id| {
        let Request {
            group,
            kind,
            namespace,
            name,
            ..
        } = request;
        id.ends_with(&format!(":{group}/{kind}:{namespace}/{name}"))
    })
}
