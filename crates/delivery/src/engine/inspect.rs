//! Questions that a front end asks of a cluster, apart from a delivery. Nothing is written.

use serde_json::Value;

use super::cluster_client::TIME_LIMIT;
use super::diff::{Diff, Item};
use super::error::Error;
use super::owned;
use super::request::Cluster;
use tidegate_clients::cluster::within;

impl Diff {
    /// The object before and after `item` is applied. When the API server will not say, as under a
    /// closed gate, both have only the fields that are ours.
    pub async fn preview(&self, item: &Item) -> Option<(Value, Value)> {
        let (live, desired) = (item.live.as_ref()?, item.desired.as_ref()?);
        Some(match self.try_write(item).await {
            Ok(Some(applied)) => (live.clone(), applied),
            _ => (owned::applied_fields(live), desired.clone()),
        })
    }
}

impl Cluster {
    /// For Helm: the version of Kubernetes, and each API as `GROUP/VERSION` and `GROUP/VERSION/KIND`.
    pub async fn capabilities(&self) -> Result<(String, Vec<String>), Error> {
        let client = &self.client;
        let asked = within(TIME_LIMIT, async {
            let mut groups = client.list_core_api_versions_aggregated().await?.items;
            groups.extend(client.list_api_groups_aggregated().await?.items);
            Ok((client.apiserver_version().await?.git_version, groups))
        });
        let (kubernetes, groups) = asked
            .await
            .map_err(|error| Error::api(&"discovery", error))?;
        let mut served = Vec::new();
        for group in groups {
            let name = group
                .metadata
                .and_then(|metadata| metadata.name)
                .unwrap_or_default();
            for version in group.versions {
                let api = format!("{name}/{}", version.version.unwrap_or_default());
                let api = api.trim_start_matches('/');
                let kinds = (version.resources.into_iter())
                    .filter_map(|resource| resource.response_kind?.kind);
                served.extend(kinds.map(|kind| format!("{api}/{kind}")));
                served.push(api.into());
            }
        }
        Ok((kubernetes, served))
    }
}
