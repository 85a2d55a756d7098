//! The states of a deployment, and their sums.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::defaults::is_default;

/// The most entries that a status lists of anything that grows with the fleet.
pub const MAX_LISTED: usize = 10;

// In rising order of rank: the last is the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum State {
    #[default]
    Ready,
    NotReady,
    Pending,
    OutOfSync,
    Modified,
    WaitApplied,
    ErrApplied,
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// How many deployments there should be.
    #[serde(default)]
    pub desired_ready: i64,
    /// Applied, healthy and unchanged.
    #[serde(default)]
    pub ready: i64,
    /// Applied, with objects that are not healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_ready: i64,
    /// Not yet handed to the agent for the first time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: i64,
    /// Healthy, with an update staged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_sync: i64,
    /// Healthy, with objects that were changed on the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub modified: i64,
    /// Not yet applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait_applied: i64,
    /// Failed to apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub err_applied: i64,
    /// Up to ten that are not ready, the worst first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub non_ready_resources: Vec<NonReady>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NonReady {
    /// The cluster or the Bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundle_state: State,
    /// The cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

impl Summary {
    /// Counts one deployment. `describe` gives its name and message, if it is one of those listed.
    pub fn add(&mut self, state: State, describe: impl FnOnce() -> (String, String)) {
        self.desired_ready += 1;
        *match state {
            State::Ready => &mut self.ready,
            State::NotReady => &mut self.not_ready,
            State::Pending => &mut self.pending,
            State::OutOfSync => &mut self.out_of_sync,
            State::Modified => &mut self.modified,
            State::WaitApplied => &mut self.wait_applied,
            State::ErrApplied => &mut self.err_applied,
        } += 1;
        let list = &mut self.non_ready_resources;
        let place = list.partition_point(|resource| resource.bundle_state >= state);
        if state != State::Ready && place < MAX_LISTED {
            let (name, message) = describe();
            let entry = NonReady {
                name,
                bundle_state: state,
                message,
            };
            list.insert(place, entry);
            list.truncate(MAX_LISTED);
        }
    }

    pub fn is_ready(&self) -> bool {
        self.ready == self.desired_ready
    }

    /// Ready out of desired, such as `2/3`.
    pub fn ratio(&self) -> String {
        format!("{}/{}", self.ready, self.desired_ready)
    }

    /// The worst state, as `display.state` has it: empty when all are ready.
    pub fn state(&self) -> String {
        let worst = self.non_ready_counts().map(|(state, _)| state).max();
        worst.map(|state| state.to_string()).unwrap_or_default()
    }

    /// The message of a Ready condition. `kind` is what the listed names are names of.
    pub fn message(&self, kind: &str) -> String {
        let parts = self.non_ready_counts().map(|(state, count)| {
            let mut listed = self.non_ready_resources.iter();
            match listed.find(|resource| resource.bundle_state == state) {
                None => format!("{state}({count})"),
                Some(first) if first.message.is_empty() => {
                    format!("{state}({count}) [{kind} {}]", first.name)
                }
                Some(first) => format!(
                    "{state}({count}) [{kind} {}: {}]",
                    first.name, first.message
                ),
            }
        });
        parts.collect::<Vec<_>>().join("; ")
    }

    /// Each state other than Ready that has deployments, with its count, in alphabetical order.
    fn non_ready_counts(&self) -> impl Iterator<Item = (State, i64)> {
        let counts = [
            (State::ErrApplied, self.err_applied),
            (State::Modified, self.modified),
            (State::NotReady, self.not_ready),
            (State::OutOfSync, self.out_of_sync),
            (State::Pending, self.pending),
            (State::WaitApplied, self.wait_applied),
        ];
        counts.into_iter().filter(|(_, count)| *count > 0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ResourceCounts {
    /// How many objects there should be.
    #[serde(default)]
    pub desired_ready: i64,
    /// Healthy and unchanged.
    #[serde(default)]
    pub ready: i64,
    /// Part of a deployment that is not yet applied.
    #[serde(default)]
    pub wait_applied: i64,
    /// Changed on the cluster.
    #[serde(default)]
    pub modified: i64,
    /// On the cluster, though no longer in the Bundle.
    #[serde(default)]
    pub orphaned: i64,
    /// Gone from the cluster.
    #[serde(default)]
    pub missing: i64,
    /// Left out of a report that was cut short.
    #[serde(default)]
    pub unknown: i64,
    /// Not healthy.
    #[serde(default)]
    pub not_ready: i64,
}

impl ResourceCounts {
    /// Adds without overflowing, since agents supply the numbers.
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.desired_ready, other.desired_ready),
            (&mut self.ready, other.ready),
            (&mut self.wait_applied, other.wait_applied),
            (&mut self.modified, other.modified),
            (&mut self.orphaned, other.orphaned),
            (&mut self.missing, other.missing),
            (&mut self.unknown, other.unknown),
            (&mut self.not_ready, other.not_ready),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}
