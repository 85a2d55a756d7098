//! The dashboard. Watches keep an `Estate`, pure views turn it into JSON, and the
//! page in `web/` draws that. Nothing here writes to the cluster.

mod assets;
mod cache;
mod host_check;
mod kind;
mod routes;
mod view;
mod violation;
mod watch;

use std::sync::Arc;

use kube::Client;

pub use host_check::Hosts;
use tidegate_module::Modules;
use tidegate_policy::{Settings, User};
use tidegate_runtime::Shutdown;
use tidegate_runtime::facts::Upstream;
use tidegate_runtime::http::Server;

pub struct Options {
    /// Acts as the caller.
    pub client: Client,
    pub user: User,
    pub modules: Modules,
    pub settings: Arc<Settings>,
    /// The namespaces to read. All when empty.
    pub namespaces: Vec<String>,
    pub upstreams: Vec<Upstream>,
    /// The environments whose history the install reads from other clusters.
    pub linked_environments: Vec<String>,
    pub hosts: Hosts,
}

/// Serves until `shutdown` closes.
pub async fn serve(server: Server, options: Options, shutdown: Shutdown) {
    let (estates, _watches) = watch::start(&options);
    let routes = routes::routes(estates, options, shutdown.clone());
    server.serve(routes, shutdown).await;
}
