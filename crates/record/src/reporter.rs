//! Sends what a process sees to the controller, in RecordBatches. Whoever reports never waits.
//!
//! A process also sends a batch when it has nothing to say. If its batches stop without a last one,
//! the controller knows that notes may have died with it, and records a gap.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::core::Request;
use kube::{Client, Resource};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::packing::pack_json;
use crate::pending::{Backlog, pack_parts};
use crate::queue::Queue;
use tidegate_api::failure::api_message;
use tidegate_api::json::items;
use tidegate_api::tidegate::WorkloadRef;
use tidegate_api::tidegate::record::{Entry, Note, RecordBatch, RecordBatchSpec};
use tidegate_clients::cluster::Objects;

/// A reporter that sends nothing for this long is taken for dead.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const BEAT: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(2);
const REQUEST_LIMIT: Duration = Duration::from_secs(8);
const CLOSE_LIMIT: Duration = Duration::from_secs(5);

/// A batch is filled, so many notes at a time, until it has this much JSON.
const BATCH_BYTES: usize = 128 << 10;
const NOTES_AT_A_TIME: usize = 16;
/// While this many batches wait for the controller, denials stay in memory, and then all notes do.
const DENIAL_BACKLOG: usize = 200;
const MAX_BACKLOG: usize = 400;
const BATCHES_BETWEEN_COUNTS: usize = 20;

/// A delivery that stays held is reported again this often.
const HOLD_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// Retries of a change that waits for approval are reported no more often than this.
const REQUEST_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
const MAX_REMEMBERED: usize = 1_000;
/// Such changes are large, so they are sent at this rate, and only while few batches wait.
const REQUEST_BYTES_A_SECOND: f64 = (128 << 10) as f64;
const REQUEST_BACKLOG: usize = 40;

#[derive(Clone, Default)]
pub struct Reporter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    /// When each held delivery was last reported.
    holds: Mutex<HashMap<String, Timestamp>>,
    requests: Mutex<Backlog>,
    /// What was last reported of each namespace and subject, and when.
    requested: Mutex<HashMap<(String, WorkloadRef), (String, Timestamp)>>,
}

/// The task that sends a reporter's notes.
pub struct Sending {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Reporter {
    pub fn report(&self, note: Note) {
        self.0.queue.lock().push(note);
    }

    /// Reports what this process has done itself.
    pub fn report_done(&self, entry: Entry) {
        self.report(Note {
            entry: entry.bounded(),
            ..Note::default()
        });
    }

    /// Reports the denial of a delivery that waits. Asking the gates again is no further try.
    pub fn report_held(&self, denial: Entry) {
        let mut holds = self.0.holds.lock();
        let is_recent = |at: &Timestamp| denial.at.duration_since(*at) < HOLD_INTERVAL;
        if holds.get(&denial.id).is_some_and(is_recent) {
            return;
        }
        holds.retain(|_, at| is_recent(at));
        holds.insert(denial.id.clone(), denial.at);
        self.report_done(Entry { count: 0, ..denial });
    }

    /// Reports the changes that a decision found waiting for approval, or passing with it.
    pub fn report_requests(&self, requests: Vec<tidegate_approval::Request>) {
        for request in requests {
            let (namespace, mut spec) = (request.namespace, request.spec);
            let state = format!("{} {} {}", spec.change, spec.gates.len(), spec.user);
            let key = (namespace.clone(), spec.subject.clone());
            let is_recent = |at: &Timestamp| spec.at.duration_since(*at) < REQUEST_INTERVAL;
            let mut requested = self.0.requested.lock();
            if (requested.get(&key)).is_some_and(|(last, at)| *last == state && is_recent(at)) {
                continue;
            }
            if requested.len() >= MAX_REMEMBERED {
                requested.clear();
            }
            requested.insert(key, (state, spec.at));
            drop(requested);
            if !spec.gates.is_empty() {
                spec.parts = pack_parts(&request.parts);
            }
            self.0.requests.lock().push(namespace, spec);
        }
    }

    /// Starts to send, into Tidegate's own `namespace`. `process` is `evaluator` or `controller`.
    pub fn start(&self, client: Client, namespace: &str, process: &str) -> Sending {
        let (stop, stopped) = oneshot::channel();
        let sender = Sender {
            shared: self.0.clone(),
            batches: Objects::of::<RecordBatch>(&client, namespace),
            path: RecordBatch::url_path(&(), Some(namespace)),
            client,
            reporter: format!("{process}-{:012x}", rand::random::<u64>() >> 16),
            sequence: 0,
            unsent: None,
            last_beat: None,
            sent_at: None,
            requests_due: Instant::now(),
            backlog: 0,
            uncounted: BATCHES_BETWEEN_COUNTS,
        };
        let task = tokio::spawn(sender.run(stopped));
        Sending { stop, task }
    }
}

impl Sending {
    /// Sends what is left, and says that nothing was lost.
    pub async fn close(self) {
        _ = self.stop.send(());
        if timeout(CLOSE_LIMIT, self.task).await.is_err() {
            tracing::warn!("the last notes were not sent; the record will show a gap");
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum SendError {
    #[error("{}", api_message(.0))]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Packing(#[from] std::io::Error),
    #[error("the API server did not answer within {REQUEST_LIMIT:?}")]
    Timeout,
}

struct Sender {
    shared: Arc<Shared>,
    client: Client,
    batches: Objects,
    path: String,
    reporter: String,
    sequence: i64,
    /// A batch that may or may not have been stored. It is sent again under the same name.
    unsent: Option<RecordBatch>,
    /// The name of the previous batch, if it was empty.
    last_beat: Option<String>,
    sent_at: Option<Instant>,
    requests_due: Instant,
    /// How many batches waited at the last count, and how many this process has sent since.
    backlog: usize,
    uncounted: usize,
}

impl Sender {
    async fn run(mut self, mut stopped: oneshot::Receiver<()>) {
        let (mut is_closing, mut is_failing) = (false, false);
        loop {
            let sent = timeout(REQUEST_LIMIT, self.send(is_closing)).await;
            let pause = match sent.unwrap_or(Err(SendError::Timeout)) {
                Ok(true) => return,
                Ok(false) => {
                    is_failing = false;
                    let is_behind = is_closing || self.shared.queue.lock().has_changes();
                    match is_behind && self.backlog < MAX_BACKLOG {
                        true => INTERVAL / 10,
                        false => INTERVAL,
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot send notes to the record; retrying");
                    }
                    if is_closing {
                        return;
                    }
                    RETRY
                }
            };
            tokio::select! {
                () = sleep(pause) => {}
                _ = &mut stopped, if !is_closing => is_closing = true,
            }
        }
    }

    /// Sends a batch if one is due, and tells whether it was the last.
    async fn send(&mut self, is_closing: bool) -> Result<bool, SendError> {
        let is_beat_due = self.sent_at.is_none_or(|at| at.elapsed() >= BEAT);
        if self.uncounted >= BATCHES_BETWEEN_COUNTS
            || is_beat_due && self.backlog >= REQUEST_BACKLOG
        {
            (self.backlog, self.uncounted) = (self.count_backlog().await?, 0);
        }
        if self.unsent.is_none() {
            self.unsent = self.next_batch(is_beat_due, is_closing)?;
        }
        let Some(batch) = &self.unsent else {
            return Ok(false);
        };
        self.batches.create(&json!(batch)).await?;
        let (is_empty, is_last) = (batch.spec.notes.is_empty(), batch.spec.last);
        let beat = batch.metadata.name.clone().filter(|_| is_empty);
        (self.unsent, self.sent_at) = (None, Some(Instant::now()));
        self.uncounted += usize::from(!is_empty);
        if let Some(previous) = std::mem::replace(&mut self.last_beat, beat) {
            self.batches.delete(&previous, None).await?;
        }
        Ok(is_last)
    }

    fn next_batch(
        &mut self,
        is_beat_due: bool,
        is_closing: bool,
    ) -> Result<Option<RecordBatch>, SendError> {
        let now = Timestamp::now();
        let mut json = Vec::new();
        if self.backlog < REQUEST_BACKLOG && self.requests_due <= Instant::now() {
            while json.len() < BATCH_BYTES / 2
                && let Some((namespace, change)) = self.shared.requests.lock().pop()
            {
                let mut note = Note::default();
                (note.entry.namespace, note.pending) = (namespace, Some(Box::new(change)));
                json.push(if json.is_empty() { b'[' } else { b',' });
                serde_json::to_writer(&mut json, &note).map_err(std::io::Error::from)?;
            }
            let pause = Duration::from_secs_f64(json.len() as f64 / REQUEST_BYTES_A_SECOND);
            self.requests_due = Instant::now() + pause;
        }
        while json.len() < BATCH_BYTES && self.backlog < MAX_BACKLOG {
            let wants_denials = self.backlog < DENIAL_BACKLOG;
            let notes = (self.shared.queue.lock()).take(NOTES_AT_A_TIME, wants_denials);
            for note in &notes {
                json.push(if json.is_empty() { b'[' } else { b',' });
                serde_json::to_writer(&mut json, note).map_err(std::io::Error::from)?;
            }
            if notes.len() < NOTES_AT_A_TIME {
                break;
            }
        }
        let oldest = self.shared.queue.lock().oldest();
        let last = is_closing && oldest.is_none();
        let notes = match json.is_empty() {
            true if !is_beat_due && !last => return Ok(None),
            true => String::new(),
            false => pack_json(&[json, vec![b']']].concat(), Compression::fast())?,
        };
        self.sequence += 1;
        let spec = RecordBatchSpec {
            reporter: self.reporter.clone(),
            sequence: self.sequence,
            complete_until: oldest.map_or(now, |oldest| oldest.min(now)),
            notes,
            last,
        };
        let name = format!("{}-{}", self.reporter, self.sequence);
        Ok(Some(RecordBatch::new(&name, spec)))
    }

    async fn count_backlog(&self) -> kube::Result<usize> {
        let params = ListParams::default().limit(MAX_BACKLOG as u32);
        let request = Request::new(&self.path).list_metadata(&params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        Ok(items(&self.client.request::<Value>(request).await?["items"]).len())
    }
}
