//! Requests to a git host's API: credentials, pages and rate limits.

use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ETAG, IF_NONE_MATCH};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::cache::{self, Cache, Key, Tables};
use crate::http::{self, Response};
use crate::outbound::Outbound;
use crate::program::one_line;

const MAX_PAGES: usize = 100;
/// The smallest of the hosts' page sizes.
const GITEA_PAGE: usize = 50;
const USUAL_WAIT_SECONDS: i64 = 60;
const LONGEST_WAIT_SECONDS: i64 = 3600;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot ask the git host's API: {0}")]
    Http(#[from] http::Error),
    #[error("the git URL does not end in OWNER/REPOSITORY")]
    Address,
    #[error("the git host limits requests until {0:.0}")]
    RateLimited(Timestamp),
    #[error("the git host's API answered HTTP {0}: {1}")]
    Status(StatusCode, String),
    #[error("the git host's answer is not what its API promises; check spec.git.provider")]
    Unexpected,
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Http(http::Error::Unreachable(_)) | Self::RateLimited(_) => true,
            Self::Status(status, _) => status.is_server_error(),
            _ => false,
        }
    }
}

pub(super) struct Api {
    client: reqwest::Client,
    base: Url,
    credential: Option<(&'static str, String)>,
    cache: Cache,
}

impl Api {
    pub(super) fn new(
        outbound: &Outbound,
        cache: &Cache,
        base: &str,
        credential: Option<(&'static str, String)>,
        ca: &str,
    ) -> Result<Self, http::Error> {
        let base = outbound.url(base)?;
        // A redirect would carry GitLab's header to another host.
        let client = http::builder(outbound, &base, ca)?
            .redirect(Policy::none())
            .build()?;
        Ok(Self {
            client,
            base,
            credential,
            cache: cache.clone(),
        })
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.cache.0
    }

    /// The key under which this token remembers something of `path` in this repository.
    pub(super) fn key(&self, path: &str) -> Key {
        self.key_of(&format!("{}{path}", self.base))
    }

    fn key_of(&self, address: &str) -> Key {
        let token = self.credential.as_ref().map_or("", |(_, token)| token);
        cache::key(token, address)
    }

    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Error> {
        let request = self.request(method, path);
        let request = body.into_iter().fold(request, RequestBuilder::json);
        Ok(self.send(request).await?.body)
    }

    /// Every page, up to the one on which an item `is_past`.
    pub(super) async fn list(
        &self,
        path: &str,
        query: &[(&str, String)],
        is_past: &(dyn Fn(&Value) -> bool + Sync),
    ) -> Result<Vec<Value>, Error> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let paging = [("page", page), ("per_page", 100), ("limit", GITEA_PAGE)];
            let request = self.request(Method::GET, path).query(query).query(&paging);
            let response = self.send(request).await?;
            let listed = response.body.as_array().ok_or(Error::Unexpected)?;
            items.extend_from_slice(listed);
            // Gitea gives some lists a total and no link.
            let total = response
                .header("x-total-count")
                .and_then(|count| count.parse().ok());
            let has_more = response.next_link().is_some()
                || total.is_some_and(|total: usize| total > items.len());
            if !has_more || listed.last().is_none_or(is_past) {
                return Ok(items);
            }
        }
        Err(http::Error::TooLarge(http::MAX_BODY_BYTES >> 20).into())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.base));
        self.credential
            .iter()
            .fold(request, |request, (name, value)| {
                request.header(*name, value)
            })
    }

    /// Sends nothing while the host limits this token, and asks whether a known answer has changed.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let (tables, now) = (self.tables(), Timestamp::now());
        let host = self.key_of(&self.base.origin().ascii_serialization());
        if let Some(until) = tables.limits.get(&host).filter(|until| *until > now) {
            return Err(Error::RateLimited(until));
        }
        let mut request = request.build().map_err(http::Error::from)?;
        let key = (request.method() == Method::GET).then(|| self.key_of(request.url().as_str()));
        let known = key.and_then(|key| tables.answers.get(&key));
        if let Some(tag) = known.as_ref().and_then(|(headers, _)| headers.get(ETAG)) {
            request.headers_mut().insert(IF_NONE_MATCH, tag.clone());
        }
        let request = RequestBuilder::from_parts(self.client.clone(), request);
        let response = http::send(request).await?;
        if let (StatusCode::NOT_MODIFIED, Some((headers, bytes))) = (response.status, known) {
            return Ok(Response {
                status: StatusCode::OK,
                body: serde_json::from_slice(&bytes).unwrap_or_default(),
                headers,
                bytes,
            });
        }
        if let Some(until) = limited_until(&response, Timestamp::now()) {
            tables.limits.insert(host, until, 0);
            return Err(Error::RateLimited(until));
        }
        if !response.status.is_success() {
            return Err(refusal(&response));
        }
        // A full page stays the same when a further one appears, so its headers could go stale.
        let is_full_page =
            (response.body.as_array()).is_some_and(|items| items.len() >= GITEA_PAGE);
        if let Some(key) = key.filter(|_| response.headers.contains_key(ETAG) && !is_full_page) {
            let answer = (response.headers.clone(), response.bytes.clone());
            tables.answers.insert(key, answer, response.bytes.len());
        }
        Ok(response)
    }
}

fn refusal(response: &Response) -> Error {
    let messages = ["/errors/0/message", "/message/0", "/message", "/error"].into_iter();
    let mut messages = messages.filter_map(|pointer| response.body.pointer(pointer)?.as_str());
    Error::Status(
        response.status,
        one_line(
            messages
                .next()
                .unwrap_or("check spec.git.provider and the token"),
        ),
    )
}

/// Recognises GitHub's secondary rate limit, a 403 that may differ from others only in its message.
fn mentions_rate_limit(body: &Value) -> bool {
    (body["message"].as_str()).is_some_and(|message| message.contains("rate limit"))
}

/// When to try again, if the response is a rate limit. GitHub sends a 403 for one, as well as a 429.
fn limited_until(response: &Response, now: Timestamp) -> Option<Timestamp> {
    let number = |name: &str| response.header(name)?.parse::<i64>().ok();
    let reset = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
        number(&format!("{prefix}-reset"))
            .filter(|_| number(&format!("{prefix}-remaining")) == Some(0))
    });
    let wait = number("retry-after").or(reset.map(|at| at.saturating_sub(now.as_second())));
    let is_limited = response.status == StatusCode::TOO_MANY_REQUESTS
        || response.status == StatusCode::FORBIDDEN
            && (wait.is_some() || mentions_rate_limit(&response.body));
    let wait = wait
        .unwrap_or(USUAL_WAIT_SECONDS)
        .clamp(1, LONGEST_WAIT_SECONDS);
    now.checked_add(SignedDuration::from_secs(wait))
        .ok()
        .filter(|_| is_limited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_403_is_a_rate_limit_only_if_it_says_so() {
        let until = |message: &str| {
            let response = Response {
                status: StatusCode::FORBIDDEN,
                headers: Default::default(),
                body: serde_json::json!({"message": message}),
                bytes: Vec::new(),
            };
            limited_until(&response, Timestamp::UNIX_EPOCH).map(Timestamp::as_second)
        };
        assert_eq!(until("You have exceeded a secondary rate limit"), Some(60));
        assert_eq!(until("Resource not accessible"), None);
    }
}
