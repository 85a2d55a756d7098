//! A registry of one repository on loopback, and a signer that writes cosign's formats.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::verify::SIGNING;

pub(super) const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const IN_TOTO: &str = "application/vnd.in-toto+json";

pub(super) struct Signer(KeyPair);

impl Signer {
    pub(super) fn new() -> Self {
        Self(KeyPair::generate().unwrap())
    }

    pub(super) fn public(&self) -> String {
        self.0.public_key_pem()
    }

    pub(super) fn sign(&self, bytes: &[u8]) -> String {
        BASE64_STANDARD.encode(self.0.sign(bytes).unwrap())
    }

    pub(super) fn envelope(&self, digest: &str, kind: &str, predicate: Value) -> Value {
        let subject = json!([{"digest": {"sha256": digest.strip_prefix("sha256:")}}]);
        let statement =
            json!({"subject": subject, "predicateType": kind, "predicate": predicate}).to_string();
        let signature = self.sign(&sigstore_verify::types::pae(IN_TOTO, statement.as_bytes()));
        json!({"payloadType": IN_TOTO, "payload": BASE64_STANDARD.encode(statement), "signatures": [{"sig": signature}]})
    }

    pub(super) fn attestation(&self, digest: &str, kind: &str, predicate: Value) -> Value {
        let hint = BASE64_STANDARD.encode(Sha256::digest(self.0.subject_public_key_info()));
        json!({
            "mediaType": BUNDLE,
            "verificationMaterial": {"publicKey": {"hint": hint}},
            "dsseEnvelope": self.envelope(digest, kind, predicate),
        })
    }

    pub(super) fn signature(&self, digest: &str) -> Value {
        self.attestation(digest, SIGNING, json!({}))
    }
}

type Hook = Box<dyn Fn(&Request) -> Option<Response> + Send>;

#[derive(Default)]
pub(super) struct Stored {
    /// By the path after the repository's.
    pub files: HashMap<String, Vec<u8>>,
    pub referrers: Vec<Value>,
    /// The path and the `Authorization` of each request.
    pub requests: Vec<(String, String)>,
    /// It may answer in the registry's place.
    hook: Option<Hook>,
}

#[derive(Clone)]
pub(super) struct Registry {
    pub host: String,
    /// Of the one image, a multi-platform index with the tag `1`.
    pub digest: String,
    pub stored: Arc<Mutex<Stored>>,
    /// While it is true, nothing is answered.
    pub is_stalled: watch::Sender<bool>,
}

pub(super) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Registry {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let index =
            json!({"schemaVersion": 2, "manifests": [{"digest": digest_of(b"arm64")}]}).to_string();
        let registry = Self {
            host: listener.local_addr().unwrap().to_string(),
            digest: digest_of(index.as_bytes()),
            stored: Arc::default(),
            is_stalled: watch::Sender::new(false),
        };
        registry.put("manifests/1", &index);
        registry.put(&format!("manifests/{}", registry.digest), &index);
        let served = registry.clone();
        let router = axum::Router::new().fallback(move |request| served.clone().answer(request));
        tokio::spawn(async { axum::serve(listener, router).await });
        registry
    }

    pub(super) async fn signed_by(signer: &Signer) -> Self {
        let registry = Self::start().await;
        registry.attach(&signer.signature(&registry.digest));
        registry
    }

    pub(super) fn image(&self) -> String {
        format!("{}/cart:1", self.host)
    }

    pub(super) fn put(&self, path: &str, content: &impl ToString) {
        self.stored
            .lock()
            .files
            .insert(path.to_owned(), content.to_string().into());
    }

    /// Stores a blob, and returns its descriptor.
    pub(super) fn layer(&self, content: &impl ToString) -> Value {
        let content = content.to_string();
        let digest = digest_of(content.as_bytes());
        self.put(&format!("blobs/{digest}"), &content);
        json!({"mediaType": BUNDLE, "digest": digest, "size": content.len()})
    }

    pub(super) fn attach(&self, bundle: &impl ToString) {
        self.refer(&json!({"layers": [self.layer(bundle)]}));
    }

    pub(super) fn refer(&self, manifest: &impl ToString) {
        let digest = digest_of(manifest.to_string().as_bytes());
        self.put(&format!("manifests/{digest}"), manifest);
        self.stored
            .lock()
            .referrers
            .push(json!({"digest": digest, "artifactType": BUNDLE}));
    }

    /// Writes the tag that has the digest's name and this suffix.
    pub(super) fn tag(&self, suffix: &str, manifest: &impl ToString) {
        self.put(
            &format!("manifests/{}{suffix}", self.digest.replace(':', "-")),
            manifest,
        );
    }

    pub(super) fn hook(&self, hook: impl Fn(&Request) -> Option<Response> + Send + 'static) {
        self.stored.lock().hook = Some(Box::new(hook));
    }

    /// Answers with `status` where the path contains `part`.
    pub(super) fn fail(&self, part: &'static str, status: u16) {
        let status = StatusCode::from_u16(status).unwrap();
        self.hook(move |request| {
            request
                .uri()
                .path()
                .contains(part)
                .then(|| (status, [("retry-after", "0")]).into_response())
        });
    }

    async fn answer(self, request: Request) -> Response {
        let path = request
            .uri()
            .path()
            .trim_start_matches("/v2/cart/")
            .to_owned();
        self.stored
            .lock()
            .requests
            .push((path.clone(), authorization(&request).to_owned()));
        _ = self
            .is_stalled
            .subscribe()
            .wait_for(|is_stalled| !is_stalled)
            .await;
        let stored = self.stored.lock();
        if let Some(response) = stored.hook.as_ref().and_then(|hook| hook(&request)) {
            return response;
        }
        if path == format!("referrers/{}", self.digest) {
            const PAGE: usize = 10;
            let from = request
                .uri()
                .query()
                .map_or(0, |from| from.parse().unwrap());
            let page = Vec::from_iter(stored.referrers.iter().skip(from).take(PAGE));
            let next = (from + PAGE < stored.referrers.len())
                .then(|| [("link", format!("<?{}>; rel=\"next\"", from + PAGE))]);
            return (next, json!({"manifests": page}).to_string()).into_response();
        }
        match stored.files.get(&path) {
            Some(bytes) => {
                ([("docker-content-digest", digest_of(bytes))], bytes.clone()).into_response()
            }
            None => StatusCode::NOT_FOUND.into_response(),
        }
    }
}

pub(super) fn authorization(request: &Request) -> &str {
    request
        .headers()
        .get("authorization")
        .map_or("", |value| value.to_str().unwrap())
}
