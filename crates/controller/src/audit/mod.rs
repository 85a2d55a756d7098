//! Evaluates the rules against stored workloads, and keeps a Report in each namespace that has
//! violations.
//!
//! Metadata watches tell each [`NamespaceState`] what may have changed, and a [`Reconcile`] then
//! reads only that. With no rules, and no Report left to delete, nothing is watched.

pub mod pages;
pub mod reader;
mod reconcile;
mod report;
mod state;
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

use self::reader::{REQUEST_TIMEOUT, Reader};
use self::reconcile::Reconcile;
use self::state::{NamespaceState, RecentCopies, Reconciled, Seen};
use crate::watch::Metadata;
use crate::{Backoff, Context, watch};
use tidegate_api::failure;
use tidegate_api::openreports;
use tidegate_policy::audit::Auditor;
use tidegate_policy::release::WorkloadKind;

/// Changes are gathered for this long, so that a burst of them costs one reconcile.
const TICK: Duration = Duration::from_millis(500);
const CONCURRENT_RECONCILES: usize = 8;
const EVALUATING_THREADS: usize = 2;
/// After a reconcile a namespace waits for as long as that took, up to this, so that a busy one
/// cannot keep a worker to itself.
const LONGEST_COOLDOWN: Duration = Duration::from_secs(5);

/// What a watch is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Workloads(WorkloadKind),
    Reports,
}

pub async fn run(context: Arc<Context>) {
    let start = async {
        if let Err(error) = store::install_crds(&context.client).await {
            tracing::warn!(error = failure::chain(&error), "cannot define Reports yet");
        }
        store::has_any(&context.client).await
    };
    // The last rule may have gone while no controller ran.
    let mut may_have_reports = !matches!(timeout(REQUEST_TIMEOUT, start).await, Ok(Ok(false)));
    let mut snapshots = context.snapshots.clone();
    loop {
        let auditor = Auditor::new(&*snapshots.ready().await);
        let has_rules = auditor.rules().next().is_some();
        if !std::mem::take(&mut may_have_reports) && !has_rules {
            drop(auditor);
            snapshots.changed().await;
            tokio::time::sleep(TICK).await;
        } else if AuditController::new(&context, auditor).run().await.is_err() {
            return;
        }
    }
}

/// Queues and runs the namespaces' reconciles. It exists only while there are rules or Reports.
struct AuditController<'a> {
    context: &'a Context,
    auditor: Arc<Auditor>,
    namespaces: HashMap<String, NamespaceState>,
    recent_copies: RecentCopies,
    /// The watches that are listing. Until they end, a missing object proves nothing.
    listing: HashSet<Source>,
    queue: VecDeque<String>,
    /// The namespaces that are queued or being reconciled.
    busy: HashSet<String>,
    /// When each namespace may be reconciled again.
    cooldowns: HashMap<String, Instant>,
    reconciles: JoinSet<(String, Duration, anyhow::Result<Reconciled>)>,
    threads: Arc<Semaphore>,
    backoff: Backoff<String>,
}

impl<'a> AuditController<'a> {
    fn new(context: &'a Context, auditor: Auditor) -> Self {
        let workloads = WorkloadKind::ALL.map(Source::Workloads);
        Self {
            context,
            auditor: Arc::new(auditor),
            namespaces: HashMap::new(),
            recent_copies: RecentCopies::default(),
            listing: workloads.into_iter().chain([Source::Reports]).collect(),
            queue: VecDeque::new(),
            busy: HashSet::new(),
            cooldowns: HashMap::new(),
            reconciles: JoinSet::new(),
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
                Some(joined) = self.reconciles.join_next() => {
                    let (namespace, took, result) = joined?;
                    self.on_reconciled(namespace, took, result);
                }
                _ = tick.tick(), if self.listing.is_empty() => {
                    self.update_rules();
                    if !self.queue_work() && self.auditor.rules().next().is_none() {
                        return Ok(());
                    }
                }
            }
            self.start_reconciles();
        }
    }

    fn on_event(&mut self, source: Source, event: Event<Metadata>) {
        let namespaces = self.namespaces.values_mut();
        match (event, source) {
            (Event::Init, Source::Workloads(kind)) => {
                namespaces.for_each(|state| state.begin_list(kind))
            }
            (Event::Init, Source::Reports) => {
                namespaces.for_each(|state| state.observe_report(None));
                self.listing.insert(source);
            }
            (Event::InitDone, _) => {
                if let Source::Workloads(kind) = source {
                    namespaces.for_each(|state| state.end_list(kind));
                }
                self.listing.remove(&source);
            }
            (Event::InitApply(object), _) => self.observe(source, object, Seen::Listed),
            (Event::Apply(object), _) => self.observe(source, object, Seen::Written),
            (Event::Delete(object), _) => self.observe(source, object, Seen::Deleted),
        }
    }

    fn observe(&mut self, source: Source, Metadata { metadata, .. }: Metadata, seen: Seen) {
        let namespace = metadata.namespace.clone().unwrap_or_default();
        let state = (self.namespaces.entry(namespace))
            .or_insert_with_key(|name| NamespaceState::new(self.auditor.scope(name)));
        match source {
            Source::Workloads(kind) => {
                state.observe(kind, &metadata, seen, &mut self.recent_copies)
            }
            Source::Reports => {
                state.observe_report(metadata.resource_version.filter(|_| seen != Seen::Deleted))
            }
        }
    }

    /// Takes up changed rules, and marks the namespaces that they affect.
    fn update_rules(&mut self) {
        let snapshot = self.context.snapshots.snapshot();
        if let Some(snapshot) = snapshot.filter(|snapshot| !self.auditor.is_current(snapshot)) {
            self.auditor = Arc::new(Auditor::new(&snapshot));
            for (namespace, state) in &mut self.namespaces {
                state.set_scope(self.auditor.scope(namespace));
            }
        }
    }

    /// Queues the namespaces that have work. Returns whether any has, now or after its cooldown.
    fn queue_work(&mut self) -> bool {
        let (now, mut has_work) = (crate::now(), !self.busy.is_empty());
        self.cooldowns.retain(|_, until| *until > Instant::now());
        self.namespaces.retain(|namespace, state| {
            if self.busy.contains(namespace) {
                return true;
            }
            if !state.has_work(now) {
                return !state.is_empty(self.auditor.has_namespace(namespace));
            }
            has_work = true;
            if !self.cooldowns.contains_key(namespace) {
                self.busy.insert(namespace.clone());
                self.queue.push_back(namespace.clone());
            }
            true
        });
        has_work
    }

    fn start_reconciles(&mut self) {
        while self.reconciles.len() < CONCURRENT_RECONCILES
            && let Some(namespace) = self.queue.pop_front()
            && let Some(state) = self.namespaces.get_mut(&namespace)
        {
            let work = state.take(crate::now());
            let client = self.context.client.clone();
            let reader = Reader::new(client, self.auditor.clone(), self.threads.clone());
            let reconcile = Reconcile { reader, namespace };
            self.reconciles.spawn(async move {
                let started = Instant::now();
                let result = reconcile.run(work).await;
                (reconcile.namespace, started.elapsed(), result)
            });
        }
    }

    fn on_reconciled(
        &mut self,
        namespace: String,
        took: Duration,
        result: anyhow::Result<Reconciled>,
    ) {
        self.busy.remove(&namespace);
        let Some(state) = self.namespaces.get_mut(&namespace) else {
            return;
        };
        let cooldown = match result {
            Ok(reconciled) => {
                state.record(reconciled);
                self.backoff.succeeded(&namespace, took);
                took.min(LONGEST_COOLDOWN)
            }
            Err(error) => {
                state.invalidate();
                self.backoff.failed(&namespace, &error, took).after
            }
        };
        self.cooldowns.insert(namespace, Instant::now() + cooldown);
    }
}

fn events(client: &Client, source: Source) -> BoxStream<'static, (Source, Event<Metadata>)> {
    let mut config = Config::default();
    let resource = match source {
        Source::Workloads(kind) => kind.resource(),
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
