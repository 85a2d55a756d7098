//! One bounded HTTP exchange with a server that a tenant named. No error quotes the URL.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::login::Login;
use super::outbound::{Outbound, Refusal};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const NO_TLS: &str =
    "the server has no TLS; start its address with http://, or for an OCI chart set basicHTTP";
pub(super) const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the URL is refused: {0}")]
    Refused(#[from] Refusal),
    #[error("ca.crt holds no PEM certificate")]
    Authority,
    #[error("the credentials cannot be sent in a header")]
    Malformed,
    #[error("the answer is larger than {0} MiB")]
    TooLarge(usize),
    /// The only one that waiting may cure.
    #[error("no answer: {0}")]
    Unreachable(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        match Refusal::behind(&error) {
            Some(refusal) => Self::Refused(refusal.clone()),
            None if error.is_builder() => Self::Malformed,
            None => match anyhow::Error::from(error).root_cause().to_string() {
                cause if cause.ends_with("InvalidContentType") => Self::Unreachable(NO_TLS.into()),
                cause => Self::Unreachable(cause),
            },
        }
    }
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `Null` unless it is JSON.
    pub body: Value,
    pub bytes: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The target of the `Link` header's `rel="next"`.
    pub fn next_link(&self) -> Option<&str> {
        let next = self
            .header("link")?
            .split('<')
            .find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0)
    }
}

/// A client for `url` under the outbound policy. If `ca` is not empty, only it is trusted.
pub fn builder(outbound: &Outbound, url: &Url, ca: &str) -> Result<ClientBuilder, Error> {
    if ca.is_empty() && url.scheme() == "https" {
        return Ok(outbound.client());
    }
    // Plain HTTP need not load the machine's authorities.
    let roots = reqwest::Certificate::from_pem_bundle(ca.as_bytes()).unwrap_or_default();
    if roots.is_empty() && !ca.is_empty() {
        return Err(Error::Authority);
    }
    Ok(outbound.client().tls_certs_only(roots))
}

/// A client for `url` that trusts the servers which `login` trusts.
pub fn client(outbound: &Outbound, url: &Url, login: &Login) -> Result<Client, Error> {
    let builder = builder(outbound, url, &login.ca)?;
    Ok(builder
        .tls_danger_accept_invalid_certs(login.is_insecure)
        .build()?)
}

pub async fn send(request: RequestBuilder) -> Result<Answer, Error> {
    let mut answer = download(request, MAX_BODY_BYTES).await?;
    answer.body = serde_json::from_slice(&answer.bytes).unwrap_or_default();
    Ok(answer)
}

/// Like [`send`], but with its own limit, and the body stays bytes.
pub async fn download(request: RequestBuilder, max_bytes: usize) -> Result<Answer, Error> {
    let mut response = request.timeout(TIME_LIMIT).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Err(Error::TooLarge(max_bytes >> 20));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Answer {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body: Value::Null,
        bytes: body,
    })
}
