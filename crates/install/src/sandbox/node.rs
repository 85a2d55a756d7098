//! A node that runs nothing, and reports on its pods as a kubelet would.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions,
};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::pod;

const NAME: &str = "sandbox";
const CONCURRENT_WRITES: usize = 16;
pub(super) const RETRY: Duration = Duration::from_millis(500);

pub(super) async fn register(client: &Client) -> anyhow::Result<()> {
    let capacity =
        json!({"cpu": "100k", "memory": "1Pi", "ephemeral-storage": "1Pi", "pods": "100k"});
    let node = tidegate_api::decode(json!({
        "metadata": {
            "name": NAME,
            "labels": {
                "kubernetes.io/hostname": NAME,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                "topology.kubernetes.io/zone": NAME,
            },
        },
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
        },
    }))?;
    let nodes = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<Node>(&()));
    nodes.create(&PostParams::default(), &node).await?;
    Ok(())
}

/// Serves the pods that the scheduler binds to the node, through restarts of the API server.
pub(super) async fn run(client: Client) {
    let bound = watcher::Config::default().fields(&format!("spec.nodeName={NAME}"));
    let client = &client;
    let pods = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<Pod>(&()));
    watcher(pods, bound)
        .applied_objects()
        .filter_map(|event| async {
            if event.is_err() {
                tokio::time::sleep(RETRY).await;
            }
            tidegate_api::decode::<Pod>(json!(event.ok()?)).ok()
        })
        .for_each_concurrent(CONCURRENT_WRITES, |pod| async move {
            while let Err(error) = advance(client, &pod).await {
                match error {
                    // The pod has changed or gone since, and the watch will say so.
                    kube::Error::Api(status) if matches!(status.code, 404 | 409) => break,
                    kube::Error::Api(status) if matches!(status.code, 400 | 422) => {
                        eprintln!("warning: cannot simulate pod {}: {status}", pod.name_any());
                        break;
                    }
                    _ => tokio::time::sleep(RETRY).await,
                }
            }
        })
        .await;
}

async fn advance(client: &Client, pod: &Pod) -> kube::Result<()> {
    let (namespace, resource) = (
        pod.namespace().unwrap_or_default(),
        ApiResource::erase::<Pod>(&()),
    );
    let pods = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &resource);
    let name = pod.name_any();
    match pod.metadata.deletion_grace_period_seconds {
        // Only finalizers keep it now.
        Some(0) => {}
        Some(_) => {
            let this_pod = Preconditions {
                uid: pod.uid(),
                resource_version: None,
            };
            let at_once = DeleteParams::default()
                .grace_period(0)
                .preconditions(this_pod);
            pods.delete(&name, &at_once).await?;
        }
        None => {
            if let Some(status) = pod::next_status(pod, Timestamp::now()) {
                let seen = json!({"resourceVersion": pod.resource_version()});
                let patch = Patch::Strategic(json!({"metadata": seen, "status": status}));
                pods.patch_status(&name, &PatchParams::default(), &patch)
                    .await?;
            }
        }
    }
    Ok(())
}
