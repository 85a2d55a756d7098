//! The route by which a git host announces a push.
//!
//! A delivery only says where to look, and standbys serve it too, so all that it does is to
//! annotate the App.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Semaphore;

use tidegate_api::json::text;
use tidegate_api::names;
use tidegate_api::wardn::{App, REFRESH};
use tidegate_clients::cluster::Objects;
use tidegate_clients::{login, signature};
use tidegate_controller::Context;
use tidegate_controller::listener::Listener;
use tidegate_runtime::body::Reader;

/// Anyone may ask, and each request costs the API server two reads.
const MAX_LOOKUPS: usize = 4;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Secret(#[from] login::Error),
}

struct PushHandler {
    context: Arc<Context>,
    listener: Listener,
    reader: Reader,
    lookups: Semaphore,
}

pub fn routes(context: &Arc<Context>, listener: &Listener) -> Router {
    let handler = Arc::new(PushHandler {
        context: context.clone(),
        listener: listener.clone(),
        reader: Reader::default(),
        lookups: Semaphore::new(MAX_LOOKUPS),
    });
    let serve = move |Path(app): Path<(String, String)>, headers: HeaderMap, body: Body| async move {
        let body = match handler.reader.read(body).await {
            Ok(body) => body,
            Err(error) => return (error.status(), error.to_string()),
        };
        match handler.push(&app.0, &app.1, &headers, &body).await {
            Ok(true) => (StatusCode::ACCEPTED, String::new()),
            // One answer for every cause, so that it tells nobody which Apps exist.
            Ok(false) => (
                StatusCode::UNAUTHORIZED,
                "the signature is wrong, or there is no such App with a webhook".into(),
            ),
            Err(error) => {
                tracing::warn!(%error, "cannot serve a push");
                let message = "the API server failed; try again";
                (StatusCode::INTERNAL_SERVER_ERROR, message.into())
            }
        }
    };
    Router::new().route("/webhook/apps/{namespace}/{name}", post(serve))
}

impl PushHandler {
    /// Has the App poll its source if the push is authentic, and says whether it is.
    async fn push(
        &self,
        namespace: &str,
        name: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<bool, Error> {
        if !names::is_dns_label(namespace) || !names::is_dns_subdomain(name) {
            return Ok(false);
        }
        let _turn = self.lookups.acquire().await;
        let client = &self.context.client;
        let apps = Objects::of::<App>(client, namespace);
        let app = apps.get(name).await?.unwrap_or_default();
        let webhook = &app["spec"]["webhook"];
        let secret = match text(&webhook["secretRef"]) {
            _ if webhook["enabled"] != true => return Ok(false),
            "" => self.listener.scm_webhook_secret().to_owned(),
            name => match login::secret(client, namespace, name).await {
                Ok(mut data) => data.remove("secret").unwrap_or_default(),
                Err(login::Error::Missing(_)) => return Ok(false),
                Err(error) => return Err(error.into()),
            },
        };
        let is_authentic = signature::is_authentic(&secret, headers, body);
        if is_authentic {
            let patch = json!({"metadata": {"annotations": {REFRESH: Timestamp::now()}}});
            apps.merge(name, &patch).await?;
        }
        Ok(is_authentic)
    }
}
