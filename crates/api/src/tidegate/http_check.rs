//! HttpCheck: a question to an outside system, such as an incident tool.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::kardinal::LocalSecretRef;
use crate::names;
use crate::shape::{Invalid, Shape, Warnings, anonymous_url, not_blank, require};
use crate::time::{self, GoDuration};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "HttpCheck",
    category = "tidegate",
    namespaced,
    status = "HttpCheckStatus",
    derive = "PartialEq",
    doc = "A URL whose JSON reply is judged on an interval. Gates read the result as checks[NAME].",
    printcolumn = r#"{"name":"Passed","type":"boolean","jsonPath":".status.passed"}"#,
    printcolumn = r#"{"name":"Evaluated","type":"date","jsonPath":".status.lastEvaluatedAt"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct HttpCheckSpec {
    /// The address to GET. Outside a policy namespace, its host must be in the install's allowedHosts.
    pub url: String,
    /// A Secret in this namespace with authorization, token, or username and password, and optionally ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalSecretRef>,
    /// How often to ask, from 1s up. 1m when absent. A result older than three intervals fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
    /// CEL over body and now. The check passes when it is true.
    pub expression: String,
    /// CEL over body and now, for the value that gates read.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value_expression: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct HttpCheckStatus {
    /// What the expression gave. Absent if there was no reply that it could judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    /// What the valueExpression gave.
    #[serde(skip_serializing_if = "serde_json::Value::is_null")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    pub value: serde_json::Value,
    /// The result in words, or why there is none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When the URL was last asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_evaluated_at: Option<Timestamp>,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

impl HttpCheckSpec {
    pub fn interval(&self) -> Result<Duration, Invalid> {
        time::interval(self.interval.as_ref(), DEFAULT_INTERVAL, "spec.interval")
    }
}

impl Shape for HttpCheck {
    fn check(&self) -> Result<Warnings, Invalid> {
        anonymous_url(&self.spec.url, "spec.url")?;
        not_blank(&self.spec.expression, "spec.expression")?;
        self.spec.interval()?;
        if let Some(LocalSecretRef { name }) = &self.spec.secret_ref {
            let reason = format!("{name:?} cannot name a Secret in this namespace");
            require(names::is_dns_subdomain(name), "spec.secretRef.name", reason)?;
        }
        Ok(Warnings::new())
    }
}
