//! Whose KeptnMetrics an objective may read. Its result shows the metric's value.

use crate::settings::Settings;

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is out of reach: an objective reads KeptnMetrics only in its own namespace, \
     a policy namespace or the shared one"
)]
pub struct ForeignMetric(String);

/// Checks that an objective which is evaluated for `home` may read a metric in `namespace`.
pub fn check_metric_namespace(
    settings: &Settings,
    home: &str,
    namespace: &str,
) -> Result<(), ForeignMetric> {
    let is_open = namespace == home
        || settings.is_policy_namespace(namespace)
        || namespace == shared_namespace(settings);
    is_open
        .then_some(())
        .ok_or_else(|| ForeignMetric(namespace.to_owned()))
}

/// The one that the install names, or else that of the controller's ServiceAccount.
pub(crate) fn shared_namespace(settings: &Settings) -> &str {
    (settings.shared_namespace.as_deref()).unwrap_or_else(|| settings.install_namespace())
}
