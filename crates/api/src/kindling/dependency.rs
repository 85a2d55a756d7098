//! A backing service that an environment asks for.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Deserialize, Serialize};

use super::catalog::DependencyType;
use super::container::{
    EnvVar, Resources, check_container, check_port, check_quantity, check_variable, quantity,
};
use crate::names;
use crate::shape::{Invalid, ignored, require};

/// Leaves room for `wait-for-shared-` in a container's name.
const MAX_KEY_LENGTH: usize = 47;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// The server to run.
    #[serde(rename = "type")]
    pub type_: DependencyType,
    /// A tag of the type's usual image.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Another image that takes the same settings.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// The port of its Service. The type's usual one when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
    /// The app's variable that gets the connection URL.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub env_var_name: String,
    /// The size of its volume, for a type that has one. 1Gi when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub storage_size: Option<IntOrString>,
    /// The server's variables. A user, password or database set here also goes into the URL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// The server's CPU and memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Use one instance together with the namespace's other environments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// Which shared instance to use. The type's name when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub shared_key: String,
}

impl Dependency {
    pub fn key(&self) -> Option<&str> {
        let key = match self.shared_key.as_str() {
            "" => self.type_.recipe().name,
            key => key,
        };
        self.shared.then_some(key)
    }

    /// The name of its Deployment and Service, for the app whose own are named `app`.
    pub fn instance(&self, app: &str) -> String {
        match self.key() {
            Some(key) => format!("shared-{key}"),
            None => format!("{app}-{}", self.type_.recipe().name),
        }
    }

    pub fn image(&self) -> String {
        let recipe = self.type_.recipe();
        match (self.image.as_str(), self.version.as_str()) {
            ("", "") => format!("{}:{}", recipe.repository, recipe.tag),
            ("", version) => format!("{}:{version}", recipe.repository),
            (image, _) => image.into(),
        }
    }

    pub fn port(&self) -> i32 {
        self.port.unwrap_or(self.type_.recipe().port)
    }

    /// The size of its volume, if its type has one.
    pub fn storage(&self) -> Option<String> {
        let size = || self.storage_size.as_ref().map_or("1Gi".into(), quantity);
        self.type_.recipe().data.map(|_| size())
    }

    /// The app's variable for the connection URL.
    pub fn variable(&self) -> &str {
        match self.env_var_name.as_str() {
            "" => self.type_.recipe().url.0,
            name => name,
        }
    }

    /// Fields are named from the dependency down.
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let recipe = self.type_.recipe();
        check_port(self.port, "port")?;
        if let Some((name, _)) = recipe
            .other_ports
            .iter()
            .find(|other| other.1 == self.port())
        {
            return Err(Invalid::new("port", format!("is taken by its {name} port")));
        }
        check_variable(self.variable(), "envVarName")?;
        check_quantity(self.storage_size.as_ref(), "storageSize")?;
        check_container(&self.env, self.resources.as_ref())?;
        let settings = self.env.iter().enumerate();
        for (index, setting) in settings.filter(|(_, setting)| recipe.is_setting(&setting.name)) {
            let is_named = |(secret, _)| names::is_dns_subdomain(secret);
            require(
                !setting.value.is_empty() || setting.secret().is_some_and(is_named),
                &format!("env[{index}]"),
                format_args!("{} needs a value or a secretKeyRef", setting.name),
            )?;
        }
        let is_name = |key: &str| names::is_dns_label(key) && key.len() <= MAX_KEY_LENGTH;
        require(
            self.key().is_none_or(is_name),
            "sharedKey",
            format_args!("must be at most {MAX_KEY_LENGTH} lower-case letters, digits and dashes"),
        )
    }

    pub(super) fn ignored_fields(&self, at: &str) -> Vec<Invalid> {
        let has_volume = self.type_.recipe().data.is_some();
        ignored(
            at,
            &[
                (
                    !self.shared && !self.shared_key.is_empty(),
                    "sharedKey",
                    " without shared: true",
                ),
                (
                    !self.image.is_empty() && !self.version.is_empty(),
                    "version",
                    " beside image",
                ),
                (
                    self.storage_size.is_some() && !has_volume,
                    "storageSize",
                    " for a type with no volume",
                ),
            ],
        )
    }
}

/// The Secret of the instance with this name.
pub fn secret_of(instance: &str) -> String {
    format!("{instance}-credentials")
}

/// The PersistentVolumeClaim of the instance with this name.
pub fn claim_of(instance: &str) -> String {
    format!("{instance}-data")
}
