//! A cache that several reconcilers share: one watch, an index, and wake-ups for each of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use tidegate_controller::{Controller, Kind, watch};
use tokio::task::JoinSet;

/// A namespace and a name.
pub(crate) type Key = (String, String);

/// Is called with an object as it was and as it is.
type Listener<K> = Box<dyn Fn(Option<&K>, Option<&K>) + Send>;

pub(crate) struct Cache<K: Kind> {
    store: Store<K>,
    index_of: fn(&K) -> Option<Key>,
    state: Mutex<State<K>>,
}

struct State<K> {
    /// The store's objects, shared with it, in order.
    objects: BTreeMap<Key, Arc<K>>,
    index: HashMap<Key, BTreeSet<Key>>,
    listeners: Vec<Listener<K>>,
}

pub(crate) fn key(namespace: &str, name: &str) -> Key {
    (namespace.into(), name.into())
}

pub(crate) fn key_of(object: &impl kube::Resource) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

impl<K: Kind> Cache<K> {
    /// Starts the watch, and returns once the cache is full.
    pub(crate) async fn start(
        client: &Client,
        tasks: &mut JoinSet<()>,
        index_of: fn(&K) -> Option<Key>,
    ) -> Arc<Self> {
        let (store, changes) = watch::cache::<K>(client, watch::any_change);
        let cache = Arc::new(Self {
            store,
            index_of,
            state: Mutex::new(State {
                objects: BTreeMap::new(),
                index: HashMap::new(),
                listeners: Vec::new(),
            }),
        });
        let follower = cache.clone();
        tasks.spawn(changes.for_each(move |object| {
            follower.sync(&object);
            std::future::ready(())
        }));
        _ = cache.store.wait_until_ready().await;
        // A store is ready a moment before its objects have been noted.
        cache
            .store
            .state()
            .iter()
            .for_each(|object| cache.sync(object));
        cache
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.state
            .lock()
            .objects
            .get(&key(namespace, name))
            .cloned()
    }

    /// In order of namespace and name, as are the other lists.
    pub(crate) fn all(&self) -> Vec<Arc<K>> {
        self.state.lock().objects.values().cloned().collect()
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let state = self.state.lock();
        let inside = state.objects.range(key(namespace, "")..);
        let inside = inside.take_while(|(key, _)| key.0 == namespace);
        inside.map(|(_, object)| object.clone()).collect()
    }

    /// The objects that the index files under this key.
    pub(crate) fn indexed(&self, namespace: &str, name: &str) -> Vec<Arc<K>> {
        let state = self.state.lock();
        let keys = state.index.get(&key(namespace, name)).into_iter().flatten();
        keys.filter_map(|key| state.objects.get(key).cloned())
            .collect()
    }

    pub(crate) fn index_keys(&self) -> Vec<Key> {
        self.state.lock().index.keys().cloned().collect()
    }

    /// Calls `on_change` for every object now, and then for each that comes, goes, or changes in a way
    /// that `matters(old, new)`: with the old one and with the new one. The cache is locked
    /// meanwhile, so `on_change` must not read this or any other cache.
    pub(crate) fn listen(
        &self,
        matters: fn(&K, &K) -> bool,
        on_change: impl Fn(&K) + Send + 'static,
    ) {
        let mut state = self.state.lock();
        state.objects.values().for_each(|object| on_change(object));
        state.listeners.push(Box::new(move |old, new| {
            if old.zip(new).is_none_or(|(old, new)| matters(old, new)) {
                old.into_iter().chain(new).for_each(&on_change);
            }
        }));
    }

    /// As [`Self::listen`], for `Controller::reconcile_on`: `key_to_reconcile` names the object to reconcile.
    pub(crate) fn wake<T: Kind>(
        &self,
        matters: fn(&K, &K) -> bool,
        key_to_reconcile: fn(&K) -> Option<Key>,
    ) -> UnboundedReceiver<ObjectRef<T>> {
        let (sender, receiver) = mpsc::unbounded();
        self.listen(matters, move |object| {
            if let Some((namespace, name)) = key_to_reconcile(object) {
                _ = sender.unbounded_send(ObjectRef::new(&name).within(&namespace));
            }
        });
        receiver
    }

    /// A controller of the cached objects, woken by the changes that `matters(old, new)`.
    pub(crate) fn controller(&self, matters: fn(&K, &K) -> bool) -> Controller<K> {
        let changed = self.wake::<K>(matters, |object| Some(key_of(object)));
        Controller::new(self.store.clone()).reconcile_on(changed)
    }

    /// Copies the store's present version of `object`, updates the index, and calls the listeners.
    fn sync(&self, object: &K) {
        let (key, mut state) = (key_of(object), self.state.lock());
        let new = self.store.get(&ObjectRef::from_obj(object));
        let old = match &new {
            Some(new) => state.objects.insert(key.clone(), new.clone()),
            None => state.objects.remove(&key),
        };
        let (old, new) = (old.as_deref(), new.as_deref());
        if let Some(under) = old.and_then(self.index_of)
            && let Some(keys) = state.index.get_mut(&under)
            && keys.remove(&key)
            && keys.is_empty()
        {
            state.index.remove(&under);
        }
        if let Some(under) = new.and_then(self.index_of) {
            state.index.entry(under).or_default().insert(key);
        }
        state
            .listeners
            .iter()
            .for_each(|on_change| on_change(old, new));
    }
}
