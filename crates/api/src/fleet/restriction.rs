//! GitRepoRestriction, which limits what the GitRepos of a namespace may do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::CustomResource;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::bundle::BundleSpec;
use super::git_repo::{GitRepoSpec, pattern};
use crate::defaults::is_default;
use crate::selector;
use crate::shape::{Invalid, Shape, Warnings, require};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "GitRepoRestriction",
    namespaced,
    no_spec,
    doc = "Limits what the GitRepos in this namespace may do. The lists of several add up."
)]
#[serde(rename_all = "camelCase")]
pub struct Restriction {
    /// The serviceAccount of a GitRepo that names none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_service_account: String,
    /// The clientSecretName of a GitRepo that names none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_client_secret_name: String,
    /// The ServiceAccounts that a GitRepo or its files may name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_service_accounts: Vec<String>,
    /// The Secrets that a GitRepo may log in to git with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_client_secret_names: Vec<String>,
    /// Regular expressions, one of which must match a part of the repository's URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_repo_patterns: Vec<String>,
    /// The namespaces of which targetNamespace must be one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_target_namespaces: Vec<String>,
    /// The labels that targetNamespace must have on each target cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub allowed_target_namespace_selector: Option<LabelSelector>,
}

impl Restriction {
    /// Merges the restrictions into one. The first default by name wins, and every selector applies.
    pub fn sum(mut all: Vec<GitRepoRestriction>) -> Self {
        all.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        let mut sum = Self::default();
        for one in all.into_iter().map(|restriction| restriction.spec) {
            fill_if_empty(
                &mut sum.default_service_account,
                &one.default_service_account,
            );
            fill_if_empty(
                &mut sum.default_client_secret_name,
                &one.default_client_secret_name,
            );
            (sum.allowed_service_accounts).extend(one.allowed_service_accounts);
            (sum.allowed_client_secret_names).extend(one.allowed_client_secret_names);
            (sum.allowed_repo_patterns).extend(one.allowed_repo_patterns);
            (sum.allowed_target_namespaces).extend(one.allowed_target_namespaces);
            if let Some(selector) = one.allowed_target_namespace_selector {
                let labels = selector.match_labels.into_iter().flatten();
                let terms = labels.map(|(key, value)| LabelSelectorRequirement {
                    key,
                    operator: "In".into(),
                    values: Some(vec![value]),
                });
                let terms = terms.chain(selector.match_expressions.into_iter().flatten());
                let sum = sum
                    .allowed_target_namespace_selector
                    .get_or_insert_default();
                sum.match_expressions.get_or_insert_default().extend(terms);
            }
        }
        sum
    }

    /// Checks a GitRepo's spec against the restriction, and returns it with the defaults filled in.
    pub fn admit(&self, spec: &GitRepoSpec) -> Result<GitRepoSpec, Invalid> {
        let mut spec = spec.clone();
        fill_if_empty(&mut spec.service_account, &self.default_service_account);
        fill_if_empty(
            &mut spec.client_secret_name,
            &self.default_client_secret_name,
        );
        if spec.targets.is_empty() {
            spec.targets.push(GitRepoSpec::default_target());
        }
        let (namespaces, field) = (&self.allowed_target_namespaces, "spec.targetNamespace");
        let is_free = namespaces.is_empty() && self.allowed_target_namespace_selector.is_none();
        let reason = "is required by a GitRepoRestriction";
        require(is_free || !spec.target_namespace.is_empty(), field, reason)?;
        require_allowed(namespaces, &spec.target_namespace, field)?;
        require_allowed(
            &self.allowed_service_accounts,
            &spec.service_account,
            "spec.serviceAccount",
        )?;
        let secrets = &self.allowed_client_secret_names;
        require_allowed(secrets, &spec.client_secret_name, "spec.clientSecretName")?;

        // What is fetched is the URL with its `..` parts resolved.
        let url = url::Url::parse(&spec.repo).map_or(spec.repo.clone(), String::from);
        let patterns = self.patterns()?;
        require(
            patterns.is_empty() || patterns.iter().any(|pattern| pattern.is_match(&url)),
            "spec.repo",
            format_args!(
                "matches none of the allowedRepoPatterns of a GitRepoRestriction: {}",
                self.allowed_repo_patterns.join(", ")
            ),
        )?;
        Ok(spec)
    }

    /// Applies the restriction to a Bundle, whose files can set what the GitRepo's own fields do not.
    pub fn confine(&self, bundle: &mut BundleSpec) -> Result<(), Invalid> {
        let selector = &self.allowed_target_namespace_selector;
        bundle
            .options
            .allowed_target_namespace_selector
            .clone_from(selector);
        let customized = bundle.targets.iter().map(|target| &target.options);
        [&bundle.options]
            .into_iter()
            .chain(customized)
            .try_for_each(|options| {
                require_allowed(
                    &self.allowed_service_accounts,
                    &options.service_account,
                    "serviceAccount",
                )?;
                let sources = options.helm.values_from.iter();
                let mut sources = sources.flat_map(|source| {
                    source
                        .config_map_key_ref
                        .iter()
                        .chain(&source.secret_key_ref)
                });
                let is_free = self.allowed_target_namespaces.is_empty() && selector.is_none();
                require(
                    is_free
                        || sources.all(|source| {
                            ["", &bundle.options.namespace].contains(&&*source.namespace)
                        }),
                    "helm.valuesFrom",
                    "a GitRepoRestriction allows only the targetNamespace",
                )
            })
    }

    /// Checks that an image scan may use `secret`, which it sends to a host that the files choose.
    pub fn confine_scan(&self, secret: &str) -> Result<(), Invalid> {
        require_allowed(
            &self.allowed_client_secret_names,
            secret,
            "imageScans: secretRef",
        )
    }

    fn patterns(&self) -> Result<Vec<Regex>, Invalid> {
        let patterns = self.allowed_repo_patterns.iter();
        patterns
            .map(|text| pattern(text, "allowedRepoPatterns"))
            .collect()
    }
}

fn fill_if_empty(field: &mut String, default: &str) {
    if field.is_empty() {
        default.clone_into(field);
    }
}

fn require_allowed(allowed: &[String], name: &str, field: &str) -> Result<(), Invalid> {
    require(
        allowed.is_empty() || name.is_empty() || allowed.iter().any(|entry| entry == name),
        field,
        format_args!(
            "a GitRepoRestriction allows only {}, not {name}",
            allowed.join(", ")
        ),
    )
}

impl Shape for GitRepoRestriction {
    fn check(&self) -> Result<Warnings, Invalid> {
        let rules = &self.spec;
        rules.patterns()?;
        let namespaces = rules.allowed_target_namespace_selector.as_ref();
        selector::check(namespaces, "allowedTargetNamespaceSelector")?;
        let is_open =
            !rules.allowed_service_accounts.is_empty() && rules.default_service_account.is_empty();
        Ok(Vec::from_iter(is_open.then(|| {
            "without defaultServiceAccount, a GitRepo that names no account has the agent's rights".into()
        })))
    }
}
