//! The pure step: what is running, the stored history and the time give the new history.
//!
//! Every clock lives in the history itself, so any leader that plans from it gets the same answer.

use jiff::{SignedDuration, Timestamp};

use tidegate_api::tidegate::{
    HISTORY_LENGTH, OverrideUse, ReleaseHistorySpec, ReleaseOutcome, ReleaseRecord,
};
use tidegate_health::RunState;

/// How long a history outlives its workload.
const RETENTION: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How many templates a rollback can return to. No run of broken releases pushes them out.
const ROLLBACK_TARGETS: usize = 3;
const MAX_OVERRIDES: usize = 50;

/// What runs under one history at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Observation {
    pub app: String,
    /// Oldest first, and empty when nothing is left.
    pub templates: Vec<Template>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Shape {
    /// One object, whose newest template replaces the one before.
    #[default]
    Single,
    /// Jobs, which come and go side by side.
    Jobs,
    /// An operator's Pods, which may all be missing for a moment.
    Pods,
}

/// One pod template that is in use.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Template {
    pub hash: String,
    pub images: Vec<String>,
    pub version: String,
    pub released_by: String,
    /// Known only for a template that its object was created with.
    pub released_at: Option<Timestamp>,
    pub overrides: Vec<OverrideUse>,
    pub health: RunState,
    /// Why its controller gave up on rolling it out.
    pub stalled: Option<String>,
}

impl Template {
    pub(super) fn record(&self, released_at: Timestamp) -> ReleaseRecord {
        ReleaseRecord {
            template_hash: self.hash.clone(),
            images: self.images.clone(),
            version: self.version.clone(),
            released_by: self.released_by.clone(),
            released_at,
            ..ReleaseRecord::default()
        }
    }
}

/// Brings `history` up to date. `window` is how long a run may stay below minimum availability.
pub(super) fn plan(
    history: &mut ReleaseHistorySpec,
    seen: &Observation,
    now: Timestamp,
    window: SignedDuration,
) {
    let is_running = !seen.templates.is_empty();
    let mut in_use = vec![false; history.releases.len()];
    for template in &seen.templates {
        let index = current(history, template, seen.shape).unwrap_or_else(|| {
            let at = released_at(template, history.releases.first(), now);
            history.releases.insert(0, template.record(at));
            in_use.insert(0, false);
            0
        });
        in_use[index] = true;
        advance(&mut history.releases[index], template, now, window);
    }

    let (outcome, ended) = match history.releases.first() {
        Some(newest) if is_running && seen.shape == Shape::Single => {
            (ReleaseOutcome::Superseded, newest.released_at)
        }
        _ if is_running && seen.shape == Shape::Pods => (ReleaseOutcome::Superseded, now),
        _ => (ReleaseOutcome::Deleted, now),
    };
    for (record, _) in history
        .releases
        .iter_mut()
        .zip(&in_use)
        .filter(|(_, used)| !**used)
    {
        expire(record, ended, window);
        if seen.shape == Shape::Pods && is_live_run(record) {
            // A Pod that is being replaced is missing for a moment, which breaks no run.
            let since = pause(record, now);
            if now >= after(since, window) {
                end(record, outcome, since);
            }
        } else {
            end(record, outcome, ended);
        }
    }
    trim(&mut history.releases, in_use);

    if is_running {
        history.app.clone_from(&seen.app);
        history.deleted_at = None;
    } else if history
        .releases
        .iter()
        .all(|record| record.outcome.is_some())
    {
        history.deleted_at.get_or_insert(now);
    }
}

/// When the passing of time alone next changes `history`.
pub(super) fn due(
    history: &ReleaseHistorySpec,
    seen: &Observation,
    window: SignedDuration,
) -> Option<Timestamp> {
    let is_missing = |record: &ReleaseRecord| {
        !seen
            .templates
            .iter()
            .any(|template| template.hash == record.template_hash)
    };
    let runs = history.releases.iter().filter(|record| is_live_run(record));
    let clocks = runs.filter_map(|record| {
        let missing_since = record.idle_since.filter(|_| is_missing(record));
        record.unavailable_since.or(missing_since)
    });
    clocks
        .map(|since| after(since, window))
        .chain(expiry(history))
        .min()
}

/// When the history of a deleted workload is removed.
pub(super) fn expiry(history: &ReleaseHistorySpec) -> Option<Timestamp> {
    history.deleted_at.map(|at| after(at, RETENTION))
}

/// The record that `template` continues, if any.
fn current(history: &ReleaseHistorySpec, template: &Template, shape: Shape) -> Option<usize> {
    let releases = &history.releases;
    let index = releases
        .iter()
        .position(|record| record.template_hash == template.hash)?;
    let was_replaced = matches!(
        releases[index].outcome,
        Some(ReleaseOutcome::Superseded | ReleaseOutcome::Deleted)
    );
    let is_latest = index == 0 && history.deleted_at.is_none();
    (!was_replaced && (is_latest || shape != Shape::Single)).then_some(index)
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

fn advance(record: &mut ReleaseRecord, seen: &Template, now: Timestamp, window: SignedDuration) {
    for used in &seen.overrides {
        if !record.overrides.contains(used) && record.overrides.len() < MAX_OVERRIDES {
            record.overrides.push(used.clone());
        }
    }
    match &seen.health {
        RunState::Succeeded { at } => finish(record, ReleaseOutcome::Succeeded, "", *at, now),
        RunState::Failed { at, cause } => finish(record, ReleaseOutcome::Failed, cause, *at, now),
        RunState::Healthy { since } => {
            let back = since.filter(|since| Some(*since) >= record.unavailable_since);
            expire(record, back.unwrap_or(now), window);
            if is_live_run(record) {
                resume(record, now);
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
                resume(record, now);
            }
        }
        _ => {
            if let (None, Some(cause)) = (record.outcome, &seen.stalled) {
                end(record, ReleaseOutcome::Failed, now);
                record.message.clone_from(cause);
            }
        }
    }
}

fn is_live_run(record: &ReleaseRecord) -> bool {
    record.healthy_since.is_some() && record.outcome.is_none()
}

fn start_run(record: &mut ReleaseRecord, at: Timestamp) {
    record.healthy_since = Some(at);
    record.idle_since = None;
    record.idle_seconds = None;
    record.unavailable_since = None;
    record.ended_at = None;
    record.outcome = None;
    record.message.clear();
}

/// Pauses the run's soak, and returns when the pause began. Time spent unavailable just before
/// joins the pause, so scaling a failing workload to zero earns it no soak.
fn pause(record: &mut ReleaseRecord, now: Timestamp) -> Timestamp {
    let since = record.unavailable_since.take().unwrap_or(now);
    *record.idle_since.get_or_insert(since)
}

fn resume(record: &mut ReleaseRecord, now: Timestamp) {
    record.unavailable_since = None;
    if let Some(since) = record.idle_since.take() {
        let idle = since.duration_until(now).as_secs().max(0);
        let total = record.idle_seconds.unwrap_or(0).saturating_add(idle);
        record.idle_seconds = (total > 0).then_some(total);
    }
}

/// Fails a run that by `now` has been unavailable for the whole window.
fn expire(record: &mut ReleaseRecord, now: Timestamp, window: SignedDuration) {
    let deadline = record.unavailable_since.map(|since| after(since, window));
    if let Some(deadline) = deadline.filter(|deadline| is_live_run(record) && now >= *deadline) {
        end(record, ReleaseOutcome::Failed, deadline);
        record.message = format!("below minimum availability for {window:#}");
    }
}

pub(super) fn end(record: &mut ReleaseRecord, outcome: ReleaseOutcome, at: Timestamp) {
    if record.outcome.is_none() {
        let at = at.max(record.healthy_since.unwrap_or(record.released_at));
        if record.idle_since.is_some() {
            resume(record, at);
        }
        record.outcome = Some(outcome);
        record.ended_at = Some(at);
    }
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
    end(record, outcome, at);
    record.message = cause.to_owned();
}

/// Drops the oldest records, sparing those in use and the latest healthy templates.
fn trim(releases: &mut Vec<ReleaseRecord>, mut spared: Vec<bool>) {
    let mut targets = Vec::new();
    let mut room = HISTORY_LENGTH.saturating_sub(spared.iter().filter(|spared| **spared).count());
    for (record, spared) in releases.iter().zip(&mut spared) {
        let is_target = record.healthy_since.is_some() && !record.failed();
        if is_target
            && targets.len() < ROLLBACK_TARGETS
            && !targets.contains(&&record.template_hash)
        {
            targets.push(&record.template_hash);
            if !*spared && room > 0 {
                (*spared, room) = (true, room - 1);
            }
        }
    }
    for spared in spared.iter_mut().filter(|spared| !**spared).take(room) {
        *spared = true;
    }
    let mut spared = spared.into_iter();
    releases.retain(|_| spared.next() == Some(true));
}

fn after(at: Timestamp, wait: SignedDuration) -> Timestamp {
    at.checked_add(wait).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests;
