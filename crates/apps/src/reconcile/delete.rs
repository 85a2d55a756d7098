//! The operation Delete: removes an App's objects, but for those that hold data.

use super::Reconcile;
use crate::error::Error;
use crate::plan::{self, Outcome};
use crate::{peers, renderings, report};
use tidegate_api::wardn::{ChartStatus, OperationKind, OperationState, Phase};
use tidegate_delivery::engine::{Cluster, Options};

const DELETED: &str = "Deleted";

impl Reconcile<'_> {
    /// Gives an outcome while the App is being deleted, and afterwards, so that it delivers nothing anew.
    pub(super) async fn delete(&mut self, cluster: &Cluster) -> Result<Option<Outcome>, Error> {
        let Some(request) = self
            .request
            .clone()
            .filter(|request| request.kind == OperationKind::Delete)
        else {
            return Ok(self.deleted());
        };
        if request.dry_run {
            let objects = report::listed(self.status.inventory.iter().map(ToString::to_string));
            let message =
                format!("would delete, unless they hold data or are marked to be kept: {objects}");
            self.finish_request(Outcome::new(Phase::Succeeded, "DryRun", message));
            return Ok(None);
        }
        self.begin_deleting(&request, cluster).await?;
        if let Some(outcome) = self.run_hooks("pre", cluster).await? {
            return Ok(Some(self.record_outcome(request, outcome)));
        }
        self.status.synced_hash.clear();
        self.record_outcome(request.clone(), plan::writing());
        self.store().await?;
        let (engine, options) = (&self.shared.engine, Options::default());
        self.status.inventory = engine
            .remove(&self.owner, cluster, &self.status.inventory, &options)
            .await?;
        if let Some(outcome) = self.run_hooks("post", cluster).await? {
            return Ok(Some(self.record_outcome(request, outcome)));
        }
        if let Some(chart) = self.status.chart.clone() {
            engine
                .remove(
                    &peers::hook_owner(&self.owner),
                    cluster,
                    &chart.hooks,
                    &options,
                )
                .await?;
            for key in chart.renderings.iter().chain(&chart.attempted_rendering) {
                renderings::delete(cluster, key).await?;
            }
            self.status.chart = Some(ChartStatus::default());
        }
        self.source.cache.forget_render();
        self.status.revision.clear();
        let message = match report::listed(self.status.inventory.iter().map(ToString::to_string)) {
            kept if kept.is_empty() => "deleted its objects".to_owned(),
            kept => format!("deleted its objects, and kept {kept}"),
        };
        self.finish_request(Outcome::new(Phase::Succeeded, DELETED, message));
        Ok(self.deleted())
    }

    /// Finds the delete hooks of the chart that runs. They are not for objects that move to another App.
    async fn begin_deleting(
        &mut self,
        request: &OperationState,
        cluster: &Cluster,
    ) -> Result<(), Error> {
        if self.status.chart.is_none() {
            return Ok(());
        }
        let (engine, status) = (&self.shared.engine, &self.status);
        self.manifests.hooks.clear();
        if !status.revision.is_empty()
            && !engine
                .is_handing_over(&self.owner, cluster, &status.inventory)
                .await?
        {
            let chart = self.chart_input(true);
            self.manifests = self
                .source
                .manifests(&self.status.revision, cluster, chart)
                .await?;
        }
        let goal = format!("delete request {}", request.id);
        if self
            .chart()
            .attempt
            .as_ref()
            .is_none_or(|attempt| attempt.goal != goal)
        {
            self.begin_attempt(goal);
            self.store().await?;
        }
        Ok(())
    }

    /// What the App says while its latest operation is a Delete that got as far as its objects.
    fn deleted(&self) -> Option<Outcome> {
        let (asked, last) = (
            self.app.spec.operation.as_ref()?,
            self.status.last_request.as_ref()?,
        );
        let has_deleted =
            last.kind == OperationKind::Delete && !last.dry_run && last.phase != Phase::Skipped;
        (has_deleted && asked.key() == last.id && self.status.synced_hash.is_empty()).then(|| {
            Outcome::new(
                Phase::Skipped,
                DELETED,
                format!("{}; a Sync delivers them again", last.message),
            )
        })
    }
}
