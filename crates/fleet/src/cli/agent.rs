//! `tidegate agent`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use kube::Client;
use tidegate_api::fleet::{self, ClusterRegistrationToken, ManagerLogin};
use tidegate_api::names;
use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::terminal::print_raw;
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;
use tidegate_controller::Metrics;
use tidegate_runtime::{self as runtime, Shutdown};
use tokio::sync::watch;

use crate::agent::{self, manifests};

/// A token that was created a moment ago has no Secret yet.
const TOKEN_WAIT: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Deploy a Fleet manager's Bundles to this cluster; or print the manifests that do so
    Agent(Args),
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    subcommand: Option<Subcommand>,

    #[command(flatten)]
    options: agent::Options,

    #[command(flatten)]
    runtime: runtime::Options,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Print what to apply to a cluster so that it joins the fleet. The output holds the token
    Manifests(Manifests),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Agent(args) = self;
        match args.subcommand {
            Some(Subcommand::Manifests(manifests)) => manifests.print().await?,
            None => serve(&args.options, &args.runtime).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn serve(options: &agent::Options, runtime: &runtime::Options) -> anyhow::Result<()> {
    let _telemetry = runtime::telemetry::start(manifests::NAME, runtime)?;
    let shutdown = Shutdown::on_signal(Duration::ZERO)?;
    let client = Client::try_default().await;
    let client = client.context("cannot find a cluster")?;
    let mut registry = runtime::metrics::registry();
    let metrics = Metrics::register(&mut registry);
    let (connection, readiness) = watch::channel(Err(agent::ConnectionError::NoAnswerYet));
    let ready = move || std::future::ready(readiness.borrow().clone());
    runtime::admin::start(runtime, vec![registry], &shutdown, ready).await?;
    tokio::select! {
        () = agent::run(client, options, &metrics, &connection) => {}
        () = shutdown.closing() => {}
    }
    Ok(())
}

#[derive(clap::Args)]
struct Manifests {
    /// The ClusterRegistrationToken on the manager
    token: String,

    /// The token's namespace, where the Cluster will be [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,

    /// A label that the token must give the new Cluster; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    cluster_label: Vec<(String, String)>,

    /// The clientID of a Cluster that was created in advance [default: the uid of kube-system]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,

    /// The namespace to run the agent in
    #[arg(long, value_name = "NAMESPACE", default_value = manifests::DEFAULT_NAMESPACE)]
    agent_namespace: String,

    /// The image to run
    #[arg(long, default_value = manifests::DEFAULT_IMAGE)]
    image: String,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Manifests {
    async fn print(self) -> anyhow::Result<()> {
        let agent_namespace = &self.agent_namespace;
        anyhow::ensure!(
            names::is_dns_label(agent_namespace),
            "--agent-namespace: {agent_namespace:?} cannot name a Namespace"
        );
        let client = self.cluster.connect().await?;
        let namespace = (self.namespace.as_deref()).unwrap_or(client.default_namespace());
        let secret = tokio::time::timeout(TOKEN_WAIT, secret_name(&client, namespace, &self.token));
        let secret = secret.await.context(
            "the token has no Secret; see its Events, and whether the module fleet is on",
        )??;
        let manager_login = ManagerLogin {
            client_id: self.client_id.unwrap_or_default(),
            labels: self.cluster_label.into_iter().collect(),
            ..ManagerLogin::read(&login::secret(&client, namespace, &secret).await?)?
        };
        let objects = manifests::downstream(agent_namespace, &self.image, &manager_login, 0);
        Ok(print_raw(
            tidegate_api::documents::to_yaml(&objects)?.as_bytes(),
        )?)
    }
}

async fn secret_name(client: &Client, namespace: &str, token: &str) -> anyhow::Result<String> {
    let tokens = Objects::of::<ClusterRegistrationToken>(client, namespace);
    loop {
        let found = tokens.get(token).await?;
        let found = found.with_context(|| {
            format!("there is no ClusterRegistrationToken {namespace}/{token}; has it expired?")
        })?;
        if let Some(name) = found["status"]["secretName"].as_str() {
            return Ok(name.into());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn label(text: &str) -> anyhow::Result<(String, String)> {
    let pair = text.split_once('=');
    let pair = pair.filter(|(key, value)| fleet::is_label(key, value));
    let (key, value) = pair.context("must be a Kubernetes label, such as env=prod")?;
    Ok((key.into(), value.into()))
}
