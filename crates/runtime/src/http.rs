//! An HTTP/1.1 accept loop that no client can stall or exhaust.
//!
//! The API server never repeats a webhook call, so closing a connection that
//! it is about to use fails someone's deploy. Hence the long idle limit, and
//! `Connection: close` on every reply once the process is told to stop.

use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use futures::TryFutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::shutdown::Shutdown;

const MAX_CONNECTIONS: usize = 1024;
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// rustls asks for 4 KiB at a time. With this, one system call reads a whole review.
const SOCKET_BUFFER_BYTES: usize = 32 << 10;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);
const HEADER_LIMIT: Duration = Duration::from_secs(5);
/// Longer than the 90 seconds after which the API server drops a pooled connection.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
/// The idle limit while every connection slot is taken.
const SATURATED_IDLE_LIMIT: Duration = Duration::from_secs(1);
/// How long requests under way may take once the listener has closed.
pub const DRAIN_LIMIT: Duration = Duration::from_secs(15);
/// How often the limits are checked. One timer for each connection is cheaper than one for each request.
const WATCHDOG_PERIOD: Duration = Duration::from_secs(1);
/// Accepting fails when file descriptors run out; trying again at once would spin.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}")]
pub struct BindError {
    address: SocketAddr,
    source: std::io::Error,
}

/// Why a connection ended early.
#[derive(Debug, thiserror::Error)]
enum ConnectionError {
    #[error("the TLS handshake stalled")]
    HandshakeTimeout,
    #[error("the client stalled")]
    Stalled,
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
}

/// The address that a request came from, among its extensions.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// A bound port.
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Server {
    /// Binds `address` and logs the result under `name`, so that port 0 is usable.
    pub async fn bind(name: &'static str, address: SocketAddr) -> Result<Self, BindError> {
        let failed = |source| BindError { address, source };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        tracing::info!(server = name, address = %bound, "listening");
        Ok(Self {
            listener,
            tls: None,
        })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    #[must_use]
    pub fn with_tls(self, tls: TlsAcceptor) -> Self {
        Self {
            tls: Some(tls),
            ..self
        }
    }

    /// Serves until `shutdown` closes and the requests under way are answered.
    ///
    /// Boxed, so that it is compiled in this crate, for speed. The body of an `async fn` is compiled
    /// in the crate that awaits it.
    pub fn serve(self, routes: Router, shutdown: Shutdown) -> BoxFuture<'static, ()> {
        Box::pin(self.accept_and_drain(routes, shutdown))
    }

    async fn accept_and_drain(self, routes: Router, shutdown: Shutdown) {
        let shared = Arc::new(Shared {
            routes,
            shutdown,
            tls: self.tls,
            slots: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        });
        let connections = TaskTracker::new();
        let accept = async {
            while let Ok(slot) = shared.slots.clone().acquire_owned().await {
                match self.listener.accept().await {
                    Ok((stream, peer)) => {
                        let shared = shared.clone();
                        connections.spawn(async move {
                            if let Err(error) = shared
                                .handshake_and_serve(stream, Peer(peer.ip().to_canonical()))
                                .await
                            {
                                tracing::debug!(%peer, %error, "connection dropped");
                            }
                            drop(slot);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = shared.shutdown.closing() => {}
        }
        drop(self.listener);
        connections.close();
        if timeout(DRAIN_LIMIT, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "gave up draining");
        }
    }
}

struct Shared {
    routes: Router,
    shutdown: Shutdown,
    tls: Option<TlsAcceptor>,
    slots: Arc<Semaphore>,
}

impl Shared {
    async fn handshake_and_serve(
        &self,
        stream: TcpStream,
        peer: Peer,
    ) -> Result<(), ConnectionError> {
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else {
            return self.serve_connection(stream, peer).await;
        };
        let stream = BufReader::with_capacity(SOCKET_BUFFER_BYTES, stream);
        let handshake = timeout(HANDSHAKE_LIMIT, tls.accept(stream)).await;
        self.serve_connection(
            handshake.map_err(|_| ConnectionError::HandshakeTimeout)??,
            peer,
        )
        .await
    }

    async fn serve_connection(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: Peer,
    ) -> Result<(), ConnectionError> {
        let state = &ConnectionState::new();
        let stream = InspectReader::new(stream, |_: &[u8]| state.bytes_arrived());
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            state.enter(Phase::Answering);
            self.routes.clone().oneshot(request).map_ok(|mut response| {
                if self.shutdown.is_requested() {
                    let close = HeaderValue::from_static("close");
                    response.headers_mut().insert(header::CONNECTION, close);
                }
                state.enter(Phase::Idle);
                response
            })
        });
        let mut connection = pin!(
            http1::Builder::new()
                .header_read_timeout(None)
                .max_buf_size(MAX_BUFFER_BYTES)
                .auto_date_header(false)
                .serve_connection(TokioIo::new(stream), service)
        );
        let watchdog = async {
            let mut ticker = tokio::time::interval(WATCHDOG_PERIOD);
            ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while !state.is_overdue(self.slots.available_permits() == 0) {
                ticker.tick().await;
            }
        };
        let mut watchdog = pin!(watchdog);
        tokio::select! {
            biased;
            result = connection.as_mut() => return Ok(result?),
            () = watchdog.as_mut() => return Err(ConnectionError::Stalled),
            () = self.shutdown.closing() => connection.as_mut().graceful_shutdown(),
        }
        tokio::select! {
            result = connection => Ok(result?),
            () = watchdog => Err(ConnectionError::Stalled),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle,
    ReadingHeaders,
    /// The handler limits its own time, the body's included.
    Answering,
}

/// What a connection is doing, and since when.
struct ConnectionState(Mutex<(Phase, Instant)>);

impl ConnectionState {
    fn new() -> Self {
        Self(Mutex::new((Phase::Idle, Instant::now())))
    }

    fn enter(&self, phase: Phase) {
        *self.0.lock() = (phase, Instant::now());
    }

    fn bytes_arrived(&self) {
        if self.0.lock().0 == Phase::Idle {
            self.enter(Phase::ReadingHeaders);
        }
    }

    fn is_overdue(&self, is_saturated: bool) -> bool {
        let (phase, since) = *self.0.lock();
        match phase {
            Phase::Answering => false,
            Phase::Idle | Phase::ReadingHeaders if is_saturated => {
                since.elapsed() > SATURATED_IDLE_LIMIT
            }
            Phase::Idle => since.elapsed() > IDLE_LIMIT,
            Phase::ReadingHeaders => since.elapsed() > HEADER_LIMIT,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(phase: Phase, seconds: u64) -> ConnectionState {
        let since = Instant::now() - Duration::from_secs(seconds);
        ConnectionState(Mutex::new((phase, since)))
    }

    #[test]
    fn an_idle_connection_outlives_the_api_servers_pool_unless_every_slot_is_taken() {
        assert!(!after(Phase::Idle, 91).is_overdue(false));
        assert!(after(Phase::Idle, 121).is_overdue(false));
        assert!(after(Phase::Idle, 2).is_overdue(true));
        assert!(!after(Phase::Answering, 9).is_overdue(true));
    }

    #[test]
    fn dripping_bytes_does_not_extend_the_header_limit() {
        let state = after(Phase::ReadingHeaders, 6);
        state.bytes_arrived();
        assert!(state.is_overdue(false));
    }
}
