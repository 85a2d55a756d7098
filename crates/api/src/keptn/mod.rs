//! Keptn's kinds, as the `lifecycle` module serves them.
//!
//! One schema serves both `v1beta1` and `v1`, so it also has the fields that only early
//! `v1beta1` had.

mod app;
mod config;
mod evaluation;
mod fields;
mod metric;
pub mod names;
pub mod pod;
mod progress;
mod task;
mod workload;

pub use app::*;
pub use config::*;
pub use evaluation::*;
pub use fields::{Strings, WorkloadRef};
pub use metric::*;
pub use progress::*;
pub use task::*;
pub use workload::*;

use crate::checker::{Checker, checker};

/// The module's name in `--enable`.
pub const MODULE: &str = "lifecycle";

pub const GROUP: &str = "lifecycle.keptn.sh";
pub const METRICS_GROUP: &str = "metrics.keptn.sh";
pub const OPTIONS_GROUP: &str = "options.keptn.sh";

/// On the Job of a KeptnTask, and on its pods. The value stands for the task's name.
pub const TASK_LABEL: &str = "tidegate.io/task";

/// On the Job of a KeptnTask that a version runs: [`OF_RELEASE`] or [`AFTER_RELEASE`]. It counts
/// only when the controller sends the Job.
pub const TASK_ORIGIN: &str = "tidegate.io/task-origin";
/// The task is as it was when its release was admitted.
pub const OF_RELEASE: &str = "release";
/// The task has been changed or added since then.
pub const AFTER_RELEASE: &str = "after-release";

pub const DENO_IMAGE: &str = "ghcr.io/keptn/deno-runtime:v3.0.1";
pub const PYTHON_IMAGE: &str = "ghcr.io/keptn/python-runtime:v1.0.8";

/// The shape check of each kind that people write.
pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<KeptnApp>(group, kind)
        .or_else(|| checker::<KeptnAppContext>(group, kind))
        .or_else(|| checker::<KeptnTask>(group, kind))
        .or_else(|| checker::<KeptnTaskDefinition>(group, kind))
        .or_else(|| checker::<KeptnEvaluation>(group, kind))
        .or_else(|| checker::<KeptnEvaluationDefinition>(group, kind))
        .or_else(|| checker::<KeptnMetric>(group, kind))
        .or_else(|| checker::<KeptnMetricsProvider>(group, kind))
        .or_else(|| checker::<KeptnConfig>(group, kind))
}

#[cfg(test)]
mod tests;
