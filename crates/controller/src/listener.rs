//! The controller's HTTP port, for CI and git hosts. Modules bring the routes.

use std::net::SocketAddr;

use axum::Router;

use tidegate_runtime::Shutdown;
use tidegate_runtime::http::Server;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Requests from CI and git hosts")]
pub struct Listener {
    /// Serve the Bundle API and git hosts' webhooks on this address, over plain HTTP
    #[arg(long, value_name = "ADDR")]
    http_listen: Option<SocketAddr>,

    /// A bearer token for the Bundle API, shared by the Pipelines that ask for it; prefer the variable to the flag
    #[arg(long, value_name = "TOKEN")]
    bundle_api_token: Option<String>,

    /// Turn git hosts' webhooks on, signed with this secret; prefer the variable to the flag
    #[arg(long, value_name = "SECRET")]
    scm_webhook_secret: Option<String>,
}

impl Listener {
    /// Empty when it is not set.
    pub fn bundle_api_token(&self) -> &str {
        self.bundle_api_token.as_deref().unwrap_or_default().trim()
    }

    /// Empty when it is not set.
    pub fn scm_webhook_secret(&self) -> &str {
        self.scm_webhook_secret
            .as_deref()
            .unwrap_or_default()
            .trim()
    }

    /// Serves in the background, on leader and standbys alike, if `--http-listen` is set.
    pub async fn start(&self, routes: Router, shutdown: &Shutdown) -> anyhow::Result<()> {
        if let Some(address) = self.http_listen {
            tokio::spawn(
                Server::bind("http", address)
                    .await?
                    .serve(routes, shutdown.clone()),
            );
        }
        Ok(())
    }
}
