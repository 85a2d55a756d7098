//! Manifests, blobs and referrers, each within a limit of size and checked against its digest.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};

use url::Url;

use super::{Error, Repository, Response, UrlError, successful};

const MAX_MANIFEST_BYTES: usize = 4 << 20;
const MAX_REFERRER_PAGES: usize = 20;
const MAX_REFERRER_BYTES: usize = 4 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(2);

/// The descriptors of the manifests that name a digest as their subject.
#[derive(Default)]
pub struct Referrers {
    pub manifests: Vec<Value>,
    /// Whether there are further pages.
    pub is_cut: bool,
}

impl Repository {
    /// The digest of a tag. For a multi-platform image, it is that of the index.
    pub async fn resolve(&mut self, tag: &str) -> Result<String, Error> {
        let url = self.url("manifests", tag)?;
        let head = self.fetch(Method::HEAD, &url, MAX_MANIFEST_BYTES).await?;
        match head.header("docker-content-digest") {
            Some(digest) if is_digest(digest) => Ok(digest.to_owned()),
            // The header is optional.
            _ => {
                let manifest = self
                    .fetch(Method::GET, &url, MAX_MANIFEST_BYTES)
                    .await?
                    .bytes;
                let is_manifest = parse(&manifest)?["schemaVersion"].is_number();
                is_manifest
                    .then(|| sha256(&manifest))
                    .ok_or(Error::Unexpected)
            }
        }
    }

    /// The manifest or index of a tag or digest.
    pub async fn manifest(&mut self, reference: &str) -> Result<Value, Error> {
        let is_tag = reference.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && reference
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_tag && !is_digest(reference) {
            return Err(Error::Unexpected);
        }
        let url = self.url("manifests", reference)?;
        let bytes = self
            .fetch(Method::GET, &url, MAX_MANIFEST_BYTES)
            .await?
            .bytes;
        if reference.starts_with("sha256:") && reference != sha256(&bytes) {
            return Err(Error::Corrupt);
        }
        parse(&bytes)
    }

    pub async fn blob(&mut self, digest: &str, max_bytes: usize) -> Result<Vec<u8>, Error> {
        if !is_digest(digest) {
            return Err(Error::Unexpected);
        }
        let url = self.url("blobs", digest)?;
        let bytes = self.fetch(Method::GET, &url, max_bytes).await?.bytes;
        (digest == sha256(&bytes))
            .then_some(bytes)
            .ok_or(Error::Corrupt)
    }

    /// From the referrers API, or where that has none, from the tag that stands in for it.
    pub async fn referrers(&mut self, digest: &str) -> Result<Referrers, Error> {
        let mut referrers = self.listed_referrers(digest).await?;
        if referrers.manifests.is_empty() {
            match self.manifest(&digest.replace(':', "-")).await {
                Ok(index) => referrers.manifests = manifests(index),
                Err(Error::Missing) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(referrers)
    }

    /// Asks a busy registry once more, unless it wants a long pause.
    async fn fetch(
        &mut self,
        method: Method,
        url: &Url,
        max_bytes: usize,
    ) -> Result<Response, Error> {
        let response = self.request(method.clone(), url, max_bytes).await?;
        let pause = response
            .header("retry-after")
            .and_then(|seconds| seconds.parse().ok())
            .map_or(RETRY_PAUSE, Duration::from_secs);
        match successful(response) {
            Err(error) if error.is_transient() && pause <= MAX_RETRY_PAUSE => {
                tokio::time::sleep(pause).await
            }
            result => return result,
        }
        successful(self.request(method, url, max_bytes).await?)
    }

    async fn listed_referrers(&mut self, digest: &str) -> Result<Referrers, Error> {
        let mut url = self.url("referrers", digest)?;
        let (mut referrers, mut bytes) = (Referrers::default(), 0);
        for number in 0..MAX_REFERRER_PAGES {
            let page = match self.fetch(Method::GET, &url, MAX_MANIFEST_BYTES).await {
                // The ways in which registries say that they lack the API.
                Err(
                    Error::Missing
                    | Error::Status(
                        StatusCode::BAD_REQUEST
                        | StatusCode::METHOD_NOT_ALLOWED
                        | StatusCode::NOT_ACCEPTABLE
                        | StatusCode::NOT_IMPLEMENTED,
                    ),
                ) if number == 0 => return Ok(referrers),
                Err(Error::Missing) => return Err(Error::Status(StatusCode::NOT_FOUND)),
                page => page?,
            };
            referrers
                .manifests
                .extend(manifests(parse(&page.bytes).unwrap_or_default()));
            let Some(next) = page.next_link() else {
                return Ok(referrers);
            };
            url = url.join(next).map_err(UrlError::from)?;
            bytes += page.bytes.len();
            if url.origin() != self.base.origin() || bytes > MAX_REFERRER_BYTES {
                break;
            }
        }
        referrers.is_cut = true;
        Ok(referrers)
    }
}

fn manifests(mut index: Value) -> Vec<Value> {
    match index.get_mut("manifests").map(Value::take) {
        Some(Value::Array(manifests)) => manifests,
        _ => Vec::new(),
    }
}

fn parse(bytes: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(bytes).map_err(|_| Error::Unexpected)
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))
            && hex
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}
