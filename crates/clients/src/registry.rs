//! The tags, digests and layers of an image or a chart, from an OCI registry.

mod content;

use std::cmp::Ordering;
use std::collections::HashMap;

use reqwest::header::{ACCEPT, AUTHORIZATION};
use reqwest::{ClientBuilder, Method, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::http::{self, Response};
use super::login::Login;
use super::outbound::{MAX_REDIRECTS, Outbound, UrlError};
pub use content::Referrers;

const MAX_PAGES: usize = 200;
const MAX_TOKEN_BYTES: usize = 1 << 20;
const DOCKER_HUB: &str = "registry-1.docker.io";
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot ask the registry: {0}")]
    Http(#[from] http::Error),
    #[error("not an image name without a tag or digest")]
    Name,
    #[error("the registry refused the credentials, or wants some and no Secret is named")]
    Denied,
    #[error("the registry has no such image")]
    Missing,
    #[error("the registry answered HTTP {0}")]
    Status(StatusCode),
    #[error("the registry's token server answered HTTP {0}")]
    TokenStatus(StatusCode),
    #[error("the registry's answer is not that of an OCI registry")]
    Unexpected,
    #[error("the list of tags is longer than {MAX_PAGES} pages")]
    TooLong,
    #[error("the registry sent a layer that does not match its digest")]
    Corrupt,
    #[error("the registry redirected from HTTPS to plain HTTP")]
    Downgraded,
    #[error("the registry's token server is not that of an OCI registry")]
    NoToken,
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Http(http::Error::Unreachable(_)) => true,
            Self::Status(status) | Self::TokenStatus(status) => {
                status.is_server_error() || matches!(status.as_u16(), 408 | 429)
            }
            _ => false,
        }
    }
}

impl From<UrlError> for Error {
    fn from(error: UrlError) -> Self {
        Self::Http(error.into())
    }
}

/// One image name in one registry.
#[derive(Clone)]
pub struct Repository {
    outbound: Outbound,
    client: reqwest::Client,
    /// Ends in `/v2/NAME/`.
    base: Url,
    basic: Option<String>,
    /// The header that answered the registry's last challenge.
    authorization: Option<String>,
}

impl Repository {
    /// `image` has no tag. It starts with `http://` for a registry without TLS.
    pub fn new(outbound: &Outbound, image: &str, login: &Login) -> Result<Self, Error> {
        let (scheme, host, path) = split_name(image).ok_or(Error::Name)?;
        let base = outbound.url(&format!("{scheme}://{host}/v2/{path}/"))?;
        Ok(Self {
            outbound: outbound.clone(),
            client: Self::client(http::builder(outbound, &base, &login.ca)?)
                .tls_danger_accept_invalid_certs(login.is_insecure)
                .build()
                .map_err(http::Error::from)?,
            base,
            basic: login
                .basic()
                .or_else(|| docker_login(&login.docker_config, host)),
            authorization: None,
        })
    }

    /// Like [`Self::new`], with a shared client that was made from [`Self::client`].
    pub fn with_client(
        outbound: &Outbound,
        client: reqwest::Client,
        image: &str,
        docker_config: &str,
    ) -> Result<Self, Error> {
        let (scheme, host, path) = split_name(image).ok_or(Error::Name)?;
        Ok(Self {
            outbound: outbound.clone(),
            client,
            base: outbound.url(&format!("{scheme}://{host}/v2/{path}/"))?,
            basic: docker_login(docker_config, host),
            authorization: None,
        })
    }

    /// Leaves redirects to the repository, which knows where its login may go.
    pub fn client(builder: ClientBuilder) -> ClientBuilder {
        builder.redirect(reqwest::redirect::Policy::none())
    }

    pub async fn tags(&mut self) -> Result<Vec<String>, Error> {
        let mut url = self.base.join("tags/list?n=1000").map_err(UrlError::from)?;
        let mut tags = Vec::new();
        for _ in 0..MAX_PAGES {
            let response = self.request_authorized(Method::GET, &url).await?;
            let listed = response.body.get("tags").ok_or(Error::Unexpected)?;
            let listed = listed.as_array().into_iter().flatten();
            tags.extend(listed.filter_map(Value::as_str).map(String::from));
            let Some(next) = response.next_link() else {
                return Ok(tags);
            };
            url = url.join(next).map_err(UrlError::from)?;
            if url.origin() != self.base.origin() {
                return Err(Error::Unexpected);
            }
        }
        Err(Error::TooLong)
    }

    pub async fn digest(&mut self, tag: &str) -> Result<String, Error> {
        let url = self.url("manifests", tag)?;
        let response = self.request_authorized(Method::HEAD, &url).await?;
        Ok(response
            .header("docker-content-digest")
            .ok_or(Error::Unexpected)?
            .into())
    }

    /// The tag's layer of this media type, checked against its digest. `None` if it has none.
    pub async fn layer(&mut self, tag: &str, media_type: &str) -> Result<Option<Vec<u8>>, Error> {
        let url = self.url("manifests", tag)?;
        let manifest = self.request_authorized(Method::GET, &url).await?.body;
        let mut layers = manifest["layers"].as_array().into_iter().flatten();
        let Some(layer) = layers.find(|layer| layer["mediaType"] == media_type) else {
            return Ok(None);
        };
        let digest = layer["digest"].as_str().ok_or(Error::Unexpected)?;
        let url = self.url("blobs", digest)?;
        let bytes = self.request_authorized(Method::GET, &url).await?.bytes;
        if digest != format!("sha256:{}", hex::encode(Sha256::digest(&bytes))) {
            return Err(Error::Corrupt);
        }
        Ok(Some(bytes))
    }

    fn url(&self, collection: &str, name: &str) -> Result<Url, Error> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| Error::Name)?
            .pop_if_empty()
            .extend([collection, name]);
        Ok(url)
    }

    async fn request_authorized(&mut self, method: Method, url: &Url) -> Result<Response, Error> {
        let response = self.request(method, url, http::MAX_BODY_BYTES).await?;
        let mut response = successful(response)?;
        response.body = serde_json::from_slice(&response.bytes).unwrap_or_default();
        Ok(response)
    }

    /// Sends a request, and again with a login if the registry itself asks for one.
    async fn request(
        &mut self,
        method: Method,
        url: &Url,
        max_bytes: usize,
    ) -> Result<Response, Error> {
        let (response, is_own) = self
            .send(&method, url, self.authorization.as_deref(), max_bytes)
            .await?;
        if response.status != StatusCode::UNAUTHORIZED || !is_own {
            return Ok(response);
        }
        self.authorization = self
            .authenticate(response.header("www-authenticate").unwrap_or_default())
            .await?;
        Ok(self
            .send(&method, url, self.authorization.as_deref(), max_bytes)
            .await?
            .0)
    }

    /// Follows redirects, and says whether the answer is from the origin of `first`. No other gets
    /// `authorization`.
    async fn send(
        &self,
        method: &Method,
        first: &Url,
        authorization: Option<&str>,
        max_bytes: usize,
    ) -> Result<(Response, bool), Error> {
        let (mut url, mut is_own) = (first.clone(), true);
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url.clone());
            if first.path().rsplit('/').nth(1) == Some("manifests") {
                request = request.header(ACCEPT, MANIFESTS);
            }
            if let Some(value) = authorization.filter(|_| is_own) {
                request = request.header(AUTHORIZATION, value);
            }
            let response = http::download(request, max_bytes).await?;
            let Some(next) = response
                .header("location")
                .filter(|_| response.status.is_redirection())
            else {
                return Ok((response, is_own));
            };
            url = self
                .outbound
                .url(url.join(next).map_err(UrlError::from)?.as_str())?;
            is_own &= url.origin() == first.origin();
            // A blob is checked against its digest. Anything else is only as good as its TLS.
            if first.scheme() == "https"
                && url.scheme() != "https"
                && first.path().rsplit('/').nth(1) != Some("blobs")
            {
                return Err(Error::Downgraded);
            }
        }
        Err(UrlError::Redirects.into())
    }

    /// The `Authorization` that answers a `WWW-Authenticate` header: our login, or a token got with it.
    async fn authenticate(&self, challenges: &str) -> Result<Option<String>, Error> {
        let mut parameters = bearer_parameters(challenges);
        let Some(realm) = parameters.remove("realm") else {
            return Ok(self.basic.clone());
        };
        let mut url = self.outbound.url(&realm)?;
        if url.scheme() != self.base.scheme() {
            return Err(Error::NoToken);
        }
        let wanted = ["service", "scope"].into_iter();
        url.query_pairs_mut()
            .extend_pairs(wanted.filter_map(|name| Some((name, parameters.get(name)?))));
        let (Response { status, bytes, .. }, _) = self
            .send(&Method::GET, &url, self.basic.as_deref(), MAX_TOKEN_BYTES)
            .await?;
        let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match (
            status,
            body["token"].as_str().or(body["access_token"].as_str()),
        ) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Err(Error::Denied),
            (status, _) if !status.is_success() => Err(Error::TokenStatus(status)),
            (_, Some(token)) => Ok(Some(format!("Bearer {token}"))),
            (_, None) => Err(Error::NoToken),
        }
    }
}

fn successful(response: Response) -> Result<Response, Error> {
    match response.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::Denied),
        StatusCode::NOT_FOUND => Err(Error::Missing),
        status if status.is_success() => Ok(response),
        status => Err(Error::Status(status)),
    }
}

/// The parameters of the Bearer challenge in a `WWW-Authenticate` header, by lower-case name.
fn bearer_parameters(challenges: &str) -> HashMap<String, String> {
    let bearer = http_auth::ChallengeParser::new(challenges)
        .map_while(Result::ok)
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let parameters = bearer.into_iter().flat_map(|challenge| challenge.params);
    parameters
        .map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped()))
        .collect()
}

/// The image as a container names it.
pub fn without_scheme(image: &str) -> &str {
    image.split_once("://").map_or(image, |(_, name)| name)
}

/// Splits an image name into scheme, registry host and repository path.
fn split_name(image: &str) -> Option<(&str, &str, String)> {
    let (scheme, name) = image.split_once("://").unwrap_or(("https", image));
    let (host, path) = match name.split_once('/') {
        Some(("docker.io" | "index.docker.io", path)) => (DOCKER_HUB, path),
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
        _ => (DOCKER_HUB, name),
    };
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let library = if host == DOCKER_HUB && !path.contains('/') {
        "library/"
    } else {
        ""
    };
    (path.split('/').all(is_word) && !host.contains('@'))
        .then(|| (scheme, host, format!("{library}{path}")))
}

/// The Basic `Authorization` that a `.dockerconfigjson` holds for `host`.
fn docker_login(config: &str, host: &str) -> Option<String> {
    let config: Value = serde_json::from_str(config).ok()?;
    let (_, entry) = config["auths"].as_object()?.iter().find(|(server, _)| {
        let server = without_scheme(server).split('/').next().unwrap_or_default();
        server == host || (host == DOCKER_HUB && matches!(server, "docker.io" | "index.docker.io"))
    })?;
    let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
    let login = Login {
        username: text("username"),
        password: text("password"),
        ..Login::default()
    };
    login
        .basic()
        .or_else(|| Some(format!("Basic {}", entry["auth"].as_str()?)))
}

/// A tag as a semantic version. A leading `v` and a missing patch number are allowed.
pub fn semantic(tag: &str) -> Option<semver::Version> {
    let text = tag.strip_prefix('v').unwrap_or(tag);
    text.parse().or_else(|_| format!("{text}.0").parse()).ok()
}

/// Semantic versions rank above other tags, in which runs of digits compare as numbers.
pub fn tag_order(one: &str, other: &str) -> Ordering {
    fn runs(tag: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = tag
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| {
            (
                if run[0].is_ascii_digit() {
                    run.len()
                } else {
                    0
                },
                run,
            )
        })
    }
    semantic(one)
        .cmp(&semantic(other))
        .then_with(|| runs(one).cmp(runs(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_a_container_runtime_reads_them() {
        for (image, expected) in [
            ("redis", Some(("https", DOCKER_HUB, "library/redis"))),
            (
                "docker.io/shop/cart",
                Some(("https", DOCKER_HUB, "shop/cart")),
            ),
            (
                "http://r.test:5000/cart",
                Some(("http", "r.test:5000", "cart")),
            ),
            ("r.test/cart:1", None),
            ("r.test/../cart", None),
        ] {
            let expected = expected.map(|(scheme, host, path)| (scheme, host, path.to_owned()));
            assert_eq!(split_name(image), expected, "{image}");
        }
    }

    #[test]
    fn the_bearer_challenge_is_found_among_others() {
        let header = r#"Basic realm="a", Bearer Realm="https://r.test/token",service=r.test,scope="repository:a:pull,push""#;
        let parameters = bearer_parameters(header);
        assert_eq!(parameters["realm"], "https://r.test/token");
        assert_eq!(parameters["service"], "r.test");
        assert_eq!(parameters["scope"], "repository:a:pull,push");
        assert!(bearer_parameters(r#"Basic realm="a""#).is_empty());
        assert!(bearer_parameters("").is_empty());
    }

    #[test]
    fn tags_rank_by_version() {
        let ranked = [
            "build-9",
            "build-10",
            "latest",
            "1.9.0",
            "2.0.0-rc.1",
            "v2.0.0",
            "2.9",
            "2.10",
        ];
        assert!(ranked.is_sorted_by(|a, b| tag_order(a, b).is_lt()));
    }

    #[test]
    fn a_docker_config_gives_only_its_own_hosts_login() {
        let config = r#"{"auths": {"https://r.test/v1/": {"auth": "YTpi"}}}"#;
        assert_eq!(
            docker_login(config, "r.test").as_deref(),
            Some("Basic YTpi")
        );
        assert_eq!(docker_login(config, "other.test"), None);
    }
}
