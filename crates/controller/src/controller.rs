//! A typed front for the work queue, and what happens around each reconcile.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::reflector::{ObjectRef, Store};

use crate::action::Action;
use crate::context::Context;
use crate::kind::Kind;
use crate::queue::{Key, Queue};
use crate::retry::Backoff;
use tidegate_api::failure;

/// The cache of one kind, and the triggers that queue its objects. [`drive`] runs it.
pub struct Controller<K: Kind> {
    store: Store<K>,
    queue: Queue,
}

impl<K: Kind> Controller<K> {
    /// A controller with no trigger yet, over a cache that something else fills.
    pub fn new(store: Store<K>) -> Self {
        Self {
            store,
            queue: Queue::default(),
        }
    }

    /// A controller that reconciles each object of `changes`, the stream that fills `store`.
    pub fn for_stream(
        changes: impl Stream<Item = Arc<K>> + Send + 'static,
        store: Store<K>,
    ) -> Self {
        Self::new(store).reconcile_on(changes.map(|object| ObjectRef::from_obj(&*object)))
    }

    /// Also reconciles the objects that `trigger` names.
    pub fn reconcile_on(
        mut self,
        trigger: impl Stream<Item = ObjectRef<K>> + Send + 'static,
    ) -> Self {
        let keys = trigger.map(|object| Key {
            namespace: object.namespace,
            name: object.name,
        });
        self.queue.triggers.push(keys.boxed());
        self
    }

    /// Limits how many reconciles run at once. There is no limit by default.
    pub fn concurrency(mut self, limit: u16) -> Self {
        self.queue.concurrency = limit.into();
        self
    }

    /// Reconciles an object only once it has had no trigger for this long.
    pub fn debounce(mut self, quiet: Duration) -> Self {
        self.queue.debounce = quiet;
        self
    }

    pub fn store(&self) -> Store<K> {
        self.store.clone()
    }
}

/// Runs `controller` for ever. An error is logged, shown in an Event and retried, so it must hold
/// no secret. `name` labels the metrics.
pub async fn drive<K: Kind, F>(
    name: &'static str,
    controller: Controller<K>,
    context: Arc<Context>,
    mut reconcile: impl FnMut(Arc<K>, Arc<Context>) -> F + Send,
) where
    F: Future<Output = anyhow::Result<Action>> + Send + 'static,
{
    let Controller { store, queue } = controller;
    let mut start = |key: &Key| {
        let mut reference = ObjectRef::new(&key.name);
        reference.namespace.clone_from(&key.namespace);
        let object = store.get(&reference)?;
        Some(Reconcile {
            object: object.object_ref(&()),
            work: reconcile(object, context.clone()).boxed(),
        })
    };
    let ready = store.wait_until_ready().map(drop).boxed();
    run(name, queue, ready, &context, &mut start).await;
}

/// One reconcile, with its kind erased.
struct Reconcile {
    object: ObjectReference,
    work: BoxFuture<'static, anyhow::Result<Action>>,
}

/// Boxed, so that its body is compiled here and not again in each caller's crate.
fn run<'a>(
    name: &'static str,
    queue: Queue,
    ready: BoxFuture<'a, ()>,
    context: &'a Arc<Context>,
    start: &'a mut (dyn FnMut(&Key) -> Option<Reconcile> + Send),
) -> BoxFuture<'a, ()> {
    let backoff = Arc::new(Backoff::new(name, &context.metrics));
    let mut start = move |key: &Key| {
        let Some(reconcile) = start(key) else {
            backoff.forget(key);
            return None;
        };
        Some(
            reconcile
                .finish(key.clone(), backoff.clone(), context.clone())
                .boxed(),
        )
    };
    Box::pin(async move { queue.run(ready, &mut start).await })
}

impl Reconcile {
    /// Does the work and records the result. A failure, or a panic, becomes a requeue with backoff.
    async fn finish(self, key: Key, backoff: Arc<Backoff<Key>>, context: Arc<Context>) -> Action {
        let started = Instant::now();
        let result = AssertUnwindSafe(self.work).catch_unwind().await;
        match result.unwrap_or_else(|_| Err(anyhow::anyhow!("the reconciler panicked"))) {
            Ok(action) => {
                backoff.succeeded(&key, started.elapsed());
                action
            }
            Err(error) => {
                let retry = backoff.failed(&key, &error, started.elapsed());
                if retry.is_news {
                    let note = failure::chain(&error);
                    context
                        .events
                        .warning(&self.object, "ReconcileFailed", &note)
                        .await;
                }
                Action::requeue(retry.after)
            }
        }
    }
}
