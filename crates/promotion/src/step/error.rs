//! What can go wrong in a step, and whether trying again may help.

use jiff::Timestamp;

use crate::children;
use tidegate_api::failure::api_message;
use tidegate_api::keys::TRUSTED_PIPELINES;
use tidegate_clients::{cluster, git, login, program, scm};
use tidegate_delivery::{edit, kustomize};
use tidegate_policy::Staleness;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    GitHost(#[from] scm::Error),
    #[error(transparent)]
    Login(#[from] login::Error),
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error(transparent)]
    Kustomize(#[from] kustomize::Error),
    #[error("{}", api_message(.0))]
    Kube(#[from] kube::Error),
    #[error(transparent)]
    Child(children::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
    #[error("{0}")]
    StaleFacts(Staleness),
    #[error("gave up after stepTimeoutSeconds: {0}")]
    GaveUp(Box<Error>),
    #[error("the write took longer than stepTimeoutSeconds")]
    WriteTimeout,
    #[error("{name:?} in {namespace:?} cannot name an object")]
    InvalidName { namespace: String, name: String },
    #[error("cannot probe a {0:?}; use a Deployment, StatefulSet or DaemonSet")]
    UnsupportedKind(String),
    #[error(
        "the environment's files do not describe {kind} {name}; use health.type argocd or flux"
    )]
    WorkloadNotInFiles { kind: String, name: String },
    #[error(
        "configRef.gitRepo cannot be read without a login; list it in the Pipeline's spec.git.configRepositories"
    )]
    UnlistedRepository,
    #[error(
        "the environment's files put a workload in {0}, which is read only once its annotation {TRUSTED_PIPELINES} names this namespace"
    )]
    UntrustingNamespace(String),
    #[error(
        "the Bundle changed only objects that this health.type cannot check, such as {0}; use health.type argocd or flux"
    )]
    Unverifiable(String),
    #[error("there is no {0}")]
    NotFound(String),
    #[error("the {0} has no spec.source")]
    NoSource(String),
    #[error("the argocd strategy writes no files, so it takes only image Bundles")]
    ConfigWithArgoCd,
    #[error("the {0} is no Helm source: it has spec.source.{1}")]
    NotHelm(String, &'static str),
    #[error("the image {0} has no tag, and the Helm values have no key digest beside its tag")]
    NoTag(String),
    #[error(
        "the Helm values have no value for the version of {0}; give it an image with its repository and tag"
    )]
    NoValue(String),
    #[error(
        "{path}: the entry for {image} also fits another of the Bundle's images; name each in full"
    )]
    SharedEntry { path: String, image: String },
    #[error("the repository has no folder {0:?}")]
    NoFolder(String),
    #[error("the commit {commit} has no folder {folder:?}")]
    NoFolderInCommit { commit: String, folder: String },
    #[error("the repository has no file {0:?}")]
    NoFile(String),
    #[error("{0:?} leaves the checkout")]
    OutsideCheckout(String),
    #[error("{path}: {error}")]
    Edit { path: String, error: edit::Error },
}

impl Error {
    /// Says in which file an edit failed.
    pub(super) fn editing(path: &str) -> impl Fn(edit::Error) -> Self + '_ {
        move |error| Self::Edit {
            path: path.into(),
            error,
        }
    }

    /// Whether it may pass without anyone changing anything.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Git(error) => error.is_transient(),
            Self::GitHost(error) => error.is_transient() || self.rate_limited_until().is_some(),
            Self::Login(error) | Self::Cluster(cluster::Error::Secret(error)) => {
                matches!(error, login::Error::Unreadable(..))
            }
            Self::Kustomize(kustomize::Error::Program(program::Error::Timeout(_))) => true,
            Self::Kube(kube::Error::Api(status)) => !matches!(status.code, 400 | 403 | 404 | 422),
            Self::Kube(_) | Self::Child(_) | Self::Task(_) | Self::StaleFacts(_) => true,
            _ => false,
        }
    }

    /// When the git host will take requests again, if it refused this one for their number.
    pub(super) fn rate_limited_until(&self) -> Option<Timestamp> {
        match self {
            Self::GitHost(scm::Error::RateLimited(until)) => Some(*until),
            _ => None,
        }
    }
}

impl From<children::Error> for Error {
    fn from(error: children::Error) -> Self {
        match error {
            children::Error::Kube(error) => Self::Kube(error),
            error => Self::Child(error),
        }
    }
}
