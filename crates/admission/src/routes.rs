//! The HTTP edge of the webhook, and what it logs and counts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{self, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use prometheus_client::registry::Registry;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::handlers::{Admission, Call};
use super::head::Head;
use super::metrics::{Metrics, Outcome};
use super::review::{ReadError, Request, Response};
use super::route::Route;
use crate::evaluator::{Cause, Error, Evaluator, FairPool, QueryKind};
use tidegate_runtime::http::Peer;
use tidegate_runtime::{body, telemetry};

/// The API server's default and longest time-outs for a webhook.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Even a shallow parse of a review larger than this would hold up an I/O thread.
const INLINE_READ_BYTES: usize = 256 << 10;
/// More than a review of [`INLINE_READ_BYTES`] can hold, so only larger ones are counted.
const MAX_VALUES: usize = 300_000;

/// Why a request gets an HTTP error in place of an AdmissionReview.
#[derive(Debug, thiserror::Error)]
enum RequestError {
    #[error(transparent)]
    Body(#[from] body::Error),
    #[error(transparent)]
    Review(#[from] ReadError),
}

impl RequestError {
    fn status(&self) -> StatusCode {
        match self {
            Self::Body(error) => error.status(),
            Self::Review(_) => StatusCode::BAD_REQUEST,
        }
    }
}

/// A `POST` route for each [`Route`]. Unless the server
/// `authenticates_callers`, the evaluator is told each one's address.
pub fn routes(
    evaluator: Arc<Evaluator>,
    authenticates_callers: bool,
    registry: &mut Registry,
) -> Router {
    let webhook = Arc::new(Webhook {
        admission: Admission {
            evaluator,
            pool: FairPool::default(),
        },
        authenticates_callers,
        bodies: body::Reader::default(),
        metrics: Metrics::new(registry),
    });
    let handler = |route| {
        let webhook = webhook.clone();
        post(move |request| webhook.handle(route, request))
    };
    Router::new()
        .route("/mutate", handler(Route::Mutate))
        .route("/validate", handler(Route::Validate))
        .route("/mutate-pod", handler(Route::MutatePod))
        .route("/pin-pod", handler(Route::PinPod))
        .route("/validate-helm", handler(Route::ValidateHelm))
        .route("/validate-config", handler(Route::ValidateConfig))
}

struct Webhook {
    admission: Admission,
    authenticates_callers: bool,
    bodies: body::Reader,
    metrics: Metrics,
}

impl Webhook {
    async fn handle(
        self: Arc<Self>,
        route: Route,
        request: http::Request<Body>,
    ) -> axum::response::Response {
        let start = Instant::now();
        let span = tracing::info_span!(
            "admission",
            otel.name = route.name(),
            otel.kind = "server",
            uid = Empty,
            subject = Empty,
            allowed = Empty,
        );
        if let Some(parent) = request.headers().get(telemetry::TRACEPARENT) {
            telemetry::set_parent(&span, parent.to_str().unwrap_or_default());
        }
        let answered = self.review(route, request, start).instrument(span).await;
        let (outcome, response) = answered.unwrap_or_else(|error| {
            let (status, reason) = (error.status(), error.to_string());
            let code = status.as_u16();
            tracing::warn!(route = route.name(), code, reason, "refused");
            (Outcome::Refused, (status, reason + "\n").into_response())
        });
        self.metrics.record(route, outcome, start.elapsed());
        response
    }

    async fn review(
        &self,
        route: Route,
        request: http::Request<Body>,
        start: Instant,
    ) -> Result<(Outcome, axum::response::Response), RequestError> {
        let timeout = evaluation_timeout(request.uri().query());
        let peer = request.extensions().get::<Peer>().map(|peer| peer.0);
        let body = self.bodies.read(request.into_body()).await?;
        let caller = peer.filter(|_| !self.authenticates_callers);
        let limit = || whole_milliseconds(timeout.saturating_sub(start.elapsed()));
        let has_head = route == Route::Validate && body.len() <= INLINE_READ_BYTES;
        let head = has_head.then(|| Head::of(&body)).flatten();
        let mut failure = None;
        if let Some(request) = head.as_ref().and_then(Head::workload_write) {
            let call = Call {
                body: &body,
                request: &request,
                caller,
                limit: limit(),
                is_unread: true,
            };
            match self.admission.ask(QueryKind::Validate, &call).await {
                Ok(response) => return Ok(reply(route, &request, Ok(response))),
                Err(error) if error.cause == Cause::Malformed => {}
                // The evaluator may not have read it, so the head cannot be trusted.
                Err(error) => failure = Some(error),
            }
        }
        let request = match body.len() {
            ..=INLINE_READ_BYTES => Request::read(&body),
            _ => tokio::task::block_in_place(|| Request::read_at_most(MAX_VALUES, &body)),
        }?;
        if let Some(error) = failure {
            return Ok(reply(route, &request, Err(error)));
        }
        let call = Call {
            body: &body,
            request: &request,
            caller,
            limit: limit(),
            is_unread: false,
        };
        let result = match route {
            Route::Mutate => self.admission.mutate(&call).await,
            Route::Validate => self.admission.validate(&call).await,
            Route::MutatePod => self.admission.mutate_pod(&call).await,
            Route::PinPod => Admission::pin_pod(&call),
            Route::ValidateHelm => self.admission.ask(QueryKind::Helm, &call).await,
            Route::ValidateConfig => self.admission.ask(QueryKind::Configuration, &call).await,
        };
        Ok(reply(route, &request, result))
    }
}

/// Logs the result, and puts it into an AdmissionReview.
fn reply(
    route: Route,
    request: &Request,
    result: Result<Response, Error>,
) -> (Outcome, axum::response::Response) {
    let (outcome, response) = match result {
        Ok(response) if response.denial.is_some() => (Outcome::Denied, response),
        Ok(response) => (Outcome::Allowed, response),
        Err(error) => {
            let response = Response {
                ends_connection: error.cause.is_of_this_replica(),
                ..fail(route, request, &error)
            };
            (Outcome::Failed(error.cause), response)
        }
    };
    if !response.is_bare {
        log(request, &response);
    }
    // The API server reuses the connection that answered last, so every retry would come back
    // to a replica that is slow to fail.
    let close = (response.ends_connection).then_some([(header::CONNECTION, "close")]);
    let review = Json(response.into_review(&request.uid));
    (outcome, (close, review).into_response())
}

/// How long a review may take: four fifths of the time-out that the API server names in the query.
fn evaluation_timeout(query: Option<&str>) -> Duration {
    let mut pairs = query.unwrap_or_default().split('&');
    let named = pairs.find_map(|pair| pair.strip_prefix("timeout=")?.parse().ok());
    let named = named.and_then(|timeout: jiff::SignedDuration| timeout.try_into().ok());
    named.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT) * 4 / 5
}

/// Rounds a limit down, so that a denial that quotes it reads well.
fn whole_milliseconds(limit: Duration) -> Duration {
    Duration::new(limit.as_secs(), limit.subsec_millis() * 1_000_000)
}

/// The response when there is no verdict: the validator fails closed, and the mutators open.
fn fail(route: Route, request: &Request, error: &Error) -> Response {
    if route == Route::MutatePod {
        tracing::warn!(namespace = request.object_namespace(), reason = %error, "a pod goes unchecked");
        return Response::default();
    }
    if route == Route::PinPod {
        tracing::warn!(namespace = request.object_namespace(), reason = %error, "a pod goes unpinned");
        return Response::default();
    }
    if route == Route::Mutate {
        tracing::debug!(uid = &*request.uid, reason = %error, "not stamped");
        return Response::default();
    }
    // Their webhooks fail open, since a workload must be able to get more room while we are down.
    if matches!(&*request.sub_resource, "resize" | "scale") {
        tracing::warn!(subject = request.subject(), reason = %error, "a change of size goes unchecked");
        return Response::default();
    }
    // So do these, since Secrets and ConfigMaps must be writable while we are down.
    if matches!(route, Route::ValidateHelm | Route::ValidateConfig) {
        tracing::warn!(subject = request.subject(), reason = %error, "a release goes unchecked");
        return Response::default();
    }
    // Its webhook only notes who deletes, and a freeze must be liftable while we are down.
    if &*request.operation == "DELETE" {
        tracing::warn!(subject = request.subject(), reason = %error, "a deletion goes unnoted");
        return Response::default();
    }
    let subject = request.subject();
    let advice = match error.cause.is_transient() {
        true => "; retry shortly",
        false => "",
    };
    Response::denying(format!(
        "tidegate could not judge {subject}: {error}{advice}"
    ))
}

/// One line for each denial, and for each write admitted past a closed gate.
fn log(request: &Request, response: &Response) {
    let span = Span::current();
    if !span.is_disabled() {
        span.record("uid", &*request.uid)
            .record("subject", request.subject())
            .record("allowed", response.denial.is_none());
    }
    let verdict = match response.denial {
        Some(_) => "denied",
        None if !response.audit.is_empty() => "admitted",
        None => return,
    };
    let audit = |key| response.audit.get(key).map(String::as_str);
    tracing::info!(
        uid = &*request.uid,
        operation = &*request.operation,
        kind = &*request.kind.kind,
        namespace = request.object_namespace(),
        name = &*request.name,
        user = &*request.user_info.username,
        dry_run = request.dry_run.unwrap_or(response.is_dry_run),
        reason = response.denial.as_deref(),
        failed_gates = audit("failed-gates"),
        overrides = audit("overrides"),
        "{verdict}"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_evaluation_ends_before_the_api_server_times_out() {
        let cases = [
            (None, 8_000),
            (Some("timeout=1s"), 800),
            (Some("a=b&timeout=5s"), 4_000),
            (Some("timeout=1h"), 24_000),
            (Some("timeout=-5s"), 8_000),
            (Some("timeout=soon"), 8_000),
        ];
        for (query, milliseconds) in cases {
            assert_eq!(
                evaluation_timeout(query).as_millis(),
                milliseconds,
                "{query:?}"
            );
        }
    }
}
