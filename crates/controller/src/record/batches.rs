//! The RecordBatches that exist, and the reporters behind them. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tokio::time::Instant;

use tidegate_api::tidegate::record::{Entry, Note, RecordBatchSpec, entry_id};
use tidegate_record::SILENCE_LIMIT;
use tidegate_record::packing::unpack;

const DIED: &str = "stopped without warning, or could not reach the API server";

struct Batch {
    name: String,
    /// Its notes are taken out when they are read.
    spec: RecordBatchSpec,
}

struct Reporter {
    /// By sequence.
    batches: BTreeMap<i64, Batch>,
    heard_at: Instant,
    /// Whether it has said that it stops, or its gap is on record.
    has_ended: bool,
}

#[derive(Default)]
pub(super) struct Batches {
    reporters: BTreeMap<String, Reporter>,
}

impl Batches {
    pub(super) fn insert(&mut self, name: String, spec: RecordBatchSpec, now: Instant) {
        let reporter = self.reporters.entry(spec.reporter.clone());
        let reporter = reporter.or_insert(Reporter {
            batches: BTreeMap::new(),
            heard_at: now,
            has_ended: false,
        });
        // A list shows again those that have been read.
        if !reporter.batches.contains_key(&spec.sequence) {
            reporter.heard_at = now;
            reporter.batches.insert(spec.sequence, Batch { name, spec });
            let newest = reporter.batches.values().next_back();
            reporter.has_ended = newest.is_some_and(|batch| batch.spec.last);
        }
    }

    /// Starts every reporter's silence anew, after a time in which the controller could not listen.
    pub(super) fn excuse(&mut self, now: Instant) {
        (self.reporters.values_mut()).for_each(|reporter| reporter.heard_at = now);
    }

    pub(super) fn names(&self) -> BTreeSet<String> {
        self.all().map(|batch| batch.name.clone()).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Batch> {
        (self.reporters.values()).flat_map(|reporter| reporter.batches.values())
    }

    /// The notes of up to `limit` batches that have not been read, oldest first.
    pub(super) fn read(&mut self, limit: usize) -> Vec<(String, Vec<Note>)> {
        let batches =
            (self.reporters.values_mut()).flat_map(|reporter| reporter.batches.values_mut());
        let mut unread = Vec::from_iter(batches.filter(|batch| !batch.spec.notes.is_empty()));
        unread.sort_by_key(|batch| batch.spec.complete_until);
        let read = unread.into_iter().take(limit).map(|Batch { name, spec }| {
            let notes = unpack(&std::mem::take(&mut spec.notes)).unwrap_or_else(|error| {
                let message = format!("the batch {name} cannot be read: {error}");
                let entry = Entry::gap(entry_id([&**name]), "", [spec.complete_until; 2], &message);
                vec![Note {
                    entry,
                    ..Note::default()
                }]
            });
            (name.clone(), notes)
        });
        read.collect()
    }

    /// Everything before this time has been read.
    pub(super) fn read_until(&self, now: Timestamp) -> Timestamp {
        let unread = self.all().filter(|batch| !batch.spec.notes.is_empty());
        let newest = (self
            .reporters
            .values()
            .filter(|reporter| !reporter.has_ended))
        .filter_map(|reporter| reporter.batches.values().next_back());
        let times = unread.chain(newest).map(|batch| batch.spec.complete_until);
        times.fold(now, Timestamp::min)
    }

    /// A gap for each reporter that has fallen silent since the last call.
    pub(super) fn deaths(&mut self, instant: Instant, now: Timestamp) -> Vec<Entry> {
        let silent = self.reporters.iter_mut().filter(|(_, reporter)| {
            !reporter.has_ended && instant.duration_since(reporter.heard_at) >= SILENCE_LIMIT
        });
        let gaps = silent.filter_map(|(name, reporter)| {
            reporter.has_ended = true;
            let newest = reporter.batches.values().next_back()?;
            let span = [newest.spec.complete_until.min(now), now];
            let id = entry_id([newest.name.as_str(), "died"]);
            Some(Entry::gap(id, "", span, &format!("{name} {DIED}")))
        });
        gaps.collect()
    }

    /// Takes the names of the batches to delete, in that order. A reporter's newest stays, as the
    /// proof that it ran, and since it may send that one again.
    pub(super) fn take_finished(&mut self, needed: &BTreeSet<&str>) -> Vec<String> {
        let mut finished = Vec::new();
        self.reporters.retain(|_, reporter| {
            let newest = reporter.batches.keys().next_back().copied();
            let is_done =
                |batch: &Batch| batch.spec.notes.is_empty() && !needed.contains(&*batch.name);
            let is_gone = reporter.has_ended && reporter.batches.values().all(is_done);
            let done = reporter.batches.extract_if(.., |sequence, batch| {
                is_done(batch) && (is_gone || Some(*sequence) != newest)
            });
            finished.extend(done.map(|(_, batch)| batch.name));
            !is_gone
        });
        finished
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(batches: &mut Batches, reporter: &str, sequence: i64, last: bool, now: Instant) {
        let spec = RecordBatchSpec {
            reporter: reporter.into(),
            sequence,
            complete_until: Timestamp::from_second(sequence).unwrap(),
            notes: tidegate_record::packing::pack(&[Note::default()]).unwrap(),
            last,
        };
        batches.insert(format!("{reporter}-{sequence}"), spec, now);
    }

    #[test]
    fn only_a_reporter_that_ends_without_a_word_leaves_a_gap() {
        let (mut batches, start) = (Batches::default(), Instant::now());
        let (later, now) = (start + SILENCE_LIMIT, Timestamp::from_second(99).unwrap());
        for (reporter, last, heard_at) in [
            ("killed", false, start),
            ("live", false, later),
            ("stopped", true, start),
        ] {
            send(&mut batches, reporter, 1, false, start);
            send(&mut batches, reporter, 2, last, heard_at);
        }
        assert!(batches.take_finished(&BTreeSet::new()).is_empty());
        assert_eq!(batches.read(9).len(), 6);
        let finished = batches.take_finished(&["killed-1"].into());
        assert_eq!(finished, ["live-1", "stopped-1", "stopped-2"]);

        let gaps = batches.deaths(later, now);
        let [gap] = gaps.as_slice() else {
            panic!("{gaps:?}")
        };
        assert!(gap.message.starts_with("killed"), "{gap:?}");
        assert_eq!([gap.start().as_second(), gap.at.as_second()], [2, 99]);
        assert!(batches.deaths(later, now).is_empty());
        assert_eq!(
            batches.take_finished(&BTreeSet::new()),
            ["killed-1", "killed-2"]
        );
    }
}
