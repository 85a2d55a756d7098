//! One pass over one App: it finds the facts, and does what the plan says.
//!
//! The status is stored before anything else is written, so a controller that is killed leaves
//! enough for the next one to finish the job without repeating it.

mod converge;
mod request;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::api::{ApiResource, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::error::Fault;
use super::plan::{self, Outcome};
use super::report::{self, Seen};
use super::source::{Cache, Source};
use super::{Apps, destination, notify};
use tidegate_api::Shape;
use tidegate_api::wardn::{App, AppStatus, OperationState, Phase, REFRESH};
use tidegate_controller::frame::{self, status};
use tidegate_delivery::engine::{Cluster, Owner};

/// After a failure, each wait is as long as the App has been failing, and at least this.
const FIRST_PAUSE: Duration = Duration::from_secs(2);

/// What one pass leaves for the next. Nothing depends on it surviving.
#[derive(Default)]
pub struct Memory {
    cache: Cache,
    cluster: Option<Cluster>,
    failing_since: Option<Instant>,
}

struct Pass<'a> {
    module: &'a Apps,
    app: &'a App,
    owner: Owner,
    source: Source<'a>,
    cluster: &'a mut Option<Cluster>,
    /// The App's metadata and status as the API server has them.
    stored: (ObjectMeta, AppStatus),
    status: AppStatus,
    /// What `spec.operation` asks for, until it has an outcome.
    request: Option<OperationState>,
    /// Whether this pass has described the App's objects.
    has_surveyed: bool,
    /// The longest that may go by before the next pass.
    wait: Duration,
}

/// Gives the time until the next pass. It fails only when the status cannot be stored.
pub async fn run(module: &Apps, app: &App, memory: &mut Memory) -> anyhow::Result<Duration> {
    let old = app.status.clone().unwrap_or_default();
    let refresh = app.annotations().get(REFRESH).cloned().unwrap_or_default();
    let is_fresh =
        old.observed_generation != app.metadata.generation || old.observed_refresh != refresh;
    let failing_since = memory.failing_since.take().filter(|_| !is_fresh);
    let failing_since = failing_since.unwrap_or_else(Instant::now);
    let mut status = old.clone();
    let mut pass = Pass {
        module,
        app,
        owner: Owner::of(app),
        source: Source {
            module,
            app,
            cache: &mut memory.cache,
            is_fresh,
            pause: FIRST_PAUSE.max(failing_since.elapsed()),
            due: Instant::now() + module.interval,
        },
        cluster: &mut memory.cluster,
        // To the nanosecond, since a restart is told from the last one by its time.
        request: plan::request(&app.spec, &mut status, Timestamp::now()),
        stored: (app.metadata.clone(), old),
        status,
        has_surveyed: false,
        wait: module.interval,
    };
    let end = pass.attempt().await?;
    if end.is_err() {
        memory.failing_since = Some(failing_since);
        pass.observe().await;
        pass.wait = pass.wait.min(pass.source.pause);
    }
    let (generation, end) = (app.metadata.generation, end.as_ref().map(Option::as_ref));
    report::conclude(&mut pass.status, end, generation, frame::now());
    pass.status.observed_generation = generation;
    pass.status.observed_refresh = refresh;
    pass.store().await?;
    let left = pass.source.due.saturating_duration_since(Instant::now());
    Ok(pass.wait.min(left))
}

impl Pass<'_> {
    /// Serves any request, and then the App's own policy. Gives what a change still waits for.
    async fn attempt(&mut self) -> anyhow::Result<Result<Option<Outcome>, Fault>> {
        let refusal = (self.request.as_ref()).and_then(|request| plan::refusal(&self.app.spec, request));
        if let Some(outcome) = refusal {
            self.answer(outcome);
        }
        loop {
            let fault = match Box::pin(self.work()).await {
                Ok(wait) => return Ok(Ok(wait)),
                Err(error) => error.downcast::<Fault>()?,
            };
            // A request that is held or half done outlasts a host that is briefly down.
            let is_under_way = |request: &OperationState| !request.reason.is_empty() && fault.is_transient;
            if self.request.as_ref().is_none_or(is_under_way) {
                return Ok(Err(fault));
            }
            self.answer(Outcome::new(Phase::Failed, fault.reason, fault.message));
        }
    }

    /// An error is a [`Fault`], unless the status could not be stored.
    async fn work(&mut self) -> anyhow::Result<Option<Outcome>> {
        let known = self.cluster.take();
        (self.app.check()).map_err(|invalid| Fault::new("Invalid", invalid, false))?;
        let cluster = destination::connect(&self.module.context, self.app, known).await?;
        *self.cluster = Some(cluster.clone());
        self.note_move().await;
        self.serve_apart(&cluster).await?;
        self.converge(&cluster).await
    }

    /// What was delivered to another cluster stays there, and is no longer the App's.
    async fn note_move(&mut self) {
        let (status, cluster) = (&mut self.status, &self.app.spec.destination.cluster);
        if status.cluster == *cluster {
            return;
        }
        status.cluster.clone_from(cluster);
        status.synced_hash.clear();
        status.approved_hash.clear();
        status.healthy_revisions.clear();
        let left = std::mem::take(&mut status.inventory);
        if !left.is_empty() {
            let left = report::listed(left.iter().map(ToString::to_string));
            let note = format!("these stay in the cluster that was the destination: {left}");
            let (events, about) = (&self.module.context.events, self.app.object_ref(&()));
            events.warning(&about, "DestinationChanged", &note).await;
        }
    }

    /// Gives the request its outcome, and has no more to do with it in this pass.
    fn answer(&mut self, outcome: Outcome) {
        if let Some(request) = self.request.take() {
            plan::record(&mut self.status, request, outcome, frame::now());
        }
    }

    /// Keeps the health current while there is nothing to compare the objects with.
    async fn observe(&mut self) {
        if self.has_surveyed {
            return;
        }
        let mut live = Vec::new();
        if let Some(cluster) = self.cluster.as_ref() {
            let (engine, inventory) = (&self.module.engine, &self.status.inventory);
            live = (engine.observe(&self.owner, cluster, inventory).await).unwrap_or_default();
        }
        let seen = Vec::from_iter(live.iter().map(|(key, live)| Seen {
            key,
            state: None,
            live: live.as_ref(),
        }));
        report::describe(&mut self.status, &seen, frame::now());
    }

    /// Fails if the App has changed since it was read, so nothing is done for an outdated spec.
    async fn store(&mut self) -> anyhow::Result<()> {
        report::trim(&mut self.status);
        if self.status == self.stored.1 {
            return Ok(());
        }
        let (context, resource) = (&self.module.context, ApiResource::erase::<App>(&()));
        let status = json!(self.status);
        let stored = status::replace(&context.client, &resource, &self.stored.0, status).await?;
        let stored = stored.ok_or_else(|| anyhow::anyhow!("the App has been deleted"))?;
        let (_, old) = std::mem::replace(&mut self.stored, (stored.metadata, self.status.clone()));
        notify::announce(context, self.app, &old, &self.status).await;
        Ok(())
    }
}
