//! Renders deployments for the gates, each once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Client;
use serde_json::Value;
use tidegate_api::fleet::{BundleResource, Content, ContentError, Options, content_name};
use tidegate_clients::cluster::Objects;
use tidegate_delivery::revision::Digests;
use tidegate_offline::with_defaults;
use tidegate_policy::release::RequestError;

use crate::bundle_format::{self, Input, render_offline};
use crate::preview;

/// How long a failure stands before the render is tried again.
pub(super) const RETRY: Duration = Duration::from_secs(15);

/// Why the objects of a change are not known.
#[derive(Debug, thiserror::Error)]
pub(super) enum RenderError {
    #[error("the Content {0} is gone")]
    MissingContent(String),
    #[error("cannot read a Content: {0}")]
    Api(#[from] kube::Error),
    #[error("cannot read a Content: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Content(#[from] ContentError),
    #[error(transparent)]
    Format(#[from] bundle_format::Error),
    #[error("what the cluster has now cannot be rendered: {0}")]
    Deployed(Arc<RenderError>),
    #[error("the agent says: {0:.1024}")]
    Agent(String),
    #[error(transparent)]
    Preview(#[from] preview::Error),
    #[error(transparent)]
    Object(#[from] RequestError),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

/// A deployment's objects as a cluster would store them.
pub(super) struct Rendered {
    pub objects: Vec<Value>,
    pub digests: Digests,
    /// Whether its chart may render otherwise on a cluster.
    pub depends_on_cluster: bool,
}

pub(super) type Render = Result<Arc<Rendered>, Arc<RenderError>>;

/// One Bundle's renders, by deployment ID, each with its time.
#[derive(Default)]
pub(super) struct Renders(HashMap<String, (Render, Instant)>);

/// Where the files of a Bundle's deployments come from.
pub(super) struct Files<'a> {
    pub client: &'a Client,
    pub bundle_name: &'a str,
    /// The name of the Bundle's present Content, which may not be stored yet, and its files.
    pub present: Option<(&'a str, &'a [BundleResource])>,
    /// The Contents that were read, by name.
    pub fetched: HashMap<String, Vec<BundleResource>>,
}

impl Renders {
    pub(super) fn keep_only<'a>(&mut self, ids: impl Iterator<Item = &'a str>) {
        if !self.0.is_empty() {
            let ids = HashSet::<&str>::from_iter(ids);
            self.0.retain(|id, _| ids.contains(id.as_str()));
        }
    }

    pub(super) fn forget_old_failures(&mut self) {
        (self.0).retain(|_, (render, at)| render.is_ok() || at.elapsed() < RETRY);
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) async fn get(
        &mut self,
        files: &mut Files<'_>,
        id: &str,
        options: &Options,
    ) -> Render {
        if let Some((known, _)) = self.0.get(id) {
            return known.clone();
        }
        let render = render(files, id, options)
            .await
            .map(Arc::new)
            .map_err(Arc::new);
        self.0
            .insert(id.to_owned(), (render.clone(), Instant::now()));
        render
    }
}

impl Files<'_> {
    async fn of(&mut self, content: &str) -> Result<&[BundleResource], RenderError> {
        if let Some((_, files)) = self.present.filter(|(name, _)| *name == content) {
            return Ok(files);
        }
        if !self.fetched.contains_key(content) {
            let stored = Objects::of::<Content>(self.client, "").get(content).await?;
            let stored = stored.ok_or_else(|| RenderError::MissingContent(content.into()))?;
            let stored: Content = tidegate_api::decode(stored)?;
            let files = tokio::task::spawn_blocking(move || stored.unpack()).await??;
            self.fetched.insert(content.into(), files);
        }
        Ok(&self.fetched[content])
    }
}

async fn render(
    files: &mut Files<'_>,
    id: &str,
    options: &Options,
) -> Result<Rendered, RenderError> {
    let name = files.bundle_name;
    let resources = files.of(content_name(id)).await?;
    let input = Input {
        is_upgrade: false,
        cluster: None,
        name,
        resources,
        options,
        sources: &[],
        kube_version: None,
        api_versions: &[],
    };
    let is_chart = !options.helm.chart.is_empty()
        || !options.helm.repo.is_empty()
        || resources.iter().any(|file| file.name == "Chart.yaml");
    let (objects, depends_on_cluster) = match render_offline(input).await {
        // A chart may insist on a version of Kubernetes, an API or an object that only its cluster has.
        Err(bundle_format::Error::Invalid(_)) if is_chart => (Vec::new(), true),
        other => other?,
    };
    let complete = move || {
        let objects = Vec::from_iter(objects.into_iter().map(with_defaults));
        let digests = Digests::of(&objects);
        Rendered {
            objects,
            digests,
            depends_on_cluster,
        }
    };
    Ok(tokio::task::spawn_blocking(complete).await?)
}
