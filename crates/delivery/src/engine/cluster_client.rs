//! One API server: which kinds it serves, and requests for an object of any of them.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use kube::Client;
use kube::api::ApiResource;
use parking_lot::Mutex;
use serde_json::Value;

use super::error::Error;
use super::watch::Watches;
use tidegate_api::ObjectKey;
use tidegate_api::json::text;
use tidegate_clients::cluster::{Objects, within};

pub(super) use tidegate_clients::cluster::FIELD_MANAGER as MANAGER;

/// A server that takes a connection and then says nothing must not hold a reconciler for ever.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(45);

/// How many requests one delivery has open at once.
const CONCURRENCY: usize = 8;

#[derive(Clone)]
pub(super) struct ServedKind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
}

pub(super) struct ClusterClient {
    pub client: Client,
    /// By API version and kind.
    kinds: Mutex<HashMap<(String, String), ServedKind>>,
    pub watches: Watches,
}

impl ClusterClient {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            kinds: Mutex::default(),
            watches: Watches::default(),
        }
    }

    /// How the server serves the key's kind, from discovery. `None` if it does not.
    pub(super) async fn kind(&self, key: &ObjectKey) -> Result<Option<ServedKind>, Error> {
        let wanted = (key.api_version.clone(), key.kind.clone());
        if let Some(known) = self.kinds.lock().get(&wanted) {
            return Ok(Some(known.clone()));
        }
        let listed = match key.group() {
            "" => {
                within(
                    TIME_LIMIT,
                    self.client.list_core_api_resources(&key.api_version),
                )
                .await
            }
            _ => {
                within(
                    TIME_LIMIT,
                    self.client.list_api_group_resources(&key.api_version),
                )
                .await
            }
        };
        let listed = match listed {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(None),
            other => other.map_err(|error| Error::api(&key.api_version, error))?,
        };
        let mut kinds = self.kinds.lock();
        for entry in listed
            .resources
            .into_iter()
            .filter(|entry| !entry.name.contains('/'))
        {
            let resource = ApiResource {
                group: key.group().to_owned(),
                version: key
                    .api_version
                    .rsplit('/')
                    .next()
                    .unwrap_or_default()
                    .into(),
                api_version: key.api_version.clone(),
                kind: entry.kind.clone(),
                plural: entry.name,
            };
            let served = ServedKind {
                resource,
                is_namespaced: entry.namespaced,
            };
            kinds.insert((key.api_version.clone(), entry.kind), served);
        }
        Ok(kinds.get(&wanted).cloned())
    }

    async fn objects(&self, key: &ObjectKey) -> Result<Option<Objects>, Error> {
        let served = self.kind(key).await?;
        Ok(served.map(|served| Objects::new(&self.client, &served.resource, &key.namespace)))
    }

    pub(super) async fn get(&self, key: &ObjectKey) -> Result<Option<Value>, Error> {
        let Some(objects) = self.objects(key).await? else {
            return Ok(None);
        };
        let found = within(TIME_LIMIT, objects.get(&key.name)).await;
        found.map_err(|error| Error::api(key, error))
    }

    /// The object as stored, or as it would be. `None` when its kind is not served.
    pub(super) async fn apply(
        &self,
        key: &ObjectKey,
        object: &Value,
        is_dry_run: bool,
    ) -> Result<Option<Value>, Error> {
        let Some(objects) = self.objects(key).await? else {
            return Ok(None);
        };
        let applied = within(TIME_LIMIT, objects.apply(&key.name, object, is_dry_run)).await;
        applied.map(Some).map_err(|error| Error::write(key, error))
    }

    pub(super) async fn merge(&self, key: &ObjectKey, patch: &Value) -> Result<(), Error> {
        let Some(objects) = self.objects(key).await? else {
            return Ok(());
        };
        let merged = within(TIME_LIMIT, objects.merge(&key.name, patch)).await;
        merged.map(drop).map_err(|error| Error::write(key, error))
    }

    /// Deletes `live`, and never a newer object of the same name.
    pub(super) async fn delete(
        &self,
        key: &ObjectKey,
        live: &Value,
        is_dry_run: bool,
    ) -> Result<(), Error> {
        let Some(objects) = self.objects(key).await? else {
            return Ok(());
        };
        let uid = text(&live["metadata"]["uid"]).to_owned();
        let deleted = within(
            TIME_LIMIT,
            objects.delete_with(&key.name, Some(uid), is_dry_run),
        )
        .await;
        deleted.map_err(|error| Error::api(key, error))
    }
}

/// Runs `requests` a few at a time, and gives their results in order.
pub(super) async fn join_bounded<T>(
    requests: Vec<impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    let running = futures::stream::iter(requests).buffered(CONCURRENCY);
    running.try_collect().await
}
