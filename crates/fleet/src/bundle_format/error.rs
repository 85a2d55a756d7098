//! Why a Bundle cannot be read, stored or rendered.

use std::fmt::Display;

use tidegate_clients::program::one_line;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The files or the options are at fault. The text starts with the file or field.
    #[error("{0}")]
    Invalid(String),
    /// A server, a program or the disk is.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    pub(crate) fn at(place: impl Display, problem: impl Display) -> Self {
        Self::Invalid(one_line(&format!("{place}: {problem}")))
    }

    pub(crate) fn failed(place: impl Display, problem: impl Display) -> Self {
        Self::Failed(one_line(&format!("{place}: {problem}")))
    }

    pub(crate) fn under(self, place: &str) -> Self {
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

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(std::io::Error::other)?
}
