//! Watches the metadata of delivered objects, with the rights that they were delivered with.
//!
//! One watch serves every owner with objects of a kind in a namespace, and ends with the last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedSender;
use kube::Api;
use kube::core::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{Config, Event, watcher};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::cluster_client::ClusterClient;
use super::{Engine, Error, Owner};
use tidegate_api::{ObjectKey, keys};
use tidegate_runtime::backoff::Exponential;

const RETRY: Exponential = Exponential::new(Duration::from_millis(500), Duration::from_secs(30));

type Metadata = PartialObjectMeta<DynamicObject>;

/// The names that each owner follows.
type Followers = Mutex<HashMap<Owner, Weak<HashSet<String>>>>;

pub struct Watch {
    followers: Arc<Followers>,
    _task: AbortOnDropHandle<()>,
}

/// Keeps a watch going, and some of its objects followed.
pub struct Subscription {
    _watch: Arc<Watch>,
    _names: Arc<HashSet<String>>,
}

impl Engine {
    /// Follows `objects` for `owner`, in place of what it followed before. Call it before reading
    /// them, so that no change falls in between.
    pub(super) async fn follow(
        &self,
        owner: &Owner,
        site: &Arc<ClusterClient>,
        objects: Vec<&ObjectKey>,
    ) -> Result<(), Error> {
        let mut groups = BTreeMap::<ObjectKey, HashSet<String>>::new();
        let is_watched = |key: &&ObjectKey| !self.0.unwatched.contains(&key.kind.as_str());
        for key in objects.into_iter().filter(is_watched) {
            let mut group = key.clone();
            let name = std::mem::take(&mut group.name);
            groups.entry(group).or_default().insert(name);
        }
        let mut wanted = Vec::new();
        for (group, names) in groups {
            wanted.extend(
                site.kind(&group)
                    .await?
                    .map(|served| (served.resource, group, names)),
            );
        }
        let mut subscriptions = Vec::new();
        for (resource, group, names) in wanted {
            let mut watches = site.watches.lock();
            let watch = watches
                .get(&group)
                .and_then(Weak::upgrade)
                .unwrap_or_else(|| {
                    let client = site.client.clone();
                    let api = match group.namespace.as_str() {
                        "" => Api::all_with(client, &resource),
                        namespace => Api::namespaced_with(client, namespace, &resource),
                    };
                    let followers = Arc::<Followers>::default();
                    let task = tokio::spawn(run(api, followers.clone(), self.0.wake.clone()));
                    let watch = Arc::new(Watch {
                        followers,
                        _task: AbortOnDropHandle::new(task),
                    });
                    watches.retain(|_, watch| watch.strong_count() > 0);
                    watches.insert(group, Arc::downgrade(&watch));
                    watch
                });
            let names = Arc::new(names);
            watch
                .followers
                .lock()
                .insert(owner.clone(), Arc::downgrade(&names));
            subscriptions.push(Subscription {
                _watch: watch,
                _names: names,
            });
        }
        self.remember(owner, |memory| {
            memory.site = Some(site.clone());
            memory.subscriptions = subscriptions;
        });
        Ok(())
    }
}

async fn run(api: Api<Metadata>, followers: Arc<Followers>, wake: UnboundedSender<Owner>) {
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
        followers.lock().retain(|owner, names| {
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
