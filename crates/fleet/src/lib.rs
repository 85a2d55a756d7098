//! Fleet's manager: turns sources into Bundles, and Bundles into one deployment for each cluster.

mod bundle;
mod bundle_format;
mod cache;
pub mod cli;
mod install;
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
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kube::ResourceExt;
use tokio::sync::Notify;
use tokio::task::JoinSet;

pub use bundle::Aim;
use cache::{Cache, Key, key, key_of};
use tidegate_api::fleet::{Bundle, BundleDeployment, Cluster, ClusterGroup, SourceStatus, labels};
use tidegate_controller::{Backoff, Context};

/// The least time between two runs of a chore.
const CHORE_PAUSE: Duration = Duration::from_millis(500);
/// One object that keeps failing must not put off the others for long.
const LONGEST_CHORE_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, clap::Args)]
#[group(id = "fleet")]
pub struct Options {
    #[command(flatten)]
    registration: registration::Options,
}

/// What the module's reconcilers share. Every cache is full before any of them starts.
struct Manager {
    context: Arc<Context>,
    /// Indexed by namespace and GitRepo.
    bundles: Arc<Cache<Bundle>>,
    /// Indexed by their Bundle. Those of one cluster share a namespace.
    deployments: Arc<Cache<BundleDeployment>>,
    /// Indexed by namespace and `clientID`.
    clusters: Arc<Cache<Cluster>>,
    groups: Arc<Cache<ClusterGroup>>,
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

impl Manager {
    /// What a GitRepo or a HelmOp reports about these Bundles.
    fn source_status(&self, bundles: Vec<Arc<Bundle>>) -> SourceStatus {
        let with_deployments = |bundle: Arc<Bundle>| {
            let (namespace, name) = key_of(&*bundle);
            (bundle, self.deployments.indexed(&namespace, &name))
        };
        SourceStatus::of(&Vec::from_iter(bundles.into_iter().map(with_deployments)))
    }
}

/// Runs `work` whenever it is `due`, for ever. The pauses between runs gather a burst of changes
/// into one, and grow with the work.
async fn chore<'a>(
    name: &'static str,
    context: &Context,
    due: &Notify,
    work: &(dyn Fn() -> BoxFuture<'a, anyhow::Result<()>> + Sync),
) {
    let backoff = Backoff::new(name, &context.metrics);
    loop {
        due.notified().await;
        let started = Instant::now();
        let (outcome, took) = (work().await, started.elapsed());
        let mut pause = took.max(CHORE_PAUSE);
        match outcome {
            Ok(()) => backoff.succeeded(&name, took),
            Err(error) => {
                let retry = backoff.failed(&name, &error, took).after;
                pause = pause.max(retry.min(LONGEST_CHORE_PAUSE));
                due.notify_one();
            }
        }
        tokio::time::sleep(pause).await;
    }
}

fn repository_of(bundle: &Bundle) -> Option<Key> {
    let name = bundle.labels().get(labels::REPO_NAME)?;
    Some((bundle.namespace()?, name.clone()))
}

fn bundle_of(deployment: &BundleDeployment) -> Option<Key> {
    let (namespace, name) = deployment.bundle();
    (!name.is_empty()).then(|| key(namespace, name))
}

fn client_of(cluster: &Cluster) -> Option<Key> {
    let id = Some(&cluster.spec.client_id).filter(|id| !id.is_empty())?;
    Some((cluster.namespace()?, id.clone()))
}
