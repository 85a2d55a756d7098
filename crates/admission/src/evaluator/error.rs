//! Why a review got no verdict.

use serde::{Deserialize, Serialize};

use super::fair_pool::PoolError;

/// A cause that code can act on, and a message for the user. It crosses the sidecar's socket.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub cause: Cause,
    pub detail: String,
}

impl Error {
    pub fn new(cause: Cause, detail: impl std::fmt::Display) -> Self {
        Self {
            cause,
            detail: detail.to_string(),
        }
    }
}

/// The names in snake case are the values of the `cause` metric label.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    NotReady,
    Stale,
    Unreachable,
    Timeout,
    Overloaded,
    /// A request of ours to the API server failed.
    Lookup,
    Malformed,
    Crashed,
}

impl Cause {
    /// Whether another replica may be able to answer at once.
    pub fn is_of_this_replica(self) -> bool {
        matches!(self, Self::NotReady | Self::Stale | Self::Unreachable)
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        !matches!(self, Self::Malformed | Self::Crashed)
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Crashed => Self::new(Cause::Crashed, error),
            _ => Self::new(Cause::Overloaded, error),
        }
    }
}
