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
/// That role's rules: an API group, its resources, and the verbs on them. They are enough to build
/// in a pod, deploy an environment and see how it does. `edit` has them all.
pub const RUNNER_RULES: &[(&str, &[&str], &[&str])] = &[
    (
        GROUP,
        &["devstagingenvironments"],
        &[
            "get", "list", "watch", "create", "update", "patch", "delete",
        ],
    ),
    ("", &["pods"], &["get", "list", "watch", "create", "delete"]),
    ("", &["pods/attach"], &["get", "create"]),
    ("", &["configmaps", "events", "pods/log", "services"], READ),
    ("apps", &["deployments", "replicasets"], READ),
    (
        "networking.k8s.io",
        &["ingresses"],
        &["get", "list", "watch", "create"],
    ),
];
const READ: &[&str] = &["get", "list", "watch"];

/// The label that holds a dependency's type.
pub const COMPONENT: &str = "app.kubernetes.io/component";
/// The label on every object of a shared instance.
pub const SHARED_KEY: &str = "kindling.dev/shared-key";
/// The label on a claim and on the Secret that opens it, which are never pruned.
pub const DATA_OF: &str = "tidegate.io/data-of";

pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<DevStagingEnvironment>(group, kind).or_else(|| checker::<CIRunnerPool>(group, kind))
}
