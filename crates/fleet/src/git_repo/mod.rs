//! Polls each GitRepo, keeps its Bundles those of its commit, and reports how they are doing.

mod report;
mod sync;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::runtime::reflector::ObjectRef;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tidegate_api::fleet::{BundleDeployment, DEFAULT_POLLING_INTERVAL, GitRepo, labels};
use tidegate_controller::{self as controller, Action, status, watch};

use crate::cache::Key;
use crate::manager::{Manager, repository_of};
use sync::Progress;

pub(crate) use sync::open;

/// A rollout wakes its GitRepo for every cluster, and one status can speak for many of them.
const PAUSE: Duration = Duration::from_millis(300);

struct Repositories {
    manager: Arc<Manager>,
    /// By uid. Newer than the status, which the watch may not have brought back yet.
    progress: Mutex<HashMap<String, Progress>>,
}

pub(crate) async fn run(manager: Arc<Manager>) {
    let context = manager.context.clone();
    let controller = watch::controller::<GitRepo>(&context.client, watch::spec_change)
        .reconcile_on(manager.bundles.wake(watch::any_change, repository_of))
        .reconcile_on(manager.deployments.wake(watch::any_change, source_of));
    let store = controller.store();
    let shared = Arc::new(Repositories {
        manager,
        progress: Mutex::default(),
    });
    let reconcile = move |repo: Arc<GitRepo>, _| {
        let mut known = shared.progress.lock();
        if known.len() > store.len() {
            known.retain(|uid, progress| {
                let (namespace, name) = &progress.key;
                let current = store.get(&ObjectRef::new(name).within(namespace));
                current.is_some_and(|repo| repo.metadata.uid.as_ref() == Some(uid))
            });
        }
        Box::pin(reconcile(repo, shared.clone()))
    };
    controller::drive("gitrepo", controller, context, reconcile).await;
}

fn source_of(deployment: &BundleDeployment) -> Option<Key> {
    let name = deployment.labels().get(labels::REPO_NAME)?;
    Some((deployment.bundle().0.to_owned(), name.clone()))
}

async fn reconcile(repo: Arc<GitRepo>, shared: Arc<Repositories>) -> anyhow::Result<Action> {
    if repo.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let (manager, uid) = (&shared.manager, repo.uid().unwrap_or_default());
    let context = &manager.context;
    let known = shared.progress.lock().get(&uid).cloned();
    let mut progress = known.unwrap_or_else(|| Progress::of(&repo));
    if repo.status.is_none() && progress.generation.is_none() {
        // A first fetch can be long, so the status says first that one has begun.
        progress.generation = Some(0);
        shared.progress.lock().insert(uid, progress.clone());
        status::write(
            &context.client,
            &*repo,
            &report::status(&repo, &progress, manager).0,
        )
        .await?;
        return Ok(controller::requeue(Duration::ZERO));
    }
    if progress.generation != repo.metadata.generation || progress.due <= Instant::now() {
        let interval = repo.spec.interval().unwrap_or(DEFAULT_POLLING_INTERVAL);
        progress.advance(&repo, manager, interval).await;
    } else if progress.reported.elapsed() < PAUSE {
        return Ok(controller::requeue(
            PAUSE.saturating_sub(progress.reported.elapsed()),
        ));
    }
    progress.reported = Instant::now();
    shared.progress.lock().insert(uid, progress.clone());
    let (new, is_news) = report::status(&repo, &progress, manager);
    status::write(&context.client, &*repo, &new).await?;
    if let Some(failure) = progress.failure.as_ref().filter(|_| is_news) {
        let about = repo.object_ref(&());
        (context
            .events
            .warning(&about, failure.reason.as_str(), &failure.message))
        .await;
    }
    Ok(controller::requeue(
        progress.due.saturating_duration_since(Instant::now()),
    ))
}
