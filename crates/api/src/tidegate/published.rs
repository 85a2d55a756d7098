//! The copies that the controller publishes for people who may not read the originals. No gate is
//! ever enforced by them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::history::{Heartbeat, ImageRun};
use crate::keptn::Objective;

/// The name of the one ClusterFacts.
pub const CLUSTER_FACTS_NAME: &str = "tidegate";
/// The name of the NamespaceFacts that speaks of no single app.
pub const NAMESPACE_FACTS_NAME: &str = "namespace";
/// The ClusterRole and its binding by which everyone reads ChangeWindows and the ClusterFacts.
pub const ORG_READER: &str = "tidegate-org-reader";
/// The ClusterRole that the controller binds in each policy namespace, to the same subjects.
pub const GATE_READER: &str = "tidegate-gate-reader";

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "ClusterFacts",
    plural = "clusterfacts",
    doc = "The install's settings and the results of the org's checks, for everyone to read. Only Tidegate's controller writes it.",
    printcolumn = r#"{"name":"Published","type":"date","jsonPath":".spec.publishedAt"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterFactsSpec {
    /// When this was written. It counts for 30 seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_at: Option<Timestamp>,
    /// When every NamespaceFacts was last known to be current. They count for 30 seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces_published_at: Option<Timestamp>,
    /// The install settings, by the names of their flags.
    pub settings: BTreeMap<String, String>,
    /// The policy namespaces that do not exist, and so have no gates.
    pub absent_policy_namespaces: Vec<String>,
    /// When a controller was watching this cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Heartbeat>,
    /// The environments whose history is in another cluster.
    pub links: Vec<LinkFacts>,
    /// The checks of each policy namespace, and of the shared one.
    pub checks: Vec<CheckFacts>,
    /// For each policy namespace, digests of the image repositories that its Bundles name.
    pub bundled: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct LinkFacts {
    /// The environment.
    pub environment: String,
    /// When a controller was watching that cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Heartbeat>,
    /// Why the link is stale, if it is.
    pub error: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct CheckFacts {
    /// Where the checks are.
    pub namespace: String,
    /// The results of its MetricChecks, by name. Only those of a policy namespace are given.
    pub metrics: BTreeMap<String, CheckResult>,
    /// The same for its HttpChecks. A value is JSON, and is empty if the check has no result.
    pub http_checks: BTreeMap<String, CheckResult>,
    /// The results of its KeptnMetrics, by name.
    pub keptn_metrics: BTreeMap<String, CheckResult>,
    /// Its KeptnEvaluationDefinitions that can be read, by name. Only those of a policy namespace are given.
    pub evaluations: BTreeMap<String, Vec<Objective>>,
    /// The names of those that cannot.
    pub invalid_evaluations: Vec<String>,
}

/// What a check gave, without its URL or query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct CheckResult {
    /// The number. Empty if there is none.
    pub value: String,
    /// Whether it met its threshold. For a KeptnMetric, whether there is a value.
    pub passed: bool,
    /// The comparison, or the kind of failure.
    pub reason: String,
    /// Whether the details of a failure were left out of the reason.
    pub abridged: bool,
    /// The last instant at which the result counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "NamespaceFacts",
    plural = "namespacefacts",
    namespaced,
    doc = "What gates read of a namespace's upstream environments, for its team to read. Only Tidegate's controller writes it.",
    printcolumn = r#"{"name":"App","type":"string","jsonPath":".spec.app"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct NamespaceFactsSpec {
    /// The app. Absent in the object that says what holds for an app with no object of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    /// The Namespace's annotation tidegate.io/upstream-namespaces, as it was read.
    pub upstream_namespaces: Vec<String>,
    /// The environments that the namespace's gates read.
    pub environments: Vec<UpstreamFacts>,
    /// For each namespace in tidegate.io/trusted-pipelines, digests of the image repositories that its Bundles name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bundled: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct UpstreamFacts {
    /// The environment.
    pub name: String,
    /// Whether any Namespace is in it, or anything has run there.
    pub known: bool,
    /// Whether one of upstreamNamespaces is in it.
    pub has_listed_namespace: bool,
    /// Whether several namespaces there run the app, so that none counts.
    pub ambiguous: bool,
    /// The app's workloads that count.
    pub workloads: Vec<UpstreamWorkload>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct UpstreamWorkload {
    /// What it runs now. Given only from one of upstreamNamespaces, since any other may be another team's.
    pub images: Vec<String>,
    /// The latest run of each image, which is named by a digest of its reference.
    pub runs: Vec<ImageRun>,
    /// Its last releases, newest first.
    pub releases: Vec<UpstreamRelease>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct UpstreamRelease {
    /// When it was released.
    pub at: Timestamp,
    /// When it became healthy, unless it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succeeded_at: Option<Timestamp>,
    /// Whether it is failing, has failed, or once did.
    #[serde(default)]
    pub ever_failed: bool,
}
