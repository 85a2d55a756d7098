//! BundleDeployment: one Bundle on one cluster. The controller writes the spec, and the cluster's
//! agent the status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::bundle::Dependency;
use super::fields::{conditions, selects};
use super::labels;
use super::options::Options;
use super::preview::{Preview, PreviewRequest};
use super::summary::{ResourceCounts, State};
use crate::defaults::is_default;
use crate::object_key::ObjectKey;

/// An agent's message is repeated in several statuses, which must stay small.
const MAX_MESSAGE_BYTES: usize = 1024;

pub const AWAITING_PREVIEW: &str = "waiting for the agent to show the gates what it would change";

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "BundleDeployment",
    namespaced,
    status = "BundleDeploymentStatus",
    doc = "One Bundle on one cluster. The controller writes the spec, and the cluster's agent the status.",
    printcolumn = r#"{"name":"Deployed","type":"string","jsonPath":".status.display.deployed"}"#,
    printcolumn = r#"{"name":"Monitored","type":"string","jsonPath":".status.display.monitored"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct BundleDeploymentSpec {
    /// What the agent is to apply: a Content's name and a hash of the options. Absent until the first deployment is let through.
    #[serde(rename = "deploymentID", default, skip_serializing_if = "is_default")]
    pub deployment_id: String,
    /// The options that go with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Options,
    /// What comes next, once the rollout and the gates allow it.
    #[serde(
        rename = "stagedDeploymentID",
        default,
        skip_serializing_if = "is_default"
    )]
    pub staged_deployment_id: String,
    /// The options that go with that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub staged_options: Options,
    /// Whether the Bundle or the Cluster is paused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// Bundles that must be on the cluster first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on: Vec<Dependency>,
    /// The last three deployments that were ready when they were replaced, newest first. A return to one is a rollback.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback_targets: Vec<RollbackTarget>,
    /// Asks the agent to show in status.preview what the staged deployment, or a removal, would change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<PreviewRequest>,
    /// If set, the agent applies deploymentID only if its objects have this digest, and otherwise shows them in status.preview.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved_digest: String,
    /// What the cluster ran when deploymentID was released. Its options are left out if rollbackTargets has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: Option<RollbackTarget>,
    /// Set if deploymentID was a rollback target: the revision that it had there, which may be empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restored_revision: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RollbackTarget {
    /// The deployment.
    #[serde(rename = "deploymentID", default, skip_serializing_if = "is_default")]
    pub deployment_id: String,
    /// The options that went with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Options,
    /// If only the agent can render them, the digests of its objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleDeploymentStatus {
    /// Deployed, Installed, Monitored and Ready.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    /// What the agent last applied in full.
    #[serde(
        rename = "appliedDeploymentID",
        default,
        skip_serializing_if = "is_default"
    )]
    pub applied_deployment_id: String,
    /// The release, as namespace/name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: String,
    /// Whether every object is healthy.
    #[serde(default)]
    pub ready: bool,
    /// Whether every object is as it was applied.
    #[serde(default)]
    pub non_modified: bool,
    /// Up to ten objects that are not healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub non_ready_status: Vec<NonReadyStatus>,
    /// Up to ten objects that are missing, extra or changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub modified_status: Vec<ModifiedStatus>,
    /// Whether either list was cut short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incomplete_state: bool,
    /// The state, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: DeploymentDisplay,
    /// The forceSyncGeneration that was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sync_generation: Option<i64>,
    /// The objects that were applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Vec<ObjectKey>,
    /// Those objects by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_counts: ResourceCounts,
    /// If only the agent can render them, the digests of the objects that were applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied_revision: String,
    /// Whether objects have left the Bundle, and wait for the manager's word that no other Bundle is about to take them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_prune: bool,
    /// What the agent would change, while gates need to see that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<Preview>,
    /// Asks whether the gates are still open for a release that the agent is about to apply: its ID, and a random word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: String,
    /// The deployment that the applied one reverted in part, and that is therefore no rollback target.
    #[serde(
        rename = "revertedDeploymentID",
        default,
        skip_serializing_if = "is_default"
    )]
    pub reverted_deployment_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DeploymentDisplay {
    /// True, or why the objects could not be applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployed: String,
    /// True, or why they could not be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub monitored: String,
    /// The deployment's state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NonReadyStatus {
    #[serde(flatten)]
    pub key: ObjectKey,
    /// The object's UID.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: String,
    /// What is wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: HealthSummary,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HealthSummary {
    /// A word for the object's health.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
    /// Whether it has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: bool,
    /// Whether it is still on its way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transitioning: bool,
    /// The details.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ModifiedStatus {
    #[serde(flatten)]
    pub key: ObjectKey,
    /// The object is gone from the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: bool,
    /// The object is no longer in the Bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete: bool,
    /// A JSON merge patch that would undo the change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub patch: String,
}

impl ModifiedStatus {
    pub fn state(&self) -> &'static str {
        match (self.missing, self.delete) {
            (true, _) => "Missing",
            (_, true) => "Orphaned",
            _ => "Modified",
        }
    }
}

impl BundleDeploymentStatus {
    /// Sets `resourceCounts` from the three lists. Call it before they are cut short.
    pub fn count_resources(&mut self) {
        let count = |state| {
            self.modified_status
                .iter()
                .filter(|modified| modified.state() == state)
                .count() as i64
        };
        let is_modified = |key: &ObjectKey| {
            self.modified_status
                .iter()
                .any(|modified| modified.key == *key)
        };
        let unhealthy =
            (self.non_ready_status.iter()).filter(|resource| !is_modified(&resource.key));
        let (modified, missing) = (count("Modified"), count("Missing"));
        let (desired_ready, not_ready) = (self.resources.len() as i64, unhealthy.count() as i64);
        self.resource_counts = ResourceCounts {
            desired_ready,
            ready: (desired_ready - modified - missing - not_ready).max(0),
            modified,
            missing,
            not_ready,
            orphaned: count("Orphaned"),
            ..ResourceCounts::default()
        };
    }

    fn failure(&self) -> Option<&Condition> {
        (self.conditions.iter())
            .find(|condition| condition.type_ == "Deployed" && condition.status == "False")
    }
}

impl BundleDeployment {
    /// The namespace and name of its Bundle.
    pub fn bundle(&self) -> (&str, &str) {
        (
            self.label(labels::BUNDLE_NAMESPACE),
            self.label(labels::BUNDLE_NAME),
        )
    }

    /// The namespace and name of its Cluster.
    pub fn cluster(&self) -> (&str, &str) {
        (
            self.label(labels::CLUSTER_NAMESPACE),
            self.label(labels::CLUSTER),
        )
    }

    fn label(&self, key: &str) -> &str {
        self.labels().get(key).map_or("", String::as_str)
    }

    /// The environment whose gates hold the staged update.
    pub fn held_in(&self) -> Option<&str> {
        self.annotations().get(labels::HELD_IN).map(String::as_str)
    }

    /// The agent's preview of the change from the present deployment to `deployment_id`, which is
    /// empty for a removal.
    pub fn preview_of(&self, deployment_id: &str) -> Option<&Preview> {
        let preview = self.status.as_ref()?.preview.as_ref()?;
        (preview.deployment_id == deployment_id && preview.base_id == self.spec.deployment_id)
            .then_some(preview)
    }

    /// Whether the agent has applied what it was given, and found it healthy.
    pub fn is_available(&self) -> bool {
        (self.status.as_ref()).is_some_and(|status| {
            status.ready && status.applied_deployment_id == self.spec.deployment_id
        })
    }

    pub fn state(&self) -> State {
        self.state_against(&self.spec.deployment_id)
    }

    /// The state, if `wanted` were the deployment ID.
    pub fn state_against(&self, wanted: &str) -> State {
        match &self.status {
            _ if self.spec.deployment_id.is_empty() => State::Pending,
            None => State::WaitApplied,
            Some(status) if status.applied_deployment_id != wanted => match status.failure() {
                Some(_) => State::ErrApplied,
                None => State::WaitApplied,
            },
            Some(status) if !status.ready => State::NotReady,
            Some(_) if self.spec.staged_deployment_id != wanted => State::OutOfSync,
            Some(status) if !status.non_modified => State::Modified,
            Some(_) => State::Ready,
        }
    }

    /// Why the deployment is not ready. Empty if that is not known.
    pub fn message(&self) -> String {
        let reported = self.status.as_ref().and_then(|status| {
            let mut failed = (status.failure().into_iter().chain(&status.conditions))
                .filter(|condition| condition.status == "False" && !condition.message.is_empty());
            (failed.next().map(|condition| condition.message.clone()))
                .or_else(|| {
                    let first = status.non_ready_status.first()?;
                    Some(format!(
                        "{}: {}",
                        first.key,
                        first.summary.message.join(", ")
                    ))
                })
                .or_else(|| {
                    let first = status.modified_status.first()?;
                    Some(format!("{} is {}", first.key, first.state().to_lowercase()))
                })
        });
        let waits = self.spec.staged_deployment_id != self.spec.deployment_id;
        let mut message = match (reported, self.held_in()) {
            (Some(reported), _) => reported,
            (None, Some(environment)) => format!("held by a gate in {environment}"),
            (None, None) if waits && self.spec.paused => "paused".to_owned(),
            (None, None) if self.spec.preview.is_some() && !self.has_preview() => {
                AWAITING_PREVIEW.to_owned()
            }
            (None, None) => String::new(),
        };
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message
    }

    fn has_preview(&self) -> bool {
        (self.status.as_ref()).is_some_and(|status| status.preview.is_some())
    }

    /// The agent's counts, or all objects as waiting while it has something else to apply.
    pub fn resource_counts(&self) -> ResourceCounts {
        match &self.status {
            None => ResourceCounts::default(),
            Some(status) if status.applied_deployment_id == self.spec.deployment_id => {
                status.resource_counts.clone()
            }
            Some(status) => ResourceCounts {
                desired_ready: status.resource_counts.desired_ready,
                wait_applied: status.resource_counts.desired_ready,
                ..ResourceCounts::default()
            },
        }
    }

    /// Why this must wait, given all the deployments of its cluster.
    pub fn unmet_dependency(&self, all: &[&Self]) -> Option<String> {
        if let Some(cycle) = self.dependency_cycle(all) {
            return Some(format!("dependsOn forms a cycle: {}", cycle.join(" -> ")));
        }
        let mut dependencies = self.spec.depends_on.iter().enumerate();
        dependencies.find_map(|(index, dependency)| {
            let mut meant = all
                .iter()
                .filter(|other| self.means(dependency, other))
                .peekable();
            if meant.peek().is_none() {
                return Some(match dependency.name.as_str() {
                    "" => format!("dependsOn[{index}] selects no Bundle on this cluster"),
                    name if name == self.bundle().1 => {
                        format!("dependsOn forms a cycle: {name} -> {name}")
                    }
                    name => format!("waiting for Bundle {name}, which is not on this cluster"),
                });
            }
            let late = meant.find(|other| !other.satisfies(dependency))?;
            Some(format!(
                "waiting for Bundle {}, which is {}",
                late.bundle().1,
                late.state()
            ))
        })
    }

    /// The shortest chain of Bundles that wait for each other, from this one back to it.
    fn dependency_cycle<'a>(&'a self, all: &[&'a Self]) -> Option<Vec<&'a str>> {
        let mut seen = std::collections::HashSet::new();
        let mut chains = std::collections::VecDeque::from([(self, vec![self.bundle().1])]);
        while let Some((last, chain)) = chains.pop_front() {
            for &other in all {
                let is_awaited = (last.spec.depends_on.iter()).any(|dependency| {
                    last.means(dependency, other) && !other.satisfies(dependency)
                });
                if is_awaited && seen.insert(other.bundle()) {
                    let mut longer = chain.clone();
                    longer.push(other.bundle().1);
                    if other.bundle() == self.bundle() {
                        return Some(longer);
                    }
                    chains.push_back((other, longer));
                }
            }
        }
        None
    }

    /// Whether one of this deployment's dependencies refers to `other`.
    fn means(&self, dependency: &Dependency, other: &Self) -> bool {
        let Dependency { name, selector, .. } = dependency;
        other.bundle() != self.bundle()
            && (name.is_empty() || other.bundle() == (self.bundle().0, name.as_str()))
            && (selector.is_none() || selects(selector.as_ref(), other.labels()))
    }

    fn satisfies(&self, dependency: &Dependency) -> bool {
        match dependency.accepted_states.as_slice() {
            [] => self.state() == State::Ready,
            states => states.contains(&self.state()),
        }
    }
}
