//! The `lifecycle` module: Keptn's apps, workloads, tasks, evaluations and phases.
//!
//! Watches fill one [`cache::Cache`]. [`plan`] works out from it what to do about a key, without I/O, and
//! [`engine`] makes those writes and plans again when what a plan read has changed.

mod app;
mod apply;
mod cache;
mod checks;
mod engine;
mod evaluation;
mod install;
mod job;
mod key;
mod metric;
pub mod module;
mod monitoring;
mod notice;
mod objects;
mod origin;
mod phases;
mod plan;
mod planner;
mod pod;
mod releases;
mod report;
mod settings;
mod span;
mod task;
mod version;
mod workload;

use std::sync::Arc;

use prometheus_client::registry::Registry;

use cache::SharedCache;
use monitoring::Metrics;
use settings::Settings;
use tidegate_api::keptn::{DENO_IMAGE, PYTHON_IMAGE};
use tidegate_controller::Context;

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Lifecycle")]
pub struct Options {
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

/// Registers the `keptn_*` metrics at once. The future is for the leader to run.
pub fn prepare(
    options: Options,
    context: Arc<Context>,
    registry: &mut Registry,
) -> impl Future<Output = ()> + Send + use<> {
    let own = context.client.default_namespace().to_owned();
    let shared = context.settings.shared_namespace.as_ref().unwrap_or(&own);
    let settings = Settings {
        shared_namespace: shared.clone(),
        install: context.settings.clone(),
        config_namespaces: [
            &context.settings.policy_namespaces[..],
            std::slice::from_ref(&own),
        ]
        .concat(),
        deno_image: options.deno_image,
        python_image: options.python_image,
        promotion_tasks: options.promotion_tasks,
        outbound: context.outbound.clone(),
    };
    let cache = SharedCache::default();
    let counts = Metrics::register(registry, cache.clone());
    async move {
        tokio::select! {
            () = metric::run(context.clone()) => {}
            () = engine::run(context, settings, cache, counts) => {}
        }
    }
}

#[cfg(test)]
mod tests;
