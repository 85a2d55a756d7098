//! Verdicts in each output format. Nothing here does I/O.

pub(super) mod explanation;
pub(super) mod junit;
pub(super) mod sarif;
mod summary;
pub(super) mod text;

use tidegate_offline::Verdict;
use tidegate_offline::explanation::{Entry, GateEntry};

pub(super) fn json(verdicts: &[Verdict]) -> Vec<Entry<'_, GateEntry<'_>>> {
    let entries = verdicts.iter().map(|verdict| {
        let results = verdict.decision.results.iter().map(GateEntry::new);
        Entry::new(verdict, results.collect())
    });
    entries.collect()
}
