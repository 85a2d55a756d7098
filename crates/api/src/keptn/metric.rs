//! KeptnMetric: a query whose value is kept current, and the server that answers it.

use std::time::Duration;

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::fields::{reference, web_address};
use super::task::Named;
use crate::shape::{Invalid, Shape, Warnings, at_least, ignored, not_blank, require};
use crate::time;
use crate::time::GoDuration;

/// A value is stale once this many queries should have replaced it.
const STALE_AFTER_INTERVALS: u32 = 3;
const DEFAULT_RANGE: Duration = Duration::from_secs(300);
const PROVIDER_TYPES: [&str; 3] = ["prometheus", "thanos", "cortex"];
/// Prometheus refuses a range query with more.
const MAX_POINTS: u128 = 11_000;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "metrics.keptn.sh",
    version = "v1",
    kind = "KeptnMetric",
    namespaced,
    status = "MetricStatus",
    doc = "A query that is run on an interval, for evaluations to read.",
    printcolumn = r#"{"name":"Provider","type":"string","jsonPath":".spec.provider.name"}"#,
    printcolumn = r#"{"name":"Query","type":"string","jsonPath":".spec.query"}"#,
    printcolumn = r#"{"name":"Value","type":"string","jsonPath":".status.value"}"#,
    printcolumn = r#"{"name":"Updated","type":"date","jsonPath":".status.lastUpdated"}"#,
    printcolumn = r#"{"name":"Error","type":"string","jsonPath":".status.errMsg"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnMetricSpec {
    /// A KeptnMetricsProvider in this namespace.
    pub provider: Named,
    /// PromQL that gives exactly one series.
    pub query: String,
    /// How often to query. A value older than three intervals meets no objective.
    pub fetch_interval_seconds: i32,
    /// Makes it a range query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Range {
    /// How far back the range reaches. 5m when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
    /// The time between samples. Without it, the value is the present one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<GoDuration>,
    /// How the samples become one value: max, min, avg, median, p90, p95 or p99.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub aggregation: Option<Aggregation>,
    /// Keeps this many results in status.intervalResults, instead of one in status.value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<i32>"))]
    pub stored_results: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Aggregation {
    Max,
    Min,
    Avg,
    Median,
    P90,
    P95,
    P99,
}

impl Range {
    /// How far back it reaches, and the time between its samples.
    pub fn window(&self) -> Result<(Duration, Duration), Invalid> {
        const STEP: &str = "spec.range.step";
        let length = time::interval(self.interval.as_ref(), DEFAULT_RANGE, "spec.range.interval")?;
        let step = match (&self.step, self.aggregation) {
            (None, None) => length,
            (Some(step), Some(_)) => step.parse(STEP)?,
            (Some(_), None) => {
                let reason = "is required with a step: max, min, avg, median, p90, p95 or p99";
                return Err(Invalid::new("spec.range.aggregation", reason));
            }
            (None, Some(_)) => return Err(Invalid::new(STEP, "is required with an aggregation")),
        };
        let few = length.as_nanos() / step.as_nanos() <= MAX_POINTS;
        require(
            few,
            STEP,
            format_args!("gives more than {MAX_POINTS} samples"),
        )?;
        Ok((length, step))
    }

    /// The one value of `samples`, which are oldest first.
    pub fn reduce(&self, mut samples: Vec<f64>) -> Option<f64> {
        let (newest, count) = (*samples.last()?, samples.len());
        samples.sort_by(f64::total_cmp);
        let percentile = |percent: usize| samples[(count * percent).div_ceil(100) - 1];
        Some(match self.aggregation {
            None => newest,
            Some(Aggregation::Min) => samples[0],
            Some(Aggregation::Max) => samples[count - 1],
            Some(Aggregation::Avg) => samples.iter().sum::<f64>() / count as f64,
            Some(Aggregation::Median) => samples[(count - 1) / 2].midpoint(samples[count / 2]),
            Some(Aggregation::P90) => percentile(90),
            Some(Aggregation::P95) => percentile(95),
            Some(Aggregation::P99) => percentile(99),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct MetricStatus {
    #[serde(flatten)]
    pub last: Sample,
    /// The value in base64.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub raw_value: String,
    /// With spec.range.storedResults, the last results, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interval_results: Vec<IntervalResult>,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Sample {
    /// What the query gave when it last worked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// When the query last ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_updated: Option<Timestamp>,
    /// Why it failed. While this is set, the value meets no objective.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub err_msg: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IntervalResult {
    #[serde(flatten)]
    pub sample: Sample,
    /// The range that was queried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
}

/// A metric's value, and the last instant at which it counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub value: String,
    /// `None` only in a file that gives no `lastUpdated`.
    pub expires: Option<Timestamp>,
}

/// Why a KeptnMetric has no value that counts. Each message completes "KeptnMetric NAME ...".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadingError {
    #[error("has not been queried yet")]
    NotQueried,
    #[error("has not been queried since it was changed")]
    SpecChanged,
    #[error("has no current value: {0}")]
    QueryFailed(String),
    #[error("has been stale since {0:.0}, three intervals after the last query")]
    Stale(Timestamp),
    #[error("is invalid: {0}")]
    Invalid(String),
    /// One of the others, as the controller published it.
    #[error("{0}")]
    Published(String),
}

impl Reading {
    /// The value, unless it is stale.
    pub fn at(&self, now: Timestamp) -> Result<&str, ReadingError> {
        match self.expires {
            Some(at) if now > at => Err(ReadingError::Stale(at)),
            _ => Ok(&self.value),
        }
    }
}

impl KeptnMetricSpec {
    pub fn interval(&self) -> Duration {
        Duration::from_secs(self.fetch_interval_seconds.max(1).unsigned_abs().into())
    }

    pub fn stored_results(&self) -> usize {
        (self.range.as_ref().and_then(|range| range.stored_results)).map_or(0, usize::from)
    }
}

impl KeptnMetric {
    /// The value that objectives are judged on.
    pub fn reading(&self) -> Result<Reading, ReadingError> {
        let status = self.status.as_ref().ok_or(ReadingError::NotQueried)?;
        let generations = status.observed_generation.zip(self.metadata.generation);
        if generations.is_some_and(|(observed, current)| observed < current) {
            return Err(ReadingError::SpecChanged);
        }
        let sample = match self.spec.stored_results() {
            0 => &status.last,
            _ => {
                &status
                    .interval_results
                    .last()
                    .ok_or(ReadingError::NotQueried)?
                    .sample
            }
        };
        if !sample.err_msg.is_empty() {
            return Err(ReadingError::QueryFailed(sample.err_msg.clone()));
        }
        let is_stored = self.metadata.resource_version.is_some();
        if sample.value.is_empty() || (is_stored && sample.last_updated.is_none()) {
            return Err(ReadingError::NotQueried);
        }
        let lifetime = self.spec.interval() * STALE_AFTER_INTERVALS;
        Ok(Reading {
            value: sample.value.clone(),
            expires: sample
                .last_updated
                .and_then(|at| at.checked_add(lifetime).ok()),
        })
    }
}

impl Shape for KeptnMetric {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        reference(
            &spec.provider.name,
            "KeptnMetricsProvider",
            "spec.provider.name",
        )?;
        not_blank(&spec.query, "spec.query")?;
        at_least(
            1,
            Some(spec.fetch_interval_seconds),
            "spec.fetchIntervalSeconds",
        )?;
        spec.range.as_ref().map(Range::window).transpose()?;
        Ok(Warnings::new())
    }
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "metrics.keptn.sh",
    version = "v1",
    kind = "KeptnMetricsProvider",
    shortname = "kmp",
    namespaced,
    doc = "A server that answers the KeptnMetrics of its namespace."
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnMetricsProviderSpec {
    /// prometheus, thanos or cortex. They speak the same API.
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// The server's base URL, without /api/v1.
    pub target_server: String,
    /// A Secret in this namespace with user and password, or token, and optionally ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<SecretKeyRef>,
    /// Refused: certificates are always verified.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure_skip_tls_verify: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Refused: the keys have fixed names.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// Refused: a Secret that is named must exist.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl KeptnMetricsProviderSpec {
    pub fn secret(&self) -> Option<&str> {
        (self
            .secret_key_ref
            .as_ref()
            .map(|secret| secret.name.as_str()))
        .filter(|name| !name.is_empty())
    }
}

impl Shape for KeptnMetricsProvider {
    fn check(&self) -> Result<Warnings, Invalid> {
        const SERVER: &str = "spec.targetServer";
        let spec = &self.spec;
        let known = PROVIDER_TYPES.contains(&spec.type_.as_str());
        let reason = format!(
            "{:?} is not supported; use prometheus, thanos or cortex",
            spec.type_
        );
        require(known, "spec.type", reason)?;
        let url = web_address(&spec.target_server, SERVER)?;
        let anonymous = url.username().is_empty() && url.password().is_none();
        require(
            anonymous,
            SERVER,
            "must not hold credentials; use spec.secretKeyRef",
        )?;
        if let Some(name) = spec.secret() {
            reference(name, "Secret in this namespace", "spec.secretKeyRef.name")?;
        }
        Ok(Warnings::new())
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let secret = self.spec.secret_key_ref.clone().unwrap_or_default();
        ignored(
            "spec",
            &[
                (
                    self.spec.insecure_skip_tls_verify,
                    "insecureSkipTlsVerify",
                    " since certificates are always verified, by the Secret's ca.crt if it has one",
                ),
                (
                    !secret.key.is_empty(),
                    "secretKeyRef.key",
                    " since the keys are user and password, or token",
                ),
                (
                    secret.optional,
                    "secretKeyRef.optional",
                    " since the Secret must exist",
                ),
            ],
        )
    }
}
