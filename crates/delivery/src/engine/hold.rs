//! Asks the gates about a delivery.

use jiff::Timestamp;

use super::error::Error;
use tidegate_cel::Arena;
use tidegate_policy::{self as policy, Delivery, Hold, Snapshot};

/// A delivery that was held, kept so that it can be judged again without a request.
pub(super) struct Held {
    pub delivery: Delivery,
    pub hold: Hold,
}

/// What holds `delivery` now, if anything does.
pub(super) fn evaluate(delivery: &Delivery, snapshot: &Snapshot) -> Result<Option<Hold>, Error> {
    let arena = Arena::new();
    let set = (delivery.change_set(&arena)).map_err(|error| Error::Invalid(error.to_string()))?;
    match policy::decide(&set, snapshot, Timestamp::now()).hold() {
        Some(Hold::Stale(staleness)) => Err(Error::Unjudged(staleness.to_string())),
        hold => Ok(hold),
    }
}
