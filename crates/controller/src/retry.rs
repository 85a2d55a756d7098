//! Runs reconciles, counts them, and backs off from each object that keeps failing.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::controller::{Action, Controller, Error};
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;

use super::{Context, Kind, Metrics};
use tidegate_api::failure;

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
    /// Whether this is news: the first failure in a row, and no mere conflict.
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
            after: delay(*earlier, LONGEST_DELAY),
            is_news: *earlier == 0,
        };
        *earlier = earlier.saturating_add(1);
        retry
    }

    fn forget(&self, key: &Key) {
        let mut failures = self.failures.lock();
        failures.remove(key);
    }
}

/// Doubles with each earlier failure, less up to a quarter so that retries spread out.
pub(super) fn delay(earlier: u32, longest: Duration) -> Duration {
    let doubled = FIRST_DELAY.saturating_mul(2u32.saturating_pow(earlier));
    doubled.min(longest).mul_f64(rand::random_range(0.75..=1.0))
}

/// Runs `controller` for ever. An error is logged, shown in an Event and retried, so it must hold
/// no secret. `name` labels the metrics.
pub async fn drive<K: Kind, F>(
    name: &'static str,
    controller: Controller<K>,
    context: Arc<Context>,
    mut reconcile: impl FnMut(Arc<K>, Arc<Context>) -> F,
) where
    F: Future<Output = anyhow::Result<Action>> + Send + 'static,
{
    let backoff = Arc::new(Backoff::new(name, &context.metrics));
    let attempt = |object: Arc<K>, context: Arc<Context>| {
        let (work, backoff) = (reconcile(object.clone(), context.clone()), backoff.clone());
        async move {
            let (key, started) = (ObjectRef::from_obj(&*object), Instant::now());
            let action = match work.await {
                Ok(action) => {
                    backoff.succeeded(&key, started.elapsed());
                    action
                }
                Err(error) => {
                    let retry = backoff.failed(&key, &error, started.elapsed());
                    if retry.is_news {
                        let (about, note) = (object.object_ref(&()), failure::chain(&error));
                        context
                            .events
                            .warning(&about, "ReconcileFailed", &note)
                            .await;
                    }
                    Action::requeue(retry.after)
                }
            };
            Ok::<_, std::convert::Infallible>(action)
        }
    };
    let results = controller.run(attempt, |_, never, _| match *never {}, context);
    let mut results = std::pin::pin!(results);
    while let Some(result) = results.next().await {
        if let Err(Error::ObjectNotFound(gone)) = result {
            let mut key = ObjectRef::new(&gone.name);
            key.namespace = gone.namespace;
            backoff.forget(&key);
        }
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
