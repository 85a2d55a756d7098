//! Whether a new Pod must wait for its version's pre-deployment checks.
//!
//! The version is read from the API server, not from a watch. A cache that lagged could hold a
//! pod of a released version, with no controller there to free it.

use kube::api::ApiResource;
use kube::core::GroupVersionKind;
use serde_json::{Value, json};

use super::error::{Cause, Error};
use super::lookup::Cluster;
use super::query::Verdict;
use tidegate_api::keptn::pod::{self, Member};
use tidegate_api::keptn::{KeptnWorkloadVersion, ResourceReference, Strings};

/// The annotations to add to the Pod in `review`, and whether to hold it.
pub(super) async fn verdict(
    cluster: &Cluster<'_>,
    namespace: &str,
    review: &[u8],
) -> Result<Verdict, Error> {
    let review: Value =
        serde_json::from_slice(review).map_err(|error| Error::new(Cause::Malformed, error))?;
    let mut pod = review["request"]["object"].clone();
    let is_handled =
        pod::owner(&pod).is_some_and(|owner| pod::OWNER_KINDS.contains(&owner.kind.as_str()));
    // The API server refuses a gate on a pod that names its node.
    if !is_handled
        || review["request"]["operation"] != "CREATE"
        || !pod["spec"]["nodeName"].is_null()
    {
        return Ok(Verdict::default());
    }

    let set = owner_of(cluster, namespace, &pod).await?;
    let (mut added, mut owners) = (Strings::new(), None);
    if !pod::names_workload(&pod) {
        let found = owners.insert(Owners::read(cluster, namespace, &set).await?);
        // The owner's labels describe its newest template, which is not this pod's.
        if found.have_newer_template(&pod) {
            return Ok(Verdict::default());
        }
        added = pod::inherited(&found.top);
        json_patch::merge(&mut pod, &json!({"metadata": {"annotations": added}}));
    }
    let Some(member) = Member::of(&pod) else {
        return Ok(Verdict::default());
    };
    added.extend(member.defaults(&pod));

    let kind = ApiResource::erase::<KeptnWorkloadVersion>(&());
    let version = cluster
        .object(&kind, namespace, &member.version_name())
        .await?;
    let version = tidegate_api::decode::<KeptnWorkloadVersion>(&version).ok();
    // A StatefulSet no longer shows the template that it is replacing.
    let hash = match is_of_replaced_template(&set, &pod) {
        true => String::new(),
        false => pod::template_hash(&set),
    };
    let seen = (pod::TEMPLATE_HASH.to_owned(), Some(hash.clone()));
    added.insert(pod::TEMPLATE_HASH.into(), hash.clone());
    let hold = match &version {
        Some(version) if version.has_passed(&hash) => false,
        Some(version) => !passed_unhashed(cluster, namespace, version, &set, &pod).await?,
        None => true,
    };
    if hold {
        let owners = match owners {
            Some(owners) => owners,
            None => Owners::read(cluster, namespace, &set).await?,
        };
        let is_checked = version
            .is_some_and(|version| hash.is_empty() || version.spec.workload.template_hash == hash);
        // Such a template went into service before the lifecycle was turned on, or no check will
        // ever be run for it.
        if owners.are_serving(&pod) || (!is_checked && owners.have_newer_template(&pod)) {
            return Ok(Verdict {
                stamps: vec![seen],
                ..Verdict::default()
            });
        }
    } else {
        added.insert(pod::GATE_REMOVED.into(), "true".into());
    }
    let stamps = added
        .into_iter()
        .map(|(key, value)| (key, Some(value)))
        .collect();
    Ok(Verdict {
        stamps,
        hold,
        ..Verdict::default()
    })
}

/// A pod's owner, and the object that people edit. They differ for a Deployment or a Rollout.
struct Owners {
    set: Value,
    top: Value,
}

impl Owners {
    async fn read(cluster: &Cluster<'_>, namespace: &str, set: &Value) -> Result<Self, Error> {
        let set = set.clone();
        let top = match owner_of(cluster, namespace, &set).await? {
            Value::Null => set.clone(),
            top => top,
        };
        Ok(Self { set, top })
    }

    /// Whether a newer template than the pod's is being rolled out.
    fn have_newer_template(&self, pod: &Value) -> bool {
        let revisions = pod::revision(&self.set).zip(pod::revision(&self.top));
        revisions.is_some_and(|(own, newest)| own < newest)
            || is_of_replaced_template(&self.set, pod)
    }

    /// Whether other pods of the same template are ready.
    fn are_serving(&self, pod: &Value) -> bool {
        let has_ready_pods = self.set["status"]["readyReplicas"].as_u64() > Some(0);
        has_ready_pods
            && (self.set["kind"] == "ReplicaSet" || is_of_settled_template(&self.set, pod))
    }
}

/// For a StatefulSet, whether the pod is of the template that was last fully rolled out.
fn is_of_settled_template(set: &Value, pod: &Value) -> bool {
    let settled = &set["status"]["currentRevision"];
    settled.is_string() && pod["metadata"]["labels"]["controller-revision-hash"] == *settled
}

fn is_of_replaced_template(set: &Value, pod: &Value) -> bool {
    let status = &set["status"];
    is_of_settled_template(set, pod) && status["currentRevision"] != status["updateRevision"]
}

/// Whether a version that has no template's hash on record passed for this pod's template.
async fn passed_unhashed(
    cluster: &Cluster<'_>,
    namespace: &str,
    version: &KeptnWorkloadVersion,
    set: &Value,
    pod: &Value,
) -> Result<bool, Error> {
    let workload = &version.spec.workload;
    if !version.is_released() || !workload.template_hash.is_empty() {
        return Ok(false);
    }
    if set["metadata"]["uid"] == workload.resource_reference.uid {
        return Ok(set["kind"] != "StatefulSet" || is_of_settled_template(set, pod));
    }
    // A restart makes another ReplicaSet of the same template.
    let checked = read(cluster, namespace, &workload.resource_reference).await?;
    Ok(!checked.is_null() && pod::template_hash(&checked) == pod::template_hash(set))
}

/// Reads the object's owner. Null when it has none of a kind that the lifecycle knows.
async fn owner_of(cluster: &Cluster<'_>, namespace: &str, object: &Value) -> Result<Value, Error> {
    read(cluster, namespace, &pod::owner(object).unwrap_or_default()).await
}

async fn read(
    cluster: &Cluster<'_>,
    namespace: &str,
    owner: &ResourceReference,
) -> Result<Value, Error> {
    let (group, version) = match owner.kind.as_str() {
        "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Deployment" => ("apps", "v1"),
        "Rollout" => ("argoproj.io", "v1alpha1"),
        _ => return Ok(Value::Null),
    };
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &owner.kind));
    let found = cluster.object(&kind, namespace, &owner.name).await?;
    Ok(if found["metadata"]["uid"] == owner.uid {
        found
    } else {
        Value::Null
    })
}
