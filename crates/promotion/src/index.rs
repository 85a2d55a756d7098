//! A cache that can list one Pipeline's objects without reading all the others.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use crate::children::namespace_of;
use tidegate_controller::Kind;

/// For each namespace and Pipeline, the names of its objects and a fingerprint of each.
type Members = HashMap<(String, String), BTreeMap<String, String>>;

pub(crate) struct Index<K: Kind> {
    pub store: Store<K>,
    members: Mutex<Members>,
}

impl<K: Kind> Index<K> {
    pub(crate) fn new(store: Store<K>) -> Self {
        Self {
            store,
            members: Mutex::default(),
        }
    }

    /// Records that `object` came, changed or went. Returns whether `fingerprint` is new.
    pub(crate) fn on_change(&self, object: &K, pipeline: &str, fingerprint: String) -> bool {
        let key = (namespace_of(object).to_owned(), pipeline.to_owned());
        let mut members = self.members.lock();
        let group = members.entry(key.clone()).or_default();
        if self.store.get(&ObjectRef::from_obj(object)).is_some() {
            return group.insert(object.name_any(), fingerprint.clone()) != Some(fingerprint);
        }
        group.remove(&object.name_any());
        if group.is_empty() {
            members.remove(&key);
        }
        true
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    pub(crate) fn of(&self, namespace: &str, pipeline: &str) -> Vec<Arc<K>> {
        let members = self.members.lock();
        let names = members
            .get(&(namespace.into(), pipeline.into()))
            .into_iter()
            .flat_map(BTreeMap::keys);
        names.filter_map(|name| self.get(namespace, name)).collect()
    }
}
