//! The sidecar's side of the socket.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::engine::Engine;
use super::protocol::{Connection, Request};
use tidegate_runtime::http::{ACCEPT_PAUSE, DRAIN_LIMIT};
use tidegate_runtime::{Shutdown, telemetry};

/// Owner and group only: whoever connects can read the gates' messages.
const SOCKET_MODE: u32 = 0o660;
const BACKLOG: u32 = 1024;
/// How long a request that has begun may take to arrive, and a reply to leave.
const TRANSFER_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}")]
pub struct ListenError {
    address: String,
    source: SocketError,
}

#[derive(Debug, thiserror::Error)]
enum SocketError {
    #[error("a file that is no socket is there")]
    NotASocket,
    #[error("another process is listening there")]
    InUse,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A bound socket, removed when dropped.
pub struct Server {
    listener: UnixListener,
    path: PathBuf,
}

impl Server {
    pub async fn bind(path: &Path) -> Result<Self, ListenError> {
        let address = format!("unix:{}", path.display());
        let listener = match listen(path).await {
            Ok(listener) => listener,
            Err(source) => return Err(ListenError { address, source }),
        };
        tracing::info!(server = "evaluator", address, "listening");
        Ok(Self {
            listener,
            path: path.to_owned(),
        })
    }

    /// Serves until `shutdown` closes and no draining webhook still needs answers.
    ///
    /// Boxed, so that it is compiled in this crate, for speed. The body of an `async fn` is compiled
    /// in the crate that awaits it.
    pub fn serve(
        self,
        engine: Arc<Engine>,
        shutdown: Shutdown,
    ) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(self.accept_and_drain(engine, shutdown))
    }

    async fn accept_and_drain(self, engine: Arc<Engine>, shutdown: Shutdown) {
        let busy = TaskTracker::new();
        let accept = async {
            loop {
                match self.listener.accept().await {
                    Ok((stream, _)) => {
                        let (engine, busy) = (engine.clone(), busy.clone());
                        tokio::spawn(async move {
                            if let Err(error) = serve_connection(stream, &engine, &busy).await {
                                tracing::debug!(%error, "connection dropped");
                            }
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        let drained = async {
            shutdown.closing().await;
            busy.close();
            if timeout(DRAIN_LIMIT, busy.wait()).await.is_err() {
                tracing::warn!("gave up waiting for the webhook to drain");
            }
        };
        tokio::select! {
            () = accept => {}
            () = drained => {}
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The next start clears a file that is left.
        let _ = fs::remove_file(&self.path);
    }
}

async fn listen(path: &Path) -> Result<UnixListener, SocketError> {
    // A killed sidecar leaves its socket in the pod's volume.
    if let Ok(found) = fs::symlink_metadata(path) {
        if !found.file_type().is_socket() {
            return Err(SocketError::NotASocket);
        }
        match UnixStream::connect(path).await {
            Ok(_) => return Err(SocketError::InUse),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
            Err(error) => return Err(error.into()),
        }
    }
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(SOCKET_MODE))?;
    Ok(socket.listen(BACKLOG)?)
}

async fn serve_connection(
    stream: UnixStream,
    engine: &Arc<Engine>,
    busy: &TaskTracker,
) -> io::Result<()> {
    let mut connection = Connection::new(stream);
    while connection.has_request().await? {
        let _busy = busy.token();
        let request = timeout(TRANSFER_LIMIT, connection.request()).await??;
        let Request::Query { query, traceparent } = request else {
            return connection.has_request().await.map(drop);
        };
        // Probes are not traced, and neither is a review that the webhook did not trace.
        let span = match traceparent.as_str() {
            "" => tracing::Span::none(),
            _ => tracing::info_span!("evaluate", otel.kind = "server"),
        };
        telemetry::set_parent(&span, &traceparent);
        let reply = engine.query(query).instrument(span).await;
        timeout(TRANSFER_LIMIT, connection.reply(&reply)).await??;
    }
    Ok(())
}
