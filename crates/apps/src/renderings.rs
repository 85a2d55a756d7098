//! Keeps the renderings of a chart that may never render the same twice, so that a password it made
//! up stays until the chart or its values change.
//!
//! As with Helm's releases, each is a Secret in the destination, written with the App's rights. Others
//! may write there too, so the name, which the App's status holds, ends in a digest of the content.

use std::io::Read;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};
use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::error::{Reason, SyncError};
use super::manifests;
use tidegate_api::json::text;
use tidegate_api::wardn::App;
use tidegate_api::{ObjectKey, failure, names};
use tidegate_clients::cluster::{Objects, within};
use tidegate_delivery::engine::Cluster;
use tidegate_delivery::render::Rendered;

const KEY: &str = "rendering.json.gz";
const TIME_LIMIT: Duration = Duration::from_secs(45);
const MAX_BYTES: u64 = 64 << 20;

fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// The Secret that holds, or would hold, this rendering.
pub(crate) fn key(app: &App, rendered: &Rendered) -> ObjectKey {
    let content = serde_json::to_vec(rendered).unwrap_or_default();
    ObjectKey {
        api_version: "v1".into(),
        kind: "Secret".into(),
        namespace: manifests::namespace(app).into(),
        name: format!(
            "tidegate-chart-{}-{}",
            names::child(&[&app.name_any()]),
            digest(&content)
        ),
    }
}

fn secrets(cluster: &Cluster, key: &ObjectKey) -> Objects {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Secret"));
    Objects::new(&cluster.client, &resource, &key.namespace)
}

fn failed(verb: &str, error: &kube::Error) -> SyncError {
    let is_transient = !matches!(error, kube::Error::Api(status) if status.code < 500);
    let message = format!(
        "cannot {verb} the Secret that keeps the chart's generated values: {}",
        failure::api_message(error)
    );
    SyncError::new(Reason::SyncFailed, message, is_transient)
}

/// `None` if the Secret is gone, or is not as it was written.
pub(crate) async fn load(
    cluster: &Cluster,
    key: &ObjectKey,
) -> Result<Option<Rendered>, SyncError> {
    let secret = within(TIME_LIMIT, secrets(cluster, key).get(&key.name)).await;
    Ok(secret
        .map_err(|error| failed("read", &error))?
        .and_then(|secret| {
            let (packed, mut content) = (
                BASE64_STANDARD.decode(text(&secret["data"][KEY])).ok()?,
                Vec::new(),
            );
            GzDecoder::new(&*packed)
                .take(MAX_BYTES)
                .read_to_end(&mut content)
                .ok()?;
            key.name
                .ends_with(&digest(&content))
                .then(|| serde_json::from_slice(&content).ok())?
        }))
}

pub(crate) async fn store(
    cluster: &Cluster,
    key: &ObjectKey,
    rendered: &Rendered,
) -> Result<(), SyncError> {
    let (content, mut packed) = (
        serde_json::to_vec(rendered).map_err(SyncError::render)?,
        Vec::new(),
    );
    GzEncoder::new(&*content, Compression::default()).read_to_end(&mut packed)?;
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": key.name},
        "type": "tidegate.io/chart-rendering",
        "data": {KEY: BASE64_STANDARD.encode(packed)},
    });
    let stored = within(
        TIME_LIMIT,
        secrets(cluster, key).apply(&key.name, &secret, false),
    )
    .await;
    stored.map(drop).map_err(|error| failed("write", &error))
}

pub(crate) async fn delete(cluster: &Cluster, key: &ObjectKey) -> Result<(), SyncError> {
    let deleted = within(TIME_LIMIT, secrets(cluster, key).delete(&key.name, None)).await;
    deleted.map_err(|error| failed("delete", &error))
}
