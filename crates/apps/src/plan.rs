//! What a reconcile should do: which operation is due, which revision is wanted, and whether to
//! write.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use tidegate_api::keys::HELD_BY_GATE;
use tidegate_api::wardn::{
    AWAITING_APPROVAL, AppSpec, AppStatus, ImageSource, OperationKind, OperationState, Phase,
    UP_TO_DATE,
};
use tidegate_delivery::engine::{Scope, State};
use tidegate_policy::Hold;

const MAX_EARLIER_REQUESTS: usize = 20;
const MAX_PREVIOUS_REVISIONS: usize = 10;

/// The least time between two repairs, so that a fight with another controller stays slow.
const HEALING_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const SELF_HEAL: &str = "self-heal";

/// The reason of an operation that may have begun to write.
pub(crate) const WRITING: &str = "Writing";
pub(crate) const SUCCESSFUL: &str = "SyncSuccessful";

/// Where an operation has got to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub phase: Phase,
    pub reason: &'static str,
    pub message: String,
}

impl Outcome {
    pub(crate) fn new(phase: Phase, reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            phase,
            reason,
            message: message.into(),
        }
    }
}

/// The operation that `spec.operation` asks for, unless it has ended. One that it replaces ends here.
pub(crate) fn request(
    spec: &AppSpec,
    status: &mut AppStatus,
    now: Timestamp,
) -> Option<OperationState> {
    let asked = (spec.operation.as_ref()).map(|operation| (operation.key(), operation));
    if let Some(last) = status.last_request.clone() {
        let is_open = last.finished_at.is_none();
        if asked.as_ref().is_some_and(|(id, _)| *id == last.id) {
            return is_open.then_some(last);
        }
        if is_open {
            let withdrawn = Outcome::new(Phase::Skipped, "Withdrawn", "spec.operation was changed");
            // An approval carries on what waited for it.
            let is_approved = last.reason == AWAITING_APPROVAL
                && (asked.as_ref())
                    .is_some_and(|(_, operation)| operation.kind == OperationKind::Approve);
            let former = status.former_aim.take_if(|_| is_approved);
            record(status, last, withdrawn, now);
            status.former_aim = former;
        }
    }
    let (id, operation) = asked.filter(|(id, _)| !status.earlier_requests.contains(id))?;
    if let Some(last) = status.last_request.take() {
        remember(&mut status.earlier_requests, last.id, MAX_EARLIER_REQUESTS);
    }
    let object_hash = match (operation.kind, operation.object_hash.as_str()) {
        (OperationKind::Approve, "") if status.awaits_approval() => &status.object_hash,
        _ => &operation.object_hash,
    };
    Some(OperationState {
        kind: operation.kind,
        id,
        triggered_by: operation.triggered_by.clone(),
        dry_run: operation.dry_run,
        object_hash: object_hash.clone(),
        started_at: Some(now),
        ..OperationState::default()
    })
}

/// The outcome of a request that is refused before the source is read.
pub(crate) fn refusal(spec: &AppSpec, request: &OperationState) -> Option<Outcome> {
    if spec.freeze {
        return Some(frozen());
    }
    let approves_nothing = request.kind == OperationKind::Approve && request.object_hash.is_empty();
    approves_nothing.then(|| Outcome::new(Phase::Skipped, "NothingHeld", "nothing awaits approval"))
}

/// Stores an operation's outcome. An automatic one that only repeats itself changes nothing.
pub(crate) fn record(
    status: &mut AppStatus,
    operation: OperationState,
    outcome: Outcome,
    now: Timestamp,
) {
    let goes_on = match outcome.phase {
        Phase::Pending => true,
        Phase::Held => !operation.dry_run,
        _ => false,
    };
    // A change that still waits has not started again when the gates give other reasons.
    let waiting = status.operation_state.as_ref().filter(|old| {
        [old.phase, outcome.phase] == [Phase::Held; 2]
            && (&old.id, &old.object_hash) == (&operation.id, &operation.object_hash)
    });
    let new = OperationState {
        started_at: waiting.map_or(operation.started_at, |old| old.started_at),
        phase: outcome.phase,
        reason: outcome.reason.into(),
        message: outcome.message,
        finished_at: (!goes_on).then_some(now),
        ..operation
    };
    let repeats = |old: &OperationState| {
        let (started_at, finished_at) = (new.started_at, new.finished_at);
        new == OperationState {
            started_at,
            finished_at,
            ..old.clone()
        }
    };
    if !new.id.is_empty() {
        status.last_request = Some(new.clone());
        // A request that ends before it writes leaves the App's rollback and tag as they were.
        if [WRITING, SUCCESSFUL, UP_TO_DATE].contains(&outcome.reason) {
            status.former_aim = None;
        } else if let Some(former) = status.former_aim.take_if(|_| !goes_on) {
            (status.rollback, status.deployed_tag) = (former.rollback, former.deployed_tag);
        }
    }
    if !status.operation_state.as_ref().is_some_and(repeats) {
        status.operation_state = Some(new);
    }
}

/// The rendered set, and how the cluster differs from it.
pub(crate) struct Desired<'a> {
    pub revision: &'a str,
    pub hash: &'a str,
    pub states: Vec<&'a State>,
    /// Whether it is a new release of a chart with hooks, which is work even if no object changes.
    pub has_hooks_due: bool,
}

impl Desired<'_> {
    fn has_work(&self, scope: Scope) -> bool {
        self.has_hooks_due
            || self.states.iter().any(|state| match state {
                State::New | State::Changed => true,
                State::Deleted | State::Drifted(_) => scope.heal,
                State::Extra => scope.prune,
                State::Synced | State::Kept => false,
            })
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    /// The cluster holds this content, as far as the policy cares.
    MarkSynced,
    /// It does not, and nothing asks for that.
    Idle,
    Freeze,
    /// The request was for other content than the source now gives.
    Outdated,
    AwaitApproval,
    Deliver,
}

/// Which differences a delivery would put right.
///
/// New content is written in full. That also finishes a delivery that was cut short, whose
/// missing objects look as if someone had deleted them.
pub(crate) fn scope(spec: &AppSpec, status: &AppStatus, is_requested: bool, hash: &str) -> Scope {
    let policy = spec.policy();
    Scope {
        prune: policy.prune,
        heal: is_requested || hash != status.synced_hash || (policy.automated && policy.self_heal),
    }
}

/// Picks the next step from the App's own settings, in order: freeze, approval, automation.
/// The gates come after these.
pub(crate) fn step(
    spec: &AppSpec,
    status: &AppStatus,
    request: Option<&OperationState>,
    desired: &Desired,
) -> Step {
    if request.is_some_and(|request| {
        !request.object_hash.is_empty() && request.object_hash != desired.hash
    }) {
        return Step::Outdated;
    }
    let policy = spec.policy();
    let is_approved = !policy.requires_approval
        || request.is_some_and(|request| request.kind == OperationKind::Approve)
        || [&*status.synced_hash, &*status.approved_hash].contains(&desired.hash);
    if !desired.has_work(scope(spec, status, request.is_some(), desired.hash)) {
        // Or turning `prune` on would carry out a removal that nobody approved.
        let removes = desired
            .states
            .iter()
            .any(|state| matches!(state, State::Extra));
        if is_approved || !removes {
            return Step::MarkSynced;
        }
    }
    if spec.freeze {
        Step::Freeze
    } else if !is_approved {
        Step::AwaitApproval
    } else if request.is_some() || policy.automated || tag_moved(spec, status, desired) {
        Step::Deliver
    } else {
        Step::Idle
    }
}

fn tag_moved(spec: &AppSpec, status: &AppStatus, desired: &Desired) -> bool {
    let follows = spec.source.image.as_ref().is_some_and(ImageSource::follows);
    follows && status.rollback.is_none() && desired.revision != status.revision
}

/// The operation to record for an automatic delivery.
pub(crate) fn automatic(
    spec: &AppSpec,
    status: &AppStatus,
    desired: &Desired,
    now: Timestamp,
) -> OperationState {
    let (kind, triggered_by) = if tag_moved(spec, status, desired) {
        (OperationKind::Deploy, "tag-poller")
    } else if desired.hash == status.synced_hash && !desired.has_work(only_source(spec)) {
        (OperationKind::Sync, SELF_HEAL)
    } else {
        (OperationKind::Sync, "automation")
    };
    OperationState {
        kind,
        triggered_by: triggered_by.into(),
        revision: desired.revision.into(),
        object_hash: desired.hash.into(),
        started_at: Some(now),
        ..OperationState::default()
    }
}

fn only_source(spec: &AppSpec) -> Scope {
    Scope {
        prune: spec.policy().prune,
        heal: false,
    }
}

/// How long `operation` has to wait, if it is a repair that comes too soon after the last.
pub(crate) fn healing_pause(
    status: &AppStatus,
    operation: &OperationState,
    now: Timestamp,
) -> Option<Duration> {
    let is_repair =
        |operation: &OperationState| operation.id.is_empty() && operation.triggered_by == SELF_HEAL;
    let last = (status.operation_state.as_ref())
        .filter(|last| is_repair(last) && last.phase == Phase::Succeeded)?;
    let left = HEALING_PAUSE - now.duration_since(last.finished_at?).abs();
    (is_repair(operation) && left.is_positive()).then(|| left.unsigned_abs())
}

pub(crate) fn frozen() -> Outcome {
    Outcome::new(Phase::Skipped, "Frozen", "spec.freeze is on")
}

pub(crate) fn held(hold: &Hold) -> Outcome {
    Outcome::new(Phase::Held, HELD_BY_GATE, hold.to_string())
}

pub(crate) fn writing() -> Outcome {
    Outcome::new(Phase::Pending, WRITING, "it is being written")
}

pub(crate) fn awaiting_approval(hash: &str) -> Outcome {
    let message = format!("{hash} awaits approval");
    Outcome::new(Phase::Held, AWAITING_APPROVAL, message)
}

pub(crate) fn up_to_date() -> Outcome {
    Outcome::new(Phase::Skipped, UP_TO_DATE, "there is nothing to change")
}

pub(crate) fn delivered(revision: &str) -> Outcome {
    Outcome::new(
        Phase::Succeeded,
        SUCCESSFUL,
        format!("delivered {revision}"),
    )
}

/// Notes that the cluster holds this content. A commit that changes no object is no step to
/// roll back, and neither is what was rolled back from.
pub(crate) fn mark_synced(status: &mut AppStatus, revision: &str, hash: &str) {
    let replaced = std::mem::replace(&mut status.revision, revision.into());
    if hash != status.synced_hash && !replaced.is_empty() {
        let previous = &mut status.previous_revisions;
        let is_rollback = (status.rollback.as_ref()).is_some_and(|hold| hold.revision == revision);
        if let Some(index) = previous
            .iter()
            .position(|earlier| is_rollback && earlier == revision)
        {
            previous.truncate(index);
        }
        previous.retain(|earlier| earlier != revision);
        if replaced != revision && !is_rollback {
            remember(previous, replaced, MAX_PREVIOUS_REVISIONS);
        }
    }
    status.synced_hash = hash.into();
    status.approved_hash.clear();
}

fn remember(list: &mut Vec<String>, entry: String, most: usize) {
    list.retain(|known| *known != entry);
    list.push(entry);
    list.drain(..list.len().saturating_sub(most));
}

#[cfg(test)]
mod tests;
