//! What an operation does besides delivering: it changes the wanted revision, restarts, or is a
//! dry run.

use super::Reconcile;
use crate::error::{Error, Reason, SyncError};
use crate::plan::{self, Outcome};
use crate::{destination, report};
use tidegate_api::wardn::{DeployedTag, FormerAim, OperationKind, Phase, RollbackHold};
use tidegate_controller as controller;
use tidegate_delivery::engine::{Cluster, DryRun, State};

impl Reconcile<'_> {
    /// Carries out a request that delivers nothing: a restart or a dry run.
    pub(super) async fn run_restart_or_dry_run(&mut self, cluster: &Cluster) -> Result<(), Error> {
        let outcome = match self
            .request
            .as_ref()
            .map(|request| (request.kind, request.dry_run))
        {
            Some((OperationKind::Restart, dry_run)) => self.restart(cluster, dry_run).await?,
            Some((_, true)) => {
                let before = self.status.clone();
                let outcome = Box::pin(self.dry_run(cluster)).await;
                self.status = before;
                outcome?
            }
            _ => return Ok(()),
        };
        self.finish_request(outcome);
        Ok(())
    }

    async fn restart(&mut self, cluster: &Cluster, dry_run: bool) -> Result<Outcome, Error> {
        let (engine, inventory) = (&self.shared.engine, &self.status.inventory);
        let live = engine.observe(&self.owner, cluster, inventory).await;
        let workloads = destination::restartable(&self.owner, live?);
        let names = report::listed(workloads.iter().map(ToString::to_string));
        let Some(request) = self.request.clone().filter(|_| !workloads.is_empty()) else {
            let message = "the App has no Deployment, StatefulSet or DaemonSet";
            return Ok(Outcome::new(Phase::Skipped, "NoWorkloads", message));
        };
        if dry_run {
            return Ok(dry_run_outcome(format!("would restart {names}")));
        }
        let at = request.started_at.unwrap_or_default();
        plan::record(
            &mut self.status,
            request,
            plan::writing(),
            controller::now(),
        );
        self.store().await?;
        for key in &workloads {
            destination::restart(cluster, key, at).await?;
        }
        let message = format!("restarted {names}");
        Ok(Outcome::new(Phase::Succeeded, "Restarted", message))
    }

    async fn dry_run(&mut self, cluster: &Cluster) -> Result<Outcome, SyncError> {
        let revision = self.wanted_revision(cluster).await?;
        let mut diff = self.diff(&revision, cluster).await?;
        diff.mark_as_trial();
        let scope = plan::scope(&self.app.spec, &self.status, true, &diff.hash);
        let changes = diff.items.iter().filter_map(|item| {
            let verb = match item.state {
                State::New | State::Deleted => "create",
                State::Changed | State::Drifted(_) => "change",
                State::Extra if scope.prune => "prune",
                _ => return None,
            };
            Some(format!("{verb} {}", item.key))
        });
        let changes = report::listed(changes);
        Ok(match self.shared.engine.dry_run(&diff, scope).await? {
            DryRun::Unchanged => plan::up_to_date(),
            DryRun::Held(hold) => plan::held(&hold),
            DryRun::Allowed => dry_run_outcome(format!("{revision} would {changes}")),
        })
    }

    /// The revision that the cluster should hold. A new request may change that.
    pub(super) async fn wanted_revision(&mut self, cluster: &Cluster) -> Result<String, SyncError> {
        let spec = &self.app.spec;
        let is_new = self
            .request
            .as_ref()
            .is_some_and(|request| request.reason.is_empty());
        let operation = spec.operation.as_ref().filter(|_| is_new);
        let kind = operation.map(|operation| operation.kind);
        if kind.is_some_and(|kind| kind != OperationKind::Approve) {
            self.status.former_aim = Some(FormerAim {
                rollback: self.status.rollback.take(),
                deployed_tag: self.status.deployed_tag.clone(),
            });
        }
        let own_tag = spec
            .source
            .image
            .as_ref()
            .map_or("", |image| image.tag.as_str());
        if let Some(deploy) = operation.filter(|operation| operation.kind == OperationKind::Deploy)
        {
            self.status.deployed_tag = Some(DeployedTag {
                tag: deploy.tag.clone(),
                instead_of: own_tag.into(),
            });
        }
        self.status
            .deployed_tag
            .take_if(|deployed| deployed.instead_of != own_tag);
        let tag =
            (self.status.deployed_tag.as_ref()).map_or(own_tag, |deployed| deployed.tag.as_str());
        let newest = self.source.newest(tag).await;
        if let Ok(newest) = &newest {
            self.status.observed_revision.clone_from(newest);
        }

        // A rollback needs no answer from the host, if its commit has been fetched before.
        if let Some(rollback) =
            operation.filter(|operation| operation.kind == OperationKind::Rollback)
        {
            let revision = Box::pin(self.rollback_target(&rollback.revision, cluster)).await?;
            let instead_of = self.status.observed_revision.clone();
            let rejected = self
                .source
                .content_hash(&instead_of, cluster, &mut self.chart_input(true))
                .await;
            self.status.rollback = (revision != instead_of).then(|| RollbackHold {
                revision: revision.clone(),
                instead_of,
                rejected_hash: rejected.ok().flatten().unwrap_or_default(),
            });
            return Ok(revision);
        }
        let (newest, mut chart) = (newest?, self.chart_input(true));
        let Some(hold) = &mut self.status.rollback else {
            return Ok(newest);
        };
        // A commit to another folder of the repository must not bring the bad version back.
        if hold.instead_of != newest {
            let content_hash = self
                .source
                .content_hash(&newest, cluster, &mut chart)
                .await?;
            // The spec may have changed since, and with it what the rejected revision renders.
            let rejected = self
                .source
                .content_hash(&hold.instead_of, cluster, &mut chart)
                .await;
            if let Some(now) = rejected.ok().flatten() {
                hold.rejected_hash = now;
            }
            if content_hash.is_some_and(|hash| hash != hold.rejected_hash) {
                self.status.rollback = None;
                return Ok(newest);
            }
            hold.instead_of = newest;
        }
        Ok(hold.revision.clone())
    }

    /// The whole name of a revision to roll back to, which must have run.
    async fn rollback_target(
        &mut self,
        asked: &str,
        cluster: &Cluster,
    ) -> Result<String, SyncError> {
        let revision = self.source.resolve(asked).await?;
        let ran = self
            .status
            .previous_revisions
            .iter()
            .chain([&self.status.revision]);
        let ran = Vec::from_iter(ran.rev().filter(|known| !known.is_empty()).cloned());
        // A followed tag is remembered with its digest.
        let is_it =
            |known: &&String| **known == revision || known.split('@').next() == Some(&revision);
        if let Some(known) = ran.iter().find(is_it) {
            return Ok(known.clone());
        }
        // Of several commits that render alike, only the last is remembered.
        let mut chart = self.chart_input(true);
        let wanted = self
            .source
            .content_hash(&revision, cluster, &mut chart)
            .await?;
        for known in &ran {
            if wanted.is_some()
                && self
                    .source
                    .content_hash(known, cluster, &mut chart)
                    .await
                    .is_ok_and(|hash| hash == wanted)
            {
                return Ok(revision);
            }
        }
        let message = format!(
            "{asked} is not among the revisions that ran: {}",
            report::listed(ran.into_iter())
        );
        Err(SyncError::new(Reason::Invalid, message, false))
    }
}

fn dry_run_outcome(message: String) -> Outcome {
    Outcome::new(Phase::Succeeded, "DryRun", message)
}
