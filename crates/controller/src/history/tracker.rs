//! What the watches have shown: a summary of each live object, and the changes not yet stored.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;

use jiff::Timestamp;

use super::observation::Observation;
use super::observe::{self, Member};
use tidegate_api::tidegate::WorkloadRef;
use tidegate_policy::release::WorkloadKind;

/// How many changes one history may have waiting. It is enough for a full history of releases.
const MAX_WAITING: usize = 100;

/// One watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Workload(WorkloadKind),
    /// The lifecycle module's runs of checks.
    Checks,
}

/// Names one history.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub namespace: String,
    pub workload: WorkloadRef,
}

impl Key {
    /// The name of the ReleaseHistory, such as `deployment-cart`.
    pub(super) fn name(&self) -> String {
        self.workload.history_name()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WorkloadRef { kind, name } = &self.workload;
        write!(f, "{kind} {}/{name}", self.namespace)
    }
}

/// What one history has to catch up with.
#[derive(Debug, Default)]
pub(super) struct Work {
    /// Each state since the last write and when it was seen, oldest first.
    pub changes: VecDeque<(Timestamp, Observation)>,
    pub latest: Observation,
    /// When `latest` was current.
    pub taken: Timestamp,
    /// Set when releases may have gone unseen, which this kind's revisions could reveal.
    pub gap: Option<WorkloadKind>,
}

#[derive(Default)]
struct Entry {
    /// By uid. There is usually one, so a map would waste memory.
    members: Vec<(String, Member)>,
    changes: VecDeque<(Timestamp, Observation)>,
    /// Whether the state came from a list and has yet to be compared with the stored history.
    listed: bool,
    /// Whether the current list of histories has shown this one.
    stored: bool,
}

impl Entry {
    fn observe(&self, key: &Key) -> Observation {
        observe::observe(&key.workload, self.members.iter().map(|(_, member)| member))
    }
}

/// Which history an object belongs to.
struct Membership {
    key: Key,
    source: Source,
    /// Whether a list that is under way has yet to show the object.
    awaits_list: bool,
}

#[derive(Default)]
pub(super) struct Tracker {
    entries: BTreeMap<Key, Entry>,
    memberships: HashMap<String, Membership>,
}

impl Tracker {
    /// Takes the new state of an object, and returns the histories that it touches. `seen` is when a
    /// watch showed it, or `None` if a list did.
    pub(super) fn update(
        &mut self,
        source: Source,
        uid: &str,
        state: Option<(Key, Member)>,
        seen: Option<Timestamp>,
    ) -> Vec<Key> {
        let mut touched = Vec::new();
        let left = self
            .memberships
            .remove(uid)
            .map(|membership| membership.key);
        let left = left.filter(|old| state.as_ref().is_none_or(|(key, _)| key != old));
        if let Some(key) = left.filter(|key| self.set(key, uid, None, seen)) {
            touched.push(key);
        }
        if let Some((key, member)) = state {
            if self.set(&key, uid, Some(member), seen) {
                touched.push(key.clone());
            }
            let awaits_list = false;
            self.memberships.insert(
                uid.to_owned(),
                Membership {
                    key,
                    source,
                    awaits_list,
                },
            );
        }
        touched
    }

    /// Sets or removes one member. Returns whether the history must be reconciled.
    fn set(&mut self, key: &Key, uid: &str, new: Option<Member>, seen: Option<Timestamp>) -> bool {
        let entry = self.entries.entry(key.clone()).or_default();
        let index = entry.members.iter().position(|(known, _)| known == uid);
        if index.map(|index| &entry.members[index].1) == new.as_ref() {
            return false;
        }
        let before = seen.map(|at| (at, entry.observe(key)));
        if let Some(index) = index {
            entry.members.swap_remove(index);
        }
        entry.members.reserve_exact(1);
        entry
            .members
            .extend(new.map(|member| (uid.to_owned(), member)));
        let Some((at, before)) = before else {
            entry.listed = true;
            return true;
        };
        let after = entry.observe(key);
        if after == before {
            return entry.members.is_empty();
        }
        if entry.listed && entry.changes.is_empty() {
            entry.changes.push_back((at, before));
        }
        entry.changes.push_back((at, after));
        entry
            .changes
            .drain(..entry.changes.len().saturating_sub(MAX_WAITING));
        true
    }

    pub(super) fn begin_list(&mut self, source: Source) {
        let memberships = self
            .memberships
            .values_mut()
            .filter(|membership| membership.source == source);
        memberships.for_each(|membership| membership.awaits_list = true);
    }

    /// Forgets the objects that the list did not show, and returns their histories.
    pub(super) fn end_list(&mut self, source: Source) -> Vec<Key> {
        let gone = self
            .memberships
            .iter()
            .filter(|(_, membership)| membership.source == source && membership.awaits_list);
        let gone: Vec<String> = gone.map(|(uid, _)| uid.clone()).collect();
        gone.iter()
            .flat_map(|uid| self.update(source, uid, None, None))
            .collect()
    }

    pub(super) fn latest(&self, key: &Key) -> Observation {
        match self.entries.get(key) {
            Some(entry) => entry.observe(key),
            None => observe::observe(&key.workload, []),
        }
    }

    pub(super) fn has_changes(&self, key: &Key) -> bool {
        self.entries
            .get(key)
            .is_some_and(|entry| !entry.changes.is_empty())
    }

    pub(super) fn begin_history_list(&mut self) {
        self.entries
            .values_mut()
            .for_each(|entry| entry.stored = false);
    }

    /// Notes that a history is stored, and whether it agrees with [`Self::latest`].
    pub(super) fn mark_stored(&mut self, key: &Key, agrees: bool) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.stored = true;
            entry.listed &= !agrees;
        }
    }

    /// Notes that a history was deleted, so that it is seeded again.
    pub(super) fn mark_deleted(&mut self, key: &Key) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.listed = true;
        }
    }

    pub(super) fn unstored(&self) -> Vec<Key> {
        let missing = self.entries.iter().filter(|(_, entry)| !entry.stored);
        missing.map(|(key, _)| key.clone()).collect()
    }

    pub(super) fn in_namespace(&self, namespace: &str) -> Vec<Key> {
        let first = Key {
            namespace: namespace.to_owned(),
            ..Key::default()
        };
        let keys = self.entries.range(first..).map(|(key, _)| key);
        keys.take_while(|key| key.namespace == namespace)
            .cloned()
            .collect()
    }

    /// Forgets the deleted workloads of a namespace that does not exist. Returns whether any
    /// workloads are left, as when a new Namespace has yet to be seen.
    pub(super) fn forget_deleted(&mut self, namespace: &str) -> bool {
        for key in self.in_namespace(namespace) {
            if self
                .entries
                .get(&key)
                .is_some_and(|entry| entry.members.is_empty())
            {
                self.entries.remove(&key);
            }
        }
        !self.in_namespace(namespace).is_empty()
    }

    /// Hands out what a history has to catch up with. If that fails, [`Self::restore`] the work.
    pub(super) fn take(&mut self, key: &Key, taken: Timestamp) -> Work {
        let latest = self.latest(key);
        let Some(entry) = self.entries.get_mut(key) else {
            return Work {
                latest,
                taken,
                ..Work::default()
            };
        };
        let members = entry.members.iter().map(|(_, member)| member);
        let work = Work {
            gap: observe::revised_kind(members).filter(|_| entry.listed),
            changes: std::mem::take(&mut entry.changes),
            latest,
            taken,
        };
        entry.listed = false;
        if entry.members.is_empty() {
            self.entries.remove(key);
        }
        work
    }

    pub(super) fn restore(&mut self, key: &Key, mut work: Work) {
        let entry = self.entries.entry(key.clone()).or_default();
        work.changes.append(&mut entry.changes);
        entry.changes = work.changes;
        entry.listed |= work.gap.is_some();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KIND: WorkloadKind = WorkloadKind::Deployment;
    const SOURCE: Source = Source::Workload(KIND);
    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn cart(image: &str) -> (Key, Member) {
        let object = json!({
            "metadata": {"name": "cart", "generation": 2, "creationTimestamp": NOW},
            "spec": {"template": {"spec": {"containers": [{"image": image}]}}},
        });
        let (workload, member) = observe::member(KIND, &object, &[]).unwrap();
        (
            Key {
                namespace: "shop".into(),
                workload,
            },
            member,
        )
    }

    #[test]
    fn changes_wait_in_order_through_a_failed_write() {
        let (mut tracker, key) = (Tracker::default(), cart("a").0);
        tracker.update(SOURCE, "1", Some(cart("a")), None);
        tracker.update(SOURCE, "1", Some(cart("b")), Some(NOW));
        let work = tracker.take(&key, NOW);
        tracker.update(SOURCE, "1", Some(cart("c")), Some(NOW));
        assert_eq!(tracker.update(SOURCE, "1", Some(cart("c")), Some(NOW)), []);
        tracker.restore(&key, work);
        let work = tracker.take(&key, NOW);
        let images: Vec<_> = work
            .changes
            .iter()
            .map(|(_, seen)| &seen.templates[0].images[0])
            .collect();
        assert_eq!(images, ["a", "b", "c"]);
        assert_eq!(work.gap, Some(KIND));
    }

    #[test]
    fn a_relist_finds_what_was_deleted_meanwhile_and_frees_it() {
        let (mut tracker, key) = (Tracker::default(), cart("a").0);
        tracker.update(SOURCE, "1", Some(cart("a")), None);
        tracker.begin_list(SOURCE);
        tracker.update(SOURCE, "1", Some(cart("a")), None);
        assert_eq!(tracker.end_list(SOURCE), []);
        tracker.begin_list(SOURCE);
        assert_eq!(tracker.end_list(SOURCE), std::slice::from_ref(&key));
        assert_eq!(tracker.take(&key, NOW).latest.templates, []);
        assert!(tracker.entries.is_empty() && tracker.memberships.is_empty());
    }
}
