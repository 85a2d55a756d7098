//! MetricCheck: a Prometheus query and the threshold that it must meet.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::shape::{Invalid, Shape, Warnings, anonymous_url, not_blank, parse, require};
use crate::time::GoDuration;
use crate::{names, time};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "MetricCheck",
    shortname = "mchk",
    category = "tidegate",
    namespaced,
    status = "MetricCheckStatus",
    derive = "PartialEq",
    doc = "A Prometheus query that is run on an interval. Gates read its result as metrics[NAME].",
    printcolumn = r#"{"name":"Result","type":"string","jsonPath":".status.result"}"#,
    printcolumn = r#"{"name":"Value","type":"string","jsonPath":".status.lastValue"}"#,
    printcolumn = r#"{"name":"Evaluated","type":"date","jsonPath":".status.lastEvaluatedAt"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct MetricCheckSpec {
    /// The kind of server.
    #[serde(default)]
    pub provider: MetricProvider,
    /// The server's base URL, without /api/v1.
    #[serde(rename = "prometheusURL")]
    pub prometheus_url: String,
    /// PromQL that gives a scalar or exactly one series.
    pub query: String,
    /// A number beside spec.operator, or an object with value and operator.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    pub threshold: Value,
    /// How the result must compare with a threshold that is a plain number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<Operator>,
    /// How often to query, from 1s up. 1m when absent. A result older than three intervals fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
    /// A Secret in this namespace with token, or username and password, and optionally ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalSecretRef>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum MetricProvider {
    #[default]
    Prometheus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Operator {
    Lt,
    Gt,
    Lte,
    Gte,
    Eq,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LocalSecretRef {
    /// The Secret's name.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MetricCheckStatus {
    /// What the last query gave. Empty if it gave no single number.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_value: String,
    /// Whether that met the threshold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<MetricResult>,
    /// The comparison that was made, or why none could be.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When the last query ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_evaluated_at: Option<Timestamp>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum MetricResult {
    Pass,
    Fail,
}

/// A threshold, whichever way it was spelt. It prints as `< 0.01`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub operator: Operator,
    pub value: f64,
}

impl Threshold {
    /// Whether `observed` passes. NaN never does.
    pub fn is_met_by(self, observed: f64) -> bool {
        match self.operator {
            Operator::Lt => observed < self.value,
            Operator::Gt => observed > self.value,
            Operator::Lte => observed <= self.value,
            Operator::Gte => observed >= self.value,
            Operator::Eq => observed == self.value,
        }
    }
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sign = match self.operator {
            Operator::Lt => "<",
            Operator::Gt => ">",
            Operator::Lte => "<=",
            Operator::Gte => ">=",
            Operator::Eq => "==",
        };
        write!(formatter, "{sign} {}", self.value)
    }
}

impl MetricCheckSpec {
    pub fn threshold(&self) -> Result<Threshold, Invalid> {
        #[derive(Deserialize)]
        struct Nested {
            value: f64,
            operator: Option<Operator>,
        }
        let Nested { value, operator } = match (&self.threshold, self.threshold.as_f64()) {
            (_, Some(value)) => Nested {
                value,
                operator: None,
            },
            (nested @ Value::Object(_), _) => {
                parse(nested).map_err(|error| error.under("spec.threshold"))?
            }
            _ => {
                let reason = "must be a number, or an object with value and operator";
                return Err(Invalid::new("spec.threshold", reason));
            }
        };
        let agree = operator.zip(self.operator).is_none_or(|(a, b)| a == b);
        require(
            agree,
            "spec.operator",
            "disagrees with spec.threshold.operator",
        )?;
        let operator = operator.or(self.operator).ok_or_else(|| {
            let reason = "is required, here or in spec.threshold: lt, gt, lte, gte or eq";
            Invalid::new("spec.operator", reason)
        })?;
        Ok(Threshold { operator, value })
    }

    pub fn interval(&self) -> Result<Duration, Invalid> {
        time::interval(self.interval.as_ref(), DEFAULT_INTERVAL, "spec.interval")
    }

    /// The server's address. An error does not repeat it, since it may hold a password.
    pub fn url(&self) -> Result<Url, Invalid> {
        anonymous_url(&self.prometheus_url, "spec.prometheusURL")
    }
}

impl Shape for MetricCheck {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        spec.url()?;
        not_blank(&spec.query, "spec.query")?;
        spec.threshold()?;
        spec.interval()?;
        if let Some(LocalSecretRef { name }) = &spec.secret_ref {
            let reason = format!("{name:?} cannot name a Secret in this namespace");
            require(names::is_dns_subdomain(name), "spec.secretRef.name", reason)?;
        }
        Ok(Warnings::new())
    }
}
