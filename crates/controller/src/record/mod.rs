//! Keeps the record.
//!
//! Admission knows who sent a write, but not whether it was stored. The controller's watches know
//! the reverse. Both work out the same ID, so their accounts become one entry however often either
//! is read.

mod announce;
mod approvals;
mod batches;
mod copies;
mod digests;
mod inventory;
mod keeper;
mod merge;
mod pending;
mod releases;
mod shelf;
mod store;

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::announce::Announcer;
use self::keeper::Keeper;
use crate::Context;
use tidegate_api::failure;
use tidegate_api::time::duration;
use tidegate_record::Receiver;
use tidegate_record::pending::Backlog;
use tidegate_runtime::backoff::Exponential;

const RETRY: Exponential = Exponential::new(Duration::from_millis(500), Duration::from_secs(30));
/// A stretch that lasts this long has got over the failures before it.
const SOUND_AFTER: Duration = Duration::from_secs(60);

#[derive(clap::Args, Clone)]
#[group(id = "record")]
pub struct Options {
    /// How long the record keeps an entry, at the least
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = duration)]
    record_retention: SignedDuration,

    /// Where the record's entries are also sent, as the JSON of the install's record.receivers
    #[arg(long, value_name = "JSON", default_value = "[]", value_parser = receivers)]
    record_receivers: Arc<[Receiver]>,
}

fn receivers(json: &str) -> anyhow::Result<Arc<[Receiver]>> {
    let receivers: Vec<Receiver> = serde_json::from_str(json)?;
    Receiver::check_all(&receivers)?;
    Ok(receivers.into())
}

/// Runs for ever.
pub async fn run(context: Arc<Context>, options: Options) {
    let requests = Mutex::default();
    tokio::join!(
        keep(&context, &requests, options),
        approvals::run(&context, &requests)
    );
}

async fn keep(context: &Arc<Context>, requests: &Mutex<Backlog>, options: Options) {
    let mut announcer = Announcer::start(context, &options.record_receivers);
    let mut failures = 0;
    loop {
        let started = Instant::now();
        let keep = async {
            let keeper = Keeper::start(context, &mut announcer, requests, options.record_retention);
            Box::pin(keeper.await?.run()).await
        };
        let Err(error) = keep.await;
        context.metrics.record("record", "error", Duration::ZERO);
        let error = failure::chain(&error);
        tracing::warn!(error, "cannot keep the record; starting again");
        failures = if started.elapsed() < SOUND_AFTER {
            failures + 1
        } else {
            0
        };
        tokio::time::sleep(RETRY.delay(failures)).await;
    }
}
