//! Lets a chart's `lookup` read the cluster with the delivery's rights, and gives Helm no credential.
//!
//! Helm talks to a relay on loopback, under a random path, for as long as one render lasts. The
//! relay passes on only plain reads.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::State;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Client;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use tidegate_api::json::{items, text};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 32 << 20;

/// The Secrets and ConfigMaps that a rendering read: a digest of the data at each path.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Lookups(BTreeMap<String, String>);

impl Lookups {
    pub fn has_secrets(&self) -> bool {
        self.0.keys().any(|path| resource(path) == "secrets")
    }

    /// Whether any has other data now. A rendering that has waited must not bring an old password back.
    pub async fn are_stale(&self, client: &Client) -> bool {
        for (path, known) in &self.0 {
            if let Some(answer) = read(client, path, None).await
                && (answer.status.is_success() || answer.status == StatusCode::NOT_FOUND)
                && digest(&answer.json()) != *known
            {
                return true;
            }
        }
        false
    }
}

/// The core resource that a path reads, if any.
fn resource(path: &str) -> &str {
    let steps = Vec::from_iter(path.split('/'));
    match steps[..] {
        ["", "api", "v1", "namespaces", _, resource, ..] | ["", "api", "v1", resource, ..] => {
            resource
        }
        _ => "",
    }
}

fn digest(object: &Value) -> String {
    hex::encode(Sha256::digest(object["data"].to_string()))
}

#[derive(Default)]
pub(super) struct Seen {
    pub lookups: Lookups,
    /// The values of the Secrets, which no error may quote.
    pub secrets: Vec<Value>,
}

struct Shared {
    client: Client,
    prefix: String,
    seen: Mutex<Seen>,
}

pub(super) struct Relay {
    pub kubeconfig: Value,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl Relay {
    pub(super) async fn start(client: Client) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        // Helm sends no token without TLS, so the secret is in the path.
        let prefix = format!("/{:032x}", rand::random::<u128>());
        let server = format!("http://{}{prefix}", listener.local_addr()?);
        let shared = Arc::new(Shared {
            client,
            prefix,
            seen: Mutex::default(),
        });
        let routes = axum::Router::new()
            .fallback(get(relay))
            .with_state(shared.clone());
        Ok(Self {
            kubeconfig: json!({
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "relay",
                "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
                "clusters": [{"name": "relay", "cluster": {"server": server}}],
            }),
            shared,
            _server: AbortOnDropHandle::new(tokio::spawn(
                axum::serve(listener, routes).into_future(),
            )),
        })
    }

    pub(super) fn finish(self) -> Seen {
        std::mem::take(&mut self.shared.seen.lock())
    }
}

async fn relay(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    let Some(path) = uri
        .path()
        .strip_prefix(&shared.prefix)
        .filter(|path| path.starts_with('/'))
    else {
        return StatusCode::FORBIDDEN.into_response();
    };
    let Some(answer) = read(&shared.client, path, headers.get(ACCEPT)).await else {
        return (
            StatusCode::BAD_GATEWAY,
            "the API server gave no answer, or one too large",
        )
            .into_response();
    };
    if matches!(resource(path), "secrets" | "configmaps") {
        let (object, mut seen) = (answer.json(), shared.seen.lock());
        seen.lookups.0.insert(path.into(), digest(&object));
        if resource(path) == "secrets" {
            let secrets = items(&object["items"]).iter().chain([&object]);
            let values = secrets
                .filter_map(|secret| secret["data"].as_object())
                .flat_map(|data| data.values());
            let decoded = values.filter_map(|value| BASE64_STANDARD.decode(text(value)).ok());
            seen.secrets
                .extend(decoded.map(|bytes| Value::from(String::from_utf8_lossy(&bytes))));
        }
    }
    (answer.status, [(CONTENT_TYPE, answer.format)], answer.body).into_response()
}

struct Answer {
    status: StatusCode,
    format: HeaderValue,
    body: Bytes,
}

impl Answer {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

async fn read(client: &Client, path: &str, accept: Option<&HeaderValue>) -> Option<Answer> {
    let json = HeaderValue::from_static("application/json");
    let request = Request::get(path).header(ACCEPT, accept.unwrap_or(&json));
    let request = request.body(kube::client::Body::empty()).ok()?;
    let answer = async {
        let (head, body) = client.send(request).await.ok()?.into_parts();
        Some(Answer {
            status: head.status,
            format: head.headers.get(CONTENT_TYPE).cloned().unwrap_or(json),
            body: to_bytes(Body::new(body), MAX_ANSWER_BYTES).await.ok()?,
        })
    };
    tokio::time::timeout(TIME_LIMIT, answer).await.ok()?
}
