//! Reads and writes objects of any kind as JSON.

use std::pin::Pin;

use axum::http as web;
use kube::api::{
    ApiResource, DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{DynamicObject, Request};
use kube::{Client, Resource};
use serde_json::Value;

pub const FIELD_MANAGER: &str = "tidegate";

/// The objects of one kind in one namespace, or in all when it is empty.
pub struct Objects {
    client: Client,
    request: Request,
}

impl Objects {
    pub fn new(client: &Client, resource: &ApiResource, namespace: &str) -> Self {
        let path =
            DynamicObject::url_path(resource, Some(namespace).filter(|name| !name.is_empty()));
        Self {
            client: client.clone(),
            request: Request::new(path),
        }
    }

    pub fn of<K: Resource<DynamicType = ()>>(client: &Client, namespace: &str) -> Self {
        Self::new(client, &ApiResource::erase::<K>(&()), namespace)
    }

    /// Gets an object. `None` when it, or its whole kind, does not exist.
    pub async fn get(&self, name: &str) -> kube::Result<Option<Value>> {
        none_on_status(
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

    /// Creates an object and returns it as stored. `None` when the name is taken.
    pub async fn create(&self, object: &Value) -> kube::Result<Option<Value>> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        none_on_status(
            409,
            self.send(self.request.create(&params, object.to_string().into()))
                .await,
        )
    }

    /// Replaces an object. Fails with a conflict if it has changed since its `resourceVersion`.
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
        none_on_status(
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
        none_on_status(404, self.send(request).await).map(drop)
    }

    /// Deletes the object with this uid, and never a newer one of the same name.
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
        none_on_status(404, self.send(self.request.delete(name, &params)).await).map(drop)
    }

    /// Boxed, because the body of an `async fn` is compiled again in each crate that awaits it.
    fn send(
        &self,
        request: Result<web::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Pin<Box<dyn Future<Output = kube::Result<Value>> + Send + '_>> {
        Box::pin(async {
            self.client
                .request(request.map_err(kube::Error::BuildRequest)?)
                .await
        })
    }
}

/// Whether discovery says that the cluster does not serve this kind. A 403 cannot tell, because
/// RBAC is checked before the kind is looked up.
pub async fn is_absent(client: &Client, resource: &ApiResource) -> bool {
    if resource.group.is_empty() {
        return false;
    }
    match client.list_api_group_resources(&resource.api_version).await {
        Ok(list) => !list
            .resources
            .iter()
            .any(|served| served.name == resource.plural),
        Err(error) => matches!(error, kube::Error::Api(status) if status.code == 404),
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}

fn none_on_status(code: u16, result: kube::Result<Value>) -> kube::Result<Option<Value>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == code => Ok(None),
        other => other.map(Some),
    }
}
