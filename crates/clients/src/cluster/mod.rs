//! Kubernetes clients that act with a tenant's rights, and objects of any kind as JSON.

mod kubeconfig;
mod objects;

use std::collections::BTreeMap;

use axum::http::{self as web, HeaderValue};
use kube::Client;
use kube::client::Body;

use super::login;
use super::outbound::Outbound;
pub use super::timeout::within;
pub use kubeconfig::Error as KubeconfigError;
pub use objects::{FIELD_MANAGER, Objects, is_absent};
use tidegate_api::{keys, names};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the annotation {key} does not name a ServiceAccount", key = keys::SERVICE_ACCOUNT)]
    Account,
    #[error(transparent)]
    Secret(#[from] login::Error),
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
}

/// The user `tidegate-deployer` in `namespace`, or the account that `annotations` name.
pub fn deployer_name(namespace: &str, annotations: &BTreeMap<String, String>) -> String {
    let account = annotations
        .get(keys::SERVICE_ACCOUNT)
        .map_or(keys::DEFAULT_SERVICE_ACCOUNT, String::as_str);
    format!("system:serviceaccount:{namespace}:{account}")
}

/// A client that acts as [`deployer_name`].
pub fn deployer(
    client: &Client,
    namespace: &str,
    annotations: &BTreeMap<String, String>,
) -> Result<Client, Error> {
    let account = annotations.get(keys::SERVICE_ACCOUNT);
    let user = HeaderValue::from_str(&deployer_name(namespace, annotations))
        .ok()
        .filter(|_| account.is_none_or(|account| names::is_dns_subdomain(account)))
        .ok_or(Error::Account)?;
    let client = client.clone();
    let service = tower::service_fn(move |mut request: web::Request<Body>| {
        request
            .headers_mut()
            .insert("impersonate-user", user.clone());
        let client = client.clone();
        async move { client.send(request).await }
    });
    Ok(Client::new(service, namespace))
}

/// The kubeconfig in a Secret, under `kubeconfig` or `value`.
pub async fn kubeconfig(client: &Client, namespace: &str, secret: &str) -> Result<String, Error> {
    let mut data = login::secret(client, namespace, secret).await?;
    let text = data.remove("kubeconfig").or(data.remove("value"));
    Ok(text.ok_or_else(|| login::Error::Empty(secret.into(), "kubeconfig and value"))?)
}

/// A client for the cluster whose [`kubeconfig()`] is in a Secret.
pub async fn remote(
    client: &Client,
    outbound: &Outbound,
    namespace: &str,
    secret: &str,
) -> Result<Client, Error> {
    from_kubeconfig(outbound, &kubeconfig(client, namespace, secret).await?)
}

/// A client for a kubeconfig that a tenant wrote. Only what the text itself holds is used.
pub fn from_kubeconfig(outbound: &Outbound, text: &str) -> Result<Client, Error> {
    Ok(kubeconfig::client(outbound, text)?)
}
