//! The ways in over HTTP: Bundles from CI, and pull request events from the git host.
//!
//! Standbys serve these too, so both act only through the API server.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::lineage;
use crate::state::REFRESH;
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, BundleSpec, PRStatus, Pipeline, PromotionStep};
use tidegate_api::{self as api, Shape, names};
use tidegate_clients::cluster::Objects;
use tidegate_clients::signature;
use tidegate_controller::Context;
use tidegate_controller::listener::Listener;
use tidegate_runtime::body::Reader;

/// The label that finds a PRStatus from its pull request's address.
pub(super) const REQUEST_LABEL: &str = "tidegate.io/pull-request";

const MAX_BUNDLE_BYTES: usize = 1 << 20;
const BUNDLES_PER_WINDOW: usize = 60;
const WINDOW: Duration = Duration::from_secs(60);
const NAME_ATTEMPTS: usize = 5;

struct HttpError(StatusCode, String);

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(json!({"error": self.1}))).into_response();
        if self.0 == StatusCode::TOO_MANY_REQUESTS {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, WINDOW.as_secs().into());
        }
        response
    }
}

impl From<kube::Error> for HttpError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 422) => {
                bad_request(status.message)
            }
            error => {
                tracing::warn!(%error, "cannot serve a request");
                Self(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "the API server failed; try again".into(),
                )
            }
        }
    }
}

fn bad_request(cause: impl ToString) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, cause.to_string())
}

struct Intake {
    context: Arc<Context>,
    listener: Listener,
    reader: Reader,
    /// When each of the last minute's Bundles was asked for.
    recent: Mutex<VecDeque<Instant>>,
}

/// The HTTP routes. One whose secret is not set is left out.
pub fn routes(context: &Arc<Context>, listener: &Listener) -> Router {
    let intake = Arc::new(Intake {
        context: context.clone(),
        listener: listener.clone(),
        reader: Reader::default(),
        recent: Mutex::default(),
    });
    let mut routes = Router::new();
    if !listener.bundle_api_token().is_empty() {
        let intake = intake.clone();
        routes = routes.route(
            "/api/v1/bundles",
            post(move |headers: HeaderMap, body: Body| async move {
                intake.bundle(&headers, body).await
            }),
        );
    }
    if !listener.scm_webhook_secret().is_empty() {
        routes = routes.route(
            "/webhook/scm",
            post(move |headers: HeaderMap, body: Body| async move {
                intake.pull_request_event(&headers, body).await
            }),
        );
    }
    routes
}

impl Intake {
    async fn bundle(&self, headers: &HeaderMap, body: Body) -> Result<Response, HttpError> {
        let offered = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        if !offered
            .is_some_and(|token| signature::is_secret(self.listener.bundle_api_token(), token))
        {
            return Err(HttpError(
                StatusCode::UNAUTHORIZED,
                "a valid bearer token is required".into(),
            ));
        }
        self.check_rate_limit()?;
        let body = self.reader.read(body).await.map_err(bad_request)?;
        let (namespace, spec) = read_bundle(&body)?;
        let client = &self.context.client;
        if Objects::of::<Pipeline>(client, &namespace)
            .get(&spec.pipeline)
            .await?
            .is_none()
        {
            return Err(bad_request(format!(
                "pipeline: there is no Pipeline {} in the namespace {namespace}",
                spec.pipeline
            )));
        }
        for _ in 0..NAME_ATTEMPTS {
            let name = lineage::timed_name(&spec.pipeline, Timestamp::now());
            let bundle = json!(Bundle::new(&name, spec.clone()));
            if Objects::of::<Bundle>(client, &namespace)
                .create(&bundle)
                .await?
                .is_some()
            {
                return Ok((
                    StatusCode::CREATED,
                    Json(json!({"name": name, "namespace": namespace})),
                )
                    .into_response());
            }
        }
        Err(HttpError(
            StatusCode::INTERNAL_SERVER_ERROR,
            "found no free name; try again".into(),
        ))
    }

    fn check_rate_limit(&self) -> Result<(), HttpError> {
        let mut recent = self.recent.lock();
        recent.retain(|at| at.elapsed() < WINDOW);
        if recent.len() >= BUNDLES_PER_WINDOW {
            return Err(HttpError(
                StatusCode::TOO_MANY_REQUESTS,
                format!("more than {BUNDLES_PER_WINDOW} requests a minute"),
            ));
        }
        recent.push_back(Instant::now());
        Ok(())
    }

    /// Wakes the steps of the pull request that an event names. They ask the host what happened.
    async fn pull_request_event(
        &self,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<StatusCode, HttpError> {
        let body = self
            .reader
            .read(body)
            .await
            .map_err(|error| HttpError(error.status(), error.to_string()))?;
        if !signature::is_authentic(self.listener.scm_webhook_secret(), headers, &body) {
            return Err(HttpError(
                StatusCode::UNAUTHORIZED,
                "the signature is missing or wrong".into(),
            ));
        }
        let event: Value = serde_json::from_slice(&body)
            .map_err(|error| bad_request(format!("the body is not JSON: {error}")))?;
        let url = event["pull_request"]["html_url"]
            .as_str()
            .or(event["object_attributes"]["url"].as_str());
        let Some(url) = url else {
            return Ok(StatusCode::NO_CONTENT);
        };
        let client = &self.context.client;
        let selector = format!("{REQUEST_LABEL}={}", names::label_value(url));
        let refresh = json!({"metadata": {"annotations": {REFRESH: Timestamp::now()}}});
        for record in Objects::of::<PRStatus>(client, "").list(&selector).await? {
            let (namespace, step) = (
                &record["metadata"]["namespace"],
                &record["metadata"]["ownerReferences"][0]["name"],
            );
            Objects::of::<PromotionStep>(client, text(namespace))
                .merge(text(step), &refresh)
                .await?;
        }
        Ok(StatusCode::NO_CONTENT)
    }
}

/// The body is a Bundle's spec, with its namespace beside the other fields.
fn read_bundle(body: &[u8]) -> Result<(String, BundleSpec), HttpError> {
    if body.len() > MAX_BUNDLE_BYTES {
        return Err(bad_request("the body is larger than 1 MiB"));
    }
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(body)
        .map_err(|error| bad_request(format!("the body is not a JSON object: {error}")))?;
    let namespace = fields
        .remove("namespace")
        .unwrap_or_else(|| "default".into());
    let namespace = namespace
        .as_str()
        .filter(|name| names::is_dns_label(name))
        .ok_or_else(|| bad_request("namespace: cannot name a namespace"))?;
    fields.entry("type").or_insert("image".into());
    let spec: BundleSpec = api::parse(&fields.into()).map_err(bad_request)?;
    Bundle::new("", spec.clone()).check().map_err(bad_request)?;
    Ok((namespace.into(), spec))
}
