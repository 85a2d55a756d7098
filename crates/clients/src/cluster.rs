//! Kubernetes clients that act with a tenant's rights, and objects of any kind as JSON.

use std::collections::BTreeMap;

use axum::http::{self as web, HeaderValue, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::{
    ApiResource, DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::client::Body;
use kube::core::{DynamicObject, Request};
use kube::{Client, Resource};
use reqwest::redirect::Policy;
use serde_json::Value;
use tower::BoxError;

use super::outbound::Outbound;
use super::{http, login};
use tidegate_api::{keys, names};

const DEPLOYER: &str = "tidegate-deployer";
pub const FIELD_MANAGER: &str = "tidegate";

/// Fields of a kubeconfig that would run a command, read our files or go around the outbound policy.
const UNSAFE_FIELDS: [&str; 7] = [
    "exec",
    "auth-provider",
    "tokenFile",
    "client-certificate",
    "client-key",
    "certificate-authority",
    "proxy-url",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the annotation {key} does not name a ServiceAccount", key = keys::SERVICE_ACCOUNT)]
    Account,
    #[error(transparent)]
    Secret(#[from] login::Error),
    #[error("the kubeconfig {0}")]
    Kubeconfig(String),
    #[error("the kubeconfig cannot be used: {0}")]
    Http(#[from] http::Error),
}

/// The user `tidegate-deployer` in `namespace`, or the account that `annotations` name.
pub fn deployer_name(namespace: &str, annotations: &BTreeMap<String, String>) -> String {
    let account = annotations
        .get(keys::SERVICE_ACCOUNT)
        .map_or(DEPLOYER, String::as_str);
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
        .filter(|_| account.is_none_or(|it| names::is_dns_subdomain(it)))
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

/// A client for the cluster whose [`kubeconfig`] is in a Secret.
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
    let (cluster, user) = current_context(text)?;
    let server = outbound.url(cluster["server"].as_str().unwrap_or_default());
    let server = server.map_err(http::Error::from)?;
    let decoded = |field: &Value| {
        let bytes = BASE64_STANDARD.decode(field.as_str().unwrap_or_default());
        let bytes = bytes.map_err(|_| Error::Kubeconfig("has data that is not base64".into()))?;
        Ok::<_, Error>(String::from_utf8_lossy(&bytes).into_owned())
    };
    let mut builder = http::builder(
        outbound,
        &server,
        &decoded(&cluster["certificate-authority-data"])?,
    )?;
    if let Some(token) = user["token"].as_str() {
        let value = HeaderValue::from_str(&format!("Bearer {token}"));
        let mut value = value.map_err(|_| http::Error::Malformed)?;
        value.set_sensitive(true);
        builder = builder.default_headers([(header::AUTHORIZATION, value)].into_iter().collect());
    }
    if !user["client-key-data"].is_null() {
        let pem = [
            decoded(&user["client-certificate-data"])?,
            decoded(&user["client-key-data"])?,
        ];
        let identity = reqwest::Identity::from_pem(pem.join("\n").as_bytes());
        builder = builder.identity(
            identity.map_err(|_| Error::Kubeconfig("has a bad client certificate".into()))?,
        );
    }
    let transport = builder
        .redirect(Policy::none())
        .build()
        .map_err(http::Error::from)?;
    let root = server.as_str().trim_end_matches('/').to_owned();
    let service = tower::service_fn(move |request: web::Request<Body>| {
        let (head, body) = request.into_parts();
        let request = transport
            .request(head.method, format!("{root}{}", head.uri))
            .headers(head.headers);
        async move {
            let response = request.body(body.collect_bytes().await?).send().await;
            Ok::<_, BoxError>(web::Response::from(response.map_err(http::Error::from)?))
        }
    });
    Ok(Client::new(service, "default"))
}

/// The cluster and user that a kubeconfig selects.
fn current_context(text: &str) -> Result<(Value, Value), Error> {
    // The parser's own message would quote the text.
    let config: Value =
        serde_saphyr::from_str(text).map_err(|_| Error::Kubeconfig("is not YAML".into()))?;
    let entry = |kind: &str, name: &Value| {
        let mut entries = config[format!("{kind}s")].as_array().into_iter().flatten();
        let found = entries
            .find(|it| it["name"] == *name)
            .map(|it| it[kind].clone());
        found.ok_or_else(|| Error::Kubeconfig(format!("lacks its current {kind}")))
    };
    let context = entry("context", &config["current-context"])?;
    let (cluster, user) = (
        entry("cluster", &context["cluster"])?,
        entry("user", &context["user"])?,
    );
    let is_set = |field: &&str| !cluster[*field].is_null() || !user[*field].is_null();
    let unverified =
        (cluster["insecure-skip-tls-verify"] == true).then_some("insecure-skip-tls-verify");
    match UNSAFE_FIELDS.into_iter().find(is_set).or(unverified) {
        Some(field) => Err(Error::Kubeconfig(format!(
            "may not use {field}; embed a token or certificate"
        ))),
        None => Ok((cluster, user)),
    }
}

/// The objects of one kind in one namespace, or in all when it is empty.
pub struct Objects {
    client: Client,
    request: Request,
}

impl Objects {
    pub fn new(client: &Client, resource: &ApiResource, namespace: &str) -> Self {
        let path = DynamicObject::url_path(resource, Some(namespace).filter(|it| !it.is_empty()));
        Self {
            client: client.clone(),
            request: Request::new(path),
        }
    }

    pub fn of<K: Resource<DynamicType = ()>>(client: &Client, namespace: &str) -> Self {
        Self::new(client, &ApiResource::erase::<K>(&()), namespace)
    }

    /// `None` when the object, or its whole kind, does not exist.
    pub async fn get(&self, name: &str) -> kube::Result<Option<Value>> {
        unless(
            404,
            self.send(self.request.get(name, &GetParams::default()))
                .await,
        )
    }

    /// The objects that a label selector picks. An empty one picks all.
    pub async fn list(&self, selector: &str) -> kube::Result<Vec<Value>> {
        let list = self
            .send(self.request.list(&ListParams::default().labels(selector)))
            .await?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }

    /// `None` when the name is taken.
    pub async fn create(&self, object: &Value) -> kube::Result<Option<Value>> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        unless(
            409,
            self.send(self.request.create(&params, object.to_string().into()))
                .await,
        )
    }

    /// Fails with a conflict if the object has changed since its `resourceVersion`.
    pub async fn replace(&self, name: &str, object: &Value) -> kube::Result<Value> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        self.send(
            self.request
                .replace(name, &params, object.to_string().into()),
        )
        .await
    }

    /// A server-side apply that wins every conflict. Gives the object as stored, or as it would be.
    pub async fn apply(&self, name: &str, object: &Value, is_dry_run: bool) -> kube::Result<Value> {
        let params = PatchParams {
            dry_run: is_dry_run,
            force: true,
            ..patch_params()
        };
        self.send(self.request.patch(name, &params, &Patch::Apply(object)))
            .await
    }

    /// A JSON merge patch. `None` when the object does not exist.
    pub async fn merge(&self, name: &str, patch: &Value) -> kube::Result<Option<Value>> {
        unless(
            404,
            self.send(
                self.request
                    .patch(name, &patch_params(), &Patch::Merge(patch)),
            )
            .await,
        )
    }

    /// Sets the given fields of a status that several writers share, whatever it held.
    pub async fn merge_status(&self, name: &str, status: &Value) -> kube::Result<()> {
        let patch = Patch::Merge(serde_json::json!({"status": status}));
        let request = self
            .request
            .patch_subresource("status", name, &patch_params(), &patch);
        unless(404, self.send(request).await).map(drop)
    }

    /// Deletes the object with this uid, and never a newer namesake.
    pub async fn delete(&self, name: &str, uid: Option<String>) -> kube::Result<()> {
        self.delete_with(name, uid, false).await
    }

    pub async fn delete_with(
        &self,
        name: &str,
        uid: Option<String>,
        is_dry_run: bool,
    ) -> kube::Result<()> {
        let mut params = DeleteParams::background().preconditions(Preconditions {
            uid,
            resource_version: None,
        });
        params.dry_run = is_dry_run;
        unless(404, self.send(self.request.delete(name, &params)).await).map(drop)
    }

    async fn send(
        &self,
        request: Result<web::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<Value> {
        self.client
            .request(request.map_err(kube::Error::BuildRequest)?)
            .await
    }
}

/// Gives up on a request that takes longer than `limit`.
pub async fn within<T>(
    limit: std::time::Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> kube::Result<T> {
    let answer = tokio::time::timeout(limit, request).await;
    answer.unwrap_or_else(|elapsed| Err(kube::Error::Service(elapsed.into())))
}

/// RBAC refuses a kind before it looks whether there is one. Discovery is open to all.
pub async fn is_absent(client: &Client, resource: &ApiResource) -> bool {
    if resource.group.is_empty() {
        return false;
    }
    match client.list_api_group_resources(&resource.api_version).await {
        Ok(list) => !list.resources.iter().any(|it| it.name == resource.plural),
        Err(error) => matches!(error, kube::Error::Api(status) if status.code == 404),
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}

fn unless(code: u16, result: kube::Result<Value>) -> kube::Result<Option<Value>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == code => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubeconfig_may_not_run_commands_or_read_files() {
        let read = |user: &str| {
            current_context(&format!(
                "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
                 clusters: [{{name: k, cluster: {{server: s}}}}]\nusers: [{{name: u, user: {{{user}}}}}]"
            ))
        };
        assert_eq!(read("token: t").unwrap().1["token"], "t");
        for field in UNSAFE_FIELDS {
            let error = read(&format!("{field}: x")).unwrap_err().to_string();
            assert!(error.contains(&format!("may not use {field}")), "{error}");
        }
    }
}
