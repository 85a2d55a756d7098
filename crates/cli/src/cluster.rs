//! The caller's own connection to a cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use kube::api::{DeleteParams, GetParams, ListParams, PostParams};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use kube::core::{Request, Status};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::terminal::warn;
use tidegate_api::{decode, json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_SIZE: u32 = 500;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig to use [default: as kubectl]
    #[arg(long, value_name = "FILE", global = true)]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", global = true)]
    context: Option<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await.context("cannot find a cluster")?,
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        Ok(config.try_into()?)
    }
}

/// Who the API server takes the caller to be.
pub async fn whoami(client: &Client) -> anyhow::Result<UserInfo> {
    let reviews = Api::<SelfSubjectReview>::all(client.clone());
    let review = reviews
        .create(&PostParams::default(), &SelfSubjectReview::default())
        .await;
    let review = review.context("cannot learn who you are; pass --as")?;
    Ok(review
        .status
        .and_then(|status| status.user_info)
        .unwrap_or_default())
}

/// The API server's time in whole seconds, since a freeze starts and ends by the cluster's clock.
/// This machine's stands in if the server does not say.
pub async fn now(client: &Client) -> Timestamp {
    let ask = async {
        let request = Request::new("").get("version", &GetParams::default());
        let response = client.send(request.ok()?.map(Into::into)).await.ok()?;
        let date = response.headers().get("date")?;
        DateTimeParser::new().parse_timestamp(date.as_bytes()).ok()
    };
    let local = || Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    ask.await.unwrap_or_else(local)
}

/// Lists every page. Like [`get`] and [`delete`], it goes around `api`'s own methods, which would
/// compile another deserializer for `K`.
pub async fn list<K>(api: &Api<K>, params: ListParams) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned,
{
    let (client, collection) = untyped(api);
    let (mut params, mut items) = (params.limit(PAGE_SIZE), Vec::new());
    let failed = || format!("cannot list {}", K::plural(&()));
    loop {
        let page = client
            .request::<Value>(collection.list(&params)?)
            .await
            .with_context(failed)?;
        for item in json::items(&page["items"]) {
            items.push(decode(item).with_context(failed)?);
        }
        match json::text(&page["metadata"]["continue"]) {
            "" => return Ok(items),
            token => params.continue_token = Some(token.to_owned()),
        }
    }
}

/// Gets an object, or `None` if there is none.
pub async fn get<K>(api: &Api<K>, name: &str) -> anyhow::Result<Option<K>>
where
    K: Resource + Clone + DeserializeOwned,
{
    let (client, collection) = untyped(api);
    match client
        .request::<Value>(collection.get(name, &GetParams::default())?)
        .await
    {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        found => Ok(Some(decode(found?)?)),
    }
}

/// Deletes an object, which must exist.
pub async fn delete<K: Resource + Clone>(api: &Api<K>, name: &str) -> kube::Result<()> {
    let (client, collection) = untyped(api);
    let request = collection
        .delete(name, &DeleteParams::default())
        .map_err(kube::Error::BuildRequest)?;
    client.request::<Value>(request).await.map(drop)
}

fn untyped<K: Resource + Clone>(api: &Api<K>) -> (Client, Request) {
    (api.clone().into_client(), Request::new(api.resource_url()))
}

/// Creates `object` and passes on admission's warnings, which kube's `Api` drops.
/// Also tells whether there were any.
pub async fn create<K>(client: &Client, object: &K) -> anyhow::Result<(K, bool)>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    post(client, object, false).await
}

/// A dry run of [`create`]. Tells whether there were warnings.
pub async fn try_create<K>(client: &Client, object: &K) -> anyhow::Result<bool>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    Ok(post(client, object, true).await?.1)
}

async fn post<K>(client: &Client, object: &K, dry_run: bool) -> anyhow::Result<(K, bool)>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    let params = PostParams {
        dry_run,
        field_manager: Some("tidegate".to_owned()),
    };
    let path = K::url_path(&(), object.meta().namespace.as_deref());
    let mut request = Request::new(path).create(&params, serde_json::to_vec(object)?)?;
    // An older install would otherwise drop the fields that it lacks, such as a freeze's scope.
    *request.uri_mut() = format!("{}&fieldValidation=Strict", request.uri()).parse()?;
    let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
    for header in head.headers.get_all("warning") {
        let header = String::from_utf8_lossy(header.as_bytes());
        let quoted = header.strip_prefix("299 - ").unwrap_or(&header);
        warn(serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()));
    }
    let body = body.collect_bytes().await?;
    if !head.status.is_success() {
        let reason = match serde_json::from_slice::<Status>(&body) {
            Ok(status) => status.message,
            Err(_) => format!("{}; is Tidegate installed?", head.status),
        };
        bail!("cannot create the {}: {reason}", K::kind(&()));
    }
    Ok((
        decode(serde_json::from_slice::<Value>(&body)?)?,
        head.headers.contains_key("warning"),
    ))
}

/// Fails if there is no such namespace, in which a list is merely empty. Listing needs no right to
/// read the Namespace, so a refusal is no error.
pub async fn require_namespace(client: &Client, name: &str) -> anyhow::Result<()> {
    let request = Request::new("/api/v1/namespaces").get(name, &GetParams::default())?;
    match client.request::<Value>(request).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => {
            bail!("there is no namespace {name}")
        }
        _ => Ok(()),
    }
}

/// Whether the API server refused the request for want of a right.
pub fn is_forbidden(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 403)
}
