//! Lists and watches one kind of fact. kube's own watcher hides bookmarks and
//! reconnections, which are the only proof that a quiet watch is still current.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::{DynamicObject, ListMeta, Request, Resource};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::progress::{Generations, Progress};
use crate::backoff::Exponential;
use tidegate_api::failure;
use tidegate_policy::{Fact, FactKind, Settings, Snapshot};

const PAGE_SIZE: u32 = 250;
/// How long a page may take before a new connection is tried too. Reviews may be waiting for it.
const PAGE_SILENCE: Duration = Duration::from_secs(2);
/// How long a page may take. It starts short, since the connection may be dead, and doubles
/// with each failure, since the server may be slow.
const FIRST_PAGE_LIMIT: Duration = Duration::from_secs(8);
pub(super) const PAGE_LIMIT: Duration = Duration::from_secs(64);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const RETRY: Exponential = Exponential::new(FIRST_RETRY, Duration::from_secs(2));
const GONE: u16 = 410;
const TOO_MANY_REQUESTS: u16 = 429;

/// How long one watch request lasts. Its clean end shows that its connection works.
const WATCH_SECONDS: i64 = 5;
/// How long after its end a watch may stay silent before it counts as lost.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub(super) enum WatchError {
    #[error("{}", failure::api_message(.0))]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Request(#[from] kube::core::request::Error),
    #[error("the API server did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("the API server ended the watch: {}", .0.message)]
    Ended(Box<kube::core::Status>),
}

/// What a watch learned.
pub(super) enum Update {
    Listed(Vec<Fact>),
    Changed(Fact),
    Removed {
        namespace: String,
        name: String,
    },
    /// Nothing has changed.
    Unchanged,
}

impl Update {
    pub(super) fn apply(self, kind: FactKind, snapshot: &mut Snapshot) {
        match self {
            Self::Listed(facts) => snapshot.replace(kind, facts),
            Self::Changed(fact) => snapshot.insert(fact),
            Self::Removed { namespace, name } => snapshot.remove(kind, &namespace, &name),
            Self::Unchanged => {}
        }
        snapshot.confirm(kind, Timestamp::now());
    }
}

pub(super) struct Watch {
    connection: Arc<Connection>,
    kind: FactKind,
    settings: Arc<Settings>,
    pub progress: Arc<Progress>,
}

/// Every object of a kind.
pub(super) struct List {
    pub facts: Vec<Fact>,
    generations: Generations,
    /// The version to watch from.
    version: String,
}

pub(super) fn collection(kind: FactKind) -> Request {
    Request::new(DynamicObject::url_path(&kind.resource(), None))
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    /// Left as text, so that only one object at a time is ever a tree.
    items: Option<Vec<Box<RawValue>>>,
}

impl Watch {
    pub(super) fn new(
        connection: &Arc<Connection>,
        kind: FactKind,
        settings: &Arc<Settings>,
    ) -> Self {
        Self {
            connection: connection.clone(),
            kind,
            settings: settings.clone(),
            progress: Arc::new(Progress::new(kind)),
        }
    }

    /// Lists and watches for ever. A relist is published in one update, so no fact is ever missing.
    pub(super) async fn run(self, publish: impl Fn(Update)) {
        let mut version = None;
        let mut failures = 0u32;
        loop {
            let mut clients = self.connection.subscribe();
            let client = clients.borrow_and_update().clone();
            // Each step gives the version to go on from, or none to list again.
            let step = match version.as_mut() {
                Some(version) => tokio::select! {
                    followed = self.follow(&client, version, &publish) => {
                        followed.map(|()| Some(version.clone()))
                    }
                    _ = clients.changed() => Ok(Some(version.clone())),
                    () = self.progress.relist_wanted() => Ok(None),
                },
                None => {
                    let began = Instant::now();
                    let limit = FIRST_PAGE_LIMIT * 2u32.pow(failures.min(3));
                    self.list(limit).await.map(|list| {
                        publish(Update::Listed(list.facts));
                        self.progress.listed(list.generations, began);
                        Some(list.version)
                    })
                }
            };
            let error = match step {
                Ok(next) => {
                    (version, failures) = (next, 0);
                    continue;
                }
                Err(error) => error,
            };
            if !matches!(&error, WatchError::Ended(status) if status.code == GONE) {
                let kind = self.kind.resource().kind;
                tracing::warn!(kind, %error, "cannot watch; retrying");
            }
            match error {
                WatchError::Api(kube::Error::Api(status)) if status.code == TOO_MANY_REQUESTS => {}
                // After a restore the version may be refused as too new, not as expired.
                WatchError::Ended(_) | WatchError::Api(kube::Error::Api(_)) => version = None,
                WatchError::Timeout(_) if clients.has_changed().is_ok_and(|is_new| !is_new) => {
                    self.connection.reconnect();
                }
                _ => {}
            }
            failures = failures.saturating_add(1);
            sleep(RETRY.delay(failures)).await;
        }
    }

    pub(super) async fn list(&self, page_limit: Duration) -> Result<List, WatchError> {
        let (mut facts, mut generations) = (Vec::new(), Generations::new());
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = self.connection.read(PAGE_SILENCE, |client| {
                let request = collection(self.kind).list(&params);
                async move { Ok::<_, WatchError>(client.request::<Page>(request?).await?) }
            });
            let Page { metadata, items } = timeout(page_limit, page).await??;
            let objects = items
                .iter()
                .flatten()
                .filter_map(|raw| serde_json::from_str(raw.get()).ok());
            for object in objects {
                self.progress.note(&mut generations, &object, true);
                facts.extend(self.read(&object));
            }
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(List {
                    facts,
                    generations,
                    version: metadata.resource_version.unwrap_or_default(),
                });
            }
        }
    }

    /// Follows one watch request to its end. Each is short enough that several
    /// must fail before the facts are stale.
    async fn follow(
        &self,
        client: &Client,
        version: &mut String,
        publish: &impl Fn(Update),
    ) -> Result<(), WatchError> {
        let seconds = (self.settings.max_staleness.as_secs() / 3)
            .clamp(1, WATCH_SECONDS)
            .unsigned_abs();
        let params = WatchParams::default().timeout(seconds as u32);
        let silence = Duration::from_secs(seconds) + GRACE;
        let request = collection(self.kind).watch(&params, version)?;
        let events = timeout(silence, client.request_events::<Json>(request)).await??;
        let mut events = std::pin::pin!(events);
        while let Some(event) = timeout(silence, events.try_next()).await?? {
            let (object, exists) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Error(status) => return Err(WatchError::Ended(status)),
                WatchEvent::Bookmark(mark) => {
                    *version = mark.metadata.resource_version;
                    publish(Update::Unchanged);
                    self.progress.heard();
                    continue;
                }
            };
            let metadata = |field: &str| {
                object["metadata"][field]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned()
            };
            *version = metadata("resourceVersion");
            publish(match exists.then(|| self.read(&object)).flatten() {
                Some(fact) => Update::Changed(fact),
                None => Update::Removed {
                    namespace: metadata("namespace"),
                    name: metadata("name"),
                },
            });
            self.progress.changed(&object, exists);
        }
        publish(Update::Unchanged);
        self.progress.heard();
        // A server that ends every watch at once must not be asked in a tight loop.
        sleep(FIRST_RETRY).await;
        Ok(())
    }

    fn read(&self, object: &Json) -> Option<Fact> {
        Fact::new(self.kind, object, &self.settings)
            .inspect_err(|error| {
                let metadata = |field: &str| object["metadata"][field].as_str();
                tracing::warn!(
                    kind = self.kind.resource().kind,
                    namespace = metadata("namespace"),
                    name = metadata("name"),
                    %error,
                    "ignoring an unreadable object"
                );
            })
            .ok()
    }
}
