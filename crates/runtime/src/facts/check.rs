//! Proves that the snapshot holds every freeze, override and approval.
//!
//! A silent watch looks like a quiet cluster, so a check asks the API server for the metadata of
//! those objects and compares it with what the watches have shown. A check that began at some
//! moment confirms all that was written before it, and counts for [`CONFIRMED_FOR`]. So that long
//! after a write, each process either has it or refuses to decide. Only durations are measured, and
//! each on one machine, so no two clocks need agree.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join3};
use kube::Client;
use kube::api::ListParams;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::connection::Connection;
use super::progress::{FREEZE_LABEL, Progress, is_freeze};
use super::watch::{WatchError, collection};
use tidegate_policy::FactKind;

/// How long after it began a check still counts. Commands wait this long after a write, so
/// raising it would break the promise of those already released.
pub const CONFIRMED_FOR: Duration = Duration::from_secs(1);

/// While reviews arrive, a check ends before the last one stops counting, so no review waits.
const BUSY_PERIOD: Duration = Duration::from_millis(500);
const BUSY_FOR: Duration = Duration::from_secs(10 * 60);
const IDLE_PERIOD: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// How long the open connections may take before a new one is tried beside them.
const SILENCE: Duration = Duration::from_secs(1);
const LIST_LIMIT: Duration = Duration::from_secs(6);
const CATCH_UP_LIMIT: Duration = Duration::from_secs(10);

/// Any change to these can close a gate, and nothing in them shows their age. No check passes while
/// one of their watches has been silent for [`LONGEST_SILENCE`].
const MUST_BE_HEARD: [FactKind; 7] = [
    FactKind::Exception,
    FactKind::ImageTrust,
    FactKind::Gate,
    FactKind::Window,
    FactKind::Override,
    FactKind::Approval,
    FactKind::Namespace,
];
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

type Listed = Vec<(FactKind, Vec<Json>)>;

pub(super) struct Checker {
    pub connection: Arc<Connection>,
    watches: BTreeMap<FactKind, Arc<Progress>>,
    /// When the last check that passed began.
    pub confirmed: watch::Sender<Option<Instant>>,
    busy_until: Mutex<Instant>,
    wanted: Notify,
}

impl Checker {
    pub(super) fn new(
        connection: Arc<Connection>,
        watches: BTreeMap<FactKind, Arc<Progress>>,
    ) -> Self {
        Self {
            connection,
            watches,
            confirmed: watch::Sender::default(),
            busy_until: Mutex::new(Instant::now()),
            wanted: Notify::new(),
        }
    }

    /// Whether a check still counted at `at`, or has passed since.
    pub(super) fn covers(&self, at: Instant) -> bool {
        (self.confirmed.borrow()).is_some_and(|began| at.duration_since(began) <= CONFIRMED_FOR)
    }

    pub(super) fn check_now(&self) {
        self.wanted.notify_one();
    }

    pub(super) fn stay_busy(&self, now: Instant) {
        if std::mem::replace(&mut *self.busy_until.lock(), now + BUSY_FOR) <= now {
            self.check_now();
        }
    }

    pub(super) async fn run(self: Arc<Self>) {
        self.hear_watches().await;
        let mut is_failing = false;
        loop {
            let began = Instant::now();
            match self.check(began).await {
                Ok(()) => {
                    self.confirmed.send_replace(Some(began));
                    if std::mem::take(&mut is_failing) {
                        tracing::info!("freezes and overrides are confirmed again");
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot confirm freezes and overrides; retrying");
                    }
                    sleep(RETRY_PAUSE).await;
                }
            }
            let is_busy = *self.busy_until.lock() > began;
            let period = if is_busy { BUSY_PERIOD } else { IDLE_PERIOD };
            _ = timeout_at(began + period, self.wanted.notified()).await;
        }
    }

    async fn check(&self, began: Instant) -> Result<(), WatchError> {
        let list = self.connection.read(SILENCE, |client| self.list(client));
        let listed = timeout(LIST_LIMIT, list).await;
        let listed = listed.inspect_err(|_| self.connection.reconnect())??;
        let catch_up = async {
            let lists = listed.iter().filter_map(|(kind, objects)| {
                Some(self.watches.get(kind)?.catch_up(objects, began))
            });
            join_all(lists).await;
            self.hear_watches().await;
        };
        Ok(timeout(CATCH_UP_LIMIT, catch_up).await?)
    }

    async fn hear_watches(&self) {
        for progress in MUST_BE_HEARD
            .iter()
            .filter_map(|kind| self.watches.get(kind))
        {
            progress.heard_within(LONGEST_SILENCE).await;
        }
    }

    async fn list(&self, client: Client) -> Result<Listed, WatchError> {
        let (client, all) = (&client, ListParams::default());
        let freezes = async {
            let windows = metadata(client, FactKind::Window, &all).await?;
            // Gates may be thousands for the API server to sift. A freeze's gate is written after
            // its window, so with no such window and no such gate here, there is none to miss.
            let gates = self.watches.get(&FactKind::Gate);
            let is_frozen =
                windows.iter().any(is_freeze) || gates.is_some_and(|gates| !gates.is_empty());
            let mut listed = vec![(FactKind::Window, windows)];
            if is_frozen {
                let labelled = ListParams::default().labels(FREEZE_LABEL);
                let gates = metadata(client, FactKind::Gate, &labelled).await?;
                listed.push((FactKind::Gate, gates));
            }
            Ok(listed)
        };
        let overrides = metadata(client, FactKind::Override, &all);
        let approvals = metadata(client, FactKind::Approval, &all);
        let (mut listed, overrides, approvals) = try_join3(freezes, overrides, approvals).await?;
        listed.push((FactKind::Approval, approvals));
        listed.push((FactKind::Override, overrides));
        Ok(listed)
    }
}

/// A list that names no version, which the API server answers only with what etcd holds now.
async fn metadata(
    client: &Client,
    kind: FactKind,
    params: &ListParams,
) -> Result<Vec<Json>, WatchError> {
    let mut list: Json = (client.request(collection(kind).list_metadata(params)?)).await?;
    Ok(match list.get_mut("items").map(Json::take) {
        Some(Json::Array(items)) => items,
        _ => Vec::new(),
    })
}
