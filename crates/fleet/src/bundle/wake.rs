//! Wakes Bundles for the changes that concern many of them, once for a whole burst.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedReceiver};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::{Rollouts, targets};
use tidegate_api::fleet::{Bundle, Cluster, ClusterGroup};
use tidegate_api::selector;
use tidegate_controller::watch;

const PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Changes {
    /// Where Clusters, ClusterGroups or mappings changed.
    namespaces: BTreeSet<String>,
    /// The Contents that came or went.
    contents: BTreeSet<String>,
}

struct Inbox {
    rollouts: Arc<Rollouts>,
    changes: Mutex<Changes>,
    has_news: Notify,
}

pub fn start(
    rollouts: &Arc<Rollouts>,
    tasks: &mut JoinSet<()>,
) -> UnboundedReceiver<ObjectRef<Bundle>> {
    let inbox = Arc::new(Inbox {
        rollouts: rollouts.clone(),
        changes: Mutex::default(),
        has_news: Notify::new(),
    });
    let (manager, [a, b, c, d]) = (&rollouts.manager, [(); 4].map(|()| inbox.clone()));
    let regroups = |old: &ClusterGroup, new: &ClusterGroup| {
        old.spec != new.spec || old.labels() != new.labels()
    };
    (manager.clusters).listen(targets::concerns, move |it: &Cluster| {
        a.moved(it.namespace())
    });
    (manager.groups).listen(regroups, move |it| b.moved(it.namespace()));
    (rollouts.mappings).listen(watch::any_change, move |it| c.moved(it.namespace()));
    rollouts.contents.listen(watch::any_change, move |it| {
        d.changes.lock().contents.insert(it.name_any());
        d.has_news.notify_one();
    });

    let (sender, receiver) = mpsc::unbounded();
    tasks.spawn(async move {
        let mut snapshots = inbox.rollouts.manager.context.snapshots.clone();
        let mut mapped = Vec::new();
        loop {
            let has_facts = tokio::select! {
                () = inbox.has_news.notified() => false,
                () = snapshots.changed() => true,
            };
            for bundle in inbox.concerned(has_facts, &mut mapped) {
                _ = sender.unbounded_send(ObjectRef::from_obj(&*bundle));
            }
            tokio::time::sleep(PAUSE).await;
        }
    });
    receiver
}

impl Inbox {
    fn moved(&self, namespace: Option<String>) {
        self.rollouts.topology.fetch_add(1, Ordering::SeqCst);
        self.changes.lock().namespaces.extend(namespace);
        self.has_news.notify_one();
    }

    /// Any fact may open a gate, and a Namespace's labels may change what a mapping selects.
    fn concerned(&self, has_facts: bool, mapped: &mut Vec<(String, String)>) -> Vec<Arc<Bundle>> {
        let Changes {
            mut namespaces,
            contents,
        } = std::mem::take(&mut *self.changes.lock());
        let before = std::mem::replace(mapped, self.mapped());
        let is_remapped = before != *mapped;
        let homes = (before.iter().chain(&*mapped))
            .filter(|(_, to)| is_remapped || namespaces.contains(to));
        let homes = Vec::from_iter(homes.map(|(home, _)| home.clone()));
        namespaces.extend(homes);

        let mut bundles = self.rollouts.manager.bundles.all();
        let wanted = self.rollouts.wanted.lock();
        bundles.retain(|bundle| {
            let key = super::key_of(&**bundle);
            namespaces.contains(&key.0)
                || has_facts && bundle.status.as_ref().is_some_and(|it| !it.held.is_empty())
                || wanted.get(&key).is_some_and(|it| contents.contains(it))
        });
        bundles
    }

    /// Each mapping's own namespace, with each that it selects.
    fn mapped(&self) -> Vec<(String, String)> {
        let Some(snapshot) = self.rollouts.manager.context.snapshots.snapshot() else {
            return Vec::new();
        };
        let mut pairs = Vec::new();
        for mapping in self.rollouts.mappings.all() {
            let wanted = mapping.spec.namespace_selector.as_ref();
            let selected = (snapshot.namespace_names()).filter(|name| {
                wanted.is_some()
                    && selector::matches(wanted, |key| snapshot.namespace_label(name, key))
            });
            pairs.extend(
                selected.map(|name| (mapping.namespace().unwrap_or_default(), name.to_owned())),
            );
        }
        pairs
    }
}
