//! Commands for staging environments.

mod ingress;
mod namespace;
mod save;
mod shared;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Work with the routes of a staging environment's Ingress
    #[command(subcommand)]
    Ingress(ingress::Command),
    /// Work with the dependencies that staging environments share
    #[command(subcommand)]
    Deps(shared::Command),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Ingress(command) => command.run().await?,
            Self::Deps(command) => command.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
