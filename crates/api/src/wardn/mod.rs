//! wardn's App, of `cd.wardn.space/v1alpha1`.

mod app;
mod fields;
mod git;
mod image;
mod status;

pub use app::*;
pub use fields::OperationKind;
pub use git::*;
pub use image::*;
pub use status::*;

use crate::checker::{Checker, checker};

pub const MODULE: &str = "apps";
pub const GROUP: &str = "cd.wardn.space";

/// Changing this annotation of an App makes it look at its source at once.
pub const REFRESH: &str = "tidegate.io/refreshed-at";

/// With this annotation `true`, an App takes over objects that exist already and that no tool claims.
pub const ADOPT: &str = "tidegate.io/adopt";

pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<App>(group, kind)
}

#[cfg(test)]
mod tests;
