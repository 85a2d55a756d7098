//! kindling's environments and runner pools, of `apps.example.com/v1alpha1`.

mod catalog;
mod container;
mod dependency;
mod environment;
mod ingress;
mod pool;
#[cfg(test)]
mod tests;

pub use catalog::*;
pub use container::*;
pub use dependency::*;
pub use environment::*;
pub use ingress::*;
pub use pool::*;

use crate::checker::{Checker, checker};

pub const MODULE: &str = "staging";
pub const GROUP: &str = "apps.example.com";

// The images of the containers that we add, unless the install names others.
pub const WAIT_IMAGE: &str = "busybox:1.36";
pub const BUILD_AGENT_IMAGE: &str = "alpine/k8s:1.34.1";
pub const KANIKO_IMAGE: &str = "gcr.io/kaniko-project/executor:v1.24.0";

/// The ClusterRole that a runner holds in its own namespace.
pub const RUNNER_ROLE: &str = "tidegate-staging-runner";

/// The label that holds a dependency's type.
pub const COMPONENT: &str = "app.kubernetes.io/component";
/// The label on every object of a shared instance.
pub const SHARED_KEY: &str = "kindling.dev/shared-key";
/// The label on a claim and on the Secret that opens it, which are never pruned.
pub const DATA_OF: &str = "tidegate.io/data-of";

pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<DevStagingEnvironment>(group, kind).or_else(|| checker::<CIRunnerPool>(group, kind))
}
