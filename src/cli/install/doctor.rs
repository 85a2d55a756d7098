//! `tidegate doctor`.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::Result;

use tidegate_cli::cluster::ClusterArgs;
use tidegate_install::doctor::{self, Finding, Level};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if no check failed, 1 if one did, 2 if the cluster cannot be read."
)]
pub(crate) struct Args {
    /// Namespace in which to dry-run a deploy
    #[arg(short, long, default_value = "default")]
    namespace: String,

    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        let findings = doctor::run(
            self.cluster.connect().await?,
            crate::modules::MODULES,
            &self.namespace,
        )
        .await?;
        let mut out = anstream::stdout();
        match self.output {
            Format::Text => findings
                .iter()
                .try_for_each(|finding| print(&mut out, finding))?,
            Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&findings)?)?,
        }
        let failed = findings.iter().any(|finding| finding.level == Level::Fail);
        Ok(u8::from(failed).into())
    }
}

fn print(out: &mut impl Write, finding: &Finding) -> std::io::Result<()> {
    let (word, colour) = match finding.level {
        Level::Ok => ("ok", AnsiColor::Green),
        Level::Warn => ("warn", AnsiColor::Yellow),
        Level::Fail => ("FAIL", AnsiColor::Red),
    };
    let style = colour.on_default();
    // A tenant's gate can put any text in a message.
    let message = finding.message.replace(char::is_control, " ");
    writeln!(
        out,
        "{style}{word:4}{style:#}  {}: {message}",
        finding.check
    )?;
    (finding.fix.iter()).try_for_each(|fix| writeln!(out, "      fix: {fix}"))
}
