//! The parts of a PolicyGate that hold CEL, or say which writes a rule judges.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use crate::shape::{Invalid, not_blank, require};
use crate::{names, selector};

/// The most validations that a gate may have, and the most conditions.
pub const MAX_CHECKS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// CEL that must give true.
    pub expression: String,
    /// What a user reads when it does not. The gate's own message when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// CEL that gives the message. If it fails, message is used.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message_expression: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MatchCondition {
    /// What an error calls it.
    pub name: String,
    /// CEL that gives false for a write that the rule leaves alone.
    pub expression: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ExistingViolations {
    Allow,
    Unchanged,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    /// A CEL identifier.
    pub name: String,
    /// CEL that is evaluated when the variable is first read.
    pub expression: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Match {
    /// Each is Kind, for any group, or Kind.group. All workload kinds when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
    /// CREATE, UPDATE or both, which is the default. No gate judges a deletion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<Operation>,
    /// A rule that lists Pod also judges the pod templates of the workload kinds that it does not
    /// list, seen as Pods. Set this to false to judge only the Pods that users create themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub templates: Option<bool>,
    /// Narrows the rule by the labels of the object's Namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub namespace_selector: Option<LabelSelector>,
    /// Narrows the rule by the object's labels, which its author controls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub object_selector: Option<LabelSelector>,
    /// Narrow the rule with CEL. If one is false the rule does not apply, even if another fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<MatchCondition>,
}

impl Match {
    /// Whether it takes in the operation of a request, such as `CREATE`.
    pub fn has_operation(&self, name: &str) -> bool {
        let is_named = |operation: &Operation| <&str>::from(operation) == name;
        self.operations.is_empty() || self.operations.iter().any(is_named)
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        let reason = format_args!("is over the limit of {MAX_CHECKS} entries");
        require(
            self.conditions.len() <= MAX_CHECKS,
            "spec.match.conditions",
            reason,
        )?;
        for (index, condition) in self.conditions.iter().enumerate() {
            let field = |name| format!("spec.match.conditions[{index}].{name}");
            not_blank(&condition.name, &field("name"))?;
            not_blank(&condition.expression, &field("expression"))?;
        }
        for (index, entry) in self.kinds.iter().enumerate() {
            require(
                split_kind(entry).is_some(),
                &format!("spec.match.kinds[{index}]"),
                format_args!("{entry:?} is not a kind such as Deployment or Bundle.kardinal.io"),
            )?;
        }
        selector::check(
            self.namespace_selector.as_ref(),
            "spec.match.namespaceSelector",
        )?;
        selector::check(self.object_selector.as_ref(), "spec.match.objectSelector")
    }
}

/// The kind and group of `Kind` or `Kind.group`, unless it is neither.
pub fn split_kind(text: &str) -> Option<(&str, Option<&str>)> {
    let (kind, group) = match text.split_once('.') {
        Some((kind, group)) => (kind, Some(group)),
        None => (text, None),
    };
    let valid = kind.starts_with(|c: char| c.is_ascii_uppercase())
        && kind.chars().all(|c| c.is_ascii_alphanumeric())
        && group.is_none_or(names::is_dns_subdomain);
    valid.then_some((kind, group))
}

pub(super) fn check_variables(variables: &[Variable]) -> Result<(), Invalid> {
    let mut seen = HashSet::new();
    for (index, Variable { name, expression }) in variables.iter().enumerate() {
        let field = format!("spec.variables[{index}].name");
        let identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        require(
            identifier,
            &field,
            format_args!("{name:?} is not a CEL identifier"),
        )?;
        require(
            seen.insert(name),
            &field,
            format_args!("{name:?} is defined twice"),
        )?;
        not_blank(expression, &format!("spec.variables[{index}].expression"))?;
    }
    Ok(())
}

pub(super) fn check_validations(validations: &[Validation]) -> Result<(), Invalid> {
    let reason = format_args!("is over the limit of {MAX_CHECKS} entries");
    require(validations.len() <= MAX_CHECKS, "spec.validations", reason)?;
    validations
        .iter()
        .enumerate()
        .try_for_each(|(index, validation)| {
            not_blank(
                &validation.expression,
                &format!("spec.validations[{index}].expression"),
            )
        })
}
