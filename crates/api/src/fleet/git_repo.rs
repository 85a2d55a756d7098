//! GitRepo, which makes Bundles of a repository.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::bundle::BundleSpec;
use super::fields::{check_name, conditions};
use super::options::CorrectDrift;
use super::source::SourceStatus;
use super::target::{NamedSelection, Selection};
use crate::defaults::is_default;
use crate::shape::{Invalid, Shape, Warnings, http_url, ignored, require};
use crate::time::GoDuration;
use crate::{names, time};

pub const DEFAULT_POLLING_INTERVAL: Duration = Duration::from_secs(15);
const MAX_PATTERN_BYTES: usize = 1 << 20;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "GitRepo",
    namespaced,
    status = "GitRepoStatus",
    doc = "A git repository whose folders become Bundles, and the clusters that get them.",
    printcolumn = r#"{"name":"Repo","type":"string","jsonPath":".spec.repo"}"#,
    printcolumn = r#"{"name":"Commit","type":"string","jsonPath":".status.commit"}"#,
    printcolumn = r#"{"name":"BundleDeployments-Ready","type":"string","jsonPath":".status.display.readyBundleDeployments"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct GitRepoSpec {
    /// The repository's http:// or https:// URL.
    pub repo: String,
    /// The branch to follow. master when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch: String,
    /// A tag or commit to deploy in place of the branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: String,
    /// The folders to search for Bundles, which may have wildcards. The top one when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paths: Vec<String>,
    /// Exactly the Bundles to make, in place of a search of paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundles: Vec<BundlePath>,
    /// The clusters to deploy to. The ClusterGroup named default when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub targets: Vec<NamedSelection>,
    /// How often to look for a new commit. 15s when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub polling_interval: Option<GoDuration>,
    /// Look for a new commit only when this spec changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disable_polling: bool,
    /// A Secret in this namespace with username and password, or token.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_secret_name: String,
    /// A Secret in this namespace with the login for charts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helm_secret_name: String,
    /// A regular expression for the chart URLs that get that login. It must spell out their host. When absent, only the host of repo gets it.
    #[serde(
        rename = "helmRepoURLRegex",
        default,
        skip_serializing_if = "is_default"
    )]
    pub helm_repo_url_regex: String,
    /// The PEM certificates of the git host's authorities, in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: String,
    /// Accept any certificate from the git host.
    #[serde(
        rename = "insecureSkipTLSVerify",
        default,
        skip_serializing_if = "is_default"
    )]
    pub insecure_skip_tls_verify: bool,
    /// How ImageScans sign and word their commits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_scan_commit: Option<CommitSpec>,
    /// The namespace of every object. A cluster-scoped object is then an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_namespace: String,
    /// The ServiceAccount on each target cluster whose rights are used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account: String,
    /// Stage changes, but let no cluster have them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// Raise it to read the repository and deploy again without any other change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force_sync_generation: i64,
    /// Leave the objects in place when a deployment is removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_resources: bool,
    /// Delete the namespace too when a deployment is removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_namespace: bool,
    /// Whether drift is undone, and how.
    #[serde(default, skip_serializing_if = "is_default")]
    pub correct_drift: Option<CorrectDrift>,
    /// Not supported. Use helmSecretName.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helm_secret_name_for_paths: String,
    /// Not supported. Each ImageScan has an interval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_scan_interval: String,
    /// Not supported. Bundles are always kept in the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oci_registry_secret: String,
    /// Not supported. Commits are found by polling.
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhook_secret: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BundlePath {
    /// The Bundle's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base: String,
    /// The file, from that folder, to read in place of fleet.yaml.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CommitSpec {
    /// The author's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub author_name: String,
    /// The author's address.
    #[serde(default, skip_serializing_if = "is_default")]
    pub author_email: String,
    /// The message, used as it is written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message_template: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GitRepoStatus {
    /// The generation that this describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// Accepted says whether the newest commit became Bundles, and Ready whether they all run.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub synced: Synced,
    #[serde(flatten)]
    pub source: SourceStatus,
}

// The last time that the repository became Bundles.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Synced {
    /// The commit that the Bundles were made from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: String,
    /// Stands for that commit, the spec and the restrictions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs_hash: String,
    /// The Bundles, each with the generation that was written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundles: BTreeMap<String, i64>,
    /// Up to ten things in the repository that have no effect, such as unknown fields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

impl GitRepoSpec {
    pub fn branch(&self) -> &str {
        Some(self.branch.as_str())
            .filter(|branch| !branch.is_empty())
            .unwrap_or("master")
    }

    pub fn default_target() -> NamedSelection {
        NamedSelection {
            name: "default".into(),
            selection: Selection {
                cluster_group: "default".into(),
                ..Selection::default()
            },
        }
    }

    pub fn interval(&self) -> Result<Duration, Invalid> {
        let given = self.polling_interval.as_ref();
        // Fleet's clients write a zero for "unset".
        let given = given.filter(|interval| interval.0 != "0s");
        time::interval(given, DEFAULT_POLLING_INTERVAL, "spec.pollingInterval")
    }

    /// `caBundle` decoded to PEM text. Empty if it is not set.
    pub fn authorities(&self) -> Result<String, Invalid> {
        let bytes = BASE64_STANDARD.decode(self.ca_bundle.replace(char::is_whitespace, ""));
        (bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok()))
            .filter(|pem| pem.is_empty() || pem.contains("-----BEGIN"))
            .ok_or_else(|| Invalid::new("spec.caBundle", "must be PEM certificates, in base64"))
    }

    pub fn helm_url_pattern(&self) -> Result<Option<Regex>, Invalid> {
        let given = Some(&self.helm_repo_url_regex).filter(|text| !text.is_empty());
        given
            .map(|text| pattern(text, "spec.helmRepoURLRegex"))
            .transpose()
    }

    /// Applies the GitRepo's own settings to a Bundle and all its targets, over those from its files.
    pub fn override_in(&self, bundle: &mut BundleSpec) {
        bundle.paused |= self.paused;
        bundle.options.keep_resources |= self.keep_resources;
        bundle.options.delete_namespace |= self.delete_namespace;
        let customized = bundle.targets.iter_mut().map(|target| &mut target.options);
        let drift = self.correct_drift.as_ref().filter(|drift| drift.enabled);
        // A stored GitRepo may have `keepFailHistory`, for which a new Bundle would be refused.
        let drift = drift.map(|drift| CorrectDrift {
            keep_fail_history: false,
            ..drift.clone()
        });
        for (index, options) in [&mut bundle.options]
            .into_iter()
            .chain(customized)
            .enumerate()
        {
            let is_base = index == 0;
            override_field(&mut options.namespace, &self.target_namespace, is_base);
            override_field(&mut options.service_account, &self.service_account, is_base);
            override_field(
                &mut options.force_sync_generation,
                &self.force_sync_generation,
                is_base,
            );
            override_field(&mut options.correct_drift, &drift, is_base);
        }
    }
}

fn override_field<T: Clone + Default + PartialEq>(field: &mut T, given: &T, is_base: bool) {
    if !is_default(given) {
        *field = if is_base { given.clone() } else { T::default() };
    }
}

pub(super) fn pattern(text: &str, field: &str) -> Result<Regex, Invalid> {
    let compiled = RegexBuilder::new(text)
        .size_limit(MAX_PATTERN_BYTES)
        .build();
    compiled.map_err(|error| Invalid::new(field, error))
}

impl Shape for GitRepo {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        check_name(self.metadata.name.as_deref())?;
        http_url(&spec.repo, "spec.repo").map_err(|error| {
            Invalid::new(
                error.field,
                error.reason.replace("a secretRef", "clientSecretName"),
            )
        })?;
        spec.interval()?;
        spec.authorities()?;
        spec.helm_url_pattern()?;
        let named = |field: &str, name: &str, is_valid: fn(&str) -> bool| {
            let reason = format_args!("{name:?} is not a valid name");
            require(name.is_empty() || is_valid(name), field, reason)
        };
        named(
            "spec.targetNamespace",
            &spec.target_namespace,
            names::is_dns_label,
        )?;
        for (field, name) in [
            ("spec.serviceAccount", &spec.service_account),
            ("spec.clientSecretName", &spec.client_secret_name),
            ("spec.helmSecretName", &spec.helm_secret_name),
        ] {
            named(field, name, names::is_dns_subdomain)?;
        }
        let mut warnings = Warnings::new();
        for (index, target) in spec.targets.iter().enumerate() {
            warnings.extend(target.selection.check(&format!("spec.targets[{index}]"))?);
        }
        Ok(warnings)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let spec = &self.spec;
        let table = [
            (
                !spec.helm_secret_name_for_paths.is_empty(),
                "helmSecretNameForPaths",
                "; use helmSecretName",
            ),
            (
                !spec.image_scan_interval.is_empty(),
                "imageScanInterval",
                "; each ImageScan has an interval",
            ),
            (
                !spec.oci_registry_secret.is_empty(),
                "ociRegistrySecret",
                ": Bundles are kept in the cluster",
            ),
            (
                !spec.webhook_secret.is_empty(),
                "webhookSecret",
                ": commits are found by polling",
            ),
            (
                !spec.bundles.is_empty() && !spec.paths.is_empty(),
                "paths",
                " beside spec.bundles",
            ),
        ];
        let mut fields = ignored("spec", &table);
        fields.extend((spec.correct_drift.iter()).flat_map(|drift| drift.ignored_fields("spec")));
        fields
    }
}
