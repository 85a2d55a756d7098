//! One reconcile of one App: it compares the source with the cluster, and does what the plan says.
//!
//! The status is stored before anything else is written, so a controller that is killed leaves
//! enough for the next one to finish the job without repeating it.

mod chart;
mod converge;
mod delete;
mod request;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::api::{ApiResource, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::error::{Error, Reason, SyncError};
use super::manifests::Manifests;
use super::peers::Consent;
use super::plan::{self, Outcome};
use super::report::{self, Observed};
use super::source::{Cache, Source};
use super::state::SharedState;
use super::{destination, notify};
use tidegate_api::Shape;
use tidegate_api::wardn::{App, AppStatus, ChartStatus, OperationState, Phase, REFRESH};
use tidegate_controller::{self as controller, status};
use tidegate_delivery::engine::{Cluster, Owner};

/// After a failure, each wait is as long as the App has been failing, and at least this.
const FIRST_PAUSE: Duration = Duration::from_secs(2);

/// What one reconcile caches for the next. Losing it is harmless.
#[derive(Default)]
pub(crate) struct AppCache {
    source: Cache,
    cluster: Option<Cluster>,
    failing_since: Option<Instant>,
    /// Whether the status is known to need no [`Reconcile::record_earlier_chart`].
    is_recorded: bool,
}

struct Reconcile<'a> {
    shared: &'a SharedState,
    app: &'a App,
    owner: Owner,
    source: Source<'a>,
    cluster: &'a mut Option<Cluster>,
    is_recorded: &'a mut bool,
    /// What the latest diff was made from, without its objects.
    manifests: Manifests,
    /// Whether this reconcile has told the engine which objects the App wants.
    has_looked: bool,
    consent: Consent,
    /// The App's metadata and status as the API server has them.
    stored: (ObjectMeta, AppStatus),
    status: AppStatus,
    /// What `spec.operation` asks for, until it has an outcome.
    request: Option<OperationState>,
    /// Whether this reconcile has described the App's objects.
    has_described: bool,
    /// The longest that may go by before the next reconcile.
    wait: Duration,
}

/// Reconciles the App, and gives the time until the next reconcile.
/// It fails only when the status cannot be stored.
pub(crate) async fn run(
    shared: &SharedState,
    app: &App,
    cache: &mut AppCache,
) -> anyhow::Result<Duration> {
    let old = app.status.clone().unwrap_or_default();
    let refresh = app.annotations().get(REFRESH).cloned().unwrap_or_default();
    let is_fresh =
        old.observed_generation != app.metadata.generation || old.observed_refresh != refresh;
    let failing_since = cache.failing_since.take().filter(|_| !is_fresh);
    let failing_since = failing_since.unwrap_or_else(Instant::now);
    if shared.peers.take_request(&Owner::of(app)) {
        cache.source.forget_poll();
    }
    let mut status = old.clone();
    let mut reconcile = Reconcile {
        shared,
        app,
        owner: Owner::of(app),
        source: Source {
            shared,
            app,
            cache: &mut cache.source,
            is_fresh,
            retry_delay: FIRST_PAUSE.max(failing_since.elapsed()),
            due: Instant::now() + shared.interval,
        },
        cluster: &mut cache.cluster,
        is_recorded: &mut cache.is_recorded,
        manifests: Manifests::default(),
        has_looked: false,
        consent: Consent::Given,
        // To the nanosecond, since a restart is told from the last one by its time.
        request: plan::request(&app.spec, &mut status, Timestamp::now()),
        stored: (app.metadata.clone(), old),
        status,
        has_described: false,
        wait: shared.interval,
    };
    let result = reconcile.run_operations().await?;
    if !reconcile.has_looked {
        shared.peers.note(app, None);
    }
    if result.is_err() {
        cache.failing_since = Some(failing_since);
        reconcile.observe().await;
        reconcile.wait = reconcile.wait.min(reconcile.source.retry_delay);
    }
    let (generation, result) = (app.metadata.generation, result.as_ref().map(Option::as_ref));
    report::conclude(&mut reconcile.status, result, generation, controller::now());
    reconcile.status.observed_generation = generation;
    reconcile.status.observed_refresh = refresh;
    reconcile.store().await?;
    let left = reconcile
        .source
        .due
        .saturating_duration_since(Instant::now());
    Ok(reconcile.wait.min(left))
}

impl Reconcile<'_> {
    /// Serves any request, and then the App's own policy. Gives what a change still waits for.
    async fn run_operations(&mut self) -> anyhow::Result<Result<Option<Outcome>, SyncError>> {
        let refusal =
            (self.request.as_ref()).and_then(|request| plan::refusal(&self.app.spec, request));
        if let Some(outcome) = refusal {
            self.finish_request(outcome);
        }
        loop {
            let error = match Box::pin(self.run_once()).await {
                Ok(wait) => return Ok(Ok(wait)),
                Err(Error::Sync(error)) => error,
                Err(Error::Store(error)) => return Err(error),
            };
            // A request that is held or half done outlasts a host that is briefly down.
            let is_under_way =
                |request: &OperationState| !request.reason.is_empty() && error.is_transient;
            if self.request.as_ref().is_none_or(is_under_way) {
                return Ok(Err(error));
            }
            self.finish_request(Outcome::new(
                Phase::Failed,
                error.reason.as_str(),
                error.message,
            ));
        }
    }

    async fn run_once(&mut self) -> Result<Option<Outcome>, Error> {
        let known = self.cluster.take();
        (self.app.check()).map_err(|invalid| SyncError::new(Reason::Invalid, invalid, false))?;
        let cluster = destination::connect(&self.shared.context, self.app, known).await?;
        *self.cluster = Some(cluster.clone());
        self.handle_cluster_change().await;
        Box::pin(self.record_earlier_chart(&cluster)).await?;
        if let Some(outcome) = Box::pin(self.delete(&cluster)).await? {
            self.observe().await;
            return Ok(Some(outcome));
        }
        self.run_restart_or_dry_run(&cluster).await?;
        self.converge(&cluster).await
    }

    /// Starts afresh if the destination cluster has changed.
    /// What was delivered to the old one stays there.
    async fn handle_cluster_change(&mut self) {
        let (status, cluster) = (&mut self.status, &self.app.spec.destination.cluster);
        if status.cluster == *cluster {
            return;
        }
        status.cluster.clone_from(cluster);
        status.synced_hash.clear();
        status.approved_hash.clear();
        status.healthy_revisions.clear();
        status.chart = status.chart.as_ref().map(|_| ChartStatus::default());
        self.source.cache.forget_render();
        let left = std::mem::take(&mut status.inventory);
        if !left.is_empty() {
            let left = report::listed(left.iter().map(ToString::to_string));
            let note = format!("these stay in the cluster that was the destination: {left}");
            let (events, about) = (&self.shared.context.events, self.app.object_ref(&()));
            events.warning(&about, "DestinationChanged", &note).await;
        }
    }

    /// Gives the request its outcome, and has no more to do with it in this reconcile.
    fn finish_request(&mut self, outcome: Outcome) {
        if let Some(request) = self.request.take() {
            plan::record(&mut self.status, request, outcome, controller::now());
        }
    }

    /// Keeps the health current while there is nothing to compare the objects with.
    async fn observe(&mut self) {
        if self.has_described {
            return;
        }
        let mut live = Vec::new();
        if let Some(cluster) = self.cluster.as_ref() {
            let (engine, inventory) = (&self.shared.engine, &self.status.inventory);
            live = (engine.observe(&self.owner, cluster, inventory).await).unwrap_or_default();
        }
        let observed = Vec::from_iter(live.iter().map(|(key, live)| Observed {
            key,
            state: None,
            live: live.as_ref(),
        }));
        report::describe(&mut self.status, &observed, controller::now());
    }

    /// Writes the status if it has changed, and announces what is new in it. It fails if the App
    /// has changed since it was read, so nothing is done for an outdated spec.
    async fn store(&mut self) -> anyhow::Result<()> {
        report::trim(&mut self.status);
        if self.status == self.stored.1 {
            return Ok(());
        }
        let (context, resource) = (&self.shared.context, ApiResource::erase::<App>(&()));
        let status = json!(self.status);
        let stored = status::replace(&context.client, &resource, &self.stored.0, status).await?;
        let stored = stored.ok_or_else(|| anyhow::anyhow!("the App has been deleted"))?;
        let (_, old) = std::mem::replace(&mut self.stored, (stored.metadata, self.status.clone()));
        notify::announce(context, self.app, &old, &self.status).await;
        Ok(())
    }
}
