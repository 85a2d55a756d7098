//! The names of what an install creates.

pub use tidegate_module::install::NAME;
pub(crate) use tidegate_module::install::NAME_LABEL;

/// The name of the webhook's Deployment, Service and ServiceAccount.
pub const WEBHOOK: &str = "tidegate-webhook";
/// The name of the controller's Deployment, ServiceAccount and Lease.
pub const CONTROLLER: &str = "tidegate-controller";
