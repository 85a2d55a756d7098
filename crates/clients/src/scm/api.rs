//! Requests to a git host's API: credentials, pages and rate limits.

use jiff::{SignedDuration, Timestamp};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use crate::http::{self, Answer};
use crate::outbound::Outbound;
use crate::program::one_line;

const MAX_PAGES: usize = 100;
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
}

impl Api {
    pub fn new(
        outbound: &Outbound,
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
        })
    }

    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Error> {
        let request = self.request(method, path);
        Ok(send(body.into_iter().fold(request, RequestBuilder::json))
            .await?
            .body)
    }

    /// Every page, up to the one on which an item `is_past`.
    pub async fn list(
        &self,
        path: &str,
        query: &[(&str, String)],
        is_past: &(dyn Fn(&Value) -> bool + Sync),
    ) -> Result<Vec<Value>, Error> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let paging = [("page", page), ("per_page", 100), ("limit", 50)];
            let answer = send(self.request(Method::GET, path).query(query).query(&paging)).await?;
            let listed = answer.body.as_array().ok_or(Error::Unexpected)?;
            items.extend_from_slice(listed);
            // Gitea gives some lists a total and no link.
            let total = answer
                .header("x-total-count")
                .and_then(|it| it.parse().ok());
            let has_more =
                answer.next_link().is_some() || total.is_some_and(|it: usize| it > items.len());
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
}

async fn send(request: RequestBuilder) -> Result<Answer, Error> {
    let answer = http::send(request).await?;
    if answer.status.is_success() {
        return Ok(answer);
    }
    if let Some(until) = limited_until(&answer, Timestamp::now()) {
        return Err(Error::RateLimited(until));
    }
    let said = ["/errors/0/message", "/message/0", "/message", "/error"].into_iter();
    let mut said = said.filter_map(|pointer| answer.body.pointer(pointer)?.as_str());
    Err(Error::Status(
        answer.status,
        one_line(
            said.next()
                .unwrap_or("check spec.git.provider and the token"),
        ),
    ))
}

/// GitHub also says so with a 403, and its secondary limit may come with no header at all.
fn limited_until(answer: &Answer, now: Timestamp) -> Option<Timestamp> {
    let number = |name: &str| answer.header(name)?.parse::<i64>().ok();
    let reset = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
        number(&format!("{prefix}-reset"))
            .filter(|_| number(&format!("{prefix}-remaining")) == Some(0))
    });
    let wait = number("retry-after").or(reset.map(|at| at.saturating_sub(now.as_second())));
    let says_so = answer.body["message"]
        .as_str()
        .is_some_and(|it| it.contains("rate limit"));
    let is_limited = answer.status == StatusCode::TOO_MANY_REQUESTS
        || answer.status == StatusCode::FORBIDDEN && (wait.is_some() || says_so);
    let wait = wait
        .unwrap_or(USUAL_WAIT_SECONDS)
        .clamp(1, LONGEST_WAIT_SECONDS);
    now.checked_add(SignedDuration::from_secs(wait))
        .ok()
        .filter(|_| is_limited)
}
