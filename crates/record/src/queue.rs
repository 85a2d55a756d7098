//! The notes that a process has yet to send. It is bounded, and counts what it has to drop.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use crate::page::{Class, Stream};
use tidegate_api::tidegate::record::{Entry, EntryType, Note};

const MAX_DENIALS: usize = 2_000;
const MAX_CHANGES: usize = 10_000;
/// No namespace gets more than this share of either, so that one team's storm leaves room.
const SHARES: usize = 4;
/// Losses that are further apart than this are told apart.
const LOSS_PERIOD_SECONDS: i64 = 600;
/// No client takes less to try again with a newer object, but the API server does.
const ECHO_WITHIN: SignedDuration = SignedDuration::from_millis(100);
const REMEMBERED_TRIES: usize = 32;
const OVERFLOWED: &str = "more came in than could be stored";

#[derive(Default)]
pub(crate) struct Queue {
    changes: VecDeque<Note>,
    /// By ID, so that retries take no more room.
    denials: HashMap<String, Note>,
    denial_order: VecDeque<String>,
    /// By class and namespace.
    sizes: [HashMap<String, usize>; 2],
    /// The latest denials of changes to objects that exist: the ID, the object's version, the time.
    tries: VecDeque<(String, String, Timestamp)>,
    losses: BTreeMap<Stream, Entry>,
}

impl Queue {
    /// Whether a denial is the second answer to one request. The API server asks again if the object
    /// that it took from its cache proves to be old, and nothing in the review says so.
    fn is_echo(
        &mut self,
        Note {
            entry,
            object_version,
            ..
        }: &Note,
    ) -> bool {
        let earlier = self.tries.iter().position(|(id, ..)| *id == entry.id);
        let is_echo =
            (earlier.and_then(|index| self.tries.remove(index))).is_some_and(|(_, version, at)| {
                version != *object_version && entry.at.duration_since(at) < ECHO_WITHIN
            });
        if !is_echo {
            self.tries.truncate(REMEMBERED_TRIES);
            (self.tries).push_front((entry.id.clone(), object_version.clone(), entry.at));
        }
        is_echo
    }

    pub(crate) fn push(&mut self, note: Note) {
        if !note.object_version.is_empty() && self.is_echo(&note) {
            return;
        }
        let entry = &note.entry;
        let (class, length, limit) = match Class::of(entry) {
            Class::Denials if entry.type_ != EntryType::Gap => {
                match self.denials.get_mut(&entry.id) {
                    Some(known) => return known.entry.add(note.entry),
                    None => (Class::Denials, self.denials.len(), MAX_DENIALS),
                }
            }
            _ => (Class::Changes, self.changes.len(), MAX_CHANGES),
        };
        let sizes = &mut self.sizes[class as usize];
        let size = sizes.entry(entry.namespace.clone()).or_default();
        if length >= limit || *size >= limit / SHARES {
            return self.lose(entry);
        }
        *size += 1;
        match class {
            Class::Denials => {
                self.denial_order.push_back(entry.id.clone());
                self.denials.insert(entry.id.clone(), note);
            }
            Class::Changes => self.changes.push_back(note),
        }
    }

    fn lose(&mut self, entry: &Entry) {
        let stream = Stream::of(entry);
        if let Some(gap) = self.losses.get_mut(&stream) {
            (gap.at, gap.count) = (gap.at.max(entry.at), gap.count + 1);
            return;
        }
        let period = (entry.at.as_second() / LOSS_PERIOD_SECONDS).to_string();
        let gap = stream.gap(&period, [entry.at; 2], 1, OVERFLOWED);
        self.losses.insert(stream, gap);
    }

    /// Takes up to `limit` notes: losses, then changes, and then denials if they are wanted.
    pub(crate) fn take(&mut self, limit: usize, wants_denials: bool) -> Vec<Note> {
        let losses = std::iter::from_fn(|| self.losses.pop_first());
        let mut notes = Vec::from_iter(losses.take(limit).map(|(_, entry)| Note {
            entry,
            ..Note::default()
        }));
        let losses = notes.len();
        notes.extend(self.changes.drain(..self.changes.len().min(limit - losses)));
        if wants_denials {
            let count = self.denial_order.len().min(limit - notes.len());
            let ids = self.denial_order.drain(..count);
            notes.extend(ids.filter_map(|id| self.denials.remove(&id)));
        }
        for Note { entry, .. } in &notes[losses..] {
            let sizes = &mut self.sizes[Class::of(entry) as usize];
            match sizes.get_mut(&entry.namespace) {
                Some(size @ 2..) => *size -= 1,
                _ => _ = sizes.remove(&entry.namespace),
            }
        }
        notes
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// When the oldest of what is left happened.
    pub(crate) fn oldest(&self) -> Option<Timestamp> {
        let notes = self
            .changes
            .front()
            .into_iter()
            .chain(self.denials.values());
        let entries = notes.map(|note| &note.entry).chain(self.losses.values());
        entries.map(Entry::start).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(type_: EntryType, namespace: &str, id: usize) -> Note {
        Note {
            entry: Entry {
                type_,
                id: format!("{namespace}{id}"),
                namespace: namespace.into(),
                at: Timestamp::from_second(id as i64).unwrap(),
                count: 1,
                ..Entry::default()
            },
            ..Note::default()
        }
    }

    #[test]
    fn retries_are_one_note() {
        let mut queue = Queue::default();
        (0..100_000).for_each(|_| queue.push(note(EntryType::Denial, "shop", 7)));
        let notes = queue.take(10, true);
        assert_eq!((notes.len(), notes[0].entry.count), (1, 100_000));
        assert_eq!(queue.oldest(), None);
    }

    #[test]
    fn the_api_servers_own_second_question_is_no_try() {
        let mut queue = Queue::default();
        for (version, millisecond) in [("1", 0), ("2", 5), ("2", 10), ("2", 15), ("3", 900)] {
            let mut note = note(EntryType::Denial, "shop", 7);
            note.entry.at += SignedDuration::from_millis(millisecond);
            note.object_version = version.into();
            queue.push(note);
        }
        assert_eq!(queue.take(10, true)[0].entry.count, 4);
    }

    #[test]
    fn a_storm_is_counted_and_leaves_room_for_releases_and_other_teams() {
        let mut queue = Queue::default();
        (0..100_000).for_each(|id| queue.push(note(EntryType::Denial, "noisy", id)));
        queue.push(note(EntryType::Denial, "quiet", 1));
        queue.push(note(EntryType::Release, "noisy", 1));
        let first = queue.take(usize::MAX, false);
        let types = Vec::from_iter(first.iter().map(|note| note.entry.type_));
        assert_eq!(types, [EntryType::Gap, EntryType::Release]);
        let denials = queue.take(usize::MAX, true);
        assert!(denials.iter().any(|note| note.entry.namespace == "quiet"));
        assert_eq!(first[0].entry.count + denials.len() as u64, 100_001);
        assert_eq!(Class::of(&first[0].entry), Class::Denials);
        assert!(queue.sizes.iter().all(HashMap::is_empty));
    }
}
