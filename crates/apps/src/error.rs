//! Why a reconcile stopped, as the App's status will say it.

use std::fmt::Display;

use tidegate_clients::program::one_line;
use tidegate_clients::{git, login, registry};
use tidegate_delivery::{chart, engine, render};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// This goes into the status.
    #[error(transparent)]
    Sync(#[from] SyncError),
    /// The status could not be stored, so the reconcile has to be tried again.
    #[error(transparent)]
    Store(#[from] anyhow::Error),
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        Self::Sync(error.into())
    }
}

/// The reasons of the condition SyncError, and of a failed operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Invalid,
    Outdated,
    DestinationFailed,
    FetchFailed,
    RenderFailed,
    SyncFailed,
    HookFailed,
}

impl Reason {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "Invalid",
            Self::Outdated => "Outdated",
            Self::DestinationFailed => "DestinationFailed",
            Self::FetchFailed => "FetchFailed",
            Self::RenderFailed => "RenderFailed",
            Self::SyncFailed => "SyncFailed",
            Self::HookFailed => "HookFailed",
        }
    }
}

/// What the condition SyncError reports. It can be cloned, so that a failure can be cached.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SyncError {
    pub reason: Reason,
    pub message: String,
    /// Whether the same reconcile may succeed later with nothing changed.
    pub is_transient: bool,
}

impl SyncError {
    pub(crate) fn new(reason: Reason, cause: impl Display, is_transient: bool) -> Self {
        Self {
            reason,
            message: one_line(&cause.to_string()),
            is_transient,
        }
    }

    /// A mistake in the source's files.
    pub(crate) fn render(cause: impl Display) -> Self {
        Self::new(Reason::RenderFailed, cause, false)
    }

    /// Whether the same revision and spec would fail to render again.
    pub(crate) fn is_in_source(&self) -> bool {
        self.reason == Reason::RenderFailed && !self.is_transient
    }
}

impl From<login::Error> for SyncError {
    fn from(error: login::Error) -> Self {
        let is_transient = matches!(error, login::Error::Unreadable(..));
        Self::new(Reason::FetchFailed, error, is_transient)
    }
}

impl From<git::Error> for SyncError {
    fn from(error: git::Error) -> Self {
        Self::new(Reason::FetchFailed, &error, error.is_transient())
    }
}

impl From<registry::Error> for SyncError {
    fn from(error: registry::Error) -> Self {
        Self::new(Reason::FetchFailed, &error, error.is_transient())
    }
}

impl From<chart::Error> for SyncError {
    fn from(error: chart::Error) -> Self {
        Self::new(Reason::RenderFailed, &error, error.is_transient())
    }
}

impl From<render::Error> for SyncError {
    fn from(error: render::Error) -> Self {
        Self::new(Reason::RenderFailed, &error, error.is_transient())
    }
}

impl From<std::io::Error> for SyncError {
    fn from(error: std::io::Error) -> Self {
        render::Error::from(error).into()
    }
}

impl From<engine::Error> for SyncError {
    fn from(error: engine::Error) -> Self {
        if let engine::Error::Refused { refusal, .. } = &error
            && *refusal == engine::Refusal::ServiceAccountForbidden
        {
            let advice = "the App writes as that ServiceAccount, so bind a role to it";
            return Self::new(Reason::SyncFailed, format_args!("{error}; {advice}"), false);
        }
        let reason = match error {
            engine::Error::Hook { .. } => Reason::HookFailed,
            _ => Reason::SyncFailed,
        };
        Self::new(reason, &error, error.is_transient())
    }
}
