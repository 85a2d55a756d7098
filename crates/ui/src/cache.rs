//! The watched objects that the caller may read. A clone shares its contents, and is cheap.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rpds::RedBlackTreeMapSync;
use serde::Serialize;

use super::copies;
use super::kind::{Entry, Item, Kind, Kinds};
use tidegate_api::tidegate::ReleaseHistorySpec;
use tidegate_api::tidegate::published::NAMESPACE_FACTS_NAME;
use tidegate_module::dashboard::Summary;
use tidegate_policy::{FactKind, Settings, Snapshot, Visibility};

/// What one watch reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Source {
    pub kind: Kind,
    /// The one namespace that it reads, or empty for all.
    pub namespace: String,
    /// Set for another cluster, to the environment whose history it holds.
    pub upstream: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "access", content = "cause", rename_all = "lowercase")]
pub(crate) enum WatchState {
    #[default]
    Loading,
    Live,
    /// The cluster has no such kind.
    Absent,
    Refused,
    /// The watch failed, for this cause. Its last objects are kept.
    Lost(String),
}

#[allow(
    clippy::large_enum_variant,
    reason = "applied at once, and never stored"
)]
pub(crate) enum Update {
    Listed(Vec<Entry>),
    Changed(Entry),
    Removed((String, String)),
    WatchState(WatchState),
}

#[derive(Clone, Default)]
struct Store {
    access: WatchState,
    /// Whether `items` are all that there were, when the watch last spoke.
    is_read: bool,
    items: RedBlackTreeMapSync<(String, String), Item>,
}

#[derive(Clone)]
pub(crate) struct ClusterCache {
    pub kinds: Arc<Kinds>,
    pub snapshot: Snapshot,
    /// Set by [`Self::at`] when some histories could not be read.
    pub hides_upstreams: bool,
    /// Set by [`Self::at`]: what the copies tell of those histories, each with its namespace.
    pub copied_histories: Arc<[(String, ReleaseHistorySpec)]>,
    /// The controller's copies, with no limit set.
    published: Visibility,
    stores: BTreeMap<Source, Store>,
    /// The histories of other clusters, by environment.
    remotes: BTreeMap<String, Snapshot>,
}

impl Source {
    pub(crate) fn of(kind: Kind) -> Self {
        Self {
            kind,
            namespace: String::new(),
            upstream: None,
        }
    }
}

impl ClusterCache {
    pub(crate) fn new(kinds: Arc<Kinds>, settings: Arc<Settings>) -> Self {
        Self {
            kinds,
            snapshot: Snapshot::new(settings),
            hides_upstreams: false,
            copied_histories: Arc::default(),
            published: Visibility::default(),
            stores: BTreeMap::new(),
            remotes: BTreeMap::new(),
        }
    }

    /// Applies one event of a watch, and returns whether anything changed.
    pub(crate) fn apply(&mut self, source: &Source, update: Update) -> bool {
        let is_known = self.stores.contains_key(source);
        let store = self.stores.entry(source.clone()).or_default();
        let stored_keys = |store: &Store| Vec::from_iter(store.items.keys().cloned());
        let (access, gone, new) = match update {
            Update::WatchState(access) if is_known && access == store.access => return false,
            Update::WatchState(access @ (WatchState::Absent | WatchState::Refused)) => {
                (access, stored_keys(store), Vec::new())
            }
            Update::WatchState(access) => (access, Vec::new(), Vec::new()),
            Update::Listed(entries) => (WatchState::Live, stored_keys(store), entries),
            Update::Changed(entry) if entry.fact.is_some() => {
                (WatchState::Live, Vec::new(), vec![entry])
            }
            Update::Changed(entry) => (WatchState::Live, vec![entry.key.clone()], vec![entry]),
            Update::Removed(key) => (WatchState::Live, vec![key], Vec::new()),
        };
        let snapshot = match &source.upstream {
            None => &mut self.snapshot,
            Some(name) => (self.remotes.entry(name.clone()))
                .or_insert_with(|| Snapshot::new(self.snapshot.settings().clone().into())),
        };
        for key in gone {
            store.items.remove_mut(&key);
            if let Kind::Fact(kind) = source.kind {
                snapshot.remove(kind, &key.0, &key.1);
            } else if source.kind.is_published() {
                self.published.remove_published(&key.0, &key.1);
            }
        }
        for Entry {
            key,
            fact,
            item,
            published,
        } in new
        {
            // Without one of its copies, an app would seem never to have run.
            if published.is_some_and(|object| self.published.add_published(&object).is_err()) {
                self.published
                    .remove_published(&key.0, NAMESPACE_FACTS_NAME);
            }
            store.items.insert_mut(key, item);
            if let Some(fact) = fact {
                snapshot.insert(fact);
            }
        }
        if let Some(name) = &source.upstream {
            // A live link never goes stale here: the page itself says when it is lost.
            let mut remote = snapshot.clone();
            if access == WatchState::Live {
                remote.confirm(FactKind::History, Timestamp::MAX);
            }
            self.snapshot.link(name, &remote);
        }
        let was_read = store.is_read;
        store.is_read = match access {
            WatchState::Live | WatchState::Absent => true,
            WatchState::Refused => false,
            WatchState::Loading | WatchState::Lost(_) => was_read,
        };
        store.access = access;
        true
    }

    /// The cache to draw a page from. Its snapshot has the controller's copies in place of what
    /// could not be read, and knows what is missing still.
    pub(crate) fn at(&self, now: Timestamp) -> Self {
        let mut visibility = self.published.clone();
        for kind in FactKind::ALL {
            if let Some(namespaces) = self.read_only_in(kind) {
                visibility.limit(kind, namespaces);
            }
        }
        let mut links = self
            .sources()
            .filter(|(source, _)| source.upstream.is_some());
        if links.any(|(_, access)| *access != WatchState::Live)
            && !visibility.is_limited(FactKind::History)
        {
            let names = self.snapshot.namespace_names();
            visibility.limit(FactKind::History, names.map(str::to_owned));
        }
        let mut cache = Self {
            snapshot: visibility.apply(&self.snapshot, now),
            hides_upstreams: visibility.is_limited(FactKind::History),
            ..self.clone()
        };
        cache.copied_histories = copies::histories(&cache).into();
        cache
    }

    /// The namespaces in which `kind` has been read, unless it has been everywhere.
    fn read_only_in(&self, kind: FactKind) -> Option<Vec<String>> {
        let stores = (self.stores.iter())
            .filter(|(source, _)| source.kind == Kind::Fact(kind) && source.upstream.is_none());
        let mut stores = stores.peekable();
        stores.peek()?;
        let namespaces = stores
            .filter(|(_, store)| store.is_read)
            .map(|(source, store)| {
                let is_whole = source.namespace.is_empty() || store.access == WatchState::Absent;
                (!is_whole).then(|| source.namespace.clone())
            });
        namespaces.collect()
    }

    /// Whether the histories of `namespace` in `environment` are here themselves.
    pub(crate) fn has_histories(&self, environment: &str, namespace: &str) -> bool {
        let mut links = self.sources();
        match links.find(|(source, _)| source.upstream.as_deref() == Some(environment)) {
            Some((_, access)) => *access == WatchState::Live,
            None => self.snapshot.can_read(FactKind::History, namespace),
        }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = (&Source, &WatchState)> {
        self.stores
            .iter()
            .map(|(source, store)| (source, &store.access))
    }

    /// What the modules keep of the objects that have this namespace and name, of whichever kind.
    pub(crate) fn summaries(
        &self,
        namespace: &str,
        name: &str,
    ) -> impl Iterator<Item = &Summary> + use<'_> {
        let key = (namespace.to_owned(), name.to_owned());
        (self.stores.values()).filter_map(move |store| match store.items.get(&key)? {
            Item::Module(summary) => Some(summary),
            _ => None,
        })
    }

    /// The objects of a kind, each with its namespace.
    pub(crate) fn items(&self, kind: Kind) -> impl Iterator<Item = (&str, &Item)> {
        let stores = self
            .stores
            .iter()
            .filter(move |(source, _)| source.kind == kind);
        stores.flat_map(|(source, store)| {
            // Another cluster's histories count only for the environment that it is linked to.
            let counts = move |item: &Item| match (item, &source.upstream) {
                (Item::History(history), Some(name)) => history.environment == *name,
                _ => true,
            };
            let items = store.items.iter().filter(move |(_, item)| counts(item));
            items.map(|((namespace, _), item)| (namespace.as_str(), item))
        })
    }
}
