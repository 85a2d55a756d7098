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

use super::cache::Estate;
use super::view::{self, Filter, playground};
use super::{Options, assets, host_check};
use tidegate_runtime::Shutdown;

/// However fast the cluster changes, a page is told no more often than this.
const EVENT_PAUSE: Duration = Duration::from_millis(750);
/// Gates open and soak grows with no change to any object.
const TICK: Duration = Duration::from_secs(10);
/// A stream ends before the server would take its client for idle. The browser opens another.
const STREAM_LIFE: Duration = Duration::from_secs(90);
const RECONNECT: Duration = Duration::from_millis(500);
const VIEWS_AT_ONCE: usize = 2;

struct Shared {
    estates: watch::Receiver<Arc<Estate>>,
    options: Options,
    shutdown: Shutdown,
    views: Arc<Semaphore>,
    /// The playground has a turn of its own, so a costly gate there stalls no page.
    trials: Arc<Semaphore>,
}

type Context = State<Arc<Shared>>;
type View = fn(&Estate, &Filter, Timestamp) -> Value;

pub fn routes(
    estates: watch::Receiver<Arc<Estate>>,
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
        .route("/playground", page())
        .route("/assets/{name}", get(asset))
        .route("/api/overview", data(view::overview))
        .route("/api/gates", data(view::gates))
        .route("/api/app", data(view::app))
        .route("/api/events", get(events))
        .route("/api/playground", post(try_out))
        .fallback(async || (StatusCode::NOT_FOUND, Html(assets::PAGE)))
        .layer(DefaultBodyLimit::max(playground::MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(hosts, host_check::check))
        .with_state(Arc::new(Shared {
            estates,
            options,
            shutdown,
            views: Arc::new(Semaphore::new(VIEWS_AT_ONCE)),
            trials: Arc::new(Semaphore::new(1)),
        }))
}

async fn asset(Path(name): Path<String>) -> Response {
    match assets::find(&name) {
        Some((media_type, text)) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn show(State(shared): Context, view: View, filter: Filter) -> Response {
    compute(shared.views.clone(), move || {
        let estate = shared.estates.borrow().clone();
        Json(view(&estate, &filter, Timestamp::now())).into_response()
    })
    .await
}

async fn try_out(State(shared): Context, Json(trial): Json<playground::Trial>) -> Response {
    compute(shared.trials.clone(), move || {
        let (estate, options) = (shared.estates.borrow().clone(), &shared.options);
        let caller = &options.user;
        match playground::judge(trial, &estate.snapshot, caller, Timestamp::now()) {
            Ok(verdicts) => Json(verdicts).into_response(),
            Err(error) => (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
        }
    })
    .await
}

/// Runs CEL off the I/O threads. The turn lasts as long as the work, even if the client leaves.
async fn compute(
    turns: Arc<Semaphore>,
    work: impl FnOnce() -> Response + Send + 'static,
) -> Response {
    let turn = turns.acquire_owned().await;
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Sends the state of the watches at once, and again whenever the page should look afresh.
async fn events(State(shared): Context) -> Response {
    let shutdown = shared.shutdown.clone();
    let start = (shared.estates.clone(), shared, true);
    let events = stream::unfold(start, |(mut estates, shared, is_first)| async move {
        if !is_first {
            sleep(EVENT_PAUSE).await;
            _ = timeout(TICK, estates.changed()).await;
        }
        let estate = estates.borrow_and_update().clone();
        let status = view::status(&estate, &shared.options.user.name);
        let event = Event::default().retry(RECONNECT).json_data(status);
        Some((event, (estates, shared, false)))
    });
    let end = async move { _ = timeout(STREAM_LIFE, shutdown.closing()).await };
    Sse::new(events.take_until(end)).into_response()
}
