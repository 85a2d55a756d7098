//! A proxy for an API server, which adds many copies of one workload to its lists.
//!
//! etcd would take most of an hour to be filled with them. Watches and writes go to the real server.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tidegate_cel::Arena;
use tidegate_policy::release::{Workload, WorkloadKind};
use tokio::runtime::Runtime;

use crate::support::free_address;

/// In the originals, these stand for the number of a copy and of its namespace.
pub const NUMBER: &str = "0number0";
pub const TEAM: &str = "0team0";
pub const IN_A_NAMESPACE: usize = 200;
const LARGEST_BODY: usize = 4 << 20;

pub struct Copies {
    pub count: usize,
    /// The objects of one workload by resource, such as `pods`.
    pub originals: HashMap<&'static str, Vec<Value>>,
    /// The real server's URL and authority.
    pub server: String,
    pub authority: String,
}

pub struct StandIn {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

struct Shared {
    copies: Copies,
    client: reqwest::Client,
    /// How many objects have been served, and how many of their histories the controller set out to write.
    served: AtomicUsize,
    rewritten: AtomicUsize,
}

impl StandIn {
    pub fn start(copies: Copies) -> Self {
        let roots = reqwest::Certificate::from_pem_bundle(copies.authority.as_bytes()).unwrap();
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only(roots)
            .build()
            .unwrap();
        let shared = Arc::new(Shared {
            copies,
            client,
            served: 0.into(),
            rewritten: 0.into(),
        });
        let (runtime, address) = (Runtime::new().unwrap(), free_address());
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind(address))
            .unwrap();
        let routes = Router::new().fallback(handle).with_state(shared.clone());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self {
            address,
            shared,
            _runtime: runtime,
        }
    }

    pub fn served(&self) -> usize {
        self.shared.served.load(Ordering::Relaxed)
    }

    pub fn rewritten(&self) -> usize {
        self.shared.rewritten.load(Ordering::Relaxed)
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    match shared.answer(&request) {
        Some(response) => response,
        None => (shared.forward(request).await)
            .unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response()),
    }
}

impl Shared {
    /// A page of copies. The last page of a list, which has its version, is the real server's.
    fn answer(&self, request: &Request) -> Option<Response> {
        let query =
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let query: HashMap<_, _> = query.collect();
        let path = request.uri().path();
        // The controller asks for a history by name only when it has something to write.
        if path.contains("/releasehistories/deployment-app") && !path.contains(NUMBER) {
            self.rewritten.fetch_add(1, Ordering::Relaxed);
        }
        let (rest, resource) = path.rsplit_once('/')?;
        let originals = self.copies.originals.get(resource)?;
        if request.method() != Method::GET
            || query.contains_key("watch")
            || query.contains_key("fieldSelector")
        {
            return None;
        }
        let is_selected = |object: &&Value| {
            query
                .get("labelSelector")
                .is_none_or(|terms| selects(terms, object))
        };
        let wants_metadata = request
            .headers()
            .get(header::ACCEPT)
            .is_some_and(|accept| accept.to_str().unwrap().contains("Metadata"));
        let text = |object: &Value| match wants_metadata {
            true => json!({"metadata": object["metadata"]}).to_string(),
            false => object.to_string(),
        };
        let texts = Vec::from_iter(originals.iter().filter(is_selected).map(text));
        let (first, last) = match rest.split_once("/namespaces/") {
            Some((_, name)) => {
                let first = name.strip_prefix("team-")?.parse::<usize>().ok()? * IN_A_NAMESPACE;
                (first, self.copies.count.min(first + IN_A_NAMESPACE))
            }
            None => (0, self.copies.count),
        };
        let start = query
            .get("continue")
            .map_or(Some(first), |token| token.parse().ok())?;
        let limit = query
            .get("limit")
            .map_or(usize::MAX / 2, |limit| limit.parse().unwrap());
        let end = last.min(start + limit.checked_div(texts.len())?.max(1));
        let workload = &self.copies.originals["deployments"][0].to_string();
        let hash = &object_hash(workload);
        let numbered = |text: &str, number| match resource {
            "releasehistories" => {
                copy(text, number).replace(hash, &object_hash(&copy(workload, number)))
            }
            _ => copy(text, number),
        };
        let items = Vec::from_iter(
            (start..end).flat_map(|number| texts.iter().map(move |text| numbered(text, number))),
        );
        self.served.fetch_add(items.len(), Ordering::Relaxed);
        let page = format!(
            r#"{{"metadata":{{"continue":"{end}"}},"items":[{}]}}"#,
            items.join(",")
        );
        (!items.is_empty()).then(|| page.into_response())
    }

    async fn forward(&self, request: Request) -> anyhow::Result<Response> {
        let (mut head, body) = request.into_parts();
        let pairs = head.uri.query().unwrap_or_default().split('&');
        let is_ours = |pair: &str| {
            pair.strip_prefix("continue=")
                .is_some_and(|token| token.parse::<usize>().is_ok())
        };
        let query = Vec::from_iter(pairs.filter(|pair| !is_ours(pair))).join("&");
        let url = format!("{}{}?{query}", self.copies.server, head.uri.path());
        head.headers.remove(header::HOST);
        let request = self.client.request(head.method, url).headers(head.headers);
        let response = request
            .body(to_bytes(body, LARGEST_BODY).await?)
            .send()
            .await?;
        let status = response.status();
        let chunks = futures::stream::try_unfold(response, async |mut response| {
            reqwest::Result::Ok(response.chunk().await?.map(|chunk| (chunk, response)))
        });
        Ok((status, Body::from_stream(chunks)).into_response())
    }
}

fn copy(original: &str, number: usize) -> String {
    let team = number / IN_A_NAMESPACE;
    original
        .replace(NUMBER, &format!("{number:08}"))
        .replace(TEAM, &team.to_string())
}

/// A history holds this digest of its workload, which covers the name.
fn object_hash(deployment: &str) -> String {
    let arena = Arena::new();
    let object = tidegate_cel::Value::parse_json(deployment, &arena).unwrap();
    let workload = Workload::new(WorkloadKind::Deployment, object);
    workload.object_hash().unwrap()
}

/// Knows the terms `key`, `!key` and `key=value`.
fn selects(terms: &str, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let mut terms = terms.split(',').filter(|term| !term.is_empty());
    terms.all(
        |term| match (term.strip_prefix('!'), term.split_once('=')) {
            (Some(key), _) => labels[key].is_null(),
            (_, Some((key, value))) => labels[key] == value,
            _ => !labels[term].is_null(),
        },
    )
}
