//! The evaluator: one engine, embedded in the webhook or behind a Unix socket.

mod callers;
mod client;
mod engine;
mod error;
mod fair_pool;
mod lookup;
mod metrics;
mod pod;
mod protocol;
mod query;
mod reading;
mod scale;
mod schemas;
mod server;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

pub use client::Client;
pub use engine::Engine;
pub use error::{Cause, Error};
pub use fair_pool::FairPool;
pub use query::{Query, QueryKind, Verdict};
pub use server::{ListenError, Server};
use tidegate_runtime::Shutdown;

/// Probes give up after a second by default.
const READY_LIMIT: Duration = Duration::from_millis(800);

/// The engine that the webhook sends its queries to.
pub enum Evaluator {
    Embedded(Arc<Engine>),
    Sidecar(Client),
}

impl Evaluator {
    pub async fn query(&self, query: Query, limit: Duration) -> Result<Verdict, Error> {
        let verdict = async {
            match self {
                Self::Embedded(engine) => engine.query(query).await,
                Self::Sidecar(client) => client.query(&query).await,
            }
        };
        (tokio::time::timeout(limit, verdict).await).unwrap_or_else(|_| {
            Err(Error::new(
                Cause::Timeout,
                format_args!("the evaluator did not answer within {limit:?}"),
            ))
        })
    }

    /// Once the webhook is told to stop, keeps the sidecar running until this
    /// is dropped: a pod's containers are all signalled at once. Never returns.
    pub async fn keep_sidecar_alive(&self, shutdown: &Shutdown) {
        shutdown.requested().await;
        if let Self::Sidecar(client) = self
            && let Ok(_hold) = client.hold().await
        {
            tracing::info!("the sidecar will wait for the drain");
            std::future::pending::<()>().await;
        }
        std::future::pending().await
    }

    pub async fn readiness(&self) -> Result<(), Error> {
        let query = Query {
            kind: QueryKind::Ready,
            namespace: String::new(),
            caller: None,
            review: Bytes::new(),
            is_unread: false,
        };
        self.query(query, READY_LIMIT).await.map(drop)
    }
}
