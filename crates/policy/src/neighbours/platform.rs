//! The Namespaces whose names Tidegate trusts, and which a tenant must therefore not create.

use crate::release::{Request, annotation};
use crate::settings::Settings;

/// Starts the name of each of OpenShift's own accounts. Its operators create their namespaces.
pub const OPENSHIFT_ACCOUNTS: &str = "system:serviceaccount:openshift-";
/// Names whoever asked OpenShift for a project. It creates the Namespace under its own account.
pub const OPENSHIFT_REQUESTER: &str = "openshift.io/requester";

/// The creation of a Namespace with a reserved name.
#[derive(Debug, PartialEq)]
pub(crate) enum ReservedName {
    /// It stands if the sender may `assign` the Namespace.
    Sent,
    /// It is sent for someone else, whose rights cannot be checked.
    Requested,
}

/// `request` must be the write of a Namespace.
pub(crate) fn reserved_name(request: &Request, settings: &Settings) -> Option<ReservedName> {
    if !request.old.is_null() || !settings.is_reserved_namespace(request.name) {
        None
    } else if annotation(request.object, OPENSHIFT_REQUESTER).is_some() {
        Some(ReservedName::Requested)
    } else {
        (!request.user.starts_with(OPENSHIFT_ACCOUNTS)).then_some(ReservedName::Sent)
    }
}
