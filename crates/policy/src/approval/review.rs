//! Refuses a new Approval that is not its sender's own, or could never count.

use jiff::{SignedDuration, Timestamp};
use tidegate_api::tidegate::approval::LONGEST_APPROVAL;
use tidegate_api::{Invalid, require};

use crate::input::Input;

/// How far a client's clock may run ahead. The approval ends at the cap all the same.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

pub(crate) fn review_approval(input: &Input) -> Result<(), Invalid> {
    let (request, settings) = (&input.release.request, input.snapshot.settings());
    let (spec, user) = (request.object.get("spec"), request.user);
    // The mutator has set these, unless it failed open.
    let is_own = spec.get("user").as_str().unwrap_or_default() == user
        && spec.get("groups").items() == request.groups.items();
    let reason = format!("must be {user:?}, who sends this, and spec.groups that user's groups");
    require(is_own, "spec.user", reason)?;
    let is_delivered = user == settings.controller_user || settings.is_local_agent(user);
    let reason = "an Approval cannot be delivered, since its author could be the change's own";
    require(!is_delivered, "spec.user", reason)?;

    const FIELD: &str = "spec.expiresAt";
    let expires = spec.get("expiresAt").as_str().unwrap_or_default();
    let expires: Timestamp = expires
        .parse()
        .map_err(|error| Invalid::new(FIELD, error))?;
    require(expires > input.now, FIELD, format!("{expires} has passed"))?;
    let is_short = expires.duration_since(input.now) <= LONGEST_APPROVAL + CLOCK_SKEW;
    let reason = format!("an approval lasts at most {LONGEST_APPROVAL:#}");
    require(is_short, FIELD, reason)
}
