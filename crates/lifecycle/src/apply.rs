//! Makes the writes of a plan.

use kube::Client;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions,
};
use serde_json::{Value, json};

use super::job::CODE_KEY;
use super::key::{Key, Kind};
use super::planner::{Source, Write};
use tidegate_controller::{FIELD_MANAGER, status};

/// Why a write was not made, where that is no error of the request itself.
#[derive(Debug, thiserror::Error)]
enum Error {
    /// Holds the API server's message.
    #[error("{0}")]
    NameTaken(String),
    #[error("ConfigMap {namespace}/{name} is missing, or has no key {CODE_KEY}")]
    NoCode { namespace: String, name: String },
    #[error("ConfigMap {0} exists, and belongs to something else")]
    ForeignConfigMap(String),
}

/// What became of a write.
pub(crate) enum Applied {
    /// Carry on. The object is as the API server now has it.
    Done(Option<(Kind, DynamicObject)>),
    /// The plan was made from a cache that is out of date.
    Outdated(Option<(Kind, DynamicObject)>),
}

pub(crate) async fn apply(client: &Client, write: Write) -> anyhow::Result<Applied> {
    let api = |key: &Key| {
        Api::<DynamicObject>::namespaced_with(client.clone(), &key.namespace, &key.kind.resource())
    };
    let stored = |kind, object: Option<DynamicObject>| match object {
        Some(object) => Applied::Done(Some((kind, object))),
        None => Applied::Outdated(None),
    };
    Ok(match write {
        Write::Create(kind, object) => {
            let api = api(&Key::of(kind, &object));
            match api
                .create(&post_params(), &tidegate_api::decode(object)?)
                .await
            {
                // The cache may never show the object that has the name, so this backs off.
                Err(kube::Error::Api(status)) if status.code == 409 => {
                    return Err(Error::NameTaken(status.message).into());
                }
                created => stored(kind, Some(created?)),
            }
        }
        Write::Patch(key, patch) => {
            let patch = if key.kind == Kind::Pod {
                Patch::Strategic(patch)
            } else {
                Patch::Merge(patch)
            };
            match api(&key).patch(&key.name, &patch_params(), &patch).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Applied::Outdated(None),
                patched => stored(key.kind, Some(patched?)),
            }
        }
        Write::Status(kind, metadata, new) => stored(
            kind,
            status::replace(client, &kind.resource(), &metadata, new).await?,
        ),
        Write::Delete(key, uid) => {
            let params = DeleteParams::default().preconditions(Preconditions {
                uid,
                resource_version: None,
            });
            api(&key).delete_opt(&key.name, &params).await?;
            Applied::Done(None)
        }
        Write::ConfirmAbsent(key) => match api(&key).get_opt(&key.name).await? {
            Some(found) => Applied::Outdated(Some((key.kind, found))),
            None => Applied::Done(None),
        },
        Write::Code { metadata, source } => {
            store_code(client, metadata, source).await?;
            Applied::Done(None)
        }
    })
}

async fn store_code(client: &Client, mut metadata: Value, source: Source) -> anyhow::Result<()> {
    let resource = ApiResource::erase::<k8s_openapi::api::core::v1::ConfigMap>(&());
    let maps = |namespace: &str| {
        Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource)
    };
    let code = match source {
        Source::Text(text) => text,
        Source::ConfigMap { namespace, name } => {
            let map = maps(&namespace).get_opt(&name).await?;
            (map.and_then(|map| map.data["data"][CODE_KEY].as_str().map(String::from)))
                .ok_or(Error::NoCode { namespace, name })?
        }
    };
    let text = |field: &str| metadata[field].as_str().unwrap_or_default().to_owned();
    let (maps, name) = (maps(&text("namespace")), text("name"));
    let Some(old) = maps.get_opt(&name).await? else {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {CODE_KEY: code}});
        return Ok(maps
            .create(&post_params(), &tidegate_api::decode(map)?)
            .await
            .map(drop)?);
    };
    let (owner, old_owner) = (
        &metadata["ownerReferences"][0],
        &json!(old.metadata.owner_references)[0],
    );
    let is_ours = ["kind", "name"]
        .iter()
        .all(|field| owner[field] == old_owner[field]);
    if !is_ours {
        return Err(Error::ForeignConfigMap(name).into());
    }
    if old.data["data"][CODE_KEY] != code || owner["uid"] != old_owner["uid"] {
        metadata["resourceVersion"] = old.metadata.resource_version.into();
        let patch = Patch::Merge(json!({"metadata": metadata, "data": {CODE_KEY: code}}));
        maps.patch(&name, &patch_params(), &patch).await?;
    }
    Ok(())
}

fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PostParams::default()
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}
