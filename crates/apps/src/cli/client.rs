//! Finds, reads and patches the App that a command names.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jiff::SignedDuration;
use kube::Client;
use serde_json::Value;

use tidegate_api::wardn::App;
use tidegate_api::{names, time};
use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::names::dns_label;
use tidegate_clients::cluster::Objects;

const POLL_PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(super) struct AppArgs {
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

impl AppArgs {
    pub(super) async fn connect(&self) -> anyhow::Result<AppClient> {
        let name = self.app.clone();
        ensure!(
            names::is_dns_subdomain(&name),
            "{name:?} cannot name an App"
        );
        let client = self.cluster.connect().await?;
        let namespace =
            (self.namespace.clone()).unwrap_or_else(|| client.default_namespace().into());
        Ok(AppClient {
            client,
            namespace,
            name,
            timeout: self.timeout.unsigned_abs(),
        })
    }
}

/// One App of one cluster.
pub(super) struct AppClient {
    pub client: Client,
    namespace: String,
    name: String,
    timeout: Duration,
}

impl AppClient {
    pub(super) async fn read(&self) -> anyhow::Result<App> {
        self.found(self.apps().get(&self.name).await)
    }

    pub(super) async fn patch(&self, patch: &Value) -> anyhow::Result<App> {
        self.found(self.apps().merge(&self.name, patch).await)
    }

    /// Deletes the App that was read, and never a newer one of its name.
    pub(super) async fn delete(&self, app: &App, is_dry_run: bool) -> anyhow::Result<()> {
        Ok(self
            .apps()
            .delete_with(&self.name, app.metadata.uid.clone(), is_dry_run)
            .await?)
    }

    /// Reads the App until `answer` finds what it wants there.
    pub(super) async fn wait<T>(&self, answer: impl Fn(App) -> Option<T>) -> anyhow::Result<T> {
        let started = Instant::now();
        loop {
            if let Some(found) = answer(self.read().await?) {
                return Ok(found);
            }
            ensure!(
                started.elapsed() < self.timeout,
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
        let found = answer?
            .with_context(|| format!("there is no App {name} in the namespace {namespace}"))?;
        Ok(tidegate_api::decode(found)?)
    }

    /// The command that approves `hash`.
    pub(super) fn approval(&self, hash: &str) -> String {
        format!(
            "tidegate app approve {} {hash} -n {}",
            self.name, self.namespace
        )
    }
}
