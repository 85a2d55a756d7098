//! When a write to a ConfigMap is a release, and when it is a rollback.

use tidegate_cel::Value;

use crate::input::Input;
use crate::neighbours::helm;
use crate::record::is_from_gitops;
use crate::release::{self, Deployer, Request};

/// An object with one of these annotations, labels or applying field managers was deployed by
/// `kubectl apply`, Helm, Argo CD or Flux. The webhook's match condition is made from them too.
pub const ANNOTATIONS: [&str; 3] = [
    "argocd.argoproj.io/tracking-id",
    "kubectl.kubernetes.io/last-applied-configuration",
    helm::RELEASE_NAME,
];
pub const LABELS: [&str; 3] = [
    "argocd.argoproj.io/instance",
    "helm.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/name",
];
pub const MANAGERS: [&str; 5] = [
    "argocd-controller",
    "helm",
    "helm-controller",
    "kubectl",
    "kustomize-controller",
];
/// The fields of a ConfigMap that pods read.
pub const DATA: [&str; 2] = ["binaryData", "data"];

/// The digest by which a ConfigMap's content is recognised.
pub fn digest(config_map: Value) -> String {
    release::fields_hash(&DATA.map(|field| config_map.get(field).entries()))
}

fn is_marked(object: Value) -> bool {
    let metadata = object.get("metadata");
    let has_any = |map, keys: &[&str]| keys.iter().any(|key| !metadata.at(&[map, key]).is_null());
    let is_applied = |entry: &Value| {
        entry.get("operation").as_str() == Some("Apply")
            && (entry.get("manager").as_str()).is_some_and(|name| MANAGERS.contains(&name))
    };
    has_any("annotations", &ANNOTATIONS)
        || has_any("labels", &LABELS)
        || metadata.get("managedFields").items().iter().any(is_applied)
}

fn changes_data(request: &Request) -> bool {
    let differs = |field| request.object.get(field).entries() != request.old.get(field).entries();
    DATA.into_iter().any(differs)
}

/// Any other service account is taken for an operator.
fn is_from_person_or_tool(request: &Request) -> bool {
    if !request.user.starts_with("system:serviceaccount:") {
        return true;
    }
    let owners = request.old.at(&["metadata", "ownerReferences"]).items();
    let is_owned = (owners.iter()).any(|owner| owner.get("controller").as_bool() == Some(true));
    // Every deploy tool names itself. The stored managers may only show who wrote before.
    let names_manager = !request.raw.at(&["options", "fieldManager"]).is_null();
    is_from_gitops(request)
        || match Deployer::client(request) {
            Deployer::Tidegate | Deployer::Other => false,
            Deployer::Kubectl => names_manager && !is_owned,
            _ => names_manager,
        }
}

impl Input<'_> {
    /// Whether this is a release of configuration. A delivery has been judged whole instead.
    pub(crate) fn releases_configuration(&self) -> bool {
        let request = &self.release.request;
        let changes_marked = || match (is_marked(request.old), is_marked(request.object)) {
            (false, false) => false,
            (true, false) => true,
            (_, true) => changes_data(request),
        };
        request.is("", "ConfigMap")
            && !request.old.is_null()
            && !self.is_delivered
            && !request.is_attributed
            && is_from_person_or_tool(request)
            && changes_marked()
    }

    /// Whether a ConfigMap returns to one of its last contents, and stays under the gates.
    pub(crate) fn restores_configuration(&self) -> bool {
        let request = &self.release.request;
        self.releases_configuration() && is_marked(request.object) && {
            let written = digest(request.object);
            let mut kept = self.snapshot.kept_digests(request.namespace, request.kind);
            kept.any(|(name, digests)| name == request.name && digests.contains(&written))
        }
    }

    /// The app that a released ConfigMap declares, or else its Helm release, so that an override for that app opens it.
    pub(crate) fn app_of_configuration(&self) -> Option<&str> {
        self.app_declared_by(self.release.request.object)
    }

    /// The same for either side of the write.
    pub(crate) fn app_declared_by<'v>(&self, object: Value<'v>) -> Option<&'v str> {
        let mut keys = release::APP_KEYS.into_iter();
        let declared = |key| release::annotation(object, key).or(release::label(object, key));
        let app = || {
            keys.find_map(declared)
                .or(release::annotation(object, helm::RELEASE_NAME))
        };
        (self.releases_configuration()).then(app)?
    }
}
