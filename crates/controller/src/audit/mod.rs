//! Judges stored workloads by the rules, and keeps a Report in each namespace that has violations.
//!
//! Watches of metadata tell each namespace's [`Ledger`] what may have changed. A [`Pass`] then
//! reads just that. With no rules, and no Report left to delete, there is no watch or ledger.

mod draft;
mod ledger;
pub mod pages;
mod pass;
mod store;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream, StreamExt};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, timeout};

use self::ledger::{Done, Ledger};
use self::pass::{Pass, REQUEST_LIMIT};
use crate::watch::Metadata;
use crate::{Backoff, Context, watch};
use tidegate_api::failure;
use tidegate_api::openreports;
use tidegate_policy::audit::Auditor;
use tidegate_policy::release::WorkloadKind;

/// Changes are gathered for this long, so that a burst of them costs one pass.
const TICK: Duration = Duration::from_millis(500);
const CONCURRENT_PASSES: usize = 8;
const EVALUATING_THREADS: usize = 2;
/// A namespace rests for as long as its pass took, up to this, however busy it is.
const LONGEST_REST: Duration = Duration::from_secs(5);

/// What a watch is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Workloads(WorkloadKind),
    Reports,
}

pub async fn run(context: Arc<Context>) {
    let start = async {
        if let Err(error) = store::define(&context.client).await {
            tracing::warn!(error = failure::chain(&error), "cannot define Reports yet");
        }
        store::has_any(&context.client).await
    };
    // The last rule may have gone while no controller ran.
    let mut may_have_reports = !matches!(timeout(REQUEST_LIMIT, start).await, Ok(Ok(false)));
    let mut snapshots = context.snapshots.clone();
    loop {
        let auditor = Auditor::new(&*snapshots.ready().await);
        let has_rules = auditor.rules().next().is_some();
        if !std::mem::take(&mut may_have_reports) && !has_rules {
            drop(auditor);
            snapshots.changed().await;
            tokio::time::sleep(TICK).await;
        } else if Office::new(&context, auditor).run().await.is_err() {
            return;
        }
    }
}

/// The audit, for as long as it has something to do.
struct Office<'a> {
    context: &'a Context,
    auditor: Arc<Auditor>,
    ledgers: HashMap<String, Ledger>,
    /// The watches that are listing. Until they end, a missing object proves nothing.
    listing: HashSet<Source>,
    queue: VecDeque<String>,
    /// The namespaces that are queued or in a pass.
    busy: HashSet<String>,
    resting: HashMap<String, Instant>,
    passes: JoinSet<(String, Duration, anyhow::Result<Done>)>,
    threads: Arc<Semaphore>,
    backoff: Backoff<String>,
}

impl<'a> Office<'a> {
    fn new(context: &'a Context, auditor: Auditor) -> Self {
        let workloads = WorkloadKind::ALL.map(Source::Workloads);
        Self {
            context,
            auditor: Arc::new(auditor),
            ledgers: HashMap::new(),
            listing: workloads.into_iter().chain([Source::Reports]).collect(),
            queue: VecDeque::new(),
            busy: HashSet::new(),
            resting: HashMap::new(),
            passes: JoinSet::new(),
            threads: Arc::new(Semaphore::new(EVALUATING_THREADS)),
            backoff: Backoff::new("audit", &context.metrics),
        }
    }

    /// Returns once there are neither rules nor Reports.
    async fn run(mut self) -> Result<(), tokio::task::JoinError> {
        let mut watches = stream::SelectAll::new();
        for source in &self.listing {
            watches.push(events(&self.context.client, *source));
        }
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some((source, event)) = watches.next() => self.on_event(source, event),
                Some(joined) = self.passes.join_next() => {
                    let (namespace, took, result) = joined?;
                    self.on_pass(namespace, took, result);
                }
                _ = tick.tick(), if self.listing.is_empty() => {
                    self.follow_rules();
                    if !self.queue_work() && self.auditor.rules().next().is_none() {
                        return Ok(());
                    }
                }
            }
            self.start_passes();
        }
    }

    fn on_event(&mut self, source: Source, event: Event<Metadata>) {
        let ledgers = self.ledgers.values_mut();
        match (event, source) {
            (Event::Init, Source::Workloads(kind)) => ledgers.for_each(|it| it.begin_list(kind)),
            (Event::Init, Source::Reports) => {
                ledgers.for_each(|it| it.observe_report(None));
                self.listing.insert(source);
            }
            (Event::InitDone, _) => {
                if let Source::Workloads(kind) = source {
                    ledgers.for_each(|it| it.end_list(kind));
                }
                self.listing.remove(&source);
            }
            (Event::InitApply(it) | Event::Apply(it), _) => self.observe(source, it, true),
            (Event::Delete(it), _) => self.observe(source, it, false),
        }
    }

    fn observe(&mut self, source: Source, Metadata { metadata, .. }: Metadata, exists: bool) {
        let namespace = metadata.namespace.clone().unwrap_or_default();
        let ledger = (self.ledgers.entry(namespace))
            .or_insert_with_key(|name| Ledger::new(self.auditor.remit(name)));
        match source {
            Source::Workloads(kind) => ledger.observe(kind, &metadata, exists),
            Source::Reports => ledger.observe_report(metadata.resource_version.filter(|_| exists)),
        }
    }

    fn follow_rules(&mut self) {
        let snapshot = self.context.snapshots.snapshot();
        if let Some(snapshot) = snapshot.filter(|it| !self.auditor.is_current(it)) {
            self.auditor = Arc::new(Auditor::new(&snapshot));
            for (namespace, ledger) in &mut self.ledgers {
                ledger.set_remit(self.auditor.remit(namespace));
            }
        }
    }

    /// Whether any namespace has work, now or after its rest.
    fn queue_work(&mut self) -> bool {
        let (now, mut has_work) = (crate::now(), !self.busy.is_empty());
        self.resting.retain(|_, until| *until > Instant::now());
        self.ledgers.retain(|namespace, ledger| {
            if self.busy.contains(namespace) {
                return true;
            }
            if !ledger.has_work(now) {
                return !ledger.is_blank();
            }
            has_work = true;
            if !self.resting.contains_key(namespace) {
                self.busy.insert(namespace.clone());
                self.queue.push_back(namespace.clone());
            }
            true
        });
        has_work
    }

    fn start_passes(&mut self) {
        while self.passes.len() < CONCURRENT_PASSES
            && let Some(namespace) = self.queue.pop_front()
            && let Some(ledger) = self.ledgers.get_mut(&namespace)
        {
            let job = ledger.take(crate::now());
            let pass = Pass {
                client: self.context.client.clone(),
                auditor: self.auditor.clone(),
                namespace,
                threads: self.threads.clone(),
            };
            self.passes.spawn(async move {
                let started = Instant::now();
                let result = pass.run(job).await;
                (pass.namespace, started.elapsed(), result)
            });
        }
    }

    fn on_pass(&mut self, namespace: String, took: Duration, result: anyhow::Result<Done>) {
        self.busy.remove(&namespace);
        let Some(ledger) = self.ledgers.get_mut(&namespace) else {
            return;
        };
        let rest = match result {
            Ok(done) => {
                ledger.record(done);
                self.backoff.succeeded(&namespace, took);
                took.min(LONGEST_REST)
            }
            Err(error) => {
                ledger.doubt();
                self.backoff.failed(&namespace, &error, took).after
            }
        };
        self.resting.insert(namespace, Instant::now() + rest);
    }
}

fn events(client: &Client, source: Source) -> BoxStream<'static, (Source, Event<Metadata>)> {
    let mut config = Config::default();
    let resource = match source {
        Source::Workloads(kind) => {
            config.label_selector = kind.unmanaged().map(str::to_owned);
            kind.resource()
        }
        Source::Reports => {
            let name = format!("metadata.name={}", openreports::NAME);
            config = config.labels(openreports::SELECTOR).fields(&name);
            openreports::resource()
        }
    };
    let api = Api::<Metadata>::all_with(client.clone(), &resource);
    let events = watch::metadata(api, config);
    events.map(move |event| (source, event)).boxed()
}
