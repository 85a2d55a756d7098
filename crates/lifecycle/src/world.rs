//! The objects that the lifecycle acts on, as the watches last showed them.
//!
//! A plan reads them through a [`View`], which notes what was read. The plan is made again when
//! any of that changes, so no list of who depends on whom has to be kept by hand.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use kube::api::ApiResource;
use kube::core::GroupVersionKind;
use serde_json::Value;

use super::objects::{self, Object};
use tidegate_api::keptn::{GROUP, METRICS_GROUP, OPTIONS_GROUP};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Rollout,
    Job,
    KeptnApp,
    KeptnAppContext,
    KeptnAppCreationRequest,
    KeptnAppVersion,
    KeptnWorkload,
    KeptnWorkloadVersion,
    KeptnTask,
    KeptnTaskDefinition,
    KeptnEvaluation,
    KeptnEvaluationDefinition,
    KeptnMetric,
    KeptnConfig,
}

impl Kind {
    pub const ALL: [Self; 18] = [
        Self::Pod,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Rollout,
        Self::Job,
        Self::KeptnApp,
        Self::KeptnAppContext,
        Self::KeptnAppCreationRequest,
        Self::KeptnAppVersion,
        Self::KeptnWorkload,
        Self::KeptnWorkloadVersion,
        Self::KeptnTask,
        Self::KeptnTaskDefinition,
        Self::KeptnEvaluation,
        Self::KeptnEvaluationDefinition,
        Self::KeptnMetric,
        Self::KeptnConfig,
    ];

    pub fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::Pod => ("", "v1"),
            Self::ReplicaSet | Self::StatefulSet | Self::DaemonSet => ("apps", "v1"),
            Self::Rollout => ("argoproj.io", "v1alpha1"),
            Self::Job => ("batch", "v1"),
            Self::KeptnMetric => (METRICS_GROUP, "v1"),
            Self::KeptnConfig => (OPTIONS_GROUP, "v1alpha1"),
            _ => (GROUP, "v1"),
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &format!("{self:?}")))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| format!("{kind:?}") == name)
    }
}

/// One object, or all the objects of a kind that share a [link](Object::link).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub is_link: bool,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn object(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            is_link: false,
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn link(kind: Kind, namespace: &str, link: &str) -> Self {
        Self {
            is_link: true,
            ..Self::object(kind, namespace, link)
        }
    }

    pub fn of(kind: Kind, object: &Value) -> Self {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
        Self::object(kind, field("namespace"), field("name"))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let of = if self.is_link { "s of" } else { "" };
        write!(
            formatter,
            "{:?}{of} {}/{}",
            self.kind, self.namespace, self.name
        )
    }
}

/// Where a copy of an object came from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    List,
    Watch,
    /// The answer to a request of ours. Keeping it stops the next plan from repeating a write.
    Answer,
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
pub struct World {
    entries: BTreeMap<Key, Entry>,
    links: BTreeSet<(Key, String)>,
    positions: BTreeMap<Kind, Position>,
}

impl World {
    /// Stores an object, unless a newer state of it is known, and returns the keys that changed.
    pub fn insert(&mut self, kind: Kind, json: &Value, source: Source) -> Vec<Key> {
        let (key, version) = (Key::of(kind, json), version(json));
        let position = self.positions.entry(kind).or_default();
        match source {
            // The watch may have shown its deletion since.
            Source::Answer if version <= position.version => return Vec::new(),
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
    pub fn delete(&mut self, kind: Kind, json: &Value) -> Vec<Key> {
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

    pub fn begin_list(&mut self, kind: Kind) {
        let position = self.positions.entry(kind).or_default();
        *position = Position {
            list: position.list + 1,
            version: 0,
        };
    }

    /// Drops the objects that the list did not have.
    pub fn end_list(&mut self, kind: Kind) -> Vec<Key> {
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

    /// Whether any object answers to `key`.
    pub fn holds(&self, key: &Key) -> bool {
        let first_linked = self.links.range((key.clone(), String::new())..).next();
        self.entries.contains_key(key) || first_linked.is_some_and(|(link, _)| link == key)
    }

    pub fn all<T: Object>(&self, kind: Kind) -> impl Iterator<Item = &T> {
        self.of_kind(kind).filter_map(|(_, entry)| entry.get())
    }

    pub fn view(&self) -> View<'_> {
        View {
            world: self,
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

pub struct View<'a> {
    world: &'a World,
    read: RefCell<Vec<Key>>,
}

impl<'a> View<'a> {
    pub fn get<T: Object>(&self, kind: Kind, namespace: &str, name: &str) -> Option<&'a T> {
        let key = Key::object(kind, namespace, name);
        let found = self.world.entries.get(&key).and_then(Entry::get);
        self.read.borrow_mut().push(key);
        found
    }

    /// Whether a name is taken. It is not noted, since a name that frees up changes no plan.
    pub fn has(&self, kind: Kind, namespace: &str, name: &str) -> bool {
        self.world
            .entries
            .contains_key(&Key::object(kind, namespace, name))
    }

    /// In the order of their names.
    pub fn linked<T: Object>(&self, kind: Kind, namespace: &str, link: &str) -> Vec<&'a T> {
        let key = Key::link(kind, namespace, link);
        let found = (self.world.links.range((key.clone(), String::new())..))
            .take_while(|(link, _)| *link == key)
            .filter_map(|(_, name)| {
                self.world
                    .entries
                    .get(&Key::object(kind, namespace, name))?
                    .get()
            })
            .collect();
        self.read.borrow_mut().push(key);
        found
    }

    pub fn into_read(self) -> Vec<Key> {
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

    fn held(world: &World) -> Option<String> {
        world
            .view()
            .get::<KeptnAppContext>(KIND, "n", "a")?
            .metadata
            .resource_version
            .clone()
    }

    #[test]
    fn neither_a_late_event_nor_a_late_answer_turns_time_back() {
        let mut world = World::default();
        world.insert(KIND, &at(2), Source::Answer);
        assert_eq!(world.insert(KIND, &at(1), Source::Watch), []);
        assert_eq!(held(&world).as_deref(), Some("2"));
        world.delete(KIND, &at(4));
        world.insert(KIND, &at(3), Source::Answer);
        assert_eq!(held(&world), None);
    }

    #[test]
    fn a_new_list_drops_what_it_lacks() {
        let mut world = World::default();
        world.insert(KIND, &at(1), Source::List);
        world.begin_list(KIND);
        assert!(held(&world).is_some());
        assert!(world.end_list(KIND).contains(&Key::object(KIND, "n", "a")));
        assert_eq!(held(&world), None);
    }
}
