//! The flags that every long-running process takes.

use std::net::SocketAddr;

use tracing::level_filters::LevelFilter;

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
