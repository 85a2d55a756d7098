//! The current snapshot, kept up to date by watches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::check::Checker;
use super::connection::Connection;
use super::watch::{PAGE_LIMIT, Update, Watch, WatchError};
use tidegate_policy::images::ImageFacts;
use tidegate_policy::{FactKind, Settings, Snapshot, Staleness};

/// How long a reconciler waits for the snapshot to be confirmed.
const CONFIRM_LIMIT: Duration = Duration::from_secs(10);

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
    /// Absent when the snapshot never changes.
    checker: Option<Arc<Checker>>,
    _watches: Arc<JoinSet<()>>,
}

impl SnapshotStore {
    /// A store that never changes.
    pub fn fixed(snapshot: Snapshot) -> Self {
        Self {
            snapshots: watch::channel(Arc::new(snapshot)).1,
            checker: None,
            _watches: Arc::default(),
        }
    }

    /// Starts watching. An upstream that does not answer delays nothing: only
    /// the gates that read it fail.
    pub fn watch(
        config: Config,
        upstreams: &[Upstream],
        settings: &Arc<Settings>,
        images: Option<Arc<dyn ImageFacts>>,
    ) -> kube::Result<Self> {
        let connection = Arc::new(Connection::new(config)?);
        let mut empty = empty_snapshot(upstreams, settings);
        images
            .into_iter()
            .for_each(|images| empty.set_image_facts(images));
        let (sender, snapshots) = watch::channel(Arc::new(empty));
        let (mut watches, mut progress) = (JoinSet::new(), BTreeMap::new());
        for kind in FactKind::enabled(settings) {
            let (sender, watch) = (sender.clone(), Watch::new(&connection, kind, settings));
            progress.insert(kind, watch.progress.clone());
            watches.spawn(watch.run(move |update| {
                let is_changed = !matches!(update, Update::Unchanged);
                publish(&sender, is_changed, |snapshot| update.apply(kind, snapshot));
            }));
        }
        let checker = Arc::new(Checker::new(connection, progress));
        watches.spawn(checker.clone().run());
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
        Ok(Self {
            snapshots,
            checker: Some(checker),
            _watches: Arc::new(watches),
        })
    }

    /// The watches' client, which is replaced when its connections go silent.
    pub fn client(&self) -> Option<Client> {
        Some(self.checker.as_ref()?.connection.client())
    }

    /// The latest snapshot, or `None` until every kind has been listed once. To let a change go
    /// ahead, use [`Self::confirmed`].
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        let snapshot = self.snapshots.borrow().clone();
        let listed = |kind| snapshot.confirmed_at(kind).is_some();
        let is_synced =
            self.checker.is_none() || FactKind::enabled(snapshot.settings()).all(listed);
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

    /// A snapshot with every freeze and override whose command has returned. If that cannot be
    /// confirmed in time, it is a stale one, by which no release is allowed.
    pub async fn confirmed(&self) -> Arc<Snapshot> {
        self.ready().await;
        let now = Instant::now();
        self.wait_for_confirmation(now, now + CONFIRM_LIMIT).await
    }

    /// [`Self::confirmed`], for a request that arrived at `arrived`. However slow this process is,
    /// the next check to begin will do.
    pub async fn wait_for_confirmation(
        &self,
        arrived: Instant,
        deadline: Instant,
    ) -> Arc<Snapshot> {
        let Some(checker) = &self.checker else {
            return self.as_of(arrived);
        };
        let mut checks = checker.confirmed.subscribe();
        loop {
            let snapshot = self.as_of(arrived);
            if snapshot.staleness(Timestamp::now()).is_none() {
                return snapshot;
            }
            if !checker.covers(arrived) {
                checker.check_now();
            }
            if timeout_at(deadline, checks.changed()).await.is_err() {
                return self.as_of(arrived);
            }
        }
    }

    /// The latest snapshot, marked stale unless it is confirmed for a request that arrived at `arrived`.
    pub fn as_of(&self, arrived: Instant) -> Arc<Snapshot> {
        // Asked first, so that the snapshot is no older than the check.
        let behind = (self.checker.as_ref()).filter(|checker| !checker.covers(arrived));
        let mut snapshot = self.snapshots.borrow().clone();
        if let Some(checker) = behind {
            let age = checker.confirmed.borrow().map(|began| began.elapsed());
            let checked_at = age.and_then(|age| Timestamp::now().checked_sub(age).ok());
            let kind = FactKind::Gate;
            let confirmed_at = (checked_at.or(snapshot.confirmed_at(kind))).unwrap_or_default();
            Arc::make_mut(&mut snapshot).doubt(Staleness { kind, confirmed_at });
        }
        snapshot
    }

    /// Keeps the snapshot confirmed for some minutes from `now`, so that no request waits for that.
    pub fn keep_confirmed(&self, now: Instant) {
        if let Some(checker) = &self.checker {
            checker.stay_busy(now);
        }
    }

    /// A copy of `snapshot` whose objects of `kind` are those that the API server has now.
    pub async fn relisted(
        &self,
        snapshot: &Snapshot,
        kind: FactKind,
    ) -> Result<Snapshot, FetchError> {
        let mut snapshot = snapshot.clone();
        if let Some(client) = self.client() {
            let settings = Arc::new(snapshot.settings().clone());
            list_into(&mut snapshot, &client, kind, "", &settings).await?;
        }
        Ok(snapshot)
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
    Watch::new(&Arc::new(Connection::fixed(client)), kind, settings)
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
    pub(super) what: String,
    pub(super) cause: WatchError,
}

/// Reads every fact once. The snapshot never goes stale, so it can be judged at any time.
pub async fn fetch(
    client: &Client,
    upstreams: &[Upstream],
    settings: &Arc<Settings>,
) -> Result<Snapshot, FetchError> {
    let mut snapshot = Snapshot::new(settings.clone());
    snapshot.mark_taken(jiff::Timestamp::now());
    for kind in FactKind::ALL {
        // The caller may not know which modules are on, so their kinds are read where they can be.
        let is_required = FactKind::enabled(settings).any(|enabled| enabled == kind);
        match list_into(&mut snapshot, client, kind, "", settings).await {
            Err(FetchError {
                cause: WatchError::Api(kube::Error::Api(status)),
                ..
            }) if !is_required && matches!(status.code, 403 | 404) => {}
            // An older install has no such kind.
            Err(FetchError {
                cause: WatchError::Api(kube::Error::Api(status)),
                ..
            }) if kind.is_recent() && status.code == 404 => {}
            listed => listed?,
        }
    }
    link_upstreams(&mut snapshot, upstreams, settings).await?;
    Ok(snapshot)
}

pub(super) async fn link_upstreams(
    snapshot: &mut Snapshot,
    upstreams: &[Upstream],
    settings: &Arc<Settings>,
) -> Result<(), FetchError> {
    for Upstream {
        environment,
        client,
    } in upstreams
    {
        let mut remote = Snapshot::new(settings.clone());
        let place = format!(" in the {environment} cluster");
        list_into(&mut remote, client, FactKind::History, &place, settings).await?;
        remote.confirm(FactKind::History, Timestamp::MAX);
        snapshot.link(environment, &remote);
    }
    Ok(())
}

/// Replaces the objects of `kind`. `place` follows their name in an error.
pub(super) async fn list_into(
    snapshot: &mut Snapshot,
    client: &Client,
    kind: FactKind,
    place: &str,
    settings: &Arc<Settings>,
) -> Result<(), FetchError> {
    let list = watch_of(client, kind, settings).list(PAGE_LIMIT).await;
    let list = list.map_err(|cause| {
        let what = format!("{}{place}", kind.resource().plural);
        FetchError { what, cause }
    })?;
    snapshot.replace(kind, list.facts);
    Ok(())
}
