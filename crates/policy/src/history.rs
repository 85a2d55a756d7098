//! A ReleaseHistory, reduced to what decisions ask of it.

use jiff::Timestamp;

use crate::release::image;
use tidegate_api::tidegate::{ReleaseHistorySpec, ReleaseOutcome, ReleaseRecord, WorkloadRef};

/// How many healthy templates a workload can roll back to through a closed gate.
const ROLLBACK_TEMPLATES: usize = 3;

#[derive(Debug)]
pub(crate) struct History {
    pub workload: WorkloadRef,
    pub app: Box<str>,
    pub environment: Box<str>,
    /// The version of the newest release.
    pub version: Box<str>,
    /// Newest first.
    pub releases: Box<[PastRelease]>,
    images: Box<[ImageRun]>,
    authors: Box<[Box<str>]>,
}

/// One release.
#[derive(Debug)]
pub(crate) struct PastRelease {
    template: Box<str>,
    pub at: Timestamp,
    pub healthy_since: Option<Timestamp>,
    pub failed: bool,
    /// Found at install among the old revisions, and taken to have been healthy.
    seeded: bool,
}

#[derive(Debug)]
struct ImageRun {
    image: Box<str>,
    ever_healthy: bool,
    latest: Run,
}

/// The latest thing known of an image in one workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    /// When the run began, or failed. The latest run is the one that counts.
    pub at: Timestamp,
    pub state: RunState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RunState {
    Failed,
    /// A Job that ran to its end.
    Succeeded,
    /// Healthy for so many seconds, and not adding to them.
    Stopped(i64),
    /// Still healthy, for as long as it has been since this Unix time.
    Running(i64),
}

impl History {
    pub(crate) fn new(spec: ReleaseHistorySpec) -> Self {
        let records = &spec.releases;
        let mut images: Vec<&str> = records.iter().flat_map(identities).collect();
        images.sort_unstable();
        images.dedup();
        let mut authors: Vec<&str> = records
            .iter()
            .map(|record| record.released_by.as_str())
            .collect();
        authors.sort_unstable();
        authors.dedup();
        let past = |record: &ReleaseRecord| PastRelease {
            template: record.template_hash.as_str().into(),
            at: record.released_at,
            healthy_since: healthy_since(record),
            failed: record.failed(),
            seeded: record.seeded,
        };
        Self {
            version: records.first().map_or("", |newest| &newest.version).into(),
            releases: records.iter().map(past).collect(),
            images: images
                .into_iter()
                .filter_map(|image| image_run(image, records))
                .collect(),
            authors: authors.into_iter().map(Box::from).collect(),
            workload: spec.workload,
            app: spec.app.into(),
            environment: spec.environment.into(),
        }
    }

    pub(crate) fn has_run_healthy(&self, reference: &str) -> bool {
        self.image(reference).is_some_and(|run| run.ever_healthy)
    }

    pub(crate) fn latest_run(&self, reference: &str) -> Option<Run> {
        self.image(reference).map(|run| run.latest)
    }

    fn image(&self, reference: &str) -> Option<&ImageRun> {
        let wanted = image::identity(reference);
        let index = self.images.binary_search_by(|run| (*run.image).cmp(wanted));
        self.images.get(index.ok()?)
    }

    /// Whether `template` is one of the last three that ran healthy. One whose
    /// latest run failed is nothing to go back to.
    pub(crate) fn can_roll_back_to(&self, template: &str) -> bool {
        let mut seen: Vec<&str> = Vec::new();
        let mut healthy = 0;
        for past in &self.releases {
            let settled = past.failed || past.seeded || past.healthy_since.is_some();
            if !settled || seen.contains(&&*past.template) {
                continue;
            }
            if *past.template == *template {
                return !past.failed && healthy < ROLLBACK_TEMPLATES;
            }
            healthy += usize::from(!past.failed);
            seen.push(&past.template);
        }
        false
    }

    /// Whether `template` is the newest release, and became healthy.
    pub(crate) fn has_rolled_out(&self, template: &str) -> bool {
        let newest = self.releases.first();
        newest.is_some_and(|newest| *newest.template == *template && newest.healthy_since.is_some())
    }

    /// Whether a past release could have left `author` on a copy of `template`.
    pub(crate) fn explains_stamp(&self, template: &str, author: &str) -> bool {
        self.releases.iter().any(|past| *past.template == *template)
            && self.authors.iter().any(|known| **known == *author)
    }
}

fn identities(record: &ReleaseRecord) -> impl Iterator<Item = &str> {
    record.images.iter().map(|image| image::identity(image))
}

fn healthy_since(record: &ReleaseRecord) -> Option<Timestamp> {
    let succeeded = record.outcome == Some(ReleaseOutcome::Succeeded);
    let finished = succeeded.then(|| record.ended_at.unwrap_or(record.released_at));
    record.healthy_since.or(finished)
}

/// An image's latest run in `records`, if it has been healthy or has failed.
fn image_run(image: &str, records: &[ReleaseRecord]) -> Option<ImageRun> {
    let holds = |record: &&ReleaseRecord| identities(record).any(|held| held == image);
    let settled = |record: &ReleaseRecord| record.failed() || healthy_since(record).is_some();
    let newest = records
        .iter()
        .position(|record| holds(&record) && settled(record))?;
    let record = &records[newest];
    let latest = match record.outcome {
        Some(ReleaseOutcome::Failed) => Run {
            at: record.ended_at.unwrap_or(record.released_at),
            state: RunState::Failed,
        },
        Some(ReleaseOutcome::Succeeded) => Run {
            at: healthy_since(record)?,
            state: RunState::Succeeded,
        },
        // A change of configuration around the same image does not start its run again.
        _ => unbroken_run(
            records[newest..]
                .iter()
                .take_while(|record| holds(record) && !record.failed()),
        )?,
    };
    Some(ImageRun {
        image: image.into(),
        ever_healthy: records
            .iter()
            .filter(holds)
            .any(|record| healthy_since(record).is_some()),
        latest,
    })
}

/// Adds up the healthy time of consecutive releases, given newest first.
fn unbroken_run<'a>(records: impl Iterator<Item = &'a ReleaseRecord>) -> Option<Run> {
    let (mut began, mut seconds, mut running_since) = (None::<Timestamp>, 0_i64, None);
    for record in records {
        let Some(since) = record.healthy_since else {
            continue;
        };
        let start = since
            .as_second()
            .saturating_add(record.idle_seconds.unwrap_or(0).max(0));
        // Releases can overlap, and time under the next one is counted there.
        let ends = [
            record.idle_since,
            record.unavailable_since,
            record.ended_at,
            began,
        ];
        match ends.into_iter().flatten().min() {
            Some(end) => seconds += end.as_second().saturating_sub(start).max(0),
            None if record.outcome.is_none() => running_since = Some(start),
            None => {}
        }
        began = Some(since);
    }
    Some(Run {
        at: began?,
        state: running_since.map_or(RunState::Stopped(seconds), |since| {
            RunState::Running(since.saturating_sub(seconds))
        }),
    })
}
