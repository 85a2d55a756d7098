//! Why a source could not be rendered.

use std::fmt::Display;

use tidegate_clients::program::{self, one_line};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source is at fault. The text starts with the file, where there is one.
    #[error("{0}")]
    Invalid(String),
    /// A chart that reads the cluster has failed, and the cause may be there.
    #[error("{0}")]
    Lookup(String),
    #[error(transparent)]
    Program(#[from] program::Error),
    #[error("cannot render: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Io(_)
                | Self::Lookup(_)
                | Self::Program(program::Error::Io(..) | program::Error::Timeout(_))
        )
    }

    pub(super) fn at(file: impl Display, problem: impl Display) -> Self {
        Self::Invalid(one_line(&format!("{file}: {problem}")))
    }
}
