//! The settings that every plan reads.

use tidegate_clients::outbound::Outbound;

/// The install's choices that bear on a plan.
#[derive(Default)]
pub(crate) struct Settings {
    pub shared_namespace: String,
    /// Where a KeptnConfig counts.
    pub config_namespaces: Vec<String>,
    pub deno_image: String,
    pub python_image: String,
    pub promotion_tasks: bool,
    pub outbound: Outbound,
}
