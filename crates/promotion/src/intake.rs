//! The ways in over HTTP: Bundles from CI, and pull request events from the git host.
//!
//! Standbys serve these too, so both act only through the API server.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use crate::lineage;
use crate::state::REFRESH;
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, BundleSpec, PRStatus, Pipeline, PromotionStep};
use tidegate_api::{self as api, Shape, names};
use tidegate_clients::cluster::Objects;
use tidegate_clients::{login, signature};
use tidegate_controller::Context;
use tidegate_controller::listener::Listener;
use tidegate_runtime::body::Reader;

/// The label that finds a PRStatus from its pull request's address.
pub(super) const REQUEST_LABEL: &str = "tidegate.io/pull-request";

/// A Pipeline's name and this make the name of the Secret with its token.
const TOKEN_SECRET_SUFFIX: &str = "-bundle-api";
/// The annotation by which a Pipeline also takes the controller's own token.
const TAKES_SHARED_TOKEN: &str = "tidegate.io/shared-bundle-api-token";

/// Anyone can cause a token to be looked up, so only this many look-ups reach the API server at once.
const MAX_LOOKUPS: usize = 4;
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
                api_server_failed()
            }
        }
    }
}

fn api_server_failed() -> HttpError {
    let message = "the API server failed; try again";
    HttpError(StatusCode::INTERNAL_SERVER_ERROR, message.into())
}

fn bad_request(cause: impl ToString) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, cause.to_string())
}

struct Intake {
    context: Arc<Context>,
    listener: Listener,
    reader: Reader,
    lookups: Semaphore,
    /// For each namespace and Pipeline, when the last minute's Bundles were asked for.
    recent: Mutex<HashMap<(String, String), VecDeque<Instant>>>,
}

/// The HTTP routes. One whose secret is not set answers 404.
pub fn routes(context: &Arc<Context>, listener: &Listener) -> Router {
    let intake = Arc::new(Intake {
        context: context.clone(),
        listener: listener.clone(),
        reader: Reader::default(),
        lookups: Semaphore::new(MAX_LOOKUPS),
        recent: Mutex::default(),
    });
    let bundles = intake.clone();
    let mut routes =
        Router::new().route(
            "/api/v1/bundles",
            post(move |headers: HeaderMap, body: Body| async move {
                bundles.bundle(&headers, body).await
            }),
        );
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
        let body = self.reader.read(body).await.map_err(bad_request)?;
        let (namespace, pipeline, fields) = read_address(&body)?;
        self.authorize(headers, &namespace, &pipeline).await?;
        self.check_rate_limit(&namespace, &pipeline)?;
        let spec = read_spec(fields)?;
        let client = &self.context.client;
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

    /// Passes the Pipeline's own token, and the shared one if the Pipeline asks for that.
    async fn authorize(
        &self,
        headers: &HeaderMap,
        namespace: &str,
        name: &str,
    ) -> Result<(), HttpError> {
        let offered = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
            .unwrap_or_default();
        let (client, shared) = (&self.context.client, self.listener.bundle_api_token());
        let secret = format!("{name}{TOKEN_SECRET_SUFFIX}");
        let _turn = self.lookups.acquire().await;
        let own = match login::secret(client, namespace, &secret).await {
            Err(login::Error::Unreadable(_, error)) => {
                tracing::warn!(%error, "cannot read a Pipeline's token");
                return Err(api_server_failed());
            }
            data => data.ok().and_then(|mut data| data.remove("token")),
        };
        let is_own = (own.as_ref()).is_some_and(|own| signature::is_secret(own.trim(), offered));
        if !is_own && !signature::is_secret(shared, offered) {
            let status = match own.is_none() && shared.is_empty() {
                true => StatusCode::NOT_FOUND,
                false => StatusCode::UNAUTHORIZED,
            };
            return Err(HttpError(
                status,
                format!("the bearer token must be that in the Secret {secret}"),
            ));
        }
        let pipeline = Objects::of::<Pipeline>(client, namespace).get(name).await?;
        let missing = format!("pipeline: there is no Pipeline {name} in the namespace {namespace}");
        let pipeline = pipeline.ok_or_else(|| bad_request(missing))?;
        if is_own || pipeline["metadata"]["annotations"][TAKES_SHARED_TOKEN] == "true" {
            return Ok(());
        }
        Err(HttpError(
            StatusCode::FORBIDDEN,
            format!(
                "the Pipeline does not take the shared token; give it its own in the Secret {secret}, \
                 or annotate it with {TAKES_SHARED_TOKEN}=true"
            ),
        ))
    }

    fn check_rate_limit(&self, namespace: &str, pipeline: &str) -> Result<(), HttpError> {
        let mut all = self.recent.lock();
        all.retain(|_, recent| {
            recent.retain(|at| at.elapsed() < WINDOW);
            !recent.is_empty()
        });
        let recent = all.entry((namespace.into(), pipeline.into())).or_default();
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

/// The body is a Bundle's spec, with its namespace beside the other fields. Returns the namespace,
/// the Pipeline's name and the spec's fields.
fn read_address(body: &[u8]) -> Result<(String, String, Map<String, Value>), HttpError> {
    if body.len() > MAX_BUNDLE_BYTES {
        return Err(bad_request("the body is larger than 1 MiB"));
    }
    let mut fields: Map<_, _> = serde_json::from_slice(body)
        .map_err(|error| bad_request(format!("the body is not a JSON object: {error}")))?;
    let namespace = fields
        .remove("namespace")
        .unwrap_or_else(|| "default".into());
    let namespace = namespace
        .as_str()
        .filter(|name| names::is_dns_label(name))
        .ok_or_else(|| bad_request("namespace: cannot name a namespace"))?;
    let pipeline = (fields.get("pipeline").and_then(Value::as_str))
        .filter(|name| names::is_dns_subdomain(name))
        .ok_or_else(|| bad_request("pipeline: must name a Pipeline"))?;
    Ok((namespace.into(), pipeline.into(), fields))
}

fn read_spec(mut fields: Map<String, Value>) -> Result<BundleSpec, HttpError> {
    fields.entry("type").or_insert("image".into());
    let spec: BundleSpec = api::parse(&fields.into()).map_err(bad_request)?;
    Bundle::new("", spec.clone()).check().map_err(bad_request)?;
    Ok(spec)
}
