//! The install that the checks look at.

use anyhow::Result;
use kube::Client;
use serde_json::Value;

use crate::live;
use crate::values::Values;
use tidegate_api::json::items;

pub(super) const RUNS_OUTSIDE: &str = "skipped, since no webhook is called through a Service";

pub(super) struct Installation {
    pub client: Client,
    pub values: Values,
    /// The objects that this version would install with those values.
    pub shipped: Vec<Value>,
}

impl Installation {
    /// Each shipped object whose kind ends in `kind`, and its stored counterpart.
    pub(super) async fn stored(&self, kind: &str) -> Result<Vec<(Value, Option<Value>)>> {
        let mut pairs = Vec::new();
        for shipped in &self.shipped {
            if shipped["kind"]
                .as_str()
                .is_some_and(|name| name.ends_with(kind))
            {
                let stored = live::find(&self.client, shipped).await?;
                pairs.push((shipped.clone(), stored));
            }
        }
        Ok(pairs)
    }

    /// The `clientConfig` of each stored webhook that is called through a Service.
    pub(super) async fn service_clients(&self) -> Result<Vec<Value>> {
        let pairs = self.stored("WebhookConfiguration").await?;
        let hooks = pairs
            .iter()
            .filter_map(|(_, stored)| stored.as_ref())
            .flat_map(|configuration| items(&configuration["webhooks"]));
        let clients = hooks.map(|hook| hook["clientConfig"].clone());
        Ok(clients
            .filter(|client| client["service"].is_object())
            .collect())
    }
}
