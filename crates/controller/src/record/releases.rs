//! The releases that a history shows, as entries. No I/O.

use std::collections::HashSet;

use jiff::Timestamp;

use super::merge::CLOCK_SKEW;
use tidegate_api::tidegate::record::{Entry, Note, UNKNOWN_USER, entry_id};
use tidegate_api::tidegate::{ReleaseHistorySpec, ReleaseRecord};

/// Oldest first.
pub(super) fn entries(namespace: &str, history: &ReleaseHistorySpec) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    // The first of the releases that have failed since one was healthy.
    let mut outage: Option<usize> = None;
    let mut seen = HashSet::new();
    // A revision that was found at install is a release only if it bears a stamp.
    let is_release = |record: &&ReleaseRecord| {
        !record.staged && (!record.seeded || !record.released_by.is_empty())
    };
    for record in history.releases.iter().rev().filter(is_release) {
        let healed = record.failures.first();
        let first_healthy = (healed.map(|failure| failure.recovered_at)).or(record.proven_at());
        if let Some(index) = outage.take_if(|_| first_healthy.is_some()) {
            entries[index].restored_at = entries[index].restored_at.or(first_healthy);
        }
        let mut entry = entry(namespace, history, record);
        // A release starts again in its history when its Namespace moves to another environment.
        if !seen.insert(entry.id.clone()) {
            continue;
        }
        if record.failed() || !record.failing.is_empty() {
            outage.get_or_insert(entries.len());
        }
        entry.failed_at = record.ever_failed().then(|| failed_at(history, record));
        entry.restored_at = healed.map(|failure| failure.recovered_at);
        entries.push(entry.bounded());
    }
    entries
}

fn failed_at(history: &ReleaseHistorySpec, record: &ReleaseRecord) -> Timestamp {
    let first = record.failures.first().map(|failure| failure.at);
    // A service that was never healthy was failing from its start, not from its undoing.
    let runs_to_end = matches!(history.workload.kind.as_str(), "Job" | "CronJob");
    let ended = (record.ended_at).filter(|_| runs_to_end || record.healthy_since.is_some());
    (first.or(record.unavailable_since).or(ended)).unwrap_or(record.released_at)
}

fn entry(namespace: &str, history: &ReleaseHistorySpec, record: &ReleaseRecord) -> Entry {
    let or =
        |text: &str, otherwise: &str| if text.is_empty() { otherwise } else { text }.to_owned();
    let workload = &history.workload;
    let (at, template) = (
        record.released_at.to_string(),
        record.template_hash.as_str(),
    );
    let described = entry_id([namespace, &workload.kind, &workload.name, &at, template]);
    let mut entry = Entry {
        id: or(&record.id, &described),
        at: record.released_at,
        user: or(&record.released_by, UNKNOWN_USER),
        environment: or(&record.environment, &history.environment),
        namespace: namespace.to_owned(),
        kind: workload.kind.clone(),
        name: workload.name.clone(),
        app: history.app.clone(),
        version: record.version.clone(),
        images: record.images.clone(),
        overrides: record.overrides.clone(),
        count: 1,
        ..Entry::default()
    };
    entry.add_gates(
        record
            .overrides
            .iter()
            .map(|used| used.gate.clone())
            .collect(),
    );
    entry
}

/// Whether an admitted release that its `history` does not show may have been stored all the same.
/// If not, the API server refused it after admission, or sent it again.
pub(super) fn may_have_been_missed(
    note: &Note,
    history: &ReleaseHistorySpec,
    was_watched: bool,
) -> bool {
    let Note { entry, .. } = note;
    let is_later = |at: Timestamp| entry.at.duration_since(at) < CLOCK_SKEW;
    let has_its_images = |record: &ReleaseRecord| record.images == entry.images;
    if matches!(entry.kind.as_str(), "Job" | "Pod") {
        // Runs of one template are one release.
        return !was_watched && !history.releases.iter().any(has_its_images);
    }
    let later = history.releases.iter();
    let later = Vec::from_iter(later.filter(|record| is_later(record.released_at)));
    let takes_its_place = |record: &&ReleaseRecord| match (record.generation, note.generation) {
        (Some(stored), Some(admitted)) => {
            stored == admitted || has_its_images(record) && stored == admitted + 1
        }
        _ => has_its_images(record),
    };
    let is_overtaken = later
        .iter()
        .any(|record| record.generation > note.generation);
    !later.iter().any(takes_its_place) && (!was_watched || is_overtaken)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn history(releases: serde_json::Value) -> ReleaseHistorySpec {
        let workload = json!({"kind": "Deployment", "name": "cart"});
        let spec = json!({"workload": workload, "app": "cart", "environment": "prod", "releases": releases});
        tidegate_api::decode(spec).unwrap()
    }

    fn at(minute: u8) -> String {
        format!("2027-01-09T10:{minute:02}:00Z")
    }

    #[test]
    fn time_to_restore_runs_from_the_first_failure_to_the_next_healthy_release() {
        let history = history(json!([
            {"images": ["6"], "releasedAt": at(50), "staged": true},
            {"images": ["5"], "releasedAt": at(40), "failing": "CrashLoopBackOff"},
            {"images": ["4"], "releasedAt": at(30), "healthySince": at(37),
                "failures": [{"at": at(33), "recoveredAt": at(37)}]},
            {"images": ["3"], "releasedAt": at(20), "outcome": "Failed", "endedAt": at(30)},
            {"images": ["2"], "releasedAt": at(10), "healthySince": at(11),
                "unavailableSince": at(15), "outcome": "Failed", "endedAt": at(20)},
            {"images": ["1"], "releasedAt": at(0), "seeded": true},
        ]));
        let fates = entries("shop", &history).into_iter();
        let fates = fates.map(|entry| json!([entry.images[0], entry.failed_at, entry.restored_at]));
        let wanted = json!([
            ["2", at(15), at(37)],
            ["3", at(20), null],
            ["4", at(33), at(37)],
            ["5", at(40), null],
        ]);
        assert_eq!(json!(Vec::from_iter(fates)), wanted);
    }

    #[test]
    fn an_admitted_release_counts_unless_its_history_rules_it_out() {
        let note = Note {
            entry: Entry {
                at: at(10).parse().unwrap(),
                kind: "Deployment".into(),
                images: vec!["new".into()],
                ..Entry::default()
            },
            generation: Some(5),
            ..Note::default()
        };
        let release = |image, minute, generation| json!([{"images": [image], "releasedAt": at(minute), "generation": generation}]);
        for (releases, when_watched, when_not) in [
            (json!([]), false, true),
            (release("old", 0, 4), false, true),
            (release("rival", 10, 5), false, false),
            (release("new", 10, 6), false, false),
            (release("next", 11, 6), true, true),
        ] {
            let history = history(releases);
            let missed =
                [true, false].map(|watched| may_have_been_missed(&note, &history, watched));
            assert_eq!(missed, [when_watched, when_not], "{history:?}");
        }
    }
}
