//! Stopping in two steps, because a Service keeps sending requests to a pod
//! for a moment after the pod is told to stop.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// How far the process has got with stopping. The default never stops.
#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    requested: CancellationToken,
    closing: CancellationToken,
}

impl Shutdown {
    /// Follows signals. SIGTERM closes after `delay`; SIGINT, or a second
    /// signal, closes at once.
    pub fn on_signal(delay: Duration) -> std::io::Result<Self> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let shutdown = Self::default();
        let Self { requested, closing } = shutdown.clone();
        tokio::spawn(async move {
            let delay = tokio::select! {
                _ = terminate.recv() => delay,
                _ = interrupt.recv() => Duration::ZERO,
            };
            requested.cancel();
            tracing::info!(delay_seconds = delay.as_secs_f64(), "stopping");
            tokio::select! {
                () = tokio::time::sleep(delay) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            closing.cancel();
        });
        Ok(shutdown)
    }

    /// Whether a signal has arrived. The process is no longer ready, but still serves.
    pub fn is_requested(&self) -> bool {
        self.requested.is_cancelled()
    }

    /// Waits for a signal.
    pub async fn requested(&self) {
        self.requested.cancelled().await;
    }

    /// Waits until the delay is over and no new work should be taken.
    pub async fn closing(&self) {
        self.closing.cancelled().await;
    }
}
