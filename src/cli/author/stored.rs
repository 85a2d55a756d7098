//! Reads the objects that a cluster holds now.

use std::collections::HashMap;

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use kube::core::{ApiResource, DynamicObject, GroupVersion};
use kube::discovery::{self, Scope};
use kube::{Api, Client};

use tidegate_api::documents::Document;
use tidegate_cli::cluster::explained;
use tidegate_offline::Manifest;

const READS_AT_ONCE: usize = 8;
const NOT_FOUND: u16 = 404;

/// `namespace` is empty for a cluster-scoped kind.
pub async fn get(
    client: &Client,
    resource: &ApiResource,
    namespace: &str,
    name: &str,
) -> anyhow::Result<Option<Manifest>> {
    let api: Api<DynamicObject> = match namespace {
        "" => Api::all_with(client.clone(), resource),
        _ => Api::namespaced_with(client.clone(), namespace, resource),
    };
    let found = api.get_opt(name).await.map_err(explained);
    let Some(object) = found.with_context(|| format!("cannot read {} {name}", resource.kind))?
    else {
        return Ok(None);
    };
    let document = Document {
        source: "cluster".into(),
        line: 0,
        object: serde_json::to_value(object)?,
    };
    Ok(Some(Manifest::new(
        document,
        namespace,
        &tidegate_offline::Scopes::default(),
    )?))
}

/// The stored form of each manifest that has one.
pub async fn counterparts(
    client: &Client,
    manifests: impl Iterator<Item = &Manifest>,
) -> anyhow::Result<Vec<Manifest>> {
    let mut served = HashMap::new();
    let mut wanted = Vec::new();
    for Manifest {
        identity, object, ..
    } in manifests
    {
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        if !served.contains_key(api_version) {
            served.insert(api_version, resources(client, api_version).await?);
        }
        let found = served[api_version]
            .iter()
            .find(|(it, _)| it.kind == identity.kind);
        if let Some((resource, scope)) = found {
            let namespace = if *scope == Scope::Cluster {
                ""
            } else {
                &identity.namespace
            };
            wanted.push((resource.clone(), namespace, &identity.name));
        }
    }
    let reads = stream::iter(&wanted)
        .map(|(resource, namespace, name)| get(client, resource, namespace, name));
    let found: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// None, when the manifests bring their own CRD.
async fn resources(
    client: &Client,
    api_version: &str,
) -> anyhow::Result<Vec<(ApiResource, Scope)>> {
    let version: GroupVersion = api_version.parse()?;
    match discovery::pinned_group(client, &version).await {
        Ok(group) => {
            let resources = group.versioned_resources(&version.version).into_iter();
            Ok(resources
                .map(|(resource, capabilities)| (resource, capabilities.scope))
                .collect())
        }
        Err(kube::Error::Api(status)) if status.code == NOT_FOUND => Ok(Vec::new()),
        Err(error) => Err(explained(error).context(format!("cannot discover {api_version}"))),
    }
}
