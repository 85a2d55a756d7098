//! One stretch of keeping the record. It holds nothing that a crash could lose: after any failure
//! another starts from what is stored, just as a new leader does.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use kube::api::{Api, ApiResource, DynamicObject};
use kube::core::{DeserializeGuard, GroupVersionKind};
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};

use super::announce::Announcer;
use super::batches::Batches;
use super::inventory::{Change, Inventory};
use super::merge::CLOCK_SKEW;
use super::pending::Pending;
use super::shelf::Report;
use super::store::Store;
use super::{digests, releases};
use crate::{Context, watch};
use tidegate_api::json::text;
use tidegate_api::tidegate::record::{Note, RecordBatch, RecordPage};
use tidegate_api::tidegate::{ReleaseHistory, ReleaseHistorySpec};
use tidegate_api::{decode, names};
use tidegate_clients::cluster::Objects;
use tidegate_policy::record::{POLICY_KINDS, add_freeze_reason};
use tidegate_record::packing::{pack, unpack};
use tidegate_record::page::{self, INVENTORY, STATUS};
use tidegate_record::pending::Backlog;

const INTERVAL: Duration = Duration::from_millis(250);
const STATUS_INTERVAL: Duration = Duration::from_secs(15);
const TIDY_INTERVAL: Duration = Duration::from_secs(60);
const ROUND_LIMIT: Duration = Duration::from_secs(300);
/// etcd keeps every version of a page for minutes, so writing is held to this rate.
const BYTES_A_SECOND: f64 = (128 << 10) as f64;
/// In a round that takes longer, batches may have queued up unheard.
const DEAF_AFTER: Duration = Duration::from_secs(5);
const BATCHES_A_ROUND: usize = 16;
const SETTLED_A_ROUND: usize = 500;
/// No further histories are read while this many releases wait to be filed. Filing one takes
/// several kilobytes, so this bounds the memory of a first start in a large cluster.
const MAX_WAITING: usize = 2_000;

pub(super) struct Keeper<'a> {
    context: &'a Arc<Context>,
    announcer: &'a mut Announcer,
    /// Where the changes that wait for approval are handed on.
    requests: &'a Mutex<Backlog>,
    pages: Objects,
    store: Store,
    batches: Batches,
    pending: Pending,
    inventory: Inventory,
    /// The inventory's changes whose entries are not filed yet, oldest first.
    unfiled: Vec<(Option<String>, Change)>,
    /// The watched kinds that are being listed.
    listing: HashSet<&'static str>,
    /// Since when no write can have gone unseen.
    watched_since: Timestamp,
    began_at: Timestamp,
    status_due: Instant,
    tidy_due: Instant,
}

impl<'a> Keeper<'a> {
    pub(super) async fn start(
        context: &'a Arc<Context>,
        announcer: &'a mut Announcer,
        requests: &'a Mutex<Backlog>,
        retention: SignedDuration,
    ) -> anyhow::Result<Self> {
        let pages =
            Objects::of::<RecordPage>(&context.client, context.settings.install_namespace());
        let status = pages.get(STATUS).await?.unwrap_or_default();
        let inventory = pages.get(INVENTORY).await?;
        let inventory = inventory.and_then(|page| unpack(text(&page["spec"]["entries"])).ok());
        let kinds = POLICY_KINDS.map(|(_, kind)| kind).into_iter();
        let now = Timestamp::now();
        Ok(Self {
            store: Store::load(context, retention).await?,
            context,
            announcer,
            requests,
            pages,
            batches: Batches::default(),
            pending: Pending::default(),
            inventory: Inventory::new(inventory),
            unfiled: Vec::new(),
            listing: kinds.chain(["RecordBatch", "ReleaseHistory"]).collect(),
            watched_since: now,
            began_at: text(&status["spec"]["beganAt"]).parse().unwrap_or(now),
            status_due: Instant::now(),
            tidy_due: Instant::now(),
        })
    }

    pub(super) async fn run(mut self) -> anyhow::Result<Infallible> {
        let client = &self.context.client;
        let mut batches = watch::typed(client, Some(self.context.settings.install_namespace()));
        let mut histories = watch::typed(client, None);
        let mut policies = stream::select_all(POLICY_KINDS.map(|(group, kind)| {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", kind));
            let events = watch::events(Api::all_with(client.clone(), &resource), Config::default());
            events.map(move |event| (kind, event))
        }));
        let mut due = Instant::now();
        loop {
            let has_room = self.pending.confirmed_count() < MAX_WAITING;
            tokio::select! {
                Some(event) = batches.next() => self.on_batch(event),
                Some((kind, event)) = policies.next() => self.on_policy(kind, event),
                Some(event) = histories.next(), if has_room => self.on_history(event),
                () = sleep_until(due) => {
                    let started = Instant::now();
                    let bytes = timeout(ROUND_LIMIT, self.round()).await??;
                    if started.elapsed() > DEAF_AFTER {
                        self.batches.excuse(Instant::now());
                    }
                    let pause = Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND);
                    due = Instant::now() + pause.max(INTERVAL);
                }
            }
        }
    }

    /// Follows a watch's lists, and gives the object of an event, with whether a list shows it.
    fn present<K>(&mut self, kind: &'static str, event: Event<K>) -> Option<(K, bool)> {
        match event {
            Event::Apply(object) => return Some((object, false)),
            Event::InitApply(object) => return Some((object, true)),
            Event::Delete(_) => {}
            Event::Init => _ = self.listing.insert(kind),
            Event::InitDone => {
                self.listing.remove(kind);
                self.watched_since = Timestamp::now();
                self.batches.excuse(Instant::now());
            }
        }
        None
    }

    fn on_batch(&mut self, event: Event<DeserializeGuard<RecordBatch>>) {
        if let Some((DeserializeGuard(Ok(batch)), _)) = self.present("RecordBatch", event) {
            let name = batch.metadata.name.unwrap_or_default();
            self.batches.insert(name, batch.spec, Instant::now());
        }
    }

    fn on_history(&mut self, event: Event<DeserializeGuard<ReleaseHistory>>) {
        if let Some((DeserializeGuard(Ok(history)), _)) = self.present("ReleaseHistory", event) {
            let (namespace, now) = (
                history.metadata.namespace.unwrap_or_default(),
                Timestamp::now(),
            );
            if self.context.settings.is_exempt_namespace(&namespace) {
                return;
            }
            for release in releases::entries(&namespace, &history.spec) {
                if self.store.lacks(&release, now) {
                    self.pending.confirm(release, now);
                }
            }
        }
    }

    fn on_policy(&mut self, kind: &'static str, event: Event<DynamicObject>) {
        let now = Timestamp::now();
        let mut changes = Vec::new();
        match &event {
            Event::Init => self.inventory.begin_list(kind),
            Event::InitDone => changes = self.inventory.end_list(kind, now),
            Event::Delete(object) => {
                let uid = object.metadata.uid.as_deref().unwrap_or_default();
                changes.extend(self.inventory.removed(uid, now));
            }
            Event::Apply(_) | Event::InitApply(_) => {}
        }
        if let Some((object, is_listed)) = self.present(kind, event)
            && let Some(snapshot) = self.context.snapshots.snapshot()
        {
            changes.extend((self.inventory).seen(kind, &json!(object), is_listed, &snapshot, now));
        }
        for mut change in changes {
            let entry = change.entry.take();
            (self.unfiled).push((entry.as_ref().map(|entry| entry.id.clone()), change));
            entry
                .into_iter()
                .for_each(|entry| self.pending.confirm(entry, now));
        }
    }

    /// Files what is ready, and gives how many bytes that wrote.
    async fn round(&mut self) -> anyhow::Result<usize> {
        let now = Timestamp::now();
        // Until the batches are listed, a page cannot tell which of them it must remember.
        if self.listing.contains("RecordBatch") {
            return Ok(0);
        }
        let reports = self.gather(now).await?;
        let filed = self.store.file(reports, &self.batches.names(), now).await;
        let filed = filed.context("cannot write a page")?;
        for report in filed.added {
            let is_news = report.entry.at.duration_since(self.began_at) > -CLOCK_SKEW;
            self.announcer.announce(report, is_news);
        }
        let bytes = filed.bytes + self.store_inventory().await?;
        let home = self.context.settings.install_namespace();
        let batches = Objects::of::<RecordBatch>(&self.context.client, home);
        for name in self.batches.take_finished(&self.pending.batches()) {
            batches.delete(&name, None).await?;
        }
        if Instant::now() >= self.status_due {
            let mut status = page::named(STATUS);
            status["spec"] = json!({
                "beganAt": self.began_at,
                "keptFrom": self.store.kept_from(now),
                "filedUntil": self.batches.read_until(now),
            });
            self.pages.apply(STATUS, &status, false).await?;
            self.status_due = Instant::now() + STATUS_INTERVAL;
        }
        if Instant::now() >= self.tidy_due {
            self.store.tidy(now).await?;
            self.tidy_due = Instant::now() + TIDY_INTERVAL;
        }
        Ok(bytes)
    }

    async fn gather(&mut self, now: Timestamp) -> anyhow::Result<Vec<Report>> {
        let mut reports = Vec::new();
        for (batch, notes) in self.batches.read(BATCHES_A_ROUND) {
            for note in notes {
                let namespace = &note.entry.namespace;
                if !namespace.is_empty() && !names::is_dns_label(namespace) {
                    continue;
                }
                if let Some(change) = note.pending {
                    self.requests.lock().push(note.entry.namespace, *change);
                    continue;
                }
                if let Some(keep) = note.keep {
                    let entry = digests::keep(&self.context.client, note.entry, keep).await;
                    reports.extend(entry.map(|entry| entry.bounded().into()));
                    continue;
                }
                match note.entry.unconfirmed {
                    true => self.pending.admit(note, &batch, now),
                    false => reports.push(Report {
                        entry: note.entry,
                        batch: Some(batch.clone()),
                        object: note.object,
                    }),
                }
            }
        }
        let mut entries = self.pending.take_confirmed(now);
        if self.listing.is_empty() {
            let mut histories = HashMap::new();
            for note in self.pending.settle(now, SETTLED_A_ROUND) {
                if self.store.has(&note.entry) || self.was_missed(&note, &mut histories).await? {
                    entries.push(note.entry);
                }
            }
            entries.extend(self.batches.deaths(Instant::now(), now));
        }
        if let Some(snapshot) = self.context.snapshots.snapshot() {
            (entries.iter_mut()).for_each(|entry| add_freeze_reason(entry, &snapshot));
        }
        reports.extend(entries.into_iter().map(|entry| entry.bounded().into()));
        Ok(reports)
    }

    /// Whether an admitted write that no watch has shown may have been stored all the same.
    async fn was_missed(
        &self,
        note: &Note,
        histories: &mut HashMap<(String, String), ReleaseHistorySpec>,
    ) -> anyhow::Result<bool> {
        let was_watched = note.entry.at.duration_since(self.watched_since) > CLOCK_SKEW;
        let Some(workload) = &note.workload else {
            return Ok(!was_watched);
        };
        let key = (note.entry.namespace.clone(), workload.history_name());
        if !histories.contains_key(&key) {
            let stored = Objects::of::<ReleaseHistory>(&self.context.client, &key.0);
            let stored = stored.get(&key.1).await?.unwrap_or_default();
            histories.insert(key.clone(), decode(&stored["spec"]).unwrap_or_default());
        }
        let missed = |history| releases::may_have_been_missed(note, history, was_watched);
        Ok(histories.get(&key).is_some_and(missed))
    }

    async fn store_inventory(&mut self) -> anyhow::Result<usize> {
        let waits =
            |(id, _): &(Option<String>, _)| id.as_ref().is_some_and(|id| self.pending.holds(id));
        let filed = self.unfiled.iter().position(waits);
        for (_, change) in self.unfiled.drain(..filed.unwrap_or(self.unfiled.len())) {
            self.inventory.mark_filed(change.uid, change.state);
        }
        if self.inventory.is_stored || !self.listing.is_empty() {
            return Ok(0);
        }
        let (mut page, packed) = (page::named(INVENTORY), pack(&self.inventory.to_store())?);
        page["spec"] = json!({"entries": packed});
        self.pages.apply(INVENTORY, &page, false).await?;
        self.inventory.is_stored = true;
        Ok(packed.len())
    }
}
