//! What the manager's reconcilers share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kube::ResourceExt;
use tidegate_api::fleet::{Bundle, BundleDeployment, Cluster, ClusterGroup, SourceStatus, labels};
use tidegate_controller::{Backoff, Context};
use tokio::sync::Notify;

use crate::cache::{Cache, Key, key, key_of};

/// The least time between two runs of [`run_debounced`].
pub(crate) const DEBOUNCE: Duration = Duration::from_millis(500);
/// One object that keeps failing must not put off the others for long.
pub(crate) const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// What the module's reconcilers share. Every cache is full before any of them starts.
pub(crate) struct Manager {
    pub context: Arc<Context>,
    /// Indexed by namespace and GitRepo.
    pub bundles: Arc<Cache<Bundle>>,
    /// Indexed by their Bundle. Those of one cluster share a namespace.
    pub deployments: Arc<Cache<BundleDeployment>>,
    /// Indexed by namespace and `clientID`.
    pub clusters: Arc<Cache<Cluster>>,
    pub groups: Arc<Cache<ClusterGroup>>,
}

impl Manager {
    /// What a GitRepo or a HelmOp reports about these Bundles.
    pub(crate) fn source_status(&self, bundles: Vec<Arc<Bundle>>) -> SourceStatus {
        let with_deployments = |bundle: Arc<Bundle>| {
            let (namespace, name) = key_of(&*bundle);
            (bundle, self.deployments.indexed(&namespace, &name))
        };
        SourceStatus::of(&Vec::from_iter(bundles.into_iter().map(with_deployments)))
    }
}

/// Runs `work` whenever it is `due`, for ever. The pauses between runs gather a burst of changes
/// into one, and grow with the work.
pub(crate) async fn run_debounced<'a>(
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
        let mut pause = took.max(DEBOUNCE);
        match outcome {
            Ok(()) => backoff.succeeded(&name, took),
            Err(error) => {
                let retry = backoff.failed(&name, &error, took).after;
                pause = pause.max(retry.min(LONGEST_RETRY));
                due.notify_one();
            }
        }
        tokio::time::sleep(pause).await;
    }
}

pub(crate) fn repository_of(bundle: &Bundle) -> Option<Key> {
    let name = bundle.labels().get(labels::REPO_NAME)?;
    Some((bundle.namespace()?, name.clone()))
}

pub(crate) fn bundle_of(deployment: &BundleDeployment) -> Option<Key> {
    let (namespace, name) = deployment.bundle();
    (!name.is_empty()).then(|| key(namespace, name))
}

pub(crate) fn client_of(cluster: &Cluster) -> Option<Key> {
    let id = Some(&cluster.spec.client_id).filter(|id| !id.is_empty())?;
    Some((cluster.namespace()?, id.clone()))
}
