//! Lets whoever may read the ChangeWindows read the org gates too.
//!
//! An install cannot ship these RoleBindings, since it does not create the policy namespaces.

use std::time::Duration;

use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use kube::api::ListParams;
use kube::core::Request;
use kube::{Client, Resource};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{PAUSE, in_time};
use crate::Context;
use tidegate_api::json::{items, text};
use tidegate_api::tidegate::published::{GATE_READER, ORG_READER};
use tidegate_clients::cluster::Objects;

/// How soon a binding that was deleted, or a change of the subjects, is followed.
const RECHECK: Duration = Duration::from_secs(60);

pub(super) async fn run(context: &Context) {
    let mut done: Option<(Vec<String>, Instant)> = None;
    loop {
        let snapshot = context.snapshots.ready().await;
        let mut namespaces = context.settings.policy_namespaces.clone();
        namespaces.retain(|name| snapshot.has_namespace(name));
        if !(done.as_ref()).is_some_and(|(last, at)| *last == namespaces && at.elapsed() < RECHECK)
        {
            match in_time(bind(&context.client, &namespaces)).await {
                Ok(()) => done = Some((namespaces, Instant::now())),
                Err(error) => {
                    tracing::warn!(%error, "cannot let teams read the org gates");
                    sleep(PAUSE * 9).await;
                }
            }
        }
        sleep(PAUSE).await;
    }
}

async fn bind(client: &Client, namespaces: &[String]) -> kube::Result<()> {
    let owner = Objects::of::<ClusterRoleBinding>(client, "");
    // Without it, the garbage collector removes the bindings that it owned.
    let Some(owner) = owner.get(ORG_READER).await? else {
        return Ok(());
    };
    let wanted = json!({
        "apiVersion": RoleBinding::api_version(&()),
        "kind": RoleBinding::kind(&()),
        "metadata": {"name": GATE_READER, "ownerReferences": [{
            "apiVersion": ClusterRoleBinding::api_version(&()),
            "kind": ClusterRoleBinding::kind(&()),
            "name": ORG_READER,
            "uid": owner["metadata"]["uid"],
        }]},
        "roleRef": {"apiGroup": RoleBinding::group(&()), "kind": "ClusterRole", "name": GATE_READER},
        "subjects": items(&owner["subjects"]),
    });
    // The right to list is only for this name.
    let named = ListParams::default().fields(&format!("metadata.name={GATE_READER}"));
    let request = Request::new(RoleBinding::url_path(&(), None)).list(&named);
    let stored: Value = (client.request(request.map_err(kube::Error::BuildRequest)?)).await?;
    let mut missing = Vec::from(namespaces);
    for binding in items(&stored["items"]) {
        let metadata = &binding["metadata"];
        let namespace = text(&metadata["namespace"]);
        let is_ours = metadata["ownerReferences"] == wanted["metadata"]["ownerReferences"];
        if is_ours && !namespaces.iter().any(|name| name == namespace) {
            let bindings = Objects::of::<RoleBinding>(client, namespace);
            bindings.delete(GATE_READER, None).await?;
        } else if is_ours && items(&binding["subjects"]) == items(&owner["subjects"]) {
            missing.retain(|name| name != namespace);
        }
    }
    for namespace in &missing {
        let bindings = Objects::of::<RoleBinding>(client, namespace);
        bindings.apply(GATE_READER, &wanted, false).await?;
    }
    Ok(())
}
