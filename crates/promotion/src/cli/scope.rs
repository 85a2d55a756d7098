//! The flags and the API calls that the commands share.

use std::sync::Arc;

use anyhow::{Context, ensure};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use tidegate_api::kardinal::{Bundle, Pipeline};
use tidegate_api::names;
use tidegate_cli::cluster::{self, ClusterArgs};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal;
use tidegate_clients::cluster::Objects;

#[derive(clap::Args)]
pub struct Scope {
    /// The Pipeline's namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    pub namespace: Option<String>,

    #[command(flatten)]
    pub cluster: ClusterArgs,
}

impl Scope {
    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let client = self.cluster.connect().await?;
        let namespace = self
            .namespace
            .as_deref()
            .unwrap_or(client.default_namespace())
            .to_owned();
        Ok(Connection { client, namespace })
    }
}

#[derive(clap::Args)]
pub struct PipelineArgs {
    /// The Pipeline's name
    pub pipeline: String,

    #[command(flatten)]
    pub scope: Scope,
}

impl PipelineArgs {
    pub async fn set_paused(self, paused: bool) -> anyhow::Result<()> {
        let connection = self.scope.connect().await?;
        connection.pipeline(&self.pipeline).await?;
        let pipelines = Objects::of::<Pipeline>(&connection.client, &connection.namespace);
        pipelines
            .merge(&self.pipeline, &json!({"spec": {"paused": paused}}))
            .await?;
        Ok(terminal::print(&format!(
            "{} is {}\n",
            self.pipeline,
            if paused { "paused" } else { "resumed" }
        ))?)
    }
}

pub(super) fn require_environment(pipeline: &Pipeline, name: &str) -> anyhow::Result<()> {
    let known = Vec::from_iter(
        pipeline
            .spec
            .environments
            .iter()
            .map(|environment| environment.name.as_str()),
    );
    ensure!(
        known.contains(&name),
        "the Pipeline has no environment {name:?}; it has {}",
        known.join(", ")
    );
    Ok(())
}

/// One namespace of one cluster.
pub struct Connection {
    pub client: Client,
    pub namespace: String,
}

impl Connection {
    pub async fn pipeline(&self, name: &str) -> anyhow::Result<Pipeline> {
        ensure!(
            names::is_dns_subdomain(name),
            "{name:?} cannot name a Pipeline"
        );
        let found = Objects::of::<Pipeline>(&self.client, &self.namespace)
            .get(name)
            .await?;
        let found = found.with_context(|| {
            format!(
                "there is no Pipeline {name} in the namespace {}",
                self.namespace
            )
        })?;
        Ok(tidegate_api::decode(found)?)
    }

    pub async fn bundles(&self) -> anyhow::Result<Vec<Arc<Bundle>>> {
        let api = Api::<Bundle>::namespaced(self.client.clone(), &self.namespace);
        Ok(cluster::list(&api, ListParams::default())
            .await?
            .into_iter()
            .map(Arc::new)
            .collect())
    }

    /// Creates the Bundle, and prints only its name on standard output, for scripts.
    pub async fn create(&self, pipeline: &Pipeline, mut bundle: Bundle) -> anyhow::Result<()> {
        if let Some(intent) = &bundle.spec.intent {
            let named = intent
                .skip_environments
                .iter()
                .chain([&intent.target_environment]);
            (named.filter(|name| !name.is_empty()))
                .try_for_each(|name| require_environment(pipeline, name))?;
        }
        bundle.metadata.namespace = Some(self.namespace.clone());
        let (created, _) = cluster::create(&self.client, &bundle).await?;
        if pipeline.spec.paused {
            terminal::warn(format_args!(
                "the Pipeline is paused, so the Bundle waits for `tidegate resume {}`",
                pipeline.name_any()
            ));
        }
        Ok(terminal::print(&format!("{}\n", created.name_any()))?)
    }
}
