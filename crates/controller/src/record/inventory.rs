//! The gates, windows and overrides that exist, so that a change is found even if nobody watched.
//! No I/O.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde_json::Value as Json;

use tidegate_api::tidegate::record::{Entry, EntryType};
use tidegate_cel::{Arena, Value};
use tidegate_policy::Snapshot;
use tidegate_policy::record::PolicyObject;

/// As many as one stored object can hold.
const MAX_STORED: usize = 10_000;

/// A change to the object `uid`.
pub(super) struct Change {
    pub uid: String,
    /// `None` for one that the record does not tell of.
    pub entry: Option<Entry>,
    /// The entry of its creation, as it is now. `None` once it is gone.
    pub state: Option<Entry>,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// As the watches show it.
    live: BTreeMap<String, Entry>,
    /// As the record shows it. Only this may be stored, or a crash would lose the difference.
    filed: BTreeMap<String, Entry>,
    /// What a list that is under way has yet to show.
    unlisted: HashSet<String>,
    /// Whether there was none before, so that what is found is no news.
    is_first: bool,
    pub is_stored: bool,
}

impl Inventory {
    pub(super) fn new(stored: Option<Vec<(String, Entry)>>) -> Self {
        let is_stored = stored.is_some();
        let filed = BTreeMap::from_iter(stored.unwrap_or_default());
        Self {
            live: filed.clone(),
            filed,
            is_first: !is_stored,
            is_stored,
            ..Self::default()
        }
    }

    pub(super) fn to_store(&self) -> Vec<(&String, &Entry)> {
        let mut all = Vec::from_iter(&self.filed);
        all.sort_by_key(|(_, entry)| entry.type_ == EntryType::Gate);
        all.truncate(MAX_STORED);
        all
    }

    pub(super) fn mark_filed(&mut self, uid: String, state: Option<Entry>) {
        match state {
            Some(state) => self.filed.insert(uid, state),
            None => self.filed.remove(&uid),
        };
        self.is_stored = false;
    }

    pub(super) fn begin_list(&mut self, kind: &str) {
        let of_kind = self
            .live
            .iter()
            .filter(|(_, entry)| PolicyObject::kind_of(entry) == kind);
        self.unlisted.extend(of_kind.map(|(uid, _)| uid.clone()));
    }

    pub(super) fn end_list(&mut self, kind: &str, now: Timestamp) -> Vec<Change> {
        let is_of_kind = |uid: &String| {
            self.live
                .get(uid)
                .is_none_or(|entry| PolicyObject::kind_of(entry) == kind)
        };
        let gone = Vec::from_iter(self.unlisted.extract_if(is_of_kind));
        let mut changes = Vec::from_iter(gone.iter().filter_map(|uid| self.removed(uid, now)));
        // The list of gates may not have shown yet that a freeze's gate is gone too.
        for change in changes.iter_mut().filter(|_| kind == "ChangeWindow") {
            change.entry.take_if(|window| !window.gates.is_empty());
        }
        changes
    }

    /// `is_listed` if a list shows the object, and not an event.
    pub(super) fn seen(
        &mut self,
        kind: &str,
        json: &Json,
        is_listed: bool,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Option<Change> {
        let arena = Arena::new();
        let object = PolicyObject {
            kind,
            object: Value::from_json(json, &arena),
        };
        let uid = object.uid();
        self.unlisted.remove(uid);
        if object.is_being_deleted() {
            return self.removed(uid, now);
        }
        let (mut state, known) = (object.created(snapshot, now).bounded(), self.live.get(uid));
        let mut entry = match known {
            Some(known) if known.id == state.id => return None,
            None if object.is_original() => (!object.is_window_of_freeze()).then(|| Entry {
                at: object.created_at().filter(|_| is_listed).unwrap_or(now),
                ..state.clone()
            }),
            None if self.is_first && is_listed => None,
            _ => Some(object.changed(snapshot, now).bounded()),
        };
        state.revision = Some(known.and_then(|known| known.revision).unwrap_or(0) + 1);
        if let Some(entry) = &mut entry {
            entry.revision = state.revision;
        }
        if state.type_ == EntryType::Gate {
            // The spec, which the entry of its deletion does not repeat.
            state.message.clear();
        }
        self.live.insert(uid.to_owned(), state.clone());
        Some(Change {
            uid: uid.to_owned(),
            entry,
            state: Some(state),
        })
    }

    pub(super) fn removed(&mut self, uid: &str, now: Timestamp) -> Option<Change> {
        let created = self.live.remove(uid)?;
        // Only the window of a freeze names a gate. Its deletion is news only if that gate stays.
        let has_gate = || {
            let mut others = self.live.values();
            others.any(|gate| gate.type_ == EntryType::Freeze && gate.name == created.name)
        };
        let is_ending_a_lift =
            created.kind == "ChangeWindow" && !created.gates.is_empty() && !has_gate();
        Some(Change {
            uid: uid.to_owned(),
            entry: (!is_ending_a_lift && !PolicyObject::is_spent(&created, now))
                .then(|| PolicyObject::deleted(uid, created, now)),
            state: None,
        })
    }
}
