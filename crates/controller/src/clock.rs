//! The wall clock.

use std::time::Duration;

use jiff::Timestamp;

/// The time in whole seconds, which is how Kubernetes objects hold it.
pub fn now() -> Timestamp {
    let exact = Timestamp::now();
    Timestamp::from_second(exact.as_second()).unwrap_or(exact)
}

/// How long it is until `at`, or zero if that has passed.
pub fn until(at: Timestamp) -> Duration {
    let left = Timestamp::now().duration_until(at);
    left.try_into().unwrap_or_default()
}
