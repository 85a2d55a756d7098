//! Everything that the caller may see, at one moment. Copies share their parts.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rpds::RedBlackTreeMapSync;
use serde::Serialize;

use super::kind::{Entry, Item, Kind, Kinds};
use tidegate_module::dashboard::Summary;
use tidegate_policy::{FactKind, Settings, Snapshot};

/// What one watch reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub kind: Kind,
    /// Empty for all.
    pub namespace: String,
    /// Set for another cluster, to the environment whose history it holds.
    pub upstream: Option<String>,
}

/// How a watch fares.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "access", content = "cause", rename_all = "lowercase")]
pub enum Access {
    #[default]
    Loading,
    Live,
    /// The cluster has no such kind.
    Absent,
    Refused,
    /// What it last showed is kept.
    Lost(String),
}

#[allow(
    clippy::large_enum_variant,
    reason = "applied at once, and never stored"
)]
pub enum Update {
    Listed(Vec<Entry>),
    Changed(Entry),
    Removed((String, String)),
    Access(Access),
}

#[derive(Clone, Default)]
struct Shelf {
    access: Access,
    items: RedBlackTreeMapSync<(String, String), Item>,
}

#[derive(Clone)]
pub struct Estate {
    pub kinds: Arc<Kinds>,
    pub snapshot: Snapshot,
    shelves: BTreeMap<Source, Shelf>,
    /// The histories of other clusters, by environment.
    remotes: BTreeMap<String, Snapshot>,
}

impl Source {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            namespace: String::new(),
            upstream: None,
        }
    }
}

impl Estate {
    pub fn new(kinds: Arc<Kinds>, settings: Arc<Settings>) -> Self {
        Self {
            kinds,
            snapshot: Snapshot::new(settings),
            shelves: BTreeMap::new(),
            remotes: BTreeMap::new(),
        }
    }

    /// Whether anything changed.
    pub fn apply(&mut self, source: &Source, update: Update) -> bool {
        let is_known = self.shelves.contains_key(source);
        let shelf = self.shelves.entry(source.clone()).or_default();
        let held = |shelf: &Shelf| Vec::from_iter(shelf.items.keys().cloned());
        let (access, gone, new) = match update {
            Update::Access(access) if is_known && access == shelf.access => return false,
            Update::Access(it @ (Access::Absent | Access::Refused)) => {
                (it, held(shelf), Vec::new())
            }
            Update::Access(access) => (access, Vec::new(), Vec::new()),
            Update::Listed(entries) => (Access::Live, held(shelf), entries),
            Update::Changed(entry) if entry.fact.is_some() => {
                (Access::Live, Vec::new(), vec![entry])
            }
            Update::Changed(entry) => (Access::Live, vec![entry.key.clone()], vec![entry]),
            Update::Removed(key) => (Access::Live, vec![key], Vec::new()),
        };
        let snapshot = match &source.upstream {
            None => &mut self.snapshot,
            Some(name) => (self.remotes.entry(name.clone()))
                .or_insert_with(|| Snapshot::new(self.snapshot.settings().clone().into())),
        };
        for key in gone {
            shelf.items.remove_mut(&key);
            if let Kind::Fact(kind) = source.kind {
                snapshot.remove(kind, &key.0, &key.1);
            }
        }
        for Entry { key, fact, item } in new {
            shelf.items.insert_mut(key, item);
            if let Some(fact) = fact {
                snapshot.insert(fact);
            }
        }
        if let Some(name) = &source.upstream {
            // A live link never goes stale here: the page itself says when it is lost.
            let mut remote = snapshot.clone();
            if access == Access::Live {
                remote.confirm(FactKind::History, Timestamp::MAX);
            }
            self.snapshot.link(name, &remote);
        }
        shelf.access = access;
        true
    }

    pub fn sources(&self) -> impl Iterator<Item = (&Source, &Access)> {
        self.shelves.iter().map(|(source, it)| (source, &it.access))
    }

    /// What the modules keep of the objects that have this namespace and name, of whichever kind.
    pub fn summaries(
        &self,
        namespace: &str,
        name: &str,
    ) -> impl Iterator<Item = &Summary> + use<'_> {
        let key = (namespace.to_owned(), name.to_owned());
        (self.shelves.values()).filter_map(move |shelf| match shelf.items.get(&key)? {
            Item::Module(summary) => Some(summary),
            _ => None,
        })
    }

    /// The objects of a kind, each with its namespace.
    pub fn items(&self, kind: Kind) -> impl Iterator<Item = (&str, &Item)> {
        let shelves = self.shelves.iter().filter(move |(it, _)| it.kind == kind);
        shelves.flat_map(|(source, shelf)| {
            // Another cluster speaks only for the environment that it is linked to.
            let counts = move |item: &Item| match (item, &source.upstream) {
                (Item::History(history), Some(name)) => history.environment == *name,
                _ => true,
            };
            let items = shelf.items.iter().filter(move |(_, item)| counts(item));
            items.map(|((namespace, _), item)| (namespace.as_str(), item))
        })
    }
}
