//! Commands that drive a Pipeline.

mod create;
mod redeploy;
mod scope;
mod status;

use std::process::ExitCode;

use scope::PipelineArgs;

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
    Pause(PipelineArgs),
    /// Let a paused Pipeline go on
    Resume(PipelineArgs),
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
            Self::Pause(pipeline_args) => pipeline_args.set_paused(true).await?,
            Self::Resume(pipeline_args) => pipeline_args.set_paused(false).await?,
            Self::Status(args) => args.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
