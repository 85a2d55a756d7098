//! Sums up releases as the latest run of each image.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidegate_api::tidegate::{ImageRun, ReleaseOutcome, ReleaseRecord, RunResult};

use crate::release::image;

/// The runs that `earlier` holds, carried on through `releases`, which are newest first. They come
/// sorted by the image's identity.
pub fn image_runs(earlier: Vec<ImageRun>, releases: &[ReleaseRecord]) -> Vec<ImageRun> {
    let key = |image: &str, environment: &str| {
        (image::identity(image).to_owned(), environment.to_owned())
    };
    let stored = earlier.into_iter().map(|run| {
        let covers_until = Some(run.ended_at.unwrap_or(run.since));
        (key(&run.image, &run.environment), (run, covers_until))
    });
    let mut runs = BTreeMap::from_iter(stored);
    let mut previous: Option<&ReleaseRecord> = None;
    for release in releases.iter().rev().filter(|release| !release.staged) {
        // A release may be older than a stored run: it was kept as a rollback target, or is a Job.
        let is_news = |covers_until: Option<Timestamp>| {
            release.ended_at.is_none() || release.ended_at > covers_until
        };
        for (run, covers_until) in runs.values_mut() {
            if is_open_success(run) && is_news(*covers_until) && outdates(release, &run.image) {
                run.until = Some(release.released_at);
                run.ended_at = run.until;
            }
        }
        for reference in &release.images {
            let blank = || ImageRun {
                image: reference.clone(),
                environment: release.environment.clone(),
                since: release.released_at,
                ..ImageRun::default()
            };
            let entry = runs.entry(key(reference, &release.environment));
            let (run, covers_until) = entry.or_insert_with(|| (blank(), None));
            let follows = match previous {
                Some(previous) => holds(previous, reference),
                None => run.ended_at >= Some(release.released_at),
            };
            if is_news(*covers_until) {
                carry_on(run, release, follows);
            }
        }
        previous = Some(release);
    }
    let runs = runs.into_values().map(|(run, _)| run);
    runs.filter(|run| run.result != RunResult::Unproven || run.rolled_back_at.is_some())
        .collect()
}

fn holds(release: &ReleaseRecord, reference: &str) -> bool {
    let wanted = image::identity(reference);
    (release.images.iter()).any(|held| image::identity(held) == wanted)
}

fn is_open_success(run: &ImageRun) -> bool {
    run.result == RunResult::Succeeded && run.until.is_none()
}

/// Whether `release` brings another version of the image. That ends a Job's soak, as it ends the
/// soak of the app that the Job belongs to.
fn outdates(release: &ReleaseRecord, reference: &str) -> bool {
    let repository = image::repository(reference);
    !holds(release, reference)
        && (release.images.iter()).any(|held| image::repository(held) == repository)
}

/// Adds a release of the image to its run. `follows` says that the release before had the image too.
fn carry_on(run: &mut ImageRun, release: &ReleaseRecord, follows: bool) {
    let ended_at = (release.outcome).map(|_| release.ended_at.unwrap_or(release.released_at));
    let proven_at = release.proven_at();
    if follows || proven_at.is_some() {
        run.rolled_back_at = None;
    }
    if release.rolled_back {
        run.rolled_back_at = Some(ended_at.unwrap_or(release.released_at));
    }
    run.healthy_at = run.healthy_at.max(proven_at);
    // An operator's Pods of several templates may share an image, and run side by side.
    let runs_on = run.result == RunResult::Healthy && run.until.is_none();
    match (release.outcome, proven_at) {
        (Some(ReleaseOutcome::Failed), _) => {
            restart(
                run,
                RunResult::Failed,
                ended_at.unwrap_or(release.released_at),
            );
            run.ended_at = ended_at;
        }
        _ if runs_on && release.failing.is_empty() => {}
        (Some(ReleaseOutcome::Succeeded), Some(_)) if is_open_success(run) => {}
        (Some(ReleaseOutcome::Succeeded), Some(at)) => restart(run, RunResult::Succeeded, at),
        (_, Some(since)) => {
            add_healthy_time(run, release, since, follows);
            run.ended_at = ended_at;
        }
        (None, None) if !release.failing.is_empty() => {
            restart(run, RunResult::Unavailable, release.released_at);
        }
        // The pods of the release before may have served on, so it is that release's evidence.
        (_, None)
            if follows && run.result == RunResult::Healthy || run.result == RunResult::Unproven =>
        {
            run.ended_at = ended_at;
        }
        (_, None) => {}
    }
}

fn restart(run: &mut ImageRun, result: RunResult, since: Timestamp) {
    (run.result, run.since) = (result, since);
    (run.until, run.ended_at, run.excluded_seconds) = (None, None, None);
}

/// A change of configuration around the same image does not start its run again.
fn add_healthy_time(run: &mut ImageRun, release: &ReleaseRecord, since: Timestamp, follows: bool) {
    let seconds = |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs().max(0);
    let was_running = matches!(run.result, RunResult::Healthy | RunResult::Unavailable);
    let (began, lost) = if follows && was_running && release.failures.is_empty() {
        let stopped = run.until.unwrap_or(since).max(run.since);
        let excluded = (run.excluded_seconds.unwrap_or(0)).clamp(0, seconds(run.since, since));
        (run.since.min(since), excluded + seconds(stopped, since))
    } else {
        (since, 0)
    };
    let is_down = release.unavailable_since.is_some() || !release.failing.is_empty();
    let result = match is_down {
        true => RunResult::Unavailable,
        false => RunResult::Healthy,
    };
    restart(run, result, began);
    let pauses = [release.idle_seconds, release.unavailable_seconds].into_iter();
    let excluded = (pauses.flatten()).fold(lost, |sum, pause| sum.saturating_add(pause.max(0)));
    run.excluded_seconds = (excluded > 0).then_some(excluded);
    let ended_at = (release.outcome).map(|_| release.ended_at.unwrap_or(since));
    let ends = [release.idle_since, release.unavailable_since, ended_at];
    run.until = ends.into_iter().flatten().min();
}
