//! `/healthz`, `/readyz` and `/metrics`, on a plain HTTP port of their own.

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::registry::Registry;

use super::http::{BindError, Server};
use super::options::Options;
use super::shutdown::Shutdown;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves in the background until the process ends, if `--admin-listen` is set.
/// `/readyz` fails with the message of the error that `ready` gives.
pub async fn start<F, E>(
    options: &Options,
    registries: Vec<Registry>,
    shutdown: &Shutdown,
    ready: impl Fn() -> F + Clone + Send + Sync + 'static,
) -> Result<(), BindError>
where
    F: Future<Output = Result<(), E>> + Send + 'static,
    E: std::fmt::Display + 'static,
{
    let Some(address) = options.admin_listen else {
        return Ok(());
    };
    let shutdown = shutdown.clone();
    let readyz = move || async move {
        if shutdown.is_requested() {
            return (StatusCode::SERVICE_UNAVAILABLE, "stopping\n".to_owned());
        }
        match ready().await {
            Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        }
    };
    let registries = Arc::new(registries);
    let metrics = move || async move {
        let mut text = String::new();
        (registries
            .iter()
            .try_for_each(|registry| encode_registry(&mut text, registry)))
        .and_then(|()| encode_eof(&mut text))
        .map(|()| ([(header::CONTENT_TYPE, OPENMETRICS)], text))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics));
    let server = Server::bind("admin", address).await?;
    // Probes and scrapes are answered all through the drain.
    tokio::spawn(server.serve(routes, Shutdown::default()));
    Ok(())
}
