//! Commands that evaluate gates and expressions against manifests.

mod check;
mod discovery;
mod eval;
mod explain;
mod inputs;
mod manifests;
mod suite;
mod test;
mod wait;

use std::process::ExitCode;

pub(super) use inputs::display_paths;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Judge manifests as the cluster would, without applying them
    Check(check::Args),
    /// Show each gate of an object, the values that it read, and when it opens
    Explain(explain::Args),
    /// Run the test files of gates
    Test(test::Args),
    /// Print the value of a CEL expression as JSON
    Eval(eval::Args),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let passed = match self {
            Self::Check(args) => args.run().await?,
            Self::Explain(args) => args.run().await?,
            Self::Test(args) => args.run()?,
            Self::Eval(args) => args.run().await?,
        };
        Ok(if passed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
