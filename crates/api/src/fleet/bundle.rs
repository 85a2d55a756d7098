//! Bundle: files, the clusters that get them, and the pace at which they do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::content::{BundleResource, ENCODINGS};
use super::fields::{check_name, conditions};
use super::options::Options;
use super::summary::{State, Summary};
use super::target::{Candidate, CustomizationMode, NamedSelection, Selection, Target};
use crate::defaults::is_default;
use crate::object_key::ObjectKey;
use crate::selector;
use crate::shape::{Invalid, Shape, Warnings, ignored, require};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "Bundle",
    namespaced,
    status = "BundleStatus",
    doc = "Files to deploy, the clusters that get them, and the pace at which they do.",
    printcolumn = r#"{"name":"Clusters-Ready","type":"string","jsonPath":".status.display.readyClusters"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct BundleSpec {
    #[serde(flatten)]
    pub options: Options,
    /// Stage changes, but let no cluster have them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Vec<BundleResource>,
    /// The clusters, each with changes to the options. The first that matches counts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub targets: Vec<Target>,
    /// The only clusters allowed. As many targets at the end of the list then select clusters, and the others only customize.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_restrictions: Vec<NamedSelection>,
    /// Whether a cluster gets the first customization that matches it, or all of them in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_customization_mode: CustomizationMode,
    /// The order and pace of an update.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout_strategy: RolloutStrategy,
    /// Bundles that must be on a cluster before this one is applied there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on: Vec<Dependency>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RolloutStrategy {
    /// How many clusters may be unavailable at once, as a number or a percentage. 100% when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub max_unavailable: Option<IntOrString>,
    /// How many partitions may be unavailable without stopping the later ones. 0 when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub max_unavailable_partitions: Option<IntOrString>,
    /// The size of a partition, when none are listed. 25% when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub auto_partition_size: Option<IntOrString>,
    /// Fewer clusters than this form one partition, when none are listed. 200 when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_partition_threshold: Option<i64>,
    /// How many BundleDeployments are created in one pass. 50 when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_new: Option<i64>,
    /// Sets of clusters, updated in this order. A cluster that is in none gets nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    /// A name for people to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(flatten)]
    pub selection: Selection,
    /// How many of its clusters may be unavailable at once. The strategy's when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// A Bundle in the same namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Picks Bundles by label.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub selector: Option<LabelSelector>,
    /// The states that will do. Ready when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accepted_states: Vec<State>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleStatus {
    /// The generation that this describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    /// The targeted clusters by state, measured against the Bundle as it is now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Summary,
    /// The state, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: BundleDisplay,
    /// How many clusters are applying their deployment, or are not ready with it.
    #[serde(default)]
    pub unavailable: i64,
    /// How many may be.
    #[serde(default)]
    pub max_unavailable: i64,
    /// How many partitions have more unavailable clusters than they may.
    #[serde(default)]
    pub unavailable_partitions: i64,
    /// How many may have.
    #[serde(default)]
    pub max_unavailable_partitions: i64,
    /// How many BundleDeployments are created in one pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_new: i64,
    /// The partitions, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Vec<PartitionStatus>,
    /// The updates that gates hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: Vec<Held>,
    /// The objects that one up-to-date cluster got. Others may differ.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_key: Vec<ObjectKey>,
    /// The SHA-256 of the files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources_sha256_sum: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleDisplay {
    /// Ready clusters out of targeted ones, such as 2/3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_clusters: String,
    /// The worst state of any cluster. Absent when all are ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PartitionStatus {
    /// The partition's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// How many clusters it has.
    #[serde(default)]
    pub count: i64,
    /// How many may be unavailable.
    #[serde(default)]
    pub max_unavailable: i64,
    /// How many are not yet ready with the Bundle as it is now.
    #[serde(default)]
    pub unavailable: i64,
    /// Its clusters by state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Summary,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Held {
    /// The environment whose gates are closed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: String,
    /// Which gates, and when they open if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// How many clusters wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: i64,
    /// The first ten of them, as namespace/name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<String>,
}

/// The number in a value such as `25%`.
pub fn percentage(text: &str) -> Option<u32> {
    text.strip_suffix('%')?.parse().ok()
}

impl BundleSpec {
    /// The options that a cluster gets, before templating, or `None` if the Bundle is not for it.
    ///
    /// With restrictions, as many targets at the end of the list select clusters. Those before
    /// them are customizations, which only change what a selected cluster gets.
    pub fn options_for(&self, candidate: &Candidate) -> Option<Options> {
        let restrictions = &self.target_restrictions;
        let (customizations, ordinary) = self.targets.split_at(match restrictions.len() {
            0 => 0,
            count => self.targets.len().saturating_sub(count),
        });
        let is_allowed = restrictions.is_empty()
            || (restrictions.iter()).any(|restriction| restriction.selection.matches(candidate));
        let matches = |target: &&Target| target.selection.matches(candidate);
        let selected = ordinary.iter().find(matches).filter(|_| is_allowed)?;
        let most = match self.target_customization_mode {
            CustomizationMode::FirstMatch => 1,
            CustomizationMode::AllMatches => usize::MAX,
        };
        let mut options = self.options.clone();
        for target in
            std::iter::once(selected).chain(customizations.iter().filter(matches).take(most))
        {
            if target.do_not_deploy {
                return None;
            }
            options.merge(&target.options);
        }
        Some(options)
    }

    /// Checks the spec. Fields in an error are named as they are under `spec`.
    pub fn check(&self) -> Result<Warnings, Invalid> {
        let mut warnings = self.rollout_strategy.check()?;
        self.options.check("spec")?;
        for (index, file) in self.resources.iter().enumerate() {
            require(
                ENCODINGS.contains(&file.encoding.as_str()),
                &format!("spec.resources[{index}].encoding"),
                "must be base64, gz or base64+gz, or absent",
            )?;
        }
        for (index, target) in self.targets.iter().enumerate() {
            let (at, options) = (format!("spec.targets[{index}]"), &target.options);
            warnings.extend(target.selection.check(&at)?);
            options.check(&at)?;
        }
        for (index, restriction) in self.target_restrictions.iter().enumerate() {
            let at = format!("spec.targetRestrictions[{index}]");
            warnings.extend(restriction.selection.check(&at)?);
        }
        for (index, dependency) in self.depends_on.iter().enumerate() {
            let at = format!("spec.dependsOn[{index}]");
            let is_set = !dependency.name.is_empty() || dependency.selector.is_some();
            require(is_set, &at, "needs name or selector")?;
            selector::check(dependency.selector.as_ref(), &format!("{at}.selector"))?;
        }
        Ok(warnings)
    }

    /// See [`Shape::ignored_fields`].
    pub fn ignored_fields(&self) -> Vec<Invalid> {
        const WHY: &str = " on a target; set it for the whole Bundle";
        let mut fields = self.options.ignored_fields("spec");
        for (index, target) in self.targets.iter().enumerate() {
            let (at, options) = (format!("spec.targets[{index}]"), &target.options);
            let has_selector = options.allowed_target_namespace_selector.is_some();
            let skips_update = options.helm.disable_dependency_update
                && !self.options.helm.disable_dependency_update;
            let table = [
                (!is_default(&options.ignore), "ignore", WHY),
                (options.delete_namespace, "deleteNamespace", WHY),
                (options.delete_crd_resources, "deleteCRDResources", WHY),
                (has_selector, "allowedTargetNamespaceSelector", WHY),
                (skips_update, "helm.disableDependencyUpdate", WHY),
            ];
            fields.extend(ignored(&at, &table));
            fields.extend(options.ignored_fields(&at));
        }
        fields
    }
}

impl RolloutStrategy {
    fn check(&self) -> Result<Warnings, Invalid> {
        const AT: &str = "spec.rolloutStrategy";
        let amount = |given: &Option<IntOrString>, field: &str| {
            let holds = match given {
                Some(IntOrString::String(text)) => percentage(text).is_some(),
                _ => true,
            };
            require(
                holds,
                field,
                "must be a number, or a percentage such as 25%",
            )
        };
        amount(
            &self.auto_partition_size,
            &format!("{AT}.autoPartitionSize"),
        )?;
        let field = format!("{AT}.maxUnavailablePartitions");
        amount(&self.max_unavailable_partitions, &field)?;
        let creates = self.max_new.is_none_or(|max| max >= 1);
        require(creates, &format!("{AT}.maxNew"), "must be at least 1")?;

        let mut warnings = Warnings::new();
        let mut caps = vec![(AT.to_owned(), &self.max_unavailable)];
        for (index, partition) in self.partitions.iter().enumerate() {
            let at = format!("{AT}.partitions[{index}]");
            warnings.extend(partition.selection.check(&at)?);
            caps.push((at, &partition.max_unavailable));
        }
        for (at, cap) in caps {
            let field = format!("{at}.maxUnavailable");
            amount(cap, &field)?;
            if matches!(cap, Some(IntOrString::Int(..=0))) {
                warnings.push(format!(
                    "{field} is 0, so no healthy cluster is ever updated"
                ));
            }
        }
        Ok(warnings)
    }
}

impl Shape for Bundle {
    fn check(&self) -> Result<Warnings, Invalid> {
        check_name(self.metadata.name.as_deref())?;
        self.spec.check()
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        self.spec.ignored_fields()
    }
}
