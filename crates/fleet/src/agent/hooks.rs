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

/// A warning for each hook that has an event which never comes.
pub(super) fn unsupported(hooks: &[Value]) -> Vec<String> {
    let warning = |hook: &Value| {
        let mut events = hooks::listed(hook, hooks::EVENT);
        events.retain(|event| event.ends_with("-rollback"));
        let (key, list) = (ObjectKey::of(hook), events.join(" or "));
        (!events.is_empty()).then(|| {
            format!(
                "the hook {key} is not run at {list}: a return to an earlier Bundle is an upgrade"
            )
        })
    };
    hooks.iter().filter_map(warning).collect()
}

impl Deployer<'_> {
    fn hook_owner(&self) -> Owner {
        Owner {
            kind: HOOK_OWNER,
            ..self.owner.clone()
        }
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
        let seconds = u64::try_from(self.options.helm.timeout_seconds)
            .ok()
            .filter(|seconds| *seconds > 0);
        let limit = seconds.map_or(hooks::TIME_LIMIT, Duration::from_secs);
        let id = format!("{event} {:016x}", rand::random::<u64>());
        let run = Run::new(&self.agent.engine, request, id, limit).await?;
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
