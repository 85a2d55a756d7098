//! Watches that outlast errors, a missing CRD and objects that do not decode.
//!
//! Every kind is watched as a [`DynamicObject`] and decoded afterwards, so that kube's watcher is
//! compiled once and not for each kind.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream, Stream, StreamExt};
use kube::core::error_boundary::InvalidObject;
use kube::core::{ApiResource, DeserializeGuard, DynamicObject, PartialObjectMeta};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::controller::Controller;
use crate::kind::Kind;
use tidegate_runtime::backoff::Exponential;

/// Small pages bound the memory that a list takes.
const PAGE_SIZE: u32 = 50;
const RETRY: Exponential = Exponential::new(Duration::from_millis(250), Duration::from_secs(10));

pub type Metadata = PartialObjectMeta<DynamicObject>;

/// Lists and watches for ever, leaving out `managedFields`. A kind that is not installed reads as
/// empty until it arrives.
pub fn events(api: Api<DynamicObject>, config: Config) -> BoxStream<'static, Event<DynamicObject>> {
    let trim = |object: &mut DynamicObject| object.metadata.managed_fields = None;
    retrying(api, config)
        .map(move |event| event.modify(trim))
        .boxed()
}

/// As [`events`], but the API server sends only each object's metadata.
pub fn metadata(api: Api<Metadata>, config: Config) -> BoxStream<'static, Event<Metadata>> {
    retrying(api, config).boxed()
}

/// As [`events`], decoded as `K`, in one namespace or in all.
pub fn typed<K: Kind>(
    client: &Client,
    namespace: Option<&str>,
) -> impl Stream<Item = Event<DeserializeGuard<K>>> + Send + Unpin + use<K> {
    let (client, resource) = (client.clone(), ApiResource::erase::<K>(&()));
    let api = match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    events(api, Config::default()).map(|event| match event {
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
        Event::InitApply(object) => Event::InitApply(decode(object)),
        Event::Apply(object) => Event::Apply(decode(object)),
        Event::Delete(object) => Event::Delete(decode(object)),
    })
}

fn decode<K: Kind>(object: DynamicObject) -> DeserializeGuard<K> {
    let DynamicObject {
        metadata, mut data, ..
    } = object;
    if let Some(fields) = data.as_object_mut() {
        fields.insert("metadata".into(), json!({}));
    }
    DeserializeGuard(match tidegate_api::decode::<K>(&data) {
        Ok(mut object) => {
            *object.meta_mut() = metadata;
            Ok(object)
        }
        Err(error) => Err(InvalidObject {
            error: error.to_string(),
            metadata,
        }),
    })
}

fn retrying<K>(api: Api<K>, config: Config) -> impl Stream<Item = Event<K>> + Send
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
                    tokio::time::sleep(RETRY.delay(failures - 1)).await;
                }
                let error = match source.next().await? {
                    // `Init` comes before the list is sent, so only the next event shows success.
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
) -> (Store<K>, BoxStream<'static, Arc<K>>) {
    let (store, mut writer) = reflector::store();
    let reader = store.clone();
    let changes = typed::<K>(client, None).flat_map(move |event| {
        let changed = match without_invalid(event, &reader) {
            None => Vec::new(),
            Some(Event::InitDone) => {
                // What a list found can be read from the cache only once the list is complete.
                let mut touched = reader.state();
                writer.apply_watcher_event(&Event::InitDone);
                touched.retain(|old| reader.get(&ObjectRef::from_obj(&**old)).is_none());
                touched.extend(reader.state());
                touched
            }
            Some(Event::Apply(new)) => {
                let old = reader.get(&ObjectRef::from_obj(&new));
                writer.apply_watcher_event(&Event::Apply(new.clone()));
                Vec::from_iter(
                    old.is_none_or(|old| matters(&old, &new))
                        .then(|| Arc::new(new)),
                )
            }
            Some(event) => {
                writer.apply_watcher_event(&event);
                match event {
                    Event::Delete(old) => vec![Arc::new(old)],
                    _ => Vec::new(),
                }
            }
        };
        stream::iter(changed)
    });
    (store, changes.boxed())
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

/// Turns an object that does not decode into the deletion of its cached copy, if there is one.
fn without_invalid<K: Kind>(
    event: Event<DeserializeGuard<K>>,
    store: &Store<K>,
) -> Option<Event<K>> {
    let (object, rebuild): (_, fn(K) -> Event<K>) = match event {
        Event::Init => return Some(Event::Init),
        Event::InitDone => return Some(Event::InitDone),
        Event::InitApply(object) => (object, Event::InitApply),
        Event::Apply(object) => (object, Event::Apply),
        Event::Delete(object) => (object, Event::Delete),
    };
    let invalid = match object.0 {
        Ok(object) => return Some(rebuild(object)),
        Err(invalid) => invalid,
    };
    let mut key = ObjectRef::<K>::new(invalid.metadata.name.as_deref()?);
    key.namespace = invalid.metadata.namespace;
    tracing::warn!(object = %key, error = invalid.error, "ignoring an object that does not decode");
    store.get(&key).map(|old| Event::Delete(K::clone(&old)))
}
