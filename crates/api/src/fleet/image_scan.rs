//! ImageScan: the newest tag of an image, kept up to date in a GitRepo's files.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::fields::conditions;
use crate::defaults::is_default;
use crate::shape::{Invalid, Shape, Warnings, not_blank, require};
use crate::time::GoDuration;
use crate::versions::Range;
use crate::{names, time};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15 * 60);

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "ImageScan",
    namespaced,
    status = "ImageScanStatus",
    doc = "Finds the newest tag of an image, and commits it to the marked lines of a GitRepo.",
    printcolumn = r#"{"name":"Repository","type":"string","jsonPath":".spec.image"}"#,
    printcolumn = r#"{"name":"Latest","type":"string","jsonPath":".status.latestTag"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.status==\"False\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ImageScanSpec {
    /// The image. A tag on it is ignored. It starts with http:// for a registry without TLS.
    pub image: String,
    /// The name by which comments in the repository refer to this scan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag_name: String,
    /// The GitRepo in this namespace to commit to. When absent, the tag is only reported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gitrepo_name: String,
    /// The time between scans. 15m when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interval: Option<GoDuration>,
    /// A Secret in this namespace with the registry's login.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: Option<ScanSecret>,
    /// Neither scan nor commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// Which tag is the newest. The highest release when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: TagPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ScanSecret {
    /// The Secret's name.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TagPolicy {
    /// Take the highest semantic version in a range.
    #[serde(default, skip_serializing_if = "is_default")]
    pub semver: Option<SemverPolicy>,
    /// Take the first tag in an alphabetical order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alphabetical: Option<AlphabeticalPolicy>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SemverPolicy {
    /// A range such as ^1.2. Every release when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub range: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AlphabeticalPolicy {
    /// DESC takes the greatest tag, and ASC the least. DESC when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImageScanStatus {
    /// The generation that this describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// ImageScanned is about the registry, and ImageSynced about the repository.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    /// When the registry last gave a tag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_scan_time: Option<Timestamp>,
    /// The tag that the policy chose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_tag: String,
    /// The image with that tag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_image: String,
    /// That tag's digest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_digest: String,
}

impl ImageScanSpec {
    pub fn interval(&self) -> Result<Duration, Invalid> {
        let given = self
            .interval
            .as_ref()
            .filter(|interval| !matches!(&*interval.0, "0" | "0s"));
        time::interval(given, DEFAULT_INTERVAL, "spec.interval")
    }

    /// The image without its tag and digest.
    pub fn repository(&self) -> &str {
        let last = self.image.rfind('/').unwrap_or(0);
        let end = self.image[last..].find([':', '@']);
        end.map_or(&self.image, |end| &self.image[..last + end])
    }

    pub fn check(&self) -> Result<Warnings, Invalid> {
        not_blank(&self.image, "spec.image")?;
        self.interval()?;
        self.policy.newest(&[])?;
        if let Some(secret) = &self.secret_ref {
            require(
                names::is_dns_subdomain(&secret.name),
                "spec.secretRef.name",
                "is not a valid name",
            )?;
        }
        require(
            !self.tag_name.contains(':'),
            "spec.tagName",
            "must not hold a colon, which starts a marker's suffix",
        )?;
        if self.gitrepo_name.is_empty() {
            return Ok(Warnings::new());
        }
        require(
            names::is_dns_subdomain(&self.gitrepo_name),
            "spec.gitrepoName",
            "is not a valid name",
        )?;
        let unused = self
            .tag_name
            .is_empty()
            .then(|| "spec.tagName is absent, so nothing is committed".into());
        Ok(Warnings::from_iter(unused))
    }
}

impl TagPolicy {
    pub fn newest<'a>(&self, tags: &'a [String]) -> Result<Option<&'a str>, Invalid> {
        let tags = tags.iter().map(String::as_str);
        let Some(AlphabeticalPolicy { order }) = &self.alphabetical else {
            let text = self
                .semver
                .as_ref()
                .map_or("", |semver| semver.range.trim());
            let range = text.parse::<Range>();
            let range = range.map_err(|error| Invalid::new("spec.policy.semver.range", error))?;
            let is_default = matches!(text, "" | "*");
            let tags = tags.filter(|tag| !is_default || numbers(tag).count() == 3);
            let release = range.highest(tags.clone().filter(|tag| !is_date(tag)));
            return Ok(release.or_else(|| range.highest(tags)));
        };
        require(
            self.semver.is_none(),
            "spec.policy",
            "takes semver or alphabetical, not both",
        )?;
        match &*order.to_ascii_uppercase() {
            "" | "DESC" => Ok(tags.max()),
            "ASC" => Ok(tags.min()),
            _ => Err(Invalid::new(
                "spec.policy.alphabetical.order",
                "must be ASC or DESC",
            )),
        }
    }
}

/// The parts of a tag's version, before any suffix.
fn numbers(tag: &str) -> impl Iterator<Item = &str> {
    let version = tag.trim_start_matches('v').split(['-', '+']).next();
    version.unwrap_or_default().split('.')
}

/// Whether a tag starts with a year, a date or a build number, which would outrank every release.
fn is_date(tag: &str) -> bool {
    numbers(tag).next().is_some_and(|major| major.len() >= 4)
}

impl Shape for ImageScan {
    fn check(&self) -> Result<Warnings, Invalid> {
        self.spec.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_picks_a_tag() {
        let tags = ["1.9.0", "1.10.0", "2.0.0-rc.1", "latest"].map(String::from);
        for (policy, wanted) in [
            ("{}", "1.10.0"),
            ("semver: {range: ~1.9}", "1.9.0"),
            ("alphabetical: {}", "latest"),
            ("alphabetical: {order: ASC}", "1.10.0"),
            (
                "alphabetical: {order: up}",
                "spec.policy.alphabetical.order: must be",
            ),
            (
                "{semver: {}, alphabetical: {}}",
                "spec.policy: takes semver or",
            ),
            (
                "semver: {range: new}",
                "spec.policy.semver.range: \"new\" is not",
            ),
        ] {
            let parsed: TagPolicy = serde_saphyr::from_str(policy).unwrap();
            let found = parsed
                .newest(&tags)
                .map_or_else(|error| error.to_string(), |tag| tag.unwrap().into());
            assert!(found.starts_with(wanted), "{policy}: {found}");
        }
    }

    #[test]
    fn a_tag_on_the_image_is_dropped() {
        for (image, wanted) in [
            ("redis:7", "redis"),
            ("r.test:5000/cart", "r.test:5000/cart"),
            (
                "http://r.test:5000/cart:1@sha256:00",
                "http://r.test:5000/cart",
            ),
        ] {
            let spec = ImageScanSpec {
                image: image.into(),
                ..ImageScanSpec::default()
            };
            assert_eq!(spec.repository(), wanted);
        }
    }
}
