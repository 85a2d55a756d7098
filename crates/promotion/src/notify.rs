//! Tells a namespace's NotificationHooks. A receiver that is down delays no promotion.
//!
//! An event is stored in the same write as the change that it tells of, and taken out once it has
//! been posted. So a controller that stops may repeat one, but loses none.

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::children::namespace_of;
use crate::state::Promotion;
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, HookEvent, NotificationHook, PromotionStep, UnsentEvent};
use tidegate_clients::cluster::Objects;
use tidegate_clients::{login, notify};
use tidegate_controller::{self as controller, Action, Context, Kind, status};

/// A gate may close faster than a slow receiver is told. Beyond this many, the oldest events go.
const MAX_UNSENT: usize = 50;
const WRITE_ATTEMPTS: usize = 5;

/// A kind whose status holds events.
pub(crate) trait Outbox: Kind {
    fn unsent(&self) -> &[UnsentEvent];

    /// The name of the Bundle, and the environment if there is one.
    fn subject(&self) -> (String, String);
}

impl Outbox for Bundle {
    fn unsent(&self) -> &[UnsentEvent] {
        self.status
            .as_ref()
            .map_or(&[], |status| &status.unsent_events)
    }

    fn subject(&self) -> (String, String) {
        (self.name_any(), String::new())
    }
}

impl Outbox for PromotionStep {
    fn unsent(&self) -> &[UnsentEvent] {
        self.status
            .as_ref()
            .map_or(&[], |status| &status.unsent_events)
    }

    fn subject(&self) -> (String, String) {
        (self.spec.bundle.clone(), self.spec.environment.clone())
    }
}

/// Adds an event to `unsent`, unless no hook wants it.
pub(crate) async fn queue(
    context: &Context,
    bundle: &Bundle,
    event: HookEvent,
    message: &str,
    unsent: &mut Vec<UnsentEvent>,
) {
    if hooks(context, bundle, event)
        .await
        .is_ok_and(|hooks| hooks.is_empty())
    {
        return;
    }
    unsent.drain(..unsent.len().saturating_sub(MAX_UNSENT - 1));
    unsent.push(UnsentEvent {
        event,
        message: message.into(),
        timestamp: controller::now(),
    });
}

/// Posts an object's oldest event. Taking that out wakes this again for the next.
pub(crate) async fn send<K: Outbox>(
    object: Arc<K>,
    module: Arc<Promotion>,
) -> anyhow::Result<Action> {
    let (context, namespace, name) = (&module.context, namespace_of(&*object), object.name_any());
    let objects = Objects::of::<K>(&context.client, namespace);
    // The cache may still show an event that was posted.
    let mut stored = objects.get(&name).await?.unwrap_or_default();
    let first = stored["status"]["unsentEvents"][0].clone();
    let (bundle, environment) = object.subject();
    let (Ok(event), Some(bundle)) = (
        tidegate_api::decode::<UnsentEvent>(&first),
        module.bundles.get(namespace, &bundle),
    ) else {
        return Ok(Action::await_change());
    };
    broadcast(
        context,
        &bundle,
        event.event,
        &body(&event, &bundle, &environment),
    )
    .await?;

    let (resource, mut outcome) = (ApiResource::erase::<K>(&()), Ok(None));
    for _ in 0..WRITE_ATTEMPTS {
        let unsent = stored
            .pointer_mut("/status/unsentEvents")
            .and_then(Value::as_array_mut);
        let Some(unsent) = unsent.filter(|unsent| unsent.first() == Some(&first)) else {
            return Ok(Action::await_change());
        };
        unsent.remove(0);
        let mut metadata = object.meta().clone();
        metadata.resource_version = Some(text(&stored["metadata"]["resourceVersion"]).into());
        outcome = status::replace(
            &context.client,
            &resource,
            &metadata,
            stored["status"].take(),
        )
        .await;
        if outcome.is_ok() {
            break;
        }
        stored = objects.get(&name).await?.unwrap_or_default();
    }
    outcome.map(|_| Action::await_change())
}

fn body(unsent: &UnsentEvent, bundle: &Bundle, environment: &str) -> Value {
    let UnsentEvent {
        event,
        message,
        timestamp,
    } = unsent;
    let (namespace, name) = (namespace_of(bundle), bundle.name_any());
    let place = match environment {
        "" => String::new(),
        environment => format!(" in {environment}"),
    };
    let summary = format!(
        "{}: {namespace}/{name}{place}: {message}",
        text(&json!(event))
    );
    json!({
        "event": event, "namespace": namespace, "pipeline": bundle.spec.pipeline, "bundle": name,
        "version": bundle.spec.version(), "environment": environment, "message": message,
        "timestamp": timestamp, "text": notify::slack_text(&summary),
    })
}

/// The hooks that want this event of a Bundle.
async fn hooks(
    context: &Context,
    bundle: &Bundle,
    event: HookEvent,
) -> kube::Result<Vec<NotificationHook>> {
    let objects = Objects::of::<NotificationHook>(&context.client, namespace_of(bundle));
    let all = objects.list("").await?.into_iter();
    let all = all.filter_map(|hook| tidegate_api::decode::<NotificationHook>(hook).ok());
    Ok(all
        .filter(|hook| hook.spec.wants(event, &bundle.spec.pipeline))
        .collect())
}

async fn broadcast(
    context: &Context,
    bundle: &Bundle,
    event: HookEvent,
    body: &Value,
) -> kube::Result<()> {
    let objects = &Objects::of::<NotificationHook>(&context.client, namespace_of(bundle));
    let hooks = hooks(context, bundle, event).await?.into_iter();
    let deliveries = hooks.map(|hook| async move {
        let status = match deliver(context, &hook, body).await {
            Ok(()) => {
                json!({"lastEvent": event, "lastSentAt": controller::now(), "failureMessage": null})
            }
            Err(error) => json!({"lastEvent": event, "failureMessage": error.to_string()}),
        };
        if let Err(error) = objects.merge_status(&hook.name_any(), &status).await {
            tracing::warn!(name = hook.name_any(), %error, "cannot report to a NotificationHook");
        }
    });
    futures::future::join_all(deliveries).await;
    Ok(())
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
