//! Fills the cache from watches, and carries out a plan whenever what it read has changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::{self, Receiver, Sender, UnboundedSender};
use futures::{SinkExt, StreamExt, stream};
use jiff::Timestamp;
use kube::api::{Api, DynamicObject};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use kube::runtime::watcher::{Config, Event};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::apply::{Applied, apply};
use super::cache::{SharedCache, Source};
use super::key::{Key, Kind};
use super::monitoring::Metrics;
use super::plan;
use super::planner::Plan;
use super::report::{HttpPost, Report};
use super::settings::Settings;
use tidegate_api::failure;
use tidegate_controller::{self as controller, Backoff, Context, watch};

const CONCURRENT_PLANS: usize = 8;
const CONCURRENT_REPORTS: usize = 4;
const QUEUED_REPORTS: usize = 4096;
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const POST_TIMEOUT: Duration = Duration::from_secs(5);
/// An app's plan reads all its workloads, so it lets their changes collect for this long.
const APP_DELAY: Duration = Duration::from_millis(250);
const OUTDATED_DELAY: Duration = Duration::from_secs(1);

struct Engine {
    context: Arc<Context>,
    settings: Settings,
    cache: SharedCache,
    counts: Metrics,
    /// What each key's last plan read, and the same pairs the other way round.
    reads: HashMap<Key, Vec<Key>>,
    readers: BTreeSet<(Key, Key)>,
    last_errors: HashMap<Key, String>,
    backoff: Backoff<Key>,
    queue: UnboundedSender<ScheduleRequest<Key>>,
    events: Sender<Report>,
    posts: Sender<Box<HttpPost>>,
}

/// How far the writes of a plan got.
struct Attempt {
    key: Key,
    took: Duration,
    responses: Vec<(Kind, DynamicObject)>,
    /// The reports that are left to make, or `None` if the plan was out of date.
    result: anyhow::Result<Option<Vec<Report>>>,
}

pub(crate) async fn run(
    context: Arc<Context>,
    settings: Settings,
    cache: SharedCache,
    counts: Metrics,
) {
    let mut changes = stream::select_all(Kind::ALL.map(|kind| {
        let api = Api::<DynamicObject>::all_with(context.client.clone(), &kind.resource());
        watch::events(api, Config::default())
            .map(move |event| (kind, event))
            .boxed()
    }));
    let (queue, requests) = mpsc::unbounded();
    let mut schedule = pin!(scheduler(requests));
    let ((events, to_record), (posts, to_post)) =
        (mpsc::channel(QUEUED_REPORTS), mpsc::channel(QUEUED_REPORTS));
    let mut reporters = JoinSet::new();
    reporters.spawn(record(context.clone(), to_record));
    reporters.spawn(post(context.clone(), to_post));
    let mut engine = Engine {
        backoff: Backoff::new("lifecycle", &context.metrics),
        reads: HashMap::new(),
        readers: BTreeSet::new(),
        last_errors: HashMap::new(),
        context,
        settings,
        cache,
        counts,
        queue,
        events,
        posts,
    };
    // Until every kind has been listed, a missing object proves nothing.
    let mut unlisted = HashSet::from(Kind::ALL);
    let (mut attempts, mut busy) = (JoinSet::new(), HashSet::new());
    loop {
        let has_room = unlisted.is_empty() && busy.len() < CONCURRENT_PLANS;
        let ready = async {
            schedule
                .as_mut()
                .hold_unless(|key| !busy.contains(key))
                .next()
                .await
        };
        tokio::select! {
            Some((kind, event)) = changes.next() => {
                if matches!(event, Event::InitDone) {
                    unlisted.remove(&kind);
                }
                engine.on_change(kind, event);
            }
            Some(key) = ready, if has_room => {
                if let Some(attempt) = engine.attempt(key.clone()) {
                    attempts.spawn(attempt);
                    busy.insert(key);
                }
            }
            Some(joined) = attempts.join_next() => {
                let Ok(attempt) = joined else { return };
                busy.remove(&attempt.key);
                engine.on_attempt(attempt).await;
            }
            _ = reporters.join_next() => return,
        }
    }
}

fn as_json(mut object: DynamicObject) -> Value {
    object.data["metadata"] = json!(object.metadata);
    object.data
}

impl Engine {
    fn on_change(&mut self, kind: Kind, event: Event<DynamicObject>) {
        let mut cache = self.cache.lock();
        let changed = match event {
            Event::Init => return cache.begin_list(kind),
            Event::InitApply(object) => cache.insert(kind, &as_json(object), Source::List),
            Event::InitDone => cache.end_list(kind),
            Event::Apply(object) => cache.insert(kind, &as_json(object), Source::Watch),
            Event::Delete(object) => cache.delete(kind, &as_json(object)),
        };
        self.wake(changed);
    }

    fn wake(&self, changed: Vec<Key>) {
        for key in changed {
            let first = (key.clone(), Key::object(Kind::Pod, "", ""));
            let readers = self
                .readers
                .range(first..)
                .take_while(|(read, _)| *read == key);
            for woken in readers
                .map(|(_, reader)| reader.clone())
                .chain(plan::key_to_plan(&key))
            {
                let of_app = woken.kind == Kind::KeptnAppVersion
                    || (woken.kind == Kind::KeptnWorkload && woken.is_link);
                let by_workload =
                    matches!(key.kind, Kind::KeptnWorkload | Kind::KeptnWorkloadVersion);
                self.schedule(
                    woken,
                    if of_app && by_workload {
                        APP_DELAY
                    } else {
                        Duration::ZERO
                    },
                );
            }
        }
    }

    fn schedule(&self, message: Key, after: Duration) {
        let run_at = Instant::now() + after;
        // The receiver lives as long as the engine does.
        let _ = self
            .queue
            .unbounded_send(ScheduleRequest { message, run_at });
    }

    fn attempt(&mut self, key: Key) -> Option<impl Future<Output = Attempt> + use<>> {
        let last_error = self.last_errors.get(&key).map(String::as_str);
        let (plan, read) = plan::plan(
            &key,
            &self.cache.lock(),
            &self.settings,
            last_error,
            Timestamp::now(),
        );
        self.track_reads(&key, read);
        let Plan {
            writes,
            reports,
            requeue_at,
        } = plan;
        if let Some(due) = requeue_at {
            self.schedule(key.clone(), controller::until(due));
        }
        if writes.is_empty() {
            if self.last_errors.remove(&key).is_some() {
                self.backoff.succeeded(&key, Duration::ZERO);
            }
            return None;
        }
        let client = self.context.client.clone();
        Some(async move {
            let (started, mut responses) = (Instant::now(), Vec::new());
            let work = async {
                for write in writes {
                    match timeout(WRITE_TIMEOUT, apply(&client, write)).await?? {
                        Applied::Done(response) => responses.extend(response),
                        Applied::Outdated(response) => {
                            responses.extend(response);
                            return Ok(None);
                        }
                    }
                }
                Ok(Some(reports))
            };
            let result = work.await;
            Attempt {
                key,
                took: started.elapsed(),
                responses,
                result,
            }
        })
    }

    /// Replaces what `key` waits on. It is forgotten once the objects that it stands for are gone.
    fn track_reads(&mut self, key: &Key, read: Vec<Key>) {
        for old in self.reads.remove(key).unwrap_or_default() {
            self.readers.remove(&(old, key.clone()));
        }
        let request = Key {
            kind: Kind::KeptnAppCreationRequest,
            ..key.clone()
        };
        let cache = self.cache.lock();
        if cache.contains(key) || (key.is_link && cache.contains(&request)) {
            self.readers
                .extend(read.iter().map(|read| (read.clone(), key.clone())));
            self.reads.insert(key.clone(), read);
        }
    }

    async fn on_attempt(
        &mut self,
        Attempt {
            key,
            took,
            responses,
            result,
        }: Attempt,
    ) {
        for (kind, object) in responses {
            let changed = self
                .cache
                .lock()
                .insert(kind, &as_json(object), Source::Response);
            self.wake(changed);
        }
        match result {
            Ok(Some(reports)) => {
                self.backoff.succeeded(&key, took);
                self.last_errors.remove(&key);
                for report in reports {
                    self.report(report).await;
                }
            }
            Ok(None) => self.schedule(key, OUTDATED_DELAY),
            Err(error) => {
                let retry = self.backoff.failed(&key, &error, took);
                let last_error = match error.downcast_ref() {
                    Some(kube::Error::Api(status)) if status.code == 409 => None,
                    Some(kube::Error::Api(status)) => Some(status.message.clone()),
                    _ => Some(error.to_string()),
                };
                self.last_errors
                    .extend(last_error.map(|detail| (key.clone(), detail)));
                self.schedule(key, retry.after);
            }
        }
    }

    async fn report(&mut self, report: Report) {
        match report {
            Report::Completion(completion) => self.counts.record(completion),
            // A receiver that is slow or down must not hold up a release.
            Report::HttpPost(post) => {
                if self.posts.try_send(post).is_err() {
                    tracing::warn!("dropped a span or CloudEvent, since its receiver lags");
                }
            }
            Report::Event { .. } => drop(self.events.send(report).await),
        }
    }
}

async fn record(context: Arc<Context>, reports: Receiver<Report>) {
    let events = &context.events;
    let record = |report: Report| async move {
        match report {
            Report::Event {
                about,
                is_warning: true,
                reason,
                note,
            } => events.warning(&about, &reason, &note).await,
            Report::Event {
                about,
                reason,
                note,
                ..
            } => events.normal(&about, &reason, &note).await,
            _ => {}
        }
    };
    reports
        .for_each_concurrent(CONCURRENT_REPORTS, record)
        .await;
}

/// One at a time, so that a receiver sees a version's CloudEvents in order. None is sent twice.
async fn post(context: Arc<Context>, mut posts: Receiver<Box<HttpPost>>) {
    let mut clients = HashMap::new();
    while let Some(post) = posts.next().await {
        let HttpPost { url, headers, body } = *post;
        let send = async {
            context.outbound.url(url.as_str())?;
            let is_plain = url.scheme() == "http";
            if let std::collections::hash_map::Entry::Vacant(entry) = clients.entry(is_plain) {
                let builder = context.outbound.client().timeout(POST_TIMEOUT);
                // Plain HTTP must work in an image without a trust store.
                entry.insert(
                    if is_plain {
                        builder.tls_certs_only([])
                    } else {
                        builder
                    }
                    .build()?,
                );
            }
            let request = clients[&is_plain].post(url.clone()).json(&body);
            let request = headers.into_iter().fold(request, |request, (name, value)| {
                request.header(name, value)
            });
            let response = request
                .send()
                .await
                .and_then(reqwest::Response::error_for_status);
            anyhow::Ok(response.map_err(reqwest::Error::without_url)?)
        };
        if let Err(error) = send.await {
            tracing::warn!(
                host = url.host_str(),
                error = failure::chain(&error),
                "cannot send a span or CloudEvent"
            );
        }
    }
}
