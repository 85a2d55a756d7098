//! Counts reconciles, and backs off from each object that keeps failing.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;

use crate::metrics::Metrics;
use tidegate_api::failure;
use tidegate_runtime::backoff::Exponential;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(300);

/// Counts each object's failures in a row.
pub struct Backoff<Key> {
    controller: &'static str,
    metrics: Metrics,
    failures: Mutex<HashMap<Key, u32>>,
}

/// What to do about a failed reconcile.
pub struct Retry {
    pub after: Duration,
    /// Whether to emit an Event: this is the first failure in a row, and not a conflict.
    pub is_news: bool,
}

impl<Key: Clone + Eq + Hash + std::fmt::Display> Backoff<Key> {
    pub fn new(controller: &'static str, metrics: &Metrics) -> Self {
        Self {
            controller,
            metrics: metrics.clone(),
            failures: Mutex::default(),
        }
    }

    pub fn succeeded(&self, key: &Key, took: Duration) {
        self.metrics.record(self.controller, "ok", took);
        self.forget(key);
    }

    pub fn failed(&self, key: &Key, error: &anyhow::Error, took: Duration) -> Retry {
        // Someone wrote first, and a fresher copy is on its way.
        if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409) {
            self.metrics.record(self.controller, "conflict", took);
            return Retry {
                after: FIRST_DELAY,
                is_news: false,
            };
        }
        self.metrics.record(self.controller, "error", took);
        let (controller, error) = (self.controller, failure::chain(error));
        tracing::warn!(controller, object = %key, error, "reconcile failed");
        let mut failures = self.failures.lock();
        let earlier = failures.entry(key.clone()).or_default();
        let retry = Retry {
            after: Exponential::new(FIRST_DELAY, LONGEST_DELAY).delay(*earlier),
            is_news: *earlier == 0,
        };
        *earlier = earlier.saturating_add(1);
        retry
    }

    pub(crate) fn forget(&self, key: &Key) {
        let mut failures = self.failures.lock();
        failures.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_object_backs_off_alone_until_it_succeeds() {
        let backoff = Backoff::new("test", &Metrics::register(&mut Default::default()));
        let fail = |key| backoff.failed(&key, &anyhow::anyhow!("no"), Duration::ZERO);
        let retries: Vec<_> = (0..100).map(|_| fail("a")).collect();
        assert!(retries[0].is_news && !retries[1].is_news);
        assert!(retries[..10].is_sorted_by_key(|retry| retry.after));
        assert!((LONGEST_DELAY / 2..=LONGEST_DELAY).contains(&retries[99].after));
        assert!(fail("b").after <= FIRST_DELAY);
        backoff.succeeded(&"a", Duration::ZERO);
        assert!(fail("a").after <= FIRST_DELAY);
    }
}
