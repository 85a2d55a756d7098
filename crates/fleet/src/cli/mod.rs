//! `tidegate fleet`, and `tidegate agent`.

pub mod agent;
mod apply;
mod render;
mod status;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::bundle_format::{self as bundle, Found, Origin};
use tidegate_api::fleet::GitRepoSpec;
use tidegate_cli::terminal;
use tidegate_clients::outbound::Outbound;
use tidegate_delivery::chart::Access;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Roll Bundles out to many clusters
    #[command(subcommand)]
    Fleet(FleetCommand),
}

#[derive(clap::Subcommand)]
pub enum FleetCommand {
    /// Print the YAML that a cluster would get from a folder; needs no cluster
    Render(render::Args),
    /// Make Bundles of a folder, and delete those that it no longer gives
    Apply(apply::Args),
    /// Show the state of each Bundle on each of its clusters
    Status(status::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Fleet(command) = self;
        match command {
            FleetCommand::Render(args) => args.run().await?,
            FleetCommand::Apply(args) => args.run().await?,
            FleetCommand::Status(args) => args.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What stands for a GitRepo's repository.
#[derive(clap::Args)]
struct Folder {
    /// The folder, read as the top of a repository
    #[arg(value_name = "DIR", default_value = ".")]
    dir: PathBuf,

    /// Search only this folder in it, as a GitRepo's paths do; repeatable
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,

    /// Force every object into this namespace
    #[arg(long, value_name = "NAME", value_parser = tidegate_cli::names::dns_label)]
    target_namespace: Option<String>,
}

impl Folder {
    /// Prints the warnings. The flags win over `spec`.
    async fn read(
        &self,
        name: &str,
        mut spec: GitRepoSpec,
        commit: Option<&str>,
    ) -> anyhow::Result<Found> {
        let root = self.root()?;
        if !self.path.is_empty() {
            (spec.paths, spec.bundles) = (self.path.clone(), Vec::new());
        }
        if let Some(namespace) = &self.target_namespace {
            spec.target_namespace.clone_from(namespace);
        }
        let origin = Origin {
            name,
            spec: &spec,
            commit,
            // These are the caller's own files, on the caller's own machine.
            outbound: &Outbound {
                allow_loopback: true,
                ..Outbound::default()
            },
            access: &Access::default(),
        };
        let found = bundle::read(&root, &origin).await?;
        found.warnings.iter().for_each(terminal::warn);
        Ok(found)
    }

    fn root(&self) -> anyhow::Result<PathBuf> {
        let root = self.dir.canonicalize();
        let root = root.with_context(|| format!("cannot read {}", self.dir.display()))?;
        ensure!(root.is_dir(), "{} is not a folder", self.dir.display());
        Ok(root)
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|it| !it.0.is_empty());
    let (key, value) = pair.ok_or("write KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
