//! Commands that install, check and remove Tidegate.

mod doctor;
mod manifests;
mod uninstall;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the objects of an install, for `kubectl apply -f -`; to remove one, use uninstall, which keeps your gates
    Manifests(manifests::Args),
    /// Check an install, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Remove Tidegate from a cluster, webhook configurations first
    Uninstall(uninstall::Args),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Manifests(args) => args.run(),
            Self::Doctor(args) => args.run().await,
            Self::Uninstall(args) => args.run().await,
        }
    }
}
