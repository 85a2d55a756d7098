//! Keeps the changes that wait for approval, within their caps, and deletes expired Approvals.
//! It runs beside the record, so that neither can hold the other up.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::Context;
use tidegate_api::tidegate::approval::{
    Approval, PendingChange, PendingChangeSpec, is_change_hash,
};
use tidegate_api::tidegate::record::{Action, Entry, EntryType, entry_id};
use tidegate_api::{decode, failure};
use tidegate_approval::retention::{Index, Kept, is_spent, surplus};
use tidegate_approval::{Vote, command};
use tidegate_clients::cluster::Objects;
use tidegate_record::pending::Backlog;

const INTERVAL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(2);
const STEP_LIMIT: Duration = Duration::from_secs(120);
const TIDY_INTERVAL: Duration = Duration::from_secs(600);
/// etcd keeps every version of an object for minutes, so writing is held to this rate.
const BYTES_A_SECOND: f64 = (128 << 10) as f64;
/// The latest change of its subject is written again no more often than this.
const REFRESH: SignedDuration = SignedDuration::from_mins(1);

pub(super) async fn run(context: &Arc<Context>, backlog: &Mutex<Backlog>) -> Infallible {
    let mut store = Store {
        context,
        index: Index::new(),
        tidy_due: Instant::now(),
    };
    loop {
        let step = timeout(STEP_LIMIT, store.step(backlog)).await;
        match step.map_err(anyhow::Error::from).flatten() {
            Ok(bytes) => {
                sleep(Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND).max(INTERVAL)).await
            }
            Err(error) => {
                let error = failure::chain(&error);
                tracing::warn!(error, "cannot keep the changes that wait for approval");
                // A write may have been stored all the same.
                store.tidy_due = Instant::now();
                sleep(RETRY).await;
            }
        }
    }
}

struct Store<'a> {
    context: &'a Context,
    index: Index,
    tidy_due: Instant,
}

impl Store<'_> {
    /// Gives how many bytes it wrote.
    async fn step(&mut self, backlog: &Mutex<Backlog>) -> anyhow::Result<usize> {
        if Instant::now() >= self.tidy_due {
            self.load().await?;
            self.trim().await?;
            self.delete_spent_approvals().await?;
            self.tidy_due = Instant::now() + TIDY_INTERVAL;
        }
        let next = backlog.lock().pop();
        match next.filter(|(_, change)| is_change_hash(&change.change)) {
            Some((namespace, change)) if change.gates.is_empty() => {
                self.forget(&namespace, &change).await.map(|()| 0)
            }
            Some((namespace, change)) => self.keep(namespace, change).await,
            None => Ok(0),
        }
    }

    fn changes(&self, namespace: &str) -> Objects {
        Objects::of::<PendingChange>(&self.context.client, namespace)
    }

    async fn load(&mut self) -> anyhow::Result<()> {
        let listed = self.changes("").list("").await?.into_iter();
        self.index.clear();
        for PendingChange { metadata, spec } in listed.flat_map(decode) {
            let key = [metadata.namespace, metadata.name].map(Option::unwrap_or_default);
            self.index.insert(key.into(), kept(spec));
        }
        Ok(())
    }

    /// The tries to change the same thing as `change`.
    fn tries<'s>(
        &'s self,
        namespace: &'s str,
        change: &'s PendingChangeSpec,
    ) -> impl Iterator<Item = (&'s (String, String), &'s PendingChangeSpec)> {
        let all = self.index.iter().map(|(key, kept)| (key, &kept.spec));
        all.filter(move |(key, other)| {
            key.0 == namespace
                && other.subject == change.subject
                && other.environment == change.environment
        })
    }

    async fn keep(
        &mut self,
        namespace: String,
        change: PendingChangeSpec,
    ) -> anyhow::Result<usize> {
        let latest = self.tries(&namespace, &change).map(|(_, other)| other);
        let is_repeat = latest.max_by_key(|other| other.at).is_some_and(|latest| {
            (&latest.change, &latest.user) == (&change.change, &change.user)
                && change.at.duration_since(latest.at) < REFRESH
        });
        if is_repeat {
            return Ok(0);
        }
        let object = json!(PendingChange::new(&change.change, change.clone()));
        match self
            .changes(&namespace)
            .apply(&change.change, &object, false)
            .await
        {
            // The namespace is gone or going, or a delivery has yet to create it.
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => {
                tracing::info!(
                    namespace,
                    status.message,
                    "a change cannot wait for approval"
                );
                return Ok(0);
            }
            stored => _ = stored?,
        }
        let (bytes, key) = (change.parts.len(), (namespace, change.change.clone()));
        if !self.index.contains_key(&key) && !change.delivered {
            self.context.record.report_done(request(&key.0, &change));
        }
        self.index.insert(key, kept(change));
        self.trim().await?;
        Ok(bytes)
    }

    /// Drops a change that has passed, and the earlier tries that it replaces.
    async fn forget(&mut self, namespace: &str, passed: &PendingChangeSpec) -> anyhow::Result<()> {
        let own = self
            .index
            .get(&(namespace.to_owned(), passed.change.clone()));
        let Some(own) = own.filter(|own| own.spec.at <= passed.at) else {
            return Ok(());
        };
        let tries = self.tries(namespace, &own.spec);
        let earlier = tries.filter(|(_, other)| other.at <= own.spec.at);
        let keys = Vec::from_iter(earlier.map(|(key, _)| key.clone()));
        for key in keys {
            self.delete(&key).await?;
        }
        Ok(())
    }

    async fn trim(&mut self) -> anyhow::Result<()> {
        while let Some(key) = surplus(&self.index, Timestamp::now()) {
            self.delete(&key).await?;
        }
        Ok(())
    }

    async fn delete(&mut self, key: &(String, String)) -> anyhow::Result<()> {
        self.changes(&key.0).delete(&key.1, None).await?;
        self.index.remove(key);
        Ok(())
    }

    async fn delete_spent_approvals(&self) -> anyhow::Result<()> {
        let approvals = |namespace: &str| Objects::of::<Approval>(&self.context.client, namespace);
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for approval in approvals("")
            .list("")
            .await?
            .into_iter()
            .flat_map(decode::<Approval>)
        {
            let metadata = approval.metadata.clone();
            let votes = namespaces.entry(metadata.namespace.unwrap_or_default());
            let name = metadata.name.unwrap_or_default();
            (votes.or_default()).push((name, metadata.uid, Vote::new(approval)));
        }
        for (namespace, votes) in &namespaces {
            for (name, uid, vote) in votes {
                if is_spent(
                    vote,
                    votes.iter().map(|(_, _, vote)| vote),
                    Timestamp::now(),
                ) {
                    approvals(namespace).delete(name, uid.clone()).await?;
                }
            }
        }
        Ok(())
    }
}

fn kept(mut spec: PendingChangeSpec) -> Kept {
    let bytes = std::mem::take(&mut spec.parts).len();
    Kept { spec, bytes }
}

fn request(namespace: &str, change: &PendingChangeSpec) -> Entry {
    Entry {
        id: entry_id([namespace, &change.change, &change.at.to_string()]),
        at: change.at,
        type_: EntryType::Approval,
        action: Some(Action::Requested),
        change: change.change.clone(),
        user: change.user.clone(),
        environment: change.environment.clone(),
        namespace: namespace.to_owned(),
        kind: change.subject.kind.clone(),
        name: change.subject.name.clone(),
        images: change.images.clone(),
        gates: change.gates.clone(),
        message: command(namespace, change),
        count: 1,
        ..Entry::default()
    }
}
