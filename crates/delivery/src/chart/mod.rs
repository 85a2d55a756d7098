//! Downloads Helm charts: from a chart repository, an archive's URL or an OCI registry.
//!
//! Helm is not asked to, since every request must pass the outbound policy.

mod dependencies;
pub(super) mod files;
mod index;

pub use dependencies::vendor;
use kube::Client;
use reqwest::StatusCode;
use tempfile::TempDir;

use tidegate_api::versions::{NotARange, Range};
use tidegate_clients::login::{self, Keys, Login};
use tidegate_clients::outbound::{Outbound, UrlError};
use tidegate_clients::{http, registry};

const OCI: &str = "oci://";
const LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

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

/// Where a chart is: `chart` in the repository `repo`, or a URL in either of the two.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    pub repo: String,
    pub chart: String,
    /// A version or a range. Empty is the newest release.
    pub version: String,
}

enum Place {
    Repository,
    Archive,
    /// The name in a registry, without its scheme.
    Registry(String),
}

impl Source {
    /// False when `chart` can only be a path.
    pub fn is_remote(&self) -> bool {
        !self.repo.is_empty() || self.chart.contains("://")
    }

    fn place(&self) -> Place {
        match (self.repo.strip_prefix(OCI), self.chart.strip_prefix(OCI)) {
            (_, Some(name)) => Place::Registry(name.into()),
            (Some(base), None) => {
                let name = format!("{}/{}", base.trim_end_matches('/'), self.chart);
                Place::Registry(name.trim_end_matches('/').into())
            }
            _ if self.repo.is_empty() || self.chart.contains("://") => Place::Archive,
            _ => Place::Repository,
        }
    }
}

/// How to reach a chart's server.
#[derive(Clone, Default)]
pub struct Access {
    pub login: Login,
}

impl Access {
    /// Reads a Secret with Fleet's keys, or those of a pull secret. No name is no login.
    pub async fn read(
        client: &Client,
        namespace: &str,
        name: Option<&str>,
    ) -> Result<Self, login::Error> {
        let login = Login::read_keys(client, namespace, name, Keys::Helm).await?;
        Ok(Self { login })
    }

    fn registry(&self, outbound: &Outbound, name: &str) -> Result<registry::Repository, Error> {
        let scheme = if self.login.is_plain_http {
            "http"
        } else {
            "https"
        };
        Ok(registry::Repository::new(
            outbound,
            &format!("{scheme}://{name}"),
            &self.login,
        )?)
    }
}

pub struct Chart {
    pub version: String,
    /// `Chart.yaml` is at its top. It holds no links.
    pub folder: TempDir,
}

/// The version that [`fetch`] would get now.
pub async fn resolve(
    outbound: &Outbound,
    source: &Source,
    access: &Access,
) -> Result<String, Error> {
    match source.place() {
        Place::Repository => Ok(index::find(outbound, source, &access.login).await?.version),
        Place::Archive => Ok(fetch(outbound, source, access).await?.version),
        Place::Registry(name) => {
            version_in(&mut access.registry(outbound, &name)?, &source.version).await
        }
    }
}

pub async fn fetch(outbound: &Outbound, source: &Source, access: &Access) -> Result<Chart, Error> {
    let folder = tempfile::tempdir()?;
    let mut budget = files::Budget::default();
    let archive = download(outbound, source, access).await?;
    let unpacked = tokio::task::spawn_blocking(move || {
        files::unpack(&*archive, folder.path(), &mut budget)?;
        let version = files::metadata(folder.path())?.version;
        Ok(Chart { version, folder })
    });
    unpacked.await.map_err(std::io::Error::other)?
}

async fn download(outbound: &Outbound, source: &Source, access: &Access) -> Result<Vec<u8>, Error> {
    match source.place() {
        Place::Repository => {
            let entry = index::find(outbound, source, &access.login).await?;
            index::archive(outbound, &source.repo, &entry, &access.login).await
        }
        Place::Archive => index::archive_at(outbound, &source.chart, &access.login).await,
        Place::Registry(name) => {
            let mut repository = access.registry(outbound, &name)?;
            let version = version_in(&mut repository, &source.version).await?;
            let layer = repository.layer(&version.replace('+', "_"), LAYER).await?;
            layer.ok_or_else(|| Error::Invalid(format!("the tag {version} is not a Helm chart")))
        }
    }
}

/// A tag has `_` for a version's `+`.
async fn version_in(repository: &mut registry::Repository, wanted: &str) -> Result<String, Error> {
    let tags = repository.tags().await?;
    let versions = Vec::from_iter(tags.iter().map(|tag| tag.replace('_', "+")));
    choose(wanted, versions.iter().map(String::as_str)).map(String::from)
}

fn choose<'a>(
    wanted: &str,
    versions: impl Iterator<Item = &'a str> + Clone,
) -> Result<&'a str, Error> {
    // Versions that differ only in their build are equal to a range.
    match versions.clone().find(|version| *version == wanted) {
        Some(exact) => Ok(exact),
        None => wanted
            .parse::<Range>()?
            .highest(versions)
            .ok_or_else(|| Error::NoVersion(wanted.into())),
    }
}
