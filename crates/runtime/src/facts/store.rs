//! The current snapshot, kept up to date by watches.

use std::sync::Arc;

use kube::Client;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::watch::{Update, Watch, WatchError};
use tidegate_policy::{FactKind, Settings, Snapshot};

/// Another cluster, which holds the history of one environment.
#[derive(Clone)]
pub struct Upstream {
    pub environment: String,
    pub client: Client,
}

/// A handle on the latest snapshot. The watches end with its last clone.
#[derive(Clone)]
pub struct SnapshotStore {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    is_live: bool,
    _watches: Arc<JoinSet<()>>,
}

impl SnapshotStore {
    /// A store that never changes.
    pub fn fixed(snapshot: Snapshot) -> Self {
        Self {
            snapshots: watch::channel(Arc::new(snapshot)).1,
            is_live: false,
            _watches: Arc::default(),
        }
    }

    /// Starts watching. An upstream that does not answer delays nothing: only
    /// the gates that read it fail.
    pub fn watch(client: &Client, upstreams: &[Upstream], settings: &Arc<Settings>) -> Self {
        let (sender, snapshots) = watch::channel(Arc::new(empty_snapshot(upstreams, settings)));
        let mut watches = JoinSet::new();
        for kind in FactKind::enabled(settings) {
            let sender = sender.clone();
            watches.spawn(watch_of(client, kind, settings).run(move |update| {
                let is_changed = !matches!(update, Update::Unchanged);
                publish(&sender, is_changed, |snapshot| update.apply(kind, snapshot));
            }));
        }
        for Upstream {
            environment,
            client,
        } in upstreams
        {
            let (sender, kind) = (sender.clone(), FactKind::History);
            let environment = environment.clone();
            let remote = Mutex::new(Snapshot::new(settings.clone()));
            watches.spawn(watch_of(client, kind, settings).run(move |update| {
                let mut remote = remote.lock();
                let is_changed = !matches!(update, Update::Unchanged);
                update.apply(kind, &mut remote);
                publish(&sender, is_changed, |snapshot| {
                    snapshot.link(&environment, &remote)
                });
            }));
        }
        Self {
            snapshots,
            is_live: true,
            _watches: Arc::new(watches),
        }
    }

    /// The latest snapshot, or `None` until every kind has been listed once.
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        let snapshot = self.snapshots.borrow().clone();
        let listed = |kind| snapshot.confirmed_at(kind).is_some();
        let is_synced = !self.is_live || FactKind::enabled(snapshot.settings()).all(listed);
        is_synced.then_some(snapshot)
    }

    /// Waits for the first full snapshot.
    pub async fn ready(&self) -> Arc<Snapshot> {
        let mut snapshots = self.clone();
        loop {
            match snapshots.snapshot() {
                Some(snapshot) => return snapshot,
                None => snapshots.changed().await,
            }
        }
    }

    /// Waits until a fact changes that this handle has not waited for before.
    pub async fn changed(&mut self) {
        if self.snapshots.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

fn publish(
    sender: &watch::Sender<Arc<Snapshot>>,
    is_changed: bool,
    change: impl FnOnce(&mut Snapshot),
) {
    sender.send_if_modified(|snapshot| {
        change(Arc::make_mut(snapshot));
        is_changed
    });
}

fn watch_of(client: &Client, kind: FactKind, settings: &Arc<Settings>) -> Watch {
    Watch {
        client: client.clone(),
        kind,
        settings: settings.clone(),
    }
}

/// The snapshot before the first list. Its linked environments already ignore local history.
fn empty_snapshot(upstreams: &[Upstream], settings: &Arc<Settings>) -> Snapshot {
    let nothing = Snapshot::new(settings.clone());
    let mut snapshot = nothing.clone();
    for upstream in upstreams {
        snapshot.link(&upstream.environment, &nothing);
    }
    snapshot
}

#[derive(Debug, thiserror::Error)]
#[error("cannot list {what}: {cause}")]
pub struct FetchError {
    what: String,
    cause: WatchError,
}

/// Reads every fact once. The snapshot never goes stale, so it can be judged at any time.
pub async fn fetch(
    client: &Client,
    upstreams: &[Upstream],
    settings: &Arc<Settings>,
) -> Result<Snapshot, FetchError> {
    let list = async |client: &Client, kind: FactKind, place: &str, into: &mut Snapshot| {
        let (facts, _) = watch_of(client, kind, settings)
            .list()
            .await
            .map_err(|cause| {
                let what = format!("{}{place}", kind.resource().plural);
                FetchError { what, cause }
            })?;
        into.replace(kind, facts);
        Ok(())
    };
    let mut snapshot = Snapshot::new(settings.clone());
    snapshot.mark_taken(jiff::Timestamp::now());
    for kind in FactKind::ALL {
        // The caller may not know which modules are on, so their kinds are read where they can be.
        let is_required = FactKind::enabled(settings).any(|enabled| enabled == kind);
        match list(client, kind, "", &mut snapshot).await {
            Err(FetchError {
                cause: WatchError::Api(kube::Error::Api(status)),
                ..
            }) if !is_required && matches!(status.code, 403 | 404) => {}
            listed => listed?,
        }
    }
    for Upstream {
        environment,
        client,
    } in upstreams
    {
        let mut remote = Snapshot::new(settings.clone());
        let place = format!(" in the {environment} cluster");
        list(client, FactKind::History, &place, &mut remote).await?;
        remote.confirm(FactKind::History, jiff::Timestamp::MAX);
        snapshot.link(environment, &remote);
    }
    Ok(snapshot)
}
