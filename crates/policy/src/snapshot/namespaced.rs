//! Objects by namespace, then name.

use std::sync::Arc;

use super::Map;

pub(crate) struct Namespaced<T>(pub(super) Map<Map<Arc<T>>>);

impl<T> Default for Namespaced<T> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<T> Clone for Namespaced<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Namespaced<T> {
    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.shared(namespace, name).map(Arc::as_ref)
    }

    pub(crate) fn shared(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        self.0.get(namespace)?.get(name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self, namespace: &str) -> usize {
        self.0.get(namespace).map_or(0, Map::size)
    }

    pub(crate) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn within(&self, namespace: &str) -> impl Iterator<Item = (&str, &T)> + use<'_, T> {
        let entries = self.0.get(namespace).into_iter().flatten();
        entries.map(|(name, value)| (name.as_str(), value.as_ref()))
    }

    /// Whether neither has changed since one was cloned from the other.
    pub(crate) fn ptr_eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }

    pub(crate) fn insert(&mut self, namespace: &str, name: String, value: Arc<T>) {
        let names = self.0.get(namespace).cloned().unwrap_or_default();
        self.0
            .insert_mut(namespace.to_owned(), names.insert(name, value));
    }

    pub(super) fn remove(&mut self, namespace: &str, name: &str) {
        if let Some(names) = self.0.get_mut(namespace) {
            names.remove_mut(name);
            if names.is_empty() {
                self.0.remove_mut(namespace);
            }
        }
    }
}
