//! A loopback HTTP server whose answers a test writes.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::Value;

use crate::support::gitea::Gitea;
use crate::support::http;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub type Reply = (StatusCode, HeaderMap, Vec<u8>);

impl Request {
    /// Such as `GET /path`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.uri.path())
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub fn query(&self, name: &str) -> String {
        let mut pairs =
            url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        pairs
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
            .unwrap_or_default()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn forward(&self, gitea: &Gitea) -> Reply {
        let kept = [
            "authorization",
            "content-type",
            "content-encoding",
            "git-protocol",
        ];
        let only = |headers: &HeaderMap| {
            kept.into_iter()
                .filter_map(|name| Some((name.parse().unwrap(), headers.get(name)?.clone())))
                .collect::<HeaderMap>()
        };
        let request = http().request(self.method.clone(), format!("{}{}", gitea.url, self.uri));
        let response = request
            .headers(only(&self.headers))
            .body(self.body.clone())
            .send()
            .unwrap();
        (
            response.status(),
            only(response.headers()),
            response.bytes().unwrap().into(),
        )
    }
}

pub fn reply(status: u16, headers: &[(&'static str, &str)], body: &Value) -> Reply {
    let headers = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    (
        status.try_into().unwrap(),
        headers.collect(),
        body.to_string().into(),
    )
}

pub struct StandIn {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Request>>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl StandIn {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, answer) = (listener.local_addr().unwrap(), Arc::new(answer));
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let serve = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let request = Request {
                method,
                uri,
                headers,
                body,
            };
            log.lock().unwrap().push(request.clone());
            tokio::task::spawn_blocking(move || answer(&request))
                .await
                .unwrap()
        };
        let routes = Router::new()
            .fallback(serve)
            .layer(DefaultBodyLimit::disable());
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(async move {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
        });
        Self {
            address,
            seen,
            runtime: Some(runtime),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests so far whose [`Request::line`] starts with `start`.
    pub fn seen(&self, start: &str) -> Vec<Request> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.line().starts_with(start))
            .cloned()
            .collect()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
