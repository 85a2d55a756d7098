//! Watches that outlast errors, a missing CRD and objects that do not decode.

use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::core::DeserializeGuard;
use kube::runtime::Controller;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use super::{Kind, retry};

/// Small pages bound the memory that a list takes.
const PAGE_SIZE: u32 = 100;
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// Lists and watches for ever. A kind that is not installed reads as empty until it arrives.
pub fn events<K>(api: Api<K>, config: Config) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let path = api.resource_url().to_owned();
    let source = watcher::watcher(api, config.page_size(PAGE_SIZE)).boxed();
    stream::unfold(
        (source, path, 0u32),
        async |(mut source, path, mut failures)| {
            let mut wait = failures > 0;
            let event = loop {
                if wait {
                    tokio::time::sleep(retry::delay(failures - 1, LONGEST_DELAY)).await;
                }
                let error = match source.next().await? {
                    // This announces an attempt, so it proves nothing, and the wait is served.
                    Ok(Event::Init) => match source.next().await? {
                        Ok(first) => {
                            failures = 0;
                            break vec![Event::Init, first];
                        }
                        Err(error) => error,
                    },
                    Ok(event) => {
                        failures = 0;
                        break vec![event];
                    }
                    Err(error) => error,
                };
                failures = failures.saturating_add(1);
                wait = true;
                match error {
                    watcher::Error::InitialListFailed(kube::Error::Api(s)) if s.code == 404 => {
                        break vec![Event::Init, Event::InitDone];
                    }
                    watcher::Error::WatchError(status) if status.code == 410 => {}
                    error => tracing::warn!(path, %error, "watch failed; retrying"),
                }
            };
            Some((stream::iter(event), (source, path, failures)))
        },
    )
    .flatten()
}

/// A cache of every `K`, and a stream of the objects that appeared, went, or changed in a way that
/// `matters(old, new)`. The cache fills only while the stream is polled.
///
/// An object that does not decode is logged and counts as absent.
pub fn cache<K: Kind>(
    client: &Client,
    matters: fn(&K, &K) -> bool,
) -> (
    Store<K>,
    impl Stream<Item = watcher::Result<K>> + Send + use<K>,
) {
    let (store, mut writer) = reflector::store();
    let reader = store.clone();
    let api = Api::<DeserializeGuard<K>>::all(client.clone());
    let changes = events(api, Config::default()).flat_map(move |event| {
        let changed = match decoded(event, &reader) {
            None => Vec::new(),
            Some(Event::InitDone) => {
                // What a list found can be read from the cache only once the list is complete.
                let mut touched = reader.state();
                writer.apply_watcher_event(&Event::InitDone);
                touched.retain(|old| reader.get(&ObjectRef::from_obj(&**old)).is_none());
                touched.extend(reader.state());
                touched.iter().map(|object| K::clone(object)).collect()
            }
            Some(Event::Apply(new)) => {
                let old = reader.get(&ObjectRef::from_obj(&new));
                writer.apply_watcher_event(&Event::Apply(new.clone()));
                Vec::from_iter(old.is_none_or(|old| matters(&old, &new)).then_some(new))
            }
            Some(event) => {
                writer.apply_watcher_event(&event);
                match event {
                    Event::Delete(old) => vec![old],
                    _ => Vec::new(),
                }
            }
        };
        stream::iter(changed).map(Ok)
    });
    (store, changes)
}

/// A controller of every `K`, woken by the changes that `matters(old, new)`.
pub fn controller<K: Kind>(client: &Client, matters: fn(&K, &K) -> bool) -> Controller<K> {
    let (store, changes) = cache(client, matters);
    Controller::for_stream(changes, store)
}

/// For [`cache`] and [`controller`]: every write matters.
pub fn any_change<K>(_: &K, _: &K) -> bool {
    true
}

/// For [`cache`] and [`controller`]: only a new spec matters.
pub fn spec_change<K: Resource>(old: &K, new: &K) -> bool {
    old.meta().generation != new.meta().generation
}

fn decoded<K: Kind>(event: Event<DeserializeGuard<K>>, store: &Store<K>) -> Option<Event<K>> {
    let (object, rebuild): (_, fn(K) -> Event<K>) = match event {
        Event::Init => return Some(Event::Init),
        Event::InitDone => return Some(Event::InitDone),
        Event::InitApply(object) => (object, Event::InitApply),
        Event::Apply(object) => (object, Event::Apply),
        Event::Delete(object) => (object, Event::Delete),
    };
    let invalid = match object.0 {
        Ok(mut object) => {
            object.meta_mut().managed_fields = None;
            return Some(rebuild(object));
        }
        Err(invalid) => invalid,
    };
    let mut key = ObjectRef::<K>::new(invalid.metadata.name.as_deref()?);
    key.namespace = invalid.metadata.namespace;
    tracing::warn!(object = %key, error = invalid.error, "ignoring an object that does not decode");
    store.get(&key).map(|old| Event::Delete(K::clone(&old)))
}
