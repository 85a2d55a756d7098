//! Looks after one deployment, from its first sight to its removal.

mod update;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use kube::ResourceExt;
use tidegate_api::failure;
use tidegate_api::fleet::{
    BundleDeployment, BundleDeploymentSpec, Preview, PreviewRequest, labels,
};
use tidegate_clients::program::one_line;
use tidegate_controller as controller;
use tidegate_policy::User;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::context::Agent;
use super::deployer::{Deployer, owner};
use super::preview::{self, Renderings};
use super::question::Question;
use super::record::{Record, Release};
use super::release::{Pending, Wanted};
use super::removal;
use super::report::{self, Outcome};
use crate::bundle::may_prune;
use crate::bundle_format as bundle;

/// How often everything is checked, for changes that no watch reports.
const RESYNC: Duration = Duration::from_mins(15);
/// Lets a burst of changes settle into one pass.
const SETTLE: Duration = Duration::from_millis(100);
/// How often `valuesFrom` is read again while its rendering waits for the manager's gates.
const PREVIEW_RECHECK: Duration = Duration::from_secs(10);
/// The least time between corrections of drift, in case another controller keeps changing a field.
const CORRECTION_GAP: Duration = Duration::from_secs(3);
const REPORT_RETRY: Duration = Duration::from_secs(5);

pub(super) struct Worker {
    agent: Arc<Agent>,
    name: String,
    /// A copy of the stored record, once it has been read.
    record: Option<Record>,
    pending: Option<Pending>,
    /// What the manager has been asked about the pending release.
    question: Option<Question>,
    renderings: Renderings,
    corrected: Option<Instant>,
    /// The deployment ID that has met an object of another Bundle, and when it first did.
    contested: Option<(String, Instant)>,
}

/// One pass over a deployment, and when the next is due.
struct Attempt {
    spec: BundleDeploymentSpec,
    outcome: Outcome,
    next: Instant,
}

impl Worker {
    pub(super) fn new(agent: Arc<Agent>, name: &str) -> Self {
        Self {
            agent,
            name: name.into(),
            record: None,
            pending: None,
            question: None,
            renderings: Renderings::default(),
            corrected: None,
            contested: None,
        }
    }

    /// Returns the deployment's name once nothing is left to do for it.
    pub(super) async fn run(mut self, wakeup: Arc<Notify>) -> String {
        let (agent, mut last) = (self.agent.clone(), None::<Attempt>);
        loop {
            let (slot, started) = (agent.slots.acquire().await, Instant::now());
            let deployment = agent.deployments.lock().get(&self.name).cloned();
            let next = match deployment {
                None => match Box::pin(self.remove()).await {
                    Ok(true) => {
                        agent.backoff.succeeded(&self.name, started.elapsed());
                        return self.name;
                    }
                    Ok(false) => started + RESYNC,
                    Err(error) => self.back_off(&error, started),
                },
                Some(deployment) => {
                    // Our own report of a failure wakes us, and must not cut the wait short.
                    let is_backing_off = |last: &Attempt| {
                        last.outcome.needs_backoff()
                            && last.spec == deployment.spec
                            && started < last.next
                    };
                    let attempt = match last.take().filter(is_backing_off) {
                        Some(attempt) => attempt,
                        None => Box::pin(self.attempt(&deployment)).await,
                    };
                    let attempt = last.insert(attempt);
                    let (preview, wait) =
                        Box::pin(self.preview(&deployment.spec, &attempt.outcome)).await;
                    let next = attempt.next.min(Instant::now() + wait);
                    match self.report(&deployment, &attempt.outcome, preview).await {
                        true => next,
                        false => next.min(Instant::now() + REPORT_RETRY),
                    }
                }
            };
            drop(slot);
            tokio::select! {
                () = wakeup.notified() => sleep(SETTLE).await,
                () = sleep_until(next) => {}
            }
        }
    }

    fn back_off(&self, error: &anyhow::Error, started: Instant) -> Instant {
        let retry = self
            .agent
            .backoff
            .failed(&self.name, error, started.elapsed());
        Instant::now() + retry.after
    }

    /// Returns whether the manager has the outcome, or is about to send a fresher deployment.
    async fn report(
        &self,
        deployment: &BundleDeployment,
        outcome: &Outcome,
        preview: Option<Preview>,
    ) -> bool {
        let known = report::status(deployment, outcome, controller::now())
            .or_else(|| deployment.status.clone());
        if known.is_none() && preview.is_none() {
            return true;
        }
        let mut wanted = known.unwrap_or_default();
        wanted.preview = preview;
        wanted.request = (self.question.as_ref())
            .map(|question| question.request.clone())
            .unwrap_or_default();
        let reported = self.agent.manager.report(deployment, &wanted).await;
        if let Err(error) = &reported {
            tracing::debug!(
                name = self.name,
                error = failure::chain(error),
                "cannot report"
            );
        }
        reported.is_ok()
    }

    /// What the manager's gates need to see, if anything, and when to look at that again.
    async fn preview(
        &mut self,
        spec: &BundleDeploymentSpec,
        outcome: &Outcome,
    ) -> (Option<Preview>, Duration) {
        let applied = self.applied(spec).map(|release| release.id.clone());
        self.renderings.retain(|id| {
            id == spec.staged_deployment_id && spec.preview.is_some()
                || id == spec.deployment_id && applied.is_none()
        });
        let Some(record) = self
            .record
            .as_ref()
            .filter(|record| !record.digest_key.is_empty())
        else {
            return (None, RESYNC);
        };
        let (id, options) = match (spec.preview, outcome) {
            (Some(PreviewRequest::Removal), _) => {
                return (Some(preview::of_change(spec, record, None).await), RESYNC);
            }
            (Some(PreviewRequest::Staged), _) => (&spec.staged_deployment_id, &spec.staged_options),
            (None, Outcome::Asking | Outcome::HeldByManager) if spec.approved_digest.is_empty() => {
                return (None, RESYNC);
            }
            (None, Outcome::Unapproved | Outcome::Asking | Outcome::HeldByManager) => {
                (&spec.deployment_id, &spec.options)
            }
            (None, _) => return (None, RESYNC),
        };
        let wanted = Wanted {
            name: &self.name,
            id,
            options,
            is_upgrade: record.is_installed,
        };
        let preview = match self.renderings.current(&self.agent, wanted).await {
            Ok(Some(rendering)) => preview::of_change(spec, record, Some(rendering)).await,
            Ok(None) => return (None, self.renderings.grant_retry()),
            Err(error) => Preview {
                deployment_id: id.clone(),
                base_id: spec.deployment_id.clone(),
                error: one_line(&failure::chain(&error)),
                ..Preview::default()
            },
        };
        (Some(preview), PREVIEW_RECHECK)
    }

    async fn attempt(&mut self, deployment: &BundleDeployment) -> Attempt {
        let (started, spec) = (Instant::now(), &deployment.spec);
        let (outcome, next) = match self.advance(deployment).await {
            // Asking is part of a retry, and must not reset the pauses between failures.
            Ok((Outcome::Asking, wait)) => (Outcome::Asking, Instant::now() + wait),
            Ok((outcome, wait)) => {
                self.agent.backoff.succeeded(&self.name, started.elapsed());
                (outcome, Instant::now() + wait)
            }
            Err(error) => {
                let message = one_line(&failure::chain(&error));
                let outcome = match self.applied(spec) {
                    Some(_) => Outcome::Unwatched(message),
                    None => Outcome::Failed(message),
                };
                (outcome, self.back_off(&error, started))
            }
        };
        if !matches!(outcome, Outcome::Asking | Outcome::HeldByManager) {
            self.question = None;
        }
        let spec = spec.clone();
        Attempt {
            spec,
            outcome,
            next,
        }
    }

    /// The stored release, if it is the one that `spec` asks for.
    fn applied(&self, spec: &BundleDeploymentSpec) -> Option<&Release> {
        let release = self.record.as_ref()?.release.as_ref();
        release.filter(|release| release.matches(spec))
    }

    async fn advance(
        &mut self,
        deployment: &BundleDeployment,
    ) -> anyhow::Result<(Outcome, Duration)> {
        let (agent, spec) = (self.agent.clone(), &deployment.spec);
        let author = User::author_of(deployment.annotations());
        self.load_record(spec).await?;
        let is_leaving = deployment.metadata.deletion_timestamp.is_some()
            || deployment.annotations().contains_key(labels::LEAVING);
        if spec.deployment_id.is_empty() || is_leaving {
            return Ok((Outcome::Unchanged, RESYNC));
        }
        if self.applied(spec).is_none() {
            if let Some(waiting) = self.blocker(deployment) {
                return Ok((waiting, RESYNC));
            }
            if let Some((outcome, mut wait)) =
                Box::pin(self.deploy(deployment, author.clone())).await?
            {
                if matches!(
                    outcome,
                    Outcome::Asking | Outcome::HeldByManager | Outcome::Undone(_)
                ) {
                    wait = wait.min(Box::pin(self.repair(spec, author)).await);
                }
                return Ok((outcome, wait));
            }
        }
        let record = self.record.as_ref().context("there is no record")?;
        let deployer = Deployer::new(&agent, &self.name, &spec.options)
            .await?
            .on_behalf_of(author);
        let drift = spec.options.correct_drift.as_ref();
        let corrects = !spec.paused && drift.is_some_and(|drift| drift.enabled);
        let may_correct = corrects
            && self
                .corrected
                .is_none_or(|at| at.elapsed() >= CORRECTION_GAP);
        let prunes = !spec.paused && may_prune(deployment);
        let (mut observation, has_corrected) =
            deployer.inspect(record, may_correct, prunes).await?;
        if has_corrected {
            tracing::info!(name = self.name, "corrected drift");
            self.corrected = Some(Instant::now());
        }
        observation.reverted.clone_from(&record.reverted);
        if spec.options.has_cluster_values()
            || record
                .release
                .as_ref()
                .is_some_and(|release| release.depends_on_cluster)
        {
            observation.revision = preview::applied_revision(record);
        }
        observation.release = format!(
            "{}/{}",
            bundle::namespace(&spec.options),
            match &*spec.options.helm.release_name {
                "" => &self.name,
                given => given,
            }
        );
        let wait = match (
            corrects && !observation.modified.is_empty(),
            &observation.uncorrected,
        ) {
            (false, None) => RESYNC,
            (true, None) => CORRECTION_GAP,
            (_, Some(_)) => CORRECTION_GAP * 10,
        };
        Ok((Outcome::Deployed(observation), wait))
    }

    /// Reads the record, and updates the fields that a removal or a preview needs.
    async fn load_record(&mut self, spec: &BundleDeploymentSpec) -> anyhow::Result<()> {
        let records = &self.agent.records;
        let record = match &mut self.record {
            Some(record) => record,
            unread => unread.insert(records.load(&self.name).await?.unwrap_or_default()),
        };
        let keep_resources = spec.options.keep_resources || spec.staged_options.keep_resources;
        let shows_digests = spec.options.has_cluster_values()
            || spec.preview.is_some()
            || !spec.approved_digest.is_empty();
        let needs_key = shows_digests && record.digest_key.is_empty();
        let has_moved_on =
            (record.failed.as_ref()).is_some_and(|failed| failed.id != spec.deployment_id);
        if record.cluster_uids != self.agent.cluster_uids
            || has_moved_on
            || record.keep_resources != keep_resources
            || needs_key
        {
            let mut noted = Record {
                cluster_uids: self.agent.cluster_uids.clone(),
                keep_resources,
                ..record.clone()
            };
            if needs_key {
                noted.ensure_digest_key();
            }
            noted.failed.take_if(|_| has_moved_on);
            records.store(&self.name, &noted).await?;
            *record = noted;
        }
        Ok(())
    }

    fn blocker(&self, deployment: &BundleDeployment) -> Option<Outcome> {
        if deployment.spec.paused {
            return Some(Outcome::Waiting("Paused", "paused".into()));
        }
        let known = self.agent.deployments.lock();
        let unmet =
            deployment.unmet_dependency(&Vec::from_iter(known.values().map(|other| &**other)))?;
        Some(Outcome::Waiting("WaitingForDependency", unmet))
    }

    /// Returns whether the worker is done, which it is not if the manager has the deployment.
    async fn remove(&mut self) -> anyhow::Result<bool> {
        let (agent, name) = (&self.agent, &self.name);
        let Some(cluster_uids) = agent.manager.confirm_gone(name).await? else {
            return Ok(false);
        };
        (self.record, self.pending, self.question) = (None, None, None);
        self.renderings.retain(|_| false);
        agent.engine.forget(&owner(agent, name));
        removal::run(agent, name, &cluster_uids).await?;
        Ok(true)
    }
}
