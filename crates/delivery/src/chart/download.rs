//! Downloads a chart from wherever its source says.

use kube::Client;
use tempfile::TempDir;
use url::Position;

use super::error::Error;
use super::source::{Location, Source, choose};
use super::{files, index};
use tidegate_clients::login::{self, Keys, Login};
use tidegate_clients::outbound::Outbound;
use tidegate_clients::registry;

/// The media types of a chart's layer. Early releases of Helm pushed the second.
const LAYERS: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
];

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

    /// For a host that the password is not for. A pull secret's logins each name their own host.
    #[must_use]
    pub fn without_password(&self) -> Self {
        let mut login = self.login.clone();
        login.password.clear();
        Self { login }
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
    match source.location() {
        Location::Repository => Ok(index::find(outbound, source, &access.login).await?.version),
        Location::Archive => Ok(fetch(outbound, source, access).await?.version),
        Location::Registry(name) => {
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

pub(super) async fn download(
    outbound: &Outbound,
    source: &Source,
    access: &Access,
) -> Result<Vec<u8>, Error> {
    match source.location() {
        Location::Repository => {
            let entry = index::find(outbound, source, &access.login).await?;
            match entry.registry_link() {
                Some((name, tag)) => {
                    let repo = outbound.url(&source.repo)?;
                    let host = &repo[Position::BeforeHost..Position::AfterPort];
                    let access = match name.split('/').next() == Some(host) {
                        true => access.clone(),
                        false => access.without_password(),
                    };
                    layer(&mut access.registry(outbound, name)?, tag).await
                }
                None => index::archive(outbound, &source.repo, &entry, &access.login).await,
            }
        }
        Location::Archive => index::archive_at(outbound, &source.chart, &access.login).await,
        Location::Registry(name) => {
            let mut repository = access.registry(outbound, &name)?;
            let version = version_in(&mut repository, &source.version).await?;
            layer(&mut repository, &version).await
        }
    }
}

async fn layer(repository: &mut registry::Repository, version: &str) -> Result<Vec<u8>, Error> {
    for media_type in LAYERS {
        if let Some(layer) = repository
            .layer(&version.replace('+', "_"), media_type)
            .await?
        {
            return Ok(layer);
        }
    }
    Err(Error::Invalid(format!(
        "the tag {version} is not a Helm chart"
    )))
}

/// The version to get from a registry. A tag has `_` for a version's `+`.
async fn version_in(repository: &mut registry::Repository, wanted: &str) -> Result<String, Error> {
    let tags = repository.tags().await?;
    let versions = Vec::from_iter(tags.iter().map(|tag| tag.replace('_', "+")));
    choose(wanted, versions.iter().map(String::as_str)).map(String::from)
}
