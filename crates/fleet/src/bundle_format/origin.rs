//! Where a folder came from.

use tidegate_api::fleet::GitRepoSpec;
use tidegate_clients::outbound::Outbound;
use tidegate_delivery::chart::Access;

/// Where a folder came from, and what overrides its files.
pub(crate) struct Origin<'a> {
    /// The GitRepo's name, with which the Bundles' names start.
    pub name: &'a str,
    /// Without targets, each Bundle's own select its clusters.
    pub spec: &'a GitRepoSpec,
    pub commit: Option<&'a str>,
    pub outbound: &'a Outbound,
    /// The login for charts.
    pub access: &'a Access,
}
