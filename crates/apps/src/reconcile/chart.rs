//! What makes a delivery a Helm release: its hooks, and the rendering that is kept.

use std::time::Duration;

use super::Reconcile;
use crate::error::{Error, SyncError};
use crate::manifests::ChartInput;
use crate::plan::{self, Outcome};
use crate::{peers, renderings};
use tidegate_api::wardn::{ChartStatus, HookAttempt, OperationState, Phase};
use tidegate_delivery::engine::hooks::{self, Progress, Run};
use tidegate_delivery::engine::{self, Cluster, Diff, DryRun, Scope};

/// The current one, and one for each set that gates see a return to as a rollback.
const MAX_RENDERINGS: usize = 4;
/// A watch reports a hook's end. This is for an App that has no right to one.
const HOOK_RECHECK: Duration = Duration::from_secs(2);

impl Reconcile<'_> {
    fn is_installed(&self) -> bool {
        (self.status.chart.as_ref())
            .map_or(!self.status.revision.is_empty(), |chart| chart.installed)
    }

    pub(super) fn chart(&mut self) -> &mut ChartStatus {
        let installed = self.is_installed();
        self.status.chart.get_or_insert_with(|| ChartStatus {
            installed,
            ..ChartStatus::default()
        })
    }

    /// A rollback may use any kept rendering. Otherwise an older one is used only if it read nothing
    /// of the cluster, so that a revert in git is a rollback too.
    pub(super) fn chart_input(&self, is_rollback: bool) -> ChartInput {
        let chart = self.status.chart.clone().unwrap_or_default();
        let mut stored = Vec::from_iter(chart.renderings.into_iter().rev());
        let older = stored.split_off(if is_rollback {
            stored.len()
        } else {
            stored.len().min(1)
        });
        stored.extend(chart.attempted_rendering);
        ChartInput {
            is_upgrade: self.is_installed(),
            may_look_up: true,
            stored,
            older,
            earlier: Vec::new(),
        }
    }

    /// Takes up a chart that was delivered when no status recorded charts: as an install, without
    /// `lookup` or hooks. If it still renders so, it is the current release, and nothing runs for it.
    pub(super) async fn record_earlier_chart(
        &mut self,
        cluster: &Cluster,
    ) -> Result<(), SyncError> {
        *self.is_recorded |= self.status.chart.is_some() || self.status.synced_hash.is_empty();
        if *self.is_recorded {
            return Ok(());
        }
        self.manifests = match self
            .source
            .manifests(&self.status.revision, cluster, ChartInput::default())
            .await
        {
            Ok(manifests) => manifests,
            Err(error) if error.is_transient && self.request.is_none() => return Err(error),
            Err(error) => {
                *self.is_recorded = error.is_in_source();
                self.source.cache.forget_render();
                return Ok(());
            }
        };
        if self.manifests.hooks.is_empty() && self.manifests.rendering.is_none() {
            *self.is_recorded = true;
            return Ok(());
        }
        let request = || self.request_for(self.manifests.objects.clone(), cluster);
        let (mut bare, whole) = (request(), request());
        bare.options.hooks.clear();
        let engine = &self.shared.engine;
        match Box::pin(engine.diff(bare)).await {
            Ok(diff) if diff.hash == self.status.synced_hash => {
                self.status.synced_hash = Box::pin(engine.diff(whole)).await?.hash;
            }
            Err(error) if error.is_transient() => return Err(error.into()),
            _ => self.source.cache.forget_render(),
        }
        self.chart();
        Ok(())
    }

    /// Stores the rendering, if it is of a kind that is kept. Only one that `is_delivered` can push
    /// out another that ran.
    pub(super) async fn keep_rendering(
        &mut self,
        cluster: &Cluster,
        is_delivered: bool,
    ) -> Result<(), SyncError> {
        let Some((key, rendered)) = &self.manifests.rendering else {
            return Ok(());
        };
        let chart = self.status.chart.as_ref();
        let mut kept = chart.iter().flat_map(|chart| &chart.renderings);
        let attempted = chart.and_then(|chart| chart.attempted_rendering.as_ref());
        if attempted != Some(key) && !kept.any(|known| known == key) {
            renderings::store(cluster, key, rendered).await?;
        }
        let (key, chart) = (key.clone(), self.chart());
        let mut unused = Vec::from_iter(chart.attempted_rendering.take());
        if is_delivered {
            chart.renderings.retain(|known| *known != key);
            chart.renderings.push(key.clone());
            let excess = chart.renderings.len().saturating_sub(MAX_RENDERINGS);
            unused.extend(chart.renderings.drain(..excess));
        } else {
            chart.attempted_rendering = Some(key.clone());
        }
        unused.retain(|old| *old != key && !chart.renderings.contains(old));
        for old in unused {
            if let Err(error) = renderings::delete(cluster, &old).await {
                tracing::warn!(secret = %old, %error, "an old rendering stays");
            }
        }
        Ok(())
    }

    /// Does what comes before the objects of new content. Gives what that waits for, if it waits.
    pub(super) async fn begin_release(
        &mut self,
        operation: &OperationState,
        diff: &Diff,
        scope: Scope,
        cluster: &Cluster,
    ) -> Result<Option<Outcome>, Error> {
        let is_plain = self.manifests.hooks.is_empty() && self.manifests.rendering.is_none();
        if is_plain && self.status.chart.is_none() {
            return Ok(None);
        }
        if !self
            .chart()
            .attempt
            .as_ref()
            .is_some_and(|attempt| attempt.goal.ends_with(&diff.hash))
        {
            // No migration may run for a release that would be held or refused. A first release may
            // need what its hooks make, so there the API server's refusal does not count.
            match self.shared.engine.dry_run(diff, scope).await {
                Ok(DryRun::Held(hold)) => {
                    self.wait = self.wait.min(hold.wait(jiff::Timestamp::now()));
                    return Ok(Some(plan::held(&hold)));
                }
                Err(error)
                    if self.is_installed()
                        || error.is_transient()
                        || self.manifests.hooks.is_empty() =>
                {
                    return Err(error.into());
                }
                _ => {}
            }
            let status = &self.status;
            let goes_back = status.rollback.is_some()
                && (operation.revision != status.revision || status.synced_hash.is_empty());
            let action = match (self.is_installed(), goes_back) {
                (false, _) => "install",
                (true, false) => "upgrade",
                (true, true) => "rollback",
            };
            let mut inventory = diff.inventory();
            let unlisted = diff.prerequisites().map(|item| item.key.clone());
            inventory.extend(Vec::from_iter(
                unlisted.filter(|key| !inventory.contains(key)),
            ));
            self.begin_writing(operation.clone(), diff, scope, inventory)
                .await?;
            diff.create_prerequisites().await?;
            self.keep_rendering(cluster, false).await?;
            self.begin_attempt(format!("{action} {}", diff.hash));
            self.store().await?;
        }
        self.run_hooks("pre", cluster).await
    }

    pub(super) fn begin_attempt(&mut self, goal: String) {
        let id = format!("{:016x}", rand::random::<u64>());
        self.chart().attempt = Some(HookAttempt {
            goal,
            id,
            prepared: false,
        });
    }

    /// Advances the `pre` or `post` hooks of the attempt. Gives what they wait for, if they wait.
    pub(super) async fn run_hooks(
        &mut self,
        side: &str,
        cluster: &Cluster,
    ) -> Result<Option<Outcome>, Error> {
        let attempt = self
            .status
            .chart
            .as_ref()
            .and_then(|chart| chart.attempt.clone());
        let Some(attempt) = attempt.filter(|attempt| side != "pre" || !attempt.prepared) else {
            return Ok(None);
        };
        let (action, hash) = attempt.goal.split_once(' ').unwrap_or_default();
        let event = format!("{side}-{action}");
        let mut request = self.request_for(hooks::due(&self.manifests.hooks, &event), cluster);
        if request.objects.is_empty() {
            return Ok(None);
        }
        request.owner = peers::hook_owner(&self.owner);
        request.options.hooks.clear();
        request.options.is_rollback =
            (self.status.healthy_revisions.iter()).any(|healthy| healthy.starts_with(hash));
        let id = format!("{event} {}", attempt.id);
        let run = Run::new(&self.shared.engine, request, id, hooks::TIME_LIMIT).await?;
        if run.add_keys(&mut self.chart().hooks) {
            self.store().await?;
        }
        match Box::pin(run.advance()).await {
            Ok(Progress::Running(key)) => {
                self.wait = self.wait.min(HOOK_RECHECK);
                let message = format!("the {event} hook {key} is running");
                Ok(Some(Outcome::new(Phase::Pending, plan::WRITING, message)))
            }
            Ok(Progress::Held(hold)) => {
                self.wait = self.wait.min(hold.wait(jiff::Timestamp::now()));
                Ok(Some(plan::held(&hold)))
            }
            Ok(Progress::Done) => {
                self.chart().attempt = Some(HookAttempt {
                    prepared: true,
                    ..attempt
                });
                self.store().await?;
                run.clean_up().await?;
                Ok(None)
            }
            Err(error @ engine::Error::Hook { .. }) => {
                self.chart().attempt = None;
                if let Err(error) = run.clean_up().await {
                    tracing::warn!(%error, "cannot clean up after a failed hook");
                }
                Err(error.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn end_release(&mut self) {
        if let Some(chart) = &mut self.status.chart {
            (chart.installed, chart.attempt) = (true, None);
        }
    }
}
