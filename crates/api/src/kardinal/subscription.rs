//! Subscription: makes a Bundle of each new image or commit.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::fields::NamespacedRef;
use crate::shape::{Invalid, Shape, Warnings, http_url, not_blank, require};
use crate::time::GoDuration;
use crate::{names, time};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);
const MAX_FILTER_BYTES: usize = 1 << 20;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "Subscription",
    namespaced,
    category = "tidegate",
    status = "SubscriptionStatus",
    doc = "Watches an image repository or a git branch, and creates a Bundle for each new version.",
    printcolumn = r#"{"name":"Pipeline","type":"string","jsonPath":".spec.pipeline"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Last Bundle","type":"string","jsonPath":".status.lastBundleCreated"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionSpec {
    /// The Pipeline in this namespace that gets the Bundles.
    pub pipeline: String,
    /// What is watched.
    #[serde(rename = "type")]
    pub type_: SubscriptionType,
    /// The source of image Bundles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<ImageSource>,
    /// The source of config Bundles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// A Secret in this namespace with token, or username and password, or .dockerconfigjson.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NamespacedRef>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SubscriptionType {
    #[default]
    Image,
    Git,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImageSource {
    /// The image's name without a tag. Start it with http:// for a registry without TLS.
    pub registry: String,
    /// A regular expression that tags must match. Without it, only releases such as 1.4.2 count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tag_filter: String,
    /// How often to look. 5m when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    /// The repository.
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    /// The branch. The repository's default when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    /// Only commits that change a matching path count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path_glob: String,
    /// How often to look. 5m when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionStatus {
    /// The tag of the newest image.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_seen_tag: String,
    /// Its digest, or the newest commit.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_seen_digest: String,
    /// The Bundle that carries it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_bundle_created: String,
    /// The generation that last found a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

impl ImageSource {
    pub fn filter(&self) -> Result<Option<Regex>, Invalid> {
        let pattern = Some(&self.tag_filter).filter(|filter| !filter.is_empty());
        let compiled = pattern.map(|filter| {
            RegexBuilder::new(filter)
                .size_limit(MAX_FILTER_BYTES)
                .build()
        });
        compiled
            .transpose()
            .map_err(|error| Invalid::new("spec.image.tagFilter", error))
    }
}

impl SubscriptionSpec {
    pub fn interval(&self) -> Result<Duration, Invalid> {
        let (given, field) = match (&self.image, &self.git) {
            (Some(image), _) => (image.interval.as_ref(), "spec.image.interval"),
            (None, git) => (
                git.as_ref().and_then(|git| git.interval.as_ref()),
                "spec.git.interval",
            ),
        };
        time::interval(given, DEFAULT_INTERVAL, field)
    }
}

impl Shape for Subscription {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        let reason = format!("{:?} cannot name a Pipeline", spec.pipeline);
        require(
            names::is_dns_subdomain(&spec.pipeline),
            "spec.pipeline",
            reason,
        )?;
        match (spec.type_, &spec.image, &spec.git) {
            (SubscriptionType::Image, Some(image), None) => {
                not_blank(&image.registry, "spec.image.registry")?;
                image.filter()?;
            }
            (SubscriptionType::Git, None, Some(git)) => {
                http_url(&git.repo_url, "spec.git.repoURL")?
            }
            _ => {
                return Err(Invalid::new(
                    "spec",
                    "must have the one of image and git that spec.type names",
                ));
            }
        }
        spec.interval()?;
        if let Some(secret) = &spec.secret_ref {
            secret.check_secret(self.metadata.namespace.as_deref(), "spec.secretRef")?;
        }
        Ok(Warnings::new())
    }
}
