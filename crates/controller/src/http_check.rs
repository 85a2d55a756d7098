//! Polls each HttpCheck on its interval. Every check has a task of its own, so a slow server delays
//! no other.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use tidegate_api::tidegate::{HttpCheck, HttpCheckStatus};
use tidegate_api::{Invalid, Shape};
use tidegate_checks::{Answer, Expressions, ReplyError};
use tidegate_clients::poll::{self, Endpoint};

use crate::status::{self, Finding};
use crate::{Action, Context, watch};

const MAX_REPLY_BYTES: usize = 1 << 20;

/// Why a check has no answer.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("the HttpCheck is invalid: {0}")]
    Spec(#[from] Invalid),
    /// A check shows its writer any JSON that the controller can reach.
    #[error(
        "outside a policy namespace, a check's host must be in the install's allowedHosts \
         (--allowed-hosts), which is empty"
    )]
    NoAllowedHosts,
    #[error(transparent)]
    Request(#[from] poll::Error),
    #[error(transparent)]
    Reply(#[from] ReplyError),
    #[error("judging the reply was cut short")]
    Interrupted(#[from] tokio::task::JoinError),
}

pub async fn run(context: Arc<Context>) {
    // Its own status writes must not wake it, or it would poll without pause.
    let controller = watch::controller(&context.client, watch::spec_change);
    crate::drive("httpcheck", controller, context, reconcile).await;
}

async fn reconcile(check: Arc<HttpCheck>, context: Arc<Context>) -> anyhow::Result<Action> {
    let started = Instant::now();
    let answer = ask(check.clone(), &context).await;
    let (status, event_reason) = plan(&check, answer, Timestamp::now());
    status::write(&context.client, &*check, &status).await?;
    let about = check.object_ref(&());
    match (event_reason, status.passed) {
        (None, _) => {}
        (Some(reason), Some(true)) => context.events.normal(&about, reason, &status.reason).await,
        (Some(reason), _) => context.events.warning(&about, reason, &status.reason).await,
    }
    let wait = (check.spec.interval()).map(|interval| interval.saturating_sub(started.elapsed()));
    Ok(wait.map_or(Action::await_change(), crate::requeue))
}

async fn ask(check: Arc<HttpCheck>, context: &Context) -> Result<Answer, Error> {
    check.check()?;
    let (namespace, url) = (check.namespace().unwrap_or_default(), &check.spec.url);
    if context.outbound.allowed_hosts.is_empty()
        && !context.settings.is_policy_namespace(&namespace)
    {
        return Err(Error::NoAllowedHosts);
    }
    let endpoint = match &check.spec.secret_ref {
        Some(secret) => {
            Endpoint::with_login(&context.client, &namespace, &secret.name, url).await?
        }
        None => Endpoint::anonymous(url),
    };
    let reply = endpoint
        .get(&context.outbound, "application/json", MAX_REPLY_BYTES)
        .await?;
    let judge = move || Ok(Expressions::compile(&check.spec)?.judge(&reply, crate::now())?);
    tokio::task::spawn_blocking(judge).await?
}

/// The new status, and its reason if that has changed.
fn plan(
    check: &HttpCheck,
    answer: Result<Answer, Error>,
    now: Timestamp,
) -> (HttpCheckStatus, Option<&'static str>) {
    let reason = match &answer {
        Ok(Answer { passed: true, .. }) => "Passed",
        Ok(_) => "Failed",
        Err(Error::Spec(_)) => "InvalidSpec",
        Err(Error::NoAllowedHosts) => "URLRefused",
        Err(Error::Request(_)) => "NoReply",
        Err(Error::Reply(_) | Error::Interrupted(_)) => "BadReply",
    };
    let message = answer
        .as_ref()
        .map_or_else(Error::to_string, Answer::reason);
    let passed = answer.as_ref().ok().map(|answer| answer.passed);
    let finding = Finding {
        type_: "Ready",
        holds: Some(passed == Some(true)),
        reason,
        message: &message,
    };
    let generation = check.metadata.generation;
    let mut conditions = check.status.clone().unwrap_or_default().conditions;
    let needs_event = status::set_condition(&mut conditions, &finding, generation, now);
    let status = HttpCheckStatus {
        passed,
        value: answer.map(|answer| answer.value).unwrap_or_default(),
        reason: message,
        last_evaluated_at: Some(now),
        observed_generation: generation,
        conditions,
    };
    (status, needs_event.then_some(reason))
}
