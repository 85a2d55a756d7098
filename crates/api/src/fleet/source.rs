//! What a GitRepo or a HelmOp reports about the Bundles that it made.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::bundle::Bundle;
use super::deployment::BundleDeployment;
use super::summary::{MAX_LISTED, ResourceCounts, State, Summary};
use crate::defaults::is_default;
use crate::object_key::ObjectKey;

/// Keeps the status of a large repository well within what etcd stores.
const MAX_RESOURCES: usize = 500;

// Flattened into the status of each kind of source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The fewest ready clusters that any of its Bundles has.
    #[serde(default)]
    pub ready_clusters: i64,
    /// The most clusters that any of its Bundles targets.
    #[serde(default)]
    pub desired_ready_clusters: i64,
    /// The deployments of all its Bundles by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Summary,
    /// The state, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: SourceDisplay,
    /// The objects on all clusters by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_counts: ResourceCounts,
    /// Up to 500 of the objects, those that are not ready first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Vec<ResourceStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SourceDisplay {
    /// Ready deployments out of all, such as 2/3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_bundle_deployments: String,
    /// The worst state of any deployment, or GitUpdating. Absent when all are ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
    /// Why it is not ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Whether something has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    #[serde(flatten)]
    pub key: ObjectKey,
    /// The API group and kind, in lower case.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub type_: String,
    /// The namespace and name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    /// Ready, or its state on the first cluster where it is not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
    /// Whether a list here, or an agent's report, was cut short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incomplete_state: bool,
    /// Whether it has failed on some cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: bool,
    /// Whether it is still on its way on some cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transitioning: bool,
    /// What the first such cluster says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Up to ten clusters under each of ready, waitApplied, modified, orphaned, missing, unknown and notReady.
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_cluster_state: BTreeMap<String, Vec<String>>,
}

impl SourceStatus {
    /// Sums up each Bundle with its deployments. The result follows their order, so keep it stable.
    /// The source is ready when `display.message` is empty.
    pub fn of(bundles: &[(Arc<Bundle>, Vec<Arc<BundleDeployment>>)]) -> Self {
        let mut status = Self::default();
        let mut resources = BTreeMap::new();
        let mut ready = Vec::new();
        for (bundle, deployments) in bundles {
            let (ready_clusters, desired) = status.count(bundle, deployments);
            ready.push(ready_clusters);
            status.desired_ready_clusters = status.desired_ready_clusters.max(desired);
            for deployment in deployments {
                status.resource_counts.add(&deployment.resource_counts());
                note_resources(&mut resources, deployment);
            }
        }
        status.ready_clusters = ready.into_iter().min().unwrap_or_default();
        status.resources = resources.into_values().collect();
        status
            .resources
            .sort_by_key(|resource| resource.state == "Ready");
        status.resources.truncate(MAX_RESOURCES);
        status.display = SourceDisplay {
            ready_bundle_deployments: status.summary.ratio(),
            state: status.summary.state(),
            message: status.summary.message("Bundle"),
            error: status.summary.err_applied > 0,
        };
        status
    }

    /// Adds one Bundle to the summary. Gives its ready and targeted clusters.
    fn count(&mut self, bundle: &Bundle, deployments: &[Arc<BundleDeployment>]) -> (i64, i64) {
        let current = (bundle.status.as_ref())
            .filter(|status| status.observed_generation == bundle.metadata.generation);
        let invalid = current.and_then(|status| {
            status
                .conditions
                .iter()
                .find(|condition| condition.reason == INVALID)
        });
        let (ready, desired) = match current {
            Some(status) if invalid.is_none() => {
                (status.summary.ready, status.summary.desired_ready)
            }
            _ => (0, deployments.len().max(1) as i64),
        };
        let describe = |own: String| {
            let held = current.and_then(|status| status.held.first());
            let message = match (invalid, held) {
                (Some(invalid), _) => invalid.message.clone(),
                (None, Some(held)) if own.is_empty() => held.message.clone(),
                _ => own,
            };
            (bundle.name_any(), message)
        };
        // A deployment that the rollout has not reached looks ready, but the Bundle knows better.
        let mut up_to_date = 0..ready;
        for deployment in deployments {
            let state = match deployment.state() {
                State::Ready if up_to_date.next().is_none() => State::OutOfSync,
                state => state,
            };
            self.summary.add(state, || match deployment.held_in() {
                Some(_) if deployment.is_available() || state == State::Pending => {
                    describe(String::new())
                }
                _ => describe(deployment.message()),
            });
        }
        for _ in deployments.len() as i64..desired {
            self.summary.add(State::Pending, || describe(String::new()));
        }
        (ready, desired)
    }
}

/// The reason of a Bundle's Ready condition when nothing can be made of its spec.
pub const INVALID: &str = "Invalid";

fn note_resources<'a>(
    resources: &mut BTreeMap<&'a ObjectKey, ResourceStatus>,
    deployment: &'a BundleDeployment,
) {
    let Some(status) = &deployment.status else {
        return;
    };
    let is_applied = status.applied_deployment_id == deployment.spec.deployment_id;
    let usual = match (is_applied, status.incomplete_state) {
        (false, _) => "WaitApplied",
        (true, true) => "Unknown",
        (true, false) => "Ready",
    };
    let mut states: HashMap<_, _> = status.resources.iter().map(|key| (key, usual)).collect();
    if is_applied {
        states.extend(
            status
                .non_ready_status
                .iter()
                .map(|resource| (&resource.key, "NotReady")),
        );
        states.extend(
            status
                .modified_status
                .iter()
                .map(|resource| (&resource.key, resource.state())),
        );
    }
    let (namespace, name) = deployment.cluster();
    for (key, state) in states {
        let entry = resources
            .entry(key)
            .or_insert_with(|| ResourceStatus::new(key));
        if entry.state == "Ready" {
            state.clone_into(&mut entry.state);
        }
        let list = state[..1].to_lowercase() + &state[1..];
        let clusters = entry.per_cluster_state.entry(list).or_default();
        entry.incomplete_state |= status.incomplete_state || clusters.len() == MAX_LISTED;
        if clusters.len() < MAX_LISTED {
            clusters.push(format!("{namespace}/{name}"));
        }
    }
    for unhealthy in status.non_ready_status.iter().filter(|_| is_applied) {
        if let Some(entry) = resources.get_mut(&unhealthy.key) {
            entry.error |= unhealthy.summary.error;
            entry.transitioning |= unhealthy.summary.transitioning;
            if entry.message.is_empty() {
                entry.message = format!("{:.256}", unhealthy.summary.message.join(", "));
            }
        }
    }
}

impl ResourceStatus {
    fn new(key: &ObjectKey) -> Self {
        let joined = |first: &str, mark: char, second: &str| match first {
            "" => second.to_owned(),
            _ => format!("{first}{mark}{second}"),
        };
        Self {
            key: key.clone(),
            type_: joined(key.group(), '.', &key.kind.to_lowercase()),
            id: joined(&key.namespace, '/', &key.name),
            state: "Ready".into(),
            ..Self::default()
        }
    }
}
