//! Finding an install in a cluster.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::api::{ApiResource, DynamicObject};
use kube::core::{GroupVersionKind, TypeMeta};
use kube::{Api, Client};
use serde_json::Value;

use crate::names::{CONTROLLER, WEBHOOK};
use crate::values::Values;
use tidegate_api::json::{items, text};
use tidegate_clients::cluster::Objects;

/// The values that decide which objects an install has and where: its namespace, modules,
/// policy and exempt namespaces, mode and Secret. The others, and any that cannot be found, are defaults.
pub(crate) async fn values(client: &Client) -> Result<Values> {
    let mut values = Values::default();
    let bindings = Api::<ClusterRoleBinding>::all(client.clone());
    for name in [CONTROLLER, WEBHOOK] {
        let binding = bindings
            .get_opt(name)
            .await
            .context("cannot read the install")?;
        let mut subjects = binding
            .and_then(|binding| binding.subjects)
            .into_iter()
            .flatten();
        if let Some(namespace) = subjects.find_map(|subject| subject.namespace) {
            values.namespace = namespace;
        }
    }

    let deployments = Objects::of::<Deployment>(client, &values.namespace);
    for name in [CONTROLLER, WEBHOOK] {
        let deployment = deployments
            .get(name)
            .await
            .context("cannot read the install")?
            .unwrap_or_default();
        let pod = &deployment["spec"]["template"]["spec"];
        let args = items(&pod["containers"])
            .iter()
            .flat_map(|container| items(&container["args"]));
        args.for_each(|arg| read_flag(&mut values, text(arg)));
        let tls = items(&pod["volumes"])
            .iter()
            .find(|volume| volume["name"] == "tls");
        if let Some(secret) = tls.and_then(|volume| volume["secret"]["secretName"].as_str()) {
            values.certificate.secret_name = secret.into();
        }
    }
    Ok(values)
}

fn read_flag(values: &mut Values, arg: &str) {
    let list = |text: &str| text.split(',').map(String::from).collect();
    match arg.split_once('=') {
        Some(("--enable", text)) => values.modules = list(text),
        Some(("--policy-namespaces", text)) => values.policy_namespaces = list(text),
        Some(("--default-environment", text)) => values.default_environment = text.into(),
        Some(("--exempt-namespaces", text)) => values.exempt_namespaces = list(text),
        Some(("--max-mode", text)) => {
            values.max_mode = tidegate_api::decode(Value::from(text)).unwrap_or_default();
        }
        _ => {}
    }
}

/// The collection that `object` belongs in.
pub(crate) fn collection(client: &Client, object: &Value) -> Result<Api<DynamicObject>> {
    let types: TypeMeta = tidegate_api::decode(object.clone())?;
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
    Ok(match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    })
}

/// The stored object of the same kind and name as `object`.
pub(crate) async fn find(client: &Client, object: &Value) -> Result<Option<Value>> {
    match collection(client, object)?.get(name(object)).await {
        Ok(stored) => Ok(Some(serde_json::to_value(stored)?)),
        // Also the answer when the kind itself is not served.
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", title(object))),
    }
}

pub(crate) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Such as `Service tidegate-system/tidegate-webhook`.
pub(crate) fn title(object: &Value) -> String {
    let kind = object["kind"].as_str().unwrap_or_default();
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{}", name(object)),
        None => format!("{kind} {}", name(object)),
    }
}
