//! Applies the shipped manifests, with the webhooks pointed at loopback.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::core::GroupVersionKind;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use url::Url;

use super::access::is_loopback;
use super::state::Sandbox;
use crate::broken_gate;
use crate::manifests::manifests;
use crate::values::Values;
use tidegate_api::json::items;
use tidegate_clients::cluster::Objects;
use tidegate_module::Modules;

const WEBHOOKS: &str = "tidegate";
const API_TIMEOUT: Duration = Duration::from_secs(10);

/// What Tidegate's processes need wherever they run. The rest only serves to run them in pods.
const KINDS_WITHOUT_PODS: [&str; 9] = [
    "Namespace",
    "CustomResourceDefinition",
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
];
const WEBHOOK_KINDS: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

impl Sandbox {
    pub(super) async fn install_kinds_and_roles(
        &mut self,
        client: &Client,
        values: &Values,
    ) -> Result<()> {
        let namespaces = values.policy_namespaces.iter();
        let namespaces = namespaces.map(
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        for object in namespaces.chain(manifests_of_kinds(
            values,
            self.modules,
            &KINDS_WITHOUT_PODS,
        )) {
            apply(client, object, false).await?;
        }
        let crds = Objects::of::<CustomResourceDefinition>(client, "");
        for crd in manifests_of_kinds(values, self.modules, &["CustomResourceDefinition"]) {
            let name = crd["metadata"]["name"].as_str().unwrap_or_default();
            let served = async || {
                let crd = crds.get(name).await?.unwrap_or_default();
                let mut conditions = items(&crd["status"]["conditions"]).iter();
                ensure!(
                    conditions.any(|condition| condition["type"] == "Established"
                        && condition["status"] == "True"),
                    "not established"
                );
                Ok(())
            };
            self.processes.until(name, served).await?;
        }
        Ok(())
    }

    /// Returns once the API server has been seen to call both webhooks.
    pub(super) async fn install_webhooks(
        &mut self,
        client: &Client,
        values: &Values,
        webhook: SocketAddr,
    ) -> Result<()> {
        let bundle = BASE64_STANDARD.encode(self.authority.pem());
        for mut configuration in manifests_of_kinds(values, self.modules, &WEBHOOK_KINDS) {
            for hook in configuration["webhooks"]
                .as_array_mut()
                .into_iter()
                .flatten()
            {
                let path = hook["clientConfig"]["service"]["path"]
                    .as_str()
                    .unwrap_or_default();
                hook["clientConfig"] =
                    json!({"url": format!("https://{webhook}{path}"), "caBundle": bundle});
            }
            apply(client, configuration, false).await?;
        }
        // The API server rejects this label unless the mutator has moved it, so a denial for the
        // expression shows that both webhooks were called.
        let probe = json!({
            "apiVersion": "kardinal.io/v1alpha1",
            "kind": "PolicyGate",
            "metadata": {
                "name": "sandbox-probe",
                "namespace": values.namespace,
                "labels": {"kardinal.io/applies-to": "a,b"},
            },
            "spec": {"expression": broken_gate::expression()},
        });
        let is_denied = async || match apply(client, probe.clone(), true).await {
            Err(error) => match error.downcast_ref() {
                Some(kube::Error::Api(status)) if broken_gate::was_compiled(status) => Ok(()),
                _ => Err(error),
            },
            Ok(()) => bail!("a broken gate was admitted"),
        };
        self.processes
            .until("the API server to call the webhook", is_denied)
            .await
    }
}

/// Readies a running cluster for the sandbox, unless another Tidegate is serving it.
pub(super) async fn take_over(client: &Client) -> Result<()> {
    let configurations = Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let existing = timeout(API_TIMEOUT, configurations.get_opt(WEBHOOKS))
        .await
        .context("the API server does not answer")?
        .context("cannot read from the API server")?;
    for hook in existing
        .and_then(|configuration| configuration.webhooks)
        .unwrap_or_default()
    {
        let Some(url) = hook.client_config.url.filter(|url| is_loopback(url)) else {
            bail!("Tidegate is installed in this cluster; run `tidegate uninstall` first");
        };
        let addresses = Url::parse(&url)?.socket_addrs(|| None)?;
        let alive = TcpStream::connect(&*addresses).await.is_ok();
        ensure!(!alive, "another sandbox is serving this cluster, at {url}");
    }
    // A killed sandbox leaves them behind, refusing the writes that come next.
    remove_webhooks(client).await
}

/// Deletes both webhook configurations. The validator fails closed, so a cluster that kept it
/// would refuse every deploy.
pub(super) async fn remove_webhooks(client: &Client) -> Result<()> {
    let remove = async {
        let validating = Objects::of::<ValidatingWebhookConfiguration>(client, "");
        validating.delete(WEBHOOKS, None).await?;
        let mutating = Objects::of::<MutatingWebhookConfiguration>(client, "");
        mutating.delete(WEBHOOKS, None).await?;
        anyhow::Ok(())
    };
    let outcome = timeout(API_TIMEOUT, remove)
        .await
        .unwrap_or_else(|late| Err(late.into()));
    outcome.context(
        "cannot remove the webhook configurations; if the cluster lives on, run `kubectl delete \
         validatingwebhookconfiguration,mutatingwebhookconfiguration tidegate`",
    )
}

fn manifests_of_kinds(values: &Values, modules: Modules, kinds: &[&str]) -> Vec<Value> {
    let mut objects = manifests(values, modules);
    objects.retain(|object| kinds.iter().any(|kind| object["kind"] == *kind));
    objects
}

async fn apply(client: &Client, object: Value, dry_run: bool) -> Result<()> {
    let object: DynamicObject = tidegate_api::decode(object)?;
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("no kind")?)?;
    let resource = ApiResource::from_gvk(&kind);
    let api: Api<DynamicObject> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    let name = object.name_any();
    let params = PatchParams {
        dry_run,
        ..PatchParams::apply("tidegate-sandbox").force()
    };
    api.patch(&name, &params, &Patch::Apply(&object))
        .await
        .with_context(|| format!("cannot apply {} {name}", kind.kind))?;
    Ok(())
}
