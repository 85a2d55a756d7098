//! Why a chart could not be downloaded.

use reqwest::StatusCode;

use super::files;
use tidegate_api::versions::NotARange;
use tidegate_clients::outbound::UrlError;
use tidegate_clients::{http, registry};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Range(#[from] NotARange),
    #[error("the chart has no version that matches {0:?}")]
    NoVersion(String),
    #[error("cannot get the chart: {0}")]
    Http(#[from] http::Error),
    #[error("cannot get {0}: the server answered HTTP {1}")]
    Status(&'static str, StatusCode),
    #[error(transparent)]
    Registry(#[from] registry::Error),
    #[error(transparent)]
    Files(#[from] files::Error),
    #[error("the dependency {0:?}: {1}")]
    Dependency(String, Box<Self>),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Http(http::Error::Unreachable(_)) | Self::Files(files::Error::Io(_)) => true,
            Self::Status(_, status) => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Registry(error) => error.is_transient(),
            Self::Dependency(_, error) => error.is_transient(),
            _ => false,
        }
    }
}

impl From<UrlError> for Error {
    fn from(error: UrlError) -> Self {
        Self::Http(error.into())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Files(error.into())
    }
}
