//! Keeps one ReleaseHistory for each workload.
//!
//! Watches feed a [`Tracker`] with summaries. No history is cached: each is compared with the
//! tracker as its own watch shows it, and read again only when there is something to write.

mod apply;
mod heartbeat;
mod observation;
mod observe;
mod plan;
mod revisions;
mod run;
mod sources;
mod tracker;
mod trouble;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::core::DeserializeGuard;
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use kube::runtime::watcher::Event;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::plan::Limits;
use self::sources::Summary;
use self::tracker::{Key, Source, Tracker, Work};
use crate::{Backoff, Context, watch};
use tidegate_api::tidegate::ReleaseHistory;

const CONCURRENT_WRITES: usize = 8;
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How soon a history follows its Namespace into another environment.
const ENVIRONMENT_CHECK: Duration = Duration::from_secs(1);

struct HistoryController {
    context: Arc<Context>,
    limits: Limits,
    tracker: Tracker,
    /// The kinds that have yet to be listed once. Until then, a missing object proves nothing.
    unlisted: HashSet<Source>,
    /// Whether the stored histories have been listed once.
    has_compared: bool,
    /// The histories that were found out of date at the start, and have had no attempt yet.
    behind: HashSet<Key>,
    /// The environment of each namespace that has histories, once its Namespace is known.
    environments: HashMap<String, Option<String>>,
    queue: UnboundedSender<ScheduleRequest<Key>>,
    backoff: Backoff<Key>,
}

/// How an attempt to write a history went.
struct Attempt {
    key: Key,
    work: Work,
    took: Duration,
    result: anyhow::Result<Option<Timestamp>>,
}

/// Runs for ever. `failure_window` is how long a run may stay below minimum availability, and
/// `namespace` is where the heartbeat goes.
pub async fn run(context: Arc<Context>, failure_window: SignedDuration, namespace: String) {
    let client = &context.client;
    let sources = sources::sources(&context);
    let mut workloads = stream::select_all(
        sources
            .iter()
            .map(|source| sources::events(&context, *source)),
    );
    let mut heartbeat = pin!(heartbeat::run(client.clone(), namespace));
    let mut histories = watch::typed(client, None);
    let (queue, requests) = unbounded();
    let mut schedule = pin!(scheduler(requests));
    let mut environment_check = tokio::time::interval(ENVIRONMENT_CHECK);
    let (mut writes, mut busy) = (JoinSet::new(), HashSet::new());
    let mut controller = HistoryController {
        backoff: Backoff::new("history", &context.metrics),
        context: context.clone(),
        limits: Limits {
            failure_window,
            soak_retention: context.settings.soak_retention,
        },
        tracker: Tracker::default(),
        unlisted: sources.into_iter().collect(),
        has_compared: false,
        behind: HashSet::new(),
        environments: HashMap::new(),
        queue,
    };
    loop {
        let is_synced = controller.unlisted.is_empty();
        let has_room = is_synced && busy.len() < CONCURRENT_WRITES;
        // Until then a history may show a run as healthy that failed while nobody watched.
        let has_caught_up = controller.has_compared && controller.behind.is_empty();
        let ready = async {
            schedule
                .as_mut()
                .hold_unless(|key| !busy.contains(key))
                .next()
                .await
        };
        tokio::select! {
            never = &mut heartbeat, if has_caught_up => match never {},
            Some((source, event)) = workloads.next() => controller.on_workload(source, event),
            Some(event) = histories.next(), if is_synced => controller.on_history(event),
            _ = environment_check.tick() => controller.check_environments(),
            Some(key) = ready, if has_room => {
                if let Some(write) = controller.write(key.clone()) {
                    writes.spawn(write);
                    busy.insert(key);
                } else {
                    controller.behind.remove(&key);
                }
            }
            Some(joined) = writes.join_next() => {
                let Ok(attempt) = joined else { return };
                busy.remove(&attempt.key);
                controller.behind.remove(&attempt.key);
                controller.on_attempt(attempt);
            }
        }
    }
}

impl HistoryController {
    fn on_workload(&mut self, source: Source, event: Event<Summary>) {
        let tracker = &mut self.tracker;
        let touched = match event {
            Event::Init => return tracker.begin_list(source),
            Event::InitApply((uid, member)) => tracker.update(source, &uid, member, None),
            Event::Apply((uid, member)) | Event::Delete((uid, member)) => {
                tracker.update(source, &uid, member, Some(crate::now()))
            }
            Event::InitDone => {
                self.unlisted.remove(&source);
                tracker.end_list(source)
            }
        };
        // The first lists are compared with the list of histories, which saves reading each.
        let is_synced = self.unlisted.is_empty();
        for key in touched {
            if is_synced || self.tracker.has_changes(&key) {
                self.schedule(key, Duration::ZERO);
            }
        }
    }

    fn on_history(&mut self, event: Event<DeserializeGuard<ReleaseHistory>>) {
        match event {
            Event::Init => self.tracker.begin_history_list(),
            Event::InitDone => {
                self.has_compared = true;
                self.schedule_all(self.tracker.unstored());
            }
            Event::InitApply(history) | Event::Apply(history) => {
                if let Some((key, history)) = with_key(history) {
                    self.compare(key, history);
                }
            }
            Event::Delete(history) => {
                if let Some((key, _)) = with_key(history) {
                    self.tracker.mark_deleted(&key);
                    self.schedule(key, Duration::ZERO);
                }
            }
        }
    }

    /// Schedules a write if a stored history differs from what the watches show, or when it will.
    fn compare(&mut self, key: Key, stored: ReleaseHistory) {
        let seen = self.tracker.latest(&key);
        let mut planned = stored.spec.clone();
        planned.environment = self.environment(&key.namespace).unwrap_or_default();
        plan::plan(&mut planned, &seen, crate::now(), self.limits);
        let agrees = planned == stored.spec;
        self.tracker.mark_stored(&key, agrees);
        if !agrees {
            self.behind
                .extend((!self.has_compared).then(|| key.clone()));
            self.schedule(key, Duration::ZERO);
        } else if let Some(due) = plan::due(&planned, &seen, self.limits) {
            self.schedule(key, crate::until(due));
        }
    }

    /// The write that brings a history up to date, or `None` until its Namespace is known.
    fn write(&mut self, key: Key) -> Option<impl Future<Output = Attempt> + use<>> {
        let environment = self.environment(&key.namespace)?;
        let work = self.tracker.take(&key, crate::now());
        let (context, limits) = (self.context.clone(), self.limits);
        Some(async move {
            let started = Instant::now();
            let write = apply::apply(&context, &key, &environment, &work, limits);
            let result = tokio::time::timeout(WRITE_TIMEOUT, write).await;
            let result = result.unwrap_or_else(|late| Err(late.into()));
            Attempt {
                key,
                work,
                took: started.elapsed(),
                result,
            }
        })
    }

    fn on_attempt(
        &mut self,
        Attempt {
            key,
            work,
            took,
            result,
        }: Attempt,
    ) {
        match result {
            Ok(due) => {
                self.backoff.succeeded(&key, took);
                if let Some(due) = due {
                    self.schedule(key, crate::until(due));
                }
            }
            Err(error) => {
                let retry = self.backoff.failed(&key, &error, took);
                self.tracker.restore(&key, work);
                self.schedule(key, retry.after);
            }
        }
    }

    fn environment(&mut self, namespace: &str) -> Option<String> {
        let known = self.environments.entry(namespace.to_owned());
        known
            .or_insert_with(|| environment(&self.context, namespace))
            .clone()
    }

    fn check_environments(&mut self) {
        let mut moved = Vec::new();
        self.environments.retain(|namespace, known| {
            let current = environment(&self.context, namespace);
            match (&current, *known == current) {
                (None, _) => return self.tracker.forget_deleted(namespace),
                (Some(_), false) => moved.extend(self.tracker.in_namespace(namespace)),
                (Some(_), true) => {}
            }
            *known = current;
            true
        });
        self.schedule_all(moved);
    }

    fn schedule_all(&self, keys: Vec<Key>) {
        keys.into_iter()
            .for_each(|key| self.schedule(key, Duration::ZERO));
    }

    fn schedule(&self, message: Key, after: Duration) {
        let run_at = Instant::now() + after;
        // The receiver lives as long as the loop that calls this.
        let _ = self
            .queue
            .unbounded_send(ScheduleRequest { message, run_at });
    }
}

fn environment(context: &Context, namespace: &str) -> Option<String> {
    let snapshot = context.snapshots.snapshot()?;
    snapshot
        .has_namespace(namespace)
        .then(|| snapshot.environment(namespace).to_owned())
}

/// Pairs a history with its key. One that is not named after its workload is the heartbeat, or was
/// written by hand, and is left alone.
fn with_key(history: DeserializeGuard<ReleaseHistory>) -> Option<(Key, ReleaseHistory)> {
    let history = history.0.ok()?;
    let key = Key {
        namespace: history.namespace()?,
        workload: history.spec.workload.clone(),
    };
    (history.name_any() == key.name()).then_some((key, history))
}

#[cfg(test)]
mod model;
