//! The controller process.

mod controllers;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use kube::{Api, Client};

use super::settings::SettingsArgs;
use tidegate_api::time::duration;
use tidegate_clients::git::Git;
use tidegate_clients::outbound::Outbound;
use tidegate_controller::frame::listener::Listener;
use tidegate_controller::frame::{Context, Events, Metrics};
use tidegate_install as install;
use tidegate_lifecycle as lifecycle;
use tidegate_runtime::facts::SnapshotStore;
use tidegate_runtime::leader::Candidate;
use tidegate_runtime::{self as runtime, Shutdown};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the reconcilers: gate status, metrics, release history and any modules
    Controller(Controller),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Controller(controller) = self;
        controller.run().await
    }
}

#[derive(clap::Args)]
pub struct Controller {
    /// Namespace of the Lease that elects the leader [default: the controller's own]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,

    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration)]
    lease_duration: Duration,

    /// Carry out only the promotion steps of this shard, under the Lease tidegate-shard-NAME
    #[arg(long, value_name = "NAME", value_parser = shard)]
    shard: Option<String>,

    #[command(flatten)]
    outbound: Outbound,

    #[command(flatten)]
    runtime: runtime::Options,

    #[command(flatten)]
    listener: Listener,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    lifecycle: lifecycle::Options,

    #[command(flatten)]
    reconcilers: controllers::Options,
}

impl Controller {
    async fn run(self) -> anyhow::Result<ExitCode> {
        let settings = self.settings.settings();
        controllers::check_modules(&settings.modules)?;
        let can_shard = self.shard.is_none() || settings.has_module(tidegate_promotion::MODULE);
        anyhow::ensure!(can_shard, "--shard needs --enable promotion");
        let _telemetry = runtime::telemetry::start(install::CONTROLLER, &self.runtime)?;
        let shutdown = Shutdown::on_signal(Duration::ZERO)?;
        let client = Client::try_default()
            .await
            .context("cannot find a cluster")?;
        let identity = identity();
        let mut registry = runtime::metrics::registry();
        let context = Arc::new(Context {
            snapshots: SnapshotStore::watch(&client, &self.settings.upstreams().await?, &settings),
            events: Events::new(client.clone(), &identity),
            metrics: Metrics::register(&mut registry),
            git: Git::new(&self.outbound),
            shard: self.shard,
            outbound: self.outbound,
            settings,
            client: client.clone(),
        });
        let snapshots = context.snapshots.clone();
        let ready = move || {
            let listed = snapshots.snapshot().map(drop);
            std::future::ready(listed.ok_or_else(|| "the watches have not synced".to_owned()))
        };
        let mut unprefixed = prometheus_client::registry::Registry::default();
        let lifecycle = (context.settings.has_module(tidegate_api::keptn::MODULE)
            && context.shard.is_none())
        .then(|| lifecycle::prepare(self.lifecycle, context.clone(), &mut unprefixed));
        runtime::admin::start(&self.runtime, vec![registry, unprefixed], &shutdown, ready).await?;
        let routes = controllers::routes(&context, &self.listener);
        self.listener.start(routes, &shutdown).await?;

        let namespace = self
            .lease_namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let leases = Api::namespaced(client.clone(), namespace);
        let lease = (context.shard.as_ref()).map_or(install::CONTROLLER.into(), |it| {
            format!("tidegate-shard-{it}")
        });
        let mut candidate = Candidate::new(leases, &lease, &identity, self.lease_duration);
        let lead = async {
            context.snapshots.ready().await;
            tracing::info!(identity, "standing by");
            candidate.acquire().await;
            tracing::info!(identity, "leading");
            context.metrics.leader.set(1);
            let mut tasks = controllers::start(&context, self.reconcilers);
            lifecycle.map(|module| tasks.spawn(module));
            tokio::select! {
                lost = candidate.hold() => lost.to_string(),
                _ = tasks.join_next() => "a reconciler stopped".to_owned(),
            }
        };
        tokio::select! {
            cause = lead => {
                tracing::error!(cause, "exiting");
                return Ok(ExitCode::FAILURE);
            }
            () = shutdown.closing() => {}
        }
        // Leaving the `select!` has dropped the reconcilers.
        candidate.release().await;
        Ok(ExitCode::SUCCESS)
    }
}

/// The pod's name, and a suffix that tells a restarted container from the one before it.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tidegate".to_owned());
    format!("{host}_{:08x}", rand::random::<u32>())
}

fn shard(text: &str) -> Result<String, &'static str> {
    let name = tidegate_api::names::is_dns_label(text).then(|| text.to_owned());
    name.ok_or("must be lower-case letters, digits and dashes")
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let duration = duration(text)
        .map_err(|error| error.to_string())?
        .unsigned_abs();
    let is_sane = (1..=3600).contains(&duration.as_secs());
    is_sane
        .then_some(duration)
        .ok_or_else(|| "must be from 1s to 1h".to_owned())
}
