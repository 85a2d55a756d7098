//! The admission processes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::future::OptionFuture;
use prometheus_client::registry::Registry;

use super::settings::SettingsArgs;
use tidegate_admission as admission;
use tidegate_admission::evaluator::{self, Engine, Evaluator};
use tidegate_cli::names::InvalidValue;
use tidegate_clients::outbound::Outbound;
use tidegate_images::{Images, RegistryOptions};
use tidegate_record::{Reporter, Sending};
use tidegate_runtime::facts::{self, SnapshotStore};
use tidegate_runtime::{self as runtime, Shutdown, admin, http, metrics, telemetry, tls};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Answer the API server's admission reviews, over TLS
    Webhook(Webhook),
    /// Run the webhook's sidecar, which holds the gates and evaluates them
    Evaluator(Sidecar),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Webhook(webhook) => webhook.run().await?,
            Self::Evaluator(sidecar) => sidecar.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub(super) struct Webhook {
    /// Serve POST /mutate and POST /validate on this address
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,

    /// Folder that holds tls.crt and tls.key; renewals are picked up
    #[arg(long, value_name = "DIR")]
    tls_dir: PathBuf,

    /// Answer only callers with a certificate from an authority in this PEM file
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,

    /// The sidecar's socket; its gates and settings then count [default: evaluate in this process]
    #[arg(long, value_name = "unix:PATH", value_parser = socket)]
    evaluator: Option<PathBuf>,

    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub(super) struct Sidecar {
    /// Serve the webhook on this Unix socket
    #[arg(long, value_name = "unix:PATH", value_parser = socket)]
    listen: PathBuf,

    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// Read gates and facts once from a file or folder, and use no cluster; repeatable
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,

    /// How long to keep serving after SIGTERM, while the Service's endpoints update
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = delay)]
    shutdown_delay: Duration,

    #[command(flatten)]
    registries: RegistryOptions,

    #[command(flatten)]
    outbound: Outbound,

    #[command(flatten)]
    runtime: runtime::Options,

    #[command(flatten)]
    settings: SettingsArgs,
}

impl Webhook {
    async fn run(self) -> anyhow::Result<()> {
        let shared = &self.shared;
        let _telemetry = telemetry::start("tidegate-webhook", &shared.runtime)?;
        runtime::raise_open_file_limit();
        let mut registry = metrics::registry();
        let tls = tls::acceptor(&self.tls_dir, self.client_ca.as_deref(), &mut registry).await?;
        let mut sending = None;
        let evaluator = Arc::new(match self.evaluator {
            Some(socket) => {
                if !shared.policies.is_empty() {
                    tracing::warn!("--policies is not read here: the evaluator has its own gates");
                }
                Evaluator::Sidecar(evaluator::Client::new(socket))
            }
            None => {
                let engine;
                (engine, sending) = shared.engine(&mut registry).await?;
                Evaluator::Embedded(engine)
            }
        });
        let routes = admission::routes(evaluator.clone(), self.client_ca.is_some(), &mut registry);
        let shutdown = Shutdown::on_signal(shared.shutdown_delay)?;
        // Bound first, so that ready always means reachable.
        let server = http::Server::bind("webhook", self.listen).await?;
        let probed = evaluator.clone();
        let ready = move || {
            let evaluator = probed.clone();
            async move { evaluator.readiness().await }
        };
        admin::start(&shared.runtime, vec![registry], &shutdown, ready).await?;
        tokio::select! {
            () = server.with_tls(tls).serve(routes, shutdown.clone()) => {}
            () = evaluator.keep_sidecar_alive(&shutdown) => {}
        }
        OptionFuture::from(sending.map(Sending::close)).await;
        Ok(())
    }
}

impl Sidecar {
    async fn run(self) -> anyhow::Result<()> {
        let shared = &self.shared;
        let _telemetry = telemetry::start("tidegate-evaluator", &shared.runtime)?;
        runtime::raise_open_file_limit();
        let mut registry = metrics::registry();
        let (engine, sending) = shared.engine(&mut registry).await?;
        let shutdown = Shutdown::on_signal(shared.shutdown_delay)?;
        let server = evaluator::Server::bind(&self.listen).await?;
        let probed = engine.clone();
        let ready = move || std::future::ready(probed.readiness());
        admin::start(&shared.runtime, vec![registry], &shutdown, ready).await?;
        server.serve(engine, shutdown).await;
        OptionFuture::from(sending.map(Sending::close)).await;
        Ok(())
    }
}

impl Shared {
    /// With a cluster, also starts to send what the engine sees to the record.
    async fn engine(
        &self,
        registry: &mut Registry,
    ) -> anyhow::Result<(Arc<Engine>, Option<Sending>)> {
        let settings = self.settings.admission_settings();
        let upstreams = self.settings.upstreams().await?;
        let (mut record, mut sending) = (None, None);
        let images = Arc::new(Images::new(self.registries.clone(), self.outbound.clone()));
        let snapshots = if self.policies.is_empty() {
            let advice = "no cluster to watch; set KUBECONFIG or pass --policies";
            let config = kube::Config::infer().await.context(advice)?;
            let client = config.clone().try_into().context(advice)?;
            let reporter = record.insert(Reporter::default());
            sending = Some(reporter.start(client, settings.install_namespace(), "evaluator"));
            SnapshotStore::watch(config, &upstreams, &settings, Some(images)).context(advice)?
        } else {
            anyhow::ensure!(
                upstreams.is_empty(),
                "--upstream reads a cluster, so it cannot go with --policies"
            );
            let mut loaded = facts::load(&self.policies, settings)?;
            loaded.snapshot.set_image_facts(images);
            for warning in loaded.warnings {
                tracing::warn!("{warning}");
            }
            SnapshotStore::fixed(loaded.snapshot)
        };
        let loading = snapshots.clone();
        tokio::spawn(async move {
            let gates = loading.ready().await.gates().count();
            tracing::info!(gates, "gates loaded");
        });
        Ok((Arc::new(Engine::new(snapshots, record, registry)), sending))
    }
}

fn socket(text: &str) -> Result<PathBuf, InvalidValue> {
    let path = text.strip_prefix("unix:").filter(|path| !path.is_empty());
    path.map(PathBuf::from)
        .ok_or(InvalidValue("write unix:PATH"))
}

fn delay(text: &str) -> Result<Duration, InvalidValue> {
    let delay = text.parse::<kube::core::Duration>().ok();
    let delay = delay.filter(|delay| !delay.is_negative());
    delay
        .map(Duration::from)
        .ok_or(InvalidValue("write a duration such as 0s or 5s"))
}
