//! One environment of a Pipeline: how it is updated and how its health is judged.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::fields::{Layout, NamespacedRef};
use crate::names;
use crate::shape::{Invalid, at_least, ignored, not_blank, require};
use crate::time::GoDuration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    /// The name that gates apply to.
    pub name: String,
    /// Its folder in the repository. environments/NAME when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Whether a promotion is pushed or waits in a pull request. auto when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Environments that must be verified first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// Environments of one wave go together, after the whole wave before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<i32>,
    /// Only a controller started with this shard handles it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub shard: String,
    /// Each region gets a step of its own, and replaces {region} in paths and names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<String>,
    /// Replaces git.layout for this environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// How a new version is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
    /// What shows that the new version works.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// Hands the rollout to a progressive delivery tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    /// How long it must stay healthy to be verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bake: Option<Bake>,
    /// What follows when it turns unhealthy. none when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_health_failure: Option<OnHealthFailure>,
    /// Rolls back after repeated failed probes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_rollback: Option<AutoRollback>,
    /// How long a pull request may stay unmerged. No limit when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_for_merge_timeout: Option<GoDuration>,
    /// How long writing the version may take, retries included. No limit when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_timeout_seconds: Option<i32>,
    /// Not supported, and refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<CustomStep>,
    /// Not supported, and refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promotion_template: Option<NamespacedRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    Auto,
    PrReview,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Update {
    /// What is edited. kustomize when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<UpdateStrategy>,
    /// Settings of the helm strategy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmUpdate>,
    /// Settings of the argocd strategy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argocd: Option<ArgoCdUpdate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum UpdateStrategy {
    Kustomize,
    Helm,
    Argocd,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HelmUpdate {
    /// The value that takes the tag. .image.tag when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub image_path_template: String,
    /// The file to edit, relative to path. values.yaml when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub values_file: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ArgoCdUpdate {
    /// The Application whose Helm values are edited.
    pub application: String,
    /// The Application's namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The value that takes the tag. image.tag when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub image_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// The kind of object that reports health.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<HealthType>,
    /// How long to wait for health. 10m when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
    /// A Secret in this namespace with the kubeconfig of the cluster that holds the object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// Labels that pick the workloads to probe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub label_selector: BTreeMap<String, String>,
    /// The object to probe, in place of the default for the type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<HealthResource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum HealthType {
    Resource,
    Argocd,
    Flux,
    ArgoRollouts,
    Flagger,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HealthResource {
    /// Its kind.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// The tool whose verdict replaces health.type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegate: Option<Delegate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Delegate {
    None,
    ArgoRollouts,
    Flagger,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Bake {
    /// Minutes of unbroken health.
    pub minutes: i32,
    /// Whether a failed probe starts the bake again or ends it. reset-on-alarm when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<BakePolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum BakePolicy {
    ResetOnAlarm,
    FailOnAlarm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum OnHealthFailure {
    None,
    Abort,
    Rollback,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct AutoRollback {
    /// How many probes in a row must fail. 3 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CustomStep {
    /// The action's name.
    pub uses: String,
    /// The service that carries it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<StepWebhook>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StepWebhook {
    /// The address to call.
    pub url: String,
    /// How long to wait for it. 300 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i32>,
    /// A Secret in this namespace with its credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NamespacedRef>,
}

impl Environment {
    /// Fields in an error are relative to the environment.
    pub(super) fn check(&self) -> Result<(), Invalid> {
        check_name(&self.name, "name")?;
        check_path(&self.path, "path")?;
        let mut regions = HashSet::new();
        for (index, region) in self.regions.iter().enumerate() {
            let field = format!("regions[{index}]");
            check_name(region, &field)?;
            require(
                regions.insert(region),
                &field,
                format_args!("{region:?} is listed twice"),
            )?;
        }
        if !self.shard.is_empty() {
            check_name(&self.shard, "shard")?;
        }
        if let Some(update) = &self.update {
            update.check(&self.path)?;
        }
        self.check_limits()?;
        let unsupported = "custom steps are not supported; use update.strategy, gates and bake";
        require(self.steps.is_empty(), "steps", unsupported)?;
        require(
            self.promotion_template.is_none(),
            "promotionTemplate",
            unsupported,
        )?;
        let strategy = self.update.as_ref().and_then(|update| update.strategy);
        require(
            strategy != Some(UpdateStrategy::Argocd) || self.approval != Some(Approval::PrReview),
            "approval",
            "the argocd strategy writes no commit, so there is nothing to review",
        )
    }

    /// The fields that are set, but that another setting leaves without effect.
    pub(super) fn ignored_fields(&self, at: &str) -> Vec<Invalid> {
        let update = self.update.clone().unwrap_or_default();
        let health = self.health.clone().unwrap_or_default();
        let resource = health.resource.unwrap_or_default();
        let is_argocd = update.strategy == Some(UpdateStrategy::Argocd);
        ignored(
            at,
            &[
                (
                    update.helm.is_some() && update.strategy != Some(UpdateStrategy::Helm),
                    "update.helm",
                    " unless update.strategy is helm",
                ),
                (
                    update.argocd.is_some() && !is_argocd,
                    "update.argocd",
                    " unless update.strategy is argocd",
                ),
                (
                    self.layout == Some(Layout::Branch) && is_argocd,
                    "layout",
                    " when update.strategy is argocd",
                ),
                (
                    self.wait_for_merge_timeout.is_some()
                        && self.approval != Some(Approval::PrReview),
                    "waitForMergeTimeout",
                    " unless approval is pr-review",
                ),
                (
                    !health.label_selector.is_empty() && !resource.name.is_empty(),
                    "health.labelSelector",
                    " beside health.resource.name",
                ),
                (
                    !resource.kind.is_empty() && resource.kind != self.probed("", "").kind,
                    "health.resource.kind",
                    " unless health.type is resource",
                ),
            ],
        )
    }

    /// The environment as one region's step sees it.
    #[must_use]
    pub fn in_region(&self, region: &str) -> Self {
        let mut copy = self.clone();
        let mut texts = vec![&mut copy.path];
        if let Some(Update { helm, argocd, .. }) = &mut copy.update {
            texts.extend(helm.as_mut().map(|helm| &mut helm.values_file));
            texts.extend(argocd.as_mut().map(|argocd| &mut argocd.application));
        }
        if let Some(Health {
            cluster,
            label_selector,
            resource,
            ..
        }) = &mut copy.health
        {
            texts.push(cluster);
            texts.extend(label_selector.values_mut());
            texts.extend(
                resource
                    .iter_mut()
                    .flat_map(|resource| [&mut resource.name, &mut resource.namespace]),
            );
        }
        for text in texts {
            *text = text.replace("{region}", region);
        }
        copy
    }

    fn check_limits(&self) -> Result<(), Invalid> {
        let failures = self
            .auto_rollback
            .as_ref()
            .and_then(|rollback| rollback.failure_threshold);
        at_least(1, self.wave, "wave")?;
        at_least(
            1,
            self.bake.as_ref().map(|bake| bake.minutes),
            "bake.minutes",
        )?;
        at_least(1, failures, "autoRollback.failureThreshold")?;
        at_least(1, self.step_timeout_seconds, "stepTimeoutSeconds")?;
        if let Some(timeout) = self
            .health
            .as_ref()
            .and_then(|health| health.timeout.as_ref())
        {
            timeout.parse("health.timeout")?;
        }
        if let Some(timeout) = &self.wait_for_merge_timeout {
            timeout.parse("waitForMergeTimeout")?;
        }
        Ok(())
    }
}

impl Update {
    fn check(&self, folder: &str) -> Result<(), Invalid> {
        if let Some(HelmUpdate { values_file, .. }) = &self.helm {
            const FIELD: &str = "update.helm.valuesFile";
            let folder = if folder.is_empty() {
                "environments/NAME"
            } else {
                folder
            };
            require(
                !values_file.starts_with('/'),
                FIELD,
                "must be a relative path",
            )?;
            check_path(&format!("{folder}/{values_file}"), FIELD)?;
        }
        if self.strategy == Some(UpdateStrategy::Argocd) {
            let application = self
                .argocd
                .as_ref()
                .map_or("", |argocd| &argocd.application);
            not_blank(application, "update.argocd.application")?;
        }
        Ok(())
    }
}

fn check_name(name: &str, field: &str) -> Result<(), Invalid> {
    let reason = format!("{name:?} must be 1 to 63 letters and digits, with - _ or . between them");
    require(names::is_label_value(name), field, reason)
}

/// Checks that a path stays inside the checkout. Whoever opens it must check for symbolic links.
fn check_path(path: &str, field: &str) -> Result<(), Invalid> {
    let depth = path
        .split(['/', '\\'])
        .try_fold(0_usize, |depth, segment| match segment {
            "" | "." => Some(depth),
            ".." => depth.checked_sub(1),
            _ if segment.eq_ignore_ascii_case(".git") => None,
            _ => Some(depth + 1),
        });
    let inside =
        depth.is_some() && !path.starts_with(['/', '\\']) && !path.contains(char::is_control);
    require(inside, field, format_args!("{path:?} leaves the checkout"))
}
