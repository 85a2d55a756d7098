//! An agent's account on the manager. A Cluster is registered for as long as that exists.

use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::fleet::{AGENT_ROLE, Cluster, GROUP};

use super::objects::{self, binding, object, owned, role_name, subject};
use crate::agent::manifests::NAME;

/// An annotation on the account: which agent it was made for.
pub(super) const FINGERPRINT: &str = "fleet.cattle.io/agent-fingerprint";

/// The Cluster's stored account, made with `annotations` if there is none. Of two agents that ask
/// at once, the API server lets only one make it.
pub(super) async fn account(
    client: &Client,
    cluster: &Cluster,
    annotations: Value,
) -> anyhow::Result<Value> {
    let body = json!({"metadata": {"annotations": annotations}});
    let account = object(
        "ServiceAccount",
        &cluster.deployment_namespace(),
        NAME,
        body,
    );
    objects::ensure(client, &account).await
}

/// Whether the Cluster had an agent whose account was deleted. Its RoleBinding outlasts the account.
pub(super) async fn is_revoked(client: &Client, cluster: &Cluster) -> anyhow::Result<bool> {
    let [binding, account] = ["RoleBinding", "ServiceAccount"]
        .map(|kind| object(kind, &cluster.deployment_namespace(), NAME, json!({})));
    Ok(objects::find(client, &binding).await?.is_some()
        && objects::find(client, &account).await?.is_none())
}

/// Gives the account its rights, and returns its token. `namespace` is the Cluster's stored one.
pub(super) async fn issue(
    client: &Client,
    cluster: &Cluster,
    namespace: &Value,
    account: &Value,
) -> anyhow::Result<String> {
    let (cluster_namespace, inside) = (
        cluster.namespace().unwrap_or_default(),
        cluster.deployment_namespace(),
    );
    let (role, agent) = (role_name(&inside), subject(account));
    let rule = |resource, verb| json!({"apiGroups": [GROUP], "resources": [resource], "resourceNames": [cluster.name_any()], "verbs": [verb]});
    let rules = json!({"rules": [rule("clusters", "get"), rule("clusters/status", "patch")]});
    for wanted in [
        object(
            "RoleBinding",
            &inside,
            NAME,
            binding("ClusterRole", AGENT_ROLE, &agent),
        ),
        object("Role", &cluster_namespace, &role, rules),
        object(
            "RoleBinding",
            &cluster_namespace,
            &role,
            binding("Role", &role, &agent),
        ),
        object(
            "ClusterRoleBinding",
            "",
            &role,
            binding("ClusterRole", &role, &agent),
        ),
    ] {
        objects::ensure(client, &owned(wanted, namespace)).await?;
    }
    objects::lasting_token(client, account).await
}
