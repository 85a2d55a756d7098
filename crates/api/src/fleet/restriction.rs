//! GitRepoRestriction, which limits what the GitRepos of a namespace may do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::CustomResource;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::bundle::BundleSpec;
use super::git_repo::{GitRepoSpec, pattern};
use super::helm_op::{HelmOpSpec, is_archive};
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
    /// Regular expressions, one of which must match the start of a repository's URL.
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
        self.admit_namespace(&spec.target_namespace, "spec.targetNamespace")?;
        require_allowed(
            &self.allowed_service_accounts,
            &spec.service_account,
            "spec.serviceAccount",
        )?;
        let secrets = &self.allowed_client_secret_names;
        require_allowed(secrets, &spec.client_secret_name, "spec.clientSecretName")?;

        self.admit_url(&spec.repo, "spec.repo")?;
        Ok(spec)
    }

    /// Checks a HelmOp's spec against the restriction, and returns it with the defaults filled in.
    pub fn admit_chart(&self, spec: &HelmOpSpec) -> Result<HelmOpSpec, Invalid> {
        let mut spec = spec.clone();
        let secrets = &self.allowed_client_secret_names;
        require_allowed(secrets, &spec.helm_secret_name, "spec.helmSecretName")?;
        for (_, helm) in spec.charts() {
            match is_archive(&helm) {
                true => self.admit_url(&helm.chart, "spec.helm.chart")?,
                false => self.admit_url(&helm.repo, "spec.helm.repo")?,
            }
        }
        let bundle = &mut spec.bundle;
        fill_if_empty(
            &mut bundle.options.service_account,
            &self.default_service_account,
        );
        self.admit_namespace(&bundle.options.namespace, "spec.namespace")?;
        let has_selector = self.allowed_target_namespace_selector.is_some();
        for options in bundle.targets.iter_mut().map(|target| &mut target.options) {
            require_allowed(
                &self.allowed_target_namespaces,
                &options.namespace,
                "spec.targets: namespace",
            )?;
            options
                .allowed_target_namespace_selector
                .take_if(|_| has_selector);
        }
        let own_selector = bundle.options.allowed_target_namespace_selector.take();
        self.confine(bundle)?;
        if !has_selector {
            bundle.options.allowed_target_namespace_selector = own_selector;
        }
        Ok(spec)
    }

    fn admit_namespace(&self, namespace: &str, field: &str) -> Result<(), Invalid> {
        let allowed = &self.allowed_target_namespaces;
        let is_free = allowed.is_empty() && self.allowed_target_namespace_selector.is_none();
        let reason = "is required by a GitRepoRestriction";
        require(is_free || !namespace.is_empty(), field, reason)?;
        require_allowed(allowed, namespace, field)
    }

    /// A pattern must match from the URL's start to its end, its `.git` or a slash. So it allows
    /// neither a longer host name, nor a URL that merely holds the allowed one.
    fn admit_url(&self, url: &str, field: &str) -> Result<(), Invalid> {
        // What is fetched is the URL with its `..` parts resolved.
        let url = url::Url::parse(url).map_or(url.to_owned(), String::from);
        let mut is_allowed = self.patterns()?.is_empty();
        for text in &self.allowed_repo_patterns {
            let anchored = |end: &str| pattern(&format!("^(?:{text}){end}"), "allowedRepoPatterns");
            is_allowed |= anchored(r"(?:/|(?:\.git)?$)")?.is_match(&url)
                || (anchored("")?.find(&url)).is_some_and(|start| start.as_str().ends_with('/'));
        }
        require(
            is_allowed,
            field,
            format_args!(
                "matches none of the allowedRepoPatterns of a GitRepoRestriction: {}",
                self.allowed_repo_patterns.join(", ")
            ),
        )
    }

    /// Applies the restriction to a Bundle, whose files can set what the GitRepo's own fields do not.
    pub fn confine(&self, bundle: &mut BundleSpec) -> Result<(), Invalid> {
        // With no account, a deployment would have the agent's own rights.
        require(
            self.allowed_service_accounts.is_empty() || !bundle.options.service_account.is_empty(),
            "serviceAccount",
            "is required by a GitRepoRestriction",
        )?;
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
            "without defaultServiceAccount, a GitRepo that names no account is refused".into()
        })))
    }
}
