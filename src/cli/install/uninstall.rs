//! `tidegate uninstall`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use tidegate_cli::cluster::ClusterArgs;
use tidegate_install::uninstall;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also delete Tidegate's namespace and CRDs, and with them every gate, Pipeline,
    /// Bundle and history
    #[arg(long)]
    purge: bool,

    /// Only print what would be deleted
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        let client = self.cluster.connect().await?;
        let plan = uninstall::plan(&client, crate::modules::MODULES, self.purge).await?;
        // A reader that has gone away must not leave the job half done.
        let print = |line: String| _ = writeln!(std::io::stdout(), "{line}");
        if plan.delete.is_empty() {
            print("nothing to delete".into());
        }
        for target in &plan.delete {
            if self.dry_run {
                print(format!("would delete {target}"));
            } else {
                target.delete(&client).await?;
                print(format!("deleted {target}"));
            }
        }
        for target in &plan.keep {
            print(format!("kept {target}"));
        }
        if let Some((release, namespace)) = plan.helm_release {
            print(format!(
                "Helm still lists the release; to forget it: helm -n {namespace} uninstall {release}"
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}
