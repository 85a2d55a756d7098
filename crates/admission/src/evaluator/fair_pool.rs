//! Runs long work off the I/O threads, so that one namespace cannot slow the rest.
//!
//! A namespace queues for its own share of the threads first and only then for
//! a thread, so the shared queue takes namespaces in turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each thread may hold tens of megabytes, and a large node does not raise the pod's memory limit.
const MAX_THREADS: usize = 8;
/// How many jobs of one namespace may be waiting or running.
const MAX_JOBS: usize = 64;
/// Work that has not started by then is rejected, while there is still time to say why.
const WAIT_LIMIT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PoolError {
    #[error("too many expensive requests are under way in this namespace")]
    NamespaceBusy,
    #[error("too many expensive requests are under way")]
    Busy,
    #[error("the evaluation crashed")]
    Crashed,
}

type Queues = Mutex<HashMap<String, NamespaceQueue>>;

pub struct FairPool {
    threads: Arc<Semaphore>,
    threads_per_namespace: usize,
    queues: Arc<Queues>,
}

struct NamespaceQueue {
    threads: Arc<Semaphore>,
    jobs: usize,
}

impl Default for FairPool {
    /// A thread for each core.
    fn default() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, usize::from))
    }
}

impl FairPool {
    /// No namespace gets more than half of the threads.
    fn new(threads: usize) -> Self {
        let threads = threads.clamp(2, MAX_THREADS);
        Self {
            threads: Arc::new(Semaphore::new(threads)),
            threads_per_namespace: threads / 2,
            queues: Arc::default(),
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        namespace: &str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, PoolError> {
        let (job, queue) = self.enqueue(namespace)?;
        let deadline = tokio::time::Instant::now() + WAIT_LIMIT;
        let own = acquire(queue, deadline)
            .await
            .ok_or(PoolError::NamespaceBusy)?;
        let shared = acquire(self.threads.clone(), deadline).await;
        let shared = shared.ok_or(PoolError::Busy)?;
        // The permits move into the job, because it keeps running if the caller gives up.
        let running = tokio::task::spawn_blocking(move || {
            let _permits = (shared, own, job);
            work()
        });
        running.await.map_err(|_| PoolError::Crashed)
    }

    fn enqueue(&self, namespace: &str) -> Result<(Job, Arc<Semaphore>), PoolError> {
        let mut queues = self.queues.lock();
        let queue = queues
            .entry(namespace.to_owned())
            .or_insert_with(|| NamespaceQueue {
                threads: Arc::new(Semaphore::new(self.threads_per_namespace)),
                jobs: 0,
            });
        if queue.jobs == MAX_JOBS {
            return Err(PoolError::NamespaceBusy);
        }
        queue.jobs += 1;
        let job = Job {
            queues: self.queues.clone(),
            namespace: namespace.to_owned(),
        };
        Ok((job, queue.threads.clone()))
    }
}

async fn acquire(
    semaphore: Arc<Semaphore>,
    deadline: tokio::time::Instant,
) -> Option<OwnedSemaphorePermit> {
    let waited = tokio::time::timeout_at(deadline, semaphore.acquire_owned()).await;
    waited.ok()?.ok()
}

/// A place in a namespace's queue. The last one to leave removes the queue.
struct Job {
    queues: Arc<Queues>,
    namespace: String,
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get_mut(&self.namespace) {
            queue.jobs -= 1;
            if queue.jobs == 0 {
                queues.remove(&self.namespace);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn a_full_namespace_is_shed_while_another_is_served() {
        let pool = FairPool::new(2);
        let (release, released) = std::sync::mpsc::channel::<()>();
        let mut stuck = Box::pin(pool.run("noisy", move || released.recv().is_ok()));
        assert!(poll!(&mut stuck).is_pending());
        let mut queued: Vec<_> = (1..MAX_JOBS)
            .map(|_| Box::pin(pool.run("noisy", || ())))
            .collect();
        for job in &mut queued {
            assert!(poll!(job).is_pending());
        }

        let mut one_more = Box::pin(pool.run("noisy", || ()));
        assert_eq!(poll!(&mut one_more), Err(PoolError::NamespaceBusy).into());
        assert_eq!(pool.run("quiet", || 7).await, Ok(7));
        for waited in join_all(queued).await {
            assert_eq!(waited, Err(PoolError::NamespaceBusy));
        }

        release.send(()).unwrap();
        assert_eq!(stuck.await, Ok(true));
        assert!(pool.queues.lock().is_empty());
    }

    #[tokio::test]
    async fn a_crash_is_an_error_and_frees_its_thread() {
        let pool = FairPool::new(2);
        let crashed = pool.run("shop", || panic!("on purpose")).await;
        assert_eq!(crashed, Err::<(), _>(PoolError::Crashed));
        assert_eq!(pool.run("shop", || 7).await, Ok(7));
    }
}
