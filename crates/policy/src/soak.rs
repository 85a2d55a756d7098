//! What an app's releases in another environment say about the images at hand.

use jiff::Timestamp;

use super::bundle::{Bundle, End};
use super::clock::{self, MINUTE};
use super::history::{History, Run, RunState};
use crate::release::WorkloadKind;

/// The soak of images that need none: about 4,000 years, so arithmetic on it is safe.
pub(crate) const UNLIMITED: i64 = i32::MAX as i64;

/// How many releases the `recent*` counts cover.
const RECENT: usize = 10;

/// An app's record in one environment. It does not depend on the time.
pub(crate) struct Upstream {
    pub environment: String,
    /// The app whose histories were searched, unless a Bundle's record stands in for them.
    app: Option<String>,
    /// The latest run of each new image.
    runs: Vec<(String, Option<Run>)>,
    for_job: bool,
    pub has_history: bool,
    pub recent_successes: i64,
    pub recent_failures: i64,
    pub last_promoted: Option<Timestamp>,
}

pub(crate) struct Soak {
    pub minutes: i64,
    pub next_change: Option<Timestamp>,
    /// Which image sets the figure, and why.
    pub note: Option<String>,
}

impl Upstream {
    /// `kind` is that of the workload whose `new_images` need a soak. A promotion step has none.
    pub(crate) fn new(
        environment: &str,
        app: &str,
        kind: Option<WorkloadKind>,
        new_images: Vec<String>,
        histories: &[&History],
    ) -> Self {
        let latest_run = |image: String| {
            let runs = histories
                .iter()
                .filter_map(|history| history.latest_run(&image));
            let latest = runs.max_by_key(|run| (run.at, run.state == RunState::Failed));
            (image, latest)
        };
        let mut recent: Vec<_> = histories
            .iter()
            .flat_map(|history| &history.releases)
            .collect();
        recent.sort_by_key(|past| std::cmp::Reverse(past.at));
        recent.truncate(RECENT);
        let successes = || {
            recent
                .iter()
                .filter(|past| !past.failed)
                .filter_map(|past| past.healthy_since)
        };
        Self {
            environment: environment.to_owned(),
            app: Some(app.to_owned()),
            runs: new_images.into_iter().map(latest_run).collect(),
            for_job: matches!(kind, Some(WorkloadKind::Job | WorkloadKind::CronJob)),
            has_history: !histories.is_empty(),
            recent_successes: successes().count() as i64,
            recent_failures: recent.iter().filter(|past| past.failed).count() as i64,
            last_promoted: successes().max(),
        }
    }

    /// A Bundle's own record replaces the workloads' history, except that a
    /// failure which only the history saw still withdraws the soak.
    pub(crate) fn follow(&mut self, bundle: &Bundle, siblings: &[&Bundle], is_step: bool) {
        let ends = siblings
            .iter()
            .take(RECENT)
            .filter_map(|sibling| sibling.end(&self.environment));
        let verified = ends.clone().filter_map(|end| match end {
            End::Verified(at) => Some(at),
            End::Failed(_) => None,
        });
        self.recent_successes = verified.clone().count() as i64;
        self.recent_failures = ends.count() as i64 - self.recent_successes;
        self.last_promoted = verified.max();

        let run = bundle.end(&self.environment).map(|end| match end {
            End::Verified(at) => Run {
                at,
                state: RunState::Running(at.as_second()),
            },
            End::Failed(at) => Run {
                at,
                state: RunState::Failed,
            },
        });
        // A deploy with no new image needs no soak, but a Bundle without images does.
        if self.runs.is_empty() && is_step || run.is_some() && !self.runs.is_empty() {
            let since = run.map(|run| run.at);
            self.runs.retain(|(_, seen)| {
                seen.is_some_and(|run| run.state == RunState::Failed && Some(run.at) >= since)
            });
            self.runs.push((format!("Bundle {}", bundle.name), run));
            self.app = None;
        }
    }

    /// The least soak among the new images. Only that image can raise the
    /// figure, so only its next minute is a change.
    pub(crate) fn soak(&self, at: Timestamp, explained: bool) -> Soak {
        let soaks = self.runs.iter().map(|(image, run)| {
            let (seconds, growing) = match run.map(|run| run.state) {
                None | Some(RunState::Failed) => (0, false),
                Some(RunState::Succeeded) if self.for_job => (UNLIMITED * MINUTE, false),
                Some(RunState::Succeeded) => (0, false),
                Some(RunState::Stopped(seconds)) => (seconds, false),
                Some(RunState::Running(since)) => (at.as_second().saturating_sub(since), true),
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
            note: (explained && minutes < UNLIMITED).then(|| self.note(image, run, minutes)),
        }
    }

    fn note(&self, image: &str, run: Option<Run>, minutes: i64) -> String {
        let environment = &self.environment;
        match run.map(|run| run.state) {
            None => {
                let under = self.app.as_ref().map(|app| format!(" under the app {app}"));
                let under = under.unwrap_or_default();
                format!("{image} has not run healthy in {environment}{under}")
            }
            Some(RunState::Failed) => format!("{image} failed in {environment}"),
            Some(RunState::Succeeded) => format!("{image} ran only as a Job in {environment}"),
            Some(RunState::Stopped(_)) => {
                format!("{image} was healthy in {environment} for {minutes} min, and has stopped")
            }
            Some(RunState::Running(_)) => {
                format!("{image} has been healthy in {environment} for {minutes} min")
            }
        }
    }
}
