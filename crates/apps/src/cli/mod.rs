//! Commands that drive an App. They read and patch the App alone; the controller does the rest.

mod diff;
mod operate;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jiff::SignedDuration;
use kube::Client;
use serde_json::Value;

use tidegate_api::wardn::App;
use tidegate_api::{names, time};
use tidegate_cli::cluster::{ClusterArgs, explained};
use tidegate_cli::names::dns_label;
use tidegate_clients::cluster::Objects;

const POLL_PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sync, review, approve, roll back or restart an App
    #[command(subcommand)]
    App(AppCommand),
}

#[derive(clap::Subcommand)]
pub enum AppCommand {
    /// Deliver the newest revision, and end any rollback
    Sync(operate::Args),
    /// Show what a sync would change; exits with 1 if anything
    Diff(diff::Args),
    /// Approve the content that awaits approval, and no other
    Approve(operate::Approve),
    /// Deliver another tag of an App's image
    Deploy(operate::Deploy),
    /// Return to an earlier revision, and stay there until the source changes
    Rollback(operate::Rollback),
    /// Replace the pods of an App's workloads
    Restart(operate::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::App(command) = self;
        let is_success = match command {
            AppCommand::Sync(args) => args.sync().await,
            AppCommand::Diff(args) => args.run().await,
            AppCommand::Approve(args) => args.run().await,
            AppCommand::Deploy(args) => args.run().await,
            AppCommand::Rollback(args) => args.run().await,
            AppCommand::Restart(args) => args.restart().await,
        };
        Ok(ExitCode::from(u8::from(!is_success?)))
    }
}

#[derive(clap::Args)]
struct Subject {
    /// The App's name
    app: String,

    /// The App's namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    /// How long to wait for the controller
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time::duration)]
    timeout: SignedDuration,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Subject {
    async fn connect(&self) -> anyhow::Result<Handle> {
        let name = self.app.clone();
        ensure!(
            names::is_dns_subdomain(&name),
            "{name:?} cannot name an App"
        );
        let client = self.cluster.connect().await?;
        let namespace =
            (self.namespace.clone()).unwrap_or_else(|| client.default_namespace().into());
        Ok(Handle {
            client,
            namespace,
            name,
            patience: self.timeout.unsigned_abs(),
        })
    }
}

/// One App of one cluster.
struct Handle {
    client: Client,
    namespace: String,
    name: String,
    patience: Duration,
}

impl Handle {
    async fn read(&self) -> anyhow::Result<App> {
        self.found(self.apps().get(&self.name).await)
    }

    async fn patch(&self, patch: &Value) -> anyhow::Result<App> {
        self.found(self.apps().merge(&self.name, patch).await)
    }

    /// Reads the App until `answer` finds what it wants there.
    async fn wait<T>(&self, answer: impl Fn(App) -> Option<T>) -> anyhow::Result<T> {
        let started = Instant::now();
        loop {
            if let Some(found) = answer(self.read().await?) {
                return Ok(found);
            }
            ensure!(
                started.elapsed() < self.patience,
                "the controller has not answered within --timeout, and may yet; does it run, with the module apps?"
            );
            tokio::time::sleep(POLL_PAUSE).await;
        }
    }

    fn apps(&self) -> Objects {
        Objects::of::<App>(&self.client, &self.namespace)
    }

    fn found(&self, answer: kube::Result<Option<Value>>) -> anyhow::Result<App> {
        let Self {
            namespace, name, ..
        } = self;
        let found = (answer.map_err(explained)?)
            .with_context(|| format!("there is no App {name} in the namespace {namespace}"))?;
        Ok(serde_json::from_value(found)?)
    }

    /// The command that approves `hash`.
    fn approval(&self, hash: &str) -> String {
        format!(
            "tidegate app approve {} {hash} -n {}",
            self.name, self.namespace
        )
    }
}
