//! Types and checks that several parts of an App share.

use serde::{Deserialize, Serialize};

use crate::names;
use crate::shape::{Invalid, require};

/// Checks that a reference to a Secret is a bare name, so that it cannot lead to another namespace.
pub(super) fn secret_name(name: &str, field: &str) -> Result<(), Invalid> {
    require(
        name.is_empty() || names::is_dns_subdomain(name),
        field,
        "must be the name of a Secret, without a namespace",
    )
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum OperationKind {
    #[default]
    Sync,
    Deploy,
    Rollback,
    Restart,
    Approve,
    Delete,
}
