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
use tokio::time::{sleep, timeout};

use crate::backoff::Exponential;
use tidegate_api::failure;
use tidegate_policy::{Fact, FactKind, Settings, Snapshot};

const PAGE_SIZE: u32 = 250;
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const RETRY: Exponential = Exponential::new(FIRST_RETRY, Duration::from_secs(2));
const GONE: u16 = 410;

/// How long after its end a watch may stay silent before it counts as lost.
const GRACE: Duration = Duration::from_secs(5);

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
    pub client: Client,
    pub kind: FactKind,
    pub settings: Arc<Settings>,
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    /// Left as text, so that only one object at a time is ever a tree.
    items: Option<Vec<Box<RawValue>>>,
}

impl Watch {
    /// Lists and watches for ever. A relist is published in one update, so no fact is ever missing.
    pub(super) async fn run(self, publish: impl Fn(Update)) {
        let mut version = None;
        let mut failures = 0u32;
        loop {
            let step = match &mut version {
                Some(version) => self.follow(version, &publish).await,
                None => self.list().await.map(|(facts, listed_at)| {
                    publish(Update::Listed(facts));
                    version = Some(listed_at);
                }),
            };
            match step {
                Ok(()) => failures = 0,
                Err(error) => {
                    let kind = self.kind.resource().kind;
                    match &error {
                        WatchError::Ended(status) if status.code == GONE => {}
                        _ => tracing::warn!(kind, %error, "cannot watch; retrying"),
                    }
                    // After a restore the version may be refused as too new, not as expired.
                    if matches!(
                        error,
                        WatchError::Ended(_) | WatchError::Api(kube::Error::Api(_))
                    ) {
                        version = None;
                    }
                    failures = failures.saturating_add(1);
                }
            }
            if failures > 0 {
                sleep(RETRY.delay(failures)).await;
            }
        }
    }

    fn request(&self) -> Request {
        Request::new(DynamicObject::url_path(&self.kind.resource(), None))
    }

    /// Every fact of this kind, and the version to watch from.
    pub(super) async fn list(&self) -> Result<(Vec<Fact>, String), WatchError> {
        let mut facts = Vec::new();
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = self.client.request::<Page>(self.request().list(&params)?);
            let Page { metadata, items } = timeout(LIST_TIMEOUT, page).await??;
            let objects = items
                .iter()
                .flatten()
                .filter_map(|raw| serde_json::from_str(raw.get()).ok());
            facts.extend(objects.filter_map(|object| self.read(&object)));
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((facts, metadata.resource_version.unwrap_or_default()));
            }
        }
    }

    /// Follows one watch request to its end. Each is short enough that several
    /// must fail before the facts are stale.
    async fn follow(
        &self,
        version: &mut String,
        publish: &impl Fn(Update),
    ) -> Result<(), WatchError> {
        let seconds = (self.settings.max_staleness.as_secs() / 3)
            .clamp(1, 60)
            .unsigned_abs();
        let params = WatchParams::default().timeout(seconds as u32);
        let silence = Duration::from_secs(seconds) + GRACE;
        let request = self.request().watch(&params, version)?;
        let events = timeout(silence, self.client.request_events::<Json>(request)).await??;
        let mut events = std::pin::pin!(events);
        while let Some(event) = timeout(silence, events.try_next()).await?? {
            let (object, exists) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Error(status) => return Err(WatchError::Ended(status)),
                WatchEvent::Bookmark(mark) => {
                    *version = mark.metadata.resource_version;
                    publish(Update::Unchanged);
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
        }
        publish(Update::Unchanged);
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
