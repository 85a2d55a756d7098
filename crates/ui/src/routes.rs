//! The HTTP edge. Everything under `/api` is private to the page.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::cache::ClusterCache;
use super::options::Options;
use super::view::{self, Filter, playground};
use super::{activity, approvals, assets, host_check, login};
use tidegate_runtime::Shutdown;

/// However fast the cluster changes, a page is told no more often than this.
const MIN_EVENT_INTERVAL: Duration = Duration::from_millis(750);
/// A page is also refreshed this often, since gates open and soak grows with no change to any object.
const TICK: Duration = Duration::from_secs(10);
/// A stream ends before the server would take its client for idle. The browser opens another.
const MAX_STREAM_AGE: Duration = Duration::from_secs(90);
const RECONNECT: Duration = Duration::from_millis(500);
const CONCURRENT_VIEWS: usize = 2;

struct Shared {
    caches: watch::Receiver<Arc<ClusterCache>>,
    options: Options,
    shutdown: Shutdown,
    view_permits: Arc<Semaphore>,
    /// The playground has a permit of its own, so a costly gate there stalls no page.
    playground_permits: Arc<Semaphore>,
}

type Context = State<Arc<Shared>>;
type View = fn(&ClusterCache, &Filter, Timestamp) -> Value;

pub(crate) fn routes(
    caches: watch::Receiver<Arc<ClusterCache>>,
    options: Options,
    shutdown: Shutdown,
) -> Router {
    let hosts = options.hosts.clone();
    let page = || get(async || Html(assets::PAGE));
    let data = |view: View| {
        get(move |context: Context, Query(filter): Query<Filter>| show(context, view, filter))
    };
    Router::new()
        .route("/", page())
        .route("/gates", page())
        .route("/app", page())
        .route("/activity", page())
        .route("/approvals", page())
        .route("/playground", page())
        .route("/assets/{name}", get(asset))
        .route("/api/overview", data(view::overview))
        .route("/api/gates", data(view::gates))
        .route("/api/app", data(view::app))
        .route("/api/events", get(events))
        .route("/api/playground", post(run_playground))
        .merge(activity::routes(caches.clone(), &options))
        .merge(approvals::routes(caches.clone(), &options))
        .fallback(async || (StatusCode::NOT_FOUND, Html(assets::PAGE)))
        .layer(DefaultBodyLimit::max(playground::MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(
            options.login.clone(),
            login::check,
        ))
        .layer(middleware::from_fn_with_state(hosts, host_check::check))
        .with_state(Arc::new(Shared {
            caches,
            options,
            shutdown,
            view_permits: Arc::new(Semaphore::new(CONCURRENT_VIEWS)),
            playground_permits: Arc::new(Semaphore::new(1)),
        }))
}

async fn asset(Path(name): Path<String>) -> Response {
    match assets::find(&name) {
        Some((media_type, text)) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn show(State(shared): Context, view: View, filter: Filter) -> Response {
    compute(shared.view_permits.clone(), move || {
        let cache = shared.caches.borrow().clone();
        Json(view(&cache, &filter, Timestamp::now())).into_response()
    })
    .await
}

async fn run_playground(State(shared): Context, Json(input): Json<playground::Input>) -> Response {
    compute(shared.playground_permits.clone(), move || {
        let (cache, options) = (shared.caches.borrow().clone(), &shared.options);
        let caller = &options.user;
        let now = Timestamp::now();
        match playground::explain(input, &cache.at(now).snapshot, caller, now) {
            Ok(verdicts) => Json(verdicts).into_response(),
            Err(error) => (
                StatusCode::BAD_REQUEST,
                tidegate_api::failure::chain(&error.into()),
            )
                .into_response(),
        }
    })
    .await
}

/// Runs CEL off the I/O threads. The permit lasts as long as the work, even if the client leaves.
async fn compute(
    permits: Arc<Semaphore>,
    work: impl FnOnce() -> Response + Send + 'static,
) -> Response {
    let permit = permits.acquire_owned().await;
    let done = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    done.await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Sends the state of the watches at once, and again whenever the page should look afresh.
async fn events(State(shared): Context) -> Response {
    let shutdown = shared.shutdown.clone();
    let start = (shared.caches.clone(), shared, true);
    let events = stream::unfold(start, |(mut caches, shared, is_first)| async move {
        if !is_first {
            sleep(MIN_EVENT_INTERVAL).await;
            _ = timeout(TICK, caches.changed()).await;
        }
        let cache = caches.borrow_and_update().clone();
        let status = view::status(&cache, &shared.options.user.name);
        let event = Event::default().retry(RECONNECT).json_data(status);
        Some((event, (caches, shared, false)))
    });
    let end = async move { _ = timeout(MAX_STREAM_AGE, shutdown.closing()).await };
    Sse::new(events.take_until(end)).into_response()
}
