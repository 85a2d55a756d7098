//! `helm.atomic` and `helm.waitForJobs`: waits for a release's objects, and undoes a release that fails.

use std::time::Duration;

use anyhow::Context as _;
use tidegate_api::ObjectKey;
use tidegate_delivery::engine::{self, Item};
use tidegate_health::Health;
use tokio::time::{Instant, sleep};

use super::compare;
use super::deployer::{Deployer, WRITES};
use super::record::{Record, Release};

const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("{key} is not ready: {cause}")]
struct NotReady {
    key: ObjectKey,
    cause: String,
}

/// Whether the release is at fault, and not a gate or a server that is away.
pub(super) fn is_failure(error: &anyhow::Error) -> bool {
    let refusal = error.downcast_ref::<engine::Error>();
    error.is::<NotReady>()
        || refusal.is_some_and(|error| {
            !error.is_transient() && !matches!(error, engine::Error::Foreign { .. })
        })
}

impl Deployer<'_> {
    /// Waits for what the options ask: with `atomic` for every object but Jobs, and with `waitForJobs` for those.
    pub(super) async fn await_ready(
        &self,
        release: &Release,
        inventory: &[ObjectKey],
    ) -> anyhow::Result<()> {
        let (helm, deadline) = (&self.options.helm, Instant::now() + self.time_limit());
        let is_awaited = |item: &&Item| match (item.key.group(), item.key.kind.as_str()) {
            ("batch", "Job") => helm.wait_for_jobs,
            _ => helm.atomic,
        };
        loop {
            let diff = self
                .agent
                .engine
                .diff(self.release_request(release, inventory))
                .await?;
            let mut is_ready = true;
            for item in diff
                .items
                .iter()
                .filter(|item| item.desired.is_some())
                .filter(is_awaited)
            {
                let health = item
                    .live
                    .as_ref()
                    .map(|live| compare::health(live, self.options));
                let Some(health) = health
                    .filter(|health| !matches!(health, Health::Healthy | Health::Suspended(_)))
                else {
                    continue;
                };
                is_ready = false;
                if matches!(health, Health::Degraded(_)) || Instant::now() >= deadline {
                    let (key, cause) = (item.key.clone(), health.cause().into());
                    return Err(NotReady { key, cause }.into());
                }
            }
            if is_ready {
                return Ok(());
            }
            // The next release may be the fix.
            let latest = self.agent.deployments.lock().get(&self.owner.name).cloned();
            anyhow::ensure!(
                latest.is_some_and(|latest| latest.spec.deployment_id == release.id),
                "the release was replaced before it was ready"
            );
            sleep(POLL).await;
        }
    }

    /// Puts back the release that a failed one was replacing, and deletes what that one created. What
    /// holds data stays, as does what it took over. It carries on if it was cut short.
    pub(super) async fn undo(&self, record: &mut Record) -> anyhow::Result<()> {
        if record.replaced.is_none() && record.created.is_empty() {
            return Ok(());
        }
        let (engine, old) = (
            &self.agent.engine,
            record.replaced.clone().unwrap_or_default(),
        );
        let options = (record.replaced_options.clone()).unwrap_or_else(|| self.options.clone());
        let earlier = Deployer::new(self.agent, &self.owner.name, &options).await?;
        let earlier = earlier.on_behalf_of(self.cluster.user.clone());
        let undone = async {
            earlier.run_hooks(&old, "pre-rollback", record).await?;
            if !old.objects.is_empty() {
                let diff = engine
                    .diff(earlier.release_request(&old, &record.inventory))
                    .await?;
                earlier.sync(&diff, WRITES, |_| async { Ok(()) }).await?;
            }
            let rules = self.sync_request(Vec::new(), &[]).options;
            let kept = engine
                .remove(&self.owner, &self.cluster, &record.created, &rules)
                .await?;
            earlier.run_hooks(&old, "post-rollback", record).await?;
            let finish = |record: &mut Record| {
                record.release = record.replaced.take();
                record.hook_runs.clear();
                let created = std::mem::take(&mut record.created);
                (record.inventory).retain(|key| !created.contains(key) || kept.contains(key));
            };
            earlier.update_record(record, finish).await
        };
        Box::pin(undone)
            .await
            .context("helm.atomic cannot undo the failed release")
    }
}
