//! The kinds of `fleet.cattle.io/v1alpha1`.

mod bundle;
mod cluster;
mod content;
mod deployment;
mod fields;
mod git_repo;
mod helm_op;
mod image_scan;
pub mod labels;
mod options;
mod preview;
mod registration;
mod restriction;
mod source;
mod summary;
mod target;

pub use bundle::*;
pub use cluster::*;
pub use content::*;
pub use deployment::*;
pub use fields::selects;
pub use git_repo::*;
pub use helm_op::*;
pub use image_scan::*;
pub use options::*;
pub use preview::*;
pub use registration::*;
pub use restriction::*;
pub use source::*;
pub use summary::*;
pub use target::*;

use crate::checker::{Checker, checker};

pub const MODULE: &str = "fleet";
/// The name of an agent's Deployment and ServiceAccount.
pub const AGENT_NAME: &str = "tidegate-agent";
pub const GROUP: &str = "fleet.cattle.io";
pub const API_VERSION: &str = "fleet.cattle.io/v1alpha1";

pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<Bundle>(group, kind)
        .or_else(|| checker::<GitRepo>(group, kind))
        .or_else(|| checker::<GitRepoRestriction>(group, kind))
        .or_else(|| checker::<Cluster>(group, kind))
        .or_else(|| checker::<HelmApp>(group, kind))
        .or_else(|| checker::<HelmOp>(group, kind))
        .or_else(|| checker::<ImageScan>(group, kind))
        .or_else(|| checker::<ClusterGroup>(group, kind))
        .or_else(|| checker::<ClusterRegistration>(group, kind))
        .or_else(|| checker::<ClusterRegistrationToken>(group, kind))
        .or_else(|| checker::<BundleNamespaceMapping>(group, kind))
}
