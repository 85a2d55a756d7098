//! Subcommands of `tidegate`, with their type erased so that they fit in one list.

use std::process::ExitCode;

use clap::{ArgMatches, Command, Subcommand};
use futures::future::LocalBoxFuture;

type Running = LocalBoxFuture<'static, anyhow::Result<ExitCode>>;
type Start = Box<dyn Fn(&ArgMatches) -> Result<Running, clap::Error>>;

/// The variants of one clap `Subcommand` enum, and the function that runs them.
pub struct Commands {
    /// `--help` lists lower positions first. The built-in groups run from 100 to 800.
    pub position: u16,
    add_to: fn(Command) -> Command,
    contains: fn(&str) -> bool,
    start: Start,
}

impl Commands {
    pub fn new<C, F>(position: u16, run: fn(C) -> F) -> Self
    where
        C: Subcommand + 'static,
        F: Future<Output = anyhow::Result<ExitCode>> + 'static,
    {
        Self {
            position,
            add_to: C::augment_subcommands,
            contains: C::has_subcommand,
            start: Box::new(move |matches| Ok(Box::pin(run(C::from_arg_matches(matches)?)))),
        }
    }

    pub fn add_to(&self, parent: Command) -> Command {
        (self.add_to)(parent)
    }

    pub fn contains(&self, name: &str) -> bool {
        (self.contains)(name)
    }

    /// The run of the subcommand that the parent's `matches` select.
    pub fn start(&self, matches: &ArgMatches) -> Result<Running, clap::Error> {
        (self.start)(matches)
    }
}
