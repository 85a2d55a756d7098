//! Our Reports at the API server, and their definitions.

use anyhow::{Context, Result};
use kube::Client;
use kube::api::{ApiResource, GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::{DynamicObject, GroupVersionKind, Request, Resource};
use serde_json::Value;

use tidegate_api::openreports::{self, NAME, Report, SELECTOR};
use tidegate_clients::cluster::{FIELD_MANAGER, Objects};

fn collection(resource: &ApiResource, namespace: Option<&str>) -> Request {
    Request::new(DynamicObject::url_path(resource, namespace))
}

fn is_absent(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

/// Installs each CRD that is absent. They are shared with other tools, so one that is there is
/// left alone, and they carry no label that would have `uninstall` take them for ours.
pub(super) async fn install_crds(client: &Client) -> Result<()> {
    let kind = GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
    let resource = ApiResource::from_gvk(&kind);
    for (name, crd) in openreports::DEFINITIONS
        .into_iter()
        .zip(openreports::definitions())
    {
        if Objects::new(client, &resource, "")
            .get(name)
            .await?
            .is_none()
        {
            // RBAC can narrow an apply to one name, which it cannot do for a POST. Without force,
            // this gives way to a different definition that has arrived meanwhile.
            let params = PatchParams::apply(FIELD_MANAGER);
            let request = collection(&resource, None).patch(name, &params, &Patch::Apply(&crd))?;
            (client.request::<Value>(request).await)
                .with_context(|| format!("cannot install the CRD {name}"))?;
        }
    }
    Ok(())
}

/// Whether any namespace holds a Report of ours.
pub(super) async fn has_any(client: &Client) -> Result<bool> {
    let params = ListParams::default().labels(SELECTOR).limit(1);
    let request = collection(&openreports::resource(), None).list_metadata(&params)?;
    match client.request::<Value>(request).await {
        Err(error) if is_absent(&error) => Ok(false),
        list => Ok(!list?["items"][0].is_null()),
    }
}

/// The stored Report, or the default if there is none.
pub(super) async fn read(client: &Client, namespace: &str) -> Result<Report> {
    let reports = collection(&openreports::resource(), Some(namespace));
    let request = reports.get(NAME, &GetParams::default())?;
    match client.request::<Value>(request).await {
        Err(error) if is_absent(&error) => Ok(Report::default()),
        stored => Ok(tidegate_api::decode(&stored?)?),
    }
}

/// Writes `report` unless it is `stored` just so, and gives its version.
pub(super) async fn write(
    client: &Client,
    namespace: &str,
    report: Report,
    stored: Report,
) -> Result<Option<String>> {
    let reports = collection(&openreports::resource(), Some(namespace));
    if report == stored {
        return Ok(stored.metadata.resource_version);
    }
    let params = PostParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PostParams::default()
    };
    let body = serde_json::to_vec(&report)?;
    let request = match stored.metadata.resource_version {
        Some(_) => reports.replace(NAME, &params, body)?,
        None => reports.create(&params, body)?,
    };
    drop((report, stored));
    let written = client.request::<Value>(request).await;
    if written.as_ref().is_err_and(is_absent) {
        install_crds(client).await?;
    }
    let written = written.context("cannot write the Report")?;
    Ok(written["metadata"]["resourceVersion"]
        .as_str()
        .map(str::to_owned))
}

pub(super) async fn delete(client: &Client, namespace: &str) -> kube::Result<()> {
    let reports = Objects::new(client, &openreports::resource(), namespace);
    reports.delete(NAME, None).await
}
