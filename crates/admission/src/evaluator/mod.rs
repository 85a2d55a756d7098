//! The evaluator: one engine, embedded in the webhook or behind a Unix socket.

mod client;
mod engine;
mod fair_pool;
mod lookup;
mod metrics;
mod pod;
mod protocol;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use client::Client;
pub use engine::Engine;
pub use fair_pool::FairPool;
pub use server::Server;
use tidegate_policy::StatusCause;
use tidegate_runtime::Shutdown;

/// Probes give up after a second by default.
const READY_LIMIT: Duration = Duration::from_millis(800);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// Can reviews be judged?
    Ready,
    /// May this write go ahead?
    Validate,
    /// Which annotations should this workload carry?
    Stamp,
    /// Must this new Pod wait for its version's checks?
    Pod,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub question: Question,
    /// The request's namespace, so that it can be queued and looked up before it is parsed.
    pub namespace: String,
    /// The AdmissionReview, exactly as the API server sent it.
    pub review: Bytes,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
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
    /// Whether the Pod gets the lifecycle's scheduling gate.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// Whether the kind is another program's in this install, though we have a module for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
}

/// Why a review got no verdict.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    NotReady,
    Stale,
    Unreachable,
    Timeout,
    Overloaded,
    /// The API server did not answer a question of ours.
    Lookup,
    Malformed,
    Crashed,
}

impl Cause {
    /// The values of the metric label, in the order of the variants.
    pub const LABELS: [&str; 8] = [
        "not_ready",
        "stale",
        "unreachable",
        "timeout",
        "overloaded",
        "lookup",
        "malformed",
        "crashed",
    ];

    pub fn because(self, detail: impl std::fmt::Display) -> Failure {
        Failure {
            cause: self,
            detail: detail.to_string(),
        }
    }

    /// Whether the same request may fare better later.
    pub fn is_transient(self) -> bool {
        !matches!(self, Self::Malformed | Self::Crashed)
    }
}

impl From<fair_pool::Error> for Failure {
    fn from(error: fair_pool::Error) -> Self {
        match error {
            fair_pool::Error::Crashed => Cause::Crashed.because(error),
            _ => Cause::Overloaded.because(error),
        }
    }
}

/// Where the webhook takes its questions.
pub enum Evaluator {
    Embedded(Arc<Engine>),
    Sidecar(Client),
}

impl Evaluator {
    pub async fn ask(&self, query: Query, limit: Duration) -> Result<Answer, Failure> {
        let answer = async {
            match self {
                Self::Embedded(engine) => engine.answer(query).await,
                Self::Sidecar(client) => client.ask(&query).await,
            }
        };
        (tokio::time::timeout(limit, answer).await).unwrap_or_else(|_| {
            Err(Cause::Timeout.because(format_args!(
                "the evaluator did not answer within {limit:?}"
            )))
        })
    }

    /// Once the webhook is told to stop, keeps the sidecar running until this
    /// is dropped: a pod's containers are all signalled at once. Never returns.
    pub async fn keep_through(&self, shutdown: &Shutdown) {
        shutdown.requested().await;
        if let Self::Sidecar(client) = self
            && let Ok(_hold) = client.hold().await
        {
            tracing::info!("the sidecar will wait for the drain");
            std::future::pending::<()>().await;
        }
        std::future::pending().await
    }

    pub async fn readiness(&self) -> Result<(), String> {
        let query = Query {
            question: Question::Ready,
            namespace: String::new(),
            review: Bytes::new(),
        };
        let answer = self.ask(query, READY_LIMIT).await;
        answer.map(drop).map_err(|failure| failure.detail)
    }
}
