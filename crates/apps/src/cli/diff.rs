//! `tidegate app diff`.

use anyhow::bail;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::client::{AppArgs, AppClient};
use tidegate_api::wardn::{App, AppStatus, READY, REFRESH, SyncStatus};
use tidegate_cli::terminal::{self, BAD, CAUTION, FAINT, GOOD, paint, plain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: AppArgs,

    /// Have the controller look at the source first; this needs the right to patch the App
    #[arg(long)]
    refresh: bool,
}

impl Args {
    /// Prints the differences, and gives whether the App is in sync.
    pub(super) async fn run(self) -> anyhow::Result<bool> {
        let client = self.target.connect().await?;
        if self.refresh {
            let patch = json!({"metadata": {"annotations": {REFRESH: Timestamp::now()}}});
            client.patch(&patch).await?;
        }
        let status = current(&client).await?;
        terminal::print(&text(&status))?;
        if status.awaits_approval() {
            let command = plain(client.approval(&status.object_hash));
            terminal::print(&format!("\nTo approve this:\n  {command}\n"))?;
        }
        Ok(status.sync_status == SyncStatus::Synced)
    }
}

/// The status, once it describes the App as it is now.
pub(super) async fn current(client: &AppClient) -> anyhow::Result<AppStatus> {
    let settled = |app: App| {
        let refresh = app.annotations().get(REFRESH).cloned().unwrap_or_default();
        app.status.filter(|status| {
            status.observed_generation == app.metadata.generation
                && status.observed_refresh == refresh
                && status.sync_status != SyncStatus::Syncing
        })
    };
    let status = client.wait(settled).await?;
    if status.sync_status == SyncStatus::Unknown {
        let cause = status.error().map_or("", |error| &error.message);
        bail!(
            "the App cannot be compared with its source: {}",
            plain(cause)
        );
    }
    Ok(status)
}

pub(super) fn text(status: &AppStatus) -> String {
    let hold = status.rollback.as_ref();
    let revision = hold.map_or(&status.observed_revision, |rollback| &rollback.revision);
    let heading = format!("{:?} with {revision}", status.sync_status);
    let mut lines = vec![plain(heading), paint(FAINT, &status.object_hash)];
    let ready = status.condition(READY);
    let waits =
        ready.filter(|ready| !matches!(ready.reason.as_str(), "OutOfSync" | "SyncSuccessful"));
    lines.extend(
        waits.map(|ready| paint(CAUTION, format_args!("{}: {}", ready.reason, ready.message))),
    );
    lines.extend(
        status
            .warnings
            .iter()
            .map(|warning| paint(CAUTION, warning)),
    );
    for resource in
        (status.resources.iter()).filter(|resource| resource.sync_status != SyncStatus::Synced)
    {
        lines.push(String::new());
        lines.push(plain(format_args!(
            "{}: {}",
            resource.key(),
            resource.message
        )));
        lines.extend(resource.diff.iter().map(|line| match line.chars().next() {
            Some('+') => paint(GOOD, line),
            Some('-') => paint(BAD, line),
            _ => paint(CAUTION, line),
        }));
    }
    lines.join("\n") + "\n"
}
