//! An App's source in git.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::secret_name;
use super::image::{is_digest, is_image_version};
use crate::names;
use crate::shape::{Invalid, http_url, require};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    /// The repository, over HTTP or HTTPS.
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    /// A branch, tag or commit. The default branch when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    /// The folder to render. The root when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// How to render it. Auto, the default, looks for a kustomization and then for Chart.yaml.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest_type: Option<ManifestType>,
    /// For a chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmConfig>,
    /// Changes that Kustomize makes, to any type of manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<KustomizeConfig>,
    /// What replaces each ${NAME} in the rendered objects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub substitution: BTreeMap<String, String>,
    /// A Secret beside the App with token, or username and password, and perhaps ca.crt.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub credential_ref: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum ManifestType {
    #[default]
    Auto,
    Raw,
    Helm,
    Kustomize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HelmConfig {
    /// A file of values, from the chart's folder.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub values_file: String,
    /// The App's name when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub release_name: String,
    /// The release's namespace. The destination's when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Values that override the file's, as a map or as YAML text.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub inline_values: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct KustomizeConfig {
    /// Each is NAME=TAG, NAME:TAG, NAME@DIGEST or NAME=OTHER:TAG.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Goes before the name of each object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name_prefix: String,
    /// Folders of components, from the source's path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
}

/// One entry of `kustomize.images`. What is empty stays as it is.
#[derive(Debug, PartialEq)]
pub struct ImageChange<'a> {
    pub name: &'a str,
    pub new_name: &'a str,
    pub tag: &'a str,
    pub digest: &'a str,
}

impl<'a> ImageChange<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (name, new) = text.split_once('=').unwrap_or(("", text));
        let (new, digest) = new.split_once('@').unwrap_or((new, ""));
        let (new_name, tag) = match new.rsplit_once(':') {
            Some((image, tag)) if !tag.contains('/') => (image, tag),
            _ if name.is_empty() || new.contains('/') || !digest.is_empty() => (new, ""),
            _ => ("", new),
        };
        let (name, new_name) = match name {
            "" => (new_name, ""),
            _ => (name, new_name),
        };
        let is_sound = !name.is_empty()
            && [new_name, tag, digest] != [""; 3]
            && (tag.is_empty() || is_image_version(tag))
            && (digest.is_empty() || is_digest(digest));
        is_sound.then_some(Self {
            name,
            new_name,
            tag,
            digest,
        })
    }
}

impl HelmConfig {
    /// `inlineValues` as a map, or `Null`.
    pub fn values(&self) -> Result<Value, Invalid> {
        // The parser's own message would quote the values.
        let values = match &self.inline_values {
            Value::String(text) => serde_saphyr::from_str(text).ok(),
            other => Some(other.clone()),
        };
        (values.filter(|values: &Value| values.is_object() || values.is_null()))
            .ok_or_else(|| Invalid::new("helm.inlineValues", "must be a map, or the YAML of one"))
    }
}

impl GitSource {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        http_url(&self.repo_url, "repoURL").map_err(|invalid| Invalid {
            reason: invalid.reason.replace("secretRef", "credentialRef"),
            ..invalid
        })?;
        secret_name(&self.credential_ref, "credentialRef")?;
        let stays = !self.path.split('/').any(|part| part == "..");
        require(stays, "path", "must not hold ..")?;
        if let Some(helm) = &self.helm {
            let type_ = self.manifest_type.unwrap_or_default();
            require(
                matches!(type_, ManifestType::Auto | ManifestType::Helm),
                "helm",
                format_args!("is not for the manifestType {type_:?}"),
            )?;
            for (field, name) in [
                ("helm.releaseName", &helm.release_name),
                ("helm.namespace", &helm.namespace),
            ] {
                let reason = "must be lower-case letters, digits and dashes";
                require(name.is_empty() || names::is_dns_label(name), field, reason)?;
            }
            helm.values()?;
        }
        for (index, image) in self
            .kustomize
            .iter()
            .flat_map(|kustomize| &kustomize.images)
            .enumerate()
        {
            require(
                ImageChange::parse(image).is_some(),
                &format!("kustomize.images[{index}]"),
                "must be NAME=TAG, NAME:TAG, NAME@DIGEST or NAME=OTHER:TAG",
            )?;
        }
        self.substitution.keys().try_for_each(|name| {
            require(
                !name.is_empty() && name.chars().all(is_variable_char),
                "substitution",
                format_args!("the name {name:?} must be letters, digits and underscores"),
            )
        })
    }
}

/// Whether it may be in the `NAME` of `${NAME}`.
pub fn is_variable_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
