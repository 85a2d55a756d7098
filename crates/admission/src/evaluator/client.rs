//! The webhook's side of the socket.

use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;
use tokio::net::UnixStream;

use super::error::{Cause, Error};
use super::protocol::{self, Reply};
use super::query::Query;
use tidegate_runtime::telemetry;

const MAX_IDLE: usize = 64;

type Connection = protocol::Connection<UnixStream>;

pub struct Client {
    socket: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Client {
    /// A client that connects on first use, so the sidecar may start later.
    pub fn new(socket: PathBuf) -> Self {
        Self {
            socket,
            idle: Mutex::default(),
        }
    }

    pub(super) async fn query(&self, query: &Query) -> Reply {
        let pooled = self.idle.lock().pop();
        if let Some(connection) = pooled {
            match self.exchange(connection, query).await {
                Ok(reply) => return reply,
                // The sidecar has restarted, so the rest are dead too. Asking twice is harmless.
                Err(_) => self.idle.lock().clear(),
            }
        }
        let fresh = async { self.exchange(self.connect().await?, query).await };
        fresh.await.unwrap_or_else(|error| {
            let socket = self.socket.display();
            Err(Error::new(
                Cause::Unreachable,
                format_args!("the evaluator at unix:{socket} is unreachable: {error}"),
            ))
        })
    }

    /// Keeps a sidecar that has been told to stop running until the result is dropped.
    pub(super) async fn hold(&self) -> io::Result<Connection> {
        let mut connection = self.connect().await?;
        connection.hold().await?;
        Ok(connection)
    }

    /// Sends a query and reads its reply. Only then does the connection go back to the pool, so a
    /// cancelled request can never leave its verdict for the next one.
    async fn exchange(&self, mut connection: Connection, query: &Query) -> io::Result<Reply> {
        let reply = connection.query(query, &telemetry::traceparent()).await?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
        Ok(reply)
    }

    async fn connect(&self) -> io::Result<Connection> {
        UnixStream::connect(&self.socket).await.map(Connection::new)
    }
}
