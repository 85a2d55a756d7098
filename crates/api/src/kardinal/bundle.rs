//! Bundle: one version of an app, on its way through a Pipeline.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::names;
use crate::shape::{Invalid, Shape, Warnings, ignored, not_blank, require};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "Bundle",
    shortname = "bnd",
    namespaced,
    category = "tidegate",
    status = "BundleStatus",
    derive = "PartialEq",
    doc = "The images or configuration of one version, to be promoted by a Pipeline. Its spec is immutable.",
    printcolumn = r#"{"name":"Pipeline","type":"string","jsonPath":".spec.pipeline"}"#,
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"Tag","type":"string","jsonPath":".spec.images[0].tag"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct BundleSpec {
    /// Whether it carries images, a configuration commit, or both.
    #[serde(rename = "type")]
    pub type_: BundleType,
    /// The Pipeline in this namespace that promotes it.
    pub pipeline: String,
    /// The images of an image or mixed Bundle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageRef>,
    /// The commit of a config or mixed Bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_ref: Option<ConfigRef>,
    /// Where it came from, as its author tells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// How far it should go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent: Option<BundleIntent>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BundleType {
    #[default]
    Image,
    Config,
    Mixed,
}

impl BundleType {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImageRef {
    /// The image's name, without tag or digest.
    pub repository: String,
    /// Its tag. A tag or a digest is required.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tag: String,
    /// Its digest, such as sha256:9f86d0...
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ConfigRef {
    /// The repository that holds the commit. The Pipeline's when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub git_repo: String,
    /// The commit, in hexadecimal.
    #[serde(
        default,
        rename = "commitSHA",
        skip_serializing_if = "String::is_empty"
    )]
    pub commit_sha: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    /// The source commit that was built.
    #[serde(
        default,
        rename = "commitSHA",
        skip_serializing_if = "String::is_empty"
    )]
    pub commit_sha: String,
    /// The build's page.
    #[serde(default, rename = "ciRunURL", skip_serializing_if = "String::is_empty")]
    pub ci_run_url: String,
    /// Who made the change. The authenticated user is in the annotation tidegate.io/created-by.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub author: String,
    /// When it was built.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
    /// On a rollback, the Bundle that it concerns.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rollback_of: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleIntent {
    /// Promote only to this environment and those before it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub target_environment: String,
    /// Environments to leave out. Skipping one that has an org gate needs permission.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip_environments: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleStatus {
    /// How far it has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<BundlePhase>,
    /// Its progress in each environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<EnvironmentStatus>,
    /// Figures about its promotion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metrics: Option<BundleMetrics>,
    /// Kept from objects that kardinal wrote. Tidegate does not set it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub graph_ref: String,
    /// A digest of the Pipeline's spec when promotion was planned.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pipeline_spec_hash: String,
    /// Events that NotificationHooks have yet to be told of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsent_events: Vec<super::UnsentEvent>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum BundlePhase {
    Available,
    Promoting,
    Verified,
    Failed,
    Superseded,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleMetrics {
    /// Minutes from its creation until the last environment was verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit_to_production_minutes: Option<i64>,
    /// How often a bake started again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bake_resets: Option<i64>,
    /// How many rollbacks it caused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_rollbacks: Option<i64>,
    /// How often a person stepped in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator_interventions: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentStatus {
    /// The environment.
    pub name: String,
    /// The state of its step.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub phase: String,
    /// What its step waits for, or why that ended.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the new version reached the target branch or the Application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployed_at: Option<Timestamp>,
    /// The pull request that promotes it.
    #[serde(default, rename = "prURL", skip_serializing_if = "String::is_empty")]
    pub pr_url: String,
    /// When that was merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pr_merged_at: Option<Timestamp>,
    /// Who merged it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub merged_by: String,
    /// When the new version was found healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_checked_at: Option<Timestamp>,
    /// Minutes since then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak_minutes: Option<i64>,
    /// What each gate said.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gate_results: Vec<GateResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GateResult {
    /// The gate's name.
    pub gate_name: String,
    /// The gate's namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub gate_namespace: String,
    /// Its verdict.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub result: String,
    /// Its message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When it gave this verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluated_at: Option<Timestamp>,
}

impl ImageRef {
    /// Takes a reference apart, without checking it.
    pub fn split(reference: &str) -> Self {
        let (name, digest) = reference.split_once('@').unwrap_or((reference, ""));
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.unwrap_or((name, ""));
        Self {
            repository: repository.into(),
            tag: tag.into(),
            digest: digest.into(),
        }
    }

    /// The image as a container names it: `repository:tag@digest`.
    pub fn reference(&self) -> String {
        let mut reference = self.repository.clone();
        for (mark, part) in [(':', &self.tag), ('@', &self.digest)] {
            if !part.is_empty() {
                reference.push(mark);
                reference.push_str(part);
            }
        }
        reference
    }

    fn check(&self, field: &str) -> Result<(), Invalid> {
        let Self {
            repository,
            tag,
            digest,
        } = self;
        let made_of = |text: &str, marks: &str| {
            (text.chars()).all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let last_segment = repository.rsplit('/').next().unwrap_or_default();
        require(
            repository.starts_with(|c: char| c.is_ascii_alphanumeric())
                && made_of(repository, "._-/:")
                && !repository.contains("//")
                && !last_segment.is_empty()
                && !last_segment.contains(':'),
            &format!("{field}.repository"),
            format_args!("{repository:?} is not an image name without a tag or digest"),
        )?;
        require(
            !tag.is_empty() || !digest.is_empty(),
            field,
            "needs a tag or a digest",
        )?;
        require(
            tag.len() <= 128 && made_of(tag, "._-") && !tag.starts_with(['.', '-']),
            &format!("{field}.tag"),
            format_args!("{tag:?} is not an image tag"),
        )?;
        let well_formed = digest.split_once(':').is_some_and(|(algorithm, hash)| {
            !algorithm.is_empty()
                && made_of(algorithm, "+._-")
                && !hash.is_empty()
                && made_of(hash, "=_-")
        });
        require(
            digest.is_empty() || well_formed,
            &format!("{field}.digest"),
            format_args!("{digest:?} is not of the form sha256:HEX"),
        )
    }
}

impl BundleSpec {
    /// The first 8 characters of a config Bundle's commit, else the first image's tag or
    /// short digest.
    pub fn version(&self) -> String {
        let short = |text: &str, length| text.chars().take(length).collect();
        match (self.type_, self.images.first()) {
            (BundleType::Config, _) | (_, None) => short(self.commit(), 8),
            (_, Some(image)) if image.tag.is_empty() => {
                short(image.digest.rsplit(':').next().unwrap_or_default(), 12)
            }
            (_, Some(image)) => image.tag.clone(),
        }
    }

    pub fn commit(&self) -> &str {
        self.config_ref
            .as_ref()
            .map_or("", |config| &config.commit_sha)
    }

    fn check_contents(&self) -> Result<(), Invalid> {
        let type_ = self.type_.as_str();
        let required = format!("is required when spec.type is {type_}");
        for (index, image) in self.images.iter().enumerate() {
            image.check(&format!("spec.images[{index}]"))?;
        }
        if self.type_ != BundleType::Config {
            require(!self.images.is_empty(), "spec.images", &required)?;
        }
        if self.type_ != BundleType::Image {
            const FIELD: &str = "spec.configRef.commitSHA";
            let commit = self.commit();
            require(!commit.is_empty(), FIELD, &required)?;
            let hexadecimal = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
            require(
                hexadecimal,
                FIELD,
                format_args!("{commit:?} is not a commit's hash"),
            )?;
        }
        Ok(())
    }
}

impl Shape for Bundle {
    const IMMUTABLE: Option<&'static str> = Some("create a new Bundle instead");

    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        require(
            names::is_dns_subdomain(&spec.pipeline),
            "spec.pipeline",
            format_args!("{:?} cannot name a Pipeline", spec.pipeline),
        )?;
        if let Some(intent) = &spec.intent {
            for (index, skipped) in intent.skip_environments.iter().enumerate() {
                let field = format!("spec.intent.skipEnvironments[{index}]");
                not_blank(skipped, &field)?;
                let reason = format!("{skipped:?} is also the target environment");
                require(*skipped != intent.target_environment, &field, reason)?;
            }
        }
        spec.check_contents()?;
        Ok(Warnings::new())
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let spec = &self.spec;
        let reason = format!(" when spec.type is {}", spec.type_.as_str());
        let has_config = spec.type_ == BundleType::Image && spec.config_ref.is_some();
        let has_images = spec.type_ == BundleType::Config && !spec.images.is_empty();
        ignored(
            "spec",
            &[
                (has_config, "configRef", &reason),
                (has_images, "images", &reason),
            ],
        )
    }
}
