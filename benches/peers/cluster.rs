//! The writes that the parts send to a real API server.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::rules;
use crate::servers::Server;
use crate::support::Sandbox;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn deployments(namespace: &str) -> String {
    format!("/apis/apps/v1/namespaces/{namespace}/deployments")
}

pub fn create_namespace(sandbox: &Sandbox, name: &str) {
    let namespace = json!({"metadata": {"name": name}});
    sandbox.post("/api/v1/namespaces", &namespace).unwrap();
    // The Deployments name it, and get no Pods without it.
    let (path, account) = (
        format!("/api/v1/namespaces/{name}/serviceaccounts"),
        json!({"metadata": {"name": "checkout"}}),
    );
    sandbox.post(&path, &account).unwrap();
}

/// The object as `kubectl apply` sends it, with a copy of itself in an annotation.
pub fn as_applied(mut object: Value) -> Value {
    object["metadata"]["annotations"][LAST_APPLIED] = format!("{object}\n").into();
    object
}

/// Sends a write. The error is the API server's message.
pub fn send(sandbox: &Sandbox, method: Method, path: &str, body: String) -> Result<(), String> {
    let media_type = match method {
        Method::PATCH => "application/apply-patch+yaml",
        _ => "application/json",
    };
    let request = sandbox
        .request(method, path)
        .header("content-type", media_type);
    let response = request.body(body).send().unwrap();
    let is_accepted = response.status().is_success();
    let reply = response.text().unwrap();
    if is_accepted { Ok(()) } else { Err(reply) }
}

pub fn dry_create(sandbox: &Sandbox, namespace: &str, body: String) -> Result<(), String> {
    let path = deployments(namespace) + "?dryRun=All&fieldManager=kubectl-client-side-apply";
    send(sandbox, Method::POST, &path, body)
}

pub fn only(namespaces: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]})
}

/// Has the API server ask `server` about each write of a Deployment in `namespace`.
pub fn register(sandbox: &Sandbox, server: &Server, namespace: &str) {
    let client = json!({"url": server.url, "caBundle": BASE64_STANDARD.encode(&server.authority)});
    let webhook = json!({"name": "peer.example.com", "sideEffects": "None", "clientConfig": client,
        "admissionReviewVersions": ["v1"], "rules": [rules::deployment_writes()], "namespaceSelector": only(&[namespace])});
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "peer"}, "webhooks": [webhook]});
    sandbox.apply(&configuration).ok();
}
