//! Fleet's manager: turns sources into Bundles, and Bundles into one deployment for each cluster.

mod answer;
mod bundle;
mod bundle_format;
mod cache;
pub mod cli;
mod install;
mod manager;
pub mod module;
mod preview;
mod rollout;
mod status;

mod git_repo;

mod helm_op;
mod image_scan;

pub mod agent;
mod registration;

use std::sync::Arc;

use tidegate_controller::Context;
use tokio::task::JoinSet;

use cache::Cache;
use manager::{Manager, bundle_of, client_of, repository_of};

#[derive(Clone, clap::Args)]
#[group(id = "fleet")]
pub struct Options {
    #[command(flatten)]
    registration: registration::Options,
}

pub async fn run(context: Arc<Context>, options: Options) {
    let (client, mut tasks) = (&context.client, JoinSet::new());
    let manager = Arc::new(Manager {
        context: context.clone(),
        bundles: Cache::start(client, &mut tasks, repository_of).await,
        deployments: Cache::start(client, &mut tasks, bundle_of).await,
        clusters: Cache::start(client, &mut tasks, client_of).await,
        groups: Cache::start(client, &mut tasks, |_| None).await,
    });
    tasks.spawn(bundle::run(manager.clone()));
    tasks.spawn(status::of_clusters(manager.clone()));
    tasks.spawn(status::of_groups(manager.clone()));

    tasks.spawn(git_repo::run(manager.clone()));

    tasks.spawn(helm_op::run(manager.clone()));
    tasks.spawn(image_scan::run(context.clone()));

    registration::start(&manager, options.registration.clone(), &mut tasks);

    tasks.join_next().await;
}
