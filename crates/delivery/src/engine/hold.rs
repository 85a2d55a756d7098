//! Asks the gates about a delivery.

use jiff::Timestamp;

use super::error::Error;
use tidegate_api::tidegate::record::Entry;
use tidegate_cel::Arena;
use tidegate_policy::{self as policy, ChangeSet, Decision, Delivery, Hold, Snapshot};
use tidegate_runtime::facts::decide_with_images;

/// A delivery that was held, kept so that it can be judged again without a request.
pub(super) struct Held {
    pub delivery: Delivery,
    pub hold: Hold,
}

/// What the gates say to a delivery.
pub(super) struct Answer {
    pub hold: Option<Hold>,
    /// Describes it for the record.
    pub entry: Entry,
    pub requests: Vec<tidegate_approval::Request>,
}

/// Blocks for registries, where the gates need their answers.
pub(super) fn evaluate(delivery: &Delivery, snapshot: &Snapshot) -> Result<Answer, Error> {
    answer(delivery, snapshot, decide_with_images)
}

/// Asks no registry, since one task goes through every held delivery.
pub(super) fn evaluate_again(delivery: &Delivery, snapshot: &Snapshot) -> Result<Answer, Error> {
    answer(delivery, snapshot, |set, snapshot| {
        policy::decide(set, snapshot, Timestamp::now())
    })
}

fn answer(
    delivery: &Delivery,
    snapshot: &Snapshot,
    decide: fn(&ChangeSet, &Snapshot) -> Decision,
) -> Result<Answer, Error> {
    let arena = Arena::new();
    let set = (delivery.change_set(&arena)).map_err(|error| Error::Invalid(error.to_string()))?;
    let (decision, now) = (decide(&set, snapshot), Timestamp::now());
    match decision.hold() {
        Some(Hold::Stale(staleness)) => Err(Error::Unjudged(staleness.to_string())),
        hold => Ok(Answer {
            hold,
            entry: policy::record::delivery(&set, &decision, snapshot, now),
            requests: decision.requests,
        }),
    }
}
