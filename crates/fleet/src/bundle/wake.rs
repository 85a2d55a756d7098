//! Wakes Bundles for the changes that concern many of them, once for a whole burst.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedReceiver};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use tidegate_api::fleet::{Bundle, Cluster, ClusterGroup};
use tidegate_api::selector;
use tidegate_controller::watch;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::state::Rollouts;
use super::targets;
use crate::cache::key_of;

const PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Changes {
    /// Where Clusters, ClusterGroups or mappings changed.
    namespaces: BTreeSet<String>,
    /// The Contents that came or went.
    contents: BTreeSet<String>,
}

struct ChangeQueue {
    rollouts: Arc<Rollouts>,
    changes: Mutex<Changes>,
    changed: Notify,
}

pub(super) fn start(
    rollouts: &Arc<Rollouts>,
    tasks: &mut JoinSet<()>,
) -> UnboundedReceiver<ObjectRef<Bundle>> {
    let queue = Arc::new(ChangeQueue {
        rollouts: rollouts.clone(),
        changes: Mutex::default(),
        changed: Notify::new(),
    });
    let (manager, [a, b, c, d]) = (&rollouts.manager, [(); 4].map(|()| queue.clone()));
    let regroups = |old: &ClusterGroup, new: &ClusterGroup| {
        old.spec != new.spec || old.labels() != new.labels()
    };
    (manager.clusters).listen(targets::affects_targets, move |cluster: &Cluster| {
        a.moved(cluster.namespace())
    });
    (manager.groups).listen(regroups, move |group| b.moved(group.namespace()));
    (rollouts.mappings).listen(watch::any_change, move |mapping| {
        c.moved(mapping.namespace())
    });
    rollouts.contents.listen(watch::any_change, move |content| {
        d.changes.lock().contents.insert(content.name_any());
        d.changed.notify_one();
    });

    let (sender, receiver) = mpsc::unbounded();
    tasks.spawn(async move {
        let mut snapshots = queue.rollouts.manager.context.snapshots.clone();
        let mut mapped = Vec::new();
        loop {
            let has_facts = tokio::select! {
                () = queue.changed.notified() => false,
                () = snapshots.changed() => true,
            };
            for bundle in queue.affected_bundles(has_facts, &mut mapped) {
                _ = sender.unbounded_send(ObjectRef::from_obj(&*bundle));
            }
            tokio::time::sleep(PAUSE).await;
        }
    });
    receiver
}

impl ChangeQueue {
    fn moved(&self, namespace: Option<String>) {
        self.rollouts.topology.fetch_add(1, Ordering::SeqCst);
        self.changes.lock().namespaces.extend(namespace);
        self.changed.notify_one();
    }

    /// The Bundles that the queued changes affect.
    ///
    /// Any fact may open a gate, and a Namespace's labels may change what a mapping selects.
    fn affected_bundles(
        &self,
        has_facts: bool,
        mapped: &mut Vec<(String, String, bool)>,
    ) -> Vec<Arc<Bundle>> {
        let Changes {
            mut namespaces,
            contents,
        } = std::mem::take(&mut *self.changes.lock());
        let before = std::mem::replace(mapped, self.mapped());
        let is_remapped = before != *mapped;
        let bundle_namespaces = (before.iter().chain(&*mapped))
            .filter(|(_, to, _)| is_remapped || namespaces.contains(to));
        let bundle_namespaces = Vec::from_iter(
            bundle_namespaces.map(|(bundle_namespace, ..)| bundle_namespace.clone()),
        );
        namespaces.extend(bundle_namespaces);

        let mut bundles = self.rollouts.manager.bundles.all();
        let wanted = self.rollouts.wanted.lock();
        bundles.retain(|bundle| {
            let key = key_of(&**bundle);
            namespaces.contains(&key.0)
                || has_facts
                    && bundle
                        .status
                        .as_ref()
                        .is_some_and(|status| !status.held.is_empty())
                || wanted
                    .get(&key)
                    .is_some_and(|content| contents.contains(content))
        });
        bundles
    }

    /// Each mapping's own namespace, with each that it selects, and whether that one consents.
    fn mapped(&self) -> Vec<(String, String, bool)> {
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
            let own = mapping.namespace().unwrap_or_default();
            let selected = selected.map(|name| {
                (
                    own.clone(),
                    name.to_owned(),
                    targets::missing_consent(&own, name, &snapshot).is_none(),
                )
            });
            pairs.extend(selected);
        }
        pairs
    }
}
