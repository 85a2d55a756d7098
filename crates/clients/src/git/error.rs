//! Why a git operation failed.

use crate::outbound::UrlError;
use crate::program;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the git URL is refused: {0}")]
    Refused(#[from] UrlError),
    #[error("the git host refused the credentials, or wants some and no Secret is named")]
    Denied,
    #[error("the git host has no such repository, or hides it from these credentials")]
    NoRepository,
    #[error("the repository has no {0}")]
    Missing(String),
    #[error("the git URL must not hold a password")]
    PasswordInUrl,
    #[error("the git host redirects; use the repository's own URL, often ending in .git")]
    Redirect,
    #[error("{0:?} cannot name a branch")]
    BadBranch(String),
    #[error("{0:?} is not a commit's hash")]
    BadHash(String),
    #[error("the folder holds more than {0} files or 16 MiB")]
    FolderTooLarge(usize),
    #[error("the repository's files are larger than 1 GiB")]
    CheckoutTooLarge,
    #[error("{0:?} is larger than 16 MiB")]
    FileTooLarge(String),
    #[error("{0:?} is a symbolic link")]
    Symlink(String),
    #[error("{0:?} is not a file")]
    NotAFile(String),
    #[error("the git host rejected the push: {0}")]
    Rejected(String),
    /// Someone else pushed first.
    #[error("the branch has moved")]
    Moved,
    #[error("cannot reach the git host: {0}")]
    Unreachable(String),
    #[error(transparent)]
    Program(#[from] program::Error),
    #[error("cannot use the git cache: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Moved
                | Self::Unreachable(_)
                | Self::Io(_)
                | Self::Program(program::Error::Timeout(_))
        )
    }
}
