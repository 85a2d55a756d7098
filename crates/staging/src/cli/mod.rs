//! Commands for staging environments.

mod ingress;
mod save;
mod shared;

use std::process::ExitCode;

use kube::Client;

use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::names::dns_label;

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

#[derive(clap::Args)]
pub struct Scope {
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Scope {
    async fn connect(&self) -> anyhow::Result<(Client, String)> {
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.as_deref();
        let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
        Ok((client, namespace))
    }
}
