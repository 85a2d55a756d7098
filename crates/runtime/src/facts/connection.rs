//! A client that can be replaced. Connections that a load balancer has dropped give no error, and
//! a client would go on taking them from its pool.

use std::pin::pin;
use std::time::Duration;

use kube::{Client, Config};
use tokio::sync::watch;
use tokio::time::timeout;

pub(super) struct Connection {
    /// Absent when the client cannot be made again.
    config: Option<Config>,
    client: watch::Sender<Client>,
}

impl Connection {
    pub(super) fn new(mut config: Config) -> kube::Result<Self> {
        // The client's own retries would look like silence.
        config.default_retry = false;
        Ok(Self {
            client: watch::Sender::new(config.clone().try_into()?),
            config: Some(config),
        })
    }

    pub(super) fn fixed(client: &Client) -> Self {
        Self {
            config: None,
            client: watch::Sender::new(client.clone()),
        }
    }

    pub(super) fn client(&self) -> Client {
        self.client.borrow().clone()
    }

    /// Tells of each replacement from now on.
    pub(super) fn subscribe(&self) -> watch::Receiver<Client> {
        self.client.subscribe()
    }

    /// Runs `read` on the open connections, and after `silence` on a new one beside them. If that
    /// overtakes them they are dead, and every watch moves over. A server or a process that is only
    /// slow keeps them.
    pub(super) async fn read<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        silence: Duration,
        read: impl Fn(Client) -> F,
    ) -> Result<T, E> {
        let mut on_open = pin!(read(self.client()));
        if let Ok(result) = timeout(silence, &mut on_open).await {
            return result;
        }
        let Some(fresh) = self.fresh_client() else {
            return on_open.await;
        };
        tokio::select! {
            biased;
            result = on_open => result,
            Ok(value) = read(fresh.clone()) => {
                self.replace(fresh);
                Ok(value)
            }
        }
    }

    /// A client that has no connection yet.
    fn fresh_client(&self) -> Option<Client> {
        let client = Client::try_from(self.config.clone()?);
        (client.inspect_err(|error| tracing::warn!(%error, "cannot make a new client"))).ok()
    }

    fn replace(&self, client: Client) {
        tracing::warn!("the API server's connections went silent; reconnecting");
        self.client.send_replace(client);
    }

    pub(super) fn reconnect(&self) {
        if let Some(client) = self.fresh_client() {
            self.replace(client);
        }
    }
}
