//! The work queue behind every controller. It knows only keys, so it is compiled once, where
//! kube's `Controller` would be compiled for each kind.

use std::collections::HashSet;
use std::fmt;
use std::pin::pin;
use std::time::Duration;

use futures::channel::mpsc;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, StreamExt};
use kube::runtime::scheduler::{ScheduleRequest, debounced_scheduler};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::action::Action;

/// Names an object of the controller's kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub namespace: Option<String>,
    pub name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// Starts the reconcile of a key, or gives `None` if its object is gone.
pub(crate) type Start<'a> = dyn FnMut(&Key) -> Option<BoxFuture<'static, Action>> + Send + 'a;

pub(crate) struct Queue {
    pub triggers: Vec<BoxStream<'static, Key>>,
    /// The most reconciles that run at once.
    pub concurrency: usize,
    /// How long a key waits for further triggers before it is reconciled.
    pub debounce: Duration,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            triggers: Vec::new(),
            concurrency: usize::MAX,
            debounce: Duration::ZERO,
        }
    }
}

impl Queue {
    /// Reconciles each triggered key in a task of its own, for ever, starting once `ready` ends.
    /// A key never runs twice at once: triggers that arrive meanwhile merge into one more run.
    pub(crate) async fn run(self, mut ready: BoxFuture<'_, ()>, start: &mut Start<'_>) {
        let (requeue, requeued) = mpsc::unbounded();
        let triggered = stream::select_all(self.triggers).map(|message| ScheduleRequest {
            message,
            run_at: Instant::now(),
        });
        let requests = stream::select(triggered, requeued);
        let mut scheduler = pin!(debounced_scheduler(requests, self.debounce));
        let (mut tasks, mut running, mut is_ready) = (JoinSet::new(), HashSet::new(), false);
        loop {
            // The triggers are polled even while nothing may start, because that fills the caches.
            let next_key = async {
                let scheduler = scheduler.as_mut();
                if is_ready && running.len() < self.concurrency {
                    scheduler
                        .hold_unless(|key| !running.contains(key))
                        .next()
                        .await
                } else {
                    scheduler.hold().next().await
                }
            };
            tokio::select! {
                () = &mut ready, if !is_ready => is_ready = true,
                Some(key) = next_key => {
                    if let Some(reconcile) = start(&key) {
                        running.insert(key.clone());
                        tasks.spawn(async move { (key, reconcile.await) });
                    }
                }
                Some(joined) = tasks.join_next() => {
                    let Ok((message, action)) = joined else { return };
                    running.remove(&message);
                    let run_at = action.requeue_after.and_then(|wait| Instant::now().checked_add(wait));
                    if let Some(run_at) = run_at {
                        _ = requeue.unbounded_send(ScheduleRequest { message, run_at });
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::channel::oneshot;

    use super::*;

    /// A running queue whose reconciles end when the test says so. `gone` has no object.
    struct Harness {
        triggers: mpsc::UnboundedSender<Key>,
        started: mpsc::UnboundedReceiver<(String, oneshot::Sender<Action>)>,
    }

    impl Harness {
        fn new(mut queue: Queue, ready: BoxFuture<'static, ()>) -> Self {
            let ((triggers, keys), (report, started)) = (mpsc::unbounded(), mpsc::unbounded());
            queue.triggers.push(keys.boxed());
            let mut start = move |key: &Key| {
                let (finish, action) = oneshot::channel();
                (key.name != "gone").then(|| {
                    report.unbounded_send((key.name.clone(), finish)).unwrap();
                    action
                        .map(|action| action.unwrap_or(Action::await_change()))
                        .boxed()
                })
            };
            tokio::spawn(async move { queue.run(ready, &mut start).await });
            Self { triggers, started }
        }

        fn trigger(&self, name: &str) {
            let key = Key {
                namespace: None,
                name: name.into(),
            };
            self.triggers.unbounded_send(key).unwrap();
        }

        /// Waits for the next reconcile. It runs until the result is used or dropped.
        async fn expect_start(&mut self, name: &str) -> oneshot::Sender<Action> {
            let next = tokio::time::timeout(Duration::from_secs(30), self.started.next());
            let (started, finish) = next.await.unwrap().unwrap();
            assert_eq!(started, name);
            finish
        }

        async fn expect_no_start(&mut self) {
            let next = tokio::time::timeout(Duration::from_millis(50), self.started.next());
            assert!(next.await.is_err());
        }
    }

    #[tokio::test]
    async fn triggers_during_a_reconcile_merge_into_one_more_after_it() {
        let mut queue = Harness::new(Queue::default(), async {}.boxed());
        queue.trigger("a");
        let first = queue.expect_start("a").await;
        ["a", "a", "b"]
            .into_iter()
            .for_each(|name| queue.trigger(name));
        queue.expect_start("b").await;
        queue.expect_no_start().await;
        drop(first);
        queue.expect_start("a").await;
        queue.expect_no_start().await;
    }

    #[tokio::test]
    async fn a_key_waits_for_the_cache_and_for_a_free_slot() {
        let (fill, filled) = oneshot::channel::<()>();
        let limited = Queue {
            concurrency: 1,
            ..Queue::default()
        };
        let mut queue = Harness::new(limited, filled.map(drop).boxed());
        ["gone", "a"]
            .into_iter()
            .for_each(|name| queue.trigger(name));
        queue.expect_no_start().await;
        drop(fill);
        let first = queue.expect_start("a").await;
        queue.trigger("b");
        queue.expect_no_start().await;
        drop(first);
        queue.expect_start("b").await;
    }

    #[tokio::test]
    async fn a_requeue_runs_again_and_a_trigger_brings_it_forward() {
        let mut queue = Harness::new(Queue::default(), async {}.boxed());
        queue.trigger("a");
        for wait in [Duration::from_millis(1), Duration::from_hours(1)] {
            queue
                .expect_start("a")
                .await
                .send(Action::requeue(wait))
                .unwrap();
        }
        queue.expect_no_start().await;
        queue.trigger("a");
        queue.expect_start("a").await;
    }

    #[tokio::test]
    async fn a_burst_of_triggers_is_debounced_into_one_run() {
        let (debounce, began) = (Duration::from_millis(100), Instant::now());
        let mut queue = Harness::new(
            Queue {
                debounce,
                ..Queue::default()
            },
            async {}.boxed(),
        );
        ["a", "a", "a"]
            .into_iter()
            .for_each(|name| queue.trigger(name));
        queue.expect_start("a").await;
        assert!(began.elapsed() >= debounce);
        queue.expect_no_start().await;
    }
}
