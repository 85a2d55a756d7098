//! The I/O around the pure decision: the clock, the snapshot, look-ups, and
//! the choice of thread.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;
use prometheus_client::registry::Registry;

use super::error::{Cause, Error};
use super::fair_pool::FairPool;
use super::lookup::{AccessReview, Cluster};
use super::metrics::Metrics;
use super::pod;
use super::query::{Query, QueryKind, Verdict};
use tidegate_api::keptn::pod::ENABLED;
use tidegate_cel::{Arena, Value};
use tidegate_policy::release::Request;
use tidegate_policy::{self as policy, ChangeSet, Effort, Refusal, Snapshot, TooCostly};
use tidegate_runtime::facts::SnapshotStore;

/// A larger review takes too long to parse on an I/O thread.
const INLINE_BYTES: usize = 128 << 10;
/// A thread keeps an arena up to this size for its next review.
const KEPT_ARENA_BYTES: usize = 1 << 20;

thread_local! {
    static ARENA: RefCell<Arena> = RefCell::default();
}

pub struct Engine {
    snapshots: SnapshotStore,
    cluster: Option<Cluster>,
    pool: FairPool,
    metrics: Metrics,
}

/// A verdict, and the access review that it still depends on.
struct Evaluation {
    verdict: Verdict,
    access: Option<Box<AccessReview>>,
}

enum EvaluationError {
    TooCostly(TooCostly),
    Failed(Error),
}

impl Engine {
    /// An engine that reads `snapshots`. `client` is `None` when the facts come from files.
    pub fn new(
        snapshots: SnapshotStore,
        client: Option<kube::Client>,
        registry: &mut Registry,
    ) -> Self {
        Self {
            metrics: Metrics::new(&snapshots, registry),
            snapshots,
            cluster: client.map(Cluster::new),
            pool: FairPool::default(),
        }
    }

    pub fn readiness(&self) -> Result<(), Error> {
        self.snapshot().map(drop)
    }

    fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        let loading = || Error::new(Cause::NotReady, "the gates are still loading");
        self.snapshots.snapshot().ok_or_else(loading)
    }

    pub(super) async fn query(self: &Arc<Self>, query: Query) -> Result<Verdict, Error> {
        let mut snapshot = self.snapshot()?;
        if query.kind == QueryKind::Ready {
            return Ok(Verdict::default());
        }
        // Futures that wait on the API server are large and rarely needed, so they are boxed.
        if let Some(cluster) = &self.cluster
            && !query.namespace.is_empty()
            && !snapshot.has_namespace(&query.namespace)
        {
            let namespace = Box::pin(cluster.namespace(&query.namespace, &snapshot)).await?;
            Arc::make_mut(&mut snapshot).insert(namespace);
        }
        if query.kind == QueryKind::Pod {
            let is_on = snapshot.namespace_annotation(&query.namespace, ENABLED) == Some("enabled");
            return match self.cluster.as_ref().filter(|_| is_on) {
                Some(cluster) => {
                    Box::pin(pod::verdict(cluster, &query.namespace, &query.review)).await
                }
                None => Ok(Verdict::default()),
            };
        }
        let Evaluation {
            mut verdict,
            access,
        } = self.evaluate_inline_or_in_pool(query, snapshot).await?;
        if let Some(access) = access {
            verdict.denial = match &self.cluster {
                Some(cluster) => Box::pin(cluster.check_access(*access)).await?,
                None => (access.checks.iter())
                    .find(|check| check.only_for_runner.is_none())
                    .map(|check| format!("{} (with --policies, no one has it)", check.denial)),
            };
        }
        Ok(verdict)
    }

    /// Evaluates on this thread if the review is small and cheap, and otherwise in the pool. Most
    /// reviews take less time than a hand-over to another thread.
    async fn evaluate_inline_or_in_pool(
        self: &Arc<Self>,
        query: Query,
        snapshot: Arc<Snapshot>,
    ) -> Result<Evaluation, Error> {
        if query.review.len() <= INLINE_BYTES {
            let quick = self.evaluate(&query, &snapshot, Effort::Quick);
            if !matches!(quick, Err(EvaluationError::TooCostly(_))) {
                self.metrics.inline.inc();
                return Ok(quick?);
            }
        }
        let (engine, namespace) = (self.clone(), query.namespace.clone());
        let job = move || {
            engine.metrics.pooled.inc();
            // Gates may have closed while this waited for its turn.
            let latest = engine.snapshots.snapshot();
            let latest = latest.filter(|latest| latest.has_namespace(&query.namespace));
            engine.evaluate(&query, &latest.unwrap_or(snapshot), Effort::Full)
        };
        Ok(self.pool.run(&namespace, job).await??)
    }

    fn evaluate(
        &self,
        query: &Query,
        snapshot: &Snapshot,
        effort: Effort,
    ) -> Result<Evaluation, EvaluationError> {
        let now = Timestamp::now();
        with_arena(|arena| {
            let text = str::from_utf8(&query.review).map_err(malformed)?;
            let review = Value::parse_json(text, arena).map_err(malformed)?;
            let sent = Request::parse(review.get("request")).map_err(malformed)?;
            let request = policy::attribute(sent, snapshot.settings(), arena);
            match query.kind {
                QueryKind::Stamp => stamp(&request, snapshot, now, effort),
                _ => self.validate(request, &sent, snapshot, now, effort),
            }
        })
    }

    fn validate(
        &self,
        request: Request,
        sent: &Request,
        snapshot: &Snapshot,
        now: Timestamp,
        effort: Effort,
    ) -> Result<Evaluation, EvaluationError> {
        let admission = policy::admit(&ChangeSet::admission(request), snapshot, now, effort)
            .map_err(EvaluationError::TooCostly)?;
        if let Some(Refusal::Stale(reason)) = admission.refusal {
            return Err(EvaluationError::Failed(Error::new(Cause::Stale, reason)));
        }
        self.metrics.record(&admission.decision);
        let audit = admission.decision.audit_annotations().into_iter();
        let needs_review = admission.refusal.is_none() && !admission.access_checks.is_empty();
        let access = needs_review.then(|| AccessReview::new(sent, admission.access_checks));
        Ok(Evaluation {
            access: access.transpose().map_err(malformed)?.map(Box::new),
            verdict: Verdict {
                denial: admission.refusal.map(|refusal| refusal.to_string()),
                causes: admission
                    .decision
                    .hold()
                    .map(|hold| hold.causes())
                    .unwrap_or_default(),
                warnings: admission.warnings,
                audit: audit.map(|(key, value)| (key.into(), value)).collect(),
                is_foreign: snapshot.settings().is_foreign(request.group),
                ..Verdict::default()
            },
        })
    }
}

/// The stamps that the workload does not have yet, so that most updates need no patch at all.
fn stamp(
    request: &Request,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Evaluation, EvaluationError> {
    let stamps = policy::stamps(&ChangeSet::admission(*request), snapshot, now, effort)
        .map_err(EvaluationError::TooCostly)?;
    let annotations = request.object.at(&["metadata", "annotations"]);
    let stamps = (stamps.into_iter())
        .filter(|(key, value)| annotations.get(key).as_str() != value.as_deref())
        .map(|(key, value)| (key.to_owned(), value));
    Ok(Evaluation {
        verdict: Verdict {
            stamps: stamps.collect(),
            ..Verdict::default()
        },
        access: None,
    })
}

fn with_arena<T>(work: impl FnOnce(&Arena) -> T) -> T {
    let mut arena = ARENA.take();
    let result = work(&arena);
    if arena.allocated_bytes() <= KEPT_ARENA_BYTES {
        arena.reset();
        ARENA.set(arena);
    }
    result
}

fn malformed(error: impl std::fmt::Display) -> EvaluationError {
    let detail = format_args!("the review cannot be read: {error}");
    EvaluationError::Failed(Error::new(Cause::Malformed, detail))
}

impl From<EvaluationError> for Error {
    fn from(error: EvaluationError) -> Self {
        match error {
            EvaluationError::Failed(error) => error,
            EvaluationError::TooCostly(error) => Error::new(Cause::Crashed, error),
        }
    }
}
