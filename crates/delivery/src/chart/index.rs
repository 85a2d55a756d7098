//! Chart repositories over HTTP: an `index.yaml` and the archives that it lists.

use std::collections::HashMap;

use reqwest::header::AUTHORIZATION;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use url::Url;

use super::error::Error;
use super::source::{Source, choose};
use tidegate_clients::http;
use tidegate_clients::login::Login;
use tidegate_clients::outbound::{Outbound, UrlError};
use tidegate_clients::program::one_line;

const MAX_INDEX_BYTES: usize = 32 << 20;
const MAX_ARCHIVE_BYTES: usize = 16 << 20;

/// Each index is held whole in memory while it is read.
static SLOTS: Semaphore = Semaphore::const_new(4);

#[derive(Deserialize)]
struct Index {
    entries: HashMap<String, Vec<Entry>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    pub version: String,
    urls: Vec<String>,
    digest: Option<String>,
}

impl Entry {
    /// The name and tag in a registry, if the entry links to one.
    pub(super) fn registry_link(&self) -> Option<(&str, &str)> {
        let link = self.urls.first()?.strip_prefix("oci://")?;
        let tagged = link.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        Some(tagged.unwrap_or((link, &self.version)))
    }
}

/// The newest version that `source` allows.
pub(super) async fn find(
    outbound: &Outbound,
    source: &Source,
    login: &Login,
) -> Result<Entry, Error> {
    let url = index_url(outbound, &source.repo)?;
    let _slot = SLOTS.acquire().await;
    let bytes = get(outbound, &url, login, "index.yaml", MAX_INDEX_BYTES).await?;
    let source = source.clone();
    let found = tokio::task::spawn_blocking(move || entry(&bytes, &source)).await;
    found.map_err(std::io::Error::other)?
}

fn entry(index: &[u8], source: &Source) -> Result<Entry, Error> {
    let nodes = index.len().max(1_000);
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: nodes, max_events: nodes * 2, },
    };
    // The answer is not quoted: it may come from a server that the author could not ask.
    let mut index: Index = serde_saphyr::from_slice_with_options(index, options)
        .map_err(|_| Error::Invalid("index.yaml is not a chart repository's index".into()))?;
    let missing = || {
        Error::Invalid(format!(
            "the repository has no chart {:?}",
            one_line(&source.chart)
        ))
    };
    let entries = index.entries.remove(&source.chart).ok_or_else(missing)?;
    let version = choose(&source.version, entries.iter().map(|entry| &*entry.version))?;
    entries
        .iter()
        .find(|entry| entry.version == version)
        .cloned()
        .ok_or_else(missing)
}

/// The archive of an entry, checked against its digest.
pub(super) async fn archive(
    outbound: &Outbound,
    repo: &str,
    entry: &Entry,
    login: &Login,
) -> Result<Vec<u8>, Error> {
    let index = index_url(outbound, repo)?;
    let link = entry
        .urls
        .first()
        .ok_or_else(|| Error::Invalid("index.yaml gives no URL for the chart".into()))?;
    let url = index.join(link).map_err(UrlError::from)?;
    // The index could name any host, and the password is for the repository's alone.
    let mut login = login.clone();
    if url.origin() != index.origin() {
        login.password.clear();
    }
    let bytes = archive_at(outbound, url.as_str(), &login).await?;
    let digest = entry
        .digest
        .as_deref()
        .unwrap_or_default()
        .trim_start_matches("sha256:");
    if !digest.is_empty() && !digest.eq_ignore_ascii_case(&hex::encode(Sha256::digest(&bytes))) {
        return Err(Error::Invalid(
            "the chart's archive does not match its digest in index.yaml".into(),
        ));
    }
    Ok(bytes)
}

pub(super) async fn archive_at(
    outbound: &Outbound,
    url: &str,
    login: &Login,
) -> Result<Vec<u8>, Error> {
    get(
        outbound,
        &outbound.url(url)?,
        login,
        "the chart's archive",
        MAX_ARCHIVE_BYTES,
    )
    .await
}

fn index_url(outbound: &Outbound, repo: &str) -> Result<Url, Error> {
    let mut url = outbound.url(repo)?;
    url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
    Ok(url)
}

async fn get(
    outbound: &Outbound,
    url: &Url,
    login: &Login,
    what: &'static str,
    max_bytes: usize,
) -> Result<Vec<u8>, Error> {
    if url.password().is_some() {
        return Err(Error::Invalid(
            "a chart's URL must not hold a password".into(),
        ));
    }
    let mut request = http::client(outbound, url, login)?.get(url.clone());
    if let Some(basic) = login.basic() {
        request = request.header(AUTHORIZATION, basic);
    }
    match http::download(request, max_bytes).await? {
        answer if answer.status.is_success() => Ok(answer.bytes),
        answer => Err(Error::Status(what, answer.status)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_gives_the_newest_match() {
        let index = b"entries:\n  cart:\n  - {version: 1.9.0, urls: [a], created: 2026-01-01T00:00:00Z}\n  - {version: 1.10, urls: [b]}\n  - {version: 2.0.0-rc.1}\n";
        let find = |index: &[u8], chart: &str, version: &str| {
            let source = Source {
                chart: chart.into(),
                version: version.into(),
                ..Source::default()
            };
            entry(index, &source).map_or_else(|error| error.to_string(), |entry| entry.version)
        };
        assert_eq!(find(index, "cart", ""), "1.10");
        assert_eq!(find(index, "cart", "~1.9"), "1.9.0");
        assert_eq!(
            find(index, "cart", "3.x"),
            "the chart has no version that matches \"3.x\""
        );
        assert_eq!(
            find(index, "till", ""),
            "the repository has no chart \"till\""
        );
        assert_eq!(
            find(b"<html>", "cart", ""),
            "index.yaml is not a chart repository's index"
        );
    }
}
