//! How one release's record follows its template's health.

use jiff::{SignedDuration, Timestamp};

use super::observation::Template;
use tidegate_api::tidegate::{PastFailure, ReleaseOutcome, ReleaseRecord};
use tidegate_health::RunState;
use tidegate_policy::release::Progress;

const MAX_OVERRIDES: usize = 50;
const MAX_FAILURES: usize = 5;
/// As many as a Deployment keeps revisions, and its current one.
const MAX_RELOADED_HASHES: usize = 11;

/// `window` is how long a run may stay below minimum availability.
pub(super) fn advance(
    record: &mut ReleaseRecord,
    seen: &Template,
    now: Timestamp,
    window: SignedDuration,
) {
    describe(record, seen);
    let failing = (!record.failing.is_empty()).then(|| PastFailure {
        at: (record.unavailable_since.or(record.idle_since)).unwrap_or(record.released_at),
        recovered_at: now,
        message: record.failing.clone(),
    });
    let last_failure = record.failures.last().cloned();
    match &seen.health {
        RunState::Succeeded { at } => finish(record, ReleaseOutcome::Succeeded, "", *at, now),
        RunState::Failed { at, cause } => finish(record, ReleaseOutcome::Failed, cause, *at, now),
        RunState::Healthy { since } => {
            let back = since.filter(|since| Some(*since) >= record.unavailable_since);
            let back = back.unwrap_or(now).min(now);
            expire(record, back, window);
            if is_live_run(record) {
                resume(record, back, now);
            } else {
                let earliest = record.ended_at.unwrap_or(record.released_at);
                start_run(record, since.unwrap_or(now).max(earliest).min(now));
            }
        }
        RunState::Unavailable { since } if is_live_run(record) => {
            let since = since.filter(|since| Some(*since) >= record.healthy_since);
            record
                .unavailable_since
                .get_or_insert(since.unwrap_or(now).min(now));
            expire(record, now, window);
        }
        RunState::Progressing | RunState::Idle if is_live_run(record) => {
            expire(record, now, window);
            if record.failed() {
            } else if seen.health == RunState::Idle {
                pause(record, now);
            } else {
                resume(record, now, now);
            }
        }
        _ => {
            if let (None, Some(cause)) = (record.outcome, &seen.stalled) {
                fail(record, cause, now);
            }
        }
    }
    note_trouble(record, seen);
    let has_healed = record.outcome.is_none() && record.failing.is_empty();
    // One that outlasted the window has been recorded with its new run.
    if let Some(failure) =
        failing.filter(|_| has_healed && record.failures.last() == last_failure.as_ref())
    {
        remember(record, failure);
    }
    // Scaling down can take away every pod that has the template, and the status forgets them.
    record.reached_pod |= seen.has_pod && record.healthy_since.is_none();
    record.staged &= !record.reached_pod && record.healthy_since.is_none();
}

/// Takes in what the object says of itself, but for its health.
fn describe(record: &mut ReleaseRecord, seen: &Template) {
    let was_staged = record.staged;
    record.staged = match seen.stopped {
        None | Some(Progress::Begun) => false,
        Some(Progress::NotBegun) => true,
        Some(Progress::Unknown) => was_staged,
    };
    let stamp = (seen.stamp.as_ref()).filter(|stamp| Some(stamp.generation) >= record.generation);
    // Whoever lets a staged template go has released it.
    if let Some(stamp) = stamp.filter(|_| was_staged) {
        record.released_by.clone_from(&stamp.user);
        record.id = seen.release_id(Some(stamp));
    }
    let stamped = stamp.into_iter().flat_map(|stamp| &stamp.overrides);
    for used in stamped.chain(&seen.run_overrides) {
        if !record.overrides.contains(used) && record.overrides.len() < MAX_OVERRIDES {
            record.overrides.push(used.clone());
        }
    }
    record.object_hash.clone_from(&seen.object_hash);
    let (written, reloaded) = (seen.hashes.as_written(), &mut record.reloaded_hashes);
    if seen.has_reloader_variables && !reloaded.iter().any(|hash| hash == written) {
        reloaded.push(written.to_owned());
        reloaded.drain(..reloaded.len().saturating_sub(MAX_RELOADED_HASHES));
    }
}

/// A crash-looping pod runs for a moment now and then, so a crash stands until the workload is well.
/// One pod that crashes beside enough healthy ones says more of its node than of the release.
fn note_trouble(record: &mut ReleaseRecord, seen: &Template) {
    let is_serving = record.healthy_since.is_some()
        && record.unavailable_since.is_none()
        && record.idle_since.is_none();
    let crash = seen.crash.as_ref().filter(|_| !is_serving);
    match seen.failed_check.as_ref().or(crash) {
        Some(cause) if record.outcome.is_none() => record.failing.clone_from(cause),
        None if record.outcome.is_none() && !is_serving => {}
        _ => record.failing.clear(),
    }
}

pub(super) fn is_live_run(record: &ReleaseRecord) -> bool {
    record.healthy_since.is_some() && record.outcome.is_none()
}

fn remember(record: &mut ReleaseRecord, failure: PastFailure) {
    record.failures.push(failure);
    let excess = record.failures.len().saturating_sub(MAX_FAILURES);
    record.failures.drain(..excess);
}

fn start_run(record: &mut ReleaseRecord, at: Timestamp) {
    if record.failed() {
        let failure = PastFailure {
            at: (record.unavailable_since.or(record.ended_at)).unwrap_or(at),
            recovered_at: at,
            message: record.message.clone(),
        };
        remember(record, failure);
    }
    record.healthy_since = Some(at);
    (record.idle_since, record.idle_seconds) = (None, None);
    (record.unavailable_since, record.unavailable_seconds) = (None, None);
    (record.ended_at, record.outcome) = (None, None);
    record.message.clear();
    record.failing.clear();
}

/// Pauses the run's soak, and returns when the pause began. Time spent unavailable just before
/// joins the pause, so scaling a failing workload to zero earns it no soak.
pub(super) fn pause(record: &mut ReleaseRecord, now: Timestamp) -> Timestamp {
    let since = record.unavailable_since.take().unwrap_or(now);
    *record.idle_since.get_or_insert(since)
}

/// Sets aside the time in which the run was idle, or else unavailable. It was available by `back`.
fn resume(record: &mut ReleaseRecord, back: Timestamp, now: Timestamp) {
    let add = |total: &mut Option<i64>, since: Timestamp, until| {
        let seconds = since.duration_until(until).as_secs().max(0);
        *total = Some(total.unwrap_or(0).saturating_add(seconds)).filter(|total| *total > 0);
    };
    match (record.idle_since.take(), record.unavailable_since.take()) {
        (Some(since), _) => add(&mut record.idle_seconds, since, now),
        (None, Some(since)) => add(&mut record.unavailable_seconds, since, back),
        (None, None) => {}
    }
}

/// Fails a run that by `now` has been unavailable for the whole window.
pub(super) fn expire(record: &mut ReleaseRecord, now: Timestamp, window: SignedDuration) {
    let deadline = record.unavailable_since.map(|since| after(since, window));
    if let Some(deadline) = deadline.filter(|deadline| is_live_run(record) && now >= *deadline) {
        let cause = format!("below minimum availability for {window:#}");
        fail(record, &cause, deadline);
    }
}

fn fail(record: &mut ReleaseRecord, cause: &str, at: Timestamp) {
    cause.clone_into(&mut record.failing);
    end(record, ReleaseOutcome::Failed, at);
}

/// Ends a release, in failure if it is failing.
pub(super) fn end(record: &mut ReleaseRecord, outcome: ReleaseOutcome, at: Timestamp) {
    if record.outcome.is_some() {
        return;
    }
    let at = at.max(record.healthy_since.unwrap_or(record.released_at));
    if record.idle_since.is_some() {
        resume(record, at, at);
    }
    record.message = std::mem::take(&mut record.failing);
    record.outcome = Some(match record.message.is_empty() {
        true => outcome,
        false => ReleaseOutcome::Failed,
    });
    record.ended_at = Some(at);
}

/// Takes the verdict of a Job or Pod, unless a later one is on record.
fn finish(
    record: &mut ReleaseRecord,
    outcome: ReleaseOutcome,
    cause: &str,
    at: Option<Timestamp>,
    now: Timestamp,
) {
    let at = at.unwrap_or(now);
    let is_old = at < record.ended_at.unwrap_or(record.released_at)
        || (record.failed() && record.ended_at == Some(at));
    if record.outcome == Some(outcome) || is_old {
        return;
    }
    if outcome == ReleaseOutcome::Succeeded {
        start_run(record, at);
    }
    record.outcome = None;
    cause.clone_into(&mut record.failing);
    end(record, outcome, at);
}

pub(super) fn after(at: Timestamp, wait: SignedDuration) -> Timestamp {
    at.checked_add(wait).unwrap_or(Timestamp::MAX)
}
