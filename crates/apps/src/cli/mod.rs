//! Commands that drive an App. They touch the App alone; the controller does the rest.

mod client;
mod diff;
mod operate;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sync, review, approve, roll back, restart or delete an App
    #[command(subcommand)]
    App(AppCommand),
}

#[derive(clap::Subcommand)]
pub enum AppCommand {
    /// Deliver the newest revision, and end any rollback
    Sync(operate::Args),
    /// Show what a sync would change; exits with 1 if anything
    Diff(diff::Args),
    /// Approve the content that awaits approval, and no other
    Approve(operate::Approve),
    /// Deliver another tag of an App's image
    Deploy(operate::Deploy),
    /// Return to an earlier revision, and stay there until the source changes
    Rollback(operate::Rollback),
    /// Replace the pods of an App's workloads
    Restart(operate::Args),
    /// Delete an App, and with --cascade its objects too
    Delete(operate::Delete),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::App(command) = self;
        let is_success = match command {
            AppCommand::Sync(args) => args.sync().await,
            AppCommand::Diff(args) => args.run().await,
            AppCommand::Approve(args) => args.run().await,
            AppCommand::Deploy(args) => args.run().await,
            AppCommand::Rollback(args) => args.run().await,
            AppCommand::Restart(args) => args.restart().await,
            AppCommand::Delete(args) => args.run().await,
        };
        Ok(ExitCode::from(u8::from(!is_success?)))
    }
}
