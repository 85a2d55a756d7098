//! PromotionStep: one Bundle's way into one environment.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::shape::{Invalid, Shape, Warnings, either};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "PromotionStep",
    shortname = "ps",
    namespaced,
    category = "tidegate",
    status = "PromotionStepStatus",
    doc = "The progress of one Bundle into one environment. Only the controller writes it.",
    printcolumn = r#"{"name":"Environment","type":"string","jsonPath":".spec.environment"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PromotionStepSpec {
    /// The Pipeline.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pipeline: String,
    /// Another spelling of pipeline.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pipeline_name: String,
    /// The Bundle.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bundle: String,
    /// Another spelling of bundle.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bundle_name: String,
    /// The environment.
    pub environment: String,
    /// The region, in an environment that lists some.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub region: String,
    /// The shard whose controller carries it out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub shard: String,
    /// How the version is written: the update strategy, or config.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub step_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PromotionStepStatus {
    /// How far it has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<StepState>,
    /// The same as state, but AbortedByAlarm and RollingBack read Failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<StepState>,
    /// What it waits for, or why it ended.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Its pull request.
    #[serde(default, rename = "prURL", skip_serializing_if = "String::is_empty")]
    pub pr_url: String,
    /// When that was merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pr_merged_at: Option<Timestamp>,
    /// Who merged it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub merged_by: String,
    /// The branch that it pushed to.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch_name: String,
    /// What it produced.
    #[serde(default)]
    pub outputs: StepOutputs,
    /// What each gate last said.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gate_results: Vec<super::GateResult>,
    /// When it first began to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the new version reached the target branch or the Application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployed_at: Option<Timestamp>,
    /// When it entered its state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_since: Option<Timestamp>,
    /// The git host has asked for no request before this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_limited_until: Option<Timestamp>,
    /// When an unmerged pull request fails it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_for_merge_expiry: Option<Timestamp>,
    /// When it fails unless a probe finds it healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check_expiry: Option<Timestamp>,
    /// Since when its timeouts have stood still, for a pause or a closed gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_stopped_at: Option<Timestamp>,
    /// How many probes in a row have failed.
    #[serde(default)]
    pub consecutive_health_failures: i32,
    /// When the last of them was counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_health_failure_at: Option<Timestamp>,
    /// When the current bake began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bake_started_at: Option<Timestamp>,
    /// How long it has baked.
    #[serde(default)]
    pub bake_elapsed_minutes: i64,
    /// How often the bake started again.
    #[serde(default)]
    pub bake_resets: i64,
    /// Events that NotificationHooks have yet to be told of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsent_events: Vec<super::UnsentEvent>,
    /// The state, for tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StepOutputs {
    /// The same as branchName.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    /// The commit that holds the new version.
    #[serde(
        default,
        rename = "commitSHA",
        skip_serializing_if = "String::is_empty"
    )]
    pub commit_sha: String,
    /// The same as prURL.
    #[serde(default, rename = "prURL", skip_serializing_if = "String::is_empty")]
    pub pr_url: String,
    /// The pull request's number.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pr_number: String,
    /// The PRStatus that tracks it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pr_status: String,
    /// The Bundle that rolls it back.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rollback_bundle: String,
}

/// In the order in which a step passes through them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum StepState {
    #[default]
    Pending,
    Promoting,
    WaitingForMerge,
    HealthChecking,
    Verified,
    Failed,
    AbortedByAlarm,
    RollingBack,
}

impl StepState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The state as `status.phase` shows it.
    pub fn phase(self) -> Self {
        self.min(Self::Failed)
    }

    pub fn is_final(self) -> bool {
        self >= Self::Verified
    }
}

impl PromotionStep {
    pub fn state(&self) -> StepState {
        self.status
            .as_ref()
            .and_then(|status| status.state)
            .unwrap_or_default()
    }
}

impl Shape for PromotionStep {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        either(
            ("spec.pipeline", &spec.pipeline),
            ("spec.pipelineName", &spec.pipeline_name),
        )?;
        either(
            ("spec.bundle", &spec.bundle),
            ("spec.bundleName", &spec.bundle_name),
        )?;
        Ok(Warnings::new())
    }
}
