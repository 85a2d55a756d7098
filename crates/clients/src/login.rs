//! Reads credentials from a Secret. [`Login`] has no `Debug`, so it cannot slip into a log.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use reqwest::header::HeaderValue;
use tidegate_api::failure::api_message;

use super::timeout::within;

/// The header that names a tenant of Mimir or Cortex, and the key of a Secret that holds it.
pub(crate) const TENANT_HEADER: &str = "X-Scope-OrgID";

const READ_LIMIT: Duration = Duration::from_secs(10);

/// Why a Secret gave no login. No message quotes one of its values.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Secret {0} does not exist")]
    Missing(String),
    #[error("the Secret {0} has none of the keys {1}")]
    Empty(String, &'static str),
    #[error("the Secret must hold either token, or both username and password")]
    Ambiguous,
    #[error("the Secret has a token that cannot be sent in a header")]
    BadToken,
    #[error("the Secret's {TENANT_HEADER} cannot be sent in a header")]
    BadTenant,
    #[error("the Secret's ca.crt holds no PEM certificate")]
    BadCa,
    /// The only error that a retry may cure.
    #[error("cannot read the Secret {0}: {message}", message = api_message(.1))]
    Unreadable(String, Box<kube::Error>),
}

/// A Secret's values, without the line break that a value made from a file ends in.
///
/// It is read for each use, so that a rotation takes effect and no Secret need be watched.
pub async fn secret(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<BTreeMap<String, String>, Error> {
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let found = within(READ_LIMIT, secrets.get_opt(name)).await;
    let found = found.map_err(|error| Error::Unreadable(name.into(), error.into()))?;
    let data = found.ok_or_else(|| Error::Missing(name.into()))?.data;
    let entries = data.into_iter().flatten();
    Ok(entries.map(|(key, value)| (key, text(&value.0))).collect())
}

fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text.trim_end_matches(['\r', '\n']).to_owned()
}

/// Which keys a Secret holds its login under. Each API that we serve documents its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// For git and registries: `token` or `password`, `username`, `ca.crt`, `.dockerconfigjson`.
    Standard,
    /// Fleet's, for charts: `username`, `password`, `cacerts` or `ca.crt`, `.dockerconfigjson`,
    /// `insecureSkipVerify`, `basicHTTP`.
    Helm,
    /// A MetricCheck's: a bearer `token`, or both `username` and `password`; `ca.crt` and `X-Scope-OrgID`.
    Prometheus,
    /// A KeptnMetricsProvider's: as [`Self::Prometheus`], and `user` may stand for `username`.
    Keptn,
}

impl Keys {
    /// The keys of which a Secret needs at least one, for an error message.
    fn expected(self) -> &'static str {
        match self {
            Self::Standard => "token, password, ca.crt and .dockerconfigjson",
            Self::Helm => {
                "username, password, cacerts, ca.crt, .dockerconfigjson, insecureSkipVerify and basicHTTP"
            }
            Self::Prometheus => "token, username, password, ca.crt and X-Scope-OrgID",
            Self::Keptn => "token, user, username, password, ca.crt and X-Scope-OrgID",
        }
    }
}

/// Whom to log in as, and how to trust the server. An empty string means that a field is not set.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    pub username: String,
    /// A password or a token.
    pub password: String,
    /// The password is a token for the `Bearer` scheme.
    pub is_bearer: bool,
    /// PEM certificates that replace the machine's authorities.
    pub ca: String,
    /// A `.dockerconfigjson`, which only registries read.
    pub docker_config: String,
    /// Accept any certificate from the server.
    pub is_insecure: bool,
    /// Speak to a chart's OCI registry without TLS.
    pub is_plain_http: bool,
    /// The tenant of a Mimir or Cortex.
    pub tenant: String,
}

impl Login {
    /// Reads a Secret with the [standard keys](Keys::Standard).
    pub async fn read(client: &Client, namespace: &str, name: Option<&str>) -> Result<Self, Error> {
        Self::read_keys(client, namespace, name, Keys::Standard).await
    }

    /// Reads the login in the Secret `name`. Without a name, the login is anonymous.
    pub async fn read_keys(
        client: &Client,
        namespace: &str,
        name: Option<&str>,
        keys: Keys,
    ) -> Result<Self, Error> {
        match name {
            Some(name) => Self::parse(name, &secret(client, namespace, name).await?, keys),
            None => Ok(Self::default()),
        }
    }

    pub(crate) fn parse(
        name: &str,
        data: &BTreeMap<String, String>,
        keys: Keys,
    ) -> Result<Self, Error> {
        let first = |names: &[&str]| names.iter().find_map(|key| data.get(*key));
        let value = |names: &[&str]| first(names).cloned().unwrap_or_default();
        let username: &[&str] = match keys {
            Keys::Keptn => &["user", "username"],
            _ => &["username"],
        };
        let mut login = Self {
            username: value(username),
            password: value(&["token", "password"]),
            ca: value(&["ca.crt"]),
            docker_config: value(&[".dockerconfigjson"]),
            ..Self::default()
        };
        let is_empty = match keys {
            Keys::Standard => {
                login.password.is_empty() && login.ca.is_empty() && login.docker_config.is_empty()
            }
            Keys::Helm => {
                login.password = value(&["password"]);
                login.ca = value(&["cacerts", "ca.crt"]);
                login.is_insecure = value(&["insecureSkipVerify"]) == "true";
                login.is_plain_http = value(&["basicHTTP"]) == "true";
                login == Self::default()
            }
            Keys::Prometheus | Keys::Keptn => {
                // An empty ca.crt must not widen trust to the machine's authorities.
                if data.get("ca.crt").is_some_and(String::is_empty) {
                    return Err(Error::BadCa);
                }
                login.is_bearer = data.contains_key("token");
                login.tenant = value(&[TENANT_HEADER]);
                match (login.is_bearer, first(username), data.get("password")) {
                    (true, None, None) | (false, Some(_), Some(_)) => false,
                    (false, None, None) => login.ca.is_empty() && login.tenant.is_empty(),
                    _ => return Err(Error::Ambiguous),
                }
            }
        };
        if is_empty {
            return Err(Error::Empty(name.into(), keys.expected()));
        }
        Ok(login)
    }

    /// The `Authorization` header for a server that takes the login exactly as it is written.
    pub(crate) fn authorization(&self) -> Result<Option<HeaderValue>, Error> {
        let value = if self.is_bearer {
            format!("Bearer {}", self.password)
        } else if self.username.is_empty() && self.password.is_empty() {
            return Ok(None);
        } else {
            basic(&self.username, &self.password)
        };
        let mut header = HeaderValue::from_str(&value).map_err(|_| Error::BadToken)?;
        header.set_sensitive(true);
        Ok(Some(header))
    }

    /// The value of a Basic `Authorization` header. Git hosts take a token under any user name.
    pub fn basic(&self) -> Option<String> {
        let username = match self.username.as_str() {
            "" => "x-access-token",
            username => username,
        };
        (!self.password.is_empty()).then(|| basic(username, &self.password))
    }
}

fn basic(username: &str, password: &str) -> String {
    let pair = format!("{username}:{password}");
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(keys: Keys, pairs: &[(&str, &str)]) -> Result<Login, Error> {
        let entry = |(key, value): &(&str, &str)| (key.to_string(), text(value.as_bytes()));
        Login::parse("login", &pairs.iter().map(entry).collect(), keys)
    }

    #[test]
    fn a_secret_gives_one_header_without_its_line_break() {
        let header = |keys, pairs| parse(keys, pairs).unwrap().authorization().unwrap();
        let bearer = header(Keys::Prometheus, &[("token", "abc\r\n")]).unwrap();
        assert_eq!(bearer, "Bearer abc");
        assert!(bearer.is_sensitive());
        let basic = header(Keys::Prometheus, &[("username", "a"), ("password", "b \n")]);
        assert_eq!(basic.unwrap(), "Basic YTpiIA==");
        let keptn = header(Keys::Keptn, &[("user", "a"), ("password", "b")]);
        assert_eq!(keptn.unwrap(), "Basic YTpi");
        assert_eq!(header(Keys::Prometheus, &[("ca.crt", "pem")]), None);
    }

    #[test]
    fn each_api_reads_its_own_keys() {
        let pairs = [
            ("token", "token"),
            ("password", "password"),
            ("ca.crt", "ca"),
            ("cacerts", "cacerts"),
            ("insecureSkipVerify", "true"),
            ("basicHTTP", "true"),
        ];
        let read = |keys| {
            let login = parse(keys, &pairs).unwrap();
            (
                login.password,
                login.ca,
                login.is_insecure,
                login.is_plain_http,
            )
        };
        assert_eq!(
            read(Keys::Standard),
            ("token".into(), "ca".into(), false, false)
        );
        assert_eq!(
            read(Keys::Helm),
            ("password".into(), "cacerts".into(), true, true)
        );
        assert!(parse(Keys::Helm, &[("basicHTTP", "true")]).is_ok());
    }

    #[test]
    fn a_bad_secret_is_described_without_its_values() {
        use Keys::*;
        for (keys, pairs, expected) in [
            (Standard, &[("username", "hunter2")][..], "none of the keys"),
            (Helm, &[("token", "hunter2")], "none of the keys"),
            (Prometheus, &[("tokn", "hunter2")], "none of the keys"),
            (Prometheus, &[("password", "hunter2")], "both username and"),
            (
                Prometheus,
                &[("user", "a"), ("password", "hunter2")],
                "both username and",
            ),
            (
                Prometheus,
                &[("token", "hunter2"), ("username", "a")],
                "either token",
            ),
            (Prometheus, &[("token", "hunter2\nX: y")], "cannot be sent"),
            (Keptn, &[("token", "hunter2"), ("ca.crt", "")], "no PEM"),
        ] {
            let header = parse(keys, pairs).and_then(|login| login.authorization());
            let message = header.unwrap_err().to_string();
            assert!(
                message.contains(expected) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
