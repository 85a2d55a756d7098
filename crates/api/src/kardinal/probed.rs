//! The objects that report an environment's health. A step reads them, and admission asks
//! whether the Pipeline's writer may.

use super::environment::{Delegate, Environment, HealthType, UpdateStrategy};

pub const ARGO_CD_NAMESPACE: &str = "argocd";

/// One object by its name, or all that a selector picks.
#[derive(Debug, PartialEq)]
pub struct Probed {
    pub type_: HealthType,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// If set, it stands in for the name.
    pub selector: String,
    /// Whether it is the Application that the argocd strategy edits, as the Pipeline's account.
    pub is_edited: bool,
}

impl Environment {
    /// What the step of `region` probes. That is empty in an environment without regions.
    pub fn probed(&self, pipeline: &str, region: &str) -> Probed {
        let own = self.in_region(region);
        let (health, update) = (
            own.health.unwrap_or_default(),
            own.update.unwrap_or_default(),
        );
        let is_argo_cd = update.strategy == Some(UpdateStrategy::Argocd);
        let type_ = match own.delivery.and_then(|delivery| delivery.delegate) {
            Some(Delegate::ArgoRollouts) => HealthType::ArgoRollouts,
            Some(Delegate::Flagger) => HealthType::Flagger,
            _ if is_argo_cd => health.type_.unwrap_or(HealthType::Argocd),
            _ => health.type_.unwrap_or(HealthType::Resource),
        };
        let (given, edited) = (
            health.resource.unwrap_or_default(),
            update.argocd.filter(|_| is_argo_cd).unwrap_or_default(),
        );
        let gitops_name = match region {
            "" => format!("{pipeline}-{}", self.name),
            region => format!("{pipeline}-{}-{region}", self.name),
        };
        let application = (
            or(&edited.namespace, ARGO_CD_NAMESPACE),
            or(&edited.application, &gitops_name),
        );
        let workload = (self.name.as_str(), pipeline);
        let (kind, (namespace, name)) = match type_ {
            HealthType::Argocd => ("Application", application),
            HealthType::Flux => ("Kustomization", ("flux-system", gitops_name.as_str())),
            HealthType::ArgoRollouts => ("Rollout", workload),
            HealthType::Flagger => ("Canary", workload),
            HealthType::Resource => (or(&given.kind, "Deployment"), workload),
        };
        let (namespace, name) = (or(&given.namespace, namespace), or(&given.name, name));
        let labels = health
            .label_selector
            .iter()
            .filter(|_| given.name.is_empty());
        let selector =
            Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
        Probed {
            is_edited: is_argo_cd
                && type_ == HealthType::Argocd
                && (namespace, name) == application
                && selector.is_empty()
                && health.cluster.is_empty(),
            type_,
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            selector,
        }
    }
}

fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}
