//! Commands for the authors of gates.

mod check;
mod discovery;
mod eval;
mod explain;
mod inputs;
mod suite;
mod test;

use std::process::ExitCode;

use tidegate_cli::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge manifests as the cluster would, without applying them
    Check(check::Args),
    /// Show each gate of an object, the values that it read, and when it opens
    Explain(explain::Args),
    /// Run the test files of gates
    Test(test::Args),
    /// Print the value of a CEL expression as JSON
    Eval(eval::Args),
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let passed = match self {
            Self::Check(args) => args.run().await?,
            Self::Explain(args) => args.run().await?,
            Self::Test(args) => args.run()?,
            Self::Eval(args) => args.run().await?,
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut super::command(), "tidegate", &mut script);
                terminal::print_raw(&script)?;
                true
            }
        };
        Ok(if passed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
