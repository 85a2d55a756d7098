//! How long to wait before trying again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// More doublings than this change nothing, since any delay has reached its cap by then.
const MAX_DOUBLINGS: u32 = 64;

/// Delays that double from `first` up to `longest`.
#[derive(Clone, Copy, Debug)]
pub struct Exponential {
    first: Duration,
    longest: Duration,
}

impl Exponential {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// The wait after a failure that follows `earlier_failures` others in a row. Jitter takes up
    /// to half of it away, so that retries spread out.
    pub fn delay(self, earlier_failures: u32) -> Duration {
        // backon's jitter adds up to the whole delay, on top of its cap.
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(self.first / 2)
            .with_max_delay(self.longest / 2)
            .with_jitter()
            .without_max_times()
            .build();
        let delay = delays.nth(earlier_failures.min(MAX_DOUBLINGS) as usize);
        delay.unwrap_or(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_cap() {
        let backoff = Exponential::new(Duration::from_secs(2), Duration::from_secs(10));
        for (failures, most) in [(0, 2), (1, 4), (2, 8), (3, 10), (u32::MAX, 10)] {
            let (delay, most) = (backoff.delay(failures), Duration::from_secs(most));
            assert!((most / 2..=most).contains(&delay), "{failures}: {delay:?}");
        }
    }
}
