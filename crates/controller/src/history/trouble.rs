//! Finds the template that a crashing pod or a failed lifecycle check belongs to.
//!
//! A workload's status does not say why its pods are missing, nor of which template they are. The
//! revision that a pod was made from does, and is read only when there is trouble.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::{ControllerRevision, ReplicaSet};
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject};
use serde_json::json;

use super::observation::Template;
use super::observe::{self, Member};
use super::revisions;
use super::tracker::Key;
use crate::Context;
use tidegate_api::json::text;
use tidegate_api::keys;
use tidegate_api::tidegate::WorkloadRef;
use tidegate_cel::{Arena, Value};
use tidegate_health::WorkloadStatus;
use tidegate_policy::images::stray_digest;
use tidegate_policy::release::{TemplateHashes, WorkloadKind};

const READ_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REMEMBERED: usize = 1_000;

/// The object that holds one template of a workload.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum RevisionName {
    ReplicaSet(String),
    ControllerRevision(String),
}

/// The revision that `pod` was made from, if a Deployment, Rollout, StatefulSet or DaemonSet runs it.
pub(super) fn revision_of_pod(pod: &DynamicObject) -> Option<RevisionName> {
    let mut owners = pod.owner_references().iter();
    // Operators have kinds of the same names.
    let owner =
        owners.find(|owner| owner.controller == Some(true) && owner.api_version == "apps/v1")?;
    let label = |key: &str| pod.labels().get(key);
    let hash = label("controller-revision-hash")
        .cloned()
        .unwrap_or_default();
    match owner.kind.as_str() {
        "ReplicaSet" => (label("pod-template-hash").or(label("rollouts-pod-template-hash")))
            .map(|_| RevisionName::ReplicaSet(owner.name.clone())),
        "StatefulSet" => Some(RevisionName::ControllerRevision(hash)),
        "DaemonSet" => Some(RevisionName::ControllerRevision(format!(
            "{}-{hash}",
            owner.name
        ))),
        _ => None,
    }
}

/// What is wrong with a Pod that was made unpinned, and runs another digest than was released.
fn stray(pod: &DynamicObject) -> Option<String> {
    let pins = pod.annotations().get(keys::DIGESTS)?;
    let metadata = json!({"annotations": {keys::DIGESTS: pins}});
    let pod = json!({"metadata": metadata, "spec": pod.data["spec"], "status": pod.data["status"]});
    stray_digest(Value::from_json(&pod, &Arena::new()))
}

pub(super) struct Troubles {
    context: Arc<Context>,
    /// By namespace and revision. A revision's name is made from its template, so this stays true.
    templates: HashMap<(String, RevisionName), (WorkloadRef, TemplateHashes)>,
}

impl Troubles {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            templates: HashMap::new(),
        }
    }

    pub(super) async fn of_pod(
        &mut self,
        pod: &DynamicObject,
        revision: RevisionName,
    ) -> Option<(Key, Member)> {
        let crash =
            observe::crash(&WorkloadStatus::of("", "Pod", &pod.data)?).or_else(|| stray(pod))?;
        let namespace = pod.namespace()?;
        let (workload, hashes) = self.template(&namespace, revision).await?;
        let trouble = Template {
            hashes,
            crash: Some(crash),
            ..Template::default()
        };
        Some(member(namespace, workload, trouble))
    }

    /// `version` is a KeptnWorkloadVersion.
    pub(super) async fn of_check(&mut self, version: &DynamicObject) -> Option<(Key, Member)> {
        let (spec, status) = (&version.data["spec"], &version.data["status"]);
        let namespace = version
            .namespace()
            .filter(|_| status["status"] == "Failed")?;
        let [kind, name] =
            ["kind", "name"].map(|field| text(&spec["resourceReference"][field]).to_owned());
        let (workload, hashes) = match kind.as_str() {
            "ReplicaSet" => {
                self.template(&namespace, RevisionName::ReplicaSet(name))
                    .await?
            }
            _ => (WorkloadRef { kind, name }, TemplateHashes::default()),
        };
        let trouble = Template {
            hashes,
            version: text(&spec["version"]).to_owned(),
            failed_check: Some(format!(
                "its checks failed in {}",
                text(&status["currentPhase"])
            )),
            ..Template::default()
        };
        Some(member(namespace, workload, trouble))
    }

    /// A read that fails is tried again at the pod's next crash.
    async fn template(
        &mut self,
        namespace: &str,
        revision: RevisionName,
    ) -> Option<(WorkloadRef, TemplateHashes)> {
        let key = (namespace.to_owned(), revision);
        if let Some(known) = self.templates.get(&key) {
            return Some(known.clone());
        }
        let (resource, name) = match &key.1 {
            RevisionName::ReplicaSet(name) => (ApiResource::erase::<ReplicaSet>(&()), name),
            RevisionName::ControllerRevision(name) => {
                (ApiResource::erase::<ControllerRevision>(&()), name)
            }
        };
        let api = Api::<DynamicObject>::namespaced_with(
            self.context.client.clone(),
            namespace,
            &resource,
        );
        let object = tokio::time::timeout(READ_TIMEOUT, api.get(name))
            .await
            .ok()?
            .ok()?;
        let mut owners = object.owner_references().iter();
        let owner = owners.find(|owner| owner.controller == Some(true))?;
        let kind = (WorkloadKind::ALL.into_iter()).find(|kind| kind.name() == owner.kind)?;
        let workload = WorkloadRef {
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        };
        let marks = &self.context.settings.restart_annotations;
        let revision = revisions::read(kind, &serde_json::to_value(&object).ok()?, marks)?;
        if self.templates.len() >= MAX_REMEMBERED {
            self.templates.clear();
        }
        let found = (workload, revision.template.hashes);
        self.templates.insert(key, found.clone());
        Some(found)
    }
}

fn member(namespace: String, workload: WorkloadRef, trouble: Template) -> (Key, Member) {
    (
        Key {
            namespace,
            workload,
        },
        Member::trouble(trouble),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unpinned_pod_on_another_digest_is_trouble() {
        let digest = |hex: &str| format!("sha256:{}", hex.repeat(64));
        let pod = json!({
            "metadata": {"annotations": {keys::DIGESTS: format!("cart:1@{}", digest("a"))}},
            "spec": {"containers": [{"name": "app", "image": "cart:1"}]},
            "status": {"containerStatuses": [{"name": "app", "imageID": format!("cart@{}", digest("b"))}]},
        });
        let trouble = stray(&tidegate_api::decode(pod).unwrap()).unwrap();
        assert!(
            trouble.starts_with("a Pod runs cart:1 as sha256:bb"),
            "{trouble}"
        );
    }
}
