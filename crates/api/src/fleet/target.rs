//! Which clusters a Bundle is for, and with which options.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, ClusterGroup};
use super::fields::selects;
use super::labels;
use super::options::Options;
use crate::defaults::is_default;
use crate::selector;
use crate::shape::{Invalid, Shape, Warnings};

// Picks clusters. Every field that is set must hold, and with none set it picks none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// A Cluster's name or display name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_name: String,
    /// Picks Clusters by label. An empty one picks all.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub cluster_selector: Option<LabelSelector>,
    /// A ClusterGroup's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_group: String,
    /// Picks ClusterGroups by label.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub cluster_group_selector: Option<LabelSelector>,
}

// A GitRepo's target, or a Bundle's restriction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NamedSelection {
    /// A name for people to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// A name for people to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(flatten)]
    pub selection: Selection,
    /// Leave out the clusters that match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub do_not_deploy: bool,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum CustomizationMode {
    #[default]
    FirstMatch,
    AllMatches,
}

/// A Cluster, with the groups that it is in.
pub struct Candidate<'a> {
    pub cluster: &'a Cluster,
    groups: Vec<&'a ClusterGroup>,
}

impl<'a> Candidate<'a> {
    /// Pairs `cluster` with those of `groups` that contain it.
    pub fn new(cluster: &'a Cluster, groups: &'a [Arc<ClusterGroup>]) -> Self {
        let groups = groups.iter().map(Arc::as_ref);
        let groups = groups.filter(|group| group.contains(cluster)).collect();
        Self { cluster, groups }
    }
}

impl Selection {
    pub fn matches(&self, candidate: &Candidate) -> bool {
        let cluster = candidate.cluster;
        let allows = |selector: &Option<LabelSelector>, labels: &BTreeMap<String, String>| {
            selector.is_none() || selects(selector.as_ref(), labels)
        };
        let names = [
            cluster.metadata.name.as_ref(),
            cluster.labels().get(labels::DISPLAY_NAME),
        ];
        let is_wanted = |group: &&ClusterGroup| {
            (self.cluster_group.is_empty()
                || group.metadata.name.as_ref() == Some(&self.cluster_group))
                && allows(&self.cluster_group_selector, group.labels())
        };
        let wants_group = !self.cluster_group.is_empty() || self.cluster_group_selector.is_some();
        !is_default(self)
            && (self.cluster_name.is_empty() || names.contains(&Some(&self.cluster_name)))
            && allows(&self.cluster_selector, cluster.labels())
            && (!wants_group || candidate.groups.iter().any(is_wanted))
    }

    /// `at` is the path of the entry, such as `spec.targets[0]`.
    pub fn check(&self, at: &str) -> Result<Warnings, Invalid> {
        selector::check(
            self.cluster_selector.as_ref(),
            &format!("{at}.clusterSelector"),
        )?;
        let groups = self.cluster_group_selector.as_ref();
        selector::check(groups, &format!("{at}.clusterGroupSelector"))?;
        Ok(Vec::from_iter(is_default(self).then(|| {
            format!("{at} matches no cluster; clusterSelector: {{}} matches all")
        })))
    }
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "BundleNamespaceMapping",
    namespaced,
    no_spec,
    doc = "Lets Bundles in this namespace target Clusters in others."
)]
#[serde(rename_all = "camelCase")]
pub struct Mapping {
    /// The Bundles. None when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub bundle_selector: Option<LabelSelector>,
    /// The namespaces whose Clusters they may target. None when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub namespace_selector: Option<LabelSelector>,
}

impl Shape for BundleNamespaceMapping {
    fn check(&self) -> Result<Warnings, Invalid> {
        let mut warnings = Warnings::new();
        for (field, given) in [
            ("bundleSelector", &self.spec.bundle_selector),
            ("namespaceSelector", &self.spec.namespace_selector),
        ] {
            selector::check(given.as_ref(), field)?;
            if given.is_none() {
                warnings.push(format!(
                    "without {field} this maps nothing; {{}} matches all"
                ));
            }
        }
        Ok(warnings)
    }
}
