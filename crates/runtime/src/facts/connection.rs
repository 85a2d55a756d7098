//! A client that can be replaced. Connections that a load balancer has dropped give no error, and
//! a client would go on taking them from its pool.

use kube::{Client, Config};
use tokio::sync::watch;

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

    /// A client that has no connection yet.
    pub(super) fn fresh_client(&self) -> Option<Client> {
        let client = Client::try_from(self.config.clone()?);
        (client.inspect_err(|error| tracing::warn!(%error, "cannot make a new client"))).ok()
    }

    pub(super) fn replace(&self, client: Client) {
        tracing::warn!("the API server's connections went silent; reconnecting");
        self.client.send_replace(client);
    }

    pub(super) fn reconnect(&self) {
        if let Some(client) = self.fresh_client() {
            self.replace(client);
        }
    }
}
