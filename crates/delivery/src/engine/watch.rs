//! Watches the metadata of delivered objects, with the rights that they were delivered with.
//!
//! One watch serves every owner with objects of a kind in a namespace, and ends with the last.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedSender;
use kube::Api;
use kube::core::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{Config, Event, watcher};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::request::Owner;
use tidegate_api::{ObjectKey, keys};
use tidegate_runtime::backoff::Exponential;

const RETRY: Exponential = Exponential::new(Duration::from_millis(500), Duration::from_secs(30));

type Metadata = PartialObjectMeta<DynamicObject>;

/// The names that each owner is woken for.
type Subscribers = Mutex<HashMap<Owner, Weak<HashSet<String>>>>;

struct Watch {
    subscribers: Arc<Subscribers>,
    _task: AbortOnDropHandle<()>,
}

/// Keeps a watch running, and an owner subscribed to it, until it is dropped.
pub(super) struct Subscription {
    _watch: Arc<Watch>,
    _names: Arc<HashSet<String>>,
}

/// The running watches of one cluster, by API version, kind and namespace.
#[derive(Default)]
pub(super) struct Watches(Mutex<HashMap<ObjectKey, Weak<Watch>>>);

impl Watches {
    /// Sends `owner` to `wake` when one of `names` changes. `group` is their key without a name, and
    /// `api` makes the handle for it if no watch of that group is running.
    pub(super) fn subscribe(
        &self,
        (group, names): (ObjectKey, HashSet<String>),
        api: impl FnOnce() -> Api<Metadata>,
        owner: &Owner,
        wake: &UnboundedSender<Owner>,
    ) -> Subscription {
        let mut watches = self.0.lock();
        let running = watches.get(&group).and_then(Weak::upgrade);
        let watch = running.unwrap_or_else(|| {
            let subscribers = Arc::<Subscribers>::default();
            let task = tokio::spawn(run(api(), subscribers.clone(), wake.clone()));
            let watch = Arc::new(Watch {
                subscribers,
                _task: AbortOnDropHandle::new(task),
            });
            watches.retain(|_, watch| watch.strong_count() > 0);
            watches.insert(group, Arc::downgrade(&watch));
            watch
        });
        let names = Arc::new(names);
        (watch.subscribers.lock()).insert(owner.clone(), Arc::downgrade(&names));
        Subscription {
            _watch: watch,
            _names: names,
        }
    }
}

async fn run(api: Api<Metadata>, subscribers: Arc<Subscribers>, wake: UnboundedSender<Owner>) {
    let path = api.resource_url().to_owned();
    let mut events = watcher(api, Config::default().labels(keys::DELIVERED)).boxed();
    let mut failures = 0u32;
    while let Some(event) = events.next().await {
        let changed = match event {
            Ok(Event::Init | Event::InitApply(_)) => continue,
            // A list cannot say what went while no one watched.
            Ok(Event::InitDone) => None,
            Ok(Event::Apply(object) | Event::Delete(object)) => object.metadata.name,
            Err(error) => {
                if failures == 0 {
                    tracing::warn!(path, %error, "cannot watch delivered objects; retrying");
                }
                tokio::time::sleep(RETRY.delay(failures)).await;
                failures = failures.saturating_add(1);
                continue;
            }
        };
        failures = 0;
        subscribers.lock().retain(|owner, names| {
            let Some(names) = names.upgrade() else {
                return false;
            };
            if changed.as_ref().is_none_or(|name| names.contains(name)) {
                _ = wake.unbounded_send(owner.clone());
            }
            true
        });
    }
}
