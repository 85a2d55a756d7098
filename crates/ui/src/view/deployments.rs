//! The records behind deployment frequency, failure rate and time to restore.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use tidegate_api::tidegate::ReleaseHistorySpec;
use tidegate_policy::release::WorkloadKind;

/// Four weeks from the start of a day, in any time zone. The page cuts it to its own.
const PERIOD: SignedDuration = SignedDuration::from_hours(29 * 24);

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Deployment {
    pub at: Timestamp,
    pub failed: bool,
    /// From the failure until it or a later release was healthy. Of several failures
    /// in a row, the first has it.
    pub restore_seconds: Option<i64>,
}

/// The recent releases of one workload.
pub(super) fn deployments(history: &ReleaseHistorySpec, now: Timestamp) -> Vec<Deployment> {
    let releases = &history.releases;
    let runs_to_end = [WorkloadKind::Job, WorkloadKind::CronJob]
        .map(WorkloadKind::name)
        .contains(&&*history.workload.kind);
    let mut found: Vec<Deployment> = Vec::new();
    let mut outage: Option<(usize, Timestamp)> = None;
    // Nobody saw how the revisions that were found at install fared.
    for record in releases.iter().rev().filter(|record| !record.seeded) {
        let healed = record.failures.first();
        let first_healthy = healed
            .map(|failure| failure.recovered_at)
            .or(record.proven_at());
        if let Some(healthy) = first_healthy
            && let Some((index, since)) = outage.take()
        {
            found[index].restore_seconds = Some(seconds(since, healthy));
        }
        if record.failed() {
            // A release that was never healthy was failing from its start, not from its undoing.
            let ended_at = record
                .ended_at
                .filter(|_| runs_to_end || record.healthy_since.is_some());
            let since = record.unavailable_since.or(ended_at);
            outage.get_or_insert((found.len(), since.unwrap_or(record.released_at)));
        }
        found.push(Deployment {
            at: record.released_at,
            failed: record.ever_failed(),
            restore_seconds: healed.map(|failure| seconds(failure.at, failure.recovered_at)),
        });
    }
    found.retain(|deployment| now.duration_since(deployment.at) < PERIOD);
    found
}

fn seconds(from: Timestamp, to: Timestamp) -> i64 {
    to.duration_since(from).as_secs().max(0)
}
