//! The parts of a container that an app, a dependency and a runner all have.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::EnvVarSource;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shape::{Invalid, parse, require};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct EnvVar {
    /// The variable's name.
    pub name: String,
    /// Its value, in which $(NAME) stands for an earlier variable.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// Where the value comes from instead, as in a Pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    pub value_from: Option<Value>,
}

impl EnvVar {
    /// The Secret and the key that the value comes from.
    pub fn secret(&self) -> Option<(&str, &str)> {
        let source = &self.value_from.as_ref()?["secretKeyRef"];
        source["name"].as_str().zip(source["key"].as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Resources {
    /// CPU to reserve, such as 100m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub cpu_request: Option<IntOrString>,
    /// The most CPU to use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub cpu_limit: Option<IntOrString>,
    /// Memory to reserve, such as 128Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub memory_request: Option<IntOrString>,
    /// The most memory to use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::schema::IntOrString>"))]
    pub memory_limit: Option<IntOrString>,
}

pub fn quantity(written: &IntOrString) -> String {
    match written {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text.clone(),
    }
}

pub(super) fn check_quantity(written: Option<&IntOrString>, field: &str) -> Result<(), Invalid> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"^([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$").ok()
    });
    let Some(text) = written.map(quantity) else {
        return Ok(());
    };
    let holds = FORM.as_ref().is_some_and(|form| form.is_match(&text));
    let reason = format_args!("{text:?} is not a quantity such as 500m or 2Gi");
    require(holds, field, reason)
}

pub(super) fn check_port(port: Option<i32>, field: &str) -> Result<(), Invalid> {
    let holds = port.is_none_or(|port| (1..=65535).contains(&port));
    require(holds, field, "must be between 1 and 65535")
}

pub(super) fn check_variable(name: &str, field: &str) -> Result<(), Invalid> {
    let holds = !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic() && c != '=');
    let reason = format_args!("{name:?} cannot name a variable");
    require(holds, field, reason)
}

/// Checks the fields `env` and `resources`.
pub(super) fn check_container(env: &[EnvVar], limits: Option<&Resources>) -> Result<(), Invalid> {
    let mut seen = BTreeSet::new();
    for (index, variable) in env.iter().enumerate() {
        let field = format!("env[{index}].name");
        check_variable(&variable.name, &field)?;
        let reason = format_args!("{} is set twice", variable.name);
        require(seen.insert(&variable.name), &field, reason)?;
        if let Some(source) = &variable.value_from {
            let field = format!("env[{index}].valueFrom");
            parse::<EnvVarSource>(source).map_err(|error| error.under(&field))?;
            require(variable.value.is_empty(), &field, "excludes value")?;
        }
    }
    let Some(limits) = limits else { return Ok(()) };
    check_quantity(limits.cpu_request.as_ref(), "resources.cpuRequest")?;
    check_quantity(limits.cpu_limit.as_ref(), "resources.cpuLimit")?;
    check_quantity(limits.memory_request.as_ref(), "resources.memoryRequest")?;
    check_quantity(limits.memory_limit.as_ref(), "resources.memoryLimit")
}
