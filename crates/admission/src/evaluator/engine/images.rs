//! Pins a workload's tags, and waits for registries where a verdict depends on them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Engine, Evaluation, EvaluationError, Review, STAMP_WAIT, VALIDATE_WAIT, is_stale, malformed,
    stamp,
};
use crate::evaluator::error::Error;
use crate::evaluator::query::QueryKind;
use tidegate_cel::{Arena, Value};
use tidegate_policy::images::{self, Lookup};
use tidegate_policy::release::{Request, WorkloadKind};
use tidegate_policy::{ChangeSet, Decision, Effort, Snapshot, patch};
use tidegate_runtime::facts::{LOOKUP_ROUNDS, look_up};

/// How long a write that is allowed anyway waits, for the sake of a warning or the record.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

/// The look-ups that could change an answer.
pub(super) struct Wanted {
    lookups: Vec<Lookup>,
    /// Whether the write is denied without them.
    is_needed: bool,
}

impl Wanted {
    pub(super) fn of(decision: &mut Decision) -> Option<Self> {
        (!decision.lookups.is_empty()).then(|| Self {
            is_needed: decision.is_denied(),
            lookups: std::mem::take(&mut decision.lookups),
        })
    }

    /// Whether they ended in time, for a review that can wait for `limit` in all.
    pub(super) async fn wait(
        &self,
        snapshot: &Snapshot,
        arrived: Instant,
        limit: Duration,
    ) -> bool {
        let limit = if self.is_needed { limit } else { BRIEF_WAIT };
        look_up(snapshot, &self.lookups, arrived + limit).await
    }
}

impl From<Wanted> for Evaluation {
    fn from(wanted: Wanted) -> Self {
        Self {
            images: Some(wanted),
            ..Self::default()
        }
    }
}

impl Engine {
    /// Evaluates again as registries answer, and a last time with whatever they have said.
    pub(super) async fn evaluate_with_images(
        self: &Arc<Self>,
        mut evaluation: Evaluation,
        review: &mut Review,
        arrived: Instant,
        snapshot: &Arc<Snapshot>,
    ) -> Result<Evaluation, Error> {
        let limit = match review.query.kind {
            QueryKind::Stamp | QueryKind::Configuration => STAMP_WAIT,
            _ => VALIDATE_WAIT,
        };
        for round in 1..=LOOKUP_ROUNDS {
            let Some(wanted) = &evaluation.images else {
                break;
            };
            review.may_look_up =
                wanted.wait(snapshot, arrived, limit).await && round < LOOKUP_ROUNDS;
            // Gates may have closed meanwhile. Only the first snapshot can bear the mark of staleness.
            let latest = (self.snapshots.snapshot()).filter(|latest| {
                latest.has_namespace(&review.query.namespace) && !is_stale(snapshot)
            });
            evaluation = self
                .evaluate_inline_or_in_pool(review, latest.as_ref().unwrap_or(snapshot))
                .await?;
        }
        Ok(evaluation)
    }
}

/// A workload's pins, and its stamps once it has them, since those hold its template's hash.
pub(super) fn pin_and_stamp<'a>(
    review: &Review,
    request: &Request<'a>,
    arena: &'a Arena,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Evaluation, EvaluationError> {
    let pins = images::pins(&ChangeSet::admission(*request), snapshot, now);
    if review.may_look_up && !pins.lookups.is_empty() {
        return Ok(Wanted {
            lookups: pins.lookups,
            is_needed: true,
        }
        .into());
    }
    let Some((change, kind)) = pins
        .change
        .zip(WorkloadKind::of(request.group, request.kind))
    else {
        return stamp(request, snapshot, now, effort);
    };
    let mut pinned = serde_json::to_value(request.object).map_err(malformed)?;
    let patch = patch::pins(kind, &pinned, &change);
    json_patch::patch(&mut pinned, &patch).map_err(malformed)?;
    let object = Value::from_json(&pinned, arena);
    let mut evaluation = stamp(&Request { object, ..*request }, snapshot, now, effort)?;
    evaluation.verdict.pins = Some(change);
    Ok(evaluation)
}
