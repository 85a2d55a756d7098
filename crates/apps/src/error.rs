//! Why a pass stopped, as the App's status will say it.

use std::fmt::Display;

use tidegate_clients::program::one_line;
use tidegate_clients::{git, login, registry};
use tidegate_delivery::{chart, engine, render};

pub const SYNC_FAILED: &str = "SyncFailed";
const FETCH_FAILED: &str = "FetchFailed";
const RENDER_FAILED: &str = "RenderFailed";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
    /// Whether the same pass may succeed later with nothing changed.
    pub is_transient: bool,
}

impl Fault {
    pub fn new(reason: &'static str, cause: impl Display, is_transient: bool) -> Self {
        Self {
            reason,
            message: one_line(&cause.to_string()),
            is_transient,
        }
    }

    /// The source's files are at fault.
    pub fn render(cause: impl Display) -> Self {
        Self::new(RENDER_FAILED, cause, false)
    }

    /// Whether the same revision and spec would fail to render again.
    pub fn is_in_source(&self) -> bool {
        self.reason == RENDER_FAILED && !self.is_transient
    }
}

impl From<login::Error> for Fault {
    fn from(error: login::Error) -> Self {
        let is_transient = matches!(error, login::Error::Unreadable(..));
        Self::new(FETCH_FAILED, error, is_transient)
    }
}

impl From<git::Error> for Fault {
    fn from(error: git::Error) -> Self {
        Self::new(FETCH_FAILED, &error, error.is_transient())
    }
}

impl From<registry::Error> for Fault {
    fn from(error: registry::Error) -> Self {
        Self::new(FETCH_FAILED, &error, error.is_transient())
    }
}

impl From<chart::Error> for Fault {
    fn from(error: chart::Error) -> Self {
        Self::new(RENDER_FAILED, &error, error.is_transient())
    }
}

impl From<render::Error> for Fault {
    fn from(error: render::Error) -> Self {
        Self::new(RENDER_FAILED, &error, error.is_transient())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        render::Error::from(error).into()
    }
}

impl From<engine::Error> for Fault {
    fn from(error: engine::Error) -> Self {
        if let engine::Error::Refused { refusal, .. } = &error
            && *refusal == engine::Refusal::ServiceAccountForbidden
        {
            let advice = "the App writes as that ServiceAccount, so bind a role to it";
            return Self::new(SYNC_FAILED, format_args!("{error}; {advice}"), false);
        }
        Self::new(SYNC_FAILED, &error, error.is_transient())
    }
}
