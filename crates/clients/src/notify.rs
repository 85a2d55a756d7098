//! Posts a notification as JSON. A body with `text` suits a Slack incoming webhook.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::redirect::Policy;
use serde_json::Value;

use super::http;
use super::outbound::Outbound;

const PAUSES: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(5),
    Duration::from_secs(25),
];

/// Why a notification was not delivered. No message quotes the URL, which is often the secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("the receiver answered HTTP {0}")]
    Status(StatusCode),
}

/// Tries again for half a minute while the receiver is down, so run it in a task of its own.
pub async fn post(
    outbound: &Outbound,
    url: &str,
    authorization: &str,
    body: &Value,
) -> Result<(), Error> {
    post_as(outbound, url, authorization, "application/json", body).await
}

/// [`post`], for JSON of another media type.
pub async fn post_as(
    outbound: &Outbound,
    url: &str,
    authorization: &str,
    media_type: &str,
    body: &Value,
) -> Result<(), Error> {
    let url = outbound.url(url).map_err(http::Error::from)?;
    // A redirect would turn the POST into a GET and report success.
    let client = http::builder(outbound, &url, "")?.redirect(Policy::none());
    let client = client.build().map_err(http::Error::from)?;
    let mut pauses = PAUSES.into_iter();
    loop {
        let request = client.post(url.clone()).header(CONTENT_TYPE, media_type);
        let mut request = request.body(body.to_string());
        if !authorization.is_empty() {
            request = request.header(AUTHORIZATION, authorization);
        }
        let (error, is_transient) = match http::send(request).await.map(|answer| answer.status) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) => (
                Error::Status(status),
                status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
            ),
            Err(error @ http::Error::Unreachable(_)) => (error.into(), true),
            Err(error) => (error.into(), false),
        };
        match pauses.next() {
            Some(pause) if is_transient => tokio::time::sleep(pause).await,
            _ => return Err(error),
        }
    }
}

/// Keeps users' text from being read as a Slack link or mention.
pub fn slack_text(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
