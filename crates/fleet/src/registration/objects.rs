//! The built-in objects that registration makes.

use std::time::Duration;

use anyhow::{Context as _, bail};
use kube::Client;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};
use tidegate_api::ObjectKey;
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;

const RBAC: &str = "rbac.authorization.k8s.io";
const TOKEN_POLLS: u32 = 100;

/// A built-in object. `body` holds its other fields, and may add to its metadata. `namespace` is
/// empty for a cluster-scoped kind.
pub(crate) fn object(kind: &str, namespace: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = match kind.contains("Role") {
        true => format!("{RBAC}/v1").into(),
        false => "v1".into(),
    };
    body["kind"] = kind.into();
    body["metadata"]["name"] = name.into();
    if !namespace.is_empty() {
        body["metadata"]["namespace"] = namespace.into();
    }
    body
}

/// The body of a binding to a Role or ClusterRole.
pub(crate) fn binding(role_kind: &str, role: &str, subject: &Value) -> Value {
    json!({"roleRef": {"apiGroup": RBAC, "kind": role_kind, "name": role}, "subjects": [subject]})
}

/// A ServiceAccount as the subject of a binding.
pub(crate) fn subject(account: &Value) -> Value {
    let key = ObjectKey::of(account);
    json!({"kind": key.kind, "namespace": key.namespace, "name": key.name})
}

/// `object`, to be deleted with the stored object `owner`.
pub(crate) fn owned(mut object: Value, owner: &Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
    }]);
    object
}

fn collection(client: &Client, key: &ObjectKey) -> Objects {
    let version = key.api_version.rsplit('/').next().unwrap_or_default();
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(key.group(), version, &key.kind));
    Objects::new(client, &resource, &key.namespace)
}

/// The stored object with the kind and name of `object`.
pub(crate) async fn find(client: &Client, object: &Value) -> anyhow::Result<Option<Value>> {
    let key = ObjectKey::of(object);
    let found = collection(client, &key).get(&key.name).await;
    found.with_context(|| format!("cannot read {key}"))
}

/// The stored object, which is created if it is missing and otherwise left as it is.
pub(crate) async fn ensure(client: &Client, object: &Value) -> anyhow::Result<Value> {
    if let Some(stored) = find(client, object).await? {
        return Ok(stored);
    }
    let key = ObjectKey::of(object);
    let created = collection(client, &key).create(object).await;
    match created.with_context(|| format!("cannot create {key}"))? {
        Some(created) => Ok(created),
        None => (find(client, object).await?).with_context(|| format!("{key} came and went")),
    }
}

/// Creates the object, or merges it into the stored one.
pub(crate) async fn put(client: &Client, object: &Value) -> anyhow::Result<()> {
    let key = ObjectKey::of(object);
    let objects = collection(client, &key);
    let context = || format!("cannot write {key}");
    let merged = objects.merge(&key.name, object).await;
    if merged.with_context(context)?.is_none() {
        objects.create(object).await.with_context(context)?;
    }
    Ok(())
}

/// Deletes the stored object with the kind and name of `object`, and with its uid if it has one.
pub(crate) async fn delete(client: &Client, object: &Value) -> anyhow::Result<()> {
    let key = ObjectKey::of(object);
    let uid = object["metadata"]["uid"].as_str().map(String::from);
    let deleted = collection(client, &key).delete(&key.name, uid).await;
    deleted.with_context(|| format!("cannot delete {key}"))
}

/// A token that works until the stored `account` is deleted. Hosted clusters cap the life of a
/// requested token at a day or two, which would lock out an agent that was offline for longer.
pub(crate) async fn lasting_token(client: &Client, account: &Value) -> anyhow::Result<String> {
    let (key, uid) = (ObjectKey::of(account), &account["metadata"]["uid"]);
    let name = format!("tidegate-token-{}", uid.as_str().unwrap_or_default());
    let body = json!({
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": {"kubernetes.io/service-account.name": key.name}},
    });
    let secret = owned(object("Secret", &key.namespace, &name, body), account);
    ensure(client, &secret).await?;
    for _ in 0..TOKEN_POLLS {
        let mut data = login::secret(client, &key.namespace, &name).await?;
        if let Some(token) = data.remove("token") {
            return Ok(token);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    bail!("kube-controller-manager has issued no token for {key}")
}

/// The name of a Cluster's ClusterRole, and of its Role, given its namespace.
pub(crate) fn role_name(namespace: &str) -> String {
    format!("tidegate-{namespace}")
}
