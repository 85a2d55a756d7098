//! Compares the cluster with the wanted revision, and delivers it if the plan and the gates allow.

use std::collections::HashMap;
use std::time::Duration;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::Value;

use super::Reconcile;
use crate::error::{Error, Reason, SyncError};
use crate::peers::Consent;
use crate::plan::{self, Desired, Outcome, Step};
use crate::report::{self, Observed};
use crate::{diff, manifests};
use tidegate_api::ObjectKey;
use tidegate_api::wardn::{ADOPT, OperationKind, OperationState, Phase, SyncStatus};
use tidegate_controller as controller;
use tidegate_delivery::engine::{
    self, Adopt, Cluster, Diff, Item, Options, Scope, State, SyncOutcome, SyncRequest,
};
use tidegate_delivery::revision::HealthyRevisions;

/// The most that all the diffs in a status may take.
const MAX_DIFF_BYTES: usize = 128 << 10;
const CUT: &str = "… the rest is too long to show";
/// How often to look whether the other Apps of the branch have seen a commit.
const PEER_RECHECK: Duration = Duration::from_millis(500);
/// Keeps healing from fighting another controller without pause, while the source is away.
const HEAL_PAUSE: SignedDuration = SignedDuration::from_secs(5);

impl Reconcile<'_> {
    /// Brings the cluster to the wanted revision. Gives what the change waits for, if it waits.
    pub(super) async fn converge(&mut self, cluster: &Cluster) -> Result<Option<Outcome>, Error> {
        self.has_described = false;
        let revision = Box::pin(self.wanted_revision(cluster)).await;
        if revision.is_err()
            && let Err(error) = Box::pin(self.heal_without_source(cluster)).await
        {
            tracing::debug!(app = %self.owner, reason = error.message, "cannot heal");
        }
        let revision = revision?;
        let mut diff = self.wanted_diff(&revision, cluster).await?;
        self.describe(&diff);
        self.record_health(&diff);
        let result = Box::pin(self.run_step(&revision, &diff, cluster)).await;
        if self.status.sync_status == SyncStatus::Syncing {
            // Something was written.
            self.has_described = false;
            let again = self.wanted_diff(&revision, cluster).await;
            match (again, &result) {
                (Ok(again), _) => diff = again,
                (Err(error), Ok(_)) => return Err(error.into()),
                (Err(_), Err(_)) => return result,
            }
            self.describe(&diff);
        }
        self.record_health(&diff);
        self.add_diffs(&diff).await;
        result
    }

    /// Undoes drift in the revision that runs, while the source cannot say what is newest.
    async fn heal_without_source(&mut self, cluster: &Cluster) -> Result<(), SyncError> {
        let (policy, now) = (self.app.spec.policy(), controller::now());
        let may_heal = policy.automated && policy.self_heal && !self.app.spec.freeze;
        if !may_heal || self.status.synced_hash.is_empty() {
            return Ok(());
        }
        if (self.status.last_sync_at).is_some_and(|at| now.duration_since(at) < HEAL_PAUSE) {
            self.wait = self.wait.min(HEAL_PAUSE.unsigned_abs());
            return Ok(());
        }
        let diff = self.diff(&self.status.revision.clone(), cluster).await?;
        let scope = Scope {
            prune: false,
            heal: true,
        };
        if diff.hash == self.status.synced_hash {
            let keep = |_| async { Ok::<_, SyncError>(()) };
            let outcome = self.shared.engine.sync(&diff, &[], scope, keep).await?;
            if matches!(outcome, SyncOutcome::Applied { .. }) {
                self.status.last_sync_at = Some(now);
            }
        }
        Ok(())
    }

    pub(super) async fn diff(
        &mut self,
        revision: &str,
        cluster: &Cluster,
    ) -> Result<Diff, SyncError> {
        let request = self.sync_request(revision, cluster).await?;
        Ok(Box::pin(self.shared.engine.diff(request)).await?)
    }

    /// The diff of the wanted revision. It tells the App's peers so, and asks them before any pruning.
    async fn wanted_diff(&mut self, revision: &str, cluster: &Cluster) -> Result<Diff, SyncError> {
        let (peers, engine) = (&self.shared.peers, &self.shared.engine);
        let request = self.sync_request(revision, cluster).await?;
        let diff = Box::pin(engine.diff(request)).await;
        let newest = &self.status.observed_revision;
        self.has_looked = matches!(
            diff,
            Ok(_) | Err(engine::Error::Foreign { .. } | engine::Error::Empty)
        );
        peers.note(self.app, self.has_looked.then_some(newest.as_str()));
        let mut diff = diff?;
        let is_extra = |item: &Item| item.state == State::Extra;
        self.consent = match self.app.spec.policy().prune && diff.items.iter().any(is_extra) {
            true => peers.consent(self.app, newest, engine),
            false => Consent::Given,
        };
        if let Consent::Unknown(peer) = &self.consent {
            let warning = format!(
                "nothing is pruned while the App {peer} cannot read its source, since objects may have moved there"
            );
            self.status.warnings.push(warning);
            if diff.hash == self.status.synced_hash {
                (diff.items.iter_mut().filter(|item| is_extra(item)))
                    .for_each(|item| item.state = State::Kept);
            }
        }
        Ok(diff)
    }

    async fn sync_request(
        &mut self,
        revision: &str,
        cluster: &Cluster,
    ) -> Result<SyncRequest, SyncError> {
        let chart = self.chart_input(self.status.rollback.is_some());
        self.manifests = self.source.manifests(revision, cluster, chart).await?;
        self.status.warnings.clone_from(&self.manifests.warnings);
        let objects = std::mem::take(&mut self.manifests.objects);
        Ok(self.request_for(objects, cluster))
    }

    pub(super) fn request_for(&self, objects: Vec<Value>, cluster: &Cluster) -> SyncRequest {
        let adopts = self
            .app
            .annotations()
            .get(ADOPT)
            .is_some_and(|value| value == "true");
        SyncRequest {
            owner: self.owner.clone(),
            cluster: cluster.clone(),
            objects,
            inventory: self.status.inventory.clone(),
            options: Options {
                namespace: manifests::namespace(self.app).into(),
                adopt: if adopts {
                    Adopt::Unclaimed
                } else {
                    Adopt::Nothing
                },
                applied: self.status.synced_hash.clone(),
                healthy_revisions: self.status.healthy_revisions.clone().into(),
                has_left: Some(self.shared.peers.has_left(&self.owner)),
                may_patch: !self.app.spec.freeze,
                shared_definitions: self.manifests.definitions.clone(),
                hooks: self.manifests.hooks.clone(),
                ..Options::default()
            },
        }
    }

    fn describe(&mut self, diff: &Diff) {
        self.has_described = true;
        self.status.object_hash.clone_from(&diff.hash);
        self.status.inventory = diff.inventory();
        let observed = Vec::from_iter(diff.items.iter().map(Observed::from));
        report::describe(&mut self.status, &observed, controller::now());
    }

    fn record_health(&mut self, diff: &Diff) {
        let mut revisions = std::mem::take(&mut self.status.healthy_revisions).into();
        diff.record_health(&self.status.synced_hash, &mut revisions);
        self.status.healthy_revisions = revisions.into();
    }

    async fn run_step(
        &mut self,
        revision: &str,
        diff: &Diff,
        cluster: &Cluster,
    ) -> Result<Option<Outcome>, Error> {
        let (spec, hash, now) = (&self.app.spec, diff.hash.as_str(), controller::now());
        let desired = Desired {
            revision,
            hash,
            states: diff.items.iter().map(|item| &item.state).collect(),
            has_hooks_due: !self.manifests.hooks.is_empty() && hash != self.status.synced_hash,
        };
        let step = plan::step(spec, &self.status, self.request.as_ref(), &desired);
        if let Some(request) = self.request.as_mut().filter(|_| step != Step::Outdated) {
            (request.revision, request.object_hash) = (revision.into(), hash.into());
            if request.kind == OperationKind::Approve {
                self.status.approved_hash = hash.into();
            }
        }
        let operation = (self.request.clone())
            .unwrap_or_else(|| plan::automatic(spec, &self.status, &desired, now));
        match step {
            Step::Outdated => {
                let asked = &operation.object_hash;
                let message = format!("it was for {asked}, but the source now gives {hash}");
                Err(SyncError::new(Reason::Outdated, message, false).into())
            }
            Step::MarkSynced => {
                // Nothing was made up that the cluster does not hold, so a failure stops nothing.
                if !spec.freeze
                    && let Err(error) = self.keep_rendering(cluster, true).await
                {
                    self.status.warnings.push(error.message);
                }
                self.end_release();
                plan::mark_synced(&mut self.status, revision, hash);
                self.end_open_operation(hash, plan::up_to_date());
                Ok(None)
            }
            Step::Freeze => {
                self.end_open_operation("", plan::frozen());
                Ok(Some(plan::frozen()))
            }
            Step::Idle => {
                self.end_open_operation(
                    "",
                    Outcome::new(Phase::Skipped, "Withdrawn", "automation is off"),
                );
                // Nothing will try this content again, so its failure is the last word on it.
                let failure = self
                    .last_failure(Reason::SyncFailed, hash)
                    .or_else(|| self.last_failure(Reason::HookFailed, hash));
                failure.map_or(Ok(None), |error| Err(error.into()))
            }
            Step::AwaitApproval => Ok(Some(
                self.record_outcome(operation, plan::awaiting_approval(hash)),
            )),
            Step::Deliver => {
                if let Some(pause) = plan::healing_pause(&self.status, &operation, now) {
                    self.wait = self.wait.min(pause);
                    return Ok(None);
                }
                // As under Helm, a failed hook runs again only for new content, or when asked.
                if let Some(error) = self
                    .last_failure(Reason::HookFailed, hash)
                    .filter(|_| self.request.is_none())
                {
                    return Err(error.into());
                }
                if let Consent::Pending(peer) = self.consent.clone() {
                    self.wait = self.wait.min(PEER_RECHECK);
                    // It may be this App that is behind.
                    self.source.cache.forget_poll();
                    let message = format!(
                        "waiting for the App {peer} to read this commit, since objects may have moved there"
                    );
                    let waiting = Outcome::new(Phase::Pending, "WaitingForPeer", message);
                    return Ok(Some(self.record_outcome(operation, waiting)));
                }
                let result = Box::pin(self.deliver(operation.clone(), diff, cluster)).await;
                if let Err(Error::Sync(error)) = &result
                    && self.request.is_none()
                {
                    let failure =
                        Outcome::new(Phase::Failed, error.reason.as_str(), &error.message);
                    self.record_outcome(operation, failure);
                }
                result
            }
        }
    }

    fn last_failure(&self, reason: Reason, hash: &str) -> Option<SyncError> {
        let last = self.status.operation_state.as_ref()?;
        (last.reason == reason.as_str() && last.object_hash == hash)
            .then(|| SyncError::new(reason, &last.message, false))
    }

    async fn deliver(
        &mut self,
        operation: OperationState,
        diff: &Diff,
        cluster: &Cluster,
    ) -> Result<Option<Outcome>, Error> {
        let (engine, hash) = (&self.shared.engine, &diff.hash);
        let mut scope = plan::scope(&self.app.spec, &self.status, self.request.is_some(), hash);
        scope.prune &= self.consent == Consent::Given;
        let is_release = *hash != self.status.synced_hash;
        if is_release
            && let Some(outcome) =
                Box::pin(self.begin_release(&operation, diff, scope, cluster)).await?
        {
            return Ok(Some(self.record_outcome(operation, outcome)));
        }
        let sync = engine.sync(diff, &[], scope, |inventory| {
            self.begin_writing(operation.clone(), diff, scope, inventory)
        });
        match sync.await? {
            SyncOutcome::Held(hold) => {
                self.wait = self.wait.min(hold.wait(jiff::Timestamp::now()));
                return Ok(Some(self.record_outcome(operation, plan::held(&hold))));
            }
            SyncOutcome::Applied { inventory } => self.status.inventory = inventory,
            SyncOutcome::Unchanged => {}
        }
        if is_release && let Some(outcome) = Box::pin(self.run_hooks("post", cluster)).await? {
            return Ok(Some(self.record_outcome(operation, outcome)));
        }
        if is_release {
            self.keep_rendering(cluster, true).await?;
        }
        self.end_release();
        plan::mark_synced(&mut self.status, &operation.revision, hash);
        self.finish(operation);
        Ok(None)
    }

    /// Stores that `operation` is about to write, and what may exist while it does.
    pub(super) async fn begin_writing(
        &mut self,
        operation: OperationState,
        diff: &Diff,
        scope: Scope,
        inventory: Vec<ObjectKey>,
    ) -> Result<(), Error> {
        if self.status.synced_hash != diff.hash {
            if diff.is_rollback(scope) {
                let mut revisions =
                    HealthyRevisions::from(std::mem::take(&mut self.status.healthy_revisions));
                revisions.record_rollback(&self.status.synced_hash, &diff.hash);
                self.status.healthy_revisions = revisions.into();
            }
            // From here on the cluster holds neither the old content nor the new one whole.
            self.status.synced_hash.clear();
        }
        self.status.inventory = inventory;
        report::syncing(
            &mut self.status,
            self.app.metadata.generation,
            controller::now(),
        );
        self.record_outcome(operation, plan::writing());
        Ok(self.store().await?)
    }

    /// Records where `operation` has got to.
    pub(super) fn record_outcome(
        &mut self,
        operation: OperationState,
        outcome: Outcome,
    ) -> Outcome {
        plan::record(
            &mut self.status,
            operation,
            outcome.clone(),
            controller::now(),
        );
        if self.request.is_some() {
            self.request.clone_from(&self.status.last_request);
        }
        outcome
    }

    fn finish(&mut self, operation: OperationState) {
        self.status.last_sync_at = Some(controller::now());
        let outcome = plan::delivered(&operation.revision);
        self.record_outcome(operation, outcome);
        self.request = None;
    }

    /// Ends the operation that is open, if one is. One that was writing `hash` has got there.
    fn end_open_operation(&mut self, hash: &str, otherwise: Outcome) {
        let last = (self.status.operation_state.clone()).filter(|last| last.finished_at.is_none());
        match self.request.take().or(last) {
            Some(open) if open.reason == plan::WRITING && open.object_hash == hash => {
                self.finish(open);
            }
            Some(open) => _ = self.record_outcome(open, otherwise),
            None => {}
        }
    }

    /// Fills in each resource's diff.
    /// A change of the source takes a dry run to show, so that is done once for each content.
    async fn add_diffs(&mut self, diff: &Diff) {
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
