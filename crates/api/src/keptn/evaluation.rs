//! An evaluation: objectives that KeptnMetrics must meet.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::fields::reference;
use super::metric::{Reading, ReadingError};
use super::progress::State;
use super::task::default_retries;
use crate::kardinal::{Operator, Threshold};
use crate::shape::{Invalid, Shape, Warnings, at_least, ignored};
use crate::time::GoDuration;

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnEvaluationDefinition",
    shortname = "ked",
    namespaced,
    doc = "Objectives on KeptnMetrics. A phase runs them, and gates read them as evaluations[NAME]."
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnEvaluationDefinitionSpec {
    /// All of these must be met.
    pub objectives: Vec<Objective>,
    /// How many attempts a phase makes in all.
    #[serde(default = "default_retries")]
    pub retries: i32,
    /// The time between two attempts.
    #[serde(default = "default_interval")]
    pub retry_interval: GoDuration,
}

fn default_interval() -> GoDuration {
    GoDuration("5s".into())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Objective {
    /// The metric to read.
    pub keptn_metric_ref: MetricRef,
    /// < or > and then a number, such as <0.01.
    pub evaluation_target: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MetricRef {
    /// The KeptnMetric's name.
    pub name: String,
    /// Its own namespace, a policy namespace or the shared one. When absent, its own and then the shared one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

/// How one objective fared.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub met: bool,
    /// Empty when the metric has no value that counts.
    pub value: String,
    pub message: String,
}

/// Why an objective has nothing to compare.
#[derive(Debug, thiserror::Error)]
enum ObjectiveError<'a> {
    #[error("{0:?} is not < or > followed at once by a number, such as <0.01")]
    Target(&'a str),
    #[error("KeptnMetric {0} does not exist")]
    NoMetric(&'a str),
    #[error("KeptnMetric {0} {1}")]
    NoValue(&'a str, ReadingError),
}

impl Objective {
    fn target(&self) -> Result<Threshold, ObjectiveError<'_>> {
        let text = &self.evaluation_target;
        let parsed = [('<', Operator::Lt), ('>', Operator::Gt)]
            .into_iter()
            .find_map(|(sign, operator)| {
                let value = text
                    .strip_prefix(sign)?
                    .parse()
                    .ok()
                    .filter(|number: &f64| !number.is_nan())?;
                Some(Threshold { operator, value })
            });
        parsed.ok_or(ObjectiveError::Target(text))
    }

    /// Judges the metric's [`reading`](super::KeptnMetric::reading), or the lack of such a metric.
    pub fn judge(&self, metric: Option<&Result<Reading, ReadingError>>, now: Timestamp) -> Outcome {
        let (name, wanted) = (&self.keptn_metric_ref.name, &self.evaluation_target);
        let compared = self.target().and_then(|target| {
            let reading = metric.ok_or(ObjectiveError::NoMetric(name))?;
            let value = reading
                .as_ref()
                .map_err(ReadingError::clone)
                .and_then(|reading| reading.at(now));
            let value = value.map_err(|error| ObjectiveError::NoValue(name, error))?;
            Ok((
                value,
                value.parse().is_ok_and(|number| target.is_met_by(number)),
            ))
        });
        match compared {
            Ok((value, met)) => {
                let verb = if met { "met" } else { "did not meet" };
                let message = format!("value '{value}' {verb} objective '{wanted}'");
                Outcome {
                    met,
                    value: value.into(),
                    message,
                }
            }
            Err(error) => Outcome {
                met: false,
                value: String::new(),
                message: error.to_string(),
            },
        }
    }
}

impl Shape for KeptnEvaluationDefinition {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        for (index, objective) in spec.objectives.iter().enumerate() {
            let field = |rest| format!("spec.objectives[{index}].{rest}");
            let MetricRef { name, namespace } = &objective.keptn_metric_ref;
            reference(name, "KeptnMetric", &field("keptnMetricRef.name"))?;
            if !namespace.is_empty() {
                reference(namespace, "Namespace", &field("keptnMetricRef.namespace"))?;
            }
            objective
                .target()
                .map_err(|error| Invalid::new(field("evaluationTarget"), error))?;
        }
        at_least(0, Some(spec.retries), "spec.retries")?;
        spec.retry_interval.parse("spec.retryInterval")?;
        let empty = spec.objectives.is_empty();
        Ok(Warnings::from_iter(empty.then(|| {
            "spec.objectives is empty, so it always passes".into()
        })))
    }
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnEvaluation",
    shortname = "ke",
    namespaced,
    status = "EvaluationStatus",
    doc = "One run of a KeptnEvaluationDefinition.",
    printcolumn = r#"{"name":"AppName","type":"string","jsonPath":".spec.appName"}"#,
    printcolumn = r#"{"name":"WorkloadName","type":"string","jsonPath":".spec.workload"}"#,
    printcolumn = r#"{"name":"RetryCount","type":"integer","jsonPath":".status.retryCount"}"#,
    printcolumn = r#"{"name":"OverallStatus","type":"string","jsonPath":".status.overallStatus"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnEvaluationSpec {
    /// The definition, in this namespace or else the shared one.
    pub evaluation_definition: String,
    /// The KeptnWorkload that it is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub workload: String,
    /// That workload's version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub workload_version: String,
    /// The KeptnApp that it is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub app_name: String,
    /// That app's version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    /// pre-eval or post-eval.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub check_type: String,
    /// How many attempts it makes in all.
    #[serde(default = "default_retries")]
    pub retries: i32,
    /// The time between two attempts.
    #[serde(default = "default_interval")]
    pub retry_interval: GoDuration,
    /// Obsolete, and refused.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fail_action: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct EvaluationStatus {
    /// Pending, Progressing, Succeeded or Failed.
    pub overall_status: State,
    /// How many attempts it has made.
    pub retry_count: i32,
    /// Each objective, under its metric's name. A second one on a metric is NAME#2.
    pub evaluation_status: BTreeMap<String, ObjectiveStatus>,
    /// Why it cannot make an attempt.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the first attempt was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    /// When the last attempt was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempt_time: Option<Timestamp>,
    /// When it passed or gave up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ObjectiveStatus {
    /// The metric's value.
    pub value: String,
    /// Succeeded or Failed.
    pub status: State,
    /// The comparison that was made, or why none could be.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Shape for KeptnEvaluation {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        let field = "spec.evaluationDefinition";
        reference(
            &spec.evaluation_definition,
            "KeptnEvaluationDefinition",
            field,
        )?;
        at_least(0, Some(spec.retries), "spec.retries")?;
        spec.retry_interval.parse("spec.retryInterval")?;
        Ok(Warnings::new())
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let reason = " since blockDeployment in KeptnConfig replaced it";
        ignored(
            "spec",
            &[(!self.spec.fail_action.is_empty(), "failAction", reason)],
        )
    }
}
