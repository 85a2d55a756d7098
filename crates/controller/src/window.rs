//! Keeps each ChangeWindow's status in step with the clock. Of that, admission reads only the copy of
//! a calendar's feed.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;

use crate::status::{self, Finding};
use crate::{Action, Context, feed, watch};
use tidegate_api::Invalid;
use tidegate_api::kardinal::{ChangeWindow, ChangeWindowStatus, FeedStatus, Window};
use tidegate_calendar::{CalendarWindow, Unknown};
use tidegate_policy::window_state;

/// Timers do not follow changes to the wall clock, so a long wait is taken in steps.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How long before a feed runs out of events its status says so.
const NOTICE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Why a window neither blocks nor allows. A gate that reads it is closed.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Unknown(#[from] Unknown),
}

pub async fn run(context: Arc<Context>) {
    // A feed's own status writes must not wake it, or one that fails would be fetched without pause.
    let matters = |old: &ChangeWindow, new: &ChangeWindow| {
        feed::of(new).is_none() || watch::spec_change(old, new)
    };
    let controller = watch::controller(&context.client, matters);
    crate::drive("window", controller, context, reconcile).await;
}

async fn reconcile(window: Arc<ChangeWindow>, context: Arc<Context>) -> anyhow::Result<Action> {
    let (feed, next_fetch) = feed::refresh(&window, &context).await.unzip();
    let (status, event_reason) = plan(&window, feed, crate::now());
    status::write(&context.client, &*window, &status).await?;
    let about = window.object_ref(&());
    match event_reason {
        Some(reason @ "Unknown") => context.events.warning(&about, reason, &status.reason).await,
        Some(reason) => context.events.normal(&about, reason, &status.reason).await,
        None => {}
    }
    // A calendar may have events beyond the years that are expanded.
    let next_look = window.spec.calendar.as_ref().map(|_| LONGEST_WAIT);
    let next_change = status.until.map(|at| crate::until(at).min(LONGEST_WAIT));
    let wait = [next_change, next_fetch, next_look]
        .into_iter()
        .flatten()
        .min();
    Ok(wait.map_or_else(Action::await_change, crate::requeue))
}

/// Whether the window blocks with this copy of its feed, and until when.
fn state(
    window: &ChangeWindow,
    feed: Option<&FeedStatus>,
    now: Timestamp,
) -> Result<(bool, Option<Timestamp>), Error> {
    let times = window.spec.window()?;
    if times != Window::Calendar {
        let state = window_state(&times, now);
        return Ok((state.active, state.until));
    }
    let mut window = window.clone();
    window.status = Some(ChangeWindowStatus {
        feed: feed.cloned(),
        ..ChangeWindowStatus::default()
    });
    let state = CalendarWindow::new(&window)?.state(now, now, now)?;
    Ok((state.active, state.until))
}

/// What will close the gates of a feed that still serves, unless someone acts.
fn warning(feed: &FeedStatus, now: Timestamp) -> Option<String> {
    if !feed.error.is_empty() {
        return Some(format!("the last fetch failed: {}", feed.error));
    }
    let last = feed.events.iter().map(|event| event.end).max()?;
    let is_near = feed.listed_until.is_none() && last < now.checked_add(NOTICE).ok()?;
    is_near.then(|| format!("the feed runs out of events at {last}, which closes its gates"))
}

/// The new status, and its reason if that has changed.
fn plan(
    window: &ChangeWindow,
    feed: Option<FeedStatus>,
    now: Timestamp,
) -> (ChangeWindowStatus, Option<&'static str>) {
    let (active, until, reason, message) = match state(window, feed.as_ref(), now) {
        Ok((true, until)) => (Some(true), until, "Blocking", "blocks changes".into()),
        Ok((false, until)) => (Some(false), until, "Allowing", "allows changes".into()),
        Err(Error::Invalid(error)) => (None, None, "Invalid", error.to_string()),
        Err(Error::Unknown(cause)) => (None, None, "Unknown", cause.to_string()),
    };
    let mut message = until
        .map(|at| format!("{message} until {at}"))
        .unwrap_or(message);
    if let Some(warning) = active
        .and(feed.as_ref())
        .and_then(|feed| warning(feed, now))
    {
        message = format!("{message}; {warning}");
    }
    let finding = Finding {
        type_: "Active",
        holds: active,
        reason,
        message: &message,
    };
    let generation = window.metadata.generation;
    let mut conditions = window.status.clone().unwrap_or_default().conditions;
    let needs_event = status::set_condition(&mut conditions, &finding, generation, now);
    let status = ChangeWindowStatus {
        active,
        until,
        reason: message,
        feed,
        observed_generation: generation,
        conditions,
    };
    (status, needs_event.then_some(reason))
}
