//! The objects that the lifecycle acts on, as the watches last showed them.
//!
//! A plan reads them through a [`View`], which notes what was read. The plan is made again when
//! any of that changes, so no list of who depends on whom has to be kept by hand.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::key::{Key, Kind};
use super::objects::{self, Object};

/// The engine writes the cache, and a scrape of the metrics reads it.
pub(crate) type SharedCache = Arc<Mutex<Cache>>;

/// Where a copy of an object came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    List,
    Watch,
    /// The response to a request of ours. Keeping it stops the next plan from repeating a write.
    Response,
}

struct Entry {
    version: u64,
    /// The list during or after which it was last seen.
    list: u64,
    object: Box<dyn Object>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    list: u64,
    /// The newest resource version that the watch has shown.
    version: u64,
}

#[derive(Default)]
pub(crate) struct Cache {
    entries: BTreeMap<Key, Entry>,
    links: BTreeSet<(Key, String)>,
    positions: BTreeMap<Kind, Position>,
}

impl Cache {
    /// Stores an object, unless a newer state of it is known, and returns the keys that changed.
    pub(crate) fn insert(&mut self, kind: Kind, json: &Value, source: Source) -> Vec<Key> {
        let (key, version) = (Key::of(kind, json), version(json));
        let position = self.positions.entry(kind).or_default();
        match source {
            // The watch may have shown its deletion since.
            Source::Response if version <= position.version => return Vec::new(),
            Source::Watch => position.version = version,
            _ => {}
        }
        let list = position.list;
        if let Some(known) = self.entries.get_mut(&key)
            && (known.version == version || (known.version > version && source != Source::List))
        {
            known.list = list;
            return Vec::new();
        }
        let mut changed = self.remove(&key);
        if let Some(object) = objects::load(kind, json) {
            let link = Key::link(kind, &key.namespace, object.link());
            self.links.insert((link.clone(), key.name.clone()));
            self.entries.insert(
                key.clone(),
                Entry {
                    version,
                    list,
                    object,
                },
            );
            changed.extend([key, link]);
        }
        changed
    }

    /// Takes in a deletion that the watch showed.
    pub(crate) fn delete(&mut self, kind: Kind, json: &Value) -> Vec<Key> {
        let (key, version) = (Key::of(kind, json), version(json));
        self.positions.entry(kind).or_default().version = version;
        let is_recreated = self
            .entries
            .get(&key)
            .is_some_and(|known| known.version > version);
        if is_recreated {
            Vec::new()
        } else {
            self.remove(&key)
        }
    }

    pub(crate) fn begin_list(&mut self, kind: Kind) {
        let position = self.positions.entry(kind).or_default();
        *position = Position {
            list: position.list + 1,
            version: 0,
        };
    }

    /// Drops the objects that the list did not have.
    pub(crate) fn end_list(&mut self, kind: Kind) -> Vec<Key> {
        let list = self.positions.entry(kind).or_default().list;
        let gone = self.of_kind(kind).filter(|(_, entry)| entry.list < list);
        let gone: Vec<_> = gone.map(|(key, _)| key.clone()).collect();
        gone.iter().flat_map(|key| self.remove(key)).collect()
    }

    fn remove(&mut self, key: &Key) -> Vec<Key> {
        let Some(entry) = self.entries.remove(key) else {
            return Vec::new();
        };
        let link = Key::link(key.kind, &key.namespace, entry.object.link());
        self.links.remove(&(link.clone(), key.name.clone()));
        vec![key.clone(), link]
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Entry)> {
        (self.entries.range(Key::object(kind, "", "")..))
            .take_while(move |(key, _)| key.kind == kind)
    }

    /// Whether `key` names an object, or a link that any object has.
    pub(crate) fn contains(&self, key: &Key) -> bool {
        let first_linked = self.links.range((key.clone(), String::new())..).next();
        self.entries.contains_key(key) || first_linked.is_some_and(|(link, _)| link == key)
    }

    pub(crate) fn all<T: Object>(&self, kind: Kind) -> impl Iterator<Item = &T> {
        self.of_kind(kind).filter_map(|(_, entry)| entry.get())
    }

    pub(crate) fn view(&self) -> View<'_> {
        View {
            cache: self,
            read: RefCell::default(),
        }
    }
}

impl Entry {
    fn get<T: Object>(&self) -> Option<&T> {
        (&*self.object as &dyn Any).downcast_ref()
    }
}

fn version(json: &Value) -> u64 {
    let text = json["metadata"]["resourceVersion"].as_str();
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub(crate) struct View<'a> {
    cache: &'a Cache,
    read: RefCell<Vec<Key>>,
}

impl<'a> View<'a> {
    pub(crate) fn get<T: Object>(&self, kind: Kind, namespace: &str, name: &str) -> Option<&'a T> {
        let key = Key::object(kind, namespace, name);
        let found = self.cache.entries.get(&key).and_then(Entry::get);
        self.read.borrow_mut().push(key);
        found
    }

    /// Whether a name is taken. It is not noted, since a name that frees up changes no plan.
    pub(crate) fn has(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.cache
            .entries
            .contains_key(&Key::object(kind, namespace, name))
    }

    /// The objects that share `link`, in the order of their names.
    pub(crate) fn linked<T: Object>(&self, kind: Kind, namespace: &str, link: &str) -> Vec<&'a T> {
        let key = Key::link(kind, namespace, link);
        let found = (self.cache.links.range((key.clone(), String::new())..))
            .take_while(|(link, _)| *link == key)
            .filter_map(|(_, name)| {
                self.cache
                    .entries
                    .get(&Key::object(kind, namespace, name))?
                    .get()
            })
            .collect();
        self.read.borrow_mut().push(key);
        found
    }

    pub(crate) fn into_read(self) -> Vec<Key> {
        self.read.into_inner()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use tidegate_api::keptn::KeptnAppContext;

    const KIND: Kind = Kind::KeptnAppContext;

    fn at(version: u64) -> Value {
        json!({"metadata": {"namespace": "n", "name": "a", "resourceVersion": version.to_string()}, "spec": {}})
    }

    fn held(cache: &Cache) -> Option<String> {
        cache
            .view()
            .get::<KeptnAppContext>(KIND, "n", "a")?
            .metadata
            .resource_version
            .clone()
    }

    #[test]
    fn neither_a_late_event_nor_a_late_answer_turns_time_back() {
        let mut cache = Cache::default();
        cache.insert(KIND, &at(2), Source::Response);
        assert_eq!(cache.insert(KIND, &at(1), Source::Watch), []);
        assert_eq!(held(&cache).as_deref(), Some("2"));
        cache.delete(KIND, &at(4));
        cache.insert(KIND, &at(3), Source::Response);
        assert_eq!(held(&cache), None);
    }

    #[test]
    fn a_new_list_drops_what_it_lacks() {
        let mut cache = Cache::default();
        cache.insert(KIND, &at(1), Source::List);
        cache.begin_list(KIND);
        assert!(held(&cache).is_some());
        assert!(cache.end_list(KIND).contains(&Key::object(KIND, "n", "a")));
        assert_eq!(held(&cache), None);
    }
}
