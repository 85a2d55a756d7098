//! Tells Slack, and the App's Events, what changed between two statuses.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use serde_json::json;

use tidegate_api::wardn::{App, AppStatus, HealthStatus, OperationState, Phase, Slack};
use tidegate_clients::{login, notify};
use tidegate_controller::Context;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Topic {
    Success,
    Failure,
    Degraded,
    /// Worth an Event, and no message.
    Other,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Secret(#[from] login::Error),
    #[error(transparent)]
    Post(#[from] notify::Error),
}

/// The topic, an Event's reason, and the text.
type Notification<'a> = (Topic, &'a str, String);

/// Sends the Events and messages for a change of status. Call it once `new` is stored: then nothing
/// is sent twice, though a kill at this moment loses a message.
pub(crate) async fn announce(context: &Arc<Context>, app: &App, old: &AppStatus, new: &AppStatus) {
    let wanted = app.spec.notifications.clone().unwrap_or_default();
    let about = app.object_ref(&());
    for (topic, reason, text) in notifications(app, old, new) {
        match topic {
            Topic::Failure | Topic::Degraded => context.events.warning(&about, reason, &text).await,
            Topic::Success | Topic::Other => context.events.normal(&about, reason, &text).await,
        }
        let is_wanted = match topic {
            Topic::Success => wanted.on_sync_success,
            Topic::Failure => wanted.on_sync_failure,
            Topic::Degraded => wanted.on_health_degraded,
            Topic::Other => false,
        };
        let Some(slack) = wanted.slack.clone().filter(|_| is_wanted) else {
            continue;
        };
        let (context, about) = (context.clone(), about.clone());
        let namespace = app.namespace().unwrap_or_default();
        let text = format!("App {namespace}/{}: {text}", app.name_any());
        tokio::spawn(async move {
            if let Err(error) = post(&context, &namespace, slack, &text).await {
                let note = format!("cannot tell Slack: {error}");
                context.events.warning(&about, "NotifyFailed", &note).await;
            }
        });
    }
}

async fn post(context: &Context, namespace: &str, slack: Slack, text: &str) -> Result<(), Error> {
    let url = match slack.secret_ref.as_str() {
        "" => slack.webhook_url,
        name => (login::secret(&context.client, namespace, name).await?)
            .remove("url")
            .ok_or_else(|| login::Error::Empty(name.into(), "url"))?,
    };
    let body = json!({"text": notify::slack_text(text)});
    Ok(notify::post(&context.outbound, &url, "", &body).await?)
}

fn notifications<'a>(app: &App, old: &AppStatus, new: &'a AppStatus) -> Vec<Notification<'a>> {
    let mut notifications = Vec::new();
    let identity = |operation: &OperationState| {
        (
            operation.id.clone(),
            operation.object_hash.clone(),
            operation.reason.clone(),
        )
    };
    let changed = |old: &Option<OperationState>, new: &'a Option<OperationState>| {
        (new.as_ref()).filter(|operation| old.as_ref().map(identity) != Some(identity(operation)))
    };
    let request = changed(&old.last_request, &new.last_request);
    // An automatic operation's failure is also the App's, which is told of below.
    let automatic = changed(&old.operation_state, &new.operation_state)
        .filter(|operation| operation.id.is_empty() && operation.phase != Phase::Failed);
    for operation in request.into_iter().chain(automatic) {
        let topic = match operation.phase {
            Phase::Pending => continue,
            _ if operation.dry_run => Topic::Other,
            Phase::Succeeded => Topic::Success,
            Phase::Failed => Topic::Failure,
            Phase::Held | Phase::Skipped => Topic::Other,
        };
        notifications.push((topic, &*operation.reason, summary(app, operation)));
    }
    // The words of one failure may differ from try to try.
    let failure = |status: &AppStatus| {
        Some((
            status.error()?.reason.clone(),
            status.observed_revision.clone(),
        ))
    };
    if let Some(error) = new.error().filter(|_| failure(old) != failure(new))
        && request.is_none_or(|request| request.message != error.message)
    {
        let text = format!("cannot sync: {}", error.message);
        notifications.push((Topic::Failure, &*error.reason, text));
    }
    if new.health_status == HealthStatus::Degraded && old.health_status != HealthStatus::Degraded {
        let text = format!("is Degraded: {}", new.health_reason);
        notifications.push((Topic::Degraded, "Degraded", text));
    }
    notifications
}

fn summary(app: &App, operation: &OperationState) -> String {
    let by = match operation.triggered_by.as_str() {
        "" => String::new(),
        who => format!(" by {who}"),
    };
    let why = (app.spec.operation.as_ref())
        .filter(|asked| asked.key() == operation.id && !asked.message.is_empty())
        .map(|operation| format!(" ({})", operation.message));
    let OperationState {
        kind,
        phase,
        message,
        ..
    } = operation;
    format!(
        "{kind:?}{by}{}: {phase:?}: {message}",
        why.unwrap_or_default()
    )
}
