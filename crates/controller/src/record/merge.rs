//! When two reports are one entry. No I/O.

use jiff::SignedDuration;

use tidegate_api::tidegate::record::{Entry, EntryType, UNKNOWN_USER};

/// A change that is tried again after a longer pause starts an entry of its own.
const RETRY_WINDOW: SignedDuration = SignedDuration::from_hours(24);
/// How far apart the clocks of two processes are taken to be, at most.
pub(super) const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);

/// Whether `report`, which has the key of `filed`, tells of the same thing happening again.
pub(super) fn is_recurrence(filed: &Entry, report: &Entry) -> bool {
    match report.type_ {
        EntryType::Denial => report.start().duration_since(filed.at) > RETRY_WINDOW,
        // A label can go back to a value that it had, and a gate's generation does not count that.
        _ => filed.revision.is_some() && report.revision > filed.revision,
    }
}

/// Whether reports of this entry are added up, so that none may be taken in twice.
pub(super) fn is_counted(entry: &Entry) -> bool {
    matches!(entry.type_, EntryType::Denial | EntryType::Gap)
}

/// Takes a second account of the same write into `entry`. Admission's, which is unconfirmed, has
/// the user and the time. The controller's shows that it was stored, and how it fared.
pub(super) fn absorb(entry: &mut Entry, other: Entry) {
    let names_user = entry.user == UNKNOWN_USER && other.user != UNKNOWN_USER;
    if names_user {
        (entry.user, entry.type_) = (other.user, other.type_);
    }
    if entry.message.is_empty() || names_user && !other.message.is_empty() {
        entry.message = other.message;
    }
    if other.unconfirmed {
        if other.at.duration_since(entry.at) < CLOCK_SKEW {
            entry.at = other.at;
        }
        // A history knows a Job or an operator's Pod only by the name that its runs share.
        (entry.kind, entry.name) = (other.kind, other.name);
    } else {
        entry.unconfirmed = false;
        entry.revision = entry.revision.or(other.revision);
        entry.failed_at = other.failed_at;
        entry.restored_at = other.restored_at.or(entry.restored_at);
    }
    if entry.annotations.is_empty() {
        entry.annotations = other.annotations;
    }
    if other.overrides.len() > entry.overrides.len() {
        entry.overrides = other.overrides;
    }
    if entry.exceptions.is_empty() {
        entry.exceptions = other.exceptions;
    }
    if entry.approvers.is_empty() {
        entry.approvers = other.approvers;
    }
    entry.until = entry.until.or(other.until);
    entry.rollback |= other.rollback;
    entry.add_gates(other.gates);
}
