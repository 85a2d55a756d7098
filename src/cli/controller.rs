//! The controller process.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use clap::ArgMatches;
use futures::future::OptionFuture;
use jiff::SignedDuration;
use kube::{Api, Client, Config};
use tokio::task::JoinSet;

use super::settings::SettingsArgs;
use crate::modules::MODULES;
use tidegate_api::time::duration;
use tidegate_cli::names::InvalidValue;
use tidegate_clients::git::Git;
use tidegate_clients::outbound::Outbound;
use tidegate_controller::listener::Listener;
use tidegate_controller::{Context, Events, Metrics};
use tidegate_controller::{audit, gate, history, metric, publish, record, window};
use tidegate_images::{Images, RegistryOptions};
use tidegate_install as install;
use tidegate_module::Module;
use tidegate_module::controller::Startup;
use tidegate_record::{Reporter, Sending};
use tidegate_runtime::facts::SnapshotStore;
use tidegate_runtime::leader::Candidate;
use tidegate_runtime::{self as runtime, Shutdown};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Run the reconcilers: gate status, metrics, release history and any modules
    Controller(Controller),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Controller(controller) = self;
        controller.run().await
    }
}

#[derive(clap::Args)]
pub(super) struct Controller {
    /// Namespace of the Lease that elects the leader, and of its heartbeat [default: the controller's own]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,

    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration)]
    lease_duration: Duration,

    /// Carry out only the promotion steps of this shard, under the Lease tidegate-shard-NAME
    #[arg(long, value_name = "NAME", value_parser = shard)]
    shard: Option<String>,

    /// How long a workload may stay below minimum availability before its release counts as failed
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    failure_window: SignedDuration,

    #[command(flatten)]
    record: record::Options,

    #[command(flatten)]
    outbound: Outbound,

    #[command(flatten)]
    registries: RegistryOptions,

    #[command(flatten)]
    runtime: runtime::Options,

    #[command(flatten)]
    listener: Listener,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    modules: ModuleFlags,
}

/// The flags that the modules add. Each module reads its own from the matches.
struct ModuleFlags(ArgMatches);

impl clap::FromArgMatches for ModuleFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.clone_from(matches);
        Ok(())
    }
}

impl clap::Args for ModuleFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        MODULES.iter().fold(command, |command, module| {
            let mut heading = module.name().to_owned();
            heading[..1].make_ascii_uppercase();
            module.add_controller_flags(command.next_help_heading(heading))
        })
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl Controller {
    async fn run(self) -> anyhow::Result<ExitCode> {
        let settings = self.settings.settings();
        let modules = modules_to_run(&settings.modules, self.shard.is_some())?;
        let _telemetry = runtime::telemetry::start(install::CONTROLLER, &self.runtime)?;
        let shutdown = Shutdown::on_signal(Duration::ZERO)?;
        let config = Config::infer().await.context("cannot find a cluster")?;
        let client = Client::try_from(config.clone()).context("cannot find a cluster")?;
        let identity = identity();
        let mut registry = runtime::metrics::registry();
        let context = Arc::new(Context {
            snapshots: SnapshotStore::watch(
                config,
                &self.settings.upstreams().await?,
                &settings,
                Some(Arc::new(Images::new(
                    self.registries,
                    self.outbound.clone(),
                ))),
            )?,
            events: Events::new(client.clone(), &identity),
            record: Reporter::default(),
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
        let (mut routes, mut module_runs) = (axum::Router::new(), Vec::new());
        for module in modules {
            let reconcilers = module.reconcilers(Startup {
                context: context.clone(),
                listener: &self.listener,
                registry: &mut unprefixed,
                matches: &self.modules.0,
            })?;
            routes = routes.merge(reconcilers.routes);
            module_runs.push(reconcilers.run);
        }
        runtime::admin::start(&self.runtime, vec![registry, unprefixed], &shutdown, ready).await?;
        self.listener.start(routes, &shutdown).await?;

        let namespace = self
            .lease_namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let leases = Api::namespaced(client.clone(), namespace);
        let lease = (context.shard.as_ref()).map_or(install::CONTROLLER.into(), |shard| {
            format!("tidegate-shard-{shard}")
        });
        let mut candidate = Candidate::new(leases, &lease, &identity, self.lease_duration);
        let mut sending = None;
        let lead = async {
            context.snapshots.ready().await;
            tracing::info!(identity, "standing by");
            candidate.acquire().await;
            tracing::info!(identity, "leading");
            context.metrics.leader.set(1);
            // Only the modules have anything to report.
            let home = context.settings.install_namespace();
            sending = (!module_runs.is_empty())
                .then(|| context.record.start(client.clone(), home, "controller"));
            let mut tasks = JoinSet::from_iter(module_runs);
            if context.shard.is_none() {
                tasks.spawn(gate::run(context.clone()));
                tasks.spawn(window::run(context.clone()));
                tasks.spawn(metric::run(context.clone()));
                tasks.spawn(tidegate_controller::http_check::run(context.clone()));
                tasks.spawn(publish::run(context.clone(), self.settings.published()));
                tasks.spawn(history::run(
                    context.clone(),
                    self.failure_window,
                    namespace.to_owned(),
                ));
                tasks.spawn(audit::run(context.clone()));
                tasks.spawn(record::run(context.clone(), self.record));
            }
            tokio::select! {
                lost = candidate.hold() => lost.to_string(),
                _ = tasks.join_next() => "a reconciler stopped".to_owned(),
            }
        };
        let failure = tokio::select! {
            cause = lead => Some(cause),
            () = shutdown.closing() => None,
        };
        // Leaving the `select!` has dropped the reconcilers.
        OptionFuture::from(sending.map(Sending::close)).await;
        if let Some(cause) = failure {
            tracing::error!(cause, "exiting");
            return Ok(ExitCode::FAILURE);
        }
        candidate.release().await;
        Ok(ExitCode::SUCCESS)
    }
}

/// The modules that `--enable` names. A shard runs only those that can be sharded.
fn modules_to_run(enabled: &[String], is_shard: bool) -> anyhow::Result<Vec<&'static dyn Module>> {
    let known = tidegate_module::names(MODULES);
    for name in enabled {
        anyhow::ensure!(
            known.contains(&name.as_str()),
            "--enable: this version has no module {name:?}; it has [{}]",
            known.join(", ")
        );
    }
    let mut modules = tidegate_module::select(MODULES, enabled);
    if is_shard {
        modules.retain(|module| module.runs_in_shard());
        let sharded = MODULES.iter().filter(|module| module.runs_in_shard());
        let names = Vec::from_iter(sharded.map(|module| module.name())).join(" or ");
        anyhow::ensure!(!modules.is_empty(), "--shard needs --enable {names}");
    }
    Ok(modules)
}

/// The pod's name, and a suffix that tells a restarted container from the one before it.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tidegate".to_owned());
    format!("{host}_{:08x}", rand::random::<u32>())
}

fn shard(text: &str) -> Result<String, InvalidValue> {
    let name = tidegate_api::names::is_dns_label(text).then(|| text.to_owned());
    name.ok_or(InvalidValue(
        "must be lower-case letters, digits and dashes",
    ))
}

fn lease_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = duration(text)?.unsigned_abs();
    anyhow::ensure!(
        (1..=3600).contains(&duration.as_secs()),
        "must be from 1s to 1h"
    );
    Ok(duration)
}
