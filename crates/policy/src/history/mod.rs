//! A ReleaseHistory, reduced to what decisions ask of it. The controller shares the parts that say
//! what must be kept.

mod rollback;
mod runs;
mod watched;

use jiff::Timestamp;

pub use rollback::{mark_rollbacks, rollback_targets};
pub use runs::image_runs;
pub use watched::HEARTBEAT_TIMEOUT;
pub(crate) use watched::Watched;

use crate::release::{TemplateHashes, image};
use tidegate_api::tidegate::{ImageRun, ReleaseHistorySpec, ReleaseRecord, RunResult, WorkloadRef};

#[derive(Debug)]
pub(crate) struct History {
    pub workload: WorkloadRef,
    pub app: Box<str>,
    /// Where the workload is now.
    pub environment: Box<str>,
    pub deleted_at: Option<Timestamp>,
    /// The version of the newest release.
    pub version: Box<str>,
    /// The digest of the object around the newest release.
    pub object_hash: Box<str>,
    /// The images of the newest release.
    pub images: Box<[String]>,
    /// Newest first.
    pub releases: Box<[PastRelease]>,
    /// Sorted by the image's identity.
    runs: Box<[ImageRun]>,
    authors: Box<[Box<str>]>,
}

/// One release.
#[derive(Debug)]
pub(crate) struct PastRelease {
    template: Box<str>,
    reloaded: Box<[String]>,
    /// Empty unless the Namespace has moved since.
    environment: Box<str>,
    pub at: Timestamp,
    pub healthy_since: Option<Timestamp>,
    pub failed: bool,
    pub ever_failed: bool,
    pub staged: bool,
    /// Whether a rollback may return to its template. `None` if it says nothing of that.
    is_target: Option<bool>,
}

impl PastRelease {
    pub(crate) fn has(&self, template: &TemplateHashes) -> bool {
        template.matches(&self.template)
    }

    /// Whether it had this template with the very same variables of Reloader's.
    pub(crate) fn has_as_written(&self, template: &TemplateHashes) -> bool {
        let written = template.as_written();
        *self.template == *written || self.reloaded.iter().any(|hash| hash == written)
    }
}

impl History {
    pub(crate) fn new(mut spec: ReleaseHistorySpec) -> Self {
        let kind = &spec.workload.kind;
        mark_rollbacks(kind, &mut spec.releases);
        let records = &spec.releases;
        let mut authors = Vec::from_iter(records.iter().map(|record| record.released_by.as_str()));
        authors.sort_unstable();
        authors.dedup();
        let targets = rollback_targets(kind, records);
        let past = |(index, record): (usize, &ReleaseRecord)| PastRelease {
            template: record.template_hash.as_str().into(),
            reloaded: record.reloaded_hashes.as_slice().into(),
            environment: record.environment.as_str().into(),
            at: record.released_at,
            healthy_since: record.proven_at(),
            failed: record.failed() || !record.failing.is_empty(),
            ever_failed: record.ever_failed(),
            staged: record.staged,
            is_target: rollback::is_fit(kind, &records[index..]).map(|_| targets.contains(&index)),
        };
        let newest = records.first();
        Self {
            version: newest.map_or("", |newest| &newest.version).into(),
            object_hash: newest.map_or("", |newest| &newest.object_hash).into(),
            images: newest.map_or(&[][..], |newest| &newest.images).into(),
            releases: records.iter().enumerate().map(past).collect(),
            runs: image_runs(spec.earlier_runs, records).into(),
            authors: authors.into_iter().map(Box::from).collect(),
            workload: spec.workload,
            app: spec.app.into(),
            environment: spec.environment.into(),
            deleted_at: spec.deleted_at,
        }
    }

    /// The environment that the workload is in, then any that it has run in, with repeats.
    pub(crate) fn environments(&self) -> impl Iterator<Item = &str> {
        let of_releases = self.releases.iter().map(|past| &*past.environment);
        let former = of_releases.chain(self.runs.iter().map(|run| run.environment.as_str()));
        std::iter::once(&*self.environment).chain(former.filter(|name| !name.is_empty()))
    }

    pub(crate) fn releases_in(&self, environment: &str) -> impl Iterator<Item = &PastRelease> {
        (self.releases.iter()).filter(move |past| self.is_in(&past.environment, environment))
    }

    pub(crate) fn run_in(&self, environment: &str, reference: &str) -> Option<&ImageRun> {
        (self.runs_of(reference)).find(|run| self.is_in(&run.environment, environment))
    }

    fn is_in(&self, recorded: &str, environment: &str) -> bool {
        match recorded {
            "" => *self.environment == *environment,
            recorded => recorded == environment,
        }
    }

    /// An image's latest run in each environment that the workload has been in.
    pub(crate) fn runs_of(&self, reference: &str) -> impl Iterator<Item = &ImageRun> {
        let wanted = image::identity(reference);
        let start = (self.runs).partition_point(|run| image::identity(&run.image) < wanted);
        (self.runs.iter().skip(start)).take_while(move |run| image::identity(&run.image) == wanted)
    }

    pub(crate) fn can_roll_back_to(&self, template: &TemplateHashes) -> bool {
        let mut same = self.releases.iter().filter(|past| past.has(template));
        same.find_map(|past| past.is_target) == Some(true)
    }

    /// Whether a past release could have left `author` on a copy of `template`.
    pub(crate) fn explains_stamp(&self, template: &TemplateHashes, author: &str) -> bool {
        self.releases.iter().any(|past| past.has(template))
            && self.authors.iter().any(|known| **known == *author)
    }
}

/// Whether these runs of one image show that it works: it is healthy now, or has been since it was
/// last rolled back from.
pub(crate) fn is_known_good<'a>(runs: impl Iterator<Item = &'a ImageRun>) -> bool {
    let (mut healthy_at, mut rolled_back_at) = (None, None);
    for run in runs {
        if run.result == RunResult::Healthy && run.until.is_none() {
            return true;
        }
        healthy_at = healthy_at.max(run.healthy_at);
        rolled_back_at = rolled_back_at.max(run.rolled_back_at);
    }
    healthy_at > rolled_back_at
}
