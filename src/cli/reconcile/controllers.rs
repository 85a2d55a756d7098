//! Starts the reconcilers.

use std::sync::Arc;

use jiff::SignedDuration;
use tokio::task::JoinSet;

use tidegate_api as api;
use tidegate_apps as apps;
use tidegate_controller::{audit, gate, history, metric, window};
use tidegate_fleet as fleet;
use tidegate_promotion as promotion;
use tidegate_staging as staging;

use tidegate_controller::frame::Context;
use tidegate_controller::frame::listener::Listener;

/// The modules that `--enable` can name.
const OPTIONAL: [&str; 5] = [
    api::keptn::MODULE,
    promotion::MODULE,
    api::wardn::MODULE,
    api::kindling::MODULE,
    api::fleet::MODULE,
];

/// The flags of the reconcilers that [`start`] starts.
#[derive(clap::Args)]
#[group(id = "reconcilers")]
pub struct Options {
    /// How long a workload may stay below minimum availability before its release counts as failed
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = api::time::duration)]
    failure_window: SignedDuration,

    #[command(flatten)]
    apps: apps::Options,

    #[command(flatten)]
    staging: staging::Options,

    #[command(flatten)]
    fleet: fleet::Options,
}

pub fn check_modules(names: &[String]) -> anyhow::Result<()> {
    for name in names.iter().filter(|name| !name.is_empty()) {
        anyhow::ensure!(
            OPTIONAL.contains(&name.as_str()),
            "--enable: this version has no module {name:?}; it has [{}]",
            OPTIONAL.join(", ")
        );
    }
    Ok(())
}

/// Starts the reconcilers that always run, and the modules that are on. They stop when the set is
/// dropped, and otherwise only by a fault. A shard runs only its promotion steps.
pub fn start(context: &Arc<Context>, options: Options) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let is_on = |module| context.settings.has_module(module);
    if is_on(promotion::MODULE) {
        tasks.spawn(promotion::run(context.clone()));
    }
    if context.shard.is_some() {
        return tasks;
    }
    tasks.spawn(gate::run(context.clone()));
    tasks.spawn(window::run(context.clone()));
    tasks.spawn(metric::run(context.clone()));
    tasks.spawn(history::run(context.clone(), options.failure_window));
    tasks.spawn(audit::run(context.clone()));
    if is_on(api::wardn::MODULE) {
        tasks.spawn(apps::run(context.clone(), options.apps));
    }
    if is_on(api::kindling::MODULE) {
        tasks.spawn(staging::run(context.clone(), options.staging));
    }
    if is_on(api::fleet::MODULE) {
        tasks.spawn(fleet::run(context.clone(), options.fleet));
    }
    tasks
}

/// What the modules that are on serve at `--http-listen`.
pub fn routes(context: &Arc<Context>, listener: &Listener) -> axum::Router {
    let mut routes = axum::Router::new();
    if context.settings.has_module(promotion::MODULE) {
        routes = routes.merge(promotion::intake::routes(context, listener));
    }
    if context.settings.has_module(api::wardn::MODULE) {
        routes = routes.merge(apps::webhook::routes(context, listener));
    }
    routes
}
