//! A history as it is published downstream, and what gates read of either form.

use tidegate_api::tidegate::published::{UpstreamRelease, UpstreamWorkload};
use tidegate_api::tidegate::{ImageRun, RunResult};

use super::History;
use super::packed::ImageId;

/// How many releases the `recent*` counts cover.
pub(crate) const RECENT: usize = 10;

/// One workload's past in an upstream environment.
#[derive(Clone, Copy)]
pub(crate) enum Past<'a> {
    Stored(&'a History),
    Published(&'a UpstreamWorkload),
}

impl Past<'_> {
    pub(crate) fn run_in(self, environment: &str, reference: &str) -> Option<ImageRun> {
        match self {
            Self::Stored(history) => history.run_in(environment, reference),
            Self::Published(copy) => {
                let wanted = ImageId::of(reference).published();
                copy.runs.iter().find(|run| run.image == wanted).cloned()
            }
        }
    }

    pub(crate) fn releases_in(self, environment: &str) -> Vec<UpstreamRelease> {
        match self {
            Self::Stored(history) => {
                Vec::from_iter(
                    history
                        .releases_in(environment)
                        .map(|past| UpstreamRelease {
                            at: past.at(),
                            succeeded_at: past.healthy_since().filter(|_| !past.failed),
                            ever_failed: past.ever_failed,
                        }),
                )
            }
            Self::Published(copy) => copy.releases.clone(),
        }
    }
}

impl History {
    /// What gates read of it as an upstream. Only a team's own copy names the images that run.
    pub(crate) fn published(&self, environment: &str, is_own: bool) -> UpstreamWorkload {
        let runs = (self.runs.iter()).filter(|run| self.names(run.environment, environment));
        let runs = runs.map(|run| ImageRun {
            image: run.image.published(),
            healthy_at: None,
            rolled_back_at: run.unpack().rolled_back_at.filter(|_| is_own),
            ..run.unpack()
        });
        let mut releases = Past::Stored(self).releases_in(environment);
        releases.sort_by_key(|release| std::cmp::Reverse(release.at));
        releases.truncate(RECENT);
        let is_shown = is_own && self.deleted_at.is_none() && self.is_now_in(environment);
        UpstreamWorkload {
            images: if is_shown {
                self.images.to_vec()
            } else {
                Vec::new()
            },
            runs: (runs.filter(|run| run.result != RunResult::Unproven)).collect(),
            releases,
        }
    }
}
