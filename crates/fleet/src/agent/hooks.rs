//! Runs a chart's hooks to their end.

use std::time::Duration;

use serde_json::Value;
use tidegate_api::ObjectKey;
use tidegate_delivery::engine::hooks::{self, Progress, Run};
use tidegate_delivery::engine::{self, Owner};
use tokio::time::sleep;

use super::deployer::{Deployer, HOOK_OWNER, Held};
use super::record::Record;

const POLL: Duration = Duration::from_millis(500);

impl Deployer<'_> {
    fn hook_owner(&self) -> Owner {
        Owner {
            kind: HOOK_OWNER,
            ..self.owner.clone()
        }
    }

    /// For each hook, and for the wait of `helm.atomic`.
    pub(super) fn time_limit(&self) -> Duration {
        let seconds = u64::try_from(self.options.helm.timeout_seconds).ok();
        let seconds = seconds.filter(|seconds| *seconds > 0);
        // A year is as good as for ever, and still fits in an `Instant`.
        seconds.map_or(hooks::TIME_LIMIT, |seconds| {
            Duration::from_secs(seconds.min(365 * 86_400))
        })
    }

    pub(super) async fn run_hooks(
        &self,
        all: &[Value],
        event: &str,
        record: &mut Record,
    ) -> anyhow::Result<()> {
        let mut request = self.sync_request(hooks::due(all, event), &[]);
        if request.objects.is_empty() {
            return Ok(());
        }
        request.owner = self.hook_owner();
        request.options.delete_definitions = false;
        let id = format!("{event} {:016x}", rand::random::<u64>());
        let run = Run::new(&self.agent.engine, request, id, self.time_limit()).await?;
        if run.add_keys(&mut record.hooks.clone()) || record.release.is_some() {
            self.update_record(record, |record| {
                record.begin_update();
                run.add_keys(&mut record.hooks);
            })
            .await?;
        }
        let outcome = loop {
            match Box::pin(run.advance()).await {
                Ok(Progress::Running(_)) => sleep(POLL).await,
                Ok(Progress::Done) => break Ok(()),
                Ok(Progress::Held(hold)) => break Err(anyhow::Error::from(Held(hold))),
                Err(error) => break Err(error.into()),
            }
        };
        let cleaned = run.clean_up().await;
        outcome.and(cleaned.map_err(Into::into))
    }

    pub(super) async fn remove_hooks(&self, keys: &[ObjectKey]) -> anyhow::Result<()> {
        let (owner, options) = (self.hook_owner(), engine::Options::default());
        self.agent
            .engine
            .remove(&owner, &self.cluster, keys, &options)
            .await?;
        Ok(())
    }
}
