//! Cluster and ClusterGroup: where Bundles go.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::{CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::fields::{check_name, conditions, selects};
use super::summary::{ResourceCounts, Summary};
use crate::defaults::is_default;
use crate::selector;
use crate::shape::{Invalid, Shape, Warnings};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "Cluster",
    namespaced,
    status = "ClusterStatus",
    doc = "A cluster that Bundles can target. Its label tidegate.io/environment names the environment whose gates it answers to.",
    printcolumn = r#"{"name":"Bundles-Ready","type":"string","jsonPath":".status.display.readyBundles"}"#,
    printcolumn = r#"{"name":"Last-Seen","type":"date","jsonPath":".status.agent.lastSeen"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// Stage changes, but let the cluster have none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The identity under which its agent registers.
    #[serde(rename = "clientID", default, skip_serializing_if = "is_default")]
    pub client_id: String,
    /// A Secret with a kubeconfig under the key value, through which the controller installs the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kube_config_secret: String,
    /// That Secret's namespace. The Cluster's when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kube_config_secret_namespace: String,
    /// The namespace in which the controller installs the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent_namespace: String,
    /// Raise it to have the agent installed again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redeploy_agent_generation: i64,
    /// What ${ } templates read as .ClusterValues.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::free_map"))]
    pub template_values: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The state, for tools.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    /// The namespace that holds the cluster's BundleDeployments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// What the agent says of itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: AgentStatus,
    /// The cluster's deployments by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Summary,
    /// Their objects by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_counts: ResourceCounts,
    /// The state, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: ClusterDisplay,
    /// How many GitRepos have all their deployments here ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_git_repos: i64,
    /// How many GitRepos deploy here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub desired_ready_git_repos: i64,
    /// How many HelmOps have their deployment here ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_helm_ops: i64,
    /// How many HelmOps deploy here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub desired_ready_helm_ops: i64,
    /// The deployments that the agent is to remove, by name. It takes each entry away when it is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removals: BTreeMap<String, RemovalOrder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RemovalOrder {
    /// When the deployment was created. The order does not hold for a later one of that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub created_at: Option<Timestamp>,
    /// Whether its objects stay.
    #[serde(default)]
    pub keep_resources: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    /// When the agent last reported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_seen: Option<Timestamp>,
    /// The namespace in which it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClusterDisplay {
    /// Ready deployments out of all, such as 2/3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_bundles: String,
    /// The worst state of any deployment, or WaitCheckIn before the agent's first report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
}

impl Cluster {
    /// The environment that its own label names. Without one, it is in that of its namespace.
    pub fn environment(&self) -> Option<&str> {
        let label = self
            .metadata
            .labels
            .as_ref()?
            .get(crate::keys::ENVIRONMENT)?;
        Some(label.as_str()).filter(|name| !name.is_empty())
    }

    /// The namespace of its BundleDeployments. It is computed, and not read from `status.namespace`,
    /// because the agent can write that.
    pub fn deployment_namespace(&self) -> String {
        let (namespace, name) = (self.namespace().unwrap_or_default(), self.name_any());
        let sum = hex::encode(Sha256::digest(format!(
            "{:.100}",
            format!("{namespace}::{name}")
        )));
        // A Cluster's name may hold dots, and a namespace's may not.
        shortened(&format!("cluster-{namespace}-{name}-{sum:.12}").replace('.', "-"))
    }

    pub fn has_checked_in(&self) -> bool {
        (self.status.as_ref()).is_some_and(|status| status.agent.last_seen.is_some())
    }
}

/// A name of at most 63 characters, cut as Fleet cuts it.
pub fn shortened(name: &str) -> String {
    if name.len() <= 63 {
        return name.to_owned();
    }
    let sum = hex::encode(Sha256::digest(name));
    match name.as_bytes()[56] {
        b'a'..=b'z' | b'0'..=b'9' => format!("{name:.57}-{sum:.5}"),
        _ => format!("{name:.56}-{sum:.6}"),
    }
}

impl Shape for Cluster {
    fn check(&self) -> Result<Warnings, Invalid> {
        check_name(self.metadata.name.as_deref())?;
        Ok(Warnings::new())
    }
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "ClusterGroup",
    namespaced,
    status = "ClusterGroupStatus",
    doc = "A name for some of the Clusters in this namespace.",
    printcolumn = r#"{"name":"Clusters-Ready","type":"string","jsonPath":".status.display.readyClusters"}"#,
    printcolumn = r#"{"name":"Bundles-Ready","type":"string","jsonPath":".status.display.readyBundles"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
pub struct ClusterGroupSpec {
    /// Picks the Clusters by label. An empty one picks all, and an absent one none.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupStatus {
    /// The state, for tools.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    /// How many Clusters it has.
    #[serde(default)]
    pub cluster_count: i64,
    /// How many have a deployment that is not ready.
    #[serde(default)]
    pub non_ready_cluster_count: i64,
    /// The first ten of those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub non_ready_clusters: Vec<String>,
    /// The deployments of all its Clusters by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Summary,
    /// Their objects by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_counts: ResourceCounts,
    /// The state, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: ClusterGroupDisplay,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupDisplay {
    /// Ready Clusters out of all, such as 2/3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_clusters: String,
    /// Ready deployments out of all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_bundles: String,
    /// The worst state of any deployment. Absent when all are ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
}

impl ClusterGroup {
    pub fn contains(&self, cluster: &Cluster) -> bool {
        self.metadata.namespace == cluster.metadata.namespace
            && selects(self.spec.selector.as_ref(), cluster.labels())
    }
}

impl Shape for ClusterGroup {
    fn check(&self) -> Result<Warnings, Invalid> {
        selector::check(self.spec.selector.as_ref(), "spec.selector")?;
        Ok(Vec::from_iter(self.spec.selector.is_none().then(|| {
            "without spec.selector the group is empty; {} matches all".to_owned()
        })))
    }
}
