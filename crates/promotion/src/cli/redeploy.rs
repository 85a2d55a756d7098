//! `tidegate promote` and `tidegate rollback`: new Bundles with the artifacts of earlier ones.

use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kube::ResourceExt;

use super::scope::{Connection, PipelineArgs, require_environment};
use crate::lineage::{self, Lineage};
use tidegate_api::kardinal::{Bundle, EnvironmentGraph, Pipeline};

#[derive(clap::Args)]
struct Destination {
    /// The environment
    #[arg(long, visible_alias = "environment", value_name = "ENV")]
    env: String,

    #[command(flatten)]
    pipeline_args: PipelineArgs,
}

impl Destination {
    async fn read(&self) -> anyhow::Result<(Connection, Pipeline, Vec<Arc<Bundle>>)> {
        let connection = self.pipeline_args.scope.connect().await?;
        let pipeline = connection.pipeline(&self.pipeline_args.pipeline).await?;
        require_environment(&pipeline, &self.env)?;
        let mut bundles = connection.bundles().await?;
        bundles.retain(|bundle| bundle.spec.pipeline == self.pipeline_args.pipeline);
        Ok((connection, pipeline, bundles))
    }
}

#[derive(clap::Args)]
pub struct Promote {
    /// The Bundle to repeat, even one that was rolled back [default: the newest verified upstream]
    #[arg(long, value_name = "NAME")]
    bundle: Option<String>,

    #[command(flatten)]
    destination: Destination,
}

impl Promote {
    pub async fn run(self) -> anyhow::Result<()> {
        let (connection, pipeline, bundles) = self.destination.read().await?;
        let (lineage, environment) = (Lineage(&bundles), &self.destination.env);
        let source = match &self.bundle {
            Some(name) => lineage
                .named(name)
                .with_context(|| format!("the Pipeline has no Bundle {name}"))?,
            None => {
                let upstreams =
                    EnvironmentGraph::new(&pipeline.spec.environments)?.upstreams(environment);
                let is_ready = |bundle: &Bundle| {
                    upstreams
                        .iter()
                        .all(|upstream| lineage.verified(upstream).contains(&bundle))
                };
                let newest = lineage
                    .all()
                    .filter(|bundle| is_ready(bundle))
                    .max_by_key(|bundle| lineage::age(bundle));
                let newest = newest.with_context(|| {
                    format!("no Bundle is ready for {environment}; name one with --bundle")
                })?;
                let name = newest.name_any();
                ensure!(
                    !lineage.is_rolled_back(newest),
                    "{name} was rolled back; to promote it again, pass --bundle {name}"
                );
                newest
            }
        };
        let name = lineage::timed_name(&pipeline.name_any(), Timestamp::now());
        connection
            .create(
                &pipeline,
                lineage::bound_for(&name, &source.spec, environment),
            )
            .await
    }
}

#[derive(clap::Args)]
pub struct Rollback {
    /// The Bundle to return to, which must have been verified there [default: the last good one]
    #[arg(long, value_name = "BUNDLE")]
    to: Option<String>,

    #[command(flatten)]
    destination: Destination,
}

impl Rollback {
    pub async fn run(self) -> anyhow::Result<()> {
        let (connection, pipeline, bundles) = self.destination.read().await?;
        let (lineage, environment) = (Lineage(&bundles), &self.destination.env);
        let current = lineage
            .current(environment)
            .with_context(|| format!("nothing has been promoted to {environment}"))?;
        let (spec, source) = match &self.to {
            Some(name) => {
                let source = lineage
                    .verified(environment)
                    .into_iter()
                    .find(|bundle| bundle.name_any() == *name);
                let source = source
                    .with_context(|| format!("no Bundle {name} was verified in {environment}"))?;
                ensure!(
                    !lineage::same_artifacts(&source.spec, &current.spec),
                    "{environment} has the artifacts of {name} already"
                );
                (source.spec.clone(), source)
            }
            None => (lineage.last_good(environment, current))
                .with_context(|| format!("no earlier version was verified in {environment}"))?,
        };
        let name = lineage::timed_name(
            &format!("{}-rollback", pipeline.name_any()),
            Timestamp::now(),
        );
        let bundle = lineage::as_rollback(
            lineage::bound_for(&name, &spec, environment),
            &source.name_any(),
            &current.name_any(),
        );
        connection.create(&pipeline, bundle).await
    }
}
