//! Verdicts in each output format. Nothing here does I/O.

pub(super) mod explanation;
pub(super) mod junit;
pub(super) mod sarif;
mod summary;
pub(super) mod text;

use serde::{Serialize, Serializer};
use tidegate_offline::Verdict;
use tidegate_offline::explanation::{Entry, GateEntry};

/// Verdicts as a JSON list. Each entry is made as it is written.
pub(super) struct JsonList<'a>(pub &'a [Verdict]);

impl Serialize for JsonList<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|verdict| {
            let results = verdict.decision.results.iter().map(GateEntry::new);
            Entry::new(verdict, results.collect())
        }))
    }
}
