//! PromQL queries against Prometheus, or anything that speaks its HTTP API.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use k8s_openapi::ByteString;
use prometheus_http_query::error::PrometheusError;
use prometheus_http_query::response::Data;
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde::Deserialize;

use super::outbound::{Outbound, Refusal};

const MAX_RESPONSE_BYTES: usize = 1 << 20;
const MAX_MESSAGE_CHARS: usize = 300;

/// Why a query gave no number. No message quotes a credential, the URL, or a body that did not come
/// from the query API.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum QueryError {
    #[error("the URL is refused: {0}")]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Credentials(String),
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
}

impl QueryError {
    /// The cause as one word, for a condition or an Event.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Refused(_) => "URLRefused",
            Self::Credentials(_) => "BadSecret",
            Self::Unreachable(_) => "Unreachable",
            Self::Timeout => "Timeout",
            Self::Http(_) => "HTTPError",
            Self::Rejected(_) => "QueryRejected",
            Self::TooLarge => "ResponseTooLarge",
            Self::Unexpected => "UnexpectedResponse",
            Self::Empty => "EmptyResult",
            Self::Several(_) => "MultipleSeries",
            Self::NotANumber => "NotANumber",
        }
    }
}

/// How to authenticate to a server, and whom to trust for it.
#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    authorization: Option<HeaderValue>,
    ca: Option<Vec<u8>>,
}

impl Credentials {
    /// The data of a Secret, for [`Self::from_secret`].
    pub async fn fetch(
        client: &kube::Client,
        namespace: &str,
        name: &str,
    ) -> Result<BTreeMap<String, ByteString>, QueryError> {
        let data = super::login::secret_bytes(client, namespace, name).await;
        data.map_err(|error| QueryError::Credentials(error.to_string()))
    }

    /// Reads a Secret's `token`, or `username` and `password`, and its `ca.crt`.
    pub fn from_secret(data: &BTreeMap<String, ByteString>) -> Result<Self, QueryError> {
        let bad = |problem: &str| QueryError::Credentials(format!("the Secret {problem}"));
        // A value made from a file usually ends in a line break that is no part of it.
        let line = |key: &str| {
            let value = data.get(key)?.0.as_slice();
            let value = value.strip_suffix(b"\n").unwrap_or(value);
            Some(value.strip_suffix(b"\r").unwrap_or(value))
        };
        let ca = data.get("ca.crt").map(|pem| pem.0.clone());
        let header = match (line("token"), line("username"), line("password")) {
            (Some(token), None, None) => Some([b"Bearer ", token].concat()),
            (None, Some(user), Some(password)) => {
                let pair = [user, b":", password].concat();
                let encoded = base64::engine::general_purpose::STANDARD.encode(pair);
                Some(format!("Basic {encoded}").into_bytes())
            }
            (None, None, None) if ca.is_some() => None,
            (None, None, None) => return Err(bad("has no token, username, password or ca.crt")),
            _ => return Err(bad("must hold either token, or both username and password")),
        };
        let mut authorization = header
            .map(|bytes| HeaderValue::from_bytes(&bytes))
            .transpose()
            .map_err(|_| bad("has a token that cannot be sent in a header"))?;
        if let Some(value) = &mut authorization {
            value.set_sensitive(true);
        }
        Ok(Self { authorization, ca })
    }
}

/// One server. Clones share its connections.
#[derive(Clone)]
pub struct Prometheus {
    api: prometheus_http_query::Client,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Answer {
    Success { data: Data },
    Error(PrometheusError),
}

impl Prometheus {
    pub fn new(outbound: &Outbound, url: &str, login: &Credentials) -> Result<Self, QueryError> {
        let url = outbound.url(url)?;
        let headers = login
            .authorization
            .iter()
            .map(|value| (AUTHORIZATION, value.clone()));
        let mut builder = outbound
            .client()
            .default_headers(HeaderMap::from_iter(headers));
        if let Some(pem) = &login.ca {
            let roots = reqwest::Certificate::from_pem_bundle(pem).unwrap_or_default();
            if roots.is_empty() {
                let problem = "the Secret's ca.crt holds no PEM certificate";
                return Err(QueryError::Credentials(problem.into()));
            }
            builder = builder.tls_certs_only(roots);
        } else if url.scheme() == "http" {
            // Plain HTTP must work in an image without a trust store, and need not load one.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| failure(&error))?;
        let api = prometheus_http_query::Client::from(client, url.as_str().trim_end_matches('/'));
        Ok(Self {
            api: api.map_err(|error| failure(&error))?,
        })
    }

    /// The value now of a query that yields a scalar or exactly one series.
    pub async fn value(&self, query: &str, limit: Duration) -> Result<f64, QueryError> {
        let request = self.api.query(query).timeout(limit.as_millis() as i64);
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
        if samples.iter().any(|value| value.is_nan()) {
            return Err(QueryError::NotANumber);
        }
        Ok(samples)
    }
}

/// Sends a request and decodes its answer, within the limits of time and size.
async fn fetch(
    request: impl Future<Output = Result<reqwest::Response, prometheus_http_query::Error>>,
    limit: Duration,
) -> Result<Data, QueryError> {
    let exchange = async {
        let mut response = request.await.map_err(|error| failure(&error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| failure(&error))? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(QueryError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        decode(response.status(), &body)
    };
    let answer = tokio::time::timeout(limit, exchange).await;
    answer.unwrap_or(Err(QueryError::Timeout))
}

fn decode(status: StatusCode, body: &[u8]) -> Result<Data, QueryError> {
    match serde_json::from_slice(body) {
        Ok(Answer::Success { data }) if status.is_success() => Ok(data),
        Ok(Answer::Error(error)) if error.is_timeout() => Err(QueryError::Timeout),
        Ok(Answer::Error(error)) if error.is_bad_data() || error.is_execution() => {
            let message = error.message().chars().take(MAX_MESSAGE_CHARS);
            Err(QueryError::Rejected(message.collect()))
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
    if value.is_nan() {
        return Err(QueryError::NotANumber);
    }
    Ok(value)
}

/// Keeps only the innermost cause, since the outer ones quote the URL.
fn failure(error: &(dyn std::error::Error + 'static)) -> QueryError {
    if let Some(refusal) = Refusal::behind(error) {
        return refusal.clone().into();
    }
    let causes = std::iter::successors(Some(error), |error| error.source());
    QueryError::Unreachable(causes.last().unwrap_or(error).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(pairs: &[(&str, &str)]) -> Result<Credentials, QueryError> {
        let entry = |(key, value): &(&str, &str)| (key.to_string(), ByteString((*value).into()));
        Credentials::from_secret(&pairs.iter().map(entry).collect())
    }

    #[test]
    fn a_secret_gives_one_header_without_its_line_break() {
        let header = |pairs| secret(pairs).unwrap().authorization.unwrap();
        assert_eq!(header(&[("token", "abc\r\n")]), "Bearer abc");
        assert_eq!(
            header(&[("username", "a"), ("password", "b \n")]),
            "Basic YTpiIA=="
        );
        assert!(header(&[("token", "abc")]).is_sensitive());
    }

    #[test]
    fn a_bad_secret_is_described_without_its_values() {
        for (pairs, problem) in [
            (&[("tokn", "hunter2")][..], "has no token"),
            (&[("password", "hunter2")], "both username and password"),
            (&[("token", "hunter2"), ("username", "a")], "either token"),
            (&[("token", "hunter2\nX: y")], "cannot be sent"),
        ] {
            let message = secret(pairs).err().unwrap().to_string();
            assert!(
                message.contains(problem) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }

    #[test]
    fn answers_that_prometheus_rarely_gives_are_told_apart() {
        let read = |code, body: &str| {
            decode(StatusCode::from_u16(code).unwrap(), body.as_bytes()).and_then(single)
        };
        let infinite = r#"{"status":"success","data":{"resultType":"scalar","result":[1,"+Inf"]}}"#;
        let slow = r#"{"status":"error","errorType":"timeout","error":"query timed out"}"#;
        assert_eq!(read(200, infinite), Ok(f64::INFINITY));
        assert_eq!(read(503, slow), Err(QueryError::Timeout));
        assert_eq!(
            read(200, "<html>a private page"),
            Err(QueryError::Unexpected)
        );
        assert_eq!(
            read(502, infinite),
            Err(QueryError::Http(StatusCode::BAD_GATEWAY))
        );
    }
}
