//! Pipeline: the environments that an app's Bundles pass through.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::fields::{Layout, NamespacedRef};
use super::graph::EnvironmentGraph;
use crate::shape::{Invalid, Shape, Warnings, at_least, http_url, not_blank, require};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "Pipeline",
    shortname = "pipe",
    category = "tidegate",
    namespaced,
    status = "PipelineStatus",
    derive = "PartialEq",
    doc = "The environments that an app's Bundles pass through, and the repository that describes them.",
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Paused","type":"boolean","jsonPath":".spec.paused"}"#,
    printcolumn = r#"{"name":"Repository","type":"string","jsonPath":".spec.git.url"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PipelineSpec {
    /// The GitOps repository.
    pub git: PipelineGit,
    /// The environments. Each follows the one before it, unless dependsOn or wave says otherwise.
    pub environments: Vec<Environment>,
    /// Holds every step and every new Bundle.
    #[serde(default)]
    pub paused: bool,
    /// How many finished Bundles to keep. 50 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_limit: Option<i32>,
    /// How many Bundles may be under way at once. No cap when 0 or absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent_promotions: Option<i32>,
    /// Namespaces whose gates hold its steps too. Org gates always do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_namespaces: Vec<String>,
    /// Further gates that hold its steps. One that does not exist holds them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_gates: Vec<NamespacedRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PipelineGit {
    /// The HTTP or HTTPS address to clone.
    pub url: String,
    /// The branch that promotions land on. The repository's default when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    /// With branch, a promotion also writes rendered-ENV.yaml. directory when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// The service that hosts pull requests. github when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<GitProvider>,
    /// A Secret in this namespace with the key token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NamespacedRef>,
    /// Other repositories on the same host that a config Bundle may read with that token.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_repositories: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum GitProvider {
    Github,
    Gitlab,
    Gitea,
    Forgejo,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PipelineStatus {
    /// Ready when every environment's newest step is verified, and Degraded when one failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<PipelinePhase>,
    /// Figures about recent promotions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    pub deployment_metrics: Option<serde_json::Value>,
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
pub enum PipelinePhase {
    Unknown,
    Ready,
    Degraded,
}

impl PipelineGit {
    /// Whether the token is for the repository at `url`.
    pub fn has_login_for(&self, url: &str) -> bool {
        let own = std::iter::once(&self.url);
        let mut known = own
            .chain(&self.config_repositories)
            .map(|url| repository(url));
        repository(url).is_some_and(|wanted| known.any(|known| known.as_ref() == Some(&wanted)))
    }

    fn check(&self, home: Option<&str>) -> Result<(), Invalid> {
        not_blank(&self.url, "spec.git.url")?;
        for (text, field) in [
            (&self.url, "spec.git.url"),
            (&self.branch, "spec.git.branch"),
        ] {
            let plain = !text.starts_with('-')
                && !text.contains(|c: char| c.is_whitespace() || c.is_control());
            require(
                plain,
                field,
                "must not start with a dash or hold white space",
            )?;
        }
        let has_password = url::Url::parse(&self.url).is_ok_and(|url| url.password().is_some());
        let reason = "must not hold a password; use spec.git.secretRef";
        require(!has_password, "spec.git.url", reason)?;
        let host = |url: &str| repository(url).map(|(origin, _)| origin);
        for (index, url) in self.config_repositories.iter().enumerate() {
            let field = format!("spec.git.configRepositories[{index}]");
            http_url(url, &field)?;
            let reason = "must be on the host of spec.git.url, which the token is for";
            require(host(url) == host(&self.url), &field, reason)?;
        }
        (self.secret_ref.iter())
            .try_for_each(|secret| secret.check_secret(home, "spec.git.secretRef"))
    }
}

/// A repository's host and path, with or without `.git`.
fn repository(url: &str) -> Option<(url::Origin, String)> {
    let url = url::Url::parse(url).ok()?;
    let path = url.path().trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    Some((
        url.origin(),
        [path, url.query().unwrap_or_default()].join("?"),
    ))
}

impl Shape for Pipeline {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        let home = self.metadata.namespace.as_deref();
        spec.git.check(home)?;
        at_least(0, spec.history_limit, "spec.historyLimit")?;
        at_least(
            0,
            spec.max_concurrent_promotions,
            "spec.maxConcurrentPromotions",
        )?;
        EnvironmentGraph::new(&spec.environments)?;
        for (index, environment) in spec.environments.iter().enumerate() {
            (environment.check())
                .map_err(|error| error.under(&format!("spec.environments[{index}]")))?;
        }

        let shares_a_folder = |environment: &&Environment| {
            environment.regions.len() > 1
                && environment.in_region("a") == environment.in_region("b")
        };
        let warnings = spec.environments.iter().filter(shares_a_folder).map(|environment| {
            format!(
                "the regions of {} all write and probe the same things; put {{region}} in its path",
                environment.name
            )
        });
        Ok(warnings.collect())
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let mut fields = Vec::new();
        for (index, environment) in self.spec.environments.iter().enumerate() {
            fields.extend(environment.ignored_fields(&format!("spec.environments[{index}]")));
        }
        fields
    }
}
