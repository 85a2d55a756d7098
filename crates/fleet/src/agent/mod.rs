//! The agent: pulls one cluster's BundleDeployments, applies them and reports back.
//!
//! A session lasts as long as one set of credentials and one life of the Cluster. Within it, each
//! deployment has a [`Worker`] of its own, so a slow one holds up no other.

mod compare;
mod deploy;
mod hooks;
mod join;
mod manager;
pub mod manifests;
mod preview;
mod record;
mod redact;
mod release;
mod report;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::SignedDuration;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;

use manager::Link;
use record::Records;
use tidegate_api::failure;
use tidegate_api::fleet::BundleDeployment;
use tidegate_api::time::duration;
use tidegate_controller::{self as controller, Backoff, Metrics};
use tidegate_delivery::engine::Engine;
use tidegate_runtime::backoff::Exponential;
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

/// Why the agent is out of touch with its manager, if it is.
pub type Contact = watch::Sender<Result<(), String>>;

/// What the workers of a session share.
struct Agent {
    /// For the agent's own cluster.
    client: Client,
    home: String,
    manager: Link,
    tenure: String,
    engine: Engine,
    records: Records,
    deployments: Mutex<BTreeMap<String, Arc<BundleDeployment>>>,
    backoff: Backoff<String>,
    slots: Semaphore,
}

/// Runs for ever. No failure ends it, since the manager may be away for days.
pub async fn run(client: Client, options: &Options, metrics: &Metrics, contact: &Contact) {
    let mut failures = 0u32;
    loop {
        let Err(error) = Box::pin(session(&client, options, metrics, contact)).await;
        if lose(contact, &error) {
            failures = 0;
        }
        sleep(Exponential::new(FIRST_RETRY, LONGEST_RETRY).delay(failures)).await;
        failures = failures.saturating_add(1);
    }
}

/// Says why contact is lost, and returns whether there was any.
fn lose(contact: &Contact, error: &anyhow::Error) -> bool {
    let error = failure::chain(error);
    let before = contact.send_replace(Err(error.clone()));
    if before.as_ref().err() != Some(&error) {
        tracing::warn!(
            error,
            "out of touch with the manager; nothing is removed meanwhile"
        );
    }
    before.is_ok()
}

async fn session(
    client: &Client,
    options: &Options,
    metrics: &Metrics,
    contact: &Contact,
) -> anyhow::Result<std::convert::Infallible> {
    let home = (options.agent_namespace.as_deref()).unwrap_or(client.default_namespace());
    let manager = match options.local {
        true => join::local(client).await?,
        false => join::remote(client, home).await?,
    };
    let (engine, mut woken) = Engine::new(None);
    let agent = Arc::new(Agent {
        client: client.clone(),
        home: home.into(),
        tenure: manager.tenure().await?,
        manager,
        engine,
        records: Records::new(client, home),
        deployments: Mutex::default(),
        backoff: Backoff::new("fleet-agent", metrics),
        slots: Semaphore::new(CONCURRENCY),
    });
    let mut crew = Crew {
        agent: agent.clone(),
        tasks: JoinSet::new(),
        bells: HashMap::new(),
        listing: BTreeMap::new(),
        unvisited: agent.records.names().await?,
    };
    let mut events =
        controller::watch::typed(&agent.manager.client, Some(&agent.manager.namespace));
    let mut heartbeat = Box::pin(heartbeat(&agent, options, contact));
    loop {
        tokio::select! {
            error = &mut heartbeat => return Err(error),
            Some(event) = events.next() => crew.note(event),
            Some(owner) = woken.next() => crew.ring(&owner.name),
            Some(ended) = crew.tasks.join_next() => crew.retire(&ended?),
        }
    }
}

/// Checks in until the session must start again: with other credentials, or for another Cluster.
async fn heartbeat(agent: &Agent, options: &Options, contact: &Contact) -> anyhow::Error {
    let interval = options.checkin_interval.unsigned_abs();
    loop {
        let outcome = match agent.manager.tenure().await {
            Ok(tenure) if tenure != agent.tenure => {
                return anyhow::anyhow!("the Cluster or its namespace was created anew");
            }
            Ok(_) => agent.manager.check_in(&agent.home).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(()) => {
                if contact.send_replace(Ok(())).is_err() {
                    tracing::info!(
                        namespace = agent.manager.namespace,
                        "in touch with the manager"
                    );
                }
                sleep(interval).await;
            }
            Err(error) if options.local || agent.manager.is_turned_away().await => return error,
            // The workers carry on with what they last heard.
            Err(error) => {
                lose(contact, &error);
                sleep(interval.min(LONGEST_RETRY / 4)).await;
            }
        }
    }
}

/// The workers, and the watch that feeds them.
struct Crew {
    agent: Arc<Agent>,
    tasks: JoinSet<String>,
    bells: HashMap<String, Arc<Notify>>,
    /// A list in progress.
    listing: BTreeMap<String, Arc<BundleDeployment>>,
    /// What had a record at the start, and may have been removed while the agent was away.
    unvisited: Vec<String>,
}

impl Crew {
    fn note(&mut self, event: Event<DeserializeGuard<BundleDeployment>>) {
        let mut known = self.agent.deployments.lock();
        let mut changed = match event {
            Event::Init => return self.listing.clear(),
            Event::InitApply(object) => return drop(file(&mut self.listing, object)),
            Event::InitDone => {
                let before = std::mem::replace(&mut *known, std::mem::take(&mut self.listing));
                let names = before.into_keys().chain(known.keys().cloned());
                names.chain(self.unvisited.drain(..)).collect()
            }
            Event::Apply(object) => vec![file(&mut known, object)],
            Event::Delete(object) => {
                known.remove(&object.name_any());
                vec![object.name_any()]
            }
        };
        let dependents = known
            .values()
            .filter(|it| !it.spec.depends_on.is_empty() && !it.is_available());
        changed.extend(dependents.map(|it| it.name_any()));
        drop(known);
        changed.iter().for_each(|name| self.wake(name));
    }

    fn wake(&mut self, name: &str) {
        if self.bells.contains_key(name) {
            return self.ring(name);
        }
        let bell = Arc::new(Notify::new());
        self.bells.insert(name.into(), bell.clone());
        self.tasks
            .spawn(Worker::new(self.agent.clone(), name).run(bell));
    }

    fn ring(&self, name: &str) {
        if let Some(bell) = self.bells.get(name) {
            bell.notify_one();
        }
    }

    /// The deployment may have come back while its worker was finishing.
    fn retire(&mut self, name: &str) {
        self.bells.remove(name);
        if self.agent.deployments.lock().contains_key(name) {
            self.wake(name);
        }
    }
}

/// Puts a deployment in `map`, and returns its name. One that does not decode is left out, which
/// removes nothing: a removal is confirmed with the manager first.
fn file(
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
