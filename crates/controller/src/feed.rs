//! Fetches a calendar's feed into its window's status. Every user can read that, so of a private feed
//! it gets only the times of the events, and errors that name neither its address nor its content.

use std::time::Duration;

use jiff::Timestamp;
use tidegate_api::Invalid;
use tidegate_api::kardinal::{CalendarSpec, ChangeWindow, FeedStatus, feed_url};
use tidegate_calendar::{Calendar, MAX_BYTES, feed_status};
use tidegate_clients::poll::{self, Endpoint};

use crate::Context;

/// After a failure, so that one bad moment does not use up a whole interval.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Spec(#[from] Invalid),
    #[error(transparent)]
    Request(#[from] poll::Error),
    #[error(transparent)]
    Calendar(#[from] tidegate_calendar::Error),
    #[error("reading the calendar was cut short")]
    Interrupted(#[from] tokio::task::JoinError),
}

/// The calendar of a valid window that has a feed.
pub(crate) fn of(window: &ChangeWindow) -> Option<&CalendarSpec> {
    let calendar = window.spec.calendar.as_ref();
    calendar.filter(|calendar| calendar.ical.is_empty() && window.spec.window().is_ok())
}

/// The window's copy of its feed, fetched again if that is due, and the wait until the next fetch.
/// A failure leaves the last good copy, which then goes stale.
pub(crate) async fn refresh(
    window: &ChangeWindow,
    context: &Context,
) -> Option<(FeedStatus, Duration)> {
    let spec = of(window)?;
    let interval = spec.interval().ok()?;
    let status = window.status.as_ref();
    let current = status.filter(|status| status.observed_generation == window.metadata.generation);
    let mut feed = current
        .and_then(|status| status.feed.clone())
        .unwrap_or_default();
    let wait = |feed: &FeedStatus| {
        let age = Duration::try_from(Timestamp::now().duration_since(feed.fetched_at?)).ok()?;
        interval.checked_sub(age).filter(|_| feed.error.is_empty())
    };
    if wait(&feed).is_none() {
        match (fetch(spec, context).await, spec.secret_ref.is_some()) {
            (Ok(fetched), false) => feed = fetched,
            (Ok(fetched), true) => {
                feed = fetched;
                feed.events
                    .iter_mut()
                    .for_each(|event| event.summary.clear());
            }
            (Err(Error::Request(error)), true) => feed.error = error.without_host(),
            (Err(Error::Calendar(error)), true) => feed.error = error.without_detail().to_string(),
            (Err(error), _) => feed.error = error.to_string(),
        }
    }
    let wait = wait(&feed).unwrap_or(interval.min(RETRY));
    Some((feed, wait))
}

async fn fetch(spec: &CalendarSpec, context: &Context) -> Result<FeedStatus, Error> {
    let endpoint = match &spec.secret_ref {
        Some(secret) => {
            let namespace = context.settings.feed_secret_namespace(&secret.namespace);
            Endpoint::private_feed(&context.client, namespace, &secret.name).await?
        }
        None => Endpoint::anonymous(&feed_url(&spec.url)),
    };
    let bytes = endpoint
        .get(&context.outbound, "text/calendar, */*;q=0.1", MAX_BYTES)
        .await?;
    let zone = spec.zone()?;
    let expand = move || feed_status(&Calendar::parse(&bytes, zone.as_ref())?, Timestamp::now());
    Ok(tokio::task::spawn_blocking(expand).await??)
}
