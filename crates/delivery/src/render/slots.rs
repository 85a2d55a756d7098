//! Limits how many renders run at once, and keeps them off the async threads.

use tokio::sync::Semaphore;

use super::error::Error;

/// A render is all computation and memory, so more at once would only crowd the controller.
pub(super) static SLOTS: Semaphore = Semaphore::const_new(2);

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(std::io::Error::other)?
}
