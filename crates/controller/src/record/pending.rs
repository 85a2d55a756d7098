//! Pairs what the controller saw stored with what admission said of it. No I/O.
//!
//! Either may come first, and either may never come.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::merge::absorb;
use tidegate_api::tidegate::record::{Entry, Note};

/// Long enough for every replica's note to arrive, so that the last of them is taken.
const SHORTEST_WAIT: SignedDuration = SignedDuration::from_secs(1);
/// A note that takes longer is added to the entry later.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(4);
/// How long a note waits for its write to be seen, before it is settled without that.
const SETTLE_AFTER: SignedDuration = SignedDuration::from_secs(10);
/// A settled note is kept a while, in case the histories are behind.
const KEEP: SignedDuration = SignedDuration::from_mins(5);
const MAX_SETTLED: usize = 5_000;

struct Admitted {
    note: Note,
    /// `None` once it is settled.
    batch: Option<String>,
    arrived: Timestamp,
    /// Whether the same release was admitted again at once, as when the API server meets a conflict.
    was_retried: bool,
}

#[derive(Default)]
pub(super) struct Pending {
    /// By ID. Of several writes that could have been the stored one, the last was.
    admitted: HashMap<String, Admitted>,
    /// For each workload, the ID of its latest note.
    latest: HashMap<[String; 3], String>,
    /// What was stored, and when it was seen, in that order.
    stored: Vec<(Entry, Timestamp)>,
}

impl Pending {
    pub(super) fn admit(&mut self, note: Note, batch: &str, now: Timestamp) {
        let entry = &note.entry;
        let object = [&entry.namespace, &entry.kind, &entry.name].map(String::clone);
        if note.workload.is_some()
            && let Some(id) = self.latest.insert(object, entry.id.clone())
            && let Some(earlier) = self.admitted.get_mut(&id)
        {
            let first = &earlier.note.entry;
            earlier.was_retried = (&first.user, &first.images) == (&entry.user, &entry.images)
                && entry.at.duration_since(first.at) < SHORTEST_WAIT;
        }
        let known = self.admitted.get(&entry.id);
        if known.is_none_or(|known| known.note.entry.at <= note.entry.at) {
            let admitted = Admitted {
                note,
                batch: Some(batch.to_owned()),
                arrived: now,
                was_retried: false,
            };
            (self.admitted).insert(admitted.note.entry.id.clone(), admitted);
        }
    }

    pub(super) fn confirm(&mut self, entry: Entry, now: Timestamp) {
        self.stored.push((entry, now));
    }

    pub(super) fn confirmed_count(&self) -> usize {
        self.stored.len()
    }

    /// Whether `id` is stored, and waits here for its note.
    pub(super) fn holds(&self, id: &str) -> bool {
        self.stored.iter().any(|(entry, _)| entry.id == id)
    }

    /// Takes the stored writes that need wait no longer. They keep their order.
    pub(super) fn take_confirmed(&mut self, now: Timestamp) -> Vec<Entry> {
        let waits = |(entry, seen): &(Entry, Timestamp)| {
            let may_get_note = !self.admitted.contains_key(&entry.id)
                && seen.duration_since(entry.at) < SETTLE_AFTER;
            now.duration_since(*seen)
                < if may_get_note {
                    LONGEST_WAIT
                } else {
                    SHORTEST_WAIT
                }
        };
        let (mut waiting, mut ready) = (BTreeSet::new(), Vec::new());
        self.stored.retain(|stored| {
            let stays = waiting.contains(&stored.0.id) || waits(stored);
            match stays {
                true => _ = waiting.insert(stored.0.id.clone()),
                false => ready.push(stored.0.clone()),
            }
            stays
        });
        for entry in &mut ready {
            if let Some(admitted) = self.admitted.remove(&entry.id) {
                absorb(entry, admitted.note.entry);
            }
        }
        ready
    }

    /// Settles up to `limit` notes whose writes have not been seen, and gives them, oldest first.
    pub(super) fn settle(&mut self, now: Timestamp, limit: usize) -> Vec<Note> {
        let is_crowded = self.admitted.len() > MAX_SETTLED;
        self.admitted.retain(|_, admitted| {
            admitted.batch.is_some() || !is_crowded && now.duration_since(admitted.arrived) < KEEP
        });
        self.latest.retain(|_, id| self.admitted.contains_key(id));
        let waiting = BTreeSet::from_iter(self.stored.iter().map(|(entry, _)| &entry.id));
        let mut due = Vec::from_iter(self.admitted.values_mut().filter(|admitted| {
            admitted.batch.is_some()
                && now.duration_since(admitted.arrived) >= SETTLE_AFTER
                && !waiting.contains(&admitted.note.entry.id)
        }));
        due.sort_by_key(|admitted| admitted.note.entry.at);
        let settled = due.into_iter().take(limit).filter_map(|admitted| {
            admitted.batch = None;
            (!admitted.was_retried).then(|| admitted.note.clone())
        });
        settled.collect()
    }

    /// The batches that must outlast a crash, since a note of theirs is not on record yet.
    pub(super) fn batches(&self) -> BTreeSet<&str> {
        let batches = self.admitted.values();
        (batches.filter_map(|admitted| admitted.batch.as_deref())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_a_write_that_the_api_server_tried_twice_only_the_last_can_have_been_missed() {
        let (mut pending, start) = (Pending::default(), Timestamp::UNIX_EPOCH);
        for (id, image, millisecond) in [
            ("a", "1", 0),
            ("b", "1", 9),
            ("c", "2", 20),
            ("d", "2", 5_000),
        ] {
            let entry = Entry {
                id: id.into(),
                at: start + SignedDuration::from_millis(millisecond),
                images: vec![image.into()],
                ..Entry::default()
            };
            let note = Note {
                entry,
                workload: Some(Default::default()),
                ..Note::default()
            };
            pending.admit(note, "batch", start);
        }
        assert_eq!(pending.batches(), ["batch"].into());
        let settled = pending.settle(start + SETTLE_AFTER, 9).into_iter();
        assert_eq!(
            Vec::from_iter(settled.map(|note| note.entry.id)),
            ["b", "c", "d"]
        );
        assert!(pending.batches().is_empty());
    }
}
