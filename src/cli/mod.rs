//! The command line. Exit status: 0 allowed, 1 denied, 2 bad input or usage.

mod admission;
mod audit;
mod controller;
mod evaluate;
mod install;
mod installed_settings;
mod registries;
mod releases;
mod report;
mod rights;
mod sandbox;
mod settings;
mod translate;
mod ui;

use std::process::ExitCode;

use anyhow::Context;
use clap::ArgMatches;

use crate::modules::MODULES;
use tidegate_module::command::Commands;

const BAD_INPUT: u8 = 2;

/// CEL is parsed and evaluated recursively on the runtime's threads.
const STACK_BYTES: usize = 8 << 20;
/// Each thread keeps memory of its own, and this many answer more than an API server can ask.
const MAX_ADMISSION_THREADS: usize = 4;

#[derive(clap::Subcommand)]
enum Completion {
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}

impl Completion {
    async fn run(self) -> anyhow::Result<ExitCode> {
        let (Self::Completion { shell }, mut script) = (self, Vec::new());
        clap_complete::generate(shell, &mut command(), "tidegate", &mut script);
        tidegate_cli::terminal::print_raw(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The built-in subcommands and those of the modules, in the order of `--help`.
fn subcommands() -> Vec<Commands> {
    let mut groups = vec![
        Commands::new(100, evaluate::Command::run),
        Commands::new(110, Completion::run),
        Commands::new(200, releases::Command::run),
        Commands::new(300, audit::Command::run),
        Commands::new(310, translate::Command::run),
        Commands::new(400, ui::Command::run),
        Commands::new(500, install::Command::run),
        Commands::new(600, sandbox::Command::run),
        Commands::new(700, admission::Command::run),
        Commands::new(800, controller::Command::run),
    ];
    groups.extend(MODULES.iter().flat_map(|module| module.commands()));
    groups.sort_by_key(|group| group.position);
    groups
}

/// The whole command tree, as parsing and shell completion see it.
pub(crate) fn command() -> clap::Command {
    command_of(&subcommands())
}

fn command_of(groups: &[Commands]) -> clap::Command {
    let root = clap::Command::new("tidegate");
    let root = groups.iter().fold(root, |root, group| group.add_to(root));
    with_variables(root)
        .about("Decides whether a change may reach an environment now, whichever tool sends it")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
}

/// Lets `TIDEGATE_SOME_FLAG` stand for each `--some-flag` that does not opt out with `hide_env`.
fn with_variables(command: clap::Command) -> clap::Command {
    command
        .mut_args(
            |arg| match arg.get_long().filter(|_| !arg.is_hide_env_set()) {
                Some(long) => {
                    let name = format!("TIDEGATE_{}", long.to_uppercase().replace('-', "_"));
                    arg.env(name).hide_env_values(true)
                }
                None => arg,
            },
        )
        .mut_subcommands(with_variables)
}

pub(crate) fn main() -> ExitCode {
    // The whole tree takes megabytes that a server never gets back, and only help needs it.
    let first = std::env::args_os().nth(1).unwrap_or_default();
    let is_named = |group: &Commands| group.contains(&first.to_string_lossy());
    let named = subcommands().into_iter().find(is_named);
    let command = named.map_or_else(command, |group| command_of(&[group]));
    run(&command.get_matches()).unwrap_or_else(|error| {
        let message = tidegate_api::failure::chain(&error);
        eprintln!("error: {}", rights::with_role(message));
        ExitCode::from(BAD_INPUT)
    })
}

fn run(matches: &ArgMatches) -> anyhow::Result<ExitCode> {
    let name = matches.subcommand_name().unwrap_or_default();
    let group = subcommands().into_iter().find(|group| group.contains(name));
    let running = group.context("no such command")?.start(matches);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(name, "webhook" | "evaluator") {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        runtime.worker_threads(cores.min(MAX_ADMISSION_THREADS));
    }
    runtime
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()?
        .block_on(running.unwrap_or_else(|error| error.exit()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_commands_are_sound_and_in_their_documented_order() {
        let command = super::command();
        let names = Vec::from_iter(command.get_subcommands().map(clap::Command::get_name));
        assert_eq!(
            names.join(" "),
            "check explain test eval completion freeze override approve history log bundle promote \
             rollback pause resume status app fleet ingress deps audit import export ui agent manifests doctor \
             uninstall sandbox webhook evaluator controller"
        );
        command.debug_assert();
    }
}
