//! Commands that freeze, override, approve and list releases.

mod approve;
mod confirm;
mod freeze;
mod freeze_scope;
mod freezes;
mod gate_override;
mod history;
mod log;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "one value exists per process")]
pub(super) enum Command {
    /// Stop releases into environments for a while; or list and lift freezes
    Freeze(freeze::Args),
    /// Break glass: let releases through closed gates for a while
    Override(gate_override::Args),
    /// Show a change that waits for approval as a diff, and approve or reject exactly that
    Approve(approve::Args),
    /// List what was released, by whom, and how it ended
    History(history::Args),
    /// List the record: releases, denials, freezes, overrides, approvals and changes to gates, and who made each
    Log(log::Args),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Freeze(args) => args.run().await?,
            Self::Override(args) => args.run().await?,
            Self::Approve(args) => args.run().await?,
            Self::History(args) => args.run().await?,
            Self::Log(args) => args.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
