//! What is known of one stream's pages without reading them, and how entries go into them. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};

use super::merge::{absorb, is_counted, is_recurrence};
use tidegate_api::tidegate::record::{Entry, EntryType, entry_id};
use tidegate_record::page::Stream;

/// A page is written whole for each new entry, so it is kept small.
const PAGE_ENTRIES: usize = 250;
const PAGE_JSON_BYTES: usize = 192 << 10;
const CAP: &str = "cap";
const PUSHED_OUT: &str = "the record reached its cap, and the oldest entries were dropped";

/// One account of something, and the batch that it came in.
pub(super) struct Report {
    pub entry: Entry,
    pub batch: Option<String>,
    /// See [`tidegate_api::tidegate::record::Note::object`].
    pub object: Option<(String, String)>,
}

impl From<Entry> for Report {
    fn from(entry: Entry) -> Self {
        Self {
            entry,
            batch: None,
            object: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Page {
    pub entries: Vec<Entry>,
    /// The batches whose counts the entries include.
    pub counted: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub entries: usize,
    pub bytes: usize,
}

struct Summary {
    size: Size,
    opened: Timestamp,
    newest: Timestamp,
    /// Whether all that is left of it is the gap for what the cap has pushed out.
    is_emptied: bool,
}

pub(super) struct Shelf {
    pub stream: Stream,
    pages: BTreeMap<u32, Summary>,
    /// For each key the page of its newest entry, and that entry's [`fate`].
    index: HashMap<u64, (u32, u32)>,
    /// The gap for what the cap has pushed out.
    pushed_out: Option<Entry>,
}

impl Shelf {
    pub(super) fn new(stream: Stream) -> Self {
        Self {
            stream,
            pages: BTreeMap::new(),
            index: HashMap::new(),
            pushed_out: None,
        }
    }

    /// Takes note of a page as it is stored. `opened` is when it was created.
    pub(super) fn stored(&mut self, number: u32, page: &Page, bytes: usize, opened: Timestamp) {
        let cap_id = self.cap_gap([opened; 2], 0).id;
        for entry in &page.entries {
            let place = self.index.entry(short(entry.key())).or_default();
            if place.0 <= number {
                *place = (number, fate(entry));
            }
            if entry.id == cap_id && place.0 == number {
                self.pushed_out = Some(entry.clone());
            }
        }
        let newest = page.entries.iter().map(|entry| entry.at).max();
        let summary = Summary {
            size: Size {
                entries: page.entries.len(),
                bytes,
            },
            opened,
            newest: newest.unwrap_or(opened),
            is_emptied: matches!(page.entries.as_slice(), [gap] if gap.id == cap_id),
        };
        self.pages.insert(number, summary);
    }

    /// Takes note of a page that cannot be read. It is never written, and stays until it expires.
    pub(super) fn stored_unreadable(&mut self, number: u32, bytes: usize, newest: Timestamp) {
        let summary = Summary {
            size: Size { entries: 0, bytes },
            opened: Timestamp::UNIX_EPOCH,
            newest,
            is_emptied: true,
        };
        self.pages.insert(number, summary);
    }

    pub(super) fn forget(&mut self, number: u32) {
        self.pages.remove(&number);
        self.index.retain(|_, (page, _)| *page != number);
    }

    pub(super) fn has(&self, entry: &Entry) -> bool {
        self.index.contains_key(&short(entry.key()))
    }

    /// Whether a release that a history shows adds nothing, or has been pushed out already.
    pub(super) fn is_settled(&self, release: &Entry) -> bool {
        match self.index.get(&short(release.key())) {
            Some((_, filed)) => *filed == fate(release),
            None => (self.pushed_out.as_ref()).is_some_and(|gap| release.at <= gap.at),
        }
    }

    pub(super) fn size(&self) -> Size {
        let sizes = || self.pages.values().map(|page| page.size);
        Size {
            entries: sizes().map(|size| size.entries).sum(),
            bytes: sizes().map(|size| size.bytes).sum(),
        }
    }

    /// The pages that filing `reports` may change. One takes new entries for `span` after it opened.
    pub(super) fn pages_for(
        &self,
        reports: &[Report],
        now: Timestamp,
        span: SignedDuration,
    ) -> (BTreeSet<u32>, Option<u32>) {
        let open = self.pages.last_key_value().filter(|(_, page)| {
            page.size.entries < PAGE_ENTRIES && now.duration_since(page.opened) < span
        });
        let open = open.map(|(number, _)| *number);
        let places = reports.iter().map(|report| short(report.entry.key()));
        let places = places.filter_map(|key| Some(self.index.get(&key)?.0));
        (places.chain(open).collect(), open)
    }

    /// Files `reports` in `pages`, which are those of [`Self::pages_for`], and in new ones. Gives
    /// the reports that made a new entry.
    pub(super) fn file(
        &self,
        pages: &mut BTreeMap<u32, Page>,
        mut open: Option<u32>,
        reports: Vec<Report>,
    ) -> Vec<Report> {
        let json_bytes = |entry: &Entry| serde_json::to_vec(entry).map_or(0, |json| json.len());
        let in_open = open.and_then(|number| pages.get(&number));
        let mut used: usize = in_open.map_or(0, |page| page.entries.iter().map(json_bytes).sum());
        let (mut added, mut counted) = (Vec::new(), Vec::new());
        let mut places = HashMap::new();
        for mut report in reports {
            let key = report.entry.key().to_owned();
            let place = places.get(&key).copied();
            let place = place.or_else(|| Some(self.index.get(&short(&key))?.0));
            let filed = place.and_then(|number| {
                let Page { entries, counted } = pages.get_mut(&number)?;
                let filed = entries.iter_mut().rfind(|entry| entry.key() == key)?;
                // Its batch is read again after a crash.
                let is_replay = (report.batch.as_ref()).is_some_and(|name| counted.contains(name));
                Some((number, filed, is_replay && !places.contains_key(&key)))
            });
            match filed {
                Some((_, filed, true)) if is_counted(filed) => continue,
                Some((_, filed, _)) if is_recurrence(filed, &report.entry) => {
                    report.entry.id = entry_id([key.as_str(), &filed.id]);
                    report.entry.repeats = key.clone();
                }
                Some((number, filed, _)) if is_counted(filed) => {
                    filed.add(report.entry);
                    counted.push((number, report.batch));
                    continue;
                }
                Some((_, filed, _)) => {
                    absorb(filed, report.entry);
                    continue;
                }
                None => {}
            }
            if report.entry.type_ == EntryType::Denial {
                report.entry.count = report.entry.count.max(1);
            }
            let has_room = |number: &u32| {
                let length = pages.get(number).map_or(0, |page| page.entries.len());
                length < PAGE_ENTRIES && used < PAGE_JSON_BYTES
            };
            let number = open.filter(has_room).unwrap_or_else(|| {
                used = 0;
                let last = pages.keys().chain(self.pages.keys()).max();
                last.map_or(1, |last| last.saturating_add(1))
            });
            open = Some(number);
            used += json_bytes(&report.entry);
            (pages.entry(number).or_default().entries).push(report.entry.clone());
            places.insert(key, number);
            if is_counted(&report.entry) {
                counted.push((number, report.batch.clone()));
            }
            added.push(report);
        }
        for (number, batch) in counted {
            pages.entry(number).or_default().counted.extend(batch);
        }
        added
    }

    /// The oldest page that the cap can still empty.
    pub(super) fn next_to_empty(&self) -> Option<u32> {
        let mut pages = self.pages.iter();
        Some(*pages.find(|(_, page)| !page.is_emptied)?.0)
    }

    /// What is left of `page` when the cap pushes it out: one gap, for it and all before it.
    pub(super) fn emptied(&self, page: &Page) -> Page {
        let mut gap = self.pushed_out.clone();
        let cap_id = self.cap_gap([Timestamp::UNIX_EPOCH; 2], 0).id;
        for entry in page.entries.iter().filter(|entry| entry.id != cap_id) {
            let count = match entry.type_ {
                EntryType::Denial | EntryType::Gap => entry.count,
                _ => 1,
            };
            let lost = self.cap_gap([entry.start(), entry.at], count);
            match &mut gap {
                Some(gap) => gap.add(lost),
                None => gap = Some(lost),
            }
        }
        Page {
            entries: Vec::from_iter(gap),
            counted: page.counted.clone(),
        }
    }

    /// The pages whose entries are all older than `kept_from`, and the emptied ones that a later
    /// one speaks for.
    pub(super) fn obsolete(&self, kept_from: Timestamp) -> Vec<u32> {
        let gap = self.pushed_out.as_ref();
        let with_gap = gap.and_then(|gap| Some(self.index.get(&short(&gap.id))?.0));
        let pages = self.pages.iter().filter(|(number, page)| {
            let is_spoken_for =
                page.is_emptied && page.size.entries > 0 && Some(**number) < with_gap;
            page.newest < kept_from || is_spoken_for
        });
        pages.map(|(number, _)| *number).collect()
    }

    fn cap_gap(&self, span: [Timestamp; 2], count: u64) -> Entry {
        self.stream.gap(CAP, span, count, PUSHED_OUT)
    }
}

/// Keys are digests already, and the index has one for each entry.
fn short(key: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// A digest of what a history can still change in a release's entry.
fn fate(entry: &Entry) -> u32 {
    let mut hasher = DefaultHasher::new();
    (entry.unconfirmed, entry.failed_at, entry.restored_at).hash(&mut hasher);
    entry.exceptions.len().hash(&mut hasher);
    entry.overrides.len().hash(&mut hasher);
    hasher.finish() as u32
}

#[cfg(test)]
mod tests;
