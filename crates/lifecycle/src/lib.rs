//! The `lifecycle` module: Keptn's apps, workloads, tasks, evaluations and phases.
//!
//! Watches fill one [`World`]. [`plan`] works out from it what to do about a key, without I/O, and
//! [`engine`] makes those writes and plans again when what a plan read has changed.

mod app;
mod apply;
mod checks;
mod counts;
mod engine;
mod evaluation;
mod install;
mod job;
mod metric;
pub mod module;
mod objects;
mod phases;
mod plan;
mod report;
mod task;
mod version;
mod workload;
mod world;

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::registry::Registry;

use counts::Counts;
use tidegate_api::keptn::{DENO_IMAGE, PYTHON_IMAGE};
use tidegate_clients::outbound::Outbound;
use tidegate_controller::frame::Context;
use world::World;

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Lifecycle")]
pub struct Options {
    /// Namespace of the definitions and metrics that all namespaces share [default: the controller's own]
    #[arg(long, value_name = "NAMESPACE")]
    shared_namespace: Option<String>,

    /// Image that runs Deno tasks
    #[arg(long, value_name = "IMAGE", default_value = DENO_IMAGE)]
    deno_image: String,

    /// Image that runs Python tasks
    #[arg(long, value_name = "IMAGE", default_value = PYTHON_IMAGE)]
    python_image: String,

    /// Run the promotionTasks of a KeptnAppContext
    #[arg(long, value_name = "BOOL", default_value_t, action = clap::ArgAction::Set)]
    promotion_tasks: bool,
}

/// The install's choices that bear on a plan.
#[derive(Default)]
struct Setup {
    shared_namespace: String,
    /// Where a KeptnConfig counts.
    config_namespaces: Vec<String>,
    deno_image: String,
    python_image: String,
    promotion_tasks: bool,
    outbound: Outbound,
}

/// The world, which a scrape also reads.
type Shared = Arc<Mutex<World>>;

/// Registers the `keptn_*` metrics at once. The future is for the leader to run.
pub fn prepare(
    options: Options,
    context: Arc<Context>,
    registry: &mut Registry,
) -> impl Future<Output = ()> + Send + use<> {
    let own = context.client.default_namespace().to_owned();
    let setup = Setup {
        shared_namespace: options.shared_namespace.unwrap_or_else(|| own.clone()),
        config_namespaces: [&context.settings.policy_namespaces[..], &[own]].concat(),
        deno_image: options.deno_image,
        python_image: options.python_image,
        promotion_tasks: options.promotion_tasks,
        outbound: context.outbound.clone(),
    };
    let world = Shared::default();
    let counts = Counts::register(registry, world.clone());
    async move {
        tokio::select! {
            () = metric::run(context.clone()) => {}
            () = engine::run(context, setup, world, counts) => {}
        }
    }
}

#[cfg(test)]
mod tests;
