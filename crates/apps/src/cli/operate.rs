//! The commands that write `spec.operation`. Each gives whether its operation succeeded.

use std::io::IsTerminal;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::client::{AppArgs, AppClient};
use super::diff;
use tidegate_api::wardn::{
    AWAITING_APPROVAL, App, Operation, OperationKind, OperationState, Phase, UP_TO_DATE,
};
use tidegate_cli::cluster::whoami;
use tidegate_cli::terminal::{self, BAD, CAUTION, GOOD, paint, plain};

const HASH_METHOD: &str = "sha256:";
/// Enough that nobody can make other content with the same start.
const LEAST_HASH_DIGITS: usize = 24;

#[derive(clap::Args)]
#[group(id = "operation")]
pub struct Args {
    #[command(flatten)]
    request: Request,

    /// Only report what would happen, the gates' verdict included
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
struct Request {
    #[command(flatten)]
    target: AppArgs,

    /// Why; Events and Slack messages repeat it
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    args: Args,

    /// The tag, which may end in @ and a digest
    tag: String,
}

#[derive(clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    args: Args,

    /// A commit or tag that ran [default: the revision before the current one]
    revision: Option<String>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    request: Request,

    /// The hash that `app diff` printed [default: show the diff, and ask]
    hash: Option<String>,
}

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    args: Args,

    /// Delete its objects too, but for claims, volumes, Namespaces and CRDs
    #[arg(long)]
    cascade: bool,
}

impl Delete {
    pub(super) async fn run(self) -> anyhow::Result<bool> {
        let client = self.args.request.target.connect().await?;
        let app = client.read().await?;
        // Whoever may not delete the App must not be left with an empty one.
        client.delete(&app, true).await?;
        if self.cascade && !self.args.send(OperationKind::Delete, |_, _| Ok(())).await? {
            return Ok(false);
        }
        let verb = if self.args.dry_run {
            "Would delete"
        } else {
            client.delete(&app, false).await?;
            "Deleted"
        };
        let rest = if self.cascade {
            ""
        } else {
            " Its objects stay."
        };
        terminal::print(&format!("{verb} the App.{rest}\n"))?;
        Ok(true)
    }
}

impl Args {
    pub(super) async fn sync(self) -> anyhow::Result<bool> {
        self.send(OperationKind::Sync, |_, _| Ok(())).await
    }

    pub(super) async fn restart(self) -> anyhow::Result<bool> {
        self.send(OperationKind::Restart, |_, _| Ok(())).await
    }

    async fn send(
        &self,
        kind: OperationKind,
        complete: impl FnOnce(&App, &mut Operation) -> anyhow::Result<()>,
    ) -> anyhow::Result<bool> {
        let client = self.request.target.connect().await?;
        let mut operation = Operation {
            kind,
            dry_run: self.dry_run,
            ..Operation::default()
        };
        complete(&client.read().await?, &mut operation)?;
        self.request.send(&client, operation).await
    }
}

impl Deploy {
    pub(super) async fn run(self) -> anyhow::Result<bool> {
        let complete = |_: &App, operation: &mut Operation| {
            operation.tag = self.tag;
            Ok(())
        };
        self.args.send(OperationKind::Deploy, complete).await
    }
}

impl Rollback {
    pub(super) async fn run(self) -> anyhow::Result<bool> {
        let complete = |app: &App, operation: &mut Operation| {
            // After a delivery that failed half way, `revision` is still the last good one.
            let previous =
                app.status
                    .as_ref()
                    .and_then(|status| match status.synced_hash.is_empty() {
                        true => Some(&status.revision).filter(|revision| !revision.is_empty()),
                        false => status.previous_revisions.last(),
                    });
            operation.revision =
                (self.revision.or(previous.cloned())).context("the App has no earlier revision")?;
            Ok(())
        };
        self.args.send(OperationKind::Rollback, complete).await
    }
}

impl Approve {
    pub(super) async fn run(self) -> anyhow::Result<bool> {
        let client = self.request.target.connect().await?;
        let status = diff::current(&client).await?;
        let refuse = |cause: &str| {
            terminal::fail(cause);
            Ok(false)
        };
        if !status.awaits_approval() {
            return refuse("nothing awaits approval");
        }
        match &self.hash {
            Some(seen) if is_prefix_of(seen, &status.object_hash)? => {}
            Some(_) => return refuse("other content awaits approval now; see `tidegate app diff`"),
            None if std::io::stdin().is_terminal() => {
                terminal::print(&format!("{}\nApprove this? [y/N] ", diff::text(&status)))?;
                let mut answer = String::new();
                std::io::stdin().read_line(&mut answer)?;
                if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
                    return refuse("not approved");
                }
            }
            None => bail!("name the hash that `tidegate app diff` prints"),
        }
        let operation = Operation {
            kind: OperationKind::Approve,
            object_hash: status.object_hash,
            ..Operation::default()
        };
        self.request.send(&client, operation).await
    }
}

/// Whether `seen` is `hash`, or the start of it.
fn is_prefix_of(seen: &str, hash: &str) -> anyhow::Result<bool> {
    let digits = seen.trim_start_matches(HASH_METHOD);
    ensure!(
        digits.len() >= LEAST_HASH_DIGITS,
        "give at least {LEAST_HASH_DIGITS} digits of the hash"
    );
    Ok(hash.trim_start_matches(HASH_METHOD).starts_with(digits))
}

impl Request {
    async fn send(&self, client: &AppClient, operation: Operation) -> anyhow::Result<bool> {
        let user = whoami(&client.client)
            .await
            .ok()
            .and_then(|user| user.username);
        let id = format!("{:032x}", rand::random::<u128>());
        let operation = Operation {
            id: id.clone(),
            initiated_at: Timestamp::now(),
            triggered_by: user.map_or("cli".into(), |user| format!("cli:{user}")),
            message: self.message.clone().unwrap_or_default(),
            ..operation
        };
        // A merge would otherwise keep these from the last operation.
        let mut whole = json!({"revision": null, "tag": null, "objectHash": null, "dryRun": null, "message": null});
        json_patch::merge(&mut whole, &json!(operation));
        let app = client.patch(&json!({"spec": {"operation": whole}})).await?;
        let before = app.status.and_then(|status| status.last_request);
        if let Some(open) = before.filter(|last| last.finished_at.is_none())
            && open.reason != AWAITING_APPROVAL
        {
            terminal::warn(format_args!("this withdraws an unfinished {:?}", open.kind));
        }

        let answered = |app: App| {
            let is_replaced = app
                .spec
                .operation
                .is_none_or(|operation| operation.id != id);
            let state = app.status.and_then(|status| status.last_request);
            let state = state.filter(|state| state.id == id && state.phase != Phase::Pending);
            (is_replaced || state.is_some()).then_some(state)
        };
        let state = client.wait(answered).await?;
        report(
            client,
            &state.context("another operation has replaced this one")?,
        )
    }
}

fn report(client: &AppClient, state: &OperationState) -> anyhow::Result<bool> {
    let is_success = state.phase == Phase::Succeeded || state.reason == UP_TO_DATE;
    let style = match state.phase {
        _ if is_success => GOOD,
        Phase::Failed => BAD,
        _ => CAUTION,
    };
    let phase = paint(style, format_args!("{:?}", state.phase));
    let advice = match state.phase {
        Phase::Held if state.reason == AWAITING_APPROVAL => format!(
            "Review it with `tidegate app diff`, and then:\n  {}\n",
            plain(client.approval(&state.object_hash))
        ),
        Phase::Held if !state.dry_run => "It goes on by itself when the gates open.\n".into(),
        _ => String::new(),
    };
    terminal::print(&format!("{phase}: {}\n{advice}", plain(&state.message)))?;
    Ok(is_success)
}
