//! The pure step: what is running, the stored history and the time give the new history.
//!
//! Every clock lives in the history itself, so any leader that plans from it gets the same answer.

use jiff::{SignedDuration, Timestamp};

use super::observation::{Observation, Shape, Template};
use super::run::{self, after, is_live_run};
use tidegate_api::tidegate::{HISTORY_LENGTH, ReleaseHistorySpec, ReleaseOutcome, ReleaseRecord};
use tidegate_health::RunState;
use tidegate_policy::history::{image_runs, mark_rollbacks, rollback_targets};

/// How long a history outlives its workload, at the least.
const RETENTION: SignedDuration = SignedDuration::from_hours(7 * 24);
/// With images of the usual length, this many runs take half of what an object may hold.
const MAX_EARLIER_RUNS: usize = 2_000;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// How long a run may stay below minimum availability.
    pub failure_window: SignedDuration,
    pub soak_retention: SignedDuration,
}

/// Brings `history` up to date.
pub(super) fn plan(
    history: &mut ReleaseHistorySpec,
    seen: &Observation,
    now: Timestamp,
    limits: Limits,
) {
    let (is_running, window) = (!seen.templates.is_empty(), limits.failure_window);
    let mut in_use = vec![false; history.releases.len()];
    for template in &seen.templates {
        // A stored digest may be of the template as it was written, which a restart can change.
        for record in (history.releases.iter_mut()).filter(|record| template.is(record)) {
            if record.template() != template.hashes.canonical {
                record.canonical_hash.clone_from(&template.hashes.canonical);
            }
        }
        let index = current(history, template, seen.shape).unwrap_or_else(|| {
            let index = insert(&mut history.releases, template, seen.shape, now);
            in_use.insert(index, false);
            index
        });
        in_use[index] = true;
        run::advance(&mut history.releases[index], template, now, window);
    }

    let (outcome, ended) = match history.releases.first() {
        Some(newest) if is_running && seen.shape == Shape::Single => {
            (ReleaseOutcome::Superseded, newest.released_at)
        }
        _ if is_running && seen.shape == Shape::Pods => (ReleaseOutcome::Superseded, now),
        _ => (ReleaseOutcome::Deleted, now),
    };
    for (record, _) in (history.releases.iter_mut().zip(in_use)).filter(|(_, used)| !used) {
        run::expire(record, ended, window);
        if seen.shape == Shape::Pods && is_live_run(record) {
            // A Pod that is being replaced is missing for a moment, which breaks no run.
            let since = run::pause(record, now);
            if now >= after(since, window) {
                run::end(record, outcome, since);
            }
        } else {
            run::end(record, outcome, ended);
        }
    }
    mark_rollbacks(&history.workload.kind, &mut history.releases);
    trim(history, seen.shape, now, limits.soak_retention);

    if is_running {
        history.app.clone_from(&seen.app);
        history.deleted_at = None;
    } else if (history.releases.iter()).all(|record| record.outcome.is_some()) {
        history.deleted_at.get_or_insert(now);
    }
}

/// Follows the Namespace into `environment`. What has run so far stays in the old one, and what
/// still runs starts again.
pub(super) fn move_to(
    history: &mut ReleaseHistorySpec,
    environment: &str,
    shape: Shape,
    now: Timestamp,
) {
    let former = std::mem::replace(&mut history.environment, environment.to_owned());
    if former.is_empty() || former == environment {
        return;
    }
    let is_alive = shape == Shape::Single && history.deleted_at.is_none();
    let mut restarted = Vec::new();
    for (index, record) in history.releases.iter_mut().enumerate() {
        if record.outcome.is_none() || is_alive && index == 0 {
            restarted.push(ReleaseRecord {
                id: record.id.clone(),
                template_hash: record.template().to_owned(),
                generation: record.generation,
                images: record.images.clone(),
                version: record.version.clone(),
                released_by: record.released_by.clone(),
                overrides: record.overrides.clone(),
                released_at: now,
                staged: record.staged,
                reached_pod: record.reached_pod || record.healthy_since.is_some(),
                ..ReleaseRecord::default()
            });
            run::end(record, ReleaseOutcome::Superseded, now);
        }
    }
    let of_releases = (history.releases.iter_mut()).map(|record| &mut record.environment);
    let of_runs = (history.earlier_runs.iter_mut()).map(|run| &mut run.environment);
    for recorded in of_releases.chain(of_runs) {
        if recorded.is_empty() {
            recorded.clone_from(&former);
        } else if recorded == environment {
            recorded.clear();
        }
    }
    history.releases.splice(..0, restarted);
}

/// When the passing of time alone next changes `history`.
pub(super) fn due(
    history: &ReleaseHistorySpec,
    seen: &Observation,
    limits: Limits,
) -> Option<Timestamp> {
    let is_missing =
        |record: &ReleaseRecord| !seen.templates.iter().any(|template| template.is(record));
    let runs = history.releases.iter().filter(|record| is_live_run(record));
    let clocks = runs.filter_map(|record| {
        let missing_since = record.idle_since.filter(|_| is_missing(record));
        record.unavailable_since.or(missing_since)
    });
    clocks
        .map(|since| after(since, limits.failure_window))
        .chain(expiry(history, limits))
        .min()
}

/// When the history of a deleted workload is removed. A hook's Job is deleted as soon as it
/// succeeds, and its soak must outlast it.
pub(super) fn expiry(history: &ReleaseHistorySpec, limits: Limits) -> Option<Timestamp> {
    let has_soak = !history.earlier_runs.is_empty()
        || (history.releases.iter()).any(|record| record.healthy_since.is_some());
    let kept = match has_soak {
        true => RETENTION.max(limits.soak_retention),
        false => RETENTION,
    };
    history.deleted_at.map(|at| after(at, kept))
}

/// The record that `template` continues, if any.
fn current(history: &ReleaseHistorySpec, template: &Template, shape: Shape) -> Option<usize> {
    let releases = &history.releases;
    let index = releases.iter().position(|record| template.is(record))?;
    let was_replaced = matches!(
        releases[index].outcome,
        Some(ReleaseOutcome::Superseded | ReleaseOutcome::Deleted)
    );
    // A Job that runs again after its Namespace has moved is news in the new environment.
    let ran_elsewhere =
        !releases[index].environment.is_empty() && template.released_at > releases[index].ended_at;
    let is_latest = index == 0 && history.deleted_at.is_none();
    (!was_replaced && !ran_elsewhere && (is_latest || shape != Shape::Single)).then_some(index)
}

/// Adds a release of `template`, and returns its index.
fn insert(
    releases: &mut Vec<ReleaseRecord>,
    template: &Template,
    shape: Shape,
    now: Timestamp,
) -> usize {
    let at = released_at(template, releases.first(), now);
    let (index, previous) = match shape {
        Shape::Single => (0, releases.first()),
        // A Job that ended long ago comes into view when newer ones are deleted.
        Shape::Jobs => (
            releases.partition_point(|record| record.released_at > at),
            None,
        ),
        Shape::Pods => (0, None),
    };
    let record = ReleaseRecord {
        // What is found at install may have run before it was stopped.
        staged: releases.iter().any(|record| !record.seeded),
        ..template.record(at, previous)
    };
    releases.insert(index, record);
    index
}

/// When `template` was released. One that is found already healthy was released no later than it
/// became so.
fn released_at(template: &Template, previous: Option<&ReleaseRecord>, now: Timestamp) -> Timestamp {
    let proven = match template.health {
        RunState::Healthy { since: at }
        | RunState::Succeeded { at }
        | RunState::Failed { at, .. } => at,
        _ => None,
    };
    let follows = |at: &Timestamp| previous.is_none_or(|previous| *at > previous.released_at);
    let known = template.released_at.or(proven.filter(follows));
    known.map_or(now, |at| at.min(now))
}

/// Drops the oldest records, sparing the open ones and the rollback targets, and keeps what they
/// showed of each image.
fn trim(history: &mut ReleaseHistorySpec, shape: Shape, now: Timestamp, retention: SignedDuration) {
    let releases = &history.releases;
    if releases.len() <= HISTORY_LENGTH {
        return;
    }
    let targets = match shape {
        Shape::Single => rollback_targets(&history.workload.kind, releases),
        Shape::Jobs | Shape::Pods => Vec::new(),
    };
    let mut order = Vec::from_iter(0..releases.len());
    order.sort_by_key(|index| releases[*index].outcome.is_some() && !targets.contains(index));
    order.truncate(HISTORY_LENGTH);
    let mut indexes = 0..;
    let is_dropped =
        |_: &mut ReleaseRecord| indexes.next().is_some_and(|index| !order.contains(&index));
    let dropped = Vec::from_iter(history.releases.extract_if(.., is_dropped));

    let mut runs = image_runs(std::mem::take(&mut history.earlier_runs), &dropped);
    runs.sort_by_key(|run| std::cmp::Reverse(run.ended_at.unwrap_or(run.since)));
    runs.retain(|run| now <= after(run.ended_at.unwrap_or(run.since), retention));
    runs.truncate(MAX_EARLIER_RUNS);
    history.earlier_runs = runs;
}

#[cfg(test)]
mod tests;
