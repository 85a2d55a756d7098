//! Runs a chart's hooks to their end.

use std::time::Duration;

use tidegate_api::ObjectKey;
use tidegate_delivery::engine::hooks::{self, Progress, Run};
use tidegate_delivery::engine::{self, Owner};
use tidegate_delivery::revision::Digests;
use tokio::time::sleep;

use super::deployer::{Deployer, HOOK_OWNER, Held};
use super::record::{HookRun, Record, Release};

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
        release: &Release,
        event: &str,
        record: &mut Record,
    ) -> anyhow::Result<()> {
        let mut request = self.sync_request(hooks::due(&release.hooks, event), &[]);
        if request.objects.is_empty() {
            return Ok(());
        }
        request.owner = self.hook_owner();
        request.options.delete_definitions = false;
        let mut state = HookRun {
            release: format!("{} {}", release.id, release.sync_generation),
            digest: format!("{event} {}", Digests::of(&request.objects).hash()),
            id: format!("{event} {:016x}", rand::random::<u64>()),
            is_done: false,
        };
        let is_same = |run: &&HookRun| run.release == state.release && run.digest == state.digest;
        let known = record.hook_runs.iter().find(is_same).cloned();
        let is_new = known.is_none();
        state = known.unwrap_or(state);
        let (engine, id) = (&self.agent.engine, state.id.clone());
        let run = Run::new(engine, request, id, self.time_limit()).await?;
        if state.is_done {
            return Ok(run.clean_up().await?);
        }
        if is_new {
            self.update_record(record, |record| {
                record.begin_update();
                run.add_keys(&mut record.hooks);
                (record.hook_runs).retain(|run| run.release == state.release);
                record.hook_runs.push(state.clone());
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
        let has_failed = |error: &anyhow::Error| {
            matches!(error.downcast_ref(), Some(engine::Error::Hook { .. }))
        };
        // What only waits, for a gate or a server, goes on from where it is.
        if outcome.as_ref().is_err_and(|error| !has_failed(error)) {
            return outcome;
        }
        state.is_done = true;
        self.update_record(record, |record| {
            record.hook_runs.retain(|run| run.id != state.id);
            record.hook_runs.extend(outcome.is_ok().then_some(state));
        })
        .await?;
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
