//! PromQL queries against Prometheus, or anything that speaks its HTTP API.

use std::time::Duration;

use prometheus_http_query::error::PrometheusError;
use prometheus_http_query::response::Data;
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use serde::Deserialize;

use super::cause;
use super::login::{self, Login, TENANT_HEADER};
use super::outbound::{Outbound, UrlError};

const MAX_RESPONSE_BYTES: usize = 1 << 20;
const MAX_MESSAGE_CHARS: usize = 300;
/// Asks Thanos to fail when a store is down, and not to answer from the rest. Others ignore it.
const PARTIAL_RESPONSE: &str = "partial_response";
/// Starts a remark on the query's style, which some versions of Prometheus list among the warnings.
const REMARK: &str = "PromQL info";

/// Why a query gave no number. No message quotes a credential, the URL, or a body that did not come
/// from the query API.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("the URL is refused: {0}")]
    Refused(#[from] UrlError),
    #[error(transparent)]
    Login(#[from] login::Error),
    #[error("cannot reach Prometheus: {0}")]
    Unreachable(String),
    #[error("the query timed out")]
    Timeout,
    #[error("Prometheus answered HTTP {0}")]
    Http(StatusCode),
    #[error("Prometheus rejected the query: {0}")]
    Rejected(String),
    #[error("the answer is larger than 1 MiB; aggregate the query to one series")]
    TooLarge,
    #[error("the answer is not a Prometheus scalar or instant vector")]
    Unexpected,
    #[error("the query returned no series")]
    Empty,
    #[error("the query returned {0} series; aggregate it to one")]
    Several(usize),
    #[error("the query returned NaN")]
    NotANumber,
    #[error("the query returned an infinite value")]
    Infinite,
    #[error("the answer is partial: {0}")]
    Partial(String),
    #[error("the server needs a tenant; give it as the Secret's key {TENANT_HEADER}")]
    NoTenant,
}

impl QueryError {
    /// The cause as one word, for a condition or an Event.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Refused(_) => "URLRefused",
            Self::Login(_) => "BadSecret",
            Self::Unreachable(_) => "Unreachable",
            Self::Timeout => "Timeout",
            Self::Http(_) => "HTTPError",
            Self::Rejected(_) => "QueryRejected",
            Self::TooLarge => "ResponseTooLarge",
            Self::Unexpected => "UnexpectedResponse",
            Self::Empty => "EmptyResult",
            Self::Several(_) => "MultipleSeries",
            Self::NotANumber => "NotANumber",
            Self::Infinite => "InfiniteValue",
            Self::Partial(_) => "PartialResult",
            Self::NoTenant => "MissingTenant",
        }
    }
}

/// One server. Clones share its connections.
#[derive(Clone)]
pub struct Prometheus {
    api: prometheus_http_query::Client,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Response {
    Success {
        data: Data,
        #[serde(default)]
        warnings: Option<Vec<String>>,
        /// How VictoriaMetrics says that a store did not answer.
        #[serde(default, rename = "isPartial")]
        is_partial: bool,
    },
    Error(PrometheusError),
}

impl Prometheus {
    pub fn new(outbound: &Outbound, url: &str, login: &Login) -> Result<Self, QueryError> {
        let url = outbound.url(url)?;
        let headers = login.authorization()?.map(|value| (AUTHORIZATION, value));
        let mut headers = HeaderMap::from_iter(headers);
        if !login.tenant.is_empty() {
            let tenant = login.tenant.parse().map_err(|_| login::Error::BadTenant)?;
            headers.insert(HeaderName::from_static("x-scope-orgid"), tenant);
        }
        let mut builder = outbound.client().default_headers(headers);
        if !login.ca.is_empty() {
            let roots =
                reqwest::Certificate::from_pem_bundle(login.ca.as_bytes()).unwrap_or_default();
            if roots.is_empty() {
                return Err(login::Error::BadCa.into());
            }
            builder = builder.tls_certs_only(roots);
        } else if url.scheme() == "http" {
            // Plain HTTP must work in an image without a trust store, and need not load one.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| transport_error(&error))?;
        let api = prometheus_http_query::Client::from(client, url.as_str().trim_end_matches('/'));
        Ok(Self {
            api: api.map_err(|error| transport_error(&error))?,
        })
    }

    /// The value now of a query that yields a scalar or exactly one series.
    pub async fn value(&self, query: &str, limit: Duration) -> Result<f64, QueryError> {
        let request = self.api.query(query).timeout(limit.as_millis() as i64);
        let request = request.query(PARTIAL_RESPONSE, false);
        single(fetch(request.get_raw(), limit).await?)
    }

    /// The samples of exactly one series, oldest first, over the `length` that leads up to `end`.
    pub async fn range(
        &self,
        query: &str,
        end: jiff::Timestamp,
        length: Duration,
        step: Duration,
        limit: Duration,
    ) -> Result<Vec<f64>, QueryError> {
        let (start, end) = (
            end.as_second().saturating_sub_unsigned(length.as_secs()),
            end.as_second(),
        );
        let request = self.api.query_range(query, start, end, step.as_secs_f64());
        let request = request.query(PARTIAL_RESPONSE, false);
        let Data::Matrix(series) =
            fetch(request.timeout(limit.as_millis() as i64).get_raw(), limit).await?
        else {
            return Err(QueryError::Unexpected);
        };
        let samples: Vec<_> = match series.as_slice() {
            [] => return Err(QueryError::Empty),
            [one] => one.samples().iter().map(|sample| sample.value()).collect(),
            several => return Err(QueryError::Several(several.len())),
        };
        samples.into_iter().map(finite).collect()
    }
}

/// Sends a request and decodes its answer, within the limits of time and size.
async fn fetch(
    request: impl Future<Output = Result<reqwest::Response, prometheus_http_query::Error>>,
    limit: Duration,
) -> Result<Data, QueryError> {
    let exchange = async {
        let mut response = request.await.map_err(|error| transport_error(&error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| transport_error(&error))?
        {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(QueryError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        decode(response.status(), &body)
    };
    let response = tokio::time::timeout(limit, exchange).await;
    response.unwrap_or(Err(QueryError::Timeout))
}

fn decode(status: StatusCode, body: &[u8]) -> Result<Data, QueryError> {
    let shortened = |text: &str| text.chars().take(MAX_MESSAGE_CHARS).collect();
    match serde_json::from_slice(body) {
        // A warning means that a store failed, or that samples were dropped.
        Ok(Response::Success {
            data,
            warnings,
            is_partial,
        }) if status.is_success() => {
            let mut warnings = warnings.iter().flatten();
            match warnings.find(|warning| !warning.starts_with(REMARK)) {
                Some(warning) => Err(QueryError::Partial(shortened(warning))),
                None if is_partial => Err(QueryError::Partial("a store did not answer".into())),
                None => Ok(data),
            }
        }
        _ if status == StatusCode::UNAUTHORIZED && body.trim_ascii() == b"no org id" => {
            Err(QueryError::NoTenant)
        }
        Ok(Response::Error(error)) if error.is_timeout() => Err(QueryError::Timeout),
        Ok(Response::Error(error)) if error.is_bad_data() || error.is_execution() => {
            Err(QueryError::Rejected(shortened(error.message())))
        }
        _ if status.is_success() => Err(QueryError::Unexpected),
        _ => Err(QueryError::Http(status)),
    }
}

fn single(data: Data) -> Result<f64, QueryError> {
    let value = match data {
        Data::Scalar(sample) => sample.value(),
        Data::Vector(series) => match series.as_slice() {
            [] => return Err(QueryError::Empty),
            [one] => one.sample().value(),
            several => return Err(QueryError::Several(several.len())),
        },
        Data::Matrix(_) => return Err(QueryError::Unexpected),
    };
    finite(value)
}

/// A division by zero gives these, and an infinity would pass any threshold on one side.
fn finite(value: f64) -> Result<f64, QueryError> {
    if value.is_nan() {
        Err(QueryError::NotANumber)
    } else if value.is_infinite() {
        Err(QueryError::Infinite)
    } else {
        Ok(value)
    }
}

fn transport_error(error: &(dyn std::error::Error + 'static)) -> QueryError {
    match cause::find::<UrlError>(error) {
        Some(refused) => refused.clone().into(),
        None => QueryError::Unreachable(cause::innermost(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_that_prometheus_rarely_gives_are_told_apart() {
        let read = |code, body: &str| {
            decode(StatusCode::from_u16(code).unwrap(), body.as_bytes()).and_then(single)
        };
        let infinite = r#"{"status":"success","data":{"resultType":"scalar","result":[1,"+Inf"]}}"#;
        let slow = r#"{"status":"error","errorType":"timeout","error":"query timed out"}"#;
        assert!(matches!(read(200, infinite), Err(QueryError::Infinite)));
        assert!(matches!(
            read(401, "no org id\n"),
            Err(QueryError::NoTenant)
        ));
        assert!(matches!(read(503, slow), Err(QueryError::Timeout)));
        assert!(matches!(
            read(200, "<html>a private page"),
            Err(QueryError::Unexpected)
        ));
        assert!(matches!(
            read(502, infinite),
            Err(QueryError::Http(StatusCode::BAD_GATEWAY))
        ));
    }
}
