//! CIRunnerPool: self-hosted runners for GitHub Actions or GitLab CI.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::container::{EnvVar, Resources, check_container};
use crate::names;
use crate::object_key::ObjectKey;
use crate::shape::{Invalid, Shape, Warnings, at_least, http_url, require};

pub const GITHUB_URL: &str = "https://github.com";
const GITHUB_IMAGE: &str = "ghcr.io/actions/actions-runner:2.338.2";
const GITLAB_IMAGE: &str = "gitlab/gitlab-runner:v18.11.0";

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "apps.example.com",
    version = "v1alpha1",
    kind = "CIRunnerPool",
    namespaced,
    category = "tidegate",
    status = "PoolStatus",
    doc = "Runs one developer's CI jobs in this namespace, where they can build and deploy.",
    printcolumn = r#"{"name":"User","type":"string","jsonPath":".spec.githubUsername"}"#,
    printcolumn = r#"{"name":"Repository","type":"string","jsonPath":".spec.repository"}"#,
    printcolumn = r#"{"name":"Runners","type":"integer","jsonPath":".status.readyRunners"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PoolSpec {
    /// github when absent or empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ci_provider: Option<Provider>,
    /// Whose runners these are, on either provider. Jobs select them by this label.
    pub github_username: String,
    /// Such as shop/cart.
    pub repository: String,
    /// An access token that may register runners there.
    pub token_secret_ref: TokenRef,
    /// The provider's address. Its public service when absent.
    #[serde(
        rename = "githubURL",
        default,
        skip_serializing_if = "String::is_empty"
    )]
    pub github_url: String,
    /// How many runners. 1 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The provider's own image when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub runner_image: String,
    /// Labels to register with, beside self-hosted and the user's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Further variables of the runner, such as a proxy's address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// The runner's CPU and memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Github,
    Gitlab,
    #[serde(rename = "")]
    Unset,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TokenRef {
    /// A Secret in this namespace.
    pub name: String,
    /// github-token or gitlab-token when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    /// How many runners are wanted.
    #[serde(default)]
    pub replicas: i32,
    /// How many have registered and are running.
    #[serde(default)]
    pub ready_runners: i32,
    /// At least one has.
    #[serde(default)]
    pub runner_registered: bool,
    /// The objects that belong to this pool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<ObjectKey>,
    /// The hash of the objects that were last delivered in full.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub synced_hash: String,
    /// Digests of the last three sets of objects that ran healthy. Gates see a return to one as a rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub healthy_revisions: Vec<String>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, with the reason when it is not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

impl PoolSpec {
    pub fn is_gitlab(&self) -> bool {
        self.ci_provider == Some(Provider::Gitlab)
    }

    /// The CI server's URL, without a trailing slash.
    pub fn url(&self) -> &str {
        let url = self.github_url.trim_end_matches('/');
        self.or_default(url, GITHUB_URL, "https://gitlab.com")
    }

    pub fn image(&self) -> &str {
        self.or_default(&self.runner_image, GITHUB_IMAGE, GITLAB_IMAGE)
    }

    pub fn token_key(&self) -> &str {
        self.or_default(&self.token_secret_ref.key, "github-token", "gitlab-token")
    }

    /// The name of its Deployment, ServiceAccount and RoleBinding.
    pub fn runner(&self) -> String {
        let name = format!("{}-runner", self.github_username.to_ascii_lowercase());
        names::child(&[&name])
    }

    fn or_default<'a>(&self, given: &'a str, github: &'a str, gitlab: &'a str) -> &'a str {
        match given {
            "" if self.is_gitlab() => gitlab,
            "" => github,
            given => given,
        }
    }
}

/// Whether the start-up scripts can put `text` into URLs, JSON and TOML without escaping it.
fn is_plain(text: &str, also: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c) || also.contains(c);
    !text.chars().all(|c| c == '.') && text.chars().all(is_allowed)
}

impl Shape for CIRunnerPool {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        require(
            is_plain(&spec.github_username, "@+"),
            "spec.githubUsername",
            format_args!("{:?} is not a user name", spec.github_username),
        )?;
        let parts = Vec::from_iter(spec.repository.split('/'));
        let is_deep_enough = parts.len() == 2 || (spec.is_gitlab() && parts.len() > 2);
        require(
            is_deep_enough && parts.iter().all(|part| is_plain(part, "")),
            "spec.repository",
            format_args!("{:?} is not a path such as shop/cart", spec.repository),
        )?;
        require(
            names::is_dns_subdomain(&spec.token_secret_ref.name),
            "spec.tokenSecretRef.name",
            format_args!("{:?} cannot name a Secret", spec.token_secret_ref.name),
        )?;
        http_url(spec.url(), "spec.githubURL")?;
        require(
            is_plain(spec.url(), ":/[]%~"),
            "spec.githubURL",
            "must hold only a host, a port and a path",
        )?;
        if spec.is_gitlab() {
            let reason = "is GitHub's, but ciProvider is gitlab; leave it out";
            require(spec.url() != GITHUB_URL, "spec.githubURL", reason)?;
            let is_githubs = spec.image().starts_with("ghcr.io/actions/actions-runner:");
            require(!is_githubs, "spec.runnerImage", reason)?;
        }
        at_least(0, spec.replicas, "spec.replicas")?;
        for (index, label) in spec.labels.iter().enumerate() {
            require(
                is_plain(label, " :/@+="),
                &format!("spec.labels[{index}]"),
                format_args!("{label:?} may hold only letters, digits, spaces and -_.:/@+="),
            )?;
        }
        check_container(&spec.env, spec.resources.as_ref()).map_err(|error| error.under("spec"))?;
        let in_clear = "spec.githubURL is not https, so the token travels unencrypted";
        let is_secure = spec.url().starts_with("https:");
        Ok(Warnings::from_iter((!is_secure).then(|| in_clear.into())))
    }
}
