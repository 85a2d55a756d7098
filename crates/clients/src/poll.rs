//! The GET of an HttpCheck or a calendar's feed.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue};

use super::http;
use super::login::{self, Keys, Login};
use super::outbound::{Outbound, UrlError};

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The key of a Secret that holds a whole `Authorization` header, for schemes other than Bearer and Basic.
const HEADER_KEY: &str = "authorization";
const URL_KEY: &str = "url";
const LOGIN_KEYS: &str = "authorization, token, username, password and ca.crt";

/// Why there is no reply. No message quotes a login or a reply. What follows a colon may name the host.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its Secret cannot be used: {0}")]
    Login(#[from] login::Error),
    #[error("its Secret holds authorization beside another login")]
    TwoLogins,
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("no answer within {} seconds", TIME_LIMIT.as_secs())]
    Timeout,
    #[error("the server answered HTTP {0}")]
    Status(StatusCode),
}

impl Error {
    /// The message with nothing of the URL, not even its host.
    pub fn without_host(&self) -> String {
        match self {
            Self::Http(http::Error::Refused(UrlError::Malformed(_) | UrlError::Scheme)) => {
                "the URL is not an http or https one".into()
            }
            Self::Http(http::Error::Refused(_)) => {
                "the URL is refused by the outbound policy".into()
            }
            Self::Http(http::Error::Unreachable(_)) => "the server cannot be reached".into(),
            _ => self.to_string(),
        }
    }
}

/// Where to ask, and as whom. It has no `Debug`, so it cannot slip into a log.
pub struct Endpoint {
    url: String,
    login: Login,
    header: Option<String>,
}

impl Endpoint {
    pub fn anonymous(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            login: Login::default(),
            header: None,
        }
    }

    /// `url`, with the login in the Secret `name`.
    pub async fn with_login(
        client: &kube::Client,
        namespace: &str,
        name: &str,
        url: &str,
    ) -> Result<Self, Error> {
        let endpoint = Self::parse(name, &login::secret(client, namespace, name).await?, url)?;
        if endpoint.header.is_none() && endpoint.login == Login::default() {
            return Err(login::Error::Empty(name.into(), LOGIN_KEYS).into());
        }
        Ok(endpoint)
    }

    /// The feed whose address is in the Secret `name`, which may hold a login too.
    pub async fn private_feed(
        client: &kube::Client,
        namespace: &str,
        name: &str,
    ) -> Result<Self, Error> {
        let data = login::secret(client, namespace, name).await?;
        let url = (data.get(URL_KEY)).ok_or_else(|| login::Error::Empty(name.into(), URL_KEY))?;
        Self::parse(name, &data, &tidegate_api::kardinal::feed_url(url))
    }

    fn parse(name: &str, data: &BTreeMap<String, String>, url: &str) -> Result<Self, Error> {
        let login = match Login::parse(name, data, Keys::Prometheus) {
            Err(login::Error::Empty(..)) => Login::default(),
            login => login?,
        };
        let header = data.get(HEADER_KEY).cloned();
        if header.is_some() && login.authorization()?.is_some() {
            return Err(Error::TwoLogins);
        }
        let url = url.to_owned();
        Ok(Self { url, login, header })
    }

    /// The body of a 200. Any other status is an error, since it may come with part of the answer or none.
    pub async fn get(
        &self,
        outbound: &Outbound,
        accept: &str,
        max_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let url = outbound.url(&self.url).map_err(http::Error::from)?;
        let client = http::client(outbound, &url, &self.login)?;
        let mut request = client.get(url).header(ACCEPT, accept);
        let whole = self
            .header
            .as_deref()
            .map(HeaderValue::from_str)
            .transpose();
        let whole = whole.map_err(|_| http::Error::Malformed)?;
        if let Some(mut header) = whole.or(self.login.authorization()?) {
            header.set_sensitive(true);
            request = request.header(AUTHORIZATION, header);
        }
        let response = tokio::time::timeout(TIME_LIMIT, http::download(request, max_bytes)).await;
        let response = response.map_err(|_| Error::Timeout)??;
        match response.status {
            StatusCode::OK => Ok(response.bytes),
            status => Err(Error::Status(status)),
        }
    }
}
