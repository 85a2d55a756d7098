//! The API server's own schemas, against which a new gate's fields are checked. Every authenticated
//! user may read them, so that takes no right to CustomResourceDefinitions.

use std::collections::{BTreeMap, BTreeSet};

use kube::Client;
use kube::api::GetParams;
use kube::core::Request;
use serde_json::Value as Json;

use tidegate_api::json::{items, text};
use tidegate_api::names;
use tidegate_policy::Schemas;

const MAX_GROUPS: usize = 8;

/// The schemas of the `wanted` groups and kinds. A group that is not served has none.
pub(super) async fn fetch(
    client: &Client,
    wanted: &BTreeSet<(String, String)>,
) -> kube::Result<Vec<Schemas>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (group, kind) in wanted
        .iter()
        .filter(|(group, _)| group.is_empty() || names::is_dns_subdomain(group))
    {
        groups
            .entry(group.as_str())
            .or_default()
            .push(kind.as_str());
    }
    let mut found = Vec::new();
    for (group, kinds) in groups.into_iter().take(MAX_GROUPS) {
        let (root, versions) = match group {
            "" => ("/openapi/v3/api".to_owned(), vec!["v1".to_owned()]),
            _ => (
                format!("/openapi/v3/apis/{group}"),
                versions(client, group).await?,
            ),
        };
        for version in versions {
            if let Some(document) = get(client, &root, &version).await? {
                let api_version = format!("{group}/{version}");
                let schemas =
                    Schemas::of_openapi(&document, api_version.trim_start_matches('/'), &kinds);
                found.push(schemas.map_err(kube::Error::SerdeError)?);
            }
        }
    }
    Ok(found)
}

async fn versions(client: &Client, group: &str) -> kube::Result<Vec<String>> {
    let described = get(client, "/apis", group).await?.unwrap_or_default();
    let described: Json = serde_json::from_str(&described).unwrap_or_default();
    let versions = items(&described["versions"]).iter();
    Ok(versions
        .map(|version| text(&version["version"]).to_owned())
        .collect())
}

async fn get(client: &Client, root: &str, name: &str) -> kube::Result<Option<String>> {
    let request = Request::new(root).get(name, &GetParams::default());
    super::lookup::unless_absent(
        client
            .request_text(request.map_err(kube::Error::BuildRequest)?)
            .await,
    )
}
