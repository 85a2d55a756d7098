//! `tidegate fleet`, and `tidegate agent`.

pub mod agent;
mod apply;
mod folder;
mod render;
mod status;

use std::process::ExitCode;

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
