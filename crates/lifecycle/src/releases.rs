//! What a ReleaseHistory says of when the gates last admitted a workload.

use std::collections::HashSet;

use jiff::Timestamp;

use tidegate_api::tidegate::{HISTORY_LENGTH, ReleaseHistory};

/// How many templates a workload can go back and forth between while its gates are closed.
const ROLLBACK_TEMPLATES: usize = 3;

pub(crate) struct Releases {
    /// The workload, as [`link`] gives it.
    pub workload: String,
    /// When a template that the workload had not had before was last released. A return to an
    /// earlier one does not count, since that passes closed gates.
    pub admitted_at: Option<Timestamp>,
    /// Whether the newest release is such a return.
    pub is_rollback: bool,
    /// When the release of `admitted_at` became healthy or was replaced. `None` while it is under way.
    pub settled_at: Option<Timestamp>,
}

pub(crate) fn link(kind: &str, name: &str) -> String {
    format!("{kind}/{name}")
}

impl Releases {
    /// `None` if the history is empty.
    pub(crate) fn of(history: ReleaseHistory) -> Option<Self> {
        let (workload, records) = (&history.spec.workload, &history.spec.releases);
        // A full history has lost its start, so the first templates in it may be returns.
        let unproven = match records.len() < HISTORY_LENGTH {
            true => 0,
            false => ROLLBACK_TEMPLATES,
        };
        let mut seen = HashSet::new();
        let oldest_first = records.iter().enumerate().rev();
        let new = oldest_first.filter(|(_, record)| seen.insert(record.template()));
        let admitted = new.skip(unproven).last();
        let index = admitted.map_or(0, |(index, _)| index);
        let successor = index.checked_sub(1).and_then(|next| records.get(next));
        Some(Self {
            workload: link(&workload.kind, &workload.name),
            admitted_at: admitted.map(|(_, record)| record.released_at),
            is_rollback: admitted.is_none_or(|(index, _)| index > 0),
            settled_at: (records.get(index)?.healthy_since)
                .or(successor.map(|next| next.released_at)),
        })
    }

    /// Whether the last admitted release had yet to settle at `time`.
    pub(crate) fn was_under_way(&self, time: Timestamp) -> bool {
        self.settled_at.is_none_or(|since| time <= since)
    }
}
