//! The dashboard. Watches keep a `ClusterCache`, pure views turn it into JSON, and the
//! page in `web/` draws that. Nothing here writes to the cluster.

mod activity;
mod approvals;
mod assets;
mod cache;
mod copies;
mod host_check;
mod kind;
mod login;
mod options;
mod routes;
mod view;
mod violation;
mod watch;

pub use host_check::AllowedHosts;
pub use login::Login;
pub use options::Options;
use tidegate_runtime::Shutdown;
use tidegate_runtime::http::Server;

/// Serves until `shutdown` closes.
pub async fn serve(server: Server, options: Options, shutdown: Shutdown) {
    let (caches, _watches) = watch::start(&options);
    let routes = routes::routes(caches, options, shutdown.clone());
    server.serve(routes, shutdown).await;
}
