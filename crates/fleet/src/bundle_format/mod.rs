//! Fleet's Bundles, from a folder to the objects that one cluster gets.
//!
//! [`read`] makes Bundles of a folder and [`store`] writes them. The manager's [`Preprocessor`]
//! fills in one cluster's values, and that cluster's agent calls [`render`].

mod charts;
mod discover;
mod files;
mod fleet_yaml;
mod layout;
mod patch;
mod read;
mod render;
mod render_offline;
mod sprig;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod values;

use std::fmt::Display;

pub use charts::chart_resources;
pub use read::{Found, Origin, read};
pub use render::{Input, mask_secrets, namespace, render, value_sources};
pub use render_offline::{render_offline, set_namespaces};
pub use store::{Change, store};
pub use values::Preprocessor;

use tidegate_clients::program::one_line;

/// An annotation on a Bundle: the fleet.yaml, or else the folder, that it was made from.
pub const SOURCE: &str = "tidegate.io/source";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The files or the options are at fault. The text starts with the file or field.
    #[error("{0}")]
    Invalid(String),
    /// A server, a program or the disk is.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    fn at(place: impl Display, problem: impl Display) -> Self {
        Self::Invalid(one_line(&format!("{place}: {problem}")))
    }

    fn failed(place: impl Display, problem: impl Display) -> Self {
        Self::Failed(one_line(&format!("{place}: {problem}")))
    }

    fn under(self, place: &str) -> Self {
        match self {
            Self::Invalid(problem) => Self::at(place, problem),
            Self::Failed(problem) => Self::failed(place, problem),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed("cannot use a temporary folder", error)
    }
}

impl From<tidegate_delivery::render::Error> for Error {
    fn from(error: tidegate_delivery::render::Error) -> Self {
        match error.is_transient() {
            true => Self::Failed(error.to_string()),
            false => Self::Invalid(error.to_string()),
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(std::io::Error::other)?
}

/// Joins paths of which either may be empty.
fn join(folder: &str, name: &str) -> String {
    match (folder, name) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{folder}/{name}"),
    }
}

/// A folder as messages name it.
fn shown(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}
