//! Reads a cluster's kinds and stored objects.

use std::collections::{BTreeSet, HashMap};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use kube::core::{ApiResource, GroupVersion};
use kube::discovery::{self, Scope};

use tidegate_api::documents::Document;
use tidegate_api::failure;
use tidegate_cli::terminal::warn;
use tidegate_clients::cluster::Objects;
use tidegate_offline::{Manifest, Scopes};

const CONCURRENT_READS: usize = 8;
const NOT_FOUND: u16 = 404;

type Served = Vec<(ApiResource, Scope)>;

/// The kinds that a cluster serves, by API version.
pub(super) struct Discovery<'a> {
    client: &'a Client,
    served: HashMap<String, Served>,
}

impl<'a> Discovery<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self {
            client,
            served: HashMap::new(),
        }
    }

    /// Adds to `scopes` the kinds of each API version among `documents`. One that does not answer
    /// is only a warning, since no gate may be about it.
    pub(super) async fn learn_scopes(&mut self, documents: &[&Document], scopes: &mut Scopes) {
        let api_versions =
            (documents.iter()).filter_map(|document| document.object["apiVersion"].as_str());
        for api_version in BTreeSet::from_iter(api_versions.filter(|text| !text.is_empty())) {
            match self.kinds(api_version).await {
                Ok(kinds) => kinds.iter().for_each(|(resource, scope)| {
                    scopes.insert(&resource.group, &resource.kind, *scope == Scope::Cluster);
                }),
                Err(error) => warn(failure::chain(&error)),
            }
        }
    }

    /// The stored form of each manifest that has one.
    pub(super) async fn stored(
        &mut self,
        manifests: impl Iterator<Item = &Manifest>,
        scopes: &Scopes,
    ) -> anyhow::Result<Vec<Manifest>> {
        let mut wanted = Vec::new();
        for Manifest {
            identity, object, ..
        } in manifests
        {
            let kinds = self
                .kinds(object["apiVersion"].as_str().unwrap_or_default())
                .await?;
            let found = kinds
                .iter()
                .find(|(resource, _)| resource.kind == identity.kind);
            wanted.extend(found.map(|(resource, _)| (resource.clone(), identity)));
        }
        let reads = stream::iter(&wanted).map(|(resource, identity)| {
            get(
                self.client,
                resource,
                &identity.namespace,
                &identity.name,
                scopes,
            )
        });
        let found: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The kinds of one API version. It has none yet if the manifests bring their own CRD.
    async fn kinds(&mut self, api_version: &str) -> anyhow::Result<&Served> {
        if !self.served.contains_key(api_version) {
            let version: GroupVersion = api_version.parse()?;
            let kinds = match discovery::pinned_group(self.client, &version).await {
                Ok(group) => (group.versioned_resources(&version.version).into_iter())
                    .map(|(resource, capabilities)| (resource, capabilities.scope))
                    .collect(),
                Err(kube::Error::Api(status)) if status.code == NOT_FOUND => Vec::new(),
                Err(error) => return Err(error).context(format!("cannot discover {api_version}")),
            };
            self.served.insert(api_version.to_owned(), kinds);
        }
        Ok(&self.served[api_version])
    }
}

/// One stored object. `namespace` is empty for a cluster-scoped kind.
pub(super) async fn get(
    client: &Client,
    resource: &ApiResource,
    namespace: &str,
    name: &str,
    scopes: &Scopes,
) -> anyhow::Result<Option<Manifest>> {
    let found = Objects::new(client, resource, namespace).get(name).await;
    let Some(object) = found.with_context(|| format!("cannot read {} {name}", resource.kind))?
    else {
        return Ok(None);
    };
    let document = Document {
        source: "cluster".into(),
        line: 0,
        object,
    };
    Ok(Some(Manifest::new(document, namespace, scopes)?))
}
