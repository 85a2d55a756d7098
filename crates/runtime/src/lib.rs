//! What every long-running process shares: TLS, HTTP limits, leader election,
//! telemetry and shutdown.

pub mod admin;
pub mod body;
pub mod facts;
pub mod http;
pub mod leader;
pub mod metrics;
mod shutdown;
pub mod telemetry;
pub mod tls;

use std::net::SocketAddr;

use rustix::process::{Resource, getrlimit, setrlimit};
use tracing::level_filters::LevelFilter;

pub use shutdown::Shutdown;

/// Container runtimes may start a process with room for 1,024 open files, fewer
/// than a full set of connections needs.
pub fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

/// The flags of every long-running process.
#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {
    /// Serve /healthz, /readyz and /metrics on this address, over plain HTTP
    #[arg(long, value_name = "ADDR")]
    pub admin_listen: Option<SocketAddr>,

    /// The least severe log lines to write: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,

    /// Send traces to this OTLP/HTTP collector, such as http://collector:4318
    #[arg(long, value_name = "URL")]
    pub otlp_endpoint: Option<url::Url>,
}
