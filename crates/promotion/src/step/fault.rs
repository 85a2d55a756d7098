//! What can go wrong in a step, sorted by what to do about it.

use jiff::Timestamp;

use tidegate_clients::{cluster, git, login, program, scm};
use tidegate_delivery::kustomize;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// It stays wrong until someone changes something.
    #[error("{0}")]
    Lasting(String),
    #[error("{0}")]
    Passing(String),
    #[error("the git host limits requests until {0:.0}")]
    RateLimited(Timestamp),
}

impl Fault {
    fn new(is_transient: bool, cause: &dyn std::fmt::Display) -> Self {
        if is_transient {
            Self::Passing(cause.to_string())
        } else {
            Self::Lasting(cause.to_string())
        }
    }
}

impl From<git::Error> for Fault {
    fn from(error: git::Error) -> Self {
        Self::new(error.is_transient(), &error)
    }
}

impl From<scm::Error> for Fault {
    fn from(error: scm::Error) -> Self {
        match error {
            scm::Error::RateLimited(until) => Self::RateLimited(until),
            error => Self::new(error.is_transient(), &error),
        }
    }
}

impl From<login::Error> for Fault {
    fn from(error: login::Error) -> Self {
        Self::new(matches!(error, login::Error::Unreadable(..)), &error)
    }
}

impl From<cluster::Error> for Fault {
    fn from(error: cluster::Error) -> Self {
        Self::new(
            matches!(error, cluster::Error::Secret(login::Error::Unreadable(..))),
            &error,
        )
    }
}

impl From<kustomize::Error> for Fault {
    fn from(error: kustomize::Error) -> Self {
        Self::new(
            matches!(error, kustomize::Error::Program(program::Error::Timeout(_))),
            &error,
        )
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::new(
                !matches!(status.code, 400 | 403 | 404 | 422),
                &status.message,
            ),
            error => Self::new(true, &error),
        }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast::<kube::Error>()
            .map_or_else(|other| Self::new(true, &other), Self::from)
    }
}
