//! wardn's App, of `cd.wardn.space/v1alpha1`.

mod app;
mod git;
mod image;
mod status;

pub use app::*;
pub use git::*;
pub use image::*;
pub use status::*;

use super::{Checker, Invalid, checker, names, require};

pub const MODULE: &str = "apps";
pub const GROUP: &str = "cd.wardn.space";

/// Changing this annotation of an App makes it look at its source at once.
pub const REFRESH: &str = "tidegate.io/refreshed-at";

pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<App>(group, kind)
}

/// A reference is a bare name, so it cannot lead to another namespace.
fn secret_name(name: &str, field: &str) -> Result<(), Invalid> {
    require(
        name.is_empty() || names::is_dns_subdomain(name),
        field,
        "must be the name of a Secret, without a namespace",
    )
}

#[cfg(test)]
mod tests;
