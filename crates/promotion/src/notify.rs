//! Tells a namespace's NotificationHooks. A receiver that is down delays no promotion.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::children::namespace_of;
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, HookEvent, NotificationHook};
use tidegate_clients::cluster::Objects;
use tidegate_clients::{login, notify};
use tidegate_controller::{self as controller, Context};

pub(crate) struct Notification<'a> {
    pub event: HookEvent,
    pub bundle: &'a Bundle,
    pub environment: &'a str,
    pub message: &'a str,
}

impl Notification<'_> {
    pub(crate) fn send(&self, context: &Arc<Context>) {
        let Self {
            event,
            bundle,
            environment,
            message,
        } = *self;
        let (namespace, name) = (namespace_of(bundle).to_owned(), bundle.name_any());
        let place = if environment.is_empty() {
            String::new()
        } else {
            format!(" in {environment}")
        };
        let summary = format!(
            "{}: {namespace}/{name}{place}: {message}",
            text(&json!(event))
        );
        let body = json!({
            "event": event, "namespace": namespace, "pipeline": bundle.spec.pipeline, "bundle": name,
            "version": bundle.spec.version(), "environment": environment, "message": message,
            "timestamp": controller::now(), "text": notify::slack_text(&summary),
        });
        let context = context.clone();
        tokio::spawn(async move {
            if let Err(error) = broadcast(&context, &namespace, event, &body).await {
                tracing::warn!(namespace, %error, "cannot notify");
            }
        });
    }
}

async fn broadcast(
    context: &Context,
    namespace: &str,
    event: HookEvent,
    body: &Value,
) -> kube::Result<()> {
    let objects = &Objects::of::<NotificationHook>(&context.client, namespace);
    let hooks = objects.list("").await?.into_iter();
    let hooks = hooks
        .filter_map(|hook| tidegate_api::decode::<NotificationHook>(hook).ok())
        .filter(|hook| {
            let selector = &hook.spec.pipeline_selector;
            hook.spec.events.contains(&event)
                && (selector.is_empty() || body["pipeline"] == *selector)
        });
    let deliveries = hooks.map(|hook| async move {
        let status = match deliver(context, &hook, body).await {
            Ok(()) => {
                json!({"lastEvent": event, "lastSentAt": controller::now(), "failureMessage": null})
            }
            Err(error) => json!({"lastEvent": event, "failureMessage": error.to_string()}),
        };
        objects.merge_status(&hook.name_any(), &status).await
    });
    futures::future::join_all(deliveries)
        .await
        .into_iter()
        .collect()
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Secret(#[from] login::Error),
    #[error(transparent)]
    Post(#[from] notify::Error),
}

async fn deliver(context: &Context, hook: &NotificationHook, body: &Value) -> Result<(), Error> {
    let target = &hook.spec.webhook;
    let secret = match &target.secret_ref {
        Some(secret) => login::secret(&context.client, namespace_of(hook), &secret.name).await?,
        None => Default::default(),
    };
    let url = secret.get("url").unwrap_or(&target.url);
    let authorization = secret
        .get("authorizationHeader")
        .unwrap_or(&target.authorization_header);
    Ok(notify::post(&context.outbound, url, authorization, body).await?)
}
