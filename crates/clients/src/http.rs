//! One bounded HTTP exchange with a server that a tenant named. No error quotes the URL.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode};
use rustls::InvalidMessage;
use serde_json::Value;
use url::Url;

use super::cause;
use super::login::Login;
use super::outbound::{Outbound, UrlError};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const NO_TLS: &str =
    "the server has no TLS; start its address with http://, or for an OCI chart set basicHTTP";
pub(super) const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the URL is refused: {0}")]
    Refused(#[from] UrlError),
    #[error("ca.crt holds no PEM certificate")]
    Authority,
    #[error("the credentials cannot be sent in a header")]
    Malformed,
    #[error("the answer is larger than {0} MiB")]
    TooLarge(usize),
    /// The only error that a retry may cure.
    #[error("no answer: {0}")]
    Unreachable(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if let Some(refused) = cause::find::<UrlError>(&error) {
            return Self::Refused(refused.clone());
        }
        match cause::find(&error) {
            _ if error.is_builder() => Self::Malformed,
            Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
                Self::Unreachable(NO_TLS.into())
            }
            _ => Self::Unreachable(cause::innermost(&error)),
        }
    }
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The body parsed as JSON, or `Null` if it is not JSON.
    pub body: Value,
    pub bytes: Vec<u8>,
}

impl Response {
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

/// Sends a request within the limits of time and size, and parses a JSON body.
pub async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let mut response = download(request, MAX_BODY_BYTES).await?;
    response.body = serde_json::from_slice(&response.bytes).unwrap_or_default();
    Ok(response)
}

/// Like [`send`], but with its own limit, and the body stays bytes.
pub async fn download(request: RequestBuilder, max_bytes: usize) -> Result<Response, Error> {
    let mut response = request.timeout(TIME_LIMIT).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Err(Error::TooLarge(max_bytes >> 20));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Response {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body: Value::Null,
        bytes: body,
    })
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_server_without_tls_is_named_as_such() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let reply = b"HTTP/1.1 400 Bad Request\r\n\r\n";
            stream.write_all(reply).await.unwrap();
            _ = stream.read_to_end(&mut Vec::new()).await;
        });
        let client = Outbound::default().client().tls_certs_only([]);
        let error = send(client.build().unwrap().get(url)).await.err().unwrap();
        assert_eq!(error.to_string(), format!("no answer: {NO_TLS}"));
    }
}
