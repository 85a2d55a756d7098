//! Compares the cluster with the wanted revision, and delivers it if the plan and the gates allow.

use std::collections::HashMap;

use serde_json::Value;

use super::Pass;
use crate::error::{Fault, SYNC_FAILED};
use crate::plan::{self, Facts, Outcome, Step};
use crate::report::{self, Seen};
use crate::{destination, diff, manifests};
use tidegate_api::ObjectKey;
use tidegate_api::wardn::{OperationKind, OperationState, Phase, SyncStatus};
use tidegate_controller::frame;
use tidegate_delivery::engine::{
    self, Adopt, Cluster, Diff, Item, Options, State, SyncOutcome, SyncRequest,
};

/// Of all the lines of a status's diffs.
const MAX_DIFF_BYTES: usize = 128 << 10;
const CUT: &str = "… the rest is too long to show";

impl Pass<'_> {
    /// Gives what a change waits for, if it waits.
    pub(super) async fn converge(&mut self, cluster: &Cluster) -> anyhow::Result<Option<Outcome>> {
        self.has_surveyed = false;
        let revision = Box::pin(self.aim(cluster)).await?;
        let mut diff = self.diff(&revision, cluster).await?;
        self.describe(&diff);
        self.record_health(&diff);
        let end = Box::pin(self.act(&revision, &diff)).await;
        if self.status.sync_status == SyncStatus::Syncing {
            // Something was written.
            self.has_surveyed = false;
            let again = self.diff(&revision, cluster).await;
            match (again, &end) {
                (Ok(again), _) => diff = again,
                (Err(fault), Ok(_)) => return Err(fault.into()),
                (Err(_), Err(_)) => return end,
            }
            self.describe(&diff);
        }
        self.record_health(&diff);
        self.show_differences(&diff).await;
        end
    }

    pub(super) async fn diff(&mut self, revision: &str, cluster: &Cluster) -> Result<Diff, Fault> {
        let manifests = self.source.manifests(revision, cluster).await?;
        self.status.warnings = manifests.warnings;
        let order = SyncRequest {
            owner: self.owner.clone(),
            cluster: cluster.clone(),
            objects: manifests.objects,
            inventory: self.status.inventory.clone(),
            options: Options {
                namespace: manifests::namespace(self.app).into(),
                adopt: Adopt::Unclaimed,
                applied: self.status.synced_hash.clone(),
                healthy_revisions: self.status.healthy_revisions.clone().into(),
                keep: Some(destination::is_never_pruned),
                ..Options::default()
            },
        };
        Ok(Box::pin(self.module.engine.diff(order)).await?)
    }

    fn describe(&mut self, diff: &Diff) {
        self.has_surveyed = true;
        self.status.object_hash.clone_from(&diff.hash);
        self.status.inventory = diff.inventory();
        let seen = Vec::from_iter(diff.items.iter().map(Seen::from));
        report::describe(&mut self.status, &seen, frame::now());
    }

    fn record_health(&mut self, diff: &Diff) {
        let mut revisions = std::mem::take(&mut self.status.healthy_revisions).into();
        diff.record_health(&self.status.synced_hash, &mut revisions);
        self.status.healthy_revisions = revisions.into();
    }

    async fn act(&mut self, revision: &str, diff: &Diff) -> anyhow::Result<Option<Outcome>> {
        let (spec, hash, now) = (&self.app.spec, diff.hash.as_str(), frame::now());
        let facts = Facts {
            revision,
            hash,
            states: diff.items.iter().map(|item| &item.state).collect(),
        };
        let step = plan::step(spec, &self.status, self.request.as_ref(), &facts);
        if let Some(request) = self.request.as_mut().filter(|_| step != Step::Outdated) {
            (request.revision, request.object_hash) = (revision.into(), hash.into());
            if request.kind == OperationKind::Approve {
                self.status.approved_hash = hash.into();
            }
        }
        let operation = (self.request.clone())
            .unwrap_or_else(|| plan::automatic(spec, &self.status, &facts, now));
        match step {
            Step::Outdated => {
                let asked = &operation.object_hash;
                let message = format!("it was for {asked}, but the source now gives {hash}");
                Err(Fault::new("Outdated", message, false).into())
            }
            Step::Settle => {
                plan::settle(&mut self.status, revision, hash);
                self.close(hash, plan::up_to_date());
                Ok(None)
            }
            Step::Freeze => {
                self.close("", plan::frozen());
                Ok(Some(plan::frozen()))
            }
            Step::Rest => {
                self.close(
                    "",
                    Outcome::new(Phase::Skipped, "Withdrawn", "automation is off"),
                );
                // Nothing will try this content again, so its failure is the last word on it.
                let last = self.status.operation_state.as_ref();
                match last.filter(|last| last.reason == SYNC_FAILED && last.object_hash == hash) {
                    Some(last) => Err(Fault::new(SYNC_FAILED, &last.message, false).into()),
                    None => Ok(None),
                }
            }
            Step::AwaitApproval => Ok(Some(self.mark(operation, plan::awaiting_approval(hash)))),
            Step::Deliver => {
                if let Some(pause) = plan::healing_pause(&self.status, &operation, now) {
                    self.wait = self.wait.min(pause);
                    return Ok(None);
                }
                let end = self.deliver(operation.clone(), diff).await;
                let fault = end.as_ref().err().and_then(|error| error.downcast_ref::<Fault>());
                if let Some(fault) = fault.filter(|_| self.request.is_none()) {
                    let failure = Outcome::new(Phase::Failed, fault.reason, &fault.message);
                    self.mark(operation, failure);
                }
                end
            }
        }
    }

    async fn deliver(
        &mut self,
        operation: OperationState,
        diff: &Diff,
    ) -> anyhow::Result<Option<Outcome>> {
        let (engine, hash) = (&self.module.engine, &diff.hash);
        let scope = plan::scope(&self.app.spec, &self.status, self.request.is_some(), hash);
        let sync = engine.sync(diff, &[], scope, |inventory| {
            self.begin_writing(operation.clone(), hash, inventory)
        });
        let outcome = sync.await;
        match outcome.map_err(|error| match error.downcast::<engine::Error>() {
            Ok(error) => Fault::from(error).into(),
            Err(error) => error,
        })? {
            SyncOutcome::Held(hold) => {
                self.wait = self.wait.min(hold.wait(jiff::Timestamp::now()));
                return Ok(Some(self.mark(operation, plan::held(&hold))));
            }
            SyncOutcome::Applied { inventory } => self.status.inventory = inventory,
            SyncOutcome::Unchanged => {}
        }
        plan::settle(&mut self.status, &operation.revision, hash);
        self.finish(operation);
        Ok(None)
    }

    /// Stores that `operation` is about to write, and what may exist while it does.
    async fn begin_writing(
        &mut self,
        operation: OperationState,
        hash: &str,
        inventory: Vec<ObjectKey>,
    ) -> anyhow::Result<()> {
        // From here on the cluster holds neither the old content nor the new one whole.
        if self.status.synced_hash != hash {
            self.status.synced_hash.clear();
        }
        self.status.inventory = inventory;
        report::syncing(&mut self.status, self.app.metadata.generation, frame::now());
        self.mark(operation, plan::writing());
        self.store().await
    }

    fn mark(&mut self, operation: OperationState, outcome: Outcome) -> Outcome {
        plan::record(&mut self.status, operation, outcome.clone(), frame::now());
        if self.request.is_some() {
            self.request.clone_from(&self.status.last_request);
        }
        outcome
    }

    fn finish(&mut self, operation: OperationState) {
        self.status.last_sync_at = Some(frame::now());
        let outcome = plan::delivered(&operation.revision);
        self.mark(operation, outcome);
        self.request = None;
    }

    /// Ends the operation that is open, if one is. One that was writing `hash` has got there.
    fn close(&mut self, hash: &str, otherwise: Outcome) {
        let last = (self.status.operation_state.clone()).filter(|last| last.finished_at.is_none());
        match self.request.take().or(last) {
            Some(open) if open.reason == plan::WRITING && open.object_hash == hash => {
                self.finish(open);
            }
            Some(open) => _ = self.mark(open, otherwise),
            None => {}
        }
    }

    /// A change of the source takes a dry run to show, so that is done once for each content.
    async fn show_differences(&mut self, diff: &Diff) {
        let old = &self.stored.1;
        let is_same = old.object_hash == diff.hash && !self.source.is_fresh;
        let known = old.resources.iter().filter(|_| is_same);
        let known: HashMap<_, _> = known.map(|resource| (resource.key(), resource)).collect();
        let mut room = MAX_DIFF_BYTES;
        for (item, resource) in diff.items.iter().zip(&mut self.status.resources) {
            let known = known
                .get(&item.key)
                .filter(|known| known.message == resource.message);
            resource.diff = match (&item.state, known) {
                (State::Synced | State::Extra | State::Kept, _) => continue,
                _ if room == 0 => vec![CUT.into()],
                (State::Changed, Some(known)) => known.diff.clone(),
                _ => differences(diff, item).await,
            };
            let fits = |line: &&String| {
                room = room.saturating_sub(line.len());
                room > 0
            };
            let shown = resource.diff.iter().take_while(fits).count();
            if shown < resource.diff.len() {
                resource.diff.truncate(shown);
                resource.diff.push(CUT.into());
                room = 0;
            }
        }
    }
}

async fn differences(diff: &Diff, item: &Item) -> Vec<String> {
    let (live, desired) = (item.live.as_ref(), item.desired.as_ref());
    let (live, desired) = (
        live.unwrap_or(&Value::Null),
        desired.unwrap_or(&Value::Null),
    );
    match &item.state {
        State::Drifted(patch) => {
            let mut after = live.clone();
            json_patch::merge(&mut after, patch);
            diff::lines(live, &after)
        }
        State::Changed => {
            let (before, after) = diff.preview(item).await.unwrap_or_default();
            diff::lines(&before, &after)
        }
        _ => diff::lines(live, desired),
    }
}
