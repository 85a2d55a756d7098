//! Finds the cluster and the namespaces that a step's workloads go to, for its gates.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1;
use kube::Client;
use serde_json::Value;

use super::destination::{self, Destination};
use super::error::Error;
use super::query::{Query, check_name, resource};
use super::reconciler::StepReconciler;
use tidegate_api::kardinal::HealthType;
use tidegate_clients::cluster::Objects;
use tidegate_policy::Namespace;

/// How many objects that deploy further ones are followed.
const MAX_DEPLOYERS: usize = 200;

/// One namespace that a step deploys to.
#[derive(Default)]
pub(super) struct StepTarget {
    /// Empty if it is not known, or is in a cluster that cannot be read.
    pub namespace: String,
    /// Set unless it is known to be in this cluster, where our admission will see the workloads.
    pub is_remote: bool,
    /// The Namespace, if it exists in another cluster that can be read.
    pub remote_namespace: Option<Namespace>,
    /// What a GitOps tool's object said of the cluster, where it was not this one.
    pub note: Option<String>,
}

impl StepTarget {
    fn unreadable(note: String) -> Self {
        Self {
            is_remote: true,
            note: Some(note),
            ..Self::default()
        }
    }
}

impl StepReconciler<'_> {
    /// There is always at least one.
    pub(super) async fn targets(&self) -> Result<Vec<StepTarget>, Error> {
        let (health, remote) = (self.health_query()?, self.health_cluster().await?);
        let probed_namespace = (!health.is_gitops()).then(|| health.namespace.clone());
        // The Application that the argocd strategy edits is in this cluster, whatever is probed.
        let (deployer, client) = match self.argo_update() {
            Some(update) => (Query::application(&update)?, self.deployer()?),
            None if health.is_gitops() => (
                health,
                remote.as_ref().unwrap_or(&self.context.client).clone(),
            ),
            None => return targets_in(remote.as_ref(), BTreeSet::from([health.namespace])).await,
        };
        let unknown = |cause: String| {
            StepTarget::unreadable(format!("the target's cluster is unknown: {cause}"))
        };
        let objects = match deployer.fetch(&client).await {
            Ok(objects) if objects.is_empty() => {
                return Ok(vec![unknown(format!("there is no {deployer}"))]);
            }
            Err(error) if !error.is_transient() => {
                return Ok(vec![unknown(format!("cannot read {deployer}: {error}"))]);
            }
            fetched => fetched?,
        };
        let mut targets = Vec::new();
        for object in &objects {
            let destination = match deployer.type_ {
                HealthType::Flux => Some(Destination::of_kustomization(object)),
                _ => Destination::of_application(object),
            };
            let Some(mut destination) = destination else {
                targets.push(unknown(format!("{deployer} has no spec.destination")));
                continue;
            };
            // `health.cluster` is the workloads' cluster only if it is they that are probed there.
            let is_readable = probed_namespace.is_some() && remote.is_some();
            if destination.is_other_cluster && !is_readable {
                let note = format!("{deployer} deploys to another cluster");
                targets.push(StepTarget::unreadable(note));
                continue;
            }
            if remote.is_none()
                && !destination.is_other_cluster
                && delegates_elsewhere(&self.context.client, object).await?
            {
                let note = format!("{deployer} has an object that may deploy to another cluster");
                targets.push(StepTarget::unreadable(note));
                continue;
            }
            if destination.namespaces.is_empty() {
                destination.namespaces.extend(probed_namespace.clone());
            }
            targets.extend(targets_in(remote.as_ref(), destination.namespaces).await?);
        }
        Ok(targets)
    }
}

/// Whether a HelmRelease, Kustomization or Application that `root` deploys, at any depth, goes to
/// another cluster, or may.
async fn delegates_elsewhere(client: &Client, root: &Value) -> Result<bool, Error> {
    let (mut queue, mut seen) = (destination::deployers(root), BTreeSet::new());
    while let Some(child) = queue.pop() {
        if !seen.insert(child.clone()) {
            continue;
        }
        let ((group, version, kind), namespace, name) = &child;
        if seen.len() > MAX_DEPLOYERS || check_name(namespace, name).is_err() {
            return Ok(true);
        }
        let objects = Objects::new(client, &resource(group, version, kind), namespace);
        // One that does not exist deploys nothing.
        let Some(object) = objects.get(name).await? else {
            continue;
        };
        let destination = match *kind {
            "Application" => Destination::of_application(&object),
            _ => Some(Destination::of_kustomization(&object)),
        };
        if destination.is_none_or(|destination| destination.is_other_cluster) {
            return Ok(true);
        }
        queue.extend(destination::deployers(&object));
    }
    Ok(false)
}

/// The targets in the cluster of `remote`, or else in this one.
async fn targets_in(
    remote: Option<&Client>,
    mut namespaces: BTreeSet<String>,
) -> Result<Vec<StepTarget>, Error> {
    if namespaces.is_empty() {
        namespaces.insert(String::new());
    }
    let mut targets = Vec::new();
    for namespace in namespaces {
        let mut remote_namespace = None;
        if let Some(client) = remote.filter(|_| !namespace.is_empty()) {
            let objects = Objects::of::<v1::Namespace>(client, "");
            remote_namespace = objects.get(&namespace).await?.as_ref().map(Namespace::new);
        }
        targets.push(StepTarget {
            namespace,
            is_remote: remote.is_some(),
            remote_namespace,
            note: None,
        });
    }
    Ok(targets)
}
