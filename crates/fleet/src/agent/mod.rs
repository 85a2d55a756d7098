//! The agent: pulls one cluster's BundleDeployments, applies them and reports back.
//!
//! A session lasts as long as one set of credentials and one life of the Cluster. Within it, each
//! deployment has a [`Worker`] of its own, so a slow one holds up no other.

mod atomic;
mod compare;
mod context;
mod deploy;
mod deployer;
mod hooks;
mod join;
mod manager;
pub mod manifests;
mod preview;
mod question;
mod record;
mod redact;
mod release;
mod removal;
mod report;
mod rollback;
mod worker;

pub(crate) use join::{LOCAL_CLUSTER, LOCAL_NAMESPACE};

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::SignedDuration;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use tidegate_api::failure;
use tidegate_api::fleet::BundleDeployment;
use tidegate_api::time::duration;
use tidegate_controller::{self as controller, Backoff, Metrics};
use tidegate_delivery::engine::Engine;
use tidegate_runtime::backoff::Exponential;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;

use context::Agent;
use record::Records;
use worker::Worker;

/// How many deployments are rendered, applied or compared at once.
const CONCURRENCY: usize = 8;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[group(id = "agent")]
pub struct Options {
    /// Serve the manager's own cluster, as the Cluster local in fleet-local, without registering
    #[arg(long)]
    local: bool,

    /// Where the agent's Secrets, and the ServiceAccounts that Bundles name, are [default: its own]
    #[arg(long, value_name = "NAMESPACE")]
    agent_namespace: Option<String>,

    /// How often to tell the manager that the agent is alive
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    checkin_interval: SignedDuration,
}

/// Whether the agent is in touch with its manager. `/readyz` shows it.
pub type ConnectionStatus = watch::Sender<Result<(), ConnectionError>>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ConnectionError {
    #[error("the manager has not answered yet")]
    NoAnswerYet,
    /// With the chain of causes.
    #[error("{0}")]
    Lost(String),
}

/// Runs for ever. No failure ends it, since the manager may be away for days.
pub async fn run(
    client: Client,
    options: &Options,
    metrics: &Metrics,
    connection: &ConnectionStatus,
) {
    let mut failures = 0u32;
    loop {
        let Err(error) = Box::pin(session(&client, options, metrics, connection)).await;
        if report_disconnect(connection, &error) {
            failures = 0;
        }
        sleep(Exponential::new(FIRST_RETRY, LONGEST_RETRY).delay(failures)).await;
        failures = failures.saturating_add(1);
    }
}

/// Logs why the manager is out of reach, and returns whether it was in reach until now.
fn report_disconnect(connection: &ConnectionStatus, error: &anyhow::Error) -> bool {
    let error = ConnectionError::Lost(failure::chain(error));
    let before = connection.send_replace(Err(error.clone()));
    if before.as_ref().err() != Some(&error) {
        tracing::warn!(
            %error,
            "out of touch with the manager; nothing is removed meanwhile"
        );
    }
    before.is_ok()
}

async fn session(
    client: &Client,
    options: &Options,
    metrics: &Metrics,
    connection: &ConnectionStatus,
) -> anyhow::Result<std::convert::Infallible> {
    let agent_namespace =
        (options.agent_namespace.as_deref()).unwrap_or(client.default_namespace());
    let manager = match options.local {
        true => join::local(client).await?,
        false => join::remote(client, agent_namespace).await?,
    };
    let (engine, mut woken) = Engine::new(None);
    let agent = Arc::new(Agent {
        client: client.clone(),
        agent_namespace: agent_namespace.into(),
        cluster_uids: manager.cluster_uids().await?,
        manager,
        engine,
        records: Records::new(client, agent_namespace),
        deployments: Arc::default(),
        backoff: Backoff::new("fleet-agent", metrics),
        slots: Semaphore::new(CONCURRENCY),
    });
    let mut workers = Workers {
        agent: agent.clone(),
        tasks: JoinSet::new(),
        wakeups: HashMap::new(),
        listing: BTreeMap::new(),
        unvisited: agent.records.names().await?,
    };
    workers
        .unvisited
        .extend(agent.manager.removals().await?.into_keys());
    let mut events =
        controller::watch::typed(&agent.manager.client, Some(&agent.manager.namespace));
    let mut heartbeat = Box::pin(heartbeat(&agent, options, connection));
    loop {
        tokio::select! {
            error = &mut heartbeat => return Err(error),
            Some(event) = events.next() => workers.on_event(event),
            Some(owner) = woken.next() => workers.notify(&owner.name),
            Some(ended) = workers.tasks.join_next() => workers.on_finished(&ended?),
        }
    }
}

/// Checks in until the session must start again: with other credentials, or for another Cluster.
async fn heartbeat(
    agent: &Agent,
    options: &Options,
    connection: &ConnectionStatus,
) -> anyhow::Error {
    let interval = options.checkin_interval.unsigned_abs();
    loop {
        let outcome = match agent.manager.cluster_uids().await {
            Ok(cluster_uids) if cluster_uids != agent.cluster_uids => {
                return anyhow::anyhow!("the Cluster or its namespace was created anew");
            }
            Ok(_) => agent.manager.check_in(&agent.agent_namespace).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(()) => {
                if connection.send_replace(Ok(())).is_err() {
                    tracing::info!(
                        namespace = agent.manager.namespace,
                        "in touch with the manager"
                    );
                }
                sleep(interval).await;
            }
            Err(error) if options.local || agent.manager.is_unauthorized().await => return error,
            // The workers carry on with what they last heard.
            Err(error) => {
                report_disconnect(connection, &error);
                sleep(interval.min(LONGEST_RETRY / 4)).await;
            }
        }
    }
}

/// The workers, and the watch that feeds them.
struct Workers {
    agent: Arc<Agent>,
    tasks: JoinSet<String>,
    wakeups: HashMap<String, Arc<Notify>>,
    /// A list in progress.
    listing: BTreeMap<String, Arc<BundleDeployment>>,
    /// What had a record or a removal order at the start, and may have been removed while the agent was away.
    unvisited: Vec<String>,
}

impl Workers {
    fn on_event(&mut self, event: Event<DeserializeGuard<BundleDeployment>>) {
        let mut known = self.agent.deployments.lock();
        let mut changed = match event {
            Event::Init => return self.listing.clear(),
            Event::InitApply(object) => return drop(insert(&mut self.listing, object)),
            Event::InitDone => {
                let before = std::mem::replace(&mut *known, std::mem::take(&mut self.listing));
                let names = before.into_keys().chain(known.keys().cloned());
                names.chain(self.unvisited.drain(..)).collect()
            }
            Event::Apply(object) => vec![insert(&mut known, object)],
            Event::Delete(object) => {
                known.remove(&object.name_any());
                vec![object.name_any()]
            }
        };
        let dependents = known.values().filter(|deployment| {
            !deployment.spec.depends_on.is_empty() && !deployment.is_available()
        });
        changed.extend(dependents.map(|deployment| deployment.name_any()));
        drop(known);
        changed.iter().for_each(|name| self.wake(name));
    }

    fn wake(&mut self, name: &str) {
        if self.wakeups.contains_key(name) {
            return self.notify(name);
        }
        let wakeup = Arc::new(Notify::new());
        self.wakeups.insert(name.into(), wakeup.clone());
        self.tasks
            .spawn(Worker::new(self.agent.clone(), name).run(wakeup));
    }

    fn notify(&self, name: &str) {
        if let Some(wakeup) = self.wakeups.get(name) {
            wakeup.notify_one();
        }
    }

    /// Forgets a worker, and starts another if its deployment came back while it was finishing.
    fn on_finished(&mut self, name: &str) {
        self.wakeups.remove(name);
        if self.agent.deployments.lock().contains_key(name) {
            self.wake(name);
        }
    }
}

/// Puts a deployment in `map`, and returns its name. One that does not decode is left out, which
/// removes nothing: a removal is confirmed with the manager first.
fn insert(
    map: &mut BTreeMap<String, Arc<BundleDeployment>>,
    object: DeserializeGuard<BundleDeployment>,
) -> String {
    let name = object.name_any();
    match object.0 {
        Ok(mut deployment) => {
            deployment.metadata.managed_fields = None;
            map.insert(name.clone(), Arc::new(deployment));
        }
        Err(invalid) => {
            tracing::warn!(
                name,
                error = invalid.error,
                "ignoring a deployment that does not decode"
            );
            map.remove(&name);
        }
    }
    name
}
