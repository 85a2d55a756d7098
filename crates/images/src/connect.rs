//! How a registry is reached: its login, its certificate authority, and whether it has TLS.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Certificate, Client};
use tidegate_cel::ImageReference;
use tidegate_clients::http;
use tidegate_clients::outbound::Outbound;
use tidegate_clients::registry::{self, Repository};
use tokio::sync::Mutex;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// The files are read again for each look-up, so that a rotation takes effect.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct RegistryOptions {
    /// Docker config.json with the logins for looking up images. It may be absent
    #[arg(long, value_name = "FILE")]
    pub registry_config: Option<PathBuf>,
    /// Certificate authorities of registries, in PEM, beside the machine's own. It may be absent
    #[arg(long, value_name = "FILE")]
    pub registry_ca: Option<PathBuf>,
}

/// Why a look-up has no answer. No message quotes a login.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot reach the registry: {0}")]
    Unreachable(String),
    #[error("the registry refused the login, or wants one that the Docker config lacks")]
    Denied,
    #[error(transparent)]
    Registry(registry::Error),
    #[error("cannot read {0}: {1}")]
    File(&'static str, std::io::Error),
    #[error("the Docker config is not JSON")]
    Config,
    #[error("the registries' CA file holds no PEM certificate")]
    Authority,
    #[error("cannot set up TLS; the machine may have no certificate authorities")]
    Tls,
    #[error("cannot reach the registry: it did not finish answering in {} seconds", .0.as_secs())]
    Slow(Duration),
    #[error("the ImageTrust is invalid: {0}")]
    Trust(#[from] tidegate_api::Invalid),
}

impl From<registry::Error> for Error {
    fn from(error: registry::Error) -> Self {
        match error {
            registry::Error::Http(http::Error::Unreachable(cause)) => Self::Unreachable(cause),
            registry::Error::Denied => Self::Denied,
            other => Self::Registry(other),
        }
    }
}

pub(crate) struct Connector {
    options: RegistryOptions,
    outbound: Outbound,
    /// For TLS and for plain HTTP, each with the authorities that it was built with.
    clients: [Mutex<Option<(String, Client)>>; 2],
}

impl Connector {
    pub(crate) fn new(options: RegistryOptions, outbound: Outbound) -> Self {
        Self {
            options,
            outbound,
            clients: Default::default(),
        }
    }

    pub(crate) async fn open(&self, image: &ImageReference<'_>) -> Result<Repository, Error> {
        let config = read(self.options.registry_config.as_deref(), "the Docker config").await?;
        if !config.trim().is_empty()
            && serde_json::from_str::<serde::de::IgnoredAny>(&config).is_err()
        {
            return Err(Error::Config);
        }
        let ca = read(
            self.options.registry_ca.as_deref(),
            "the registries' CA file",
        )
        .await?;
        // The outbound policy refuses loopback, unless it is allowed.
        let is_plain = ca.is_empty() && is_loopback(image.registry);
        let name = format!(
            "{}://{}",
            if is_plain { "http" } else { "https" },
            image.name()
        );
        let client = self.client(ca, is_plain).await?;
        Ok(Repository::with_client(
            &self.outbound,
            client,
            &name,
            &config,
        )?)
    }

    async fn client(&self, ca: String, is_plain: bool) -> Result<Client, Error> {
        let mut kept = self.clients[usize::from(is_plain)].lock().await;
        if let Some((_, client)) = kept.as_ref().filter(|(built_with, _)| *built_with == ca) {
            return Ok(client.clone());
        }
        let roots = Certificate::from_pem_bundle(ca.as_bytes()).unwrap_or_default();
        if roots.is_empty() && !ca.is_empty() {
            return Err(Error::Authority);
        }
        let builder = Repository::client(self.outbound.client()).connect_timeout(CONNECT_LIMIT);
        let builder = match is_plain {
            true => builder.tls_certs_only(roots),
            false => builder.tls_certs_merge(roots),
        };
        // It reads the machine's authorities.
        let client = tokio::task::spawn_blocking(|| builder.build()).await;
        let client = client.ok().and_then(Result::ok).ok_or(Error::Tls)?;
        *kept = Some((ca, client.clone()));
        Ok(client)
    }
}

/// A file's text, or none if there is no such file, as when an optional Secret does not exist.
async fn read(path: Option<&Path>, what: &'static str) -> Result<String, Error> {
    let Some(path) = path else {
        return Ok(String::new());
    };
    match tokio::fs::read_to_string(path).await {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|error| Error::File(what, error)),
    }
}

fn is_loopback(registry: &str) -> bool {
    let port = registry
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = port
        .map_or(registry, |(host, _)| host)
        .trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
