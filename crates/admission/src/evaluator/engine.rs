//! The I/O around the pure decision: the clock, the snapshot, look-ups, and
//! the choice of thread.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;
use prometheus_client::registry::Registry;

use super::lookup::{Assignment, Cluster};
use super::metrics::Metrics;
use super::{Answer, Cause, Failure, FairPool, Query, Question, pod};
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

/// An answer, and the access review that it still depends on.
struct Judged {
    answer: Answer,
    assignment: Option<Box<Assignment>>,
}

enum Unjudged {
    TooCostly(TooCostly),
    Failed(Failure),
}

impl Engine {
    /// `client` is `None` when the facts come from files.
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

    pub fn readiness(&self) -> Result<(), String> {
        self.snapshot().map(drop).map_err(|failure| failure.detail)
    }

    fn snapshot(&self) -> Result<Arc<Snapshot>, Failure> {
        let loading = || Cause::NotReady.because("the gates are still loading");
        self.snapshots.snapshot().ok_or_else(loading)
    }

    pub(super) async fn answer(self: &Arc<Self>, query: Query) -> Result<Answer, Failure> {
        let mut snapshot = self.snapshot()?;
        if query.question == Question::Ready {
            return Ok(Answer::default());
        }
        // Futures that wait on the API server are large and rarely needed, so they are boxed.
        if let Some(cluster) = &self.cluster
            && !query.namespace.is_empty()
            && !snapshot.has_namespace(&query.namespace)
        {
            let namespace = Box::pin(cluster.namespace(&query.namespace, &snapshot)).await?;
            Arc::make_mut(&mut snapshot).insert(namespace);
        }
        if query.question == Question::Pod {
            let is_on = snapshot.namespace_annotation(&query.namespace, ENABLED) == Some("enabled");
            return match self.cluster.as_ref().filter(|_| is_on) {
                Some(cluster) => {
                    Box::pin(pod::answer(cluster, &query.namespace, &query.review)).await
                }
                None => Ok(Answer::default()),
            };
        }
        let Judged {
            mut answer,
            assignment,
        } = self.judge_somewhere(query, snapshot).await?;
        if let Some(assignment) = assignment {
            answer.denial = match &self.cluster {
                Some(cluster) => Box::pin(cluster.review(*assignment)).await?,
                None => Some(assignment.denial + " (with --policies, no one has it)"),
            };
        }
        Ok(answer)
    }

    /// Most reviews are done sooner than they could be handed to another thread.
    async fn judge_somewhere(
        self: &Arc<Self>,
        query: Query,
        snapshot: Arc<Snapshot>,
    ) -> Result<Judged, Failure> {
        if query.review.len() <= INLINE_BYTES {
            let quick = self.judge(&query, &snapshot, Effort::Quick);
            if !matches!(quick, Err(Unjudged::TooCostly(_))) {
                self.metrics.inline.inc();
                return Ok(quick?);
            }
        }
        let (engine, namespace) = (self.clone(), query.namespace.clone());
        let job = move || {
            engine.metrics.pooled.inc();
            // Gates may have closed while this waited for its turn.
            let latest = engine.snapshots.snapshot();
            let latest = latest.filter(|it| it.has_namespace(&query.namespace));
            engine.judge(&query, &latest.unwrap_or(snapshot), Effort::Full)
        };
        Ok(self.pool.run(&namespace, job).await??)
    }

    fn judge(
        &self,
        query: &Query,
        snapshot: &Snapshot,
        effort: Effort,
    ) -> Result<Judged, Unjudged> {
        let now = Timestamp::now();
        with_arena(|arena| {
            let text = str::from_utf8(&query.review).map_err(malformed)?;
            let review = Value::parse_json(text, arena).map_err(malformed)?;
            let request = Request::parse(review.get("request")).map_err(malformed)?;
            let request = policy::attribute(request, snapshot.settings(), arena);
            match query.question {
                Question::Stamp => stamp(&request, snapshot, now, effort),
                _ => self.validate(request, snapshot, now, effort),
            }
        })
    }

    fn validate(
        &self,
        request: Request,
        snapshot: &Snapshot,
        now: Timestamp,
        effort: Effort,
    ) -> Result<Judged, Unjudged> {
        let admission = policy::admit(&ChangeSet::admission(request), snapshot, now, effort)
            .map_err(Unjudged::TooCostly)?;
        if let Some(Refusal::Stale(reason)) = admission.refusal {
            return Err(Unjudged::Failed(Cause::Stale.because(reason)));
        }
        self.metrics.record(&admission.decision);
        let audit = admission.decision.audit_annotations().into_iter();
        let assignment = (admission.unless_assigner).filter(|_| admission.refusal.is_none());
        let assignment = assignment.map(|denial| Assignment::new(&request, denial));
        Ok(Judged {
            assignment: assignment.transpose().map_err(malformed)?.map(Box::new),
            answer: Answer {
                denial: admission.refusal.map(|refusal| refusal.to_string()),
                causes: admission
                    .decision
                    .hold()
                    .map(|hold| hold.causes())
                    .unwrap_or_default(),
                warnings: admission.warnings,
                audit: audit.map(|(key, value)| (key.into(), value)).collect(),
                is_foreign: snapshot.settings().is_foreign(request.group),
                ..Answer::default()
            },
        })
    }
}

/// Only the stamps that the workload lacks, so that most updates need no patch at all.
fn stamp(
    request: &Request,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Judged, Unjudged> {
    let stamps = policy::stamps(&ChangeSet::admission(*request), snapshot, now, effort)
        .map_err(Unjudged::TooCostly)?;
    let annotations = request.object.at(&["metadata", "annotations"]);
    let stamps = (stamps.into_iter())
        .filter(|(key, value)| annotations.get(key).as_str() != value.as_deref())
        .map(|(key, value)| (key.to_owned(), value));
    Ok(Judged {
        answer: Answer {
            stamps: stamps.collect(),
            ..Answer::default()
        },
        assignment: None,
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

fn malformed(error: impl std::fmt::Display) -> Unjudged {
    let detail = format_args!("the review cannot be read: {error}");
    Unjudged::Failed(Cause::Malformed.because(detail))
}

impl From<Unjudged> for Failure {
    fn from(unjudged: Unjudged) -> Self {
        match unjudged {
            Unjudged::Failed(failure) => failure,
            Unjudged::TooCostly(error) => Cause::Crashed.because(error),
        }
    }
}
