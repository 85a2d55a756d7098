//! A ReleaseHistory, reduced to what decisions ask of it. The controller shares the parts that say
//! what must be kept.

mod packed;
mod published;
mod rollback;
mod runs;
mod watched;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub(crate) use published::{Past, RECENT};
pub use rollback::{mark_rollbacks, rollback_targets};
pub use runs::image_runs;
pub use watched::HEARTBEAT_TIMEOUT;
pub(crate) use watched::Watched;

use self::packed::{ImageId, PackedRun, Second, TemplateId};
use crate::release::TemplateHashes;
use tidegate_api::tidegate::{ImageRun, ReleaseHistorySpec, ReleaseRecord, RunResult, WorkloadRef};

#[derive(Debug)]
pub(crate) struct History {
    pub workload: WorkloadRef,
    pub app: Box<str>,
    /// Where the workload is now, and then where else it has run.
    environments: Box<[Box<str>]>,
    pub deleted_at: Option<Timestamp>,
    /// The version of the newest release.
    pub version: Box<str>,
    /// The digest of the object around the newest release.
    pub object_hash: Box<str>,
    /// The images of the newest release.
    pub images: Box<[String]>,
    /// The images of the newest release and of the rollback targets, as comma lists, if any is pinned.
    pub pinned: Box<[Box<str>]>,
    /// Newest first.
    pub releases: Box<[PastRelease]>,
    /// Sorted by image.
    runs: Box<[PackedRun]>,
    /// The digests of templates as they were written with Reloader's variables.
    reloaded: Box<[String]>,
    authors: Box<[Box<str>]>,
}

/// One release.
#[derive(Debug)]
pub(crate) struct PastRelease {
    template: TemplateId,
    /// An index into its history's environments.
    environment: u16,
    at: Second,
    healthy_since: Option<Second>,
    pub failed: bool,
    pub ever_failed: bool,
    pub staged: bool,
    pub reached_pod: bool,
    /// Whether a rollback may return to its template. `None` if it says nothing of that.
    is_target: Option<bool>,
}

impl PastRelease {
    pub(crate) fn has(&self, template: &TemplateHashes) -> bool {
        TemplateId::all_of(template).contains(&self.template)
    }

    pub(crate) fn at(&self) -> Timestamp {
        self.at.into()
    }

    pub(crate) fn healthy_since(&self) -> Option<Timestamp> {
        self.healthy_since.map(Timestamp::from)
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
        let runs = image_runs(spec.earlier_runs, records);
        let recorded = records.iter().map(|record| &record.environment);
        let recorded = recorded.chain(runs.iter().map(|run| &run.environment));
        let former = BTreeSet::from_iter(
            recorded.filter(|name| !name.is_empty() && **name != spec.environment),
        );
        let environments = Vec::from_iter([&spec.environment].into_iter().chain(former));
        // An empty name, which is not among them, stands for the first.
        let index_of = |name: &String| {
            let index = environments.iter().position(|known| *known == name);
            index.unwrap_or(0).try_into().unwrap_or(u16::MAX)
        };
        let past = |(index, record): (usize, &ReleaseRecord)| PastRelease {
            template: TemplateId::of(record.template()),
            environment: index_of(&record.environment),
            at: record.released_at.into(),
            healthy_since: record.proven_at().map(Second::from),
            failed: record.failed() || !record.failing.is_empty(),
            ever_failed: record.ever_failed(),
            staged: record.staged,
            reached_pod: record.reached_pod || record.proven_at().is_some(),
            is_target: rollback::is_fit(kind, &records[index..]).map(|_| targets.contains(&index)),
        };
        let newest = records.first();
        let restorable = newest
            .into_iter()
            .chain(targets.iter().map(|index| &records[*index]));
        let is_pinned =
            |record: &ReleaseRecord| record.images.iter().any(|image| image.contains('@'));
        let mut pinned = Vec::new();
        if restorable.clone().any(is_pinned) {
            pinned.extend(restorable.map(|record| Box::from(record.images.join(","))));
            pinned.dedup();
        }
        let pack = |run: &ImageRun| PackedRun::new(run, index_of(&run.environment));
        let mut packed_runs = Box::from_iter(runs.iter().map(pack));
        packed_runs.sort_by_key(|run| run.image);
        Self {
            pinned: pinned.into(),
            version: newest.map_or("", |newest| &newest.version).into(),
            object_hash: newest.map_or("", |newest| &newest.object_hash).into(),
            images: newest.map_or(&[][..], |newest| &newest.images).into(),
            releases: records.iter().enumerate().map(past).collect(),
            runs: packed_runs,
            reloaded: records
                .iter()
                .flat_map(|record| record.reloaded_hashes.clone())
                .collect(),
            environments: environments
                .iter()
                .map(|name| name.as_str().into())
                .collect(),
            authors: authors.into_iter().map(Box::from).collect(),
            workload: spec.workload,
            app: spec.app.into(),
            deleted_at: spec.deleted_at,
        }
    }

    /// The environment that the workload is in, then any other that it has run in.
    pub(crate) fn environments(&self) -> impl Iterator<Item = &str> {
        self.environments.iter().map(|name| &**name)
    }

    pub(crate) fn is_now_in(&self, environment: &str) -> bool {
        self.names(0, environment)
    }

    fn names(&self, index: u16, environment: &str) -> bool {
        self.environments().nth(index.into()) == Some(environment)
    }

    pub(crate) fn releases_in(&self, environment: &str) -> impl Iterator<Item = &PastRelease> {
        (self.releases.iter()).filter(move |past| self.names(past.environment, environment))
    }

    pub(crate) fn run_in(&self, environment: &str, reference: &str) -> Option<ImageRun> {
        let run =
            (self.packed_runs(reference)).find(|run| self.names(run.environment, environment));
        run.map(PackedRun::unpack)
    }

    /// An image's latest run in each environment that the workload has been in.
    pub(crate) fn runs_of(&self, reference: &str) -> impl Iterator<Item = ImageRun> {
        self.packed_runs(reference).map(PackedRun::unpack)
    }

    fn packed_runs(&self, reference: &str) -> impl Iterator<Item = &PackedRun> {
        let wanted = ImageId::of(reference);
        let start = self.runs.partition_point(|run| run.image < wanted);
        (self.runs.iter().skip(start)).take_while(move |run| run.image == wanted)
    }

    /// Newest first.
    pub(crate) fn releases_of(
        &self,
        template: &TemplateHashes,
    ) -> impl Iterator<Item = &PastRelease> + use<'_> {
        let wanted = TemplateId::all_of(template);
        (self.releases.iter()).filter(move |past| wanted.contains(&past.template))
    }

    /// Whether a release had this template with the very same variables of Reloader's.
    pub(crate) fn has_as_written(&self, template: &TemplateHashes) -> bool {
        let written = template.as_written();
        let wanted = TemplateId::of(written);
        self.releases.iter().any(|past| past.template == wanted)
            || self.reloaded.iter().any(|hash| hash == written)
    }

    pub(crate) fn can_roll_back_to(&self, template: &TemplateHashes) -> bool {
        self.releases_of(template).find_map(|past| past.is_target) == Some(true)
    }

    /// Whether a past release could have left `author` on a copy of `template`.
    pub(crate) fn explains_stamp(&self, template: &TemplateHashes, author: &str) -> bool {
        self.releases_of(template).next().is_some()
            && self.authors.iter().any(|known| **known == *author)
    }
}

/// Whether these runs of one image show that it works: it is healthy now, or has been since it was
/// last rolled back from.
pub(crate) fn is_known_good(runs: impl Iterator<Item = ImageRun>) -> bool {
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
