//! What an app's releases in another environment say about the images at hand.

use jiff::{SignedDuration, Timestamp};
use tidegate_api::kardinal::ImageRef;
use tidegate_api::keys;
use tidegate_api::tidegate::{ImageRun, RunResult};

use super::bundle::{Bundle, End};
use super::clock::{self, MINUTE};
use super::history::{Past, RECENT, Watched};
use super::release::image;

/// The soak of images that need none: about 4,000 years, so arithmetic on it is safe.
pub(crate) const UNLIMITED: i64 = i32::MAX as i64;

/// Why nothing can be said of an upstream environment.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoEvidence {
    #[error("no environment {0:?} is known: no Namespace is in it")]
    UnknownEnvironment(String),
    #[error("none of the namespaces in this Namespace's annotation {key} is in {0}", key = keys::UPSTREAM_NAMESPACES)]
    NoListedNamespace(String),
    #[error(
        "several namespaces in {environment} run the app {app}: name yours in this Namespace's annotation {key}",
        key = keys::UPSTREAM_NAMESPACES
    )]
    Ambiguous { environment: String, app: String },
}

/// The histories that count, and how to read them.
pub(crate) struct Evidence<'a> {
    pub histories: &'a [Past<'a>],
    pub watched: Watched<'a>,
    pub now: Timestamp,
    pub retention: SignedDuration,
    /// Whether the release is a Job or a CronJob, for which a Job's success is a run.
    pub for_job: bool,
}

/// An app's record in one environment.
pub(crate) struct Upstream {
    environment: String,
    /// The app whose histories were searched, unless a Bundle's record stands in for them.
    app: Option<String>,
    /// The latest run of each new image.
    runs: Vec<(String, Run)>,
    pub lack: Option<NoEvidence>,
    pub recent_successes: i64,
    pub recent_failures: i64,
    pub last_promoted: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Never,
    Failed(Timestamp),
    Unavailable,
    /// It ended longer ago than soak is kept.
    Expired,
    OnlyAsJob,
    /// Healthy for so many seconds, and not adding to them.
    Stopped(i64),
    /// Healthy for so many seconds, when the controller was last heard from.
    Unwatched(i64, Timestamp),
    /// Still healthy, for as long as it has been since this Unix time.
    Running(i64),
}

pub(crate) struct Soak {
    pub minutes: i64,
    pub next_change: Option<Timestamp>,
    /// Which image sets the figure, and why.
    pub note: Option<String>,
}

impl Evidence<'_> {
    /// An image may run in several of an app's workloads. Trouble in any counts, and else the latest.
    fn latest_run(&self, environment: &str, image: &str) -> Run {
        let runs = (self.histories.iter()).filter_map(|history| history.run_in(environment, image));
        let rank = |run: &ImageRun| {
            let is_down = run.result == RunResult::Unavailable && run.ended_at.is_none();
            let counts = run.result != RunResult::Succeeded || self.for_job;
            (is_down, counts, run.since, run.result == RunResult::Failed)
        };
        let proven = runs.filter(|run| run.result != RunResult::Unproven);
        let Some(run) = proven.max_by_key(rank) else {
            return Run::Never;
        };
        let has_expired = |ended| self.now.duration_since(ended) > self.retention;
        match run.result {
            RunResult::Failed => Run::Failed(run.since),
            RunResult::Unavailable => Run::Unavailable,
            RunResult::Succeeded if !self.for_job => Run::OnlyAsJob,
            _ if run.ended_at.is_some_and(has_expired) => Run::Expired,
            _ => self.clock(run.since, run.until, run.excluded_seconds.unwrap_or(0)),
        }
    }

    fn clock(&self, since: Timestamp, until: Option<Timestamp>, excluded: i64) -> Run {
        let watched = self.watched.seconds(since, until.unwrap_or(self.now));
        let seconds = watched.saturating_sub(excluded.max(0));
        match (until, self.watched.stopped_at) {
            (Some(_), _) => Run::Stopped(seconds),
            (None, Some(at)) => Run::Unwatched(seconds, at),
            (None, None) => Run::Running(self.now.as_second().saturating_sub(seconds)),
        }
    }
}

impl Upstream {
    pub(crate) fn new(
        environment: &str,
        app: &str,
        new_images: Vec<String>,
        evidence: &Evidence,
    ) -> Self {
        let with_run = |image: String| {
            let run = evidence.latest_run(environment, &image);
            (image, run)
        };
        let releases = evidence.histories.iter();
        let mut recent =
            Vec::from_iter(releases.flat_map(|history| history.releases_in(environment)));
        recent.sort_by_key(|past| std::cmp::Reverse(past.at));
        recent.truncate(RECENT);
        let successes = || recent.iter().filter_map(|past| past.succeeded_at);
        Self {
            environment: environment.to_owned(),
            app: Some(app.to_owned()),
            runs: new_images.into_iter().map(with_run).collect(),
            lack: None,
            recent_successes: successes().count() as i64,
            recent_failures: recent.iter().filter(|past| past.ever_failed).count() as i64,
            last_promoted: successes().max(),
        }
    }

    /// A Bundle's own record replaces the workloads' history, except that trouble which only the
    /// history saw still withdraws the soak. `siblings` are its Pipeline's Bundles, newest first.
    pub(crate) fn follow(
        &mut self,
        bundle: &Bundle,
        siblings: &[&Bundle],
        is_step: bool,
        evidence: &Evidence,
    ) {
        let ends =
            (siblings.iter().take(RECENT)).filter_map(|sibling| sibling.end(&self.environment));
        let verified = ends.clone().filter_map(End::verified_at);
        self.recent_successes = verified.clone().count() as i64;
        self.recent_failures = ends.count() as i64 - self.recent_successes;
        self.last_promoted = verified.max();

        let end = bundle.end(&self.environment);
        // A deploy with no new image needs no soak, but a Bundle without images does.
        if self.runs.is_empty() && is_step || end.is_some() && !self.runs.is_empty() {
            let (since, run) = match end {
                None => (None, Run::Never),
                Some(End::Failed(at)) => (Some(at), Run::Failed(at)),
                Some(End::Verified(at)) => {
                    let replaced = self.replaced_at(bundle, at, siblings);
                    (Some(at), evidence.clock(at, replaced, 0))
                }
            };
            self.runs.retain(|(_, seen)| match seen {
                Run::Failed(at) => Some(*at) >= since,
                seen => *seen == Run::Unavailable,
            });
            self.runs.push((format!("Bundle {}", bundle.name), run));
            self.app = None;
        }
    }

    /// When another version of one of the Bundle's images was first verified after it.
    fn replaced_at(
        &self,
        bundle: &Bundle,
        since: Timestamp,
        siblings: &[&Bundle],
    ) -> Option<Timestamp> {
        let replaces = |theirs: &ImageRef| {
            bundle.spec.images.iter().any(|ours| {
                image::repository(&ours.repository) == image::repository(&theirs.repository)
                    && image::identity(&ours.reference()) != image::identity(&theirs.reference())
            })
        };
        let later = siblings.iter().filter_map(|sibling| {
            let at = sibling.end(&self.environment)?.verified_at()?;
            (at > since && sibling.spec.images.iter().any(replaces)).then_some(at)
        });
        later.min()
    }

    pub(crate) fn rests_on_bundle(&self) -> bool {
        self.app.is_none()
    }

    /// The least soak among the new images. Only that image can raise the
    /// figure, so only its next minute is a change.
    pub(crate) fn soak(&self, at: Timestamp, explained: bool) -> Soak {
        let soaks = self.runs.iter().map(|(image, run)| {
            let (seconds, growing) = match *run {
                Run::Stopped(seconds) | Run::Unwatched(seconds, _) => (seconds, false),
                Run::Running(since) => (at.as_second().saturating_sub(since), true),
                _ => (0, false),
            };
            (seconds, growing, image, *run)
        });
        let Some((seconds, growing, image, run)) = soaks.min_by_key(|soak| (soak.0, soak.1)) else {
            return Soak {
                minutes: UNLIMITED,
                next_change: None,
                note: None,
            };
        };
        let minutes = (seconds / MINUTE).clamp(0, UNLIMITED);
        let wait = ((minutes + 1) * MINUTE).saturating_sub(seconds);
        Soak {
            minutes,
            next_change: growing.then(|| clock::after(at, wait)),
            note: explained.then(|| self.note(image, run, minutes)),
        }
    }

    fn note(&self, image: &str, run: Run, minutes: i64) -> String {
        let environment = &self.environment;
        match run {
            Run::Never => {
                let under = self.app.as_ref().map(|app| format!(" under the app {app}"));
                let under = under.unwrap_or_default();
                format!("{image} has not run healthy in {environment}{under}")
            }
            Run::Failed(_) => format!("{image} failed in {environment}"),
            Run::Unavailable => {
                format!("{image} was last seen unavailable or failing in {environment}")
            }
            Run::Expired => {
                format!("{image} last ran in {environment} too long ago (--soak-retention)")
            }
            Run::OnlyAsJob => format!("{image} ran only as a Job in {environment}"),
            Run::Stopped(_) => {
                format!("{image} was healthy in {environment} for {minutes} min, and has stopped")
            }
            Run::Unwatched(_, since) => format!(
                "{image} was healthy in {environment} for {minutes} min, and no controller has watched it since {since:.0}"
            ),
            Run::Running(_) => {
                format!("{image} has been healthy in {environment} for {minutes} min")
            }
        }
    }
}
