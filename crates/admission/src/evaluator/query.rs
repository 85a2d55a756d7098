//! What the webhook asks the evaluator, and what it gets back.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidegate_policy::StatusCause;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueryKind {
    /// Can reviews be judged?
    Ready,
    /// Is the caller a Pod?
    Caller,
    /// May this write go ahead?
    Validate,
    /// May this write to a workload's `scale` go ahead?
    Scale,
    /// May the Helm release in this Secret be applied?
    Helm,
    /// May this change to a ConfigMap go ahead?
    Configuration,
    /// Which annotations should this workload carry?
    Stamp,
    /// Must this new Pod wait for its version's checks?
    Pod,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: QueryKind,
    /// The request's namespace, so that it can be queued and looked up before it is parsed.
    pub namespace: String,
    /// Where the review came from. Absent when a certificate has shown who sent it.
    pub caller: Option<IpAddr>,
    /// The AdmissionReview, exactly as the API server sent it.
    pub review: Bytes,
    /// Set on a `Validate` of which the webhook has read only the head. It fails as malformed unless
    /// the rest is as the API server writes it.
    pub is_unread: bool,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denial: Option<String>,
    /// The closed gates behind a denial, and when they open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<StatusCause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For the API server's audit log.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub audit: BTreeMap<String, String>,
    /// Annotations to set or, without a value, to remove.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stamps: Vec<(String, Option<String>)>,
    /// The digests to pin the workload to, if they are not the ones it has. Empty removes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pins: Option<String>,
    /// Whether the Pod gets the lifecycle's scheduling gate.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// Whether the kind is another program's in this install, though we have a module for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
    /// Whether the caller is a Pod. It is told no reason, and what it asked is not logged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_bare: bool,
    /// For the log of a webhook that has read only the head of the review.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_dry_run: bool,
    /// Whether the stamps come from a snapshot that could not be confirmed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unconfirmed: bool,
}
