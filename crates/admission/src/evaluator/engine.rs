//! The I/O around the pure decision: the clock, the snapshot, look-ups, and
//! the choice of thread.

mod helm;
mod images;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::callers::Callers;
use super::error::{Cause, Error};
use super::fair_pool::FairPool;
use super::lookup::{AccessReview, Cluster, Permits};
use super::metrics::Metrics;
use super::query::{Query, QueryKind, Verdict};
use super::{pod, reading, scale};
use tidegate_api::keptn::pod::ENABLED;
use tidegate_api::tidegate::record::Note;
use tidegate_api::{kardinal, tidegate};
use tidegate_cel::Arena;
use tidegate_policy::release::Request;
use tidegate_policy::{self as policy, ChangeSet, Effort, Outcome, Refusal, Snapshot, TooCostly};
use tidegate_record::Reporter;
use tidegate_runtime::facts::SnapshotStore;
use tidegate_runtime::probe::{self, Answer};

/// A larger review takes too long to parse on an I/O thread.
const INLINE_BYTES: usize = 128 << 10;
/// A thread keeps an arena up to this size for its next review.
const KEPT_ARENA_BYTES: usize = 1 << 20;
/// How long a review waits for the snapshot to be confirmed. Both are within the webhook's limits.
const VALIDATE_WAIT: Duration = Duration::from_secs(6);
const STAMP_WAIT: Duration = Duration::from_millis(2500);

thread_local! {
    static ARENA: RefCell<Arena> = RefCell::default();
}

pub struct Engine {
    snapshots: SnapshotStore,
    callers: Callers,
    lookups: Permits,
    pool: FairPool,
    helm_releases: Semaphore,
    metrics: Metrics,
    /// Absent when the facts come from files.
    record: Option<Reporter>,
}

/// A query, and what is known of it before it is parsed.
#[derive(Clone)]
struct Review {
    query: Query,
    is_from_pod: bool,
    /// Set while the snapshot is unconfirmed. Whatever a freeze or an override could change then
    /// fails as stale, to be asked again.
    is_provisional: bool,
    /// Whether an evaluation that lacks a registry's answer ends at once, to be made again with it.
    may_look_up: bool,
}

/// A verdict, and the look-ups that it still depends on.
#[derive(Default)]
struct Evaluation {
    verdict: Verdict,
    access: Option<Box<AccessReview>>,
    /// Whether it refuses an override or an exception, perhaps for a gate that the watch has yet to show.
    may_lack_gate: bool,
    /// For a gate, the groups and kinds whose schemas the cluster should be asked for.
    schemas_wanted: BTreeSet<(String, String)>,
    /// What the write adds to the record, if its sender passes the access checks.
    note: Option<Note>,
    /// What it ended for. There is then no verdict yet.
    images: Option<images::Wanted>,
}

enum EvaluationError {
    TooCostly(TooCostly),
    Failed(Error),
}

impl Engine {
    pub fn new(
        snapshots: SnapshotStore,
        record: Option<Reporter>,
        registry: &mut Registry,
    ) -> Self {
        Self {
            record,
            metrics: Metrics::new(&snapshots, registry),
            callers: Callers::new(&snapshots, registry),
            snapshots,
            lookups: Permits::default(),
            pool: FairPool::default(),
            helm_releases: Semaphore::new(helm::MAX_AT_ONCE),
        }
    }

    pub fn readiness(&self) -> Result<(), Error> {
        self.snapshot().map(drop)
    }

    fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        let loading = || Error::new(Cause::NotReady, "the gates are still loading");
        self.snapshots.snapshot().ok_or_else(loading)
    }

    fn cluster(&self) -> Option<Cluster<'_>> {
        Cluster::of(&self.snapshots, &self.lookups)
    }

    pub(super) async fn query(self: &Arc<Self>, query: Query) -> Result<Verdict, Error> {
        self.readiness()?;
        let (kind, arrived) = (query.kind, Instant::now());
        if kind == QueryKind::Ready {
            return Ok(Verdict::default());
        }
        self.snapshots.keep_confirmed(arrived);
        let is_from_pod = match query.caller {
            Some(address) => self.callers.is_pod(address, arrived).await,
            None => false,
        };
        let review = Review {
            query,
            is_from_pod,
            is_provisional: false,
            may_look_up: !is_from_pod,
        };
        match kind {
            QueryKind::Caller => Ok(Verdict {
                is_bare: is_from_pod,
                ..Verdict::default()
            }),
            // A patch would show the environment and the overrides in force, and a scale what is staged.
            QueryKind::Stamp | QueryKind::Pod | QueryKind::Scale if is_from_pod => {
                Ok(Verdict::default())
            }
            QueryKind::Helm if is_from_pod => Ok(Verdict::default()),
            QueryKind::Helm => Box::pin(self.judge_helm_release(review.query, arrived)).await,
            // As an extra kind, it goes to the other webhook too.
            QueryKind::Configuration
                if self.snapshot()?.settings().registers_kind("", "ConfigMap") =>
            {
                Ok(Verdict::default())
            }
            QueryKind::Pod => self.check_pod(&review.query).await,
            QueryKind::Scale => Box::pin(self.judge_scale(review, arrived)).await,
            _ if is_from_pod => match (
                review.query.is_unread,
                self.judge_when_confirmed(review, arrived).await,
            ) {
                (true, Err(error)) if error.cause == Cause::Malformed => Err(error),
                (_, result) => Ok(bare(result)),
            },
            _ => self.judge_when_confirmed(review, arrived).await,
        }
    }

    async fn check_pod(&self, query: &Query) -> Result<Verdict, Error> {
        let snapshot = self.with_namespace(self.snapshot()?, query).await?;
        let is_on = snapshot.namespace_annotation(&query.namespace, ENABLED) == Some("enabled");
        match self.cluster().filter(|_| is_on) {
            Some(cluster) => {
                Box::pin(pod::verdict(&cluster, &query.namespace, &query.review)).await
            }
            None => Ok(Verdict::default()),
        }
    }

    async fn judge_scale(
        self: &Arc<Self>,
        mut review: Review,
        arrived: Instant,
    ) -> Result<Verdict, Error> {
        let Some(cluster) = self.cluster() else {
            return Ok(Verdict::default());
        };
        let Some(update) = scale::as_release(&cluster, &review.query, &*self.snapshot()?).await?
        else {
            return Ok(Verdict::default());
        };
        (review.query.kind, review.query.review) = (QueryKind::Validate, update);
        self.judge_when_confirmed(review, arrived).await
    }

    /// Waits for an unconfirmed snapshot to be confirmed, unless that cannot change the verdict.
    async fn judge_when_confirmed(
        self: &Arc<Self>,
        review: Review,
        arrived: Instant,
    ) -> Result<Verdict, Error> {
        let snapshot = self.snapshots.as_of(arrived);
        if !is_stale(&snapshot) {
            return self.judge(review, arrived, snapshot).await;
        }
        // Futures that wait on the API server are large and rarely needed, so they are boxed.
        Box::pin(async move {
            let wait = |limit| {
                self.snapshots
                    .wait_for_confirmation(arrived, arrived + limit)
            };
            // These fail open, so the last snapshot is better than no answer.
            if matches!(
                review.query.kind,
                QueryKind::Stamp | QueryKind::Configuration
            ) {
                let is_unconfirmed = is_stale(&*wait(STAMP_WAIT).await);
                return Ok(Verdict {
                    is_unconfirmed,
                    ..self.judge(review, arrived, self.snapshot()?).await?
                });
            }
            if has_namespace(&snapshot, &review.query) {
                let provisional = Review {
                    is_provisional: true,
                    ..review.clone()
                };
                match self.judge(provisional, arrived, snapshot).await {
                    Err(error) if error.cause == Cause::Stale => {}
                    verdict => return verdict,
                }
            }
            self.judge(review, arrived, wait(VALIDATE_WAIT).await).await
        })
        .await
    }

    async fn judge(
        self: &Arc<Self>,
        mut review: Review,
        arrived: Instant,
        snapshot: Arc<Snapshot>,
    ) -> Result<Verdict, Error> {
        let snapshot = self.with_namespace(snapshot, &review.query).await?;
        let mut evaluation = self.evaluate_inline_or_in_pool(&review, &snapshot).await?;
        if evaluation.images.is_some() {
            evaluation =
                Box::pin(self.evaluate_with_images(evaluation, &mut review, arrived, &snapshot))
                    .await?;
        }
        if let Some(fuller) = self.fuller_snapshot(&mut evaluation, &snapshot).await? {
            let (engine, namespace) = (self.clone(), review.query.namespace.clone());
            let job = move || engine.evaluate(&review, &fuller, Effort::Full);
            evaluation = self.pool.run(&namespace, job).await??;
        }
        let mut verdict = evaluation.verdict;
        if let Some(access) = evaluation.access {
            verdict.denial = match self.cluster() {
                Some(cluster) => Box::pin(cluster.check_access(*access)).await?,
                None => (access.checks.iter())
                    .find(|check| check.only_for_runner.is_none())
                    .map(|check| format!("{} (with --policies, no one has it)", check.denial)),
            };
        }
        let note =
            (evaluation.note).filter(|note| verdict.denial.is_none() || !note.entry.unconfirmed);
        if let Some((record, note)) = self.record.as_ref().zip(note) {
            record.report(note);
        }
        Ok(verdict)
    }

    /// A copy of `snapshot` with what `evaluation` lacked, if it lacked anything.
    async fn fuller_snapshot(
        &self,
        evaluation: &mut Evaluation,
        snapshot: &Snapshot,
    ) -> Result<Option<Snapshot>, Error> {
        let is_lacking = evaluation.may_lack_gate || !evaluation.schemas_wanted.is_empty();
        let Some(cluster) = is_lacking.then(|| self.cluster()).flatten() else {
            return Ok(None);
        };
        if evaluation.may_lack_gate {
            return Box::pin(cluster.with_all_gates(&self.snapshots, snapshot))
                .await
                .map(Some);
        }
        // The verdict by the built-in schemas stands if the cluster's cannot be had.
        let fuller = Box::pin(cluster.with_schemas(snapshot, &evaluation.schemas_wanted)).await;
        let warn = |error| {
            evaluation.verdict.warnings.push(format!(
                "tidegate checked only the fields of built-in kinds: {error}"
            ))
        };
        Ok(fuller.map_err(warn).ok())
    }

    async fn with_namespace(
        &self,
        mut snapshot: Arc<Snapshot>,
        query: &Query,
    ) -> Result<Arc<Snapshot>, Error> {
        if !has_namespace(&snapshot, query)
            && let Some(cluster) = self.cluster()
        {
            let namespace = Box::pin(cluster.namespace(&query.namespace, &snapshot)).await?;
            Arc::make_mut(&mut snapshot).insert(namespace);
        }
        Ok(snapshot)
    }

    /// Evaluates on this thread if the review is small and cheap, and otherwise in the pool. Most
    /// reviews take less time than a hand-over to another thread.
    async fn evaluate_inline_or_in_pool(
        self: &Arc<Self>,
        review: &Review,
        snapshot: &Arc<Snapshot>,
    ) -> Result<Evaluation, Error> {
        if review.query.review.len() <= INLINE_BYTES {
            let quick = self.evaluate(review, snapshot, Effort::Quick);
            if !matches!(quick, Err(EvaluationError::TooCostly(_))) {
                self.metrics.inline.inc();
                return Ok(quick?);
            }
        }
        let namespace = &review.query.namespace;
        let (engine, review, snapshot) = (self.clone(), review.clone(), snapshot.clone());
        let job = move || {
            engine.metrics.pooled.inc();
            // Gates may have closed while this waited for its turn. A stale snapshot stays, since
            // the latest bears no such mark.
            let latest = engine.snapshots.snapshot().filter(|latest| {
                latest.has_namespace(&review.query.namespace) && !is_stale(&snapshot)
            });
            engine.evaluate(&review, &latest.unwrap_or(snapshot), Effort::Full)
        };
        Ok(self.pool.run(namespace, job).await??)
    }

    fn evaluate(
        &self,
        review: &Review,
        snapshot: &Snapshot,
        effort: Effort,
    ) -> Result<Evaluation, EvaluationError> {
        let now = Timestamp::now();
        with_arena(|arena| {
            let sent = reading::request(&review.query, snapshot, arena).map_err(malformed)?;
            let request = policy::attribute(sent, snapshot.settings(), arena);
            match review.query.kind {
                QueryKind::Stamp => {
                    images::pin_and_stamp(review, &request, arena, snapshot, now, effort)
                }
                _ if is_probe(&request) => self.answer_probe(review, &request, snapshot, now),
                _ => self.validate(review, request, &sent, snapshot, now, effort),
            }
        })
    }

    fn answer_probe(
        &self,
        review: &Review,
        request: &Request,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Result<Evaluation, EvaluationError> {
        if let Some(staleness) = snapshot.staleness(now) {
            return Err(stale(staleness));
        }
        // Whoever may only override in one namespace learns nothing of the others' Pods.
        let answer = match review.is_from_pod || !request.namespace.is_empty() {
            true => Answer {
                is_from_pod: review.is_from_pod,
                ..Answer::default()
            },
            false => self.callers.report(),
        };
        Ok(Evaluation {
            verdict: Verdict {
                warnings: vec![answer.to_warning()],
                is_bare: review.is_from_pod,
                ..Verdict::default()
            },
            ..Evaluation::default()
        })
    }

    fn validate(
        &self,
        review: &Review,
        request: Request,
        sent: &Request,
        snapshot: &Snapshot,
        now: Timestamp,
        effort: Effort,
    ) -> Result<Evaluation, EvaluationError> {
        let set = ChangeSet::admission(request);
        // A Pod can claim to be any user, so nothing that it sends is recorded.
        let admitted = match self.record.is_some() && !review.is_from_pod {
            true => policy::admit_for_record(&set, snapshot, now, effort),
            false => policy::admit(&set, snapshot, now, effort).map(|admission| (admission, None)),
        };
        let (mut admission, note) = admitted.map_err(EvaluationError::TooCostly)?;
        if let Some(Refusal::Stale(reason)) = admission.refusal {
            return Err(stale(reason));
        }
        let mut results = admission.decision.results.iter();
        if review.is_provisional
            && (admission.refusal.is_some()
                || results
                    .any(|result| result.is_finding() || result.outcome == Outcome::Overridden))
        {
            return Err(stale("the gates are not confirmed"));
        }
        if let Some(wanted) =
            images::Wanted::of(&mut admission.decision).filter(|_| review.may_look_up)
        {
            return Ok(wanted.into());
        }
        if !review.is_from_pod {
            self.metrics.record(&admission.decision);
            if let Some(record) = &self.record {
                record.report_requests(std::mem::take(&mut admission.decision.requests));
            }
        }
        let audit = admission.decision.audit_annotations().into_iter();
        let needs_review = admission.refusal.is_none() && !admission.access_checks.is_empty();
        let access = needs_review.then(|| AccessReview::new(sent, admission.access_checks));
        Ok(Evaluation {
            note,
            images: None,
            access: access.transpose().map_err(malformed)?.map(Box::new),
            schemas_wanted: if review.is_from_pod {
                BTreeSet::new()
            } else {
                admission.schemas_wanted
            },
            may_lack_gate: request.group == tidegate::GROUP
                && matches!(request.kind, "GateOverride" | "GateException")
                && matches!(admission.refusal, Some(Refusal::Invalid(_)))
                && !review.is_from_pod,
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
                is_dry_run: request.is_dry_run(),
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
        ..Evaluation::default()
    })
}

/// What a Pod is told: whether the write would be allowed, and nothing else.
fn bare(result: Result<Verdict, Error>) -> Verdict {
    let (is_allowed, is_foreign) = match result {
        // A probe's answer, which tells nothing of any team.
        Ok(verdict) if verdict.is_bare => return verdict,
        Ok(verdict) => (verdict.denial.is_none(), verdict.is_foreign),
        Err(_) => (false, false),
    };
    Verdict {
        denial: (!is_allowed).then(String::new),
        is_foreign,
        is_bare: true,
        ..Verdict::default()
    }
}

fn is_probe(request: &Request) -> bool {
    (request.is(kardinal::GROUP, "ChangeWindow") || request.is(tidegate::GROUP, "GateOverride"))
        && request.is_dry_run()
        && !(request
            .object
            .at(&["metadata", "annotations", probe::ANNOTATION]))
        .is_null()
}

fn has_namespace(snapshot: &Snapshot, query: &Query) -> bool {
    query.namespace.is_empty() || snapshot.has_namespace(&query.namespace)
}

fn is_stale(snapshot: &Snapshot) -> bool {
    snapshot.staleness(Timestamp::now()).is_some()
}

fn stale(reason: impl std::fmt::Display) -> EvaluationError {
    EvaluationError::Failed(Error::new(Cause::Stale, reason))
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
