//! The command line. Exit status: 0 allowed, 1 denied, 2 bad input or usage.

mod audit;
mod author;
mod operate;
mod reconcile;
mod sandbox;
mod serve;
mod settings;
mod setup;
mod ui;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

const BAD_INPUT: u8 = 2;

/// CEL is parsed and evaluated recursively on the runtime's threads.
const STACK_BYTES: usize = 8 << 20;

/// Decides whether a change may reach an environment now, whichever tool sends it.
#[derive(Parser)]
#[command(name = "tidegate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "one value exists per process")]
enum Command {
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Promote(tidegate_promotion::cli::Command),
    #[command(flatten)]
    App(tidegate_apps::cli::Command),
    #[command(flatten)]
    Fleet(tidegate_fleet::cli::Command),
    #[command(flatten)]
    Staging(tidegate_staging::cli::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Ui(ui::Command),
    #[command(flatten)]
    Agent(tidegate_fleet::agent_cli::Command),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Sandbox(sandbox::Command),
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Reconcile(reconcile::Command),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Author(command) => command.run().await,
            Self::Operate(command) => command.run().await,
            Self::Promote(command) => command.run().await,
            Self::App(command) => Box::pin(command.run()).await,
            Self::Fleet(command) => Box::pin(command.run()).await,
            Self::Staging(command) => Box::pin(command.run()).await,
            Self::Audit(command) => Box::pin(command.run()).await,
            Self::Ui(command) => Box::pin(command.run()).await,
            Self::Agent(command) => Box::pin(command.run()).await,
            Self::Setup(command) => command.run().await,
            Self::Sandbox(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            Self::Reconcile(command) => command.run().await,
        }
    }
}

/// The whole command tree, as parsing and shell completion see it.
fn command() -> clap::Command {
    with_variables(Cli::command())
}

/// Lets `TIDEGATE_SOME_FLAG` stand for each `--some-flag`.
fn with_variables(command: clap::Command) -> clap::Command {
    command
        .mut_args(|arg| match arg.get_long() {
            Some(long) => {
                let name = format!("TIDEGATE_{}", long.to_uppercase().replace('-', "_"));
                arg.env(name).hide_env_values(true)
            }
            None => arg,
        })
        .mut_subcommands(with_variables)
}

pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    run(cli.command).unwrap_or_else(|error| {
        eprintln!("error: {}", tidegate_api::failure::chain(&error));
        ExitCode::from(BAD_INPUT)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()?
        .block_on(command.run())
}
