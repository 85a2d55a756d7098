//! Names the objects that a step reads: those that report health, and the Application that it edits.

use std::fmt;

use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::error::Error;
use tidegate_api::kardinal::{ARGO_CD_NAMESPACE, ArgoCdUpdate, HealthType};
use tidegate_api::names;
use tidegate_clients::cluster::Objects;

/// One object by its name, or with a selector all that it picks.
pub(super) struct Query {
    pub type_: HealthType,
    pub resource: ApiResource,
    pub namespace: String,
    pub name: String,
    pub selector: String,
}

impl Query {
    /// The Application that the argocd strategy edits.
    pub(super) fn application(update: &ArgoCdUpdate) -> Result<Self, Error> {
        let namespace = or_default(&update.namespace, ARGO_CD_NAMESPACE);
        Self::new(HealthType::Argocd, "", namespace, &update.application)
    }

    /// `kind` counts only for the type `resource`.
    pub(super) fn new(
        type_: HealthType,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Self, Error> {
        let resource = match type_ {
            HealthType::Resource => workload_resource(or_default(kind, "Deployment"))?,
            HealthType::ArgoRollouts => resource("argoproj.io", "v1alpha1", "Rollout"),
            HealthType::Flagger => resource("flagger.app", "v1beta1", "Canary"),
            HealthType::Argocd => resource("argoproj.io", "v1alpha1", "Application"),
            HealthType::Flux => resource("kustomize.toolkit.fluxcd.io", "v1", "Kustomization"),
        };
        check_name(namespace, name)?;
        Ok(Self {
            type_,
            resource,
            namespace: namespace.into(),
            name: name.into(),
            selector: String::new(),
        })
    }

    /// Whether the objects are a GitOps tool's, which may deploy anywhere.
    pub(super) fn is_gitops(&self) -> bool {
        matches!(self.type_, HealthType::Argocd | HealthType::Flux)
    }

    pub(super) fn objects(&self, client: &Client) -> Objects {
        Objects::new(client, &self.resource, &self.namespace)
    }

    pub(super) async fn fetch(&self, client: &Client) -> Result<Vec<Value>, Error> {
        let objects = self.objects(client);
        let mut found = match self.selector.as_str() {
            "" => Vec::from_iter(objects.get(&self.name).await?),
            selector => objects.list(selector).await?,
        };
        // The items of a list do not say what they are.
        for object in &mut found {
            object["apiVersion"] = self.resource.api_version.as_str().into();
            object["kind"] = self.resource.kind.as_str().into();
        }
        Ok(found)
    }
}

impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, namespace) = (&self.resource.kind, &self.namespace);
        match self.selector.as_str() {
            "" => write!(out, "{kind} {namespace}/{}", self.name),
            selector => write!(out, "{kind} in {namespace} with {selector}"),
        }
    }
}

pub(super) fn resource(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// The controller reads workloads with its own rights, so only these kinds may be named.
pub(super) fn workload_resource(kind: &str) -> Result<ApiResource, Error> {
    match kind {
        "Deployment" | "StatefulSet" | "DaemonSet" => Ok(resource("apps", "v1", kind)),
        _ => Err(Error::UnsupportedKind(kind.into())),
    }
}

/// Checks an object's namespace and name, since both become parts of a request's path.
pub(super) fn check_name(namespace: &str, name: &str) -> Result<(), Error> {
    if names::is_dns_label(namespace) && names::is_dns_subdomain(name) {
        return Ok(());
    }
    Err(Error::InvalidName {
        namespace: namespace.into(),
        name: name.into(),
    })
}

pub(super) fn or_default<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}
