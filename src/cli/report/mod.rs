//! Verdicts in each output format. Nothing here does I/O.

pub mod explanation;
pub mod junit;
pub mod sarif;
mod summary;
pub mod text;

use tidegate_offline::Verdict;
use tidegate_offline::explanation::{Entry, GateEntry};

pub fn json(verdicts: &[Verdict]) -> Vec<Entry<'_, GateEntry<'_>>> {
    let entries = verdicts.iter().map(|verdict| {
        let results = verdict.decision.results.iter().map(GateEntry::new);
        Entry::new(verdict, results.collect())
    });
    entries.collect()
}
