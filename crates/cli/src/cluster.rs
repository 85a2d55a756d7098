//! The caller's own connection to a cluster.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use kube::api::{ListParams, PostParams};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use kube::core::{Request, Status};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::terminal::warn;
use tidegate_api::failure;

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

/// Keeps the API server's own words, without the rest of its Status.
pub fn explained(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(_) => anyhow::anyhow!(failure::api_message(&error)),
        other => other.into(),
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

pub async fn list<K>(api: &Api<K>, params: ListParams) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let (mut params, mut items) = (params.limit(PAGE_SIZE), Vec::new());
    loop {
        let page = api.list(&params).await;
        let page = page.with_context(|| format!("cannot list {}", K::plural(&())))?;
        items.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(items);
        }
    }
}

/// Creates `object` and passes on admission's warnings, which kube's `Api` drops.
/// Also tells whether there were any.
pub async fn create<K>(client: &Client, object: &K) -> anyhow::Result<(K, bool)>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    let params = PostParams {
        dry_run: false,
        field_manager: Some("tidegate".to_owned()),
    };
    let path = K::url_path(&(), object.meta().namespace.as_deref());
    let request = Request::new(path).create(&params, serde_json::to_vec(object)?)?;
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
        serde_json::from_slice(&body)?,
        head.headers.contains_key("warning"),
    ))
}
