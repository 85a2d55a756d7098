//! Tells a Pod that calls the webhook from the API server, by its address.
//!
//! Pods are looked up one address at a time, and only the answer is kept. An address that no Pod is
//! known to have counts as the API server's, since nobody is turned away on a guess.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};

use tidegate_api::failure::api_message;
use tidegate_api::json::{items, text};
use tidegate_api::keys::DEFAULT_EXEMPT_NAMESPACES;
use tidegate_policy::Settings;
use tidegate_runtime::facts::SnapshotStore;
use tidegate_runtime::probe::Answer;

/// An answer this old is still used, while the address is looked up again.
const REFRESH_AFTER: Duration = Duration::from_secs(10);
/// An address that has been quiet for this long may have passed to another Pod.
const FORGET_AFTER: Duration = Duration::from_secs(10 * 60);
const MAX_ADDRESSES: usize = 4096;
/// How long a review waits for the first answer about its caller.
const WAIT_LIMIT: Duration = Duration::from_secs(1);
const LOOKUP_LIMIT: Duration = Duration::from_secs(5);
const LOOKUPS_AT_ONCE: usize = 4;
/// Where platforms run the API server, or the proxies that carry its calls.
const SYSTEM_PREFIXES: [&str; 2] = ["openshift-", "gke-managed-"];

#[derive(Clone, PartialEq)]
enum Caller {
    /// No look-up has ended yet.
    Pending,
    NoPod,
    /// The Pod's namespace and name.
    Pod(Arc<str>),
}

struct Entry {
    caller: watch::Sender<Caller>,
    asked_at: Instant,
}

pub(super) struct Callers {
    snapshots: SnapshotStore,
    known: Mutex<HashMap<IpAddr, Entry>>,
    permits: Arc<Semaphore>,
    pod_requests: Counter,
    last_pod: Mutex<Option<Arc<str>>>,
}

impl Callers {
    pub(super) fn new(snapshots: &SnapshotStore, registry: &mut Registry) -> Self {
        let pod_requests = Counter::default();
        let help = "Requests from a Pod outside the system namespaces, which got a bare verdict";
        registry.register("pod_requests", help, pod_requests.clone());
        Self {
            snapshots: snapshots.clone(),
            known: Mutex::default(),
            permits: Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)),
            pod_requests,
            last_pod: Mutex::default(),
        }
    }

    /// Whether `address` belongs to a Pod outside the system namespaces. Such a request is counted.
    pub(super) async fn is_pod(&self, address: IpAddr, now: Instant) -> bool {
        let Some(mut caller) = self.entry(address, now) else {
            return false;
        };
        if *caller.borrow() == Caller::Pending {
            _ = timeout(WAIT_LIMIT, caller.changed()).await;
        }
        let Caller::Pod(pod) = caller.borrow().clone() else {
            return false;
        };
        self.pod_requests.inc();
        *self.last_pod.lock() = Some(pod);
        true
    }

    /// The requests from Pods so far.
    pub(super) fn report(&self) -> Answer {
        Answer {
            pod_requests: self.pod_requests.get(),
            last_pod: self.last_pod.lock().as_deref().map(str::to_owned),
            ..Answer::default()
        }
    }

    /// What is known of `address`, with a look-up under way if one is due. `None` without a cluster.
    fn entry(&self, address: IpAddr, now: Instant) -> Option<watch::Receiver<Caller>> {
        let mut known = self.known.lock();
        let age = |entry: &Entry| now.duration_since(entry.asked_at);
        let caller = match known.get(&address) {
            Some(entry) if age(entry) < REFRESH_AFTER => return Some(entry.caller.subscribe()),
            Some(entry) if age(entry) < FORGET_AFTER => entry.caller.clone(),
            _ => watch::Sender::new(Caller::Pending),
        };
        let (client, snapshot) = (self.snapshots.client()?, self.snapshots.snapshot()?);
        if known.len() >= MAX_ADDRESSES {
            let oldest = known.iter().min_by_key(|(_, entry)| entry.asked_at);
            let oldest = *oldest?.0;
            known.remove(&oldest);
        }
        let (receiver, permits) = (caller.subscribe(), self.permits.clone());
        let entry = Entry {
            caller: caller.clone(),
            asked_at: now,
        };
        known.insert(address, entry);
        tokio::spawn(async move {
            let _permit = permits.acquire().await;
            let found = timeout(LOOKUP_LIMIT, pods_at(&client, address)).await;
            let error = match found {
                Ok(Ok(pods)) => return settle(&caller, identify(&pods, snapshot.settings())),
                Ok(Err(error)) => api_message(&error),
                Err(late) => late.to_string(),
            };
            tracing::warn!(%address, error, "cannot tell whether a caller is a Pod");
            if *caller.borrow() == Caller::Pending {
                settle(&caller, Caller::NoPod);
            }
        });
        Some(receiver)
    }
}

fn settle(known: &watch::Sender<Caller>, found: Caller) {
    let before = known.send_replace(found.clone());
    if let Caller::Pod(pod) = &found
        && before != found
    {
        tracing::warn!(
            pod = &**pod,
            "a Pod is calling the webhook; it gets bare verdicts"
        );
    }
}

/// Asks the API server's cache, so that etcd is not read for every Pod.
async fn pods_at(client: &Client, address: IpAddr) -> kube::Result<Value> {
    let fields = format!("status.podIP={address}");
    let params = ListParams::default().fields(&fields).match_any();
    let request = Request::new("/api/v1/pods").list(&params);
    client
        .request(request.map_err(kube::Error::BuildRequest)?)
        .await
}

fn identify(pods: &Value, settings: &Settings) -> Caller {
    // A Pod on its node's network shares the address with whatever else runs or is routed there,
    // and one that has ended keeps an address that is no longer its own.
    let owners = Vec::from_iter(items(&pods["items"]).iter().filter(|pod| {
        pod["spec"]["hostNetwork"] != true
            && !matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
    }));
    let field = |pod: &Value, name: &str| text(&pod["metadata"][name]).to_owned();
    let is_system = |pod: &&Value| is_system_namespace(&field(pod, "namespace"), settings);
    match owners.first() {
        Some(pod) if !owners.iter().any(is_system) => {
            Caller::Pod(format!("{}/{}", field(pod, "namespace"), field(pod, "name")).into())
        }
        _ => Caller::NoPod,
    }
}

fn is_system_namespace(name: &str, settings: &Settings) -> bool {
    DEFAULT_EXEMPT_NAMESPACES.contains(&name)
        || settings.is_exempt_namespace(name)
        || SYSTEM_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_running_pod_of_a_team_with_an_address_of_its_own_counts() {
        let pod = |namespace: &str, phase: &str, is_on_host: bool| {
            json!({"metadata": {"namespace": namespace, "name": "a"},
                "spec": {"hostNetwork": is_on_host}, "status": {"phase": phase}})
        };
        let team = || pod("shop", "Running", false);
        for (pods, is_pod) in [
            (vec![], false),
            (vec![team()], true),
            (vec![pod("shop", "Pending", false)], true),
            (vec![pod("kube-lookalike", "Running", false)], true),
            (vec![pod("kube-system", "Failed", false), team()], true),
            (vec![pod("shop", "Running", true)], false),
            (vec![pod("shop", "Succeeded", false)], false),
            (vec![team(), pod("kube-system", "Running", false)], false),
            (vec![pod("openshift-apiserver", "Running", false)], false),
        ] {
            let found = identify(&json!({"items": pods}), &Settings::default());
            assert_eq!(found != Caller::NoPod, is_pod, "{pods:?}");
        }
    }
}
