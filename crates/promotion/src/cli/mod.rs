//! Commands that drive a Pipeline.

mod create;
mod redeploy;
mod status;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use tidegate_api::kardinal::{Bundle, Pipeline};
use tidegate_api::names;
use tidegate_cli::cluster::{self, ClusterArgs, explained};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal;
use tidegate_clients::cluster::Objects;

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "one value exists per process")]
pub enum Command {
    /// Work with Bundles, the versions that a Pipeline promotes
    #[command(subcommand)]
    Bundle(BundleCommand),
    /// Send a Bundle's artifacts to an environment, through those before it
    Promote(redeploy::Promote),
    /// Return an environment to its last good version
    Rollback(redeploy::Rollback),
    /// Hold a Pipeline's steps and new Bundles
    Pause(Subject),
    /// Let a paused Pipeline go on
    Resume(Subject),
    /// Show what each environment of a Pipeline runs, and what is on its way
    Status(status::Args),
}

#[derive(clap::Subcommand)]
pub enum BundleCommand {
    /// Create a Bundle, and print its name
    Create(create::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Bundle(BundleCommand::Create(args)) => args.run().await?,
            Self::Promote(args) => args.run().await?,
            Self::Rollback(args) => args.run().await?,
            Self::Pause(subject) => subject.set_paused(true).await?,
            Self::Resume(subject) => subject.set_paused(false).await?,
            Self::Status(args) => args.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
struct Scope {
    /// The Pipeline's namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Scope {
    async fn connect(&self) -> anyhow::Result<Place> {
        let client = self.cluster.connect().await?;
        let namespace = self
            .namespace
            .as_deref()
            .unwrap_or(client.default_namespace())
            .to_owned();
        Ok(Place { client, namespace })
    }
}

#[derive(clap::Args)]
pub struct Subject {
    /// The Pipeline's name
    pipeline: String,

    #[command(flatten)]
    scope: Scope,
}

impl Subject {
    async fn set_paused(self, paused: bool) -> anyhow::Result<()> {
        let place = self.scope.connect().await?;
        place.pipeline(&self.pipeline).await?;
        let pipelines = Objects::of::<Pipeline>(&place.client, &place.namespace);
        pipelines
            .merge(&self.pipeline, &json!({"spec": {"paused": paused}}))
            .await
            .map_err(explained)?;
        Ok(terminal::print(&format!(
            "{} is {}\n",
            self.pipeline,
            if paused { "paused" } else { "resumed" }
        ))?)
    }
}

fn require_environment(pipeline: &Pipeline, name: &str) -> anyhow::Result<()> {
    let known = Vec::from_iter(pipeline.spec.environments.iter().map(|it| it.name.as_str()));
    ensure!(
        known.contains(&name),
        "the Pipeline has no environment {name:?}; it has {}",
        known.join(", ")
    );
    Ok(())
}

/// One namespace of one cluster.
struct Place {
    client: Client,
    namespace: String,
}

impl Place {
    async fn pipeline(&self, name: &str) -> anyhow::Result<Pipeline> {
        ensure!(
            names::is_dns_subdomain(name),
            "{name:?} cannot name a Pipeline"
        );
        let found = Objects::of::<Pipeline>(&self.client, &self.namespace)
            .get(name)
            .await
            .map_err(explained)?;
        let found = found.with_context(|| {
            format!(
                "there is no Pipeline {name} in the namespace {}",
                self.namespace
            )
        })?;
        Ok(serde_json::from_value(found)?)
    }

    async fn bundles(&self) -> anyhow::Result<Vec<Arc<Bundle>>> {
        let api = Api::<Bundle>::namespaced(self.client.clone(), &self.namespace);
        Ok(cluster::list(&api, ListParams::default())
            .await?
            .into_iter()
            .map(Arc::new)
            .collect())
    }

    /// Prints only the name on standard output, for scripts.
    async fn create(&self, pipeline: &Pipeline, mut bundle: Bundle) -> anyhow::Result<()> {
        if let Some(intent) = &bundle.spec.intent {
            let named = intent
                .skip_environments
                .iter()
                .chain([&intent.target_environment]);
            (named.filter(|it| !it.is_empty()))
                .try_for_each(|it| require_environment(pipeline, it))?;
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
