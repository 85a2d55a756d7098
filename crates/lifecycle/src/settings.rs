//! The settings that every plan reads.

use std::sync::Arc;

use tidegate_clients::outbound::Outbound;

/// The install's choices that bear on a plan.
#[derive(Default)]
pub(crate) struct Settings {
    /// What admission has too.
    pub install: Arc<tidegate_policy::Settings>,
    pub shared_namespace: String,
    /// Where a KeptnConfig counts.
    pub config_namespaces: Vec<String>,
    pub deno_image: String,
    pub python_image: String,
    pub promotion_tasks: bool,
    pub outbound: Outbound,
}
