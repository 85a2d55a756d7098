//! Waits until a freeze or an override holds on every replica.
//!
//! No replica decides by a snapshot that was confirmed more than [`CONFIRMED_FOR`] ago. Once that
//! has passed since the write, each either has it or refuses releases, also one that is starting
//! or that the Service does not show us. Probes then find out which.

use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use tokio::time::{Instant, sleep, timeout};

use tidegate_cli::terminal::warn;
use tidegate_runtime::facts::CONFIRMED_FOR;
use tidegate_runtime::probe::{Error, Probe};

/// For clocks that run at different rates.
const MARGIN: Duration = Duration::from_millis(50);
/// No round of probes starts after this.
const RETRY_FOR: Duration = Duration::from_secs(5);
/// Longer than a replica waits for its snapshot, so that its reason arrives.
const ROUND_LIMIT: Duration = Duration::from_secs(9);
const PAUSE: Duration = Duration::from_millis(250);
/// Sent at once, so that the API server uses several connections, which the Service spreads.
const PROBES: usize = 4;

/// The longest after which a command that gives a length is taken for a repeat of an earlier one.
const REPEAT_WITHIN: SignedDuration = SignedDuration::from_mins(10);

/// What a write does to releases.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// A replica that refuses every release honours it too, so one answer is enough.
    Closes,
    /// Every replica that answers must be able to judge.
    Opens,
}

/// Waits until no replica decides by what was stored before this call.
pub(super) async fn outlast_old_snapshots() {
    sleep(CONFIRMED_FOR + MARGIN).await;
}

/// Confirms all that was written before this call. `written` says what that was, for the error.
pub(super) async fn confirm(
    client: &Client,
    probe: Probe<'_>,
    effect: Effect,
    written: &str,
) -> anyhow::Result<()> {
    let deadline = Instant::now() + RETRY_FOR;
    outlast_old_snapshots().await;
    loop {
        let outcome = match timeout(ROUND_LIMIT, round(client, probe, effect)).await {
            Ok(outcome) => outcome.map_err(anyhow::Error::from),
            Err(_) => Err(anyhow!("no answer came within {ROUND_LIMIT:?}")),
        };
        if outcome.is_ok() || Instant::now() >= deadline {
            return outcome.with_context(|| {
                format!(
                    "{written}, but Tidegate has not confirmed it. Run tidegate doctor, and then \
                     this command again"
                )
            });
        }
        sleep(PAUSE).await;
    }
}

async fn round(client: &Client, probe: Probe<'_>, effect: Effect) -> Result<(), Error> {
    let mut answers = FuturesUnordered::from_iter((0..PROBES).map(|_| probe.send(client)));
    let mut outcome = Err(Error::Unanswered);
    while let Some(answer) = answers.next().await {
        match (answer, effect) {
            (Ok(_), Effect::Closes) => return Ok(()),
            (Ok(_), Effect::Opens) => outcome = Ok(()),
            // Someone who may only delete cannot ask. Nor need they, where nothing is judged.
            (Err(error @ (Error::Forbidden(_) | Error::Unanswered)), Effect::Opens) => {
                warn(format!("no replica was asked to confirm this: {error}"));
                return Ok(());
            }
            (Err(error @ Error::Denied(_)), Effect::Opens) => return Err(error),
            // A replica that is dead gives no verdict, right or wrong.
            (Err(error), _) => outcome = outcome.or(Err(error)),
        }
    }
    outcome
}

/// Whether something of `length` that would end at `end` repeats one that ends at `stored_end`.
/// Later on, the same command is meant to extend it.
pub(super) fn is_repeat(stored_end: Timestamp, end: Timestamp, length: SignedDuration) -> bool {
    end.duration_since(stored_end).abs() <= REPEAT_WITHIN.min(length / 2)
}
