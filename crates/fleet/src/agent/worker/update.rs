//! Takes a release that is not applied yet from its rendering to the cluster.

use std::time::Duration;

use anyhow::Context as _;
use tidegate_api::failure;
use tidegate_api::fleet::{BundleDeployment, BundleDeploymentSpec, Options};
use tidegate_clients::program::one_line;
use tidegate_delivery::engine;
use tidegate_policy::User;
use tokio::time::Instant;

use super::{CORRECTION_GAP, PREVIEW_RECHECK, RESYNC, Worker};
use crate::agent::deployer::{Deployer, Held};
use crate::agent::question::{Question, ROLLBACK_WAIT, Reply};
use crate::agent::record::{FailedRelease, Release};
use crate::agent::release::{Pending, Wanted};
use crate::agent::report::Outcome;
use crate::agent::rollback::{self, Direction};
use crate::agent::{atomic, preview};

/// For this long, an object that another Bundle holds is taken to be on its way here, and is no failure.
const HANDOVER_TIME: Duration = Duration::from_secs(20);
const HANDOVER_RECHECK: Duration = Duration::from_millis(500);

/// What keeps a release from being applied for now, and when to look again.
type Delay = (Outcome, Duration);

impl Worker {
    pub(super) async fn deploy(
        &mut self,
        deployment: &BundleDeployment,
        author: Option<User>,
    ) -> anyhow::Result<Option<Delay>> {
        let (agent, spec) = (self.agent.clone(), &deployment.spec);
        let deployer = Deployer::new(&agent, &self.name, &spec.options).await?;
        let deployer = deployer.on_behalf_of(author);
        if self
            .record
            .as_ref()
            .is_some_and(|record| record.failed.is_some())
        {
            return self.undo(&deployer).await.map(Some);
        }
        if let Some(delay) = self.render(spec, &deployer).await? {
            return Ok(Some(delay));
        }
        let error = match Box::pin(self.ask_and_apply(deployment, &deployer)).await {
            Ok(delay) => return Ok(delay),
            Err(error) => error,
        };
        let error = match error.downcast::<Held>() {
            Ok(Held(hold)) => {
                let wait = hold.wait(jiff::Timestamp::now());
                return Ok(Some((Outcome::Held(hold), wait)));
            }
            Err(error) => error,
        };
        if is_contested(&error) {
            self.contested.take_if(|(id, _)| *id != spec.deployment_id);
            let (_, since) = (self.contested)
                .get_or_insert_with(|| (spec.deployment_id.clone(), Instant::now()));
            if since.elapsed() < HANDOVER_TIME {
                let waiting = Outcome::Waiting("WaitingForHandover", error.to_string());
                return Ok(Some((waiting, HANDOVER_RECHECK)));
            }
        }
        // What was refused before it changed anything has nothing to undo, and is tried again.
        let has_changed = self
            .pending
            .as_ref()
            .is_some_and(|pending| pending.has_begun)
            || matches!(error.downcast_ref(), Some(engine::Error::Hook { .. }));
        if spec.options.helm.atomic && has_changed && atomic::is_failure(&error) {
            let failed = FailedRelease {
                id: spec.deployment_id.clone(),
                cause: one_line(&failure::chain(&error)),
            };
            let record = self.record.as_mut().context("there is no record")?;
            deployer
                .update_record(record, |record| {
                    record.begin_update();
                    record.failed = Some(failed);
                })
                .await?;
            self.pending = None;
            return self.undo(&deployer).await.map(Some);
        }
        // The cure may be in what valuesFrom names.
        self.pending.take_if(|pending| !pending.has_begun);
        Err(error)
    }

    /// Makes `pending` the rendering of the wanted release, unless that has to wait.
    async fn render(
        &mut self,
        spec: &BundleDeploymentSpec,
        deployer: &Deployer<'_>,
    ) -> anyhow::Result<Option<Delay>> {
        let record = self.record.as_ref().context("there is no record")?;
        let needs_approval = !spec.approved_digest.is_empty();
        let is_approved = |release: &Release| {
            !needs_approval
                || preview::digest(record, release, &spec.options) == spec.approved_digest
        };
        if let Some(Pending {
            release, has_begun, ..
        }) = &self.pending
            && release.matches(spec)
            && (*has_begun || is_approved(release) && !release.is_stale(&deployer.cluster).await)
        {
            return Ok(None);
        }
        self.pending = None;
        let wanted = Wanted {
            name: &self.name,
            id: &spec.deployment_id,
            options: &spec.options,
            is_upgrade: record.is_installed,
        };
        // After a failed update, the revert of its commit asks for the release that it was replacing.
        let running =
            (record.replaced.as_ref()).filter(|old| old.matches(spec) && is_approved(old));
        let release = match (running, needs_approval) {
            (Some(running), _) => Some(running.clone()),
            (None, true) => (self.renderings.current(&self.agent, wanted).await?)
                .map(|rendering| rendering.release.clone()),
            (None, false) => self.renderings.fresh(&self.agent, wanted).await?,
        };
        let Some(release) = release else {
            return Ok(Some((Outcome::Unchanged, self.renderings.grant_retry())));
        };
        if !is_approved(&release) {
            return Ok(Some((Outcome::Unapproved, PREVIEW_RECHECK)));
        }
        self.pending = Some(Pending {
            release,
            has_begun: false,
            is_writing: false,
        });
        Ok(None)
    }

    async fn ask_and_apply(
        &mut self,
        deployment: &BundleDeployment,
        deployer: &Deployer<'_>,
    ) -> anyhow::Result<Option<Delay>> {
        let (pending, record) =
            (self.pending.as_mut().zip(self.record.as_mut())).context("there is no release")?;
        let spec = &deployment.spec;
        if !pending.is_writing {
            let is_rollback =
                rollback::direction(spec, record, &pending.release) != Direction::Forward;
            let question = self.question.as_ref();
            let reply =
                question.map(|question| question.reply(deployment, is_rollback, Instant::now()));
            match reply.unwrap_or(Reply::Outdated) {
                Reply::Proceed => {}
                Reply::Held => return Ok(Some((Outcome::HeldByManager, RESYNC))),
                Reply::Silence(wait) => return Ok(Some((Outcome::Asking, wait.unwrap_or(RESYNC)))),
                Reply::Outdated => {
                    // These are retried often, and must not cost the manager a question each time.
                    if let Err(error) = deployer.dry_run(&pending.release, record).await
                        && (error.is::<Held>() || is_contested(&error))
                    {
                        return Err(error);
                    }
                    self.question = Some(Question::new(&spec.deployment_id, Instant::now()));
                    return Ok(Some((Outcome::Asking, ROLLBACK_WAIT)));
                }
            }
        }
        Box::pin(deployer.deploy(pending, deployment, record)).await?;
        tracing::info!(name = self.name, id = spec.deployment_id, "deployed");
        (self.pending, self.contested) = (None, None);
        Ok(None)
    }

    async fn undo(&mut self, deployer: &Deployer<'_>) -> anyhow::Result<Delay> {
        let record = self.record.as_mut().context("there is no record")?;
        let cause = (record.failed.as_ref())
            .map(|failed| failed.cause.clone())
            .unwrap_or_default();
        deployer.undo(record).await.with_context(|| cause.clone())?;
        let message = format!(
            "{cause}; helm.atomic has undone the release. Change it, or raise forceSyncGeneration"
        );
        Ok((Outcome::Undone(message), RESYNC))
    }

    /// Corrects drift in the release that still runs, if the options ask for that. Gives the time
    /// after which to look again.
    pub(super) async fn repair(
        &mut self,
        spec: &BundleDeploymentSpec,
        author: Option<User>,
    ) -> Duration {
        let corrects = (spec.options.correct_drift.as_ref()).is_some_and(|drift| drift.enabled);
        let running = self
            .record
            .as_ref()
            .and_then(|record| Some((record, record.release.as_ref()?)));
        let Some((record, release)) =
            running.filter(|(_, release)| corrects && !release.objects.is_empty())
        else {
            return RESYNC;
        };
        if self
            .corrected
            .is_some_and(|at| at.elapsed() < CORRECTION_GAP)
        {
            return CORRECTION_GAP;
        }
        let options = Options {
            diff: spec.options.diff.clone(),
            ..record.options.clone()
        };
        let repaired = async {
            let deployer = Deployer::new(&self.agent, &self.name, &options).await?;
            deployer
                .on_behalf_of(author)
                .repair(release, &record.inventory)
                .await
        };
        match repaired.await {
            Ok(false) => RESYNC,
            Ok(true) => {
                tracing::info!(name = self.name, "corrected drift");
                self.corrected = Some(Instant::now());
                CORRECTION_GAP
            }
            Err(error) => {
                tracing::warn!(
                    name = self.name,
                    error = failure::chain(&error),
                    "cannot correct drift"
                );
                CORRECTION_GAP * 10
            }
        }
    }
}

/// Whether another delivery holds one of the objects, and may yet let it go.
fn is_contested(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(engine::Error::Foreign {
            is_delivered: true,
            ..
        })
    )
}
