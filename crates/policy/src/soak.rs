//! What an app's releases in another environment say about the images at hand.

use jiff::Timestamp;

use super::Gate;
use super::bundle::{Bundle, End};
use super::clock::{self, MINUTE};
use super::history::{History, Run, RunState};
use super::input::Input;
use crate::release::WorkloadKind;
use tidegate_api::keys;
use tidegate_cel::EvalError;

/// The soak of images that need none: about 4,000 years, so arithmetic on it is safe.
pub const UNLIMITED: i64 = i32::MAX as i64;

/// How many releases the `recent*` counts cover.
const RECENT: usize = 10;

const MAX_HINTS: usize = 3;

/// An app's record in one environment. It does not depend on the time.
pub struct Upstream {
    environment: String,
    /// The app whose histories were searched, unless a Bundle's record stands in for them.
    app: Option<String>,
    /// The latest run of each new image.
    runs: Vec<(String, Option<Run>)>,
    for_job: bool,
    has_history: bool,
    pub recent_successes: i64,
    pub recent_failures: i64,
    pub last_promoted: Option<Timestamp>,
}

pub struct Soak {
    pub minutes: i64,
    pub next_change: Option<Timestamp>,
    /// Which image sets the figure, and why.
    pub note: Option<String>,
}

/// Names the environments that `gate` read as empty because there is no sign of them.
pub fn unknown_environments(input: &Input, gate: &Gate) -> Vec<String> {
    let direct = input.upstream_environments();
    let was_read = |name: &str| {
        gate.reads(|root, field| match root {
            "upstream" => field == name || field.is_empty(),
            "bundle" => field == "upstreamSoakMinutes" && direct.contains(&name),
            _ => false,
        })
    };
    let upstreams = input.upstreams_read();
    let empty = upstreams.iter().filter(|it| !it.has_history);
    let mut names: Vec<_> = empty.map(|it| it.environment.as_str()).collect();
    names.retain(|name| was_read(name) && !input.knows_environment(name));
    names.sort_unstable();
    let hint = |name| format!("no environment {name:?} is known: no Namespace is in it");
    names.into_iter().take(MAX_HINTS).map(hint).collect()
}

impl Upstream {
    pub fn read(input: &Input, environment: &str) -> Result<Self, EvalError> {
        let narrowed = input.namespace_list(keys::UPSTREAM_NAMESPACES);
        let histories: Vec<&History> = input
            .snapshot
            .app_histories(environment, input.app(), input.now)
            .map_err(EvalError::new)?
            .filter(|(namespace, _)| narrowed.is_empty() || narrowed.contains(namespace))
            .map(|(_, history)| history)
            .collect();
        let latest_run = |image: String| {
            let runs = histories.iter().filter_map(|it| it.latest_run(&image));
            let latest = runs.max_by_key(|run| (run.at, run.state == RunState::Failed));
            (image, latest)
        };
        let mut recent: Vec<_> = histories.iter().flat_map(|it| &it.releases).collect();
        recent.sort_by_key(|past| std::cmp::Reverse(past.at));
        recent.truncate(RECENT);
        let successes = || {
            recent
                .iter()
                .filter(|it| !it.failed)
                .filter_map(|it| it.healthy_since)
        };
        let kind = input.release.workload.map(|workload| workload.kind);
        let mut upstream = Self {
            environment: environment.to_owned(),
            app: Some(input.app().to_owned()),
            runs: input.new_images().into_iter().map(latest_run).collect(),
            for_job: matches!(kind, Some(WorkloadKind::Job | WorkloadKind::CronJob)),
            has_history: !histories.is_empty(),
            recent_successes: successes().count() as i64,
            recent_failures: recent.iter().filter(|past| past.failed).count() as i64,
            last_promoted: successes().max(),
        };
        if let Some(bundle) = input.bundle() {
            upstream.follow(bundle, input);
        }
        Ok(upstream)
    }

    /// A Bundle's own record replaces the workloads' history, except that a
    /// failure which only the history saw still withdraws the soak.
    fn follow(&mut self, bundle: &Bundle, input: &Input) {
        let siblings = bundle.siblings(input.snapshot);
        let ends = siblings
            .iter()
            .take(RECENT)
            .filter_map(|it| it.end(&self.environment));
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
        let is_step = input.release.workload.is_none();
        // A deploy with no new image needs no soak, but a Bundle without images does.
        if self.runs.is_empty() && is_step || run.is_some() && !self.runs.is_empty() {
            let since = run.map(|run| run.at);
            self.runs.retain(|(_, seen)| {
                seen.is_some_and(|it| it.state == RunState::Failed && Some(it.at) >= since)
            });
            self.runs.push((format!("Bundle {}", bundle.name), run));
            self.app = None;
        }
    }

    /// The least soak among the new images. Only that image can raise the
    /// figure, so only its next minute is a change.
    pub fn soak(&self, at: Timestamp, explained: bool) -> Soak {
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
        let Some((seconds, growing, image, run)) = soaks.min_by_key(|it| (it.0, it.1)) else {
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
