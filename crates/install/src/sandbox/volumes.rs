//! A provisioner whose volumes hold nothing. The real controller manager binds them.

use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::core::{ApiResource, DynamicObject};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::node::RETRY;
use tidegate_clients::cluster::Objects;
use tidegate_controller::watch;

/// Gives a volume to each claim that asks for no particular one, for as long as the claim exists.
pub(super) async fn run(client: Client) {
    let volumes = Objects::of::<PersistentVolume>(&client, "");
    let claims = Api::all_with(client, &ApiResource::erase::<PersistentVolumeClaim>(&()));
    let mut events = watch::events(claims, Config::default());
    while let Some(event) = events.next().await {
        while let Err(error) = provision(&volumes, &event).await {
            if matches!(&error, kube::Error::Api(status) if matches!(status.code, 400 | 422)) {
                eprintln!("warning: cannot simulate a volume: {error}");
                break;
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

async fn provision(volumes: &Objects, event: &Event<DynamicObject>) -> kube::Result<()> {
    let name = |claim: &DynamicObject| format!("pvc-{}", claim.uid().unwrap_or_default());
    let claim = match event {
        Event::Apply(claim) | Event::InitApply(claim) => claim,
        Event::Delete(claim) => return volumes.delete(&name(claim), None).await,
        Event::Init | Event::InitDone => return Ok(()),
    };
    let spec = &claim.data["spec"];
    if !spec["volumeName"].is_null() || !spec["selector"].is_null() {
        return Ok(());
    }
    let volume = json!({
        "metadata": {"name": name(claim)},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "claimRef": {"namespace": claim.namespace(), "name": claim.name_any(), "uid": claim.uid()},
            "hostPath": {"path": "/simulated"},
        },
    });
    volumes.create(&volume).await.map(drop)
}
