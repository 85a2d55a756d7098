//! Credentials from a Secret. They have no `Debug`, so they cannot slip into a log.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};

use super::cluster::within;

const READ_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Secret {0} does not exist")]
    Missing(String),
    #[error("the Secret {0} has none of the keys {1}")]
    Empty(String, &'static str),
    /// The only one that waiting may cure.
    #[error("cannot read the Secret {0}: {1}")]
    Unreadable(String, Box<kube::Error>),
}

/// Read for each use, so that a rotated Secret takes effect and no Secret need be watched.
pub async fn secret_bytes(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<BTreeMap<String, ByteString>, Error> {
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let found = within(READ_LIMIT, secrets.get_opt(name)).await;
    let found = found.map_err(|error| Error::Unreadable(name.into(), error.into()))?;
    Ok(found
        .ok_or_else(|| Error::Missing(name.into()))?
        .data
        .unwrap_or_default())
}

/// A Secret's values, without the line break that a value made from a file ends in.
pub async fn secret(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<BTreeMap<String, String>, Error> {
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes)
            .trim_end_matches(['\r', '\n'])
            .to_owned()
    };
    let data = secret_bytes(client, namespace, name).await?.into_iter();
    Ok(data.map(|(key, value)| (key, text(&value.0))).collect())
}

/// Whom to log in as, and whom to trust for the server. Empty text is absent.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    pub username: String,
    /// A password or a token.
    pub password: String,
    /// PEM certificates that replace the machine's authorities.
    pub ca: String,
    /// A `.dockerconfigjson`, which only registries read.
    pub docker_config: String,
    /// Accept any certificate from the server.
    pub is_insecure: bool,
}

impl Login {
    /// Reads `token` or `password`, `username`, `ca.crt` and `.dockerconfigjson`. No name is no login.
    pub async fn read(client: &Client, namespace: &str, name: Option<&str>) -> Result<Self, Error> {
        let Some(name) = name else {
            return Ok(Self::default());
        };
        let mut data = secret(client, namespace, name).await?;
        let mut take = |key: &str| data.remove(key);
        let login = Self {
            username: take("username").unwrap_or_default(),
            password: take("token")
                .or_else(|| take("password"))
                .unwrap_or_default(),
            ca: take("ca.crt").unwrap_or_default(),
            docker_config: take(".dockerconfigjson").unwrap_or_default(),
            is_insecure: false,
        };
        if login.password.is_empty() && login.ca.is_empty() && login.docker_config.is_empty() {
            return Err(Error::Empty(
                name.into(),
                "token, password, ca.crt and .dockerconfigjson",
            ));
        }
        Ok(login)
    }

    /// The value of a Basic `Authorization` header. Git hosts take a token under any user name.
    pub fn basic(&self) -> Option<String> {
        let username = Some(self.username.as_str()).filter(|it| !it.is_empty());
        let pair = format!("{}:{}", username.unwrap_or("x-access-token"), self.password);
        (!self.password.is_empty()).then(|| format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }
}
