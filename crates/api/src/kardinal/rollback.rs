//! RollbackPolicy: rolls a Pipeline's Bundles back after failed probes.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::shape::{Invalid, Shape, Warnings, at_least, either, require};

/// How many probes in a row must fail, where nothing says otherwise.
pub const DEFAULT_FAILURE_THRESHOLD: i32 = 3;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "RollbackPolicy",
    shortname = "rbp",
    namespaced,
    category = "tidegate",
    status = "RollbackPolicyStatus",
    doc = "Returns an environment to its last good version when a new one keeps failing its probes.",
    printcolumn = r#"{"name":"Failures","type":"integer","jsonPath":".status.consecutiveFailures"}"#,
    printcolumn = r#"{"name":"Rollback","type":"string","jsonPath":".status.rollbackBundleName"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RollbackPolicySpec {
    /// The Pipeline in this namespace that it covers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pipeline: String,
    /// Another spelling of pipeline.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pipeline_name: String,
    /// The one environment that it covers. All when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub environment: String,
    /// The one Bundle that it covers. All when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bundle_ref: String,
    /// How many probes in a row must fail. 3 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<i32>,
    /// Switches it off, or sets the threshold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_rollback: Option<RollbackSwitch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RollbackSwitch {
    /// Whether the policy acts. true when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Another spelling of spec.failureThreshold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RollbackPolicyStatus {
    /// Whether the step last probed was rolled back.
    #[serde(default)]
    pub should_rollback: bool,
    /// That step's failed probes in a row.
    #[serde(default)]
    pub consecutive_failures: i32,
    /// The Bundle that rolls it back.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rollback_bundle_name: String,
    /// When these last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_evaluated_at: Option<Timestamp>,
}

impl RollbackPolicySpec {
    /// The threshold that it sets for a step, if it covers the step.
    pub fn threshold_for(&self, pipeline: &str, environment: &str, bundle: &str) -> Option<i32> {
        let switch = self.auto_rollback.clone().unwrap_or_default();
        let covers = switch.enabled != Some(false)
            && (self.pipeline == pipeline || self.pipeline_name == pipeline)
            && (self.environment.is_empty() || self.environment == environment)
            && (self.bundle_ref.is_empty() || self.bundle_ref == bundle);
        let threshold = self.failure_threshold.or(switch.failure_threshold);
        covers.then_some(threshold.unwrap_or(DEFAULT_FAILURE_THRESHOLD))
    }
}

impl Shape for RollbackPolicy {
    fn check(&self) -> Result<Warnings, Invalid> {
        const NESTED: &str = "spec.autoRollback.failureThreshold";
        let spec = &self.spec;
        either(
            ("spec.pipeline", &spec.pipeline),
            ("spec.pipelineName", &spec.pipeline_name),
        )?;
        let nested = spec
            .auto_rollback
            .as_ref()
            .and_then(|rollback| rollback.failure_threshold);
        at_least(1, spec.failure_threshold, "spec.failureThreshold")?;
        at_least(1, nested, NESTED)?;
        let agree = nested
            .zip(spec.failure_threshold)
            .is_none_or(|(a, b)| a == b);
        require(agree, NESTED, "disagrees with spec.failureThreshold")?;
        Ok(Warnings::new())
    }
}
